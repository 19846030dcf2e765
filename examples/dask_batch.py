"""A batch job: sketch each partition where it lies, merge, and send only the sketches.

    pip install "dask[distributed]"
    python examples/dask_batch.py

It starts two Dask workers and a sketchd of its own, and needs no other set-up.
"""

import random
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain

import dask.bag
from dask.distributed import Client, LocalCluster
from local_server import running_sketchd

from sketchd.offline import Bloom, HyperLogLog, Sketch, TopK, loads, merge

PARTITIONS = 8
ROWS = 10_000  # in each
USERS = 50_000

Visit = tuple[int, str]


def read_partition(number: int) -> list[Visit]:
    """Stands for reading one file of a table of visits: a user's id, and a page."""
    chance = random.Random(number)
    return [
        (chance.randrange(USERS), f"/page/{int(chance.paretovariate(0.7))}") for _ in range(ROWS)
    ]


def sketch(visits: Iterable[Visit]) -> dict[str, Sketch]:
    users, pages = zip(*visits, strict=True)
    # Each partition's filter has the capacity of the whole, as a merge lays them over each other.
    seen, visitors, popular = Bloom(error=0.01, capacity=USERS), HyperLogLog(), TopK(5, error=0.01)
    seen.add_many(users)
    visitors.add_many(users)
    popular.add_many(pages)
    return {"seen": seen, "visitors": visitors, "popular": popular}


def combine(results: Iterator[dict[str, Sketch]]) -> dict[str, Sketch]:
    parts = list(results)
    return {key: merge(part[key] for part in parts) for key in parts[0]}


def sketch_on_cluster() -> dict[str, Sketch]:
    # With no dashboard the scheduler still serves HTTP, on port 8787 unless it is given another.
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        processes=True,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    )
    with cluster, Client(cluster):
        numbers = dask.bag.from_sequence(range(PARTITIONS), npartitions=PARTITIONS)
        visits = numbers.map(read_partition).flatten()
        return visits.reduction(sketch, combine, split_every=4).compute()


def main() -> None:
    merged = sketch_on_cluster()

    # A real job stops at RESTORE. This one is small enough to check against a single pass.
    visits = list(chain.from_iterable(map(read_partition, range(PARTITIONS))))
    one_pass = sketch(visits)
    users, pages = {user for user, _ in visits}, Counter(page for _, page in visits)

    with running_sketchd() as client:
        for key, built in merged.items():
            client.restore(key, 0, built.dumps(), replace=True)

        found = sum(client.bf().mexists("seen", *users))
        print(f"The filter knows {found} of {len(users)} users")
        print(f"Visitors: {client.pfcount('visitors')}; exactly {len(users)}")
        listed = client.execute_command("TOPK.LIST", "popular", "WITHCOUNT")
        for page, count in zip(map(text, listed[::2]), listed[1::2], strict=True):
            print(f"{page}: {count} visits; exactly {pages[page]}")
        for title, key in (("filter", "seen"), ("count", "visitors")):
            is_equal = loads(client.dump(key)) == one_pass[key]
            print(f"The {title} equals the one built in one pass: {is_equal}")


def text(reply: bytes | str) -> str:
    return reply.decode() if isinstance(reply, bytes) else reply


if __name__ == "__main__":
    main()
