"""CLIENT: naming, listing and closing connections."""

import os
import re
from collections.abc import Callable
from functools import partial
from typing import TypeAlias

from sketchd import cpu
from sketchd.commands.framework import parse
from sketchd.commands.framework.arguments import Arg, Flag, OneOf, Option
from sketchd.commands.framework.call import Call
from sketchd.commands.framework.declare import Family
from sketchd.commands.framework.errors import SYNTAX, CommandError
from sketchd.protocol.text import printable
from sketchd.server.admin.context import client_of, parts_of
from sketchd.server.clients.connection import Connection
from sketchd.server.clients.registry import buffered_by

command = partial(Family("connection"), while_loading=True)

MAX_NAME_BYTES = 1024
MAX_KILL_FILTERS = 32

_Filter: TypeAlias = Callable[[Connection], bool]

_KINDS = {b"normal", b"master", b"replica", b"slave", b"pubsub"}
_KIND_FLAGS = {"replica": "S", "master": "M", "pubsub": "P"}
_ON_OFF = OneOf("enabled", Flag("ON"), Flag("OFF"), optional=False)
_TYPE = Option("TYPE", "normal|master|replica|pubsub", "string")


def checked_name(raw: bytes, what: str) -> str:
    if len(raw) > MAX_NAME_BYTES:
        raise CommandError(f"ERR {what} cannot be longer than {MAX_NAME_BYTES} bytes.")
    if not re.fullmatch(rb"[!-~]*", raw):
        raise CommandError(f"ERR {what} cannot contain spaces, newlines or special characters.")
    return raw.decode()


@command("CLIENT ID", "Give this connection's number.")
def client_id(call: Call) -> None:
    call.reply.integer(client_of(call).id)


@command("CLIENT GETNAME", "Give this connection's name.")
def client_getname(call: Call) -> None:
    call.reply.value(client_of(call).name or None)


@command("CLIENT SETNAME", "Name this connection.", Arg("name"))
def client_setname(call: Call) -> None:
    client_of(call).name = checked_name(call.args[2], "Client names")
    call.reply.ok()


@command(
    "CLIENT SETINFO",
    "Say which library this connection belongs to.",
    OneOf(
        "attribute",
        Option("LIB-NAME", "name", "string"),
        Option("LIB-VER", "version", "string"),
        optional=False,
    ),
)
def client_setinfo(call: Call) -> None:
    attribute = call.args[2].lower()
    if attribute == b"lib-name":
        client_of(call).library = checked_name(call.args[3], "lib-name")
    elif attribute == b"lib-ver":
        client_of(call).library_version = checked_name(call.args[3], "lib-ver")
    else:
        raise CommandError(f"ERR Unrecognized option '{printable(call.args[2])}'")
    call.reply.ok()


def _choice(call: Call, *words: bytes) -> bytes:
    word = call.word(2)[:8].upper()
    if word not in words:
        raise CommandError(SYNTAX)
    return word


@command("CLIENT NO-EVICT", "Spare this connection at `maxmemory-clients`.", _ON_OFF, admin=True)
def client_no_evict(call: Call) -> None:
    client_of(call).no_evict = _choice(call, b"ON", b"OFF") == b"ON"
    call.reply.ok()


@command("CLIENT NO-TOUCH", "Set a flag that has no effect, as no key is evicted.", _ON_OFF)
def client_no_touch(call: Call) -> None:
    client_of(call).no_touch = _choice(call, b"ON", b"OFF") == b"ON"
    call.reply.ok()


@command(
    "CLIENT REPLY",
    "Turn this connection's replies on or off, or skip the next.",
    OneOf("action", Flag("ON"), Flag("OFF"), Flag("SKIP"), optional=False),
    no_multi=True,
)
def client_reply(call: Call) -> None:
    """Errors are dropped too, so nothing tells of a refused add. Only `ON` has a reply."""
    client, action = client_of(call), _choice(call, b"ON", b"OFF", b"SKIP")
    if action == b"SKIP":
        client.muted = -1 if client.muted < 0 else 2
    else:
        client.muted = -1 if action == b"OFF" else 0
    call.reply.ok()


@command("CLIENT INFO", "Describe this connection.")
def client_info(call: Call) -> None:
    call.reply.verbatim(_describe(client_of(call)))


@command(
    "CLIENT LIST",
    "Describe the connections.",
    OneOf("filter", _TYPE, Arg("id", "integer", many=True, token="ID")),
    admin=True,
)
def client_list(call: Call) -> None:
    words = call.args[2:]
    clients = list(parts_of(call).registry.clients.values())
    if len(words) == 2 and words[0].upper() == b"TYPE":
        clients = list(filter(_of_kind(words[1]), clients))
    elif len(words) >= 2 and words[0].upper() == b"ID":
        ids = {parse.integer(word, "ERR Invalid client ID") for word in words[1:]}
        clients = [client for client in clients if client.id in ids]
    elif words:
        raise CommandError(SYNTAX)
    call.reply.verbatim("".join(map(_describe, clients)))


