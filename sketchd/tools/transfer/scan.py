"""Goes through the keys of running servers, only ever reading there."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain

from sketchd.tools.client import database, info_of_each
from sketchd.tools.transfer.key_copy import Found, survey
from sketchd.tools.transfer.outcomes import Result, Transfer
from sketchd.tools.transfer.sources import Source

_log = logging.getLogger(__name__)


class Scan(Transfer):
    def __init__(self, sources: list[Source], patterns: list[bytes], remedy: str) -> None:
        """`remedy` says how to copy another database."""
        super().__init__()
        keys: Counter[str] = Counter()
        for source in sources:
            if source.is_replica:
                _log.warning("the source is a replica: what has yet to reach it is not copied")
            for spaces in info_of_each(source.client, "keyspace"):
                keys.update({db: it["keys"] for db, it in spaces.items()})
        own = keys.pop(f"db{database(sources[0].client)}", None)
        self.total = own if patterns == [b"*"] else None
        if keys:
            self.left_out = f"The source also has keys in {', '.join(keys)}: {remedy}."
        self._patterns = patterns

    def _copy_from(self, source: Source, copy: Callable[[Found], None]) -> Iterator[Result]:
        seen: set[bytes] = set()  # SCAN may give a key twice; skipped ones are too many to keep
        for page in chain.from_iterable(map(source.pages, self._patterns)):
            new = [key for key in dict.fromkeys(page) if key not in seen]
            for found in survey(source.client, new):
                result = self._attempt(found.key, partial(copy, found))
                if result.outcome != "skipped":
                    seen.add(found.key)
                yield result
