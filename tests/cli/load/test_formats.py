import bz2
import gzip
import io
import lzma
import sys
from datetime import UTC, datetime
from decimal import Decimal

import pyarrow
import pyarrow.parquet
import pytest

from sketchd.tools import readers
from sketchd.tools.readers import streams

PACKERS = {"gz": gzip, "bz2": bz2, "xz": lzma, "zst": streams.zstd}
COMMON = '192.0.2.1 - ann lee [02/Mar/2026:00:30:00 +0100] "GET /a?b=1 HTTP/1.1" 200 512'
COMBINED = COMMON + r' "-" "Bot \"1\" \\ caf\xc3\xa9"'
IIS = """#Software: Microsoft Internet Information Services 10.0
#Fields: date time c-ip cs(User-Agent)
2026-03-02 10:00:00 192.0.2.1 -
#Fields: c-ip date time cs(User-Agent)
192.0.2.2 2026-03-03 11:00:00 "a ""b"" c"
192.0.2.2\t2026-03-03\t11:00:00\td e
"""
each_packer = pytest.mark.parametrize(("suffix", "packer"), PACKERS.items())


@each_packer
def test_every_member_of_a_compressed_file_is_read(loaded, refused, file, suffix, packer):
    path = file(f"a.TSV.{suffix}", packer.compress(b"1\ta, b\n2") + packer.compress(b"3\tc\n"))
    assert loaded("", path, "--field", 1) == {"1": 1, "23": 1}
    assert "--column" in refused("", path)


@each_packer
def test_a_compressed_file_that_is_not_whole_gets_its_cause(refused, file, suffix, packer):
    packed = packer.compress(b"some lines\n" * 100)
    assert "truncated" in refused("", file(f"a.{suffix}", packed[:-5]), "--skip-bad")
    for data in (b"plain text, not packed\n", packed + b"?" + packed[1:]):
        assert "corrupt" in refused("", file(f"a.{suffix}", data))
    assert f"name the file .{suffix}" in refused(packed)


@each_packer
def test_a_bomb_is_unpacked_a_piece_at_a_time(suffix, packer):
    packed = io.BytesIO(packer.compress(b"a" * 2_000_000))
    sizes = list(map(len, streams.pieces(packed, f".{suffix}")))
    assert sum(sizes) == 2_000_000 and max(sizes) <= streams.READ_BYTES


@pytest.mark.parametrize(
    ("written", "item"),
    [
        ("12345678901234567890", "12345678901234567890"),
        ("9" * 5000, "9" * 5000),
        ("1.10", "1.10"),
        ("1e3", "1e3"),
        ("true", "true"),
        (r'"caf\u00e9 \"\ud83d\ude00\""', 'café "😀"'),
        ('"-"', "-"),
    ],
    ids=lambda text: text[:20],
)
def test_a_json_value_keeps_its_spelling(loaded, file, written, item):
    path = file("a.jsonl", f'{{"id": 0, "user": {{"id": {written} }}}}\r\n')
    assert loaded("", path, "--column", "user.id") == {item: 1}


def test_a_bare_nan_is_a_missing_value(loaded):
    text = '{"a":"NaN","n":2,"b":NaN}\n{"a":"c","n":NaN}\n'
    assert loaded(text, "--format", "jsonl", "--column", "a", "--weight", "n") == {"NaN": 2}
    assert "1 row with a missing weight" in loaded.summary


