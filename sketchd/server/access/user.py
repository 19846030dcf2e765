"""One user, as rules in Redis's ACL syntax define it."""

import hashlib
import hmac
import os
import re
from collections.abc import Iterable

from sketchd.commands.framework import declare
from sketchd.commands.framework.errors import CommandError
from sketchd.commands.framework.glob import MAX_PATTERN_BYTES, compile_glob
from sketchd.protocol.text import printable
from sketchd.server.access.categories import categories, commands_in
from sketchd.server.access.permissions import Patterns, Permissions

_SYNONYMS = {
    "allkeys": "~*",
    "allchannels": "&*",
    "allcommands": "+@all",
    "nocommands": "-@all",
}


class UnsupportedRule(ValueError):
    """Says what is wrong without quoting anything that may be a password."""


class User:
    """Once made, only its passwords change. `base` has the rules that these come after."""

    def __init__(self, name: str, rules: Iterable[str], base: Iterable[str] = ()) -> None:
        self.name = name
        self._reset()
        for rule in base:
            self._apply(rule)
        for position, rule in enumerate(rules, 1):
            try:
                self._apply(_SYNONYMS.get(rule.lower(), rule))
            except UnsupportedRule as error:
                raise UnsupportedRule(f"rule {position} {error}") from None
        writable = [pattern for pattern, may_write in self._keys.items() if may_write]
        self.permissions = Permissions(
            name,
            bytes(self._commands),
            _patterns(list(self._keys)),
            _patterns(writable),
            _patterns(self._channels),
        )

    def accepts(self, password: bytes) -> bool:
        digest = digest_of(password)
        matches = [hmac.compare_digest(digest, known) for known in self.digests]
        return self.enabled and (self.nopass or any(matches))

    def rules(self) -> list[str]:
        """Those that make it afresh, with its passwords as hashes."""
        words = ["on" if self.enabled else "off"]
        words += ["nopass"] if self.nopass else [f"#{digest}" for digest in self.digests]
        words += self._key_rules() + (self._channel_rules() or ["resetchannels"])
        return words + self._command_rules

    def describe(self) -> str:
        """Its line in ACL LIST."""
        return " ".join(["user", self.name, *self.rules()])

    def flags(self) -> list[str]:
        return ["on" if self.enabled else "off", *["nopass"] * self.nopass, "sanitize-payload"]

    def fields(self) -> dict[str, object]:
        """What ACL GETUSER gives after the flags."""
        return {
            "passwords": self.digests,
            "commands": " ".join(self._command_rules),
            "keys": " ".join(self._key_rules()),
            "channels": " ".join(self._channel_rules()),
            "selectors": [],
        }

    def _key_rules(self) -> list[str]:
        return [("~" if write else "%R~") + pattern for pattern, write in self._keys.items()]

    def _channel_rules(self) -> list[str]:
        return [f"&{pattern}" for pattern in dict.fromkeys(self._channels)]

    def _reset(self) -> None:
        self.enabled = False
        self.nopass = False
        self.digests: list[str] = []
        self._keys: dict[str, bool] = {}  # each pattern, and whether it allows writes
        self._channels: list[str] = []
        self._commands = bytearray(len(declare.ALL))
        self._command_rules = ["-@all"]

    def _apply(self, rule: str) -> None:
        word = rule.lower()
        if len(os.fsencode(rule)) > MAX_PATTERN_BYTES:
            raise UnsupportedRule(f"is longer than {MAX_PATTERN_BYTES} bytes")
        if "\0" in rule and rule[0] not in "><":
            raise UnsupportedRule("holds a NUL")
        if word in ("", "sanitize-payload", "clearselectors"):  # which change nothing here
            pass
        elif word in ("on", "off"):
            self.enabled = word == "on"
        elif word in ("nopass", "resetpass"):
            self.nopass = word == "nopass"
            self.digests = []
        elif word == "reset":
            self._reset()
        elif word == "resetkeys":
            self._keys = {}
        elif word == "resetchannels":
            self._channels = []
        elif rule[0] in "><#!":
            self._apply_password(rule[0], rule[1:])
        elif word.startswith(("~", "%r~", "%rw~", "%wr~")):
            pattern = _checked(rule.partition("~")[2])
            self._keys[pattern] = self._keys.get(pattern, False) or not word.startswith("%r~")
        elif rule[0] == "&":
            self._channels.append(_checked(rule[1:]))
        elif rule[0] in "+-":
            self._apply_commands(word)
        elif word.startswith("%w~"):
            raise UnsupportedRule("is not supported: a write's reply reveals the key, so use ~")
        elif rule[0] == "(":
            raise UnsupportedRule("is not supported: there are no selectors")
        else:
            raise UnsupportedRule("is not a supported ACL rule")

    def _apply_password(self, sign: str, text: str) -> None:
        digest = digest_of(os.fsencode(text)) if sign in "><" else text
        if not re.fullmatch(r"[0-9a-f]{64}", digest):
            raise UnsupportedRule("must give a SHA-256 hash as 64 lower-case hex digits")
        if sign in ">#":
            self.nopass = False
            self.digests = list(dict.fromkeys([*self.digests, digest]))
        elif digest in self.digests:
            self.digests.remove(digest)
        else:
            raise UnsupportedRule("removes a password that the user does not have")

    def _apply_commands(self, rule: str) -> None:
        name = rule[1:]
        if name.startswith("@"):
            known = name == "@all" or name[1:] in categories()
            commands = commands_in(name[1:])
        else:
            commands = [it for it in declare.ALL if name in (it.name, it.name.partition("|")[0])]
            known = bool(commands)
        if not known:
            shown = printable(os.fsencode(rule), 64)
            raise UnsupportedRule(f"names an unknown command or category: {shown}")
        for command in commands:
            self._commands[command.number] = rule[0] == "+"
        kept = [] if name == "@all" else [it for it in self._command_rules if it[1:] != name]
        self._command_rules = [*kept, rule]


def digest_of(password: bytes) -> str:
    return hashlib.sha256(password).hexdigest()


def _checked(glob: str) -> str:
    try:
        compile_glob(os.fsencode(glob))
    except CommandError as error:
        raise UnsupportedRule(f"is refused: {str(error).removeprefix('ERR ')}") from None
    return glob


def _patterns(globs: list[str]) -> Patterns | None:
    return None if "*" in globs else Patterns([os.fsencode(glob) for glob in globs])
