"""`sketchd load`: feeds sketches from lines, tables, JSON or logs, by group and period."""

import codecs
import re
from collections.abc import Iterator
from time import monotonic

import click

from sketchd.cli.terminal import one_line_errors, progress, url_option
from sketchd.tools.client import connect
from sketchd.tools.errors import ToolError
from sketchd.tools.load import times
from sketchd.tools.load.loader import Job, Loader
from sketchd.tools.load.targets import DEFAULT_MAX_KEYS, REMEMBERED, Targets
from sketchd.tools.readers.files import FORMATS, Files
from sketchd.tools.readers.remarks import Remarks
from sketchd.tools.readers.rows import Reading
from sketchd.tools.wording import counted, shown

_LONGEST_NOTE = 500


def _destination(job: Job, targets: Targets) -> str:
    if not job.is_split():
        return shown(job.key)
    keys = f"over {REMEMBERED:,} keys" if targets.has_forgotten else counted(len(targets), "key")
    return f"{keys} under {shown(job.key)} ({targets.created:,} new)"


def _notes(job: Job, targets: Targets, remarks: Remarks) -> Iterator[str]:
    """What was left out, and what the user may not have meant."""
    if remarks.blank:
        yield f"skipped {counted(remarks.blank, 'blank')}"
    for why, count in (+remarks.skipped).items():
        yield f"skipped {counted(count, 'row')} {why}"
    if remarks.empty:
        yield f"found no item in {shown(', '.join(remarks.empty), _LONGEST_NOTE)}"
    for what, examples in remarks.oddities.items():
        places = ", ".join(example.place for example in examples[:3])
        yield f"{what} ({shown(places, _LONGEST_NOTE)}{', ...' if examples[3:] else ''})"
    if remarks.padded:
        yield "some items begin or end with a space, which --trim would remove"
    if job.time is not None and not job.per and len(targets) and not targets.has_window:
        yield "--time placed nothing, as there is no window and no --per"
    if remarks.bad_count:
        yield f"skipped {counted(remarks.bad_count, 'bad row')}"


def _check_encoding(context: object, option: object, name: str) -> str:
    try:
        "".encode(name)
        codecs.getincrementaldecoder(name)
    except LookupError:
        raise click.BadParameter(f"{name!r} is not a text encoding.") from None
    return name


def _check_text(context: object, option: object, text: str | None) -> str | None:
    if text and re.search(r"[\ud800-\udfff]", text):
        raise click.BadParameter("give it in UTF-8, whatever the input's encoding.")
    return text


def _check_delimiter(context: object, option: object, text: str | None) -> str | None:
    text = "\t" if text in ("tab", "\\t") else _check_text(context, option, text)
    if text is not None and (len(text) != 1 or text in '"\r\n'):
        raise click.BadParameter("give one character, or 'tab'.")
    return text


def _check_regex(context: object, option: object, text: str | None) -> re.Pattern[str] | None:
    try:
        pattern = None if text is None else re.compile(text)
    except (re.error, OverflowError, RecursionError) as error:
        raise click.BadParameter(f"{shown(str(error))}.") from None
    if pattern and not pattern.groupindex:
        raise click.BadParameter("give it a named group, as in 'user=(?P<user>\\w+)'.")
    return pattern


def _check_time_format(context: object, option: object, layout: str | None) -> str | None:
    try:
        if layout is not None:
            times.check_layout(layout)
    except ValueError as error:
        raise click.BadParameter(f"{error}.") from None
    return layout


def _check_together(job: Job, reading: Reading) -> None:
    is_csv = not reading.pattern and reading.format in (None, "csv", "tsv")
    are_numbers = all(re.fullmatch("[1-9][0-9]{0,8}", name) for name in reading.names)
    conflicts = {
        "--per and --time-format need --time.": (job.per or job.time_format) and job.time is None,
        "--regex, --by, --time and --weight need --column, to name the item.": (
            job.column is None and (reading.names or reading.pattern)
        ),
        "--regex reads lines, so it takes no other --format.": (
            reading.pattern and reading.format not in (None, "lines")
        ),
        "--format lines has no columns; --regex can give it some.": (
            reading.format == "lines" and reading.names and not reading.pattern
        ),
        "--field and --delimiter are for CSV and TSV.": (
            (reading.numbered or (reading.delimiter and reading.format != "w3c")) and not is_csv
        ),
        "With --field, give --by, --time and --weight as cells' numbers too.": (
            reading.numbered and not are_numbers
        ),
    }
    for message, applies in conflicts.items():
        if applies:
            raise click.UsageError(message)


