import asyncio
import base64
import contextlib
import http.client
import re
import socket
import subprocess
import time

import pytest
import redis

from sketchd.server.observe import metrics_endpoint as endpoint
from sketchd.server.observe import survey
from tests.server.scraping import fetch, scrape, watched_server
from tests.support import ROOT, Driver, free_port, pack, program, wait_until

ALERTS = ROOT / "conf" / "alerts.yml"


_watched = pytest.fixture(watched_server, scope="module", name="_watched")


@pytest.fixture
def server(_watched):
    admin = _watched.wire()
    admin("CONFIG SET slowlog-log-slower-than -1 slowlog-max-len 128")
    for line in ("FLUSHALL", "SLOWLOG RESET", "CONFIG RESETSTAT"):
        admin(line)
    yield _watched
    _watched.close_clients()
    assert "Traceback" not in _watched.log()


def test_info_has_redis_sections(wire, client):
    def headings(line):
        return re.findall(r"^# (\w+)", wire(line).decode(), re.MULTILINE)

    usual = "Server Clients Memory Persistence Stats Replication CPU Errorstats Cluster Keyspace"
    assert headings("INFO") == usual.split()
    assert "Commandstats" in headings("info ALL")
    assert headings("INFO cpu nosuch SERVER") == ["Server", "CPU"]
    wire("SET a x EX 100")
    wire("SET b x")
    info = client.info()
    assert (info["redis_version"], info["role"]) == ("8.0.0", "master")
    assert re.search(rb"run_id:[0-9a-f]{40}\r\n", wire("INFO server"))
    assert (info["db0"]["keys"], info["db0"]["expires"]) == (2, 1)
    assert 0 < info["db0"]["avg_ttl"] <= 100_000


@pytest.mark.skipif(redis.VERSION < (5, 0, 5), reason="this redis-py does not parse errorstat")
def test_commands_and_errors_are_counted(wire, client):
    for line in ("BF.ADD b x", "BF.ADD b", "SET s x", "BF.ADD s x", "nosuch"):
        wire(line)
    for line in ("MULTI", "BF.ADD s y", "EXEC"):
        wire(line)
    info = client.info("all")
    counts = info["cmdstat_bf.add"]
    assert (counts["calls"], counts["rejected_calls"], counts["failed_calls"]) == (3, 1, 2)
    assert info["errorstat_ERR"]["count"] >= 2
    assert info["errorstat_WRONGTYPE"] == {"count": 2}
    name, (_, calls, _, buckets) = wire("LATENCY HISTOGRAM BF.ADD")
    assert (name, calls, buckets[-1]) == (b"bf.add", 3, 3)
    wire("CONFIG RESETSTAT")
    info = client.info("all")
    assert "cmdstat_bf.add" not in info
    assert (info["total_error_replies"], info["total_net_output_bytes"]) == (0, len(b"+OK\r\n"))


def test_slowlog_keeps_the_latest_in_short(wire):
    wire("CLIENT SETNAME app")
    assert wire("SLOWLOG LEN") == 0
    wire("CONFIG SET slowlog-log-slower-than 0 slowlog-max-len 2")
    wire("PING")
    wire("BF.MADD", "b", "x" * 200, *range(40))
    newest, older = wire("SLOWLOG GET")
    assert (newest[0] - older[0], older[3], newest[5]) == (1, [b"PING"], b"app")
    assert newest[3][2] == b"x" * 128 + b"... (72 more bytes)"
    assert newest[3][31:] == [b"... (12 more arguments)"]
    assert wire("LATENCY LATEST")[0][0] == b"command"


def test_monitor_shows_what_ran_in_order(server, wire):
    monitor = server.wire()
    assert monitor("MONITOR") == b"OK"
    for line in ("SELECT 2", "CONFIG GET port", "nosuch", "MULTI"):
        wire(line)
    wire("ECHO", b'"\r\n\xff')
    wire("EXEC")
    lines = [monitor.read().decode() for _ in range(4)]
    assert all(re.match(r"\d+\.\d{6} \[2 127\.0\.0\.1:\d+\] ", line) for line in lines)
    shown = [line.partition("] ")[2] for line in lines]
    assert shown == ['"SELECT" "2"', '"MULTI"', r'"ECHO" "\"\r\n\xff"', '"EXEC"']


