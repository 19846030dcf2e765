"""The differences that docs/differences.md lists, each as narrowly as it can be recognised."""

import re
from typing import NamedTuple


class Known(NamedTuple):
    """The patterns match from the start of the request, in upper case, and of each reply."""

    line: str  # how its row of docs/differences.md begins
    request: str
    ours: str
    theirs: str
    step: str = ""  # for a difference that an earlier request of the step brings about


_WRONG_TYPE = "-WRONGTYPE"
_ARITY = "-ERR wrong number of arguments"
_ABOUT_THE_KEY = r"-WRONGTYPE|-.*(item exists|key already exists|key does not exist|not found)"
_ABOUT_A_WORD = f"(?!{_ABOUT_THE_KEY})-"
_UNKNOWN = r"-.*([Uu]nknown argument|wrong keyword|keyword expected)"
_WITH_OPTIONS = r"[BC]F\.(RESERVE|INSERT)|TDIGEST\.MERGE|TOPK\.LIST"
_CHUNKS = r"[BC]F\.(SCANDUMP|LOADCHUNK)"
_ITEMS = r"\*\[(_|\$[^,]*)(, (_|\$[^,]*))*\]$"
_BAD_AMOUNT = "-TopK: increment must be"
_HYPERLOGLOG = r"(\*\[.*)?\$HYLL"
_ONLY_WE_RUN = r"\*\[", r"_|\*-1"
_WRITE = r"\w+\.(RESERVE|M?ADD|INSERT|DEL|COMPACT|LOADCHUNK|INITBY|INCRBY|MERGE|CREATE|RESET)"
_TOUCHING = r"UNWATCH; WATCH (\S+) (\S+); {}[^;]* (\1|\2)\b"