def test_json_records_need_not_be_alike(loaded):
    text = '{"a.b":1}\n{"a":{"b":2}}\n\n{"a":null}\n{"a":"b"}\n{"a":{"b":null}}\n{}\n'
    assert loaded(text, "--format", "jsonl", "--column", "a.b") == {"1": 1, "2": 1}
    assert "skipped 5 blanks" in loaded.summary


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"a":', "not a JSON object"),
        ('[{"a":1}]', "one object on each line"),
        ('{"a":1} {"a":2}', "trailing"),
        ('{"a":[1]}', "an object or an array"),
        ('{"b":' + "[" * 100_000 + "]" * 100_000 + "}", "nested too deeply"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_json_record(refused, loaded, line, cause):
    arguments = f'{{"a":1}}\n\n{line}\n{{"a":2}}\n', "--format", "jsonl", "--column", "a"
    message = refused(*arguments)
    assert "line 3: " in message and cause in message
    assert loaded(*arguments, "--skip-bad") == {"1": 1, "2": 1}


def test_a_wrong_name_or_format_is_told_the_right_ones(refused, file):
    record = '{"user":{"id":1},"n":2}\n'
    assert "'user.id', 'n'" in refused("", file("a.ndjson", record), "--column", "id")
    assert "--format jsonl" in refused(record, "--column", "n")
    assert "--format access-log" in refused(COMMON, "--column", "client")
    assert "'client', 'user'" in refused("", file("a.log", COMMON), "--column", "ip")


def test_without_a_column_any_text_is_lines(loaded, file):
    assert loaded("", file("a.jsonl", '{"a":1}\n'), file("a.log", "b\n")) == {'{"a":1}': 1, "b": 1}
    assert loaded("", file("a.csv", "a,b\n"), "--format", "lines") == {"a,b": 1}
    assert loaded("", file("a.log", "a,b\n1,2\n"), "--column", "b") == {"2": 1}


@pytest.mark.parametrize(
    ("column", "item"),
    {
        "client": "192.0.2.1",
        "user": "ann lee",
        "time": "02/Mar/2026:00:30:00 +0100",
        "method": "GET",
        "path": "/a?b=1",
        "status": "200",
        "bytes": "512",
        "referer": "-",
        "agent": 'Bot "1" \\ café',
    }.items(),
)
def test_an_access_logs_columns(loaded, file, column, item):
    as_nginx = COMBINED.replace(r"\"", r"\x22").replace("\\\\", r"\x5C")
    path = file("access.log.1", f'{COMBINED}\n{as_nginx} "more" 0.2\n{COMMON}\n')
    assert loaded("", path, "--column", column) == {item: 3 - (column in ("referer", "agent"))}


@pytest.mark.parametrize(
    ("sent", "path"),
    [("-", "-"), ("", "-"), (r"\x16\x03", "-"), ("GET /a", "/a"), ("GET /a b HTTP/1.0", "/a b")],
)
def test_an_odd_request_is_still_a_line_of_the_log(loaded, sent, path):
    line = COMMON.replace("GET /a?b=1 HTTP/1.1", sent)
    assert loaded(line, "--format", "access-log", "--column", "path") == {path: 1}


def test_a_line_cut_off_in_its_last_field_keeps_the_others(loaded, refused, file):
    path = file("a.log", f"{COMBINED}\n{COMBINED[:-12]}\n{COMBINED}\n")
    assert loaded("", path, "--column", "client") == {"192.0.2.1": 3}
    assert "cut off" in loaded.summary and "line 2 of" in loaded.summary
    assert "line 2: it is cut off in its agent" in refused("", path, "--column", "agent")
    text = f'{COMMON} "a"\n{COMMON} "b\n{COMMON} "c"\n'
    assert "line 2: a quote" in refused(text, "--field", 1, "--delimiter", " ")


@pytest.mark.parametrize(
    "line", [COMMON[:60], "example.com:80 " + COMMON, COMBINED[:-20] + COMBINED, COMMON + COMMON]
)
def test_a_line_of_another_form_is_bad(refused, line):
    message = refused(f"{COMMON}\n{line}\n", "--format", "access-log", "--column", "client")
    assert "line 2: " in message and "common or combined" in message


def test_a_w3c_log_follows_its_latest_fields(loaded, wire):
    assert loaded(IIS, "--column", "cs(user-agent)") == {"-": 1, 'a "b" c': 1, "d e": 1}
    loaded(IIS + "cut off\n", "--column", "c-ip", "--time", "time", "--per", "hour", "--skip-bad")
    assert "line 7 of" in loaded.summary
    assert wire("TOPK.LIST k:2026-03-03T11 WITHCOUNT") == [b"192.0.2.2", 2]


def test_a_regex_names_the_columns(loaded, refused):
    text = "at 1 user=zoë\nat 2 user=bo n=3\nnone\n"
    assert "line 3: 'none' does not match" in refused(text, "--regex", r"user=(?P<u>\w+)")
    pattern = r"user=(?P<u>\w+)( n=(?P<n>\d))?"
    found = loaded(text, "--regex", pattern, "--column", "u", "--weight", "n", "--skip-bad")
    assert found == {"bo": 3}


@pytest.fixture
def table(tmp_path):
    columns = {
        "user": [{"id": 2**63 - 1}, None, {"id": None}],
        "real": [1234567890123.0, 0.1, None],
        "price": [Decimal("1.10"), None, None],
        "tag": pyarrow.array(["é", "é", ""]).dictionary_encode(),
        "at": [datetime(2026, 3, 2, 23, 59, tzinfo=UTC), None, None],
        "list": [[1], [], []],
    }
    pyarrow.parquet.write_table(pyarrow.table(columns), tmp_path / "a.parquet", row_group_size=2)
    return tmp_path / "a.parquet"


def test_parquet_values_are_spelled_as_in_a_csv(loaded, table, wire):
    assert loaded("", table, "--column", "user.id") == {str(2**63 - 1): 1}
    assert loaded("", table, "--column", "real") == {"1234567890123": 1, "0.1": 1}
    assert loaded("", table, "--column", "price") == {"1.10": 1}
    loaded("", table, "--column", "tag", "--time", "at", "--per", "day")
    assert wire("TOPK.LIST k:2026-03-02 WITHCOUNT") == ["é".encode(), 1]


def test_parquet_that_cannot_be_read_gets_its_cause(refused, table, file, monkeypatch):
    assert "lists or maps" in refused("", table, "--column", "list")
    assert "row 2: '0.1'" in refused("", table, "--column", "tag", "--weight", "real")
    assert "as Parquet" in refused("", file("b.parquet", table.read_bytes()[:-9]), "--column", "at")
    assert "--format parquet" in refused(table.read_bytes(), "--column", "at")
    monkeypatch.delattr(readers, "parquet")
    monkeypatch.delitem(sys.modules, "sketchd.tools.readers.parquet")
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    assert "parquet extra" in refused("", table, "--column", "at")


def test_fields_that_tabs_separate_may_have_spaces(loaded):
    assert loaded("#Fields: id\tfull name\n1\tAda S\n", "--column", "full name") == {"Ada S": 1}


def test_json_as_python_and_javascript_write_it(loaded):
    text = r'{"a":"x\ud83d","b":Infinity} {"a":-Infinity} {"a":"\ud83d\ude00\\ud83d","b":"\uDE00"}'
    found = loaded(text.replace(" ", "\n"), "--format", "jsonl", "--column", "a")
    assert found == {"x\ufffd": 1, "-Infinity": 1, "\U0001f600\\ud83d": 1}


def test_half_a_character_is_a_bad_row(loaded):
    assert loaded("a\n+2D0-\n", "--encoding", "utf-7", "--skip-bad") == {"a": 1}
