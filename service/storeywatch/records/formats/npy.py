"""NumPy's .npy, and .npz, which is a zip of them. Arrays of objects are pickles, and refused."""

import io
import zipfile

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


def read(data: bytes) -> list[Trace]:
    with library_errors("NumPy file", "formats"):
        loaded = np.load(io.BytesIO(data), allow_pickle=False)
        variables = {"": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    return traces_of(variables)
