from pathlib import Path

import pytest

from sketchd.tools.readers import lines, streams
from tests.support import COMPILED, as_dict, free_port, run_sketchd, unavailable

WORDS = Path("/usr/share/dict/american-english-insane")
BOM = "\ufeff"
EMAILS = {"007": 1, "zoë, jr; esq": 1, "ann": 2}
TABLE = 'id,email,zip\n1,007,9\n2,"zoë, jr; esq",9\n3,ann,9\n4,ann,9\n'
SEMICOLONS = 'id;email;zip\n1;007;9\n2;"zoë, jr; esq";9,5\n3;ann;9\n4;ann;9\n'


def assert_fails(result, *phrases):
    assert result.exit_code == 1
    assert (result.stdout, result.stderr.count("\n")) == ("", 1)
    for phrase in phrases:
        assert phrase in result.stderr


@pytest.mark.parametrize(
    ("create", "ask", "answer"),
    [
        ("BF.RESERVE k 0.0001 10", "BF.MEXISTS k 1 3 4", [1, 1, 0]),
        ("CBF.RESERVE k 0.0001 10", "CBF.COUNT k 1", 2),
        ("CF.RESERVE k 100", "CF.COUNT k 1", 2),
        ("CMS.INITBYDIM k 1000 4", "CMS.QUERY k 1 3 4", [2, 1, 0]),
        ("TOPK.RESERVE k 1", "TOPK.LIST k", [b"1"]),
        ("PFADD k", "PFCOUNT k", 3),
        ("TDIGEST.CREATE k", "TDIGEST.MAX k", b"3"),
    ],
)
def test_every_type_is_fed(wire, feed, create, ask, answer):
    wire(create)
    assert feed("1\n2\n1\n3\n").stdout.startswith("Loaded 4 items into k in ")
    assert wire(ask) == answer


def test_a_guard_is_fed(wire, feed):
    wire("GUARD.COMMIT", "k", wire("GUARD.BEGIN k 0.0001 10"))
    assert feed("a\nITEMS\n").exit_code == 0
    assert wire("GUARD.CHECK k a ITEMS b") == [1, 1, 0]


@pytest.mark.parametrize(
    "text",
    [
        "007\ncafé\nice cream\n",
        f"{BOM}007\r\ncafé\r\nice cream",
        "007\rcafé\rice cream\r",
        "\n007\n\n \t\ncafé\nice cream\n\n",
        f"{BOM}007\r\n{BOM}café\r\nice cream\r\n",
    ],
)
def test_lines_however_they_were_saved(loaded, text):
    assert loaded(text.encode()) == {"007": 1, "café": 1, "ice cream": 1}


def test_only_cr_and_lf_end_a_line(loaded):
    assert loaded("a\u2028b\x0cc\x85d\n".encode()) == {"a\u2028b\x0cc\x85d": 1}


def test_spaces_are_kept_with_a_note_or_trimmed_on_request(wire, feed):
    wire("CMS.INITBYDIM k 1000 4")
    assert "skipped 1 blank; some items begin or end with a space" in feed("a \n\nb\n").stdout
    assert "space" not in feed(" c\t\n", "--trim").stdout
    assert wire("CMS.QUERY", "k", "a ", "a", "c") == [1, 0, 1]


@pytest.mark.parametrize(
    "text",
    [
        TABLE,
        SEMICOLONS,
        TABLE.replace(",", "\t").replace("ë\t", "ë,"),
        BOM + TABLE.replace("\n", "\r\n"),
        TABLE.replace("\n", "\r"),
        TABLE.replace("email", " EMail "),
        TABLE.replace("\n", ",,\n"),
        TABLE.replace("\n3", "\n\n,,\n5\n3"),
        TABLE.replace(",", ", ").replace("ë,  ", "ë, "),
        TABLE.replace("\n3", f"\n{BOM}id,email,zip\n3"),
        TABLE.replace("007,9", '007,"two\nlines"'),
        TABLE.replace("007,9", "007,a|email|b|c|d"),
        "Customers, as of May\n\n" + SEMICOLONS,
        "Email,,\n,,\n" + TABLE,
        "sep=;\n" + SEMICOLONS,
        'Customers\nEMAIL\n007\n"zoë, jr; esq"\nann\nann',
    ],
)
def test_a_csv_however_it_was_saved(loaded, text):
    assert loaded(text.encode(), "--column", "email") == EMAILS


@pytest.mark.parametrize("text", [TABLE, SEMICOLONS])
def test_a_csv_without_a_header(loaded, text):
    assert loaded(text.partition("\n")[2].encode(), "--field", 2) == EMAILS


def test_one_column_may_hold_its_own_name_and_another_delimiter(loaded):
    found = loaded("word\nword\na,b\n", "--column", "word", "--delimiter", ";")
    assert found == {"word": 1, "a,b": 1}


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])
def test_another_encoding_must_be_named(loaded, feed, encoding):
    data = TABLE.encode(encoding)
    assert loaded(data, "--column", "email", "--encoding", encoding) == EMAILS
    assert_fails(feed(data, "--column", "email"), "not utf-8 text", "--encoding", "0 items loaded")


