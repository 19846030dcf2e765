"""The kinds of value that a setting can have: how each is read from words, and shown as words."""

import os
import re
from dataclasses import dataclass
from typing import Generic, TypeAlias, TypeVar

from sketchd.commands.framework.errors import CommandError
from sketchd.commands.framework.glob import compile_glob
from sketchd.protocol.inline import quote_word

T = TypeVar("T")

MAX_GLOBS = 256

_UNITS = {"": 1, "b": 1, "k": 10**3, "m": 10**6, "g": 10**9, "kb": 2**10, "mb": 2**20, "gb": 2**30}
_LARGEST = 2**62


class Kind(Generic[T]):
    """`read` raises ValueError with what was expected, but never the value: it may be secret."""

    several_words = False  # CONFIG SET splits its value, and the conf file does not quote it

    def read(self, words: list[str]) -> T:
        if len(words) != 1:
            raise ValueError("takes one value")
        return self.read_word(words[0])

    def read_word(self, word: str) -> T:
        raise NotImplementedError

    def split(self, text: str) -> list[str]:
        """Several words that came as one, from a quoted flag or CONFIG SET."""
        return text.split()

    def change(self, present: T, words: list[str]) -> T:
        """What CONFIG SET makes of the value."""
        return self.read(words)

    def shown(self, value: T) -> str:
        """For CONFIG GET."""
        return " ".join(word for line in self.lines(value) for word in line)

    def combine(self, earlier: T, later: T) -> T:
        """What a second line for the setting, in the same source, makes of the first."""
        return later

    def lines(self, value: T) -> list[list[str]]:
        """The words of each conf line that gives this value."""
        return [[str(value)]]


class Word(Kind[str]):
    def read_word(self, word: str) -> str:
        if "\0" in word:
            raise ValueError("cannot hold a NUL")
        return word


class Folder(Word):
    def read_word(self, word: str) -> str:
        if not word:  # an unset shell variable, most likely, and the data is somewhere else
            raise ValueError("cannot be empty")
        return super().read_word(word)


@dataclass
class Integer(Kind[int]):
    low: int = 0
    high: int = 2**31 - 1

    def read_word(self, word: str) -> int:
        if not re.fullmatch(r"-?[0-9]{1,19}", word) or not self.low <= int(word) <= self.high:
            raise ValueError(f"must be a whole number from {self.low} to {self.high}")
        return int(word)


class Rate(Kind[float]):
    def read_word(self, word: str) -> float:
        if not re.fullmatch(r"[0-9]*\.?[0-9]+([eE]-?[0-9]+)?", word) or not 0 < float(word) < 1:
            raise ValueError("must be a number between 0 and 1")
        return float(word)


@dataclass
class Size(Kind[int]):
    low: int = 0

    def read_word(self, word: str) -> int:
        size = re.fullmatch(r"([0-9]{1,19})([kmg]?b?)", word.lower())
        if size is None or not self.low <= int(size[1]) * _UNITS[size[2]] <= _LARGEST:
            least = f", of at least {self.low} bytes" if self.low else ""
            raise ValueError(f"must be a size such as 200mb{least}")
        return int(size[1]) * _UNITS[size[2]]


class Octal(Kind[int]):
    def read_word(self, word: str) -> int:
        if not re.fullmatch(r"0?[0-7]{1,3}", word):
            raise ValueError("must be permissions in octal, such as 770")
        return int(word, 8)

    def lines(self, value: int) -> list[list[str]]:
        return [[f"{value:o}"]]


class Choice(Word):
    def __init__(self, *choices: str) -> None:
        self.choices = choices

    def read_word(self, word: str) -> str:
        if word.lower() not in self.choices:
            raise ValueError(f"must be {' or '.join(self.choices)}")
        return word.lower()


class YesNo(Kind[bool]):
    def read_word(self, word: str) -> bool:
        return Choice("yes", "no").read_word(word) == "yes"

    def lines(self, value: bool) -> list[list[str]]:
        return [["yes" if value else "no"]]


