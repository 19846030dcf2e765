"""Names a load's keys, creates the missing ones up to a limit, and learns what each holds."""

import os
import re
import secrets
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from redis import ResponseError

from sketchd.cluster.slots import key_slot
from sketchd.tools.client import ask, fields, has_code
from sketchd.tools.errors import ToolError
from sketchd.tools.load.kinds import KINDS, Kind
from sketchd.tools.routing import ClusterClient, beside
from sketchd.tools.wording import counted, shown

DEFAULT_MAX_KEYS = 10_000
MAX_GROUP_BYTES = 1024
REMEMBERED = 50_000  # keys; past that, the server is asked again

_RESERVED = re.compile(rb":|%(?=3A|25)")


@dataclass(eq=False, slots=True)
class Target:
    key: bytes
    kind: Kind
    window: int  # in milliseconds, or 0
    slices: int


class Targets:
    """A label is a row's groups and then its period. The empty one stands for the key itself."""

    def __init__(self, client: Any, key: str, groups: int, weighted: bool, max_new: int) -> None:
        self._client = client
        self._key = os.fsencode(key)
        self._groups = groups
        self._weighted = weighted
        self._max_new = max_new
        self._known: dict[tuple[bytes, ...], Target] = {}
        self.created = 0
        self.has_forgotten = False
        self.has_window = False

    def __len__(self) -> int:
        return len(self._known)

    def find(self, labels: Sequence[tuple[bytes, ...]]) -> list[Target]:
        found: list[Any] = list(map(self._known.get, labels))
        if all(found):
            return found
        if len(self._known) > REMEMBERED:
            self._known.clear()
            self.has_forgotten = True
        self._learn([it for it in dict.fromkeys(labels) if it not in self._known])
        return list(map(self._known.__getitem__, labels))

    def _name(self, label: tuple[bytes, ...]) -> bytes:
        """A colon is escaped in all groups but the last, so that no two labels share a key."""
        inner = max(self._groups - 1, 0)
        escaped = [_RESERVED.sub(lambda it: b"%%%X" % it[0][0], part) for part in label[:inner]]
        return b":".join([self._key, *escaped, *label[inner:]])

    def _learn(self, labels: list[tuple[bytes, ...]]) -> None:
        keys = list(map(self._name, labels))
        replies = ask(self._client, [("EXISTS", key) for key in keys])
        missing = [key for key, it in zip(keys, replies, strict=True) if not _checked(key, it)]
        if self.created + len(missing) > self._max_new:
            raise ToolError(
                f"it needs more than {counted(self._max_new, 'new key')}, such as "
                f"{shown(missing[-1])}; check --by and --per, or raise --max-keys"
            )
        if missing and not self._known:  # a type that does not suit is found out on one key
            self._create(missing[:1])
            self._describe([missing.pop(0)])
        self._create(missing)
        self._known.update(zip(labels, self._describe(keys), strict=True))

    def restore(self, target: Target) -> bool:
        """Whether the key exists, once it has been made again if it had expired."""
        return not isinstance(self._ensure([target.key])[0], Exception)

    def _ensure(self, keys: list[bytes]) -> list[Any]:
        model = () if keys == [self._key] else (self._key,)
        if isinstance(self._client, ClusterClient) and any(map(self._is_far, keys)):
            return self._ensure_far(keys)
        return ask(self._client, [("SKETCH.ENSURE", key, *model) for key in keys])

    def _is_far(self, key: bytes) -> bool:
        return key_slot(key) != key_slot(self._key)

    def _ensure_far(self, keys: list[bytes]) -> list[Any]:
        """A request's keys must share a slot, so each is given a copy of the model for a moment."""
        payload = _checked(self._key, ask(self._client, [("DUMP", self._key)])[0])
        if payload is None:
            return ask(self._client, [("SKETCH.ENSURE", key) for key in keys])
        stem = self._key.partition(b"{")[0] + b":"  # which the user's key patterns may need
        replies = []
        for key in keys:
            copy = beside(key, stem) + secrets.token_hex(16).encode()
            requests = [("RESTORE", copy, 0, payload), ("SKETCH.ENSURE", key, copy), ("DEL", copy)]
            try:
                restored, ensured, _ = ask(self._client, requests, atomic=True)
            except ResponseError as error:
                restored = error
            replies.append(restored if isinstance(restored, Exception) else ensured)
        return replies

    def _create(self, keys: list[bytes]) -> None:
        replies = self._ensure(keys)
        self.created += replies.count(1)
        for key, reply in zip(keys, replies, strict=True):
            if has_code(reply, "NOTEMPLATE"):
                raise self._no_sketch(key)
            _checked(key, reply)

    def _describe(self, keys: list[bytes]) -> list[Target]:
        replies = ask(self._client, [("SKETCH.INFO", key) for key in keys])
        return list(map(self._target, keys, replies))

    def _target(self, key: bytes, reply: Any) -> Target:
        info = {"type": b"string"} if has_code(reply, "WRONGTYPE") else fields(_checked(key, reply))
        name = info["type"].decode()
        if name not in KINDS:
            raise ToolError(f"{shown(key)} holds a {name}, which cannot be loaded")
        kind = KINDS[name]
        if self._weighted and not (kind.increase or kind.repeats):
            raise ToolError(f"{shown(key)} holds a {name}, for which --weight has no meaning")
        self.has_window |= "window" in info
        return Target(key, kind, 1000 * int(info.get("window", 0)), int(info.get("slices", 0)))

    def _no_sketch(self, key: bytes) -> ToolError:
        word = shlex.quote(os.fsdecode(self._key))
        purpose = "" if key == self._key else f" to make {shown(key)} like"
        return ToolError(
            f"there is no key {word}{purpose}, and no template matches. Create the sketch first, "
            f"with redis-cli or any client: BF.RESERVE {word} 0.01 1000000 (membership), "
            f"CMS.INITBYPROB {word} 0.001 0.01 (counts), TOPK.RESERVE {word} 10 (heavy hitters), "
            f"PFADD {word} (distinct count) or TDIGEST.CREATE {word} (quantiles)"
        )


def _checked(key: bytes, reply: Any) -> Any:
    if isinstance(reply, Exception):
        raise ToolError(f"cannot use {shown(key)}: {str(reply).rstrip('.')}")
    return reply
