"""Spot the clients that are pulling down a whole site, among thousands that are not.

    python examples/hot_spots.py

It starts a sketchd of its own, and needs no set-up.
"""

import random

import redis
from local_server import running_sketchd

LIMIT = 300  # requests a minute
SCRAPERS = {"scraper-a": 900, "scraper-b": 500}


def count_request(client: redis.Redis, address: str) -> int:
    """The address's requests in the last minute, this one included. Never too low."""
    pipeline = client.pipeline(transaction=False)
    pipeline.execute_command("CMS.INCRBY", "requests", address, 1)
    pipeline.execute_command("TOPK.ADD", "busiest", address)
    return int(pipeline.execute()[0][0])


def main() -> None:
    chance = random.Random(1)
    traffic = [f"visitor{chance.randrange(3000)}" for _ in range(6000)]
    traffic += [address for address, count in SCRAPERS.items() for _ in range(count)]
    chance.shuffle(traffic)

    with running_sketchd() as client:
        client.execute_command("CMS.INITBYPROB", "requests", 0.0001, 0.001, "WINDOW", 60)
        client.execute_command("TOPK.RESERVE", "busiest", 20, "WINDOW", 60)

        spotted = set()
        for address in traffic:
            if (count := count_request(client, address)) > LIMIT and address not in spotted:
                spotted.add(address)
                print(f"Spotted {address} at {count} requests in a minute")

        for address, low, high in client.execute_command("TOPK.HOT", "busiest", 0.05):
            print(f"Over 5% of the traffic: {address.decode()}, with {low} to {high} requests")


if __name__ == "__main__":
    main()
