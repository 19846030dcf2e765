"""Lets a forked child read values without copying their pages. The work is in stand_ins.pxd.

To use an object is to change its reference count, and so to have the kernel copy its page. So
compiled code reads a value as raw memory, and makes a short-lived stand-in, which is used in its
place. A stand-in's C pointers still lead to the original's tables, so it must only be read.

That serves any class whose .pxd is under `UNCOLLECTED` in setup.py, and the built-in types that
those hold.
"""

from typing import TypeVar

from sketchd.engine.deadlines import Entry

T = TypeVar("T")


def of_element(elements: list[T], index: int, layouts: dict[type, object]) -> T:
    """`layouts` is a cache, which starts empty. Plain Python can only give the element itself."""
    return elements[index]


def key_of(entries: list[Entry], index: int) -> bytes:
    """For a walk in rising order: it starts to load the keys that follow."""
    return entries[index].key
