"""Draws each kind of answer, from the object that `sketchd show --json` prints."""

from collections.abc import Callable, Sequence

from rich.filesize import decimal
from rich.text import Text

from sketchd.cli.canvas import COLOUR, Canvas
from sketchd.sketches.answers import FORMS, Form
from sketchd.tools.show.forms import Fields
from sketchd.tools.wording import counted, date, duration, percent, reals

MOST_ITEMS = 100

_FEWEST_ITEMS = 3
_LONGEST_BAR = 48
_SHORTEST_BAR = 4
_ROOM_FOR_ITEM = 20
_CHART_ROWS = 4
_TINY = 1e-6
_GAP = "  "
_COUNTED = {
    Form.DISTINCT: "Distinct items",
    Form.TOP: "Total",
    Form.QUANTILES: "Values",
    Form.FREQUENCIES: "Total",
    Form.FILTER: "Items",
}


def draw(answer: Fields, width: int, ascii_only: bool, height: int | None = None) -> list[Text]:
    """Given a height, a Top-K lists fewer items to stay within it."""
    canvas = Canvas(width, ascii_only)
    _heading(canvas, answer)
    form = FORMS.get(answer["type"])
    if form is None:
        canvas.say(_in_place_of_answer(answer))
        return canvas.lines
    _PICTURES[form](canvas, answer)
    if "course" in answer:
        _course(canvas, answer, form)
    if height is not None and len(canvas.lines) > height and "top" in answer:
        listed = answer.get("listed", min(len(answer["top"]), MOST_ITEMS))
        fewer = max(_FEWEST_ITEMS, listed - (len(canvas.lines) - height))
        if fewer < listed:
            return draw({**answer, "listed": fewer}, width, ascii_only, height)
    return canvas.lines


def _heading(canvas: Canvas, answer: Fields) -> None:
    facts = [answer["type"], decimal(answer["memory"])] if answer["type"] else []
    if answer.get("window"):
        whole = f"{duration(answer['window'])} in {counted(answer['slices'], 'slice')}"
        facts.insert(1, f"last {duration(answer['last'])} of {whole}" if answer["last"] else whole)
    about = ", ".join([*facts, f"at {date(answer['time'])[-8:]} UTC"])
    key = Text(canvas.fitted(answer["key"], canvas.width), "bold")
    # Letters that are written leftwards would take the numbers after them along.
    if key.plain.isascii() and len(key.plain + _GAP + about) <= canvas.width:
        canvas.line(key, _GAP, (about, "dim"))
    else:
        canvas.line(key)
        canvas.say(about, "dim")
    if answer.get("trouble"):
        canvas.say(f"Trouble: {answer['trouble']}", "red")
    canvas.line()


def _in_place_of_answer(answer: Fields) -> str:
    if "error" in answer:
        return f"Waiting: {answer['error']}"
    if "missing_bytes" in answer:
        return f"No answer until {decimal(answer['missing_bytes'])} more have been loaded."
    return "This version of sketchd cannot draw that type."


def _aligned(cells: Sequence[str]) -> list[str]:
    width = max(map(len, cells))
    return [cell.rjust(width) for cell in cells]


def _shares(counts: list[int], total: int) -> list[str]:
    return _aligned(["<0.1%" if 0 < 1000 * it < total else f"{it / total:.1%}" for it in counts])


def _bar_cells(room: int, longest: int = _LONGEST_BAR) -> int:
    return min(room, longest) if room >= _SHORTEST_BAR else 0


def _distinct(canvas: Canvas, answer: Fields) -> None:
    canvas.say(counted(answer["count"], "distinct item"), f"bold {COLOUR}")
    if answer["low"] < answer["high"]:
        confidence = percent(answer["confidence"])
        canvas.say(f"From {answer['low']:,} to {answer['high']:,}, with {confidence} confidence.")


def _frequencies(canvas: Canvas, answer: Fields) -> None:
    canvas.say(f"{answer['total']:,} counted in all", f"bold {COLOUR}")
    if answer["total"]:
        canvas.say(
            f"An item's count is never too low, and at most {answer['overcount']:,} too high, "
            f"with {percent(min(answer['confidence'], 0.999))} confidence."
        )


def _filter(canvas: Canvas, answer: Fields) -> None:
    if answer["capacity"]:
        fill = f"{answer['fill']:,.0%} full"
        cells = _bar_cells(canvas.width - len(_GAP + fill))
        bar = canvas.bar(answer["fill"], cells, 1, "red" if answer["trouble"] else COLOUR)
        canvas.line(bar, _GAP if cells else "", (fill, "bold"))
        items, room = counted(answer["items"], "item"), f"{answer['capacity']:,}"
        layers = f", in {answer['layers']:,} layers" if answer["layers"] > 1 else ""
        if answer["window"]:
            canvas.say(f"{items}. The bar is the fullest slice's, which has room for {room}.")
        else:
            canvas.say(f"{items}, of a capacity of {room}{layers}.")
        target = answer["target_error"]
        wanted = "" if target is None else f"; the target is {percent(target)}"
        error = answer["current_error"]
        passing = f"Under {percent(_TINY)}" if 0 < error < _TINY else percent(error)
        canvas.say(f"{passing} of absent items pass{wanted}.")
    if answer.get("trusted"):
        canvas.say("Trusted: it turns absent keys away.", "green")
    elif "trusted" in answer:
        canvas.say("Untrusted: it says maybe to every key.", "red")
    if answer.get("rebuilding"):
        canvas.say("A rebuild is under way.")