@pytest.mark.parametrize("arguments", [[], ["--column", "café"]])
def test_no_item_is_split_between_reads(loaded, monkeypatch, arguments):
    monkeypatch.setattr(streams, "READ_BYTES", 1)
    found = loaded(f"{BOM}café\r\n日本\r\n日本".encode(), *arguments)
    assert found == ({"日本": 2} if arguments else {"café": 1, "日本": 2})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Title\nid;mail\n1;a\n", "the widest row has 'id', 'mail'"),
        ("email,email\na,b\n", "more than one column"),
        ("name,email\nann,a\nSmith, Bo,b\n", "line 3: the row has 3 cells"),
        ('id,email\n1,"a\n2,b\n', "quote is unbalanced"),
        (f"```csv\n{TABLE}```\n", "Markdown fence"),
        ("id,email\n1,a\0\n", "a NUL"),
        ("id,\x1b[2J\n", "\\x1b[2J"),
    ],
)
def test_a_csv_that_cannot_be_read_gets_its_cause(wire, feed, text, cause):
    wire("PFADD k")
    assert_fails(feed(text, "--column", "email"), "standard input", cause)
    assert wire("PFCOUNT k") == 0


def test_an_empty_file_and_a_footer_are_pointed_out(wire, feed, tmp_path):
    wire("PFADD k")
    (tmp_path / "empty").touch()
    result = feed("id,n\n1,a\n(1 row)\n", tmp_path / "empty", "-", "--column", "id")
    assert f"no item in {tmp_path}/empty; rows with too few cells" in result.stdout
    assert "line 3 of standard input" in result.stdout


def test_repeats_that_a_cuckoo_filter_refuses_are_named_as_such(wire, feed):
    wire("CF.RESERVE k 1000")
    assert_fails(feed("a\n" * 5), "refused 1 item", "repeated")


def test_an_applications_url_works_and_a_mistyped_database_does_not(server, wire, feed):
    wire("PFADD k")
    assert_fails(feed("a\n", url=f"{server.url}/db1"), "a number for db")
    assert feed("b\n", url=f"{server.url}/0?decode_responses=true").exit_code == 0
    assert wire("PFCOUNT k") == 1


def test_a_line_has_a_limit(wire, feed):
    wire("PFADD k")
    assert feed("x" * lines.MAX_LINE + "\n").exit_code == 0
    assert_fails(feed("x" * (lines.MAX_LINE + 1) + "\n"), "longer than 1,048,576")


@pytest.mark.parametrize("value", ["1,5", "inf", "1_000", "12ms"])
def test_a_digest_takes_only_numbers(wire, feed, value):
    wire("TDIGEST.CREATE k")
    assert_fails(feed(f" 1.5\n{value}\n"), f"line 2: '{value}' is not a number")


def test_files_are_read_in_turn_and_a_csv_needs_its_column(loaded, feed, tmp_path):
    (tmp_path / "a.csv").write_text(TABLE)
    (tmp_path / "b.csv").write_text("Email;n\nbo;1\n")
    found = loaded("email\ncy\n", tmp_path / "a.csv", "-", tmp_path / "b.csv", "--column", "email")
    assert found == {**EMAILS, "bo": 1, "cy": 1}
    assert_fails(feed("", tmp_path / "a.csv"), "--column")


def test_a_missing_key_is_told_how_to_be_created(wire, feed):
    assert_fails(feed("a\n", key="my key"), "BF.RESERVE 'my key' 0.01")
    wire("SET k text")
    assert_fails(feed("a\n"), "holds a string")


@pytest.mark.parametrize(
    ("create", "cause"),
    [
        ("BF.RESERVE k 0.000001 5 NONSCALING", "full"),
        ("CF.RESERVE k 8 EXPANSION 0", "full"),
        ("CMS.INITBYDIM k 1 1 CELL_SIZE 1", "overflow"),
    ],
)
def test_a_refused_add_is_a_failure(wire, feed, create, cause):
    wire(create)
    result = feed("".join(f"{number}\n" for number in range(300)))
    info = as_dict(wire("SKETCH.INFO k"))
    taken = info.get("items", info.get("total"))
    assert_fails(result, f"refused {300 - taken} items", cause, f"{taken} items loaded")


def test_the_program_stops_at_the_memory_limit_and_says_how_far_it_got(new_server):
    server = new_server("--maxmemory", "200kb")
    wire = server.wire()
    wire("BF.RESERVE k 0.000000001 20000")
    text = "".join(f"item{number}\n" for number in range(100_000))
    result = run_sketchd("load", "k", "--url", server.url, input=text)
    assert result.returncode == 1
    assert "maxmemory" in result.stderr
    assert f"Stopped with {wire('BF.CARD k'):,} items loaded" in result.stderr


@pytest.mark.parametrize(
    "url",
    [
        "redis://user:hunter2@127.0.0.1:{port}",
        "redis://127.0.0.1:{port}?password=hunter2",
        "ftp://:hunter2@127.0.0.1:{port}",
        "redis://127.0.0.1:hunter2",
    ],
)
def test_a_server_that_cannot_be_reached_is_one_line_without_the_password(feed, url):
    result = feed("a\n", url=url.format(port=free_port()))
    assert_fails(result, "redis://")
    assert "hunter2" not in result.stderr


def test_every_word_of_a_spelling_dictionary_is_found(server, wire, tmp_path):
    if not WORDS.exists():
        unavailable("Debian's wamerican-insane")
    words, path = WORDS.read_bytes().splitlines(), WORDS
    assert len(words) > 600_000
    if not COMPILED:
        words, path = words[::20], tmp_path / "some"
        path.write_bytes(b"\n".join(words))
    wire("BF.RESERVE", "words", 0.001, len(words), "NONSCALING")
    result = run_sketchd("load", "words", path, "--url", server.url)
    assert result.stdout.startswith(f"Loaded {len(words):,} items")
    assert wire("BF.MEXISTS", "words", *words) == [1] * len(words)
    assert sum(wire("BF.MEXISTS", "words", *[word + b"qz" for word in words[:20000]])) <= 40
