"""Readers of the field's formats, one a module. See docs/guides/contributing.md to add one."""

from functools import cache
from importlib import import_module
from typing import Protocol, cast

from storeywatch.records.trace import Trace

HEAD_BYTES = 4096
"""How much of a file `recognises` is shown."""

_MODULES = (
    "tdms",
    "miniseed",
    "seed",
    "uff",
    "cosmos",
    "geonet",
    "csmip",
    "smc",
    "at2",
    "esm",
    "lvm",
    "mat",
    "hdf5",
    "parquet",
    "npy",
    "obspy_formats",
)
"""In the order in which they are tried. The last takes any binary file, so it stays last."""


class Format(Protocol):
    """What each module has. It may also have these:

    - `blocks(stream)`, which yields the traces a stretch at a time, so that a long file is never
      held whole;
    - `unpacked_size(data)`, in bytes, if the format is compressed within;
    - `sample_count(data)`, from its headers, if a small file can hold very many.
    """

    NAME: str

    def recognises(self, head: bytes) -> bool: ...

    def read(self, data: bytes) -> list[Trace]: ...


@cache
def formats() -> tuple[Format, ...]:
    return tuple(cast(Format, import_module(f"{__name__}.{name}")) for name in _MODULES)


def known_formats() -> str:
    names = ["tables (CSV, TSV, xlsx, xls, ods)", *(each.NAME for each in formats())]
    return f"The known formats are {', '.join(names)}; each may be gzipped or in a zip"
