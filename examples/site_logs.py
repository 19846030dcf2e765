"""Writes a made-up site's month, up to now: access.log.gz and events.jsonl.gz.

    python examples/site_logs.py

docs/recipes.md turns them into answers. A sale began ten minutes ago, so the last five minutes
have other top pages than the last hour.
"""

import gzip
import json
import random
import time
from collections.abc import Iterator
from datetime import UTC, datetime

DAY = 86_400
PAGES = ["/", "/search", "/cart", *[f"/product/{number}" for number in range(300)]]
POPULARITY = [1 / rank for rank in range(1, len(PAGES) + 1)]
VISITORS = {"US": 3000, "DE": 1200, "BR": 700, "JP": 300}


def moments(chance: random.Random, now: float) -> Iterator[float]:
    """A quiet month, and a busy last hour."""
    yield from sorted(now - chance.uniform(3600, 30 * DAY) for _ in range(40_000))
    yield from sorted(now - chance.uniform(0, 3600) for _ in range(10_000))


def main() -> None:
    chance, now = random.Random(1), time.time()
    with (
        gzip.open("access.log.gz", "wt", compresslevel=1) as log,
        gzip.open("events.jsonl.gz", "wt", compresslevel=1) as events,
    ):
        for moment in moments(chance, now):
            when = datetime.fromtimestamp(int(moment), UTC)
            [country] = chance.choices(list(VISITORS), list(VISITORS.values()))
            [page] = chance.choices(PAGES, POPULARITY)
            if moment > now - 600 and chance.random() < 0.3:
                page = "/sale"
            stamp = when.strftime("%d/%b/%Y:%H:%M:%S %z")
            client = f"198.51.100.{chance.randrange(256)}"
            log.write(f'{client} - - [{stamp}] "GET {page} HTTP/1.1" 200 5120 "-" "Mozilla/5.0"\n')
            user = {"id": f"{country}-{chance.randrange(VISITORS[country])}", "country": country}
            latency = round(chance.lognormvariate(3.5, 0.7), 1)
            events.write(json.dumps({"time": when.isoformat(), "user": user, "ms": latency}) + "\n")
    print("Wrote access.log.gz and events.jsonl.gz")


if __name__ == "__main__":
    main()
