import pytest

from sketchd.commands.framework.templates import Template
from tests.support import Error, as_dict, contents, run_sketchd, wait_until

WINDOW = "WINDOW 10 SLICES 5"
ADDS = {
    f"BF.RESERVE 0.001 500 {WINDOW}": ["BF.ADD k 7", "BF.INSERT k CAPACITY 9 ITEMS 7"],
    "BF.RESERVE 0.001 500 HASH redis": ["BF.MADD k 7 8", "BF.INSERT k ITEMS 7"],
    f"BF.RESERVE 0.1 2 EXPANSION 1 {WINDOW}": ["BF.MADD k " + " ".join(map(str, range(99)))],
    "CF.RESERVE 5000": ["CF.ADD k 7", "CF.ADDNX k 7", "CF.INSERT k ITEMS 7"],
    "CBF.RESERVE 0.01 500": ["CBF.ADD k 7", "CBF.MADD k 7 8"],
    f"CMS.INITBYDIM 50 3 {WINDOW}": ["CMS.INCRBY k 7 2", "CMS.THROTTLE k 7 5"],
    "TOPK.RESERVE 4": ["TOPK.ADD k 7", "TOPK.INCRBY k 7 2"],
    f"PFRESERVE {WINDOW}": ["PFADD k 7", "WINDOW.AT k 1799999995000 PFADD 7"],
    f"THETA.RESERVE K 64 {WINDOW}": ["THETA.ADD k 7"],
    "TDIGEST.CREATE ERROR 0.01": ["TDIGEST.ADD k 7"],
    f"TDIGEST.CREATE {WINDOW}": ["TDIGEST.ADD k 7", "WINDOW.AT k 1799999995000 TDIGEST.ADD 7"],
}


def use(run, *lines):
    run.engine.use_templates(tuple(Template.of(line.encode().split()) for line in lines))


@pytest.mark.parametrize(
    ("creating", "add"), [(creating, add) for creating in ADDS for add in ADDS[creating]]
)
def test_an_add_makes_what_the_creating_command_would(run, creating, add):
    name, _, words = creating.partition(" ")
    run(f"{name} k {words}")
    reply, dump = run(add), run("DUMP k")
    run("DEL k")
    use(run, f"k* {creating} TTL 60")
    run.engine.auto_create = False
    assert (run(add), run("DUMP k"), run("PTTL k")) == (reply, dump, 60_000)
    run.now += 1000
    run(add)
    assert run("PTTL k") == 59_000


def test_an_expired_window_comes_back_as_a_window(run):
    use(run, "v:* PFRESERVE WINDOW 900 TTL 5")
    run("PFADD v:1 a")
    run.now += 5000
    assert run("PFADD v:1 b") == run("PFCOUNT v:1") == 1
    assert as_dict(run("SKETCH.INFO v:1"))["window"] == 900


def test_the_first_match_of_the_family_counts(run):
    use(run, "* PFRESERVE", "a* TOPK.RESERVE 1", "ab* TOPK.RESERVE 2", "* TOPK.RESERVE 3")
    for key, k in (("abc", 1), ("b", 3)):
        run("TOPK.ADD", key, "x")
        assert as_dict(run("TOPK.INFO", key))["k"] == k
        assert run("TTL", key) == -1
    assert run("CMS.INCRBY c x 1") == "CMS: key does not exist"


@pytest.mark.parametrize(
    "request_",
    [
        "TDIGEST.ADD k x",
        "TOPK.INCRBY k a -1",
        "CMS.INCRBY k a x",
        "CMS.THROTTLE k a 5",
        "BF.INSERT k NOCREATE ITEMS a",
        "CF.INSERT k NOCREATE ITEMS a",
        "WINDOW.AT k 5 TDIGEST.ADD 1",
        "WINDOW.AT k 1800000000000 TDIGEST.ADD x",
        "WINDOW.AT k 1800000000000 TOPK.ADD a",
        "TOPK.LIST k",
        "CF.DEL k a",
    ],
)
def test_a_request_that_fails_creates_nothing(run, request_):
    creators = "TOPK.RESERVE 3", "CMS.INITBYDIM 9 2", "BF.RESERVE 0.1 9", "CF.RESERVE 9"
    use(run, *[f"* {creating}" for creating in (*creators, f"TDIGEST.CREATE {WINDOW}")])
    assert isinstance(run(request_), Error)
    assert not contents(run.engine)
    assert run("PFADD k a") == 1
    assert as_dict(run("SKETCH.INFO k"))["type"] == b"hyperloglog"


