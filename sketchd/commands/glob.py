"""Redis's glob patterns, on bytes: `*`, `?`, `[a-z]`, `[^a]`, and a backslash to escape."""

import re
from collections.abc import Callable

from sketchd.commands.errors import CommandError

MAX_PATTERN_BYTES = 8192

# A class that is never closed runs to the pattern's end. A range may end in `]`.
_TOKEN = re.compile(rb"\*+|\[(\^?+)((?:\\.|[^\]]-.|[^\]])*+)\]?|\\.|.", re.DOTALL)
_MEMBER = re.compile(rb"\\(.)|(.)-(.)|(.)", re.DOTALL)


def compile_glob(pattern: bytes, ignore_case: bool = False) -> Callable[[bytes], bool]:
    """A test of whole subjects. It takes at most pattern length × subject length steps."""
    if len(pattern) > MAX_PATTERN_BYTES:
        raise CommandError(f"ERR a pattern can have at most {MAX_PATTERN_BYTES} bytes")
    if pattern == b"*":
        return lambda subject: True
    runs = [b""]  # what lies between the stars; each matches a fixed number of bytes
    for token in _TOKEN.finditer(pattern):
        if token[0].startswith(b"*"):
            runs.append(b"")
        else:
            runs[-1] += _one_byte(token)
    # A middle run's first match is as good as any later one, so it is never tried again.
    middle = b"".join(b"(?>.*?%b)" % run for run in runs[1:-1])
    expression = runs[0] + (middle + b".*" + runs[-1] if len(runs) > 1 else b"")
    if pattern:
        expression = b"(?=.)" + expression  # in Redis, `**` does not match the empty name
    matches = re.compile(expression, re.DOTALL | (re.IGNORECASE if ignore_case else 0)).fullmatch
    return lambda subject: matches(subject) is not None


def _one_byte(token: re.Match[bytes]) -> bytes:
    negation, members = token.groups()
    if members is None:
        return b"." if token[0] == b"?" else b"\\x%02x" % token[0][-1]
    if not members:
        return b"." if negation else b"(?!)"
    ends = [b"".join(member) for member in _MEMBER.findall(members)]
    ranges = b"".join(b"\\x%02x-\\x%02x" % (min(pair), max(pair)) for pair in ends)
    return b"[" + negation + ranges + b"]"
