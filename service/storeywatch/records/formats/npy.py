"""NumPy's .npy, and .npz, which is a zip of them. Arrays of objects are pickles, and refused."""

import io
import math
import zipfile
from typing import IO

import numpy as np

from storeywatch.records.formats.arrays import traces_of
from storeywatch.records.formats.library import library_errors
from storeywatch.records.trace import Trace

NAME = "NumPy .npy and .npz"


def recognises(head: bytes) -> bool:
    return head.startswith(b"\x93NUMPY")


def is_npz(archive: zipfile.ZipFile) -> bool:
    names = archive.namelist()
    return bool(names) and all(name.endswith(".npy") and "/" not in name for name in names)


def sample_count(data: bytes) -> int:
    with library_errors("NumPy file", "formats"):
        if recognises(data):
            return _count(io.BytesIO(data))
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            return sum(_count(archive.open(info)) for info in archive.infolist())


def _count(stream: IO[bytes]) -> int:
    npy = np.lib.format
    first = npy.read_magic(stream) == (1, 0)
    shape, _, kind = (npy.read_array_header_1_0 if first else npy.read_array_header_2_0)(stream)
    return math.prod(shape) * max(len(kind.names or ()), 1)


def read(data: bytes) -> list[Trace]:
    with library_errors("NumPy file", "formats"):
        loaded = np.load(io.BytesIO(data), allow_pickle=False)
        variables = {"": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    return traces_of(variables)
