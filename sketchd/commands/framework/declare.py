"""A command's declaration, and the table of them all."""

import importlib
import inspect
import pkgutil
from collections.abc import Callable
from typing import TypeAlias, TypedDict, Unpack

from sketchd.commands.framework.arguments import Arg
from sketchd.commands.framework.call import Call
from sketchd.commands.framework.defaults import Defaults
from sketchd.commands.framework.errors import CommandError, wrong_arity
from sketchd.protocol.request import Request
from sketchd.sketches.core.contract import Plan
from sketchd.trust.causes import Cause
from sketchd.trust.leases import Outwaits

Handler: TypeAlias = Callable[[Call], None]


class Traits(TypedDict, total=False):
    write: bool  # may change the keyspace, and is logged when it does
    admin: bool  # acts on the server or on other clients
    dangerous: bool  # in the ACL category of that name, as every admin command is
    no_auth: bool  # runs before AUTH
    while_loading: bool
    despite: tuple[Cause, ...]  # a write that runs while others are refused for these
    no_multi: bool  # refused inside MULTI
    unqueued: bool  # runs at once inside MULTI
    internal: bool  # exists only in the log
    every_key: bool  # may change keys that it does not name, and so waits for all long jobs
    windowed: bool  # an add or a read that the WINDOW commands can run on a part of a window
    arity: int  # where Redis's differs from what the arguments imply
    plan: Callable[..., Plan]  # a creating command's words after the key, for SKETCH.PLAN
    has_defaults: bool  # its `plan` also takes the `Defaults`
    refused: Callable[[Call, Cause], None]  # told why, when memory or the log stops the command
    outwaits: Outwaits  # the leases that a write's reply is held for; GRANTED by default


class Command:
    """`name` is in lower case, with a subcommand's written as in `client|id`."""

    def __init__(
        self,
        name: str,
        group: str,
        summary: str,
        arguments: tuple[Arg, ...],
        handler: Handler | None,
        traits: Traits,
    ) -> None:
        self.name = name
        self.group = group
        self.summary = summary
        self.arguments = arguments
        self.handler = handler
        self.details = inspect.cleandoc(handler.__doc__ or "") if handler else ""
        self.subcommands: dict[bytes, Command] = {}
        self.number = len(ALL)  # its place in ALL, and in arrays of statistics

        self.write = traits.get("write", False)
        self.admin = traits.get("admin", False)
        self.dangerous = traits.get("dangerous", self.admin)
        self.no_auth = traits.get("no_auth", False)
        self.while_loading = traits.get("while_loading", self.no_auth)
        self.no_multi = traits.get("no_multi", False)
        self.unqueued = traits.get("unqueued", False)
        self.internal = traits.get("internal", False)
        self.every_key = traits.get("every_key", False)
        self.windowed = traits.get("windowed", False)
        self.plan = traits.get("plan")
        self.has_defaults = traits.get("has_defaults", False)
        self.refused = traits.get("refused")

        position = 1 + name.count("|")
        self.first_key = self.last_key = self.numkeys_at = 0  # a last_key of -1 is the last word
        self.key_step = 1
        is_fixed = True
        for argument in arguments:
            if argument.hides_a_key(is_fixed):
                raise ValueError(f"{self.title()} has a key where permissions would not find it")
            if argument.name == "numkeys":
                self.numkeys_at = position
            elif argument.leading_key() and not self.numkeys_at:
                self.key_step = len(argument.parts) or 1
                self.first_key = self.first_key or position
                self.last_key = -1 if argument.many else position
            position += argument.fewest_words()
            is_fixed &= argument.is_fixed()
        self.arity = traits.get("arity", position if is_fixed else -position)  # negative: at least

    def next_key(self, request: Request, after: int) -> int:
        """The index of the next word that names a key, or 0, in a request of the right arity."""
        index = max(after + self.key_step, self.first_key) if after else self.first_key
        if (
            self.first_key
            and index < request.count
            and (self.last_key < 0 or index <= self.last_key)
        ):
            return index
        if self.numkeys_at:
            index = max(after, self.numkeys_at) + 1
            count = request.word(self.numkeys_at)
            if index < request.count and count.isdigit() and len(count) < 20:
                return index if index - self.numkeys_at <= int(count) else 0
        return 0

    def check_arity(self, count: int) -> None:
        if count < -self.arity or 0 < self.arity != count:
            raise wrong_arity(self.name)

    def categories(self) -> list[str]:
        """Its ACL categories, without the @."""
        touches_data = bool(self.first_key or self.numkeys_at or self.group == "generic")
        holds = {
            "write": self.write,
            "read": touches_data and not self.write and self.group not in _NOT_READS,
            "admin": self.admin,
            "dangerous": self.dangerous,
            _GROUP_CATEGORIES.get(self.group, self.group): self.group != "server",
        }
        return [category for category in holds if holds[category]]

    def title(self) -> str:
        return self.name.upper().replace("|", " ")

    def syntax(self) -> str:
        return " ".join([self.title(), *[argument.syntax() for argument in self.arguments]])