def _top(canvas: Canvas, answer: Fields) -> None:
    rows = answer["top"][: answer.get("listed", MOST_ITEMS)]
    if not rows:
        canvas.say("Nothing has been counted.")
        return
    highest = max(1, rows[0]["high"])
    total = max(highest, answer["total"])
    is_exact = all(row["low"] == row["high"] for row in rows)
    columns = [(_aligned([f"{row['high']:,}" for row in rows]), "bold")]
    if not is_exact:
        to = canvas.sign("–", "-")
        lows = [f"{row['low']:,} {to}" if row["low"] < row["high"] else "" for row in rows]
        columns.insert(0, (_aligned(lows), ""))
    taken = sum(len(cells[0]) + 1 for cells, _ in columns) + 1
    shares = _shares([row["high"] for row in rows], total)
    if canvas.width - taken - len(shares[0]) >= 2 * _ROOM_FOR_ITEM:
        columns.append(([f" {share}" for share in shares], "dim"))
        taken += len(shares[0]) + 2
    cells = _bar_cells(min(canvas.width - taken - _ROOM_FOR_ITEM, canvas.width // 3))
    room = max(1, canvas.width - taken - cells - bool(cells))
    # The item comes last, where a terminal's own idea of its width or direction moves nothing.
    for at, row in enumerate(rows):
        bar = canvas.bar(row["low"] / highest, cells, row["high"] / highest) if cells else ""
        figures = [(f"{column[at]} ", style) for column, style in columns]
        canvas.line(bar, " " * bool(cells), *figures, " ", canvas.fitted(row["item"], room))
    unlisted = len(answer["top"]) - len(rows)
    more = f"And {unlisted:,} more. " if unlisted else ""
    bounds = "These counts are exact" if is_exact else "Each true count is within its range"
    canvas.say(f"{more}{answer['total']:,} counted in all. {bounds}.", "dim")


def _quantiles(canvas: Canvas, answer: Fields) -> None:
    if not answer["count"]:
        canvas.say("There are no values.")
        return
    _histogram(canvas, answer["histogram"], answer["count"])
    canvas.line()
    figures = {"min": answer["min"], **answer["percentiles"], "max": answer["max"]}
    line = Text()
    for name, value in zip(figures, reals(list(figures.values())), strict=True):
        if line and len(line) + len(f"{name} {value}") > canvas.width:
            canvas.line(line)
            line = Text()
        line += Text.assemble((f"{name} ", "dim"), (value, "bold"), _GAP)
    canvas.line(line)
    mean = "" if answer["mean"] is None else f", with a mean of {reals([answer['mean']])[0]}"
    error = answer["rank_error"]
    bounds = f" Ranks are estimates, to about {percent(error)}." if error else ""
    if answer["relative_error"]:
        bounds = f" Each percentile is within {percent(answer['relative_error'])}."
    canvas.say(f"{counted(answer['count'], 'value')}{mean}.{bounds}", "dim")


def _histogram(canvas: Canvas, bins: list[Fields], total: int) -> None:
    edges = reals([bins[0]["from"], *(each["to"] for each in bins)], apart=True)
    to = canvas.sign(" – ", " to ")
    ranges = list(map(to.join, zip(_aligned(edges[:-1]), _aligned(edges[1:]), strict=True)))
    if edges[0] == edges[-1]:
        ranges = edges[:1]
    counts = _aligned([f"{each['count']:,}" for each in bins])
    shares = _shares([each["count"] for each in bins], total)
    room = canvas.width - len(ranges[0] + counts[0]) - 2 * len(_GAP)
    has_shares = room >= 3 * len(shares[0])
    cells = _bar_cells(room - has_shares * len(_GAP + shares[0]))
    highest = max(each["count"] for each in bins)
    for each, label, count, share in zip(bins, ranges, counts, shares, strict=True):
        bar = Text.assemble(canvas.bar(each["count"] / highest, cells), _GAP) if cells else ""
        canvas.line(label, _GAP, bar, count, (_GAP + share if has_shares else "", "dim"))


def _course(canvas: Canvas, answer: Fields, form: Form) -> None:
    slices = answer["course"]
    name, about = ("p99", "p99") if form is Form.QUANTILES else ("count", _COUNTED[form])
    values = [each[name] if each["count"] else None for each in slices]
    known = [value for value in values if value is not None]
    if not known:
        return
    bottom, top = min(0, *known), max(0, *known)
    ends = [f"{top:,}", "0"] if name == "count" else reals([top, bottom])
    labels = _aligned([ends[0], *[""] * (_CHART_ROWS - 2), ends[1]])
    margin = len(labels[0]) + 2
    columns, size = canvas.columns(values, canvas.width - margin)
    step = duration(answer["window"] / answer["slices"])
    canvas.line()
    canvas.say(f"{about} in each {step}" + (f"; the highest of every {size:,}" * (size > 1)))
    # Halves, as the whole range can overflow.
    span = top / 2 - bottom / 2 or 1
    shares = [None if value is None else (value / 2 - bottom / 2) / span for value in columns]
    canvas.chart(shares, labels, "magenta")
    start, now = date(slices[0]["start"]), date(slices[-1]["start"])
    since = f"{start[-8:] if start[:-8] == now[:-8] else start[:-3]} UTC"
    axis = since + " now".rjust(len(columns) - len(since) - (columns[-1] is None and size == 1))
    canvas.line(" " * min(margin, max(0, canvas.width - len(axis))), (axis, "dim"))


_PICTURES: dict[Form, Callable[[Canvas, Fields], None]] = {
    Form.DISTINCT: _distinct,
    Form.TOP: _top,
    Form.QUANTILES: _quantiles,
    Form.FREQUENCIES: _frequencies,
    Form.FILTER: _filter,
}
