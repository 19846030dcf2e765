"""The top 100 of the last hour: a post goes viral, and then cools.

    python examples/trending.py

It starts a sketchd of its own. So that there is something to watch, its "hour" lasts 5 seconds.
"""

import random
import time

import redis
from local_server import running_sketchd

HOUR = 5  # seconds; 3600 in real use
POSTS = [f"post{number}" for number in range(5000)]
POPULARITY = [1 / rank for rank in range(1, len(POSTS) + 1)]


def ordinary_views(client: redis.Redis, count: int) -> None:
    client.topk().add("trending", *random.choices(POSTS, POPULARITY, k=count))


def is_trending(client: redis.Redis, post: str) -> bool:
    return bool(client.topk().query("trending", post)[0])


def main() -> None:
    with running_sketchd() as client:
        client.execute_command("TOPK.RESERVE", "trending", 100, "WINDOW", HOUR)
        ordinary_views(client, 10_000)
        counts = client.topk().list("trending", withcount=True)[1::2]
        print(f"The first post has {counts[0]} views, and the 100th has {counts[-1]}")

        views = 0
        while not is_trending(client, "viral"):
            client.topk().add("trending", "viral")
            views += 1
        print(f"The viral post is listed after {views} views")

        client.topk().incrby("trending", ["viral"], [10_000])
        last_view = time.monotonic()
        print(f"It leads with {client.topk().list('trending', withcount=True)[1]} views")

        while is_trending(client, "viral"):
            ordinary_views(client, 500)
            time.sleep(0.1)
        print(f"It leaves the list {time.monotonic() - last_view:.1f} s after its last view")


if __name__ == "__main__":
    main()
