"""The library as a whole: what it imports, its manual, and its example."""

import re
import subprocess
import sys

from sketchd import offline
from sketchd.guard import Guard
from tests.commands.test_recipes import numbers, output_of
from tests.support import ENVIRONMENT, ROOT

JOB = """
import sys
for name in "redis click rich sketchd.server sketchd.engine sketchd.commands sketchd.trust".split():
    sys.modules[name] = None
from sketchd import offline
for payload in sys.argv[1:]:
    try:
        print(type(offline.loads(bytes.fromhex(payload))).__name__)
    except offline.DecodeError as error:
        print(error)
"""


def test_it_works_without_the_server_or_its_dependencies(client, wire):
    Guard(client, "guard").rebuild(["ada"], capacity=10, grace=0)
    wire("TOPK.RESERVE window 3 WINDOW 60")
    wire("TOPK.RESERVE plain 3")
    payloads = [wire("DUMP", key).hex() for key in ("guard", "window", "plain")]
    command = [sys.executable, "-c", JOB, *payloads]
    assert subprocess.check_output(command, text=True, env=ENVIRONMENT).splitlines() == [
        "the payload holds a guard, and not a plain sketch",
        "the payload holds a window, and not a plain sketch",
        "TopK",
    ]


def test_the_whole_surface_is_listed_as_stable():
    listed = set(re.findall(r"`(\w+)`", (ROOT / "docs" / "compatibility.md").read_text()))
    for name in offline.__all__:
        assert name in listed
        if isinstance(kind := getattr(offline, name), type) and issubclass(kind, offline.Sketch):
            assert {it for it in dir(kind) if not it.startswith("_")} <= listed


def test_the_manuals_code_runs(client):
    names = {"client": client}
    for code in re.findall(r"```python\n(.*?)```", (ROOT / "docs/offline.md").read_text(), re.S):
        exec(code, names)
    assert client.exists("seen")


def test_the_dask_example():
    known, visitors, *pages, same_filter, same_count = output_of("dask_batch.py").splitlines()
    assert same_filter == "The filter equals the one built in one pass: True"
    assert same_count == "The count equals the one built in one pass: True"
    found, users = numbers(known)
    assert found == users and abs(numbers(visitors)[0] / users - 1) < 0.03
    assert [line.partition(":")[0] for line in pages] == [f"/page/{n}" for n in range(1, 6)]
    assert all(0 <= count - truth <= 800 for count, truth in map(numbers, pages))