def pipeline_adds(wire, count):
    wire.socket.sendall(b"".join(pack("BF.ADD", "b", item) for item in range(count)))
    return [wire.read() for _ in range(count)]


def test_each_request_of_a_pipeline_is_counted(server, wire):
    wire("BF.RESERVE b 0.000001 150 NONSCALING")
    assert pipeline_adds(wire, 200) == [1] * 150 + ["ERR non scaling filter is full"] * 50
    assert b" tot-cmds=201 " in wire("CLIENT INFO").replace(b"\n", b" ")
    assert b"cmdstat_bf.add:calls=200," in wire("INFO commandstats")


def test_each_request_of_a_pipeline_is_traced(server, wire):
    monitor = server.wire()
    monitor("MONITOR")
    pipeline_adds(wire, 20)
    assert [monitor.read().split()[-1] for _ in range(20)] == [b'"%d"' % n for n in range(20)]
    monitor("RESET")
    wire("CONFIG SET slowlog-log-slower-than 0")
    pipeline_adds(wire, 20)
    logged = [entry[3][2] for entry in wire("SLOWLOG GET 20")]
    assert logged == [b"%d" % n for n in reversed(range(20))]


def test_the_redis_exporter_reads_it_with_no_error(server, wire, tmp_path):
    wire("CONFIG SET slowlog-log-slower-than 0")
    wire("BF.ADD b x")
    port = free_port()
    flags = [f"-redis.addr={server.url}", f"-web.listen-address=127.0.0.1:{port}"]
    command = [program("prometheus-redis-exporter"), *flags, "-export-client-list"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as exporter:
        try:
            wait_until(lambda: is_listening(port))
            samples = scrape(port)
        finally:
            exporter.terminate()
        assert "level=error" not in exporter.stderr.read()
    assert samples["redis_up",] == 1
    assert samples["redis_exporter_last_scrape_error", ""] == 0
    assert samples["redis_commands_total", "bf.add"] == samples["redis_db_keys", "db0"] == 1
    assert b"total_error_replies:0\r\n" in wire("INFO stats")


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_metrics_show_traffic_sketches_and_guards(server, wire):
    wire("BF.RESERVE b 0.01 100")
    wire("BF.MADD", "b", *range(50))
    wire("GUARD.BEGIN g 0.01 100")
    wire("GUARD.CHECK g x y")
    info = dict(zip(*[iter(wire("SKETCH.INFO b"))] * 2, strict=True))
    samples = scrape(server.metrics_port)
    assert samples["sketchd_commands_total", "bf.madd"] == 1
    assert samples["sketchd_command_duration_seconds_count",] >= 5
    assert samples["sketchd_sketch_fill_ratio", "0", "b", "bloom"] == float(info[b"fill"])
    error = samples["sketchd_sketch_current_error", "0", "b", "bloom"]
    assert error == float(info[b"current_error"])
    assert samples["sketchd_guard_trusted", "0", "g", "guard"] == 0
    assert samples["sketchd_guards_untrusted",] == 1
    assert samples["sketchd_guard_rebuild_idle_seconds", "0", "g", "guard"] < 900
    assert samples["sketchd_sketch_layers", "0", "b", "bloom"] == 1
    assert samples["sketchd_sketch_can_grow", "0", "b", "bloom"] == 1
    assert samples["sketchd_log_ok",] == samples["sketchd_snapshot_ok",] == 1
    assert samples["sketchd_guard_lookups_total", "untrusted"] == 2


def test_metrics_show_a_followed_guards_lag_and_age(server, wire):
    began = time.time()
    token = wire("GUARD.BEGIN g 0.01 100 MAXLAG 600000")
    wire("GUARD.COMMIT", "g", token)
    assert ("sketchd_guard_lag_seconds", "0", "g", "guard") not in scrape(server.metrics_port)
    assert wire("GUARD.CONFIRM", "g", token, wire("GUARD.STAMP g")) == b"OK"
    time.sleep(0.05)
    samples = scrape(server.metrics_port)
    assert samples["sketchd_guard_max_lag_seconds", "0", "g", "guard"] == 600
    for name in ("sketchd_guard_lag_seconds", "sketchd_guard_age_seconds"):
        assert 0.04 < samples[name, "0", "g", "guard"] < time.time() - began + 0.01


def test_metrics_count_frozen_windows(server, frozen_window):
    assert scrape(server.metrics_port)["sketchd_windows_frozen",] == 1


def test_promtool_accepts_the_metrics_whatever_the_keys(server, wire):
    keys = [b"\xff", rb"\xff", b'"} 1\n', b"\\", b"", "é".encode(), b"k" * 200, b"k" * 201]
    for key in keys:
        wire("BF.ADD", key, "x")
    samples = scrape(server.metrics_port)
    assert sum(name == "sketchd_sketch_fill_ratio" for name, *_ in samples) == len(keys)
    text = fetch(server.metrics_port)[1]
    check = [program("promtool"), "check", "metrics"]
    result = subprocess.run(check, input=text, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_the_operations_page_names_every_metric(server, wire):
    wire("GUARD.BEGIN g 0.01 100")
    page = (ROOT / "docs" / "operations.md").read_text()
    names = re.findall(r"^# TYPE sketchd_(\w+)", fetch(server.metrics_port)[1], re.MULTILINE)
    assert [name for name in names if f"`{name}`" not in page] == []
    alerted = re.findall(r"sketchd_(?!cluster_)(\w+)", ALERTS.read_text())  # see tests/cluster
    assert {*alerted} - {*names} == {"primary_link_up"}


def test_the_alerts_fire_when_they_should():
    command = [program("promtool"), "test", "rules", ROOT / "tests" / "server" / "alert_cases.yml"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


async def test_the_survey_gives_way_and_keeps_what_is_in_trouble(monkeypatch):
    monkeypatch.setattr(survey, "_PATIENCE_SECONDS", 60)
    run = Driver()
    run("GUARD.BEGIN guard 0.01 10")
    run("CBF.RESERVE overfull 0.01 10")
    run("CBF.MADD", "overfull", *range(100))
    run("SET marker x")
    run("BF.RESERVE layered 0.01 1 EXPANSION 1")
    run("BF.MADD", "layered", *range(400))
    run("BF.RESERVE full 0.01 1 NONSCALING")
    run("BF.ADD full x")
    now, run.now = run.now, 1000
    run("GUARD.COMMIT", "left", run("GUARD.BEGIN left 0.01 10"))
    run("GUARD.BEGIN left 0.01 10")
    run.now = now
    for number in range(5000):
        run(f"BF.ADD filter:{number} x")
    walk = asyncio.ensure_future(survey.Survey(run.engine).findings())
    turns = 0
    while not walk.done():
        run(f"DEL filter:{turns}")
        turns += 1
        await asyncio.sleep(0)
    findings = walk.result()
    assert turns > 8
    assert (findings.untrusted, findings.past_error) == (1, 1)
    assert (findings.full, findings.outgrown, findings.abandoned) == (2, 1, 1)
    assert "string" not in findings.by_type
    assert len(findings.reported()) <= survey.MAX_REPORTED
    troubled = {b"guard", b"overfull", b"layered", b"full", b"left"}
    assert troubled < {key for _, key in findings.reported()}


def test_the_metrics_listener_has_limits(server):
    port = server.metrics_port
    assert fetch(port, "/")[0] == 404
    assert fetch(port, method="POST")[0] == 405
    assert fetch(port, method="HEAD") == (200, "")
    assert fetch(port, "/metrics?" + "x" * endpoint.MAX_REQUEST_BYTES)[0] == 431
    silent = [socket.create_connection(("127.0.0.1", port)) for _ in range(20)]
    assert fetch(port)[0] == 200
    assert silent[0].recv(1) == b""
    silent[-1].sendall(b"PING\r\n\r\n")
    assert silent[-1].recv(100).startswith(b"HTTP/1.1 400")
    for connection in silent:
        connection.close()


def test_metrics_can_ask_for_a_password(server, wire):
    def status(authorization):
        connection = http.client.HTTPConnection("127.0.0.1", server.metrics_port, timeout=60)
        with contextlib.closing(connection):
            connection.request("GET", "/metrics", headers={"Authorization": authorization})
            return connection.getresponse().status

    wire("CONFIG SET metrics-password s3:cret")
    try:
        assert fetch(server.metrics_port)[0] == 401
        assert status(b"Basic " + base64.b64encode(b"any:s3")) == status("Basic x") == 401
        assert status(b"Basic " + base64.b64encode(b"any:s3:cret")) == 200
    finally:
        wire("CONFIG", "SET", "metrics-password", "")
