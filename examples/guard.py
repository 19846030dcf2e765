"""A guard in front of an SQLite table, and the queries that it saves.

    python examples/guard.py

It starts a sketchd of its own, in a temporary folder, and needs no set-up.
"""

import random
import sqlite3
from collections.abc import Iterator

from local_server import running_sketchd

from sketchd.guard import Guard

USERS = 100_000
LOOKUPS = 5_000


class Users:
    """The application's side: ask the guard before a query, and tell it before an insert."""

    def __init__(self, database: sqlite3.Connection, guard: Guard) -> None:
        self.database = database
        self.guard = guard
        self.queries = 0

    def find(self, name: str) -> int | None:
        if not self.guard.check(name):
            return None
        self.queries += 1
        row = self.database.execute("SELECT id FROM users WHERE name = ?", [name]).fetchone()
        return row[0] if row else None

    def create(self, name: str) -> None:
        self.guard.add(name)  # first: if this raises, there must be no row
        with self.database:
            self.database.execute("INSERT INTO users (name) VALUES (?)", [name])

    def names(self) -> Iterator[str]:
        for (name,) in self.database.execute("SELECT name FROM users"):
            yield name


def look_up(users: Users, title: str) -> None:
    """One name in ten is real, and the rest are made up."""
    chance = random.Random(title)
    real = [f"user{chance.randrange(USERS)}" for _ in range(LOOKUPS // 10)]
    made_up = [f"nobody{chance.getrandbits(64)}" for _ in range(LOOKUPS - len(real))]
    users.queries = 0
    found = sum(users.find(name) is not None for name in real + made_up)
    print(
        f"{title}: found {found} of {len(real)} real users; "
        f"saved {LOOKUPS - users.queries:,} of {LOOKUPS:,} queries"
    )


def main() -> None:
    database = sqlite3.connect(":memory:")
    database.execute("CREATE TABLE users (id INTEGER PRIMARY KEY, name TEXT UNIQUE)")
    with database:
        rows = ([f"user{number}"] for number in range(USERS))
        database.executemany("INSERT INTO users (name) VALUES (?)", rows)

    with running_sketchd() as client:
        users = Users(database, Guard(client, "users", timeout=1))
        look_up(users, "Before the first rebuild")

        # Nothing else is writing, so there is no open transaction to wait for.
        users.guard.rebuild(users.names, capacity=2 * USERS, grace=0)
        look_up(users, "With the guard")

        users.create("newcomer")
        print(f"A new user is found at once: id {users.find('newcomer')}")

        client.delete("users")
        look_up(users, "After the guard is deleted")


if __name__ == "__main__":
    main()