def test_a_template_is_held_to_the_memory_limit(run):
    use(run, "* CMS.INITBYDIM 10000 5 WINDOW 60")
    run.engine.max_memory = 1_000_000
    assert run("CMS.INCRBY k a 1").startswith("OOM")
    assert not contents(run.engine)


def test_ensure_takes_a_template_and_else_the_model(run):
    use(run, "* BF.RESERVE 0.01 10", "top:a* TOPK.RESERVE 2 TTL 9")
    run("TOPK.RESERVE top 5 WINDOW 60")
    empty = run("DUMP top")
    run("TOPK.ADD top x")
    run("EXPIRE top 100")
    assert [run(f"SKETCH.ENSURE top:{name} top") for name in "aba"] == [1, 1, 0]
    assert (as_dict(run("TOPK.INFO top:a"))["k"], run("TTL top:a")) == (2, 9)
    assert (run("DUMP top:b"), run("TTL top:b")) == (empty, -1)
    assert run("SKETCH.ENSURE other missing") == 1
    assert run("TYPE other") == b"MBbloom--"
    use(run)
    assert run("SKETCH.ENSURE new missing").startswith("NOTEMPLATE")
    run("SET text x")
    run("GUARD.BEGIN guard 0.01 10")
    for model in ("text", "guard"):
        assert run(f"SKETCH.ENSURE new {model}").startswith("WRONGTYPE")


def test_pfreserve_makes_a_plain_counter(run):
    assert run("PFRESERVE k") == b"OK"
    run("PFADD other")
    assert run("DUMP k") == run("DUMP other")
    assert run("PFRESERVE k") == "ERR item exists"


def test_templates_are_set_saved_and_logged_as_their_results(new_server, tmp_path):
    conf = tmp_path / "sketchd.conf"
    conf.write_text('template "visitors:*" PFRESERVE WINDOW 900 TTL 86400\ntemplate t* PFRESERVE\n')
    server = new_server(conf)
    replica = new_server("--replicaof", "127.0.0.1", server.port).wire()
    wire = server.wire()

    def change(line):
        return wire("CONFIG", "SET", "template", line)

    assert change('"a b*" BF.RESERVE 0.01 50000000') == b"OK"
    assert change("visitors:* PFRESERVE WINDOW 60 TTL 500") == change("t*") == b"OK"
    lines = b'visitors:* PFRESERVE WINDOW 60 TTL 500\n"a b*" BF.RESERVE 0.01 50000000'
    for line in (
        "",
        "a* GET",
        '"a',
        "a* TOPK.RESERVE",
        "a* PFRESERVE TTL 0",
        "a* GUARD.BEGIN .1 9",
    ):
        assert change(line).startswith("ERR CONFIG SET failed"), line
    assert wire("CONFIG GET template") == [b"template", lines]
    wire("PFADD visitors:de ada")
    assert wire("BF.MADD", "a b", *range(300)) == [1] * 300  # it waits for the table's pages
    wait_until(lambda: replica("EXISTS", "a b") == 1)
    stored = [wire(f"{command} visitors:de") for command in ("DUMP", "PEXPIRETIME")]
    assert [replica(f"{command} visitors:de") for command in ("DUMP", "PEXPIRETIME")] == stored
    change("visitors:* PFRESERVE WINDOW 5")
    assert wire("CONFIG REWRITE") == b"OK"
    server.kill()
    wire = server.start().wire()
    assert wire("CONFIG GET template")[1] == lines.replace(b"60 TTL 500", b"5")
    assert [wire(f"{command} visitors:de") for command in ("DUMP", "PEXPIRETIME")] == stored
    for number in range(254):
        assert change(f"{number} PFRESERVE") == b"OK"
    assert change("more PFRESERVE").endswith("at most 256 times")


def test_a_bad_template_stops_the_start(tmp_path):
    result = run_sketchd("--dir", tmp_path, "--template", "top:* TOPK.RESERVE many")
    assert result.returncode == 1
    assert "template is refused: TopK: invalid k" in result.stderr
