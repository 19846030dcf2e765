"""Looks through a compiled script for the one kind of function that Lua 5.1 cannot call safely.

To call a function that takes `...`, Lua makes room on its stack for the named parameters once, and
may write them twice (CVE-2014-5461). Its stack has five spare places.
"""

import struct

_MOST_NAMED = 5
_HEADER_BYTES = 12
_BOOLEAN, _NUMBER, _STRING = 1, 3, 4


def problem_with(dump: bytes) -> str:
    """For what `string.dump` gave. Empty if there is none."""
    if _Reader(dump).most_named() > _MOST_NAMED:
        return f"a function that takes '...' can name at most {_MOST_NAMED} parameters"
    return ""


class _Reader:
    def __init__(self, dump: bytes) -> None:
        self._dump = dump
        self._at = _HEADER_BYTES

    def most_named(self) -> int:
        """Step over a function and those within it."""
        self._skip("N", 1)  # its source's name
        self._at += 9  # its first and last lines, and its count of upvalues
        named, takes_more, _ = self._read("B"), self._read("B"), self._read("B")
        most = named if takes_more else 0
        self._skip("i", 4)  # instructions
        for _ in range(self._read("i")):
            kind = self._read("B")
            if kind == _STRING:
                self._skip("N", 1)
            self._at += {_BOOLEAN: 1, _NUMBER: 8}.get(kind, 0)
        for _ in range(self._read("i")):
            most = max(most, self.most_named())
        self._skip("i", 4)  # lines
        for after_name in (8, 0):  # locals, then upvalues
            for _ in range(self._read("i")):
                self._skip("N", 1)
                self._at += after_name
        return most

    def _read(self, form: str) -> int:
        number: int = struct.unpack_from(form, self._dump, self._at)[0]
        self._at += struct.calcsize(form)
        return number

    def _skip(self, count_form: str, size: int) -> None:
        count = self._read(count_form)
        self._at += count * size
