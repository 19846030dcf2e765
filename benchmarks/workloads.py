"""What the speed benchmark sends, and what each figure is compared with."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from benchmarks.servers import ITEM, Server

KEYS = 1000
_RANDOM = "__rand_int__"  # redis-benchmark puts 12 digits in its place
_WINDOW_SECONDS = 5


@dataclass(frozen=True)
class Shape:
    name: str
    clients: int
    depth: int  # of each client's pipeline
    items: int  # in a request
    requests: int
    values: int = 10**9  # that a random number can take


SINGLE = Shape("single", 50, 1, 1, 40_000)
PIPELINED = Shape("pipelined", 50, 16, 1, 400_000)
MANY_KEYS = Shape("many keys", 50, 16, 1, 320_000, KEYS)
BATCH = Shape("batch", 10, 1, 100, 15_000)


@dataclass(frozen=True)
class Load:
    server: str
    prepare: Callable[[Server], None]  # given an empty server
    requests: tuple[str, ...]  # several are mixed at random in each pipeline
    flags: tuple[str, ...] = ()


@dataclass(frozen=True)
class Comparison:
    name: str
    shape: Shape
    load: Load
    base: Load


def one_key(create: str, preload: str = "") -> Callable[[Server], None]:
    def prepare(server: Server) -> None:
        reply = server.call(*create.split())
        if create.startswith("GUARD.BEGIN"):
            server.call("GUARD.COMMIT", "k", reply)
        if preload:
            server.drive(3_000_000 // 200, ["-c", "4"], [preload, "k", *[ITEM] * 200])

    return prepare


def full_window(create: str, add: str) -> Callable[[Server], None]:
    def prepare(server: Server) -> None:
        server.call(*create.split(), "WINDOW", _WINDOW_SECONDS)
        server.drive_for(_WINDOW_SECONDS, add.split())  # until every slice has some

    return prepare


def many(*families: str) -> Callable[[Server], None]:
    def prepare(server: Server) -> None:
        for number in range(KEYS):
            for family in families:
                for command, *words in _creation(family, number):
                    server.call(command, f"{family}:{number:012}", *words)

    return prepare


def _creation(family: str, number: int) -> list[list[object]]:
    if family == "hll":
        return [["PFADD", *range(3000 * number, 3000 * (number + 1))]]
    if family == "td":
        return [["TDIGEST.CREATE"], ["TDIGEST.ADD", *[n * 7919 % 1000 + 0.5 for n in range(1000)]]]
    if family == "topk":
        return [["TOPK.RESERVE", 10, 100, 4, 0.9], ["TOPK.ADD", *[n * n % 97 for n in range(200)]]]
    plain: dict[str, list[object]] = {
        "bf": ["BF.RESERVE", 0.01, 10_000],
        "cf": ["CF.RESERVE", 100_000],
        "cms": ["CMS.INITBYDIM", 2000, 5],
        "text": ["SET", "a short string"],
    }
    return [plain[family]]


def beside_peer(
    name: str, shape: Shape, prepare: Callable[[Server], None], *requests: str
) -> Comparison:
    load = Load("sketchd", prepare, requests)
    return Comparison(name, shape, load, replace(load, server="peer"))


_BLOOM = "BF.RESERVE k 0.01 10000000"
_CMS = "CMS.INITBYPROB k 0.001 0.01"
_TOPK = "TOPK.RESERVE k 100 1000 5 0.9"
_KEYED_ITEM = f"item:{_RANDOM}:{_RANDOM}"
# For each: its batch form, what follows an item, its one sketch, and its family of many.
MAIN = {
    "BF.ADD": ("BF.MADD", "", one_key(_BLOOM, "BF.MADD"), "bf"),
    "BF.EXISTS": ("BF.MEXISTS", "", one_key(_BLOOM, "BF.MADD"), "bf"),
    "CMS.INCRBY": ("CMS.INCRBY", " 1", one_key(_CMS), "cms"),
    "TOPK.ADD": ("TOPK.ADD", "", one_key(_TOPK), "topk"),
    "PFADD": ("PFADD", "", one_key("PFADD k x"), "hll"),
}
_OTHERS = {
    "CF.ADDNX": ("cf", f"CF.ADDNX KEY {_KEYED_ITEM}"),
    "TDIGEST.ADD": ("td", f"TDIGEST.ADD KEY {_RANDOM}.5"),
    "CMS.QUERY": ("cms", f"CMS.QUERY KEY {_KEYED_ITEM}"),
    "PFCOUNT": ("hll", "PFCOUNT KEY"),
    "GET": ("text", "GET KEY"),
    "TDIGEST.QUANTILE": ("td", "TDIGEST.QUANTILE KEY 0.99"),
    "EXPIRE": ("text", "EXPIRE KEY 3600"),
    "TOPK.LIST": ("topk", "TOPK.LIST KEY"),
    "PFCOUNT of two": ("hll", "PFCOUNT KEY KEY"),
    "PFMERGE": ("hll", f"PFMERGE union:{_RANDOM} KEY KEY"),
}


def _main() -> list[Comparison]:
    rows, mixed = [], []
    for name, (batch_form, after, prepare, family) in MAIN.items():
        mixed.append(f"{name} {family}:{_RANDOM} {_KEYED_ITEM}{after}")
        rows += [
            beside_peer(name, SINGLE, prepare, f"{name} k {ITEM}{after}"),
            beside_peer(name, PIPELINED, prepare, f"{name} k {ITEM}{after}"),
            beside_peer(name, BATCH, prepare, f"{batch_form} k" + f" {ITEM}{after}" * BATCH.items),
            beside_peer(name, MANY_KEYS, many(family), mixed[-1]),
        ]
    return [*rows, beside_peer("mixed", MANY_KEYS, many("bf", "cms", "topk", "hll"), *mixed)]


def _others() -> list[Comparison]:
    rows = []
    for name, (family, request) in _OTHERS.items():
        shape = MANY_KEYS if request.count("KEY") == 1 else replace(MANY_KEYS, requests=32_000)
        words = request.replace("KEY", f"{family}:{_RANDOM}")
        rows.append(beside_peer(name, shape, many(family), words))
    return rows


def _features() -> list[Comparison]:
    """Each is compared with sketchd itself, without the feature."""
    bloom = MAIN["BF.ADD"][2]
    exists = Load("sketchd", bloom, (f"BF.EXISTS k {ITEM}",))
    add = Load("sketchd", bloom, (f"BF.ADD k {ITEM}",))
    guard = one_key("GUARD.BEGIN k 0.01 10000000", "GUARD.ADD")
    as_user = ("--user", "app", "-a", "secret")
    rows = [
        Comparison("guard", PIPELINED, Load("sketchd", guard, (f"GUARD.CHECK k {ITEM}",)), exists),
        Comparison("key patterns", PIPELINED, replace(exists, flags=as_user), exists),
        *[
            Comparison(name, PIPELINED, replace(add, server=name), add)
            for name in ("replica by client", "replica by server")
        ],
    ]
    for create, request in (
        (_BLOOM, f"BF.ADD k {ITEM}"),
        (_CMS, f"CMS.INCRBY k {ITEM} 1"),
        (_TOPK, f"TOPK.ADD k {ITEM}"),
        ("PFRESERVE k", f"PFADD k {ITEM}"),
        ("TDIGEST.CREATE k", f"TDIGEST.ADD k 1.{_RANDOM}"),
    ):
        plain = Load("sketchd", one_key(create.replace("PFRESERVE", "PFADD")), (request,))
        windowed = replace(plain, prepare=full_window(create, request))
        rows.append(Comparison(f"windowed {request.split()[0]}", PIPELINED, windowed, plain))
    return rows


def _kinds() -> list[Comparison]:
    """Each is compared with the sketch of sketchd's that answers the like question."""
    batch, values = f" {ITEM}" * BATCH.items, f" {_RANDOM}.5" * BATCH.items
    counter = Load("sketchd", one_key("PFADD k x"), (f"PFADD k{batch}",))
    theta = Load("sketchd", one_key("THETA.RESERVE k"), (f"THETA.ADD k{batch}",))
    rows = [Comparison("THETA.ADD", BATCH, theta, counter)]
    for shape, request in (
        (BATCH, f"TDIGEST.ADD k{values}"),
        (PIPELINED, f"TDIGEST.ADD k {_RANDOM}.5"),
        (PIPELINED, "TDIGEST.QUANTILE k 0.99"),
    ):
        plain, guaranteed = (
            Load("sketchd", _filled_digest(*options), (request,))
            for options in ((), ("ERROR", 0.01))
        )
        rows.append(Comparison(f"{request.split()[0]} with ERROR", shape, guaranteed, plain))
    return rows


def _filled_digest(*options: object) -> Callable[[Server], None]:
    def prepare(server: Server) -> None:
        server.call("TDIGEST.CREATE", "k", *options)
        server.call("TDIGEST.ADD", "k", *[n * 7919 % 10_000 + 0.5 for n in range(10_000)])

    return prepare


def _floor() -> list[Comparison]:
    return [
        replace(row, name="echo", load=replace(row.load, server="echo", prepare=lambda _: None))
        for row in _main()
        if row.name == "PFADD" and row.shape is not MANY_KEYS
    ]


GROUPS = {
    "main": _main(),
    "others": _others(),
    "features": _features(),
    "kinds": _kinds(),
    "floor": _floor(),
}
