"""Where a guess could be wrong, the load stops and names an option, or its summary says so."""

import pytest

from sketchd.tools.readers import columns, lines

STRAY = 'id\tsize\n1\t"a\n2\tb\n3\t5"\n4\td\n'


@pytest.mark.parametrize(
    ("name", "text", "first"),
    [
        ("a.tsv", "17\tStone, Ada\n", ["17"]),
        ("a.tsv", "17\tStone,Ada,x;y\n", ["17"]),
        ("a.txt", "17\tStone, Ada, Jr\n", ["17"]),
        ("a.csv", "17;3,5;Bonn\n", ["17"]),
        ("a.csv", "17;3,5\n18;4\n", ["17", "18"]),
        ("a.csv", "17,X11; Linux\n", ["17"]),
        ("a.csv", "17;Ada;a|b\n", ["17"]),
        ("a.csv", '17,"a;b;c;d"\n', ["17"]),
        ("a.csv", "17,a|b|c\n18,d\n", ["17", "18"]),
        ("a.csv", "17\n18\n", ["17", "18"]),
        ("a.csv", "17,text/css; charset=utf-8,200,x\n18,a/b; c,304\n", ["17", "18"]),
        ("a.txt", '17\tclick\t{"a":1,"b":2}\n', ["17"]),
        ("a.txt", "17\ta,b\n18\tc,d,e\n", ["17", "18"]),
        ("a.csv", "May, 2026\n17;a\n18;b\n", ["May, 2026", "17", "18"]),
    ],
)
def test_the_delimiter_of_a_file_with_no_header(loaded, file, name, text, first):
    assert loaded("", file(name, text), "--field", 1) == dict.fromkeys(first, 1)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "17;3,5\n"),
        ("a.csv", "3,5;4,5\n"),
        ("a.csv", "17,a|b|c\n"),
        ("a.csv", "17,a|b,200,x\n18,c|d,304\n"),
        ("a.csv", "a\nb\nc|d\n"),
        ("a.tsv", "Stone, Ada\nKing, Bo\n"),
    ],
)
def test_a_delimiter_in_doubt_must_be_named(refused, loaded, file, name, text):
    assert "--delimiter" in refused("", file(name, text), "--field", 1)
    found = loaded("", file(name, text), "--field", 1, "--delimiter", ";")
    assert list(found) == sorted(line.split(";")[0] for line in text.splitlines())


def test_a_tsv_with_a_header_may_have_one_column_or_commas(loaded, file):
    assert loaded("", file("a.tsv", "name\nStone, Ada\n"), "--column", "name") == {"Stone, Ada": 1}
    assert loaded("", file("a.tsv", "id,name\n1,Ada\n"), "--column", "name") == {"Ada": 1}


@pytest.mark.parametrize("skipping", [[], ["--skip-bad"]])
def test_rows_do_not_vanish_between_a_tsvs_quotes(refused, loaded, skipping):
    message = refused(STRAY, "--column", "id", *skipping)
    assert "line 2" in message and "--quotes no" in message
    assert loaded(STRAY, "--column", "size", "--quotes", "no") == {'"a': 1, "b": 1, '5"': 1, "d": 1}
    assert loaded(STRAY, "--column", "id", "--quotes", "yes") == {"1": 1, "4": 1}


def test_a_cell_may_span_lines(loaded):
    assert loaded('id\tnote\n1\t"a\nb"\n', "--column", "note") == {"a\nb": 1}
    assert loaded(STRAY.replace("\t", ","), "--column", "id") == {"1": 1, "4": 1}
    assert "--quotes no" in loaded.summary and "line 2 of" in loaded.summary


@pytest.mark.parametrize("mark", ["#Fields:", "#", "#Columns:"])
def test_a_mark_before_a_header_is_no_column(loaded, mark):
    text = f"{mark} date time c-ip\n2026-03-02 10:00:00 192.0.2.1\n"
    assert loaded(text, "--column", "time", "--delimiter", " ") == {"10:00:00": 1}


