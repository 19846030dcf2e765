"""What a handler may ask of the engine, which implements it in `Session`.

A handler never says that it changed something. The keyspace methods know, and so does the sketch
at the first key, which is the only one that a command may change in place.
"""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from sketchd.commands.framework.cursors import Cursors
from sketchd.commands.framework.defaults import Defaults
from sketchd.commands.framework.errors import WRONG_TYPE, CommandError
from sketchd.protocol.reply import Reply
from sketchd.protocol.request import Request
from sketchd.sketches.core.contract import NoRoom, Plan, Sketch
from sketchd.sketches.core.items import Items
from sketchd.trust.verdict import Verdict

S = TypeVar("S", bound=Sketch)
T = TypeVar("T")

_NO_REQUEST = Request()


class Call:
    def __init__(self, items: Items, reply: Reply) -> None:
        self.request = _NO_REQUEST
        self.reply = reply
        self.now = 0  # Unix time in milliseconds
        self.db = 0
        self.replaying = False  # the request comes from the log or from a primary
        self.recovering = False  # … from the log, so no client waits for it
        self._items = items

    @property
    def args(self) -> list[bytes]:
        """Every word of the request. A hot command does without, and makes no object."""
        return self.request.words()

    def word_count(self) -> int:
        """The request's words, the command's name included."""
        return self.request.count

    def word(self, index: int) -> bytes:
        return self.request.word(index)

    def view(self, index: int) -> memoryview:
        """A word that may be large, with no copy. It is good until the request is answered."""
        return self.request.view(index)

    def items(self, first: int = 2, step: int = 1) -> Items:
        """Every `step`th word from `first` on, in a view that the next call aims afresh."""
        request = self.request
        count = max(0, request.count - first)
        if step > 1:
            count = (count + step - 1) // step
        self._items.aim(request.data, request.spans, request.first + first, step, count)
        return self._items

    def forget_request(self) -> None:
        """Free what the request took, so that an idle client holds none of it."""
        self.request.forget()
        self._items.release()

    def find(self, kind: type[S], index: int = 1) -> S | None:
        """The sketch at the key that word `index` names, if there is one."""
        value = self.value_at(index)
        if value is None or isinstance(value, kind):
            return value
        raise CommandError(WRONG_TYPE)

    def existing(self, kind: type[S], missing: str = "ERR not found", index: int = 1) -> S:
        value = self.find(kind, index)
        if value is None:
            raise CommandError(missing)
        return value

    def reserve(self, size: int) -> None:
        """Refuse the command unless `size` more bytes are within the memory limit."""
        if size > self.room():
            raise NoRoom

    def aside(self, effort: int, work: Callable[[], T], memory: int = 0, holding: bool = True) -> T:
        """What `work` gives or raises. If it takes `effort` microseconds, others may be served.

        Then this raises, the work is done in steps between its calls to `pace`, and the handler is
        run again to be given the result. So call it once, and before any change. The work changes
        nothing that is stored, and uses nothing of the call but views. Meanwhile `memory` bytes
        are set aside and, if it is `holding`, the request's keys and its time stand still.
        """
        raise NotImplementedError

    def would_wait(self, effort: int) -> bool:
        """Whether `aside` would make a long job of that effort, or has made one."""
        raise NotImplementedError

    def room(self) -> int:
        """The bytes left under the memory limit, or 0."""
        raise NotImplementedError

    def value_at(self, index: int) -> Sketch | None:
        """As `lookup` of that word, but making no object for it."""
        raise NotImplementedError

    def lookup(self, key: bytes) -> Sketch | None:
        raise NotImplementedError

    def build(self, plan: Plan) -> Sketch:
        """A new sketch for the first key, not yet stored, if there is memory for both."""
        raise NotImplementedError

    def from_template(self, family: str | None) -> Sketch | None:
        """As `build`, by the first template for the missing first key, of that group or of any.

        `create` then gives it the template's TTL. Asked again, it gives the same sketch.
        """
        raise NotImplementedError

    def create(self, sketch: Sketch) -> None:
        """Store an empty sketch at the first key, and log its resolved dimensions.

        The request itself is logged only if it goes on to change the sketch.
        """
        raise NotImplementedError

    def store(self, key: bytes, value: Sketch, keep_deadline: bool = False) -> None:
        """Create or replace a key. The caller has reserved the memory, with `key_cost`."""
        raise NotImplementedError

    def key_cost(self, key: bytes) -> int:
        """The bytes that a key takes apart from its value."""
        raise NotImplementedError

    def foresee(self, key: bytes) -> None:
        """A hint that the key is about to be used, so that the cache misses of many overlap."""
        raise NotImplementedError

    def delete(self, key: bytes) -> bool:
        raise NotImplementedError

    def deadline(self, key: bytes) -> int:
        """When an existing key expires, in Unix milliseconds; 0 for never."""
        raise NotImplementedError

    def set_deadline(self, key: bytes, deadline: int) -> None:
        """For an existing key. The deadline is later than `now`, or 0 for never."""
        raise NotImplementedError

    def scan(
        self, cursor: int, count: int, type_name: bytes | None = None
    ) -> tuple[int, list[bytes], Iterable[list[bytes]]]:
        """The next cursor and at most `count` keys, with SCAN's guarantee: a batch, and any others.

        The others may be read `aside`, and are still those of this instant if the next cursor is 0.
        Keys have the places 1 to `key_count()`, and a cursor names the next place to be read.
        """
        raise NotImplementedError

    def key_count(self) -> int:
        raise NotImplementedError

    def flush(self, every_database: bool) -> None:
        raise NotImplementedError

    def select(self, db: int) -> None:
        """Change database, or raise CommandError if there is no such one."""
        raise NotImplementedError

    def log_as(self, *args: bytes) -> None:
        """Log this in place of the request, after making the change that it describes.

        Use it where replay must not work something out again: an expiry, a token, dimensions.
        """
        raise NotImplementedError

    def log_first(self, *args: bytes) -> None:
        """Log a change of its own, ahead of the request: a choice that replay must not make."""
        raise NotImplementedError

    def random_bytes(self, count: int) -> bytes:
        """From the source that the engine was given. A write must log them with `log_as`."""
        raise NotImplementedError

    def check_permission(self, command: Any, request: Request) -> None:
        """Refuse a command that is nested in this one, unless the client may run it."""
        raise NotImplementedError

    def cursors(self) -> Cursors:
        """The chunked dumps that are under way."""
        raise NotImplementedError

    def defaults(self) -> Defaults:
        """For replay they are the built-in ones. A new sketch is logged with its dimensions."""
        raise NotImplementedError

    def may_auto_create(self) -> bool:
        """Whether an add to a missing filter makes a default one."""
        raise NotImplementedError

    def verdict(self) -> Verdict:
        """What all guards share, for a request whose key may hold none."""
        raise NotImplementedError
