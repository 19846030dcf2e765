"""One request. Its words stay where they lie, and become objects only if they are asked for."""

import hiredis

from sketchd import cpu

_LARGE = 64 * 1024
_idle_readers: list[hiredis.Reader] = []


class Request:
    """`data[start:end]` is the request in RESP, and has been checked.

    Word n starts and ends at `spans[2 * (first + n)]` and the number after that.
    """

    def __init__(self) -> None:
        self.source: bytes | cpu.Table = b""  # keeps `data` alive
        self.data: cpu.Bytes = cpu.view(b"")
        self.spans: memoryview[int]
        self.start = self.end = self.first = self.count = 0
        self.decoded: list[bytes] | None = None
        self._nested_at = 0

    @staticmethod
    def of(words: list[bytes]) -> "Request":
        request = Request()
        request.load(words)
        return request

    def load(self, words: list[bytes]) -> None:
        """Become a request that did not arrive in RESP."""
        source = hiredis.pack_command(tuple(words))
        self._table = bytearray(16 * len(words))
        self.spans = cpu.i64(self._table)
        self.source = source
        self.data = cpu.view(source)
        at = source.index(b"\n") - 1
        for index in range(len(words)):
            at += len(b"\r\n$0\r")
            while self.data[at] != ord("\n"):
                at += 1
            at = self.spans[2 * index] = at + 1
            at = self.spans[2 * index + 1] = at + len(words[index])
        self.start = self.first = 0
        self.end = len(source)
        self.count = len(words)
        self.decoded = words

    def nested(self, at: int) -> "Request":
        """The command that is given from word `at` on, without its key, which is word 1.

        Its bytes are still those of the whole request, which is what the log has to hold.
        """
        inner = Request()
        inner.source, inner.data = self.source, self.data
        inner.start, inner.end, inner._nested_at = self.start, self.end, at
        inner.count = self.count - at + 1
        inner._table = bytearray(16 * inner.count)
        inner.spans = cpu.i64(inner._table)
        for index in range(inner.count):
            own = 1 if index == 1 else at + max(0, index - 1)
            inner.spans[2 * index] = self.word_start(own)
            inner.spans[2 * index + 1] = self.word_end(own)
        return inner

    def forget(self) -> None:
        """Let go of the bytes, so that an idle client holds none."""
        self.source = b""
        self.start = self.end = self.count = 0
        self.decoded = None

    def word_start(self, index: int) -> int:
        if not 0 <= index < self.count:
            raise IndexError("the request has no such word")
        return self.spans[2 * (self.first + index)]

    def word_end(self, index: int) -> int:
        """For an index that `word_start` has accepted."""
        return self.spans[2 * (self.first + index) + 1]

    def word(self, index: int) -> bytes:
        start = self.word_start(index)
        return cpu.extract(self.data, start, self.word_end(index))

    def view(self, index: int) -> memoryview:
        """A word with no copy, to be read only until the request is answered."""
        return memoryview(self.source)[self.word_start(index) : self.word_end(index)]

    def whole(self) -> memoryview:
        return memoryview(self.source)[self.start : self.end]

    def word_is(self, index: int, text: bytes) -> bool:
        start = self.word_start(index)
        length = self.word_end(index) - start
        return length == len(text) and cpu.equal(self.data, start, cpu.view(text), 0, length)

    def words(self) -> list[bytes]:
        if self.decoded is None:
            # A reader that fails is dropped, or the rest of this request would be the next one's.
            try:
                reader = _idle_readers.pop()
            except IndexError:  # asking first would race with the thread that loads the log
                reader = hiredis.Reader()
            reader.feed(self.source, self.start, self.end - self.start)
            words = reader.gets()
            if at := self._nested_at:
                words = [words[at], words[1], *words[at + 1 :]]
            self.decoded = words
            if self.end - self.start <= _LARGE:  # or it would keep its large buffer
                _idle_readers.append(reader)
        assert self.decoded is not None
        return self.decoded
