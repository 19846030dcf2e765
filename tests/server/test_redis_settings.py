"""A conf file that was written for Redis, and the bf- and cf- settings."""

import os

import pytest

from sketchd.commands.framework.defaults import BUILT_IN, Defaults
from sketchd.server.config.read import read_settings
from sketchd.server.config.settings import Settings, StartError
from tests.support import as_dict, contents, run_sketchd


def test_every_setting_of_a_real_redis_is_taken_at_its_default(real_redis, new_server, tmp_path):
    given = as_dict(real_redis.wire()("CONFIG GET *"))
    lines = [f'{name} "{value.decode()}"' for name, value in given.items() if name[-2:] != "of"]
    conf = tmp_path / "redis.conf"
    conf.write_text("\n".join([*lines, "loadmodule /usr/lib/redis/modules/redisbloom.so"]))
    server = new_server(conf)
    [line] = [line for line in server.log().splitlines() if "Ignored" in line]
    assert all(f" {name}" in line for name in ("hz", "slave-read-only", "loadmodule"))
    assert "maxclients" not in line
    assert server.wire()("CONFIG REWRITE") == b"OK"
    assert 'hz "10"' in conf.read_text()


def test_all_that_stops_the_start_is_reported_at_once(tmp_path):
    wrong = {
        "maxmemory-policy allkeys-lru": "must be noeviction",
        'rename-command FLUSHALL ""': "rename-command cannot be honoured",
        "lazyfree-lazy-evictoin no": "did you mean 'lazyfree-lazy-eviction'",
        "slave-read-only no": "cannot be honoured",
        "loadmodule redisbloom.so ERROR_RATE 0.001": "bf- and cf- settings",
        "include other.conf": "cannot be honoured",
        "tls-key-file-pass hunter2": "cannot be honoured",
        'logfile "open': "unbalanced quotes",
    }
    conf = tmp_path / "redis.conf"
    conf.write_text("hz 10\n" + "\n".join(wrong))
    result = run_sketchd(conf, "--cluster-enabled", "yes")
    *lines, last = result.stderr.splitlines()
    assert result.returncode == 1
    for number, (line, cause) in enumerate(zip(lines, wrong.values(), strict=True), 2):
        assert f"line {number}: " in line and cause in line
    assert last.startswith("cluster-enabled cannot be honoured")
    assert "hunter2" not in result.stderr


def test_a_file_of_something_else_gets_a_bounded_report(tmp_path):
    conf = tmp_path / "redis.conf"
    conf.write_text("nonsense\n" * 5000)
    with pytest.raises(StartError) as refusal:
        read_settings([os.fspath(conf)], {})
    assert len(str(refusal.value).splitlines()) == 101


def test_the_filter_settings_start_as_the_built_in_defaults():
    assert Settings().filter_defaults() == BUILT_IN


def test_they_give_what_a_request_leaves_out_and_replay_needs_none(new_server):
    server = new_server("--bf-error-rate", "1e-4", "--bf-initial-size", 5000)
    wire = server.wire()
    wire("CONFIG SET bf-expansion-factor 4 cf-bucket-size 4 cf-initial-size 4000")
    wire("CONFIG SET cf-max-iterations 50 cf-expansion-factor 2")
    assert wire("CONFIG SET bf-error-rate 1").endswith("between 0 and 1")
    assert wire("CONFIG GET bf-error-rate")[1] == b"0.0001"
    cuckoo = "BUCKETSIZE 4 MAXITERATIONS 50 EXPANSION 2"
    alike = {
        "BF.ADD k a": "BF.RESERVE 0.0001 5000 EXPANSION 4",
        "BF.INSERT k CAPACITY 9 ITEMS a": "BF.RESERVE 0.0001 9 EXPANSION 4",
        "BF.RESERVE k 0.1 9": "BF.RESERVE 0.1 9 EXPANSION 4",
        "BF.RESERVE k 0.1 9 NONSCALING": "BF.RESERVE 0.1 9 EXPANSION 0",
        "CF.ADD k a": f"CF.RESERVE 4000 {cuckoo}",
        "CF.INSERT k CAPACITY 99 ITEMS a": f"CF.RESERVE 99 {cuckoo}",
        "CF.RESERVE k 99": f"CF.RESERVE 99 {cuckoo}",
    }
    for key, (request, creating) in enumerate(alike.items()):
        wire(request.replace(" k ", f" {key} "))
        wire("COPY", key, "blank", "REPLACE"), wire("SKETCH.RESET blank")
        assert wire("SKETCH.INFO blank") == wire(f"SKETCH.PLAN {creating}")
    assert wire("SKETCH.PLAN CF.RESERVE 99") == wire("SKETCH.INFO blank")
    dumps = [wire("DUMP", key) for key in range(len(alike))]
    server.kill()
    server.arguments = []
    wire = server.start().wire()
    assert [wire("DUMP", key) for key in range(len(alike))] == dumps


def test_a_cuckoo_filter_stops_at_the_most_layers(run):
    run.engine.use_templates((), Defaults(cf_max_expansions=3))
    run("CF.RESERVE k 16")
    stored = contents(run.engine)
    assert run("CF.INSERT", "k", "ITEMS", *range(200)) == "ERR Maximum expansions reached"
    assert "Maximum" in run("CF.INSERT", "new", "CAPACITY", 16, "ITEMS", *range(200))
    assert contents(run.engine) == stored
    replies = [run("CF.ADD", "k", item) for item in range(200)]
    assert set(replies) == {1, "Maximum expansions reached"}
    assert as_dict(run("SKETCH.INFO k"))["layers"] == 3
    assert all(run("CF.EXISTS", "k", item) for item in range(200) if replies[item] == 1)