@command(
    "CLIENT KILL",
    "Close the connections that match every filter.",
    Arg("ip:port", optional=True),
    Option("ID", "id"),
    _TYPE,
    Option("USER", "username", "string"),
    Option("ADDR", "ip:port", "string"),
    Option("LADDR", "ip:port", "string"),
    Option("MAXAGE", "seconds"),
    Option("SKIPME", "yes|no", "string"),
    admin=True,
    arity=-3,
)
def client_kill(call: Call) -> None:
    """With filters it replies how many it closed, and spares the caller unless `SKIPME no`.
    With an address alone it replies OK."""
    words = call.args[2:]
    if len(words) > 1:
        call.reply.integer(_kill(call, words))
    elif _kill(call, [b"ADDR", words[0], b"SKIPME", b"no"]):
        call.reply.ok()
    else:
        raise CommandError("ERR No such client")


def _kill(call: Call, words: list[bytes]) -> int:
    if len(words) % 2 or len(words) > 2 * MAX_KILL_FILTERS:
        raise CommandError(SYNTAX)
    caller = client_of(call)
    spare_caller = True
    clients = list(parts_of(call).registry.clients.values())
    for name, value in zip(words[::2], words[1::2], strict=True):
        if name.upper() == b"SKIPME" and value.lower() in (b"yes", b"no"):
            spare_caller = value.lower() == b"yes"
        else:
            clients = list(filter(_kill_filter(call, name.upper(), value), clients))
    clients = [client for client in clients if not (spare_caller and client is caller)]
    for client in clients:
        if client is caller:
            client.close_after_replies()
        else:
            client.drop()
    return len(clients)


def _kill_filter(call: Call, name: bytes, value: bytes) -> _Filter:
    if name == b"ID":
        error = "ERR client-id should be greater than 0"
        wanted = parse.integer_in(value, 1, parse.INT64_MAX, error)
        return lambda client: client.id == wanted
    if name == b"TYPE":
        return _of_kind(value)
    if name == b"USER":
        users = parts_of(call).users
        if value not in users.by_name:
            raise CommandError(f"ERR No such user '{printable(value)}'")
        return lambda client: (client.user or users.default) is users.by_name[value]
    if name == b"ADDR":
        return lambda client: os.fsencode(client.address) == value
    if name == b"LADDR":
        return lambda client: os.fsencode(client.local_address) == value
    if name == b"MAXAGE":
        seconds = parse.integer_in(value, 1, parse.INT64_MAX, "ERR maxage should be greater than 0")
        return lambda client: _seconds_since(client.connected_at) >= seconds
    raise CommandError(SYNTAX)


def _of_kind(word: bytes) -> _Filter:
    if word.lower() not in _KINDS:
        raise CommandError(f"ERR Unknown client type '{printable(word)}'")
    kind = word.lower().decode().replace("slave", "replica")
    return lambda client: client.kind == kind


def _seconds_since(monotonic_ns: int) -> int:
    return (cpu.monotonic_ns() - monotonic_ns) // 10**9


def _describe(client: Connection) -> str:
    session = client.session
    states = {
        "O": client.monitoring,
        "x": session.queue is not None,
        "b": client.blocked or client.waiting,
        "c": client.outbox.closing,
        "e": client.no_evict,
        "T": client.no_touch,
    }
    flags = _KIND_FLAGS.get(client.kind, "") + "".join(flag for flag in states if states[flag])
    unsent = client.unsent()
    return (
        f"id={client.id} addr={client.address} laddr={client.local_address}"
        f" fd={client.descriptor} name={client.name}"
        f" age={_seconds_since(client.connected_at)} idle={_seconds_since(client.active_at)}"
        f" flags={flags + ('' if client.host else 'U') or 'N'} db={session.db}"
        f" sub={len(client.channels)} psub=0 ssub=0"
        f" multi={-1 if session.queue is None else len(session.queue)}"
        f" watch={session.watch.count if session.watch else 0} qbuf={client.inbox.unread()}"
        f" qbuf-free={client.framer.pending.capacity - client.framer.pending.size}"
        f" argv-mem=0 multi-mem={session.queued_bytes} obl={session.reply.size} oll=0 omem={unsent}"
        f" tot-mem={buffered_by(client)}"
        f" cmd={session.command.name if session.command else 'NULL'}"
        f" user={client.user.name if client.user else 'default'}"
        f" resp={3 if session.reply.resp3 else 2}"
        f" lib-name={client.library} lib-ver={client.library_version}"
        f" tot-net-in={client.bytes_received} tot-net-out={client.outbox.bytes_sent}"
        f" tot-cmds={client.commands}\n"
    )
