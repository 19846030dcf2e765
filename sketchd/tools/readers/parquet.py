"""Reads Parquet, with the `parquet` extra. Only the wanted columns are decoded."""

import io
from collections.abc import Iterator
from typing import Any

import pyarrow
import pyarrow.compute
import pyarrow.parquet
from pyarrow import types

from sketchd.tools.errors import InputError
from sketchd.tools.readers.rows import Reading, Rows, place_of

_BATCH_ROWS = 4096
_BUFFER_BYTES = 1 << 20  # without a buffer, a row group's whole column is read at once


def read(stream: io.BufferedIOBase, reading: Reading) -> Iterator[Rows]:
    if not stream.seekable():
        raise InputError("Parquet is read from its end, so it has to be a file and not a pipe")
    try:
        file = pyarrow.parquet.ParquetFile(stream, buffer_size=_BUFFER_BYTES, pre_buffer=False)
        known = list(_leaves(file.schema_arrow))
        names = [".".join(path) for path in known]
        paths = [known[place_of(name, names)] for name in reading.names]
        wanted = list({".".join(path) for path in paths})
        row = 1
        for group in range(file.num_row_groups):  # one reader for all would keep their buffers
            for batch in file.iter_batches(_BATCH_ROWS, [group], wanted, use_threads=False):
                columns = [_cells(_column(batch, path), ".".join(path)) for path in paths]
                yield Rows(range(row, row + batch.num_rows), columns)
                row += batch.num_rows
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"it cannot be read as Parquet ({str(error).strip()})") from None


def _leaves(fields: Any) -> Iterator[tuple[str, ...]]:
    for field in fields:
        if types.is_struct(field.type):
            yield from ((field.name, *path) for path in _leaves(field.type))
        else:
            yield (field.name,)


def _column(batch: Any, path: tuple[str, ...]) -> Any:
    column = batch.column(path[0])
    for name in path[1:]:
        column = pyarrow.compute.struct_field(column, [column.type.get_field_index(name)])
    return column


def _cells(column: Any, name: str) -> list[bytes]:
    """Spelled as a CSV of the same table would have them."""
    if types.is_dictionary(column.type):
        column = column.dictionary_decode()
    kind = column.type
    if types.is_nested(kind):
        raise InputError(f"column {name!r} holds lists or maps, not one value in each row")
    if isinstance(kind, pyarrow.BaseExtensionType):  # such as a UUID
        return [b"" if it is None else str(it).encode() for it in column.to_pylist()]
    if types.is_timestamp(kind):  # in UTC, which takes no table of zones
        column = column.cast(pyarrow.timestamp(kind.unit))
    if "binary" not in str(kind):
        column = column.cast(pyarrow.large_string())
    cells: list[bytes] = column.cast(pyarrow.large_binary()).fill_null(b"").to_pylist()
    if types.is_floating(kind):  # Arrow gives a long id an exponent
        return [repr(float(it)).removesuffix(".0").encode() if b"e" in it else it for it in cells]
    return cells
