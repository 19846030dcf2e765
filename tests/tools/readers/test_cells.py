import csv
import io

from hypothesis import given, settings
from hypothesis import strategies as st

from sketchd.tools.readers import cells


@settings(max_examples=1000)
@given(st.text('a,§ "\r\n', max_size=12), st.sampled_from(",§"), st.booleans(), st.booleans())
def test_any_text_is_read_as_the_csv_module_reads_it(text, delimiter, quotes, spaced):
    scanner = cells.Scanner(delimiter.encode(), 13, [0, 1], [], quotes, spaced, b"")
    assert scanner.scan(text.encode(), 1, True) == len(text.encode())
    reader = csv.reader(
        io.StringIO(text, newline=""),
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE,
        skipinitialspace=spaced,
        strict=True,
    )
    found = zip(scanner.lines, *scanner.columns, strict=True)
    strays = [line for line, fault, _ in scanner.faults if fault == cells.STRAY_QUOTE]
    line = 1
    try:
        for row in reader:
            assert next(found) == (line, *map(str.encode, [*row, "", ""][:2]))
            line = reader.line_num + 1
    except csv.Error:
        assert strays[0] == line
    else:
        assert not strays and next(found, None) is None
