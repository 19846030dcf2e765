"""Writes replies in the protocol version that the client chose."""

from collections.abc import Mapping

from sketchd import cpu
from sketchd.protocol.buffer import Buffer
from sketchd.protocol.spool import Spool

_LONGEST_HEADER = 24  # a type byte, a sign, 19 digits and CRLF
_CRLF, _ZERO, _ONE, _FALSE, _TRUE = [
    int.from_bytes(text + b"\r\n", "little") for text in (b"", b":0", b":1", b"#f", b"#t")
]


class Reply(Buffer):
    def __init__(self) -> None:
        Buffer.__init__(self)
        self.resp3 = False
        self.attached = 0  # bytes, which `size` leaves out
        self._spools: list[tuple[int, Spool]] = []  # each with the offset at which it belongs

    def attach(self, spool: Spool) -> None:
        """Have it follow the header that was just written, without a copy."""
        self._spools.append((self.size, spool))
        self.attached += spool.size

    def bulk_spool(self, spool: Spool) -> None:
        self._header(ord("$"), spool.size)
        self.attach(spool)
        self.put(b"\r\n")

    def truncate(self, size: int) -> None:
        """`size` is where a reply starts. Some bytes follow each spool, so none ends there."""
        while self._spools and self._spools[-1][0] >= size:
            self.attached -= self._spools.pop()[1].size
        self.size = min(self.size, size)

    def take(self) -> bytes:
        """Remove and return everything."""
        if self._spools:
            return b"".join(self.take_pieces())
        taken = cpu.extract(self.data, 0, self.size)
        self.drop_front(self.size)
        return taken

    def take_pieces(self) -> list[cpu.Bytes]:
        """As `take`, but not joined."""
        pieces: list[cpu.Bytes] = []
        start = 0
        for end, spool in self._spools:
            pieces.append(cpu.extract(self.data, start, end))
            pieces += spool.take()
            start = end
        pieces.append(cpu.extract(self.data, start, self.size))
        self.truncate(0)
        self.drop_front(0)
        return pieces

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
        if self.resp3:
            cpu.store(self.data, self.size, _TRUE if truth else _FALSE, 4)
        else:
            cpu.store(self.data, self.size, _ONE if truth else _ZERO, 4)
        self.size += 4

    def booleans(self, truths: "memoryview[int]", count: int) -> None:
        """The elements of an array."""
        self._make_room(4 * count)
        data, start = self.data, self.size
        no, yes = (_FALSE, _TRUE) if self.resp3 else (_ZERO, _ONE)
        for at in range(count):
            cpu.store(data, start + 4 * at, yes if truths[at] else no, 4)
        self.size += 4 * count

    def integers(self, numbers: "memoryview[int]", count: int) -> None:
        """The elements of an array."""
        for at in range(count):
            self._header(ord(":"), numbers[at])

    def bulk(self, data: bytes) -> None:
        self.bulk_span(cpu.view(data), 0, len(data))

    def bulk_span(self, source: cpu.Bytes, start: int, end: int) -> None:
        self._make_room(end - start + _LONGEST_HEADER + 2)
        self._header(ord("$"), end - start)
        cpu.copy(self.data, self.size, source, start, end - start)
        self.size += end - start + 2
        cpu.store(self.data, self.size - 2, _CRLF, 2)

    def double(self, number: float) -> None:
        digits = repr(number).encode()
        length = len(digits) - 2 * digits.endswith(b".0")
        if self.resp3:
            self.put(b",%b\r\n" % digits[:length])
        else:
            self.bulk_span(cpu.view(digits), 0, length)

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