_NOT_READS = ("transactions", "scripting")  # though they name keys
_GROUP_CATEGORIES = {
    "generic": "keyspace",
    "transactions": "transaction",
    "bf": "bloom",
    "cf": "cuckoo",
}

ALL: list[Command] = []  # subcommands too
EXEMPT: set[tuple[Command, Cause]] = set()  # from `despite`
OUTWAITS: dict[Command, Outwaits] = {}
TABLE: dict[bytes, Command] = {}  # by name, in upper and in lower case


class Family:
    """The decorator that declares the commands of one group.

    A name of two words declares a subcommand. A handler's docstring goes into the reference.
    """

    def __init__(self, group: str) -> None:
        self.group = group

    def __call__(
        self, name: str, summary: str, *arguments: Arg, **traits: Unpack[Traits]
    ) -> Callable[[Handler], Handler]:
        def declare(handler: Handler) -> Handler:
            table = TABLE
            parent, _, own_name = name.rpartition(" ")
            if parent:
                if parent.encode() not in TABLE:
                    about = f"A container for the {parent} subcommands."
                    bare = Command(parent.lower(), self.group, about, (), None, {"arity": -2})
                    _enter(TABLE, parent, bare)
                table = TABLE[parent.encode()].subcommands
            full_name = name.lower().replace(" ", "|")
            command = Command(full_name, self.group, summary, arguments, handler, traits)
            _enter(table, own_name, command)
            EXEMPT.update([(command, cause) for cause in traits.get("despite", ())])
            OUTWAITS[command] = traits.get("outwaits", Outwaits.GRANTED)
            return handler

        return declare


def _enter(table: dict[bytes, Command], name: str, command: Command) -> None:
    if name.encode() in table:
        raise ValueError(f"{command.title()} is declared twice")
    table[name.encode()] = table[name.lower().encode()] = command
    ALL.append(command)


def plan_of(
    words: list[bytes], asker: str, defaults: Defaults, besides: str = ""
) -> tuple[Command, Plan]:
    """From a creating command without its key, of any group `besides` that one."""
    creator = TABLE.get(words[0][:32].upper())
    if creator is None or creator.plan is None or creator.group == besides:
        names = ", ".join(
            sorted(each.title() for each in ALL if each.plan and each.group != besides)
        )
        raise CommandError(f"ERR {asker} takes one of {names}")
    creator.check_arity(len(words) + 1)
    return creator, creator.plan(words[1:], *[defaults] * creator.has_defaults)


def load_package(name: str) -> None:
    """Import every module of a package, so that a new file of commands needs no list edited."""
    for module in pkgutil.walk_packages(importlib.import_module(name).__path__, f"{name}."):
        importlib.import_module(module.name)
