"""The Theta sketch and the digest with an ERROR, from a file to a picture and to the metrics."""

import json

import pytest

from tests.server.scraping import scrape
from tests.support import free_port, run_sketchd


def test_they_are_loaded_shown_and_exported_with_their_bounds(new_server, tmp_path):
    port = free_port()
    server = new_server("--metrics-port", port, "--metrics-values", "*")
    wire = server.wire()
    wire("THETA.RESERVE users K 64 WINDOW 36000")
    wire("TDIGEST.CREATE sizes ERROR 0.01")
    (tmp_path / "numbers").write_text("".join(f"{number}\n" for number in range(1, 1001)))

    def sketchd(*arguments):
        result = run_sketchd(*arguments, "-u", server.url)
        assert result.returncode == 0, result.stderr
        return result.stdout

    for key in ("users", "sizes"):
        sketchd("load", key, tmp_path / "numbers")
    size, low, high = wire("THETA.COUNT users")
    assert low < 1000 < high
    shown = json.loads(sketchd("show", "users", "--json"))
    assert [shown[name] for name in ("count", "low", "high")] == [size, low, high]
    assert "Each percentile is within 1%" in sketchd("show", "sizes")
    assert json.loads(sketchd("info", "--trouble", "--json")) == []
    series = scrape(port)
    assert series["sketchd_value_distinct_high", "0", "users"] == high
    assert series["sketchd_value_quantile", "0", "sizes", "0.99"] == pytest.approx(991, rel=0.01)