class Words(Kind[tuple[str, ...]]):
    several_words = True

    def read(self, words: list[str]) -> tuple[str, ...]:
        if not words or not all(words):
            raise ValueError("takes one or more values")
        return tuple(map(Word().read_word, words))

    def lines(self, value: tuple[str, ...]) -> list[list[str]]:
        return [list(value)]


class Globs(Words):
    """Patterns of keys, or "" for none."""

    def read(self, words: list[str]) -> tuple[str, ...]:
        if words in ([], [""]):
            return ()
        if len(words) > MAX_GLOBS:
            raise ValueError(f"takes at most {MAX_GLOBS} patterns")
        try:
            for glob in words:
                compile_glob(os.fsencode(glob))
        except CommandError as error:
            raise ValueError(f"is refused: {str(error).removeprefix('ERR ')}") from None
        return super().read(words)

    def lines(self, value: tuple[str, ...]) -> list[list[str]]:
        return [list(value) or [""]]


class Repeated(Kind[tuple[T, ...]]):
    """A setting that is given once for each thing that it defines."""

    several_words = True

    def combine(self, earlier: tuple[T, ...], later: tuple[T, ...]) -> tuple[T, ...]:
        return earlier + later

    def shown(self, value: tuple[T, ...]) -> str:
        return "\n".join(map(as_line, self.lines(value)))


class Lines(Repeated[tuple[str, ...]]):
    def read(self, words: list[str]) -> tuple[tuple[str, ...], ...]:
        return (Words().read(words),)

    def lines(self, value: tuple[tuple[str, ...], ...]) -> list[list[str]]:
        return [list(line) for line in value]


Pairs: TypeAlias = tuple[tuple[int, int], ...]


class SavePoints(Kind[Pairs]):
    several_words = True

    def read(self, words: list[str]) -> Pairs:
        if words in ([], [""]):
            return ()
        if len(words) % 2:
            raise ValueError('takes pairs of seconds and changes, or ""')
        return tuple(
            (Integer(1).read_word(seconds), Integer().read_word(changes))
            for seconds, changes in zip(words[::2], words[1::2], strict=True)
        )

    def combine(self, earlier: Pairs, later: Pairs) -> Pairs:
        return earlier + later if later else ()

    def lines(self, value: Pairs) -> list[list[str]]:
        return [[str(number) for point in value for number in point] or [""]]


class Address(Kind[tuple[str, int] | None]):
    several_words = True

    def read(self, words: list[str]) -> tuple[str, int] | None:
        if [word.lower() for word in words] == ["no", "one"]:
            return None
        if len(words) != 2 or not re.fullmatch(r"[\w.:%-]{1,255}", words[0], re.ASCII):
            raise ValueError('takes a host and a port, or "no one"')
        return words[0], Integer(1, 65535).read_word(words[1])

    def lines(self, value: tuple[str, int] | None) -> list[list[str]]:
        return [[value[0], str(value[1])]] if value else []


BufferLimits: TypeAlias = dict[str, tuple[int, int, int]]


class OutputLimits(Kind[BufferLimits]):
    """For each class of client: a hard size, a soft size, and the seconds allowed past that."""

    several_words = True

    def read(self, words: list[str]) -> BufferLimits:
        if not words or len(words) % 4:
            raise ValueError("takes a class, a hard size, a soft size and seconds")
        limits = {}
        for at in range(0, len(words), 4):
            kind, hard, soft, seconds = words[at : at + 4]
            kind = Choice("normal", "replica", "slave", "pubsub").read_word(kind)
            limits[kind.replace("slave", "replica")] = (
                Size().read_word(hard),
                Size().read_word(soft),
                Integer().read_word(seconds),
            )
        return limits

    def combine(self, earlier: BufferLimits, later: BufferLimits) -> BufferLimits:
        return earlier | later

    def change(self, present: BufferLimits, words: list[str]) -> BufferLimits:
        return present | self.read(words)

    def lines(self, value: BufferLimits) -> list[list[str]]:
        return [[kind, *map(str, limit)] for kind, limit in value.items()]


def as_line(words: list[str]) -> str:
    """As a conf file has them."""
    return " ".join(
        word
        if re.fullmatch(r"[\w*+./:@~&|%>#-]+", word, re.ASCII)
        else quote_word(os.fsencode(word))
        for word in words
    )
