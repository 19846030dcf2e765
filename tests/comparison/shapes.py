"""How much of a reply has to agree. Errors always agree by their code, the first word."""

import re

# Each server describes itself, at its own length: only the reply's type is compared.
_BY_TYPE = re.compile(
    r"\w+ HELP|COMMAND (INFO|DOCS|LIST)|ACL (CAT|LIST|USERS)|MODULE LIST|SLOWLOG GET"
    r"|LATENCY .*|ROLE"
)
# Estimates, sizes and times: types, lengths and simple strings, which name fields, are compared.
_BY_SHAPE = re.compile(
    r"\w+\..*|DUMP|MEMORY USAGE|RANDOMKEY|TIME|LASTSAVE|INFO|CONFIG GET|CLIENT (ID|INFO|LIST)"
    r"|COMMAND COUNT|SLOWLOG LEN|P?TTL|P?EXPIRETIME|ACL GETUSER"
)
_SIGNED = re.compile(r"P?TTL|P?EXPIRETIME")  # a negative answer is no time


def essence(name, reply):
    """What has to be equal. For any command not named above, that is the whole reply."""
    if reply.is_error:
        return "-", reply.value.partition(" ")[0]
    if _BY_TYPE.fullmatch(name):
        return reply.kind
    if reply.is_nested:
        if reply.value and reply.value[0] == ("$", "server"):  # from HELLO
            return reply.kind, [it.kind for it in reply.value], reply.value[::2]
        if reply.value and reply.value[0] == ("$", "unsubscribe"):  # channels go in any order
            return reply.kind, reply.value[1].kind, reply.value[2]
        parts = [essence(name, element) for element in reply.value]
        return reply.kind, sorted(parts, key=repr) if name in ("KEYS", "SCAN") else parts
    is_exact = reply.kind == "+" or (_SIGNED.fullmatch(name) and reply.value.startswith("-"))
    return tuple(reply) if is_exact or not _BY_SHAPE.fullmatch(name) else reply.kind
