"""What becomes of each key of an import or an export, and the count of that."""

from collections import Counter
from collections.abc import Callable, Generator
from typing import NamedTuple

from redis import RedisError, ResponseError

from sketchd.tools.errors import ToolError
from sketchd.tools.wording import shown

GONE = "it expired or was deleted meanwhile"
HALF_LOADED = "it is a filter whose chunks are still being loaded"


class Skipped(Exception):
    """The key is not one to copy."""


class Taken(Skipped):
    def __init__(self) -> None:
        super().__init__("the target has this key; --replace overwrites it")


class Expired(Skipped):
    def __init__(self) -> None:
        super().__init__("it has expired")


class Failed(Exception):
    """The key should have been copied, and was not."""


class Result(NamedTuple):
    key: bytes
    outcome: str  # "copied", "skipped" or "failed"
    reason: Exception | None  # why it was not copied
    db: int | None = None  # unless it is the URL's


class Transfer:
    def __init__(self) -> None:
        self.total: int | None = None  # the number of results to come, if that is known
        self.outcomes: Counter[str] = Counter()
        self.skipped: Counter[type[Skipped]] = Counter()
        self.left_out = ""  # what to say of the databases that it does not copy

    def copy_all(self) -> Generator[Result, None, None]:
        raise NotImplementedError

    def _attempt(self, key: bytes, copy: Callable[[], None], db: int | None = None) -> Result:
        reason: Exception | None = None
        try:
            copy()
            outcome = "copied"
        except Skipped as why:
            outcome, reason = "skipped", why.with_traceback(None)  # or its frames form a cycle
            self.skipped[type(why)] += 1
        except (Failed, ResponseError) as why:
            outcome, reason = "failed", why
        except RedisError as why:
            raise ToolError(f"lost a server while copying {shown(key)}: {why}") from None
        self.outcomes[outcome] += 1
        return Result(key, outcome, reason, db)
