"""Parquet, through pyarrow: its columns of numbers, and of dates or their text."""

import io
from typing import Any

import numpy as np

from storeywatch.records.formats.arrays import ZONED, traces_of
from storeywatch.records.formats.library import library_errors
from storeywatch.records.tables.stamps import StampColumn
from storeywatch.records.tables.times import time_heading
from storeywatch.records.trace import Trace

NAME = "Parquet"


def recognises(head: bytes) -> bool:
    return head.startswith(b"PAR1")


def sample_count(data: bytes) -> int:
    with library_errors("Parquet", "parquet"):
        metadata = _opened(data).metadata
        return int(metadata.num_rows * metadata.num_columns)


def unpacked_size(data: bytes) -> int:
    with library_errors("Parquet", "parquet"):
        metadata = _opened(data).metadata
        return sum(metadata.row_group(n).total_byte_size for n in range(metadata.num_row_groups))


def read(data: bytes) -> list[Trace]:
    variables: dict[str, Any] = {}
    with library_errors("Parquet", "parquet"):
        from pyarrow import types

        for field in _opened(data).schema_arrow:
            name, kind = field.name, field.type
            if types.is_timestamp(kind):
                variables[name + ZONED * bool(kind.tz)] = _column(data, name).to_numpy(
                    zero_copy_only=False
                )
            elif types.is_duration(kind):
                variables["time (s)"] = _column(data, name).to_numpy(
                    zero_copy_only=False
                ) / np.timedelta64(1, "s")
            elif name.startswith("__index_level_"):  # pandas' row numbers
                continue
            elif types.is_integer(kind) or types.is_floating(kind) or types.is_decimal(kind):
                variables[name] = np.asarray(
                    _column(data, name).to_numpy(zero_copy_only=False), np.float64
                )
            elif (types.is_string(kind) or types.is_large_string(kind)) and time_heading(name):
                variables |= _stamps(name, _column(data, name, read_dictionary=[name]))
    return traces_of(variables, ordered=True)


def _opened(data: bytes, **options: Any) -> Any:
    from pyarrow.parquet import ParquetFile

    return ParquetFile(io.BytesIO(data), **options)


def _column(data: bytes, name: str, **options: Any) -> Any:
    return _opened(data, **options).read([name], use_threads=False).column(0).combine_chunks()


def _stamps(name: str, column: Any) -> dict[str, Any]:
    """Each distinct text is read once, as a small file may repeat a long one without end."""
    stamps, texts = StampColumn(), column.dictionary.to_pylist()
    stamps.extend(texts, range(1, len(texts) + 1))
    seconds = stamps.take()[column.indices.to_numpy()]
    if not stamps.is_local:
        return {"time (s)": seconds}
    return {name: (seconds * 1e6).round().astype("datetime64[us]")}
