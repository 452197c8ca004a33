"""Parquet files."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet

from ifthen.errors import InputError
from ifthen.formats.files import encoding_of
from ifthen.formats.tables.frames import from_arrow
from ifthen.formats.tables.sheet import Sheet


def read(data: bytes, path: Path) -> Sheet:
    try:
        table = pyarrow.parquet.ParquetFile(pa.BufferReader(data)).read()
    except (pa.ArrowException, OSError) as error:
        if data and not data.startswith(b"PAR1"):
            encoding_of(data, path)  # which refuses any other binary file by its kind
        raise InputError(f"Cannot read {path} as Parquet: {error}") from None
    return from_arrow(table, path)
