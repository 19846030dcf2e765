"""Shortens a fork, which stops the server while the kernel copies its page tables.

That takes 10 ms for a gigabyte of small pages, and a sixth of that for huge ones. Python's heap has
small ones, and a write during a snapshot splits a huge one. So before a fork, each stretch of
memory that is all in use is gathered into a huge page. That takes Linux 6.1, and alters no byte.
"""

import ctypes
import mmap
import re
from collections.abc import Iterator
from pathlib import Path

from sketchd.memory import HUGE_PAGE
from sketchd.storage.syscalls import LIBC

WORTHWHILE = 512 << 20  # of resident memory

_COLLAPSE = 25  # for madvise
_STRETCH = 16 * HUGE_PAGE
_PAGES = HUGE_PAGE // mmap.PAGESIZE
_MOST_ABSENT = _PAGES // 16  # gathering fills these in
_ANONYMOUS = re.compile(rb"^(\w+)-(\w+) rw-p \w+ 00:00 0 *(?:\[heap\])?$", re.MULTILINE)


def resident_bytes() -> int:
    try:
        return int(Path("/proc/self/statm").read_bytes().split()[1]) * mmap.PAGESIZE
    except OSError:
        return 0


def stretches() -> list[range]:
    """Slow. The addresses of the huge pages that there could be, a few in each range."""
    try:
        return list(_stretches(Path("/proc/self/maps").read_bytes()))
    except OSError:
        return []


def gather(stretch: range) -> None:
    """Slow, and without the GIL. No harm is done if the memory has been freed meanwhile."""
    assert LIBC is not None
    present = ctypes.create_string_buffer(_PAGES * len(stretch))
    if LIBC.mincore(*_span(stretch.start, len(stretch)), present):
        return
    pages = present.raw
    starts = range(0, len(pages), _PAGES)
    are_full = bytes(pages.count(0, at, at + _PAGES) <= _MOST_ABSENT for at in starts)
    for run in re.finditer(b"\1+", are_full):
        LIBC.madvise(*_span(stretch[run.start()], len(run[0])), _COLLAPSE)


def _stretches(maps: bytes) -> Iterator[range]:
    for low, high in _ANONYMOUS.findall(maps):
        first = -(-int(low, 16) // HUGE_PAGE) * HUGE_PAGE
        end = int(high, 16) // HUGE_PAGE * HUGE_PAGE
        for start in range(first, end, _STRETCH):
            yield range(start, min(end, start + _STRETCH), HUGE_PAGE)


def _span(start: int, huge_pages: int) -> tuple[ctypes.c_void_p, ctypes.c_size_t]:
    return ctypes.c_void_p(start), ctypes.c_size_t(huge_pages * HUGE_PAGE)
