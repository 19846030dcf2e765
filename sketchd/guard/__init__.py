"""Keeps lookups of keys that do not exist away from a database, and never hides a row that does.

    users = Guard(redis.Redis(), "users")
    users.add(user_id)                  # before the row is committed
    if users.check(user_id): ...        # False: there is certainly no such row

`AsyncGuard` is the same for asyncio. This package owns the client's side of a guard. It needs
redis-py and mmh3, and nothing of the server.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from sketchd.guard.keys import Item, to_bytes

__all__ = ["AsyncGuard", "Guard", "GuardError", "Item", "to_bytes"]

if TYPE_CHECKING:
    from sketchd.guard.asynchronous import AsyncGuard
    from sketchd.guard.core import GuardError
    from sketchd.guard.synchronous import Guard
else:
    # Imported on first use, so that `sketchd.offline` can spell keys without redis-py.
    _HOMES = {"AsyncGuard": "asynchronous", "Guard": "synchronous", "GuardError": "core"}

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
