"""Users' bytes as text that cannot forge a line or drive a terminal."""


def printable(raw: bytes, limit: int = 128) -> str:
    """At most `limit` bytes of `raw`, with control characters and broken UTF-8 escaped."""
    text = raw[:limit].decode(errors="backslashreplace")
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