def test_a_column_may_be_named_by_a_mark(loaded):
    assert loaded("#\tname\n1\tAda\n", "--column", "name") == {"Ada": 1}
    assert loaded("#Fields: id,name\n1,Ada\n", "--column", "name") == {"Ada": 1}


@pytest.mark.parametrize("mark", ["#", "//", ";", "!"])
def test_comments_are_pointed_out_or_skipped(loaded, mark):
    text = f"a\n{mark} list\nb{mark}\n"
    assert loaded(text) == {"a": 1, f"{mark} list": 1, f"b{mark}": 1}
    assert f"--comment '{mark}'" in loaded.summary and "line 2 of" in loaded.summary
    assert loaded(text, "--comment", mark) == {"a": 1, f"b{mark}": 1}
    assert ";" not in loaded.summary


def test_a_csvs_comments_are_skipped_outside_its_cells(loaded):
    text = "# id,name\n" * 150 + 'id,name\n# it"s, a, note\n1,"a\n# b"\n2,c,d\n'
    assert loaded(text, "--column", "name", "--comment", "#", "--skip-bad") == {"a\n# b": 1}
    assert "line 155 of" in loaded.summary


@pytest.mark.parametrize("row", ["Total,3", '"Grand Total",3', ",TOTAL:", "Total (2 rows),3"])
def test_a_total_is_pointed_out(loaded, row):
    loaded(f"total,n\na,1\nb,2\n{row}\n\n", "--column", "n")
    assert "Total row was read as data (line 4 of standard input)" in loaded.summary


def test_bad_rows_are_counted_and_the_first_shown_with_their_lines(loaded, refused):
    text = b'Title\n\nid,n\n1,"two\nlines"\n2,a,b\n3,"open\n4,d\n5,\xff\n6,"e"\n' + b"7,,x\n" * 9
    assert "--skip-bad" in refused(text, "--column", "id")
    assert loaded(text, "--column", "id", "--skip-bad") == {"1": 1, "4": 1, "6": 1}
    summary, *shown = loaded.summary.splitlines()
    assert "skipped 12 bad rows" in summary
    assert [int(line.split()[1]) for line in shown] == [6, 7, 9, 11, 12]


def test_a_line_or_a_quote_that_goes_on_too_long_is_skipped(loaded, monkeypatch):
    assert loaded(f"a\n{'x' * 3 * lines.MAX_LINE}\r\nb\n\0\n", "--skip-bad") == {"a": 1, "b": 1}
    assert [line.split()[1] for line in loaded.summary.splitlines()[1:]] == ["2", "4"]
    monkeypatch.setattr(columns, "MAX_ROW", 100)
    text = 'id,n\n1,"a\n' + "2,b\n" * 50 + "3,c,d\n"
    assert loaded(text, "--column", "id", "--skip-bad") == {"2": 50}
    assert [line.split()[1] for line in loaded.summary.splitlines()[1:]] == ["2", "53"]


def test_a_bad_row_cannot_drive_the_terminal(loaded):
    loaded("\x1b[2J\u202e\n", "--regex", "(?P<n>x)", "--skip-bad")
    assert r"'\x1b[2J\u202e' does not match" in loaded.summary


@pytest.mark.parametrize(
    "arguments",
    [
        "--per day --column a",
        "--by a",
        "--comment \udca7",
        "--field 1 --delimiter \udca7",
        "--regex (",
        "--regex a",
        "--regex (?P<a>.)(?P<b>.)",
        "--regex (?P<a>.) --format csv",
        "--format lines --column a",
        "--format jsonl --field 1",
        "--field 1 --by country",
        "--column a --time t --time-format %H:%M",
    ],
)
def test_options_that_do_not_go_together(feed, arguments):
    assert feed("", *arguments.split()).exit_code == 2
