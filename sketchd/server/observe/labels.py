"""Users' bytes as the value of a label."""

import hashlib
import re

from sketchd.protocol.text import printable

_LONGEST = 128
_DIGITS = 32  # enough that nobody can choose two items that share a digest
_DIGESTED = re.compile(rf"#[0-9a-f]{{{_DIGITS}}}\Z")


def label(raw: bytes) -> str:
    """What was cut or escaped, or could pass for that, gains a digest. So no two are alike."""
    text = printable(raw, _LONGEST)
    if text.encode() == raw and not _DIGESTED.search(text):
        return text
    return f"{text}#{hashlib.sha256(raw).hexdigest()[:_DIGITS]}"
