"""Describes a command's arguments. Arity, key positions and syntax all follow from this."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Arg:
    name: str
    kind: str = "string"  # as COMMAND DOCS has it: also integer, double, pattern, unix-time, …
    optional: bool = False
    many: bool = False
    token: str = ""  # the keyword that comes first
    parts: tuple["Arg", ...] = ()

    def fewest_words(self) -> int:
        if self.optional:
            return 0
        counts = [part.fewest_words() for part in self.parts]
        own = {"pure-token": 0, "block": sum(counts), "oneof": min(counts, default=0)}
        return bool(self.token) + own.get(self.kind, 1)

    def is_fixed(self) -> bool:
        """Whether it always takes the same number of words."""
        if self.optional or self.many or not all(part.is_fixed() for part in self.parts):
            return False
        return self.kind != "oneof" or len({part.fewest_words() for part in self.parts}) == 1

    def leading_key(self) -> "Arg | None":
        """Itself if it is a key, or the key that starts each round of a repeated block."""
        first = self.parts[0] if self.many and self.kind == "block" else self
        return first if first.kind == "key" else None

    def hides_a_key(self, has_fixed_place: bool) -> bool:
        """Whether it is or holds a key whose place is not the same in every request."""
        if self.leading_key() or self.name == "numkeys":
            is_uneven = any(not it.is_fixed() or it.hides_a_key(False) for it in self.parts[1:])
            return bool(self.token) or not has_fixed_place or is_uneven
        return any(part.hides_a_key(False) for part in self.parts)

    def syntax(self) -> str:
        separator = " | " if self.kind == "oneof" else " "
        text = separator.join(part.syntax() for part in self.parts) or self.name
        if self.many:
            text = f"{text} [{text} ...]"
        if self.token:
            text = self.token if self.kind == "pure-token" else f"{self.token} {text}"
        if self.optional:
            return f"[{text}]"
        return f"<{text}>" if self.kind == "oneof" else text


def Key(name: str = "key", optional: bool = False, many: bool = False) -> Arg:
    """Keys that follow an argument named `numkeys` are counted by it."""
    return Arg(name, "key", optional, many)


def Flag(token: str, optional: bool = True) -> Arg:
    return Arg(token.lower(), "pure-token", optional, token=token)


def Option(token: str, name: str, kind: str = "integer", optional: bool = True) -> Arg:
    return Arg(name, kind, optional, token=token)


def OneOf(name: str, *parts: Arg, optional: bool = True) -> Arg:
    """Alternatives. Each is required within the choice, however it was declared."""
    required = tuple(Arg(it.name, it.kind, False, it.many, it.token, it.parts) for it in parts)
    return Arg(name, "oneof", optional, parts=required)


def Block(name: str, *parts: Arg, optional: bool = False, many: bool = False) -> Arg:
    return Arg(name, "block", optional, many, parts=parts)