KNOWN = [
    Known(
        "Looking an item up in a key that is no filter",
        r"[BC]F\.M?EXISTS|CF\.COUNT",
        _WRONG_TYPE,
        r"(\*\[)?(:0|#f)",
    ),
    Known("`CF.DEL` or `CF.COMPACT`", r"CF\.(DEL|COMPACT)", _WRONG_TYPE, "-.*[Nn]ot found"),
    Known("`BF.MADD` or `BF.INSERT` when", r"BF\.(MADD|INSERT)", ".*is full.", r".*is full\]$"),
    Known("When a filter is full", r"BF\.(M?ADD|INSERT)", ".*is full", r"(\*\[)?[:#]"),
    Known("When a filter is full", r"BF\.(M?ADD|INSERT)", r"(\*\[)?[:#]", ".*is full"),
    Known("When a filter is full", r"CF\.ADD", "[:#]", "-Filter is full"),
    Known("When a filter is full", r"CF\.ADD", "-Filter is full", "[:#]"),
    Known("When a filter is full", r"BF\.DEBUG", r"\*\[\$size", r"\*\[\$size"),
    Known("One item added to a cuckoo filter", r"CF\.ADD ", "-ERR too many copies", "[:#]|-Filter"),
    Known("A negative `CMS.INCRBY`", r"CMS\.INCRBY .* -\d", r"\*", "-CMS: Number cannot be neg"),
    Known("A `CMS.INCRBY` that overflows", r"CMS\.INCRBY", r"\*", r"\*.*INCRBY overflow"),
    Known("`CMS.INITBYPROB key ε δ`", r"CMS\.INITBYPROB .* 0\.9{9}", r"\+OK", "-CMS: invalid init"),
    Known("Top-K's algorithm", r"TOPK\.(ADD|INCRBY)", _ITEMS, _ITEMS),
    Known("Top-K's algorithm", r"TOPK\.LIST", r"\*", r"\*"),
    Known("`TOPK.INCRBY`", r"TOPK\.INCRBY .* \d{6,}$", _ITEMS, rf"\*.*{_BAD_AMOUNT}"),
    Known("A bad `TOPK.INCRBY` amount", r"TOPK\.INCRBY", "-TopK: (incr|the total)", r"\*.*-TopK"),
    Known("`CF.SCANDUMP` of an empty filter", r"CF\.SCANDUMP \S+ 0$", r"\*\[:1,", r"\*\[:0,"),
    Known("An iterator that no dump has reached", _CHUNKS, "-STALECURSOR", r"\*"),
    Known("A malformed or negative iterator", _CHUNKS, "-ERR invalid iterator", ""),
    Known("A chunk for a filter that is whole", _CHUNKS, "-ERR the filter is complete", ""),
    Known("A Count-Min Sketch's depth", r"CMS\.INITBYDIM", "-ERR the depth must be", r"\+OK"),
    Known("A t-digest's compression", "TDIGEST", "-.*compression must be from 1 to", r"\+OK"),
    Known("The TTL of `TDIGEST.MERGE`", "PERSIST", ":1", ":0", r".*TDIGEST\.MERGE"),
    Known("An unknown option", _WITH_OPTIONS, _UNKNOWN, ""),
    Known("An option with no value", r"BF\.INSERT|CF\.RESERVE", "-Bad|-Couldn't parse", _ARITY),
    Known("An option that is given twice", r"CF\.RESERVE .* ([A-Z]{9,}) .* \1 ", "", ""),
    Known("An option that is given twice", r"TDIGEST\.CREATE .*(COMPRESSION).*\1", "", _ARITY),
    Known("An option that is given twice", r"BF\.RESERVE .*(EXPANSION).*\1", "", _ARITY),
    Known("A request with two faults", r"BF\.RESERVE", "-ERR .*expansion", "-Nonscaling"),
    Known("A chunk for a filter that is whole", r"BF\.LOADCHUNK \S+ 1 ''$", "-ERR item", r"\+OK"),
    Known("Estimates", r"CMS\.MERGE", r"\+OK", "-CMS: MERGE overflow"),
    Known("Estimates", r"CMS\.MERGE", "-CMS: MERGE overflow", r"\+OK"),
    Known("`WAIT` with a timeout", r"WAIT \S+ \d{19}$", ":", "-ERR timeout is out of range"),
    Known("Too many or too few words", r"CMS\.INITBY|TOPK\.RESERVE", _UNKNOWN, _ARITY),
    Known("Too many or too few words", r"CMS\.INITBY|TOPK\.RESERVE", r"\+QUEUED", _ARITY),
    Known("Too many or too few words", r"[BC]F\.DEBUG|CF\.COMPACT", _ARITY, r"\+QUEUED"),
    Known("A real number in hexadecimal", r"\w+\..* 0X10\b", "-.*(pars|[Bb]ad|invalid)", ""),
    Known(
        "A real number that no double holds",
        r"TDIGEST.* 1E-?400\b",
        "",
        "-ERR T-Digest: error parsing",
    ),
    Known("A request with two faults", r"\w+\.", _ABOUT_THE_KEY, _ABOUT_A_WORD),
    Known("A request with two faults", r"\w+\.", _ABOUT_A_WORD, _ABOUT_THE_KEY),
    Known("`COPY` of a sketch", "COPY", ":1", "-ERR not supported for this module key"),
    Known("`PFCOUNT`", "GET|SET|MGET", _HYPERLOGLOG, _HYPERLOGLOG),
    Known("`PFCOUNT`", "EXEC$", *_ONLY_WE_RUN, _TOUCHING.format("PFCOUNT")),
    Known(
        "A sketch's write that changes nothing", "EXEC$", *_ONLY_WE_RUN, _TOUCHING.format(_WRITE)
    ),
    Known("`SET … IFDEQ`", "SET .* IFDEQ ", "-ERR syntax error", ""),
    Known("`SCAN`", r"SCAN (?!0 .*COUNT \d{3})", r"\*", r"\*"),
    Known("`SCAN`", r"SCAN (?!\d+( |$))", "-ERR invalid cursor", r"\*"),
    Known("A key pattern after", r"ACL SETUSER .*ALLKEYS ~", r"\+OK", "-.*Adding a pattern after"),
    Known("`EXEC` with arguments", "EXEC ", _ARITY, "-EXECABORT"),
    Known("`READONLY`, `READWRITE`", "READ(ONLY|WRITE)$", r"\+OK", "-ERR This instance has"),
    Known("`CLUSTER HELP`", "CLUSTER HELP$", r"\*", "-ERR This instance has"),
    Known("A NUL in a client's name", r"(CLIENT SET|HELLO).*\x00", ".*-ERR .*cannot contain", ""),
]


def _text(words):
    return " ".join(word or "''" for word in words).upper()


def explain(step, words, ours, theirs):
    """The line that lists this difference, or None."""
    texts = _text(words), str(ours), str(theirs), "; ".join(map(_text, step.requests))
    for known in KNOWN:
        if all(re.match(it, text, re.DOTALL) for it, text in zip(known[1:], texts, strict=True)):
            return known.line
    return None


def parts_unseen(reply):
    """After an overflow the counts differ, even where the replies have one shape."""
    return reply.is_nested and ("-", "CMS: INCRBY overflow") in reply.value
