"""Users' bytes as the value of a label."""

import hashlib
import re

from sketchd.protocol.text import printable

_LONGEST = 128
_KEY_DIGITS = 12  # dashboards and alerts may name these labels, so they stay as they are
_ITEM_DIGITS = 32  # enough that no visitor can choose two items that share a digest


def key_label(key: bytes) -> str:
    return _label(key, _KEY_DIGITS)


def item_label(item: bytes) -> str:
    return _label(item, _ITEM_DIGITS)


def _label(raw: bytes, digits: int) -> str:
    """What was cut or escaped, or could pass for that, gains a digest. So no two are alike."""
    text = printable(raw, _LONGEST)
    if text.encode() == raw and not re.search(rf"\\.*#[0-9a-f]{{{digits}}}\Z", text):
        return text
    return f"{text}#{hashlib.sha256(raw).hexdigest()[:digits]}"
