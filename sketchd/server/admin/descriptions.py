"""A command's declaration in the shapes that COMMAND INFO and COMMAND DOCS give it."""

from sketchd.commands.framework.arguments import Arg
from sketchd.commands.framework.declare import Command
from sketchd.protocol.reply import Reply


def public(table: dict[bytes, Command]) -> list[Command]:
    """The commands of a table that clients can run, once each, in order of name."""
    by_name = {each.name: each for each in table.values() if not each.internal}
    return [by_name[name] for name in sorted(by_name)]


def write(reply: Reply, value: object) -> None:
    """As `Reply.value`, but a tuple is a set, and the text in one is sent as simple strings."""
    if isinstance(value, dict):
        reply.map(len(value))
        for name, element in value.items():
            reply.value(name)
            write(reply, element)
    elif isinstance(value, (list, tuple)):
        (reply.set if isinstance(value, tuple) else reply.array)(len(value))
        for element in value:
            if isinstance(value, tuple) and isinstance(element, str):
                reply.simple(element)
            else:
                write(reply, element)
    else:
        reply.value(value)


def info_of(command: Command) -> list[object]:
    categories = command.categories()
    flags = {
        "write": command.write,
        "readonly": "read" in categories,
        "admin": command.admin,
        "loading": command.while_loading,
        "no_auth": command.no_auth,
        "no_multi": command.no_multi,
        "movablekeys": command.numkeys_at != 0,
    }
    return [
        command.name,
        command.arity,
        tuple(filter(flags.get, flags)),
        command.first_key,
        command.last_key,
        command.key_step if command.first_key else 0,
        tuple(f"@{category}" for category in categories),
        (),  # tips, which are for clusters
        tuple(_key_spec(command, *key) for key in enumerate(_keys(command), command.first_key)),
        [info_of(each) for each in public(command.subcommands)] or (),
    ]


def _keys(command: Command) -> list[Arg]:
    return [argument for argument in command.arguments if argument.leading_key()]


def _key_spec(command: Command, position: int, key: Arg) -> dict[str, object]:
    counted = command.numkeys_at and (position >= command.numkeys_at or not command.first_key)
    if counted:
        position = command.numkeys_at
        finder = {"type": "keynum", "spec": {"keynumidx": 0, "firstkey": 1, "keystep": 1}}
    else:
        last = -1 if key.many else 0
        finder = {
            "type": "range",
            "spec": {"lastkey": last, "keystep": command.key_step, "limit": 0},
        }
    only_read = not command.write or counted or key.name.startswith("source")
    if command.group == "scripting":
        only_read = command.name.endswith("_ro")
    return {
        "flags": ("RO", "access") if only_read else ("RW", "access", "update"),
        "begin_search": {"type": "index", "spec": {"index": position}},
        "find_keys": finder,
    }


def docs_of(command: Command) -> dict[str, object]:
    lists = {
        "arguments": [_argument_docs(each, _keys(command)) for each in command.arguments],
        "subcommands": {each.name: docs_of(each) for each in public(command.subcommands)},
    }
    present = {name: value for name, value in lists.items() if value}
    return {"summary": command.summary, "group": command.group, **present}


def _argument_docs(argument: Arg, keys: list[Arg]) -> dict[str, object]:
    fields = {
        "name": argument.name,
        "type": argument.kind,
        "display_text": None if argument.parts else argument.name,
        "key_spec_index": keys.index(argument) if argument in keys else None,
        "token": argument.token or None,
        "flags": ("optional",) * argument.optional + ("multiple",) * argument.many or None,
        "arguments": [_argument_docs(part, keys) for part in argument.parts] or None,
    }
    return {name: value for name, value in fields.items() if value is not None}
