"""Reads JSON Lines. Only the wanted values are decoded, and a number keeps its spelling."""

import re
from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import Any

import msgspec

from sketchd import cpu
from sketchd.tools.errors import InputError
from sketchd.tools.readers.lines import Block, records
from sketchd.tools.readers.remarks import Remarks
from sketchd.tools.readers.rows import Reading, Rows, listed

_UNREADABLE = (msgspec.DecodeError, RecursionError)
_QUOTE = ord('"')
_BACKSLASH = ord("\\")
_BRACE = ord("{")
_BRACKET = ord("[")
_STRING_OR_NOT_FINITE = re.compile(rb'("[^"\\]*(?:\\.[^"\\]*)*"?)|(-?Infinity)|NaN')
_ESCAPE = re.compile(rb"\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f][0-9a-f]{2})|\\.", re.IGNORECASE)
_SUSPECT = re.compile(rb"NaN|Infinity|\\u[dD]")
_ONE_ON_A_LINE = "JSON Lines has one object on each line, which `jq -c` can make"

_string = msgspec.json.Decoder(str).decode
_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


class _Picker:
    """Finds names in objects. `a.b` is the member of that name, or else the `b` of `a`."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._inner = {
            name: [
                (name[:dot], _Picker([name[dot + 1 :]]))
                for dot, char in enumerate(name)
                if char == "."
            ]
            for name in names
        }
        keys = {*names, *(outer for ways in self._inner.values() for outer, _ in ways)}
        fields = {f"field{number}": key for number, key in enumerate(keys)}
        absent = msgspec.Raw(b"")
        record = msgspec.defstruct(
            "Record", [(it, msgspec.Raw, absent) for it in fields], rename=fields, gc=False
        )
        self._getters = {key: attrgetter(field) for field, key in fields.items()}
        self.decode = msgspec.json.Decoder(record).decode

    def columns(self, objects: list[bytes]) -> list[list[bytes]]:
        """Each value as it is written, and empty where there is none."""
        decoded = list(map(self.decode, objects))
        return [self._column(decoded, name) for name in self._names]

    def _column(self, decoded: list[Any], name: str) -> list[bytes]:
        values = self._member(decoded, name)
        for key, picker in self._inner[name]:
            if not all(values) and any(outer := self._member(decoded, key)):
                [inner] = picker.columns([_object(it) for it in outer])
                values = list(map(_either, values, inner)) if any(values) else inner
        return values

    def _member(self, decoded: list[Any], key: str) -> list[bytes]:
        # Much faster than copying each. No value has a line end, as each lies within a line.
        return b"\n".join(map(self._getters[key], decoded)).split(b"\n") if decoded else []


def _object(written: bytes) -> bytes:
    return written if len(written) and cpu.view(written)[0] == _BRACE else b"{}"


def _either(first: bytes, second: bytes) -> bytes:
    return first or second


def read(text: Iterator[Block], reading: Reading, remarks: Remarks) -> Iterator[Rows]:
    for name in reading.names:
        if re.search(r'["\\\x00-\x1f\ud800-\udfff]', name) or name.count(".") > 10:
            raise InputError(f"{name!r} has a quote, a backslash or over 10 dots, so is no column")
    picker = _Picker(reading.names)
    unseen = list(reading.names)
    sample = b""
    for block in text:
        rows = records(block, reading.comment, remarks)
        try:
            columns = picker.columns(rows.columns[0])
        except _UNREADABLE:
            rows.columns[0] = [_mended(line) for line in rows.columns[0]]
            pairs = zip(rows.lines, rows.columns[0], strict=True)
            rows = rows.only([_is_readable(*pair, picker, remarks) for pair in pairs])
            columns = picker.columns(rows.columns[0])
        sample = sample or b"".join(rows.columns[0][:1])
        unseen = [it for it in unseen if not any(columns[reading.names.index(it)])]
        yield _as_text(Rows(rows.lines, columns), reading, remarks)
    if unseen and sample:
        raise InputError(
            f"no record has {unseen[0]!r}; the first has {listed(_names_in(sample)) or 'nothing'}"
        )


def _mended(line: bytes) -> bytes:
    """Python writes NaN and Infinity, and JavaScript half an emoji. The decoder takes none."""
    return _STRING_OR_NOT_FINITE.sub(_mended_value, line) if _SUSPECT.search(line) else line


def _mended_value(found: re.Match[bytes]) -> bytes:
    if found[1]:
        return _ESCAPE.sub(_mended_escape, found[1])
    return b'"%b"' % found[2] if found[2] else b"null"


def _mended_escape(found: re.Match[bytes]) -> bytes:
    return rb"\ufffd" if found[1] else found[0]


def _is_readable(number: int, line: bytes, picker: _Picker, remarks: Remarks) -> bool:
    try:
        picker.columns([line])
    except RecursionError:
        remarks.bad(number, "its JSON is nested too deeply")
    except msgspec.DecodeError as error:
        remarks.bad(number, f"it is not a JSON object ({error}); {_ONE_ON_A_LINE}")
    else:
        return True
    return False


def _as_text(rows: Rows, reading: Reading, remarks: Remarks) -> Rows:
    rows = Rows(rows.lines, [[_text(it) for it in column] for column in rows.columns])
    for index, name in enumerate(reading.names):
        if not all(rows.columns[index]) and None in rows.columns[index]:
            kept = [value is not None for value in rows.columns[index]]
            for number, is_kept in zip(rows.lines, kept, strict=True):
                if not is_kept:
                    remarks.bad(number, f"{name!r} is an object or an array, not one value")
            rows = rows.only(kept)
    return rows


def _text(written: bytes) -> bytes | None:
    """None for an object or an array."""
    data = cpu.view(written)
    last = len(written) - 1
    if last < 0 or data[0] == ord("n"):
        return b""
    if data[0] != _QUOTE:
        return None if data[0] == _BRACE or data[0] == _BRACKET else written
    for at in range(last):
        if data[at] == _BACKSLASH:
            return _string(written).encode()
    return cpu.extract(data, 1, last)


def _names_in(record: bytes, depth: int = 2) -> list[str]:
    names = []
    for key, raw in _members(record).items():
        inner = _names_in(_object(bytes(raw)), depth - 1) if depth else []
        names += [f"{key}.{name}" for name in inner] or [key]
    return names
