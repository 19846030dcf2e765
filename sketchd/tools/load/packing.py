"""Writes requests. They are spelled as replies are, and that writer is faster than hiredis's."""

from sketchd.protocol.reply import Reply


def pack(out: Reply, start: list[bytes], words: list[bytes]) -> None:
    out.array(len(start) + len(words))
    for word in start:
        out.bulk(word)
    for word in words:
        out.bulk(word)
