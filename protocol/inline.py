"""Splits a line into words by the quoting rules of Redis's inline commands and conf files."""

import re

_SPACE = re.compile(rb"\s*")
_WORD = re.compile(
    rb"""([^\s"']*+)(?:"((?:\\.|[^"\\])*+)"|'((?:\\'|[^'])*+)')?(?=\s|\Z)""", re.DOTALL
)
_ESCAPE = re.compile(rb"\\(x[0-9a-fA-F]{2}|.)", re.DOTALL)
_CONTROLS = {b"n": b"\n", b"r": b"\r", b"t": b"\t", b"b": b"\b", b"a": b"\a"}


class UnbalancedQuotes(ValueError):
    """A quote is left open, or is not followed by a space."""


def split_words(line: bytes) -> list[bytes]:
    words = []
    at = _skip_space(line, 0)
    while at < len(line):
        word = _WORD.match(line, at)
        if word is None:
            raise UnbalancedQuotes("unbalanced quotes")
        bare, double_quoted, single_quoted = word.groups(b"")
        words.append(
            bare + _ESCAPE.sub(_unescape, double_quoted) + single_quoted.replace(b"\\'", b"'")
        )
        at = _skip_space(line, word.end())
    return words


def quote_word(word: bytes) -> str:
    """The word in double quotes, in printable ASCII, as `split_words` reads it back."""
    return '"' + "".join(_QUOTED[byte] for byte in word) + '"'


def _skip_space(line: bytes, at: int) -> int:
    space = _SPACE.match(line, at)
    return space.end() if space else at


def _unescape(escape: re.Match[bytes]) -> bytes:
    code = escape[1]
    return bytes([int(code[1:], 16)]) if len(code) == 3 else _CONTROLS.get(code, code)


_QUOTED = {
    **{byte: chr(byte) if 32 <= byte < 127 else f"\\x{byte:02x}" for byte in range(256)},
    **{control[0]: "\\" + letter.decode() for letter, control in _CONTROLS.items()},
    ord('"'): '\\"',
    ord("\\"): "\\\\",
}
