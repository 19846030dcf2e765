import csv
import io

from hypothesis import given
from hypothesis import strategies as st

from sketchd.tools.readers import columns, lines
from sketchd.tools.readers.remarks import Remarks
from sketchd.tools.readers.rows import Reading


@given(
    st.lists(st.tuples(*[st.text('a0é ,;"\r\n', max_size=3)] * 2), max_size=10),
    st.sampled_from(",;\t"),
    st.integers(0, 150),
    st.integers(1, 200),
)
def test_columns_come_back_as_they_were_written(odd_rows, delimiter, plain_rows, size):
    rows = [(str(number), f"0{number}") for number in range(plain_rows)] + odd_rows
    written = io.StringIO()
    csv.writer(written, delimiter=delimiter).writerows([("id", "name"), *rows])
    data = written.getvalue().encode()
    text = lines.blocks(
        (data[at : at + size] for at in range(0, len(data), size)), "utf-8", Remarks()
    )
    batches = columns.read(text, Reading(("name", "id"), quotes=True), Remarks())
    found = [row for batch in batches for row in zip(*batch.columns, strict=True)]
    assert found == [(name.encode(), number.encode()) for number, name in rows]
