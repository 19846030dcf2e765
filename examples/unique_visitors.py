"""Unique visitors: for each day, for the week by a merge, and for the last 15 minutes.

    python examples/unique_visitors.py

It starts a sketchd of its own, and needs no set-up.
"""

import random

import redis
from local_server import running_sketchd

DAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]


def report(client: redis.Redis, title: str, key: str, truth: set[int]) -> None:
    low, high = client.execute_command("PFBOUNDS", key)
    print(f"{title}: {client.pfcount(key)} visitors ({low} to {high}); exactly {len(truth)}")


def main() -> None:
    chance = random.Random(1)
    visits = {day: chance.choices(range(50_000), k=10_000) for day in DAYS}
    just_now = chance.choices(range(50_000), k=800)

    with running_sketchd() as client:
        client.execute_command("PFRESERVE", "visitors:recent", "WINDOW", 15 * 60)
        for day, visitors in visits.items():
            client.pfadd(f"visitors:{day}", *visitors)
        # A live visit goes to its day and to the window.
        for key in ("visitors:Sun", "visitors:recent"):
            client.pfadd(key, *just_now)
        visits["Sun"] += just_now

        for day, visitors in visits.items():
            report(client, day, f"visitors:{day}", set(visitors))
        client.pfmerge("visitors:week", *[f"visitors:{day}" for day in DAYS])
        report(client, "The week", "visitors:week", set().union(*visits.values()))
        report(client, "The last 15 minutes", "visitors:recent", set(just_now))


if __name__ == "__main__":
    main()
