"""JSON for other programs: strict, in ASCII, and with every byte of a key or an item."""

import base64
import json


def exact(name: str, raw: bytes) -> dict[str, str]:
    """The field of that name, and beside it one in base64 if the bytes are not UTF-8."""
    try:
        return {name: raw.decode()}
    except UnicodeDecodeError:
        text = raw.decode(errors="backslashreplace")
        return {name: text, f"{name}_base64": base64.b64encode(raw).decode()}


def line(value: object) -> str:
    return json.dumps(value, allow_nan=False)