@click.command()
@click.argument("key")
@click.argument(
    "files",
    nargs=-1,
    type=click.Path(exists=True, dir_okay=False, allow_dash=True),
    metavar="[FILE]...",
)
@click.option(
    "--format",
    type=click.Choice(FORMATS),
    help="Of the input.  [default: lines; with --column, by the suffix, or else CSV]",
)
@click.option("--column", metavar="NAME", help="Load this column. JSON takes user.id.")
@click.option(
    "--field",
    type=click.IntRange(1),
    metavar="N",
    help="Read CSV that has no header, and load each row's Nth cell.",
)
@click.option(
    "--regex",
    callback=_check_regex,
    metavar="PATTERN",
    help="Search each line. Named groups are the columns.",
)
@click.option(
    "--by",
    multiple=True,
    metavar="NAME",
    help="One sketch for each value of this column, at KEY:value. May be repeated.",
)
@click.option("--time", metavar="NAME", help="The column with each event's time.")
@click.option(
    "--time-format",
    callback=_check_time_format,
    metavar="FORMAT",
    help="A strptime format, unix, unix-ms, unix-us or unix-ns.  "
    "[default: ISO 8601, an access log's, or Unix seconds or milliseconds]",
)
@click.option(
    "--per",
    type=click.Choice(list(times.PERIODS)),
    help="One sketch for each UTC period, as at KEY:2026-03-02.",
)
@click.option("--weight", metavar="NAME", help="The column that says how much the item counts.")
@click.option(
    "--max-keys",
    type=click.IntRange(0),
    default=DEFAULT_MAX_KEYS,
    show_default=True,
    metavar="N",
    help="Stop rather than create more keys than this.",
)
@click.option(
    "--delimiter",
    callback=_check_delimiter,
    metavar="CHAR",
    help="Between a CSV's cells.  [default: comma, semicolon, tab or |, as the file has it]",
)
@click.option("--quotes", type=click.Choice(["yes", "no"]), help="Whether quotes enclose a cell.")
@click.option(
    "--comment",
    default="",
    callback=_check_text,
    metavar="PREFIX",
    help="Skip the lines that begin so.",
)
@click.option(
    "--encoding",
    default="utf-8",
    show_default=True,
    callback=_check_encoding,
    metavar="NAME",
    help="Of the input. Items are sent as UTF-8.",
)
@click.option("--trim", is_flag=True, help="Remove spaces and tabs around each item and group.")
@click.option("--skip-bad", is_flag=True, help="Go on past rows that cannot be read.")
@url_option
@one_line_errors()
def main(
    key: str,
    files: tuple[str, ...],
    format: str | None,
    column: str | None,
    field: int | None,
    regex: re.Pattern[str] | None,
    by: tuple[str, ...],
    time: str | None,
    time_format: str | None,
    per: str | None,
    weight: str | None,
    max_keys: int,
    delimiter: str | None,
    quotes: str | None,
    comment: str,
    encoding: str,
    trim: bool,
    skip_bad: bool,
    url: str,
) -> None:
    """Feed the sketch at KEY with the lines, or a column, of each FILE or standard input.

    Files named .gz, .bz2, .xz or .zst are decompressed. A missing key is made by its template or,
    for --by and --per, like the sketch at KEY.
    """
    started = monotonic()
    if column is not None and field:
        raise click.UsageError("Give --column or --field, not both.")
    if field:
        column = str(field)
    elif column is None and regex and len(regex.groupindex) == 1:
        [column] = regex.groupindex
    job = Job(key, column, by, time, weight, per, time_format, trim, max_keys)
    reading = Reading(
        names=job.names(),
        numbered=bool(field),
        time=job.time_index(),
        format=format,
        pattern=regex,
        delimiter=delimiter,
        quotes=None if quotes is None else quotes == "yes",
        comment=comment,
        encoding=encoding,
    )
    _check_together(job, reading)
    remarks = Remarks(skip_bad)
    source = Files(files or ("-",), reading, remarks)
    loader = Loader(connect(url), job, remarks)
    try:
        with progress("Loading", source.size()) as advance:
            loader.load(source, advance)
    except ToolError as error:
        raise ToolError(f"{error}. Stopped with {counted(loader.loaded, 'item')} loaded.") from None
    summary = (
        f"Loaded {counted(loader.loaded, 'item')} into {_destination(job, loader.targets)} "
        f"in {monotonic() - started:.1f} s"
    )
    click.echo("; ".join([summary, *_notes(job, loader.targets, remarks)]) + ".")
    for example in remarks.bad_rows:
        click.echo("  " + shown(f"{example.place}: {example.detail}", 2 * _LONGEST_NOTE))
