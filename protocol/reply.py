"""Writes replies in the protocol version that the client chose."""

from collections.abc import Mapping

from sketchd import cpu
from sketchd.protocol.buffer import Buffer

_LONGEST_HEADER = 24  # a type byte, a sign, 19 digits and CRLF


class Reply(Buffer):
    def __init__(self) -> None:
        Buffer.__init__(self)
        self.resp3 = False

    def _make_room(self, extra: int) -> None:
        if self.size + extra > self.capacity:  # checked here, as a call to another module is dear
            self.reserve(extra)

    def _header(self, kind: int, number: int) -> None:
        self._make_room(_LONGEST_HEADER)
        data = self.data
        at = self.size + 1
        data[at - 1] = kind
        if 0 <= number <= 9:
            data[at] = ord("0") + number
            data[at + 1] = ord("\r")
            data[at + 2] = ord("\n")
            self.size = at + 3
        else:
            self._long_number(at, number)

    def _long_number(self, at: int, number: int) -> None:
        data = self.data
        if number < 0:
            data[at] = ord("-")
            at += 1
            rest = -(number + 1)  # in two steps, as the lowest int64 has no negation
            rest += 1
        else:
            rest = number
        end = at + 1
        higher = rest // 10
        while higher:
            end += 1
            higher //= 10
        data[end] = ord("\r")
        data[end + 1] = ord("\n")
        self.size = end + 2
        while end > at:
            end -= 1
            data[end] = ord("0") + rest % 10
            rest //= 10

    def ok(self) -> None:
        self.put(b"+OK\r\n")

    def simple(self, text: str) -> None:
        self._line("+", text)

    def error(self, text: str) -> None:
        self._line("-", text)

    def _line(self, kind: str, text: str) -> None:
        line = kind + text.replace("\r", " ").replace("\n", " ") + "\r\n"
        self.put(line.encode(errors="backslashreplace"))

    def integer(self, number: int) -> None:
        self._header(ord(":"), number)

    def boolean(self, truth: bool) -> None:
        self._make_room(4)
        data = self.data
        at = self.size
        if self.resp3:
            data[at] = ord("#")
            data[at + 1] = ord("t") if truth else ord("f")
        else:
            data[at] = ord(":")
            data[at + 1] = ord("1") if truth else ord("0")
        data[at + 2] = ord("\r")
        data[at + 3] = ord("\n")
        self.size = at + 4

    def booleans(self, truths: bytearray) -> None:
        for truth in truths:
            self.boolean(truth != 0)

    def bulk(self, data: bytes) -> None:
        self.reserve(len(data) + _LONGEST_HEADER + 2)
        self._header(ord("$"), len(data))
        self.put(data)
        self.put(b"\r\n")

    def double(self, number: float) -> None:
        digits = repr(number).removesuffix(".0").encode()
        if self.resp3:
            self.put(b"," + digits + b"\r\n")
        else:
            self.bulk(digits)

    def verbatim(self, text: str) -> None:
        """Lines meant for people, which redis-cli prints unquoted."""
        data = text.encode(errors="backslashreplace")
        if self.resp3:
            self._header(ord("="), len(data) + 4)
            self.put(b"txt:" + data + b"\r\n")
        else:
            self.bulk(data)

    def null(self) -> None:
        if self.resp3:
            self.put(b"_\r\n")
        else:
            self._make_room(5)
            cpu.copy(self.data, self.size, cpu.view(b"$-1\r\n"), 0, 5)
            self.size += 5

    def null_array(self) -> None:
        self.put(b"_\r\n" if self.resp3 else b"*-1\r\n")

    def array(self, length: int) -> None:
        self._header(ord("*"), length)

    def set(self, length: int) -> None:
        self._header(ord("~") if self.resp3 else ord("*"), length)

    def push(self, length: int) -> None:
        self._header(ord(">") if self.resp3 else ord("*"), length)

    def map(self, pairs: int) -> None:
        if self.resp3:
            self._header(ord("%"), pairs)
        else:
            self._header(ord("*"), 2 * pairs)

    def fields(self, fields: Mapping[str, object]) -> None:
        """A map whose names are simple strings, as the *.INFO commands give."""
        self.map(len(fields))
        for name, value in fields.items():
            self.simple(name)
            self.value(value)

    def value(self, value: object) -> None:
        """Any nesting of plain Python values. Text is sent as bulk strings."""
        if value is None:
            self.null()
        elif isinstance(value, bool):
            self.boolean(value)
        elif isinstance(value, int):
            self.integer(value)
        elif isinstance(value, float):
            self.double(value)
        elif isinstance(value, bytes):
            self.bulk(value)
        elif isinstance(value, str):
            self.bulk(value.encode(errors="surrogateescape"))
        elif isinstance(value, dict):
            self.map(len(value))
            for name, element in value.items():
                self.value(name)
                self.value(element)
        elif isinstance(value, (list, tuple)):
            self.array(len(value))
            for element in value:
                self.value(element)
        else:
            raise TypeError(f"RESP has no form for {type(value).__name__}")
