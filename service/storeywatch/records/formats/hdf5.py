"""HDF5, and MATLAB's version 7.3, through h5py. Each dataset is a variable named by its path."""

import io
from typing import Any

import numpy as np

from storeywatch.domain.errors import BadInputError
from storeywatch.records.formats.arrays import traces_of
from storeywatch.records.formats.library import library_errors
from storeywatch.records.trace import Trace

NAME = "HDF5 and MAT 7.3"

_SIGNATURE = b"\x89HDF\r\n\x1a\n"
_USER_BLOCKS = (0, 512, 1024, 2048)
"""Bytes that may come before the signature. MATLAB puts its own header there."""


def recognises(head: bytes) -> bool:
    return any(head.startswith(_SIGNATURE, start) for start in _USER_BLOCKS)


def sample_count(data: bytes) -> int:
    """One that takes more than 8 bytes counts as several."""
    with library_errors("HDF5", "hdf5"), _opened(data) as file:
        datasets = [item for item in _items(file).values() if _holds_numbers(item)]
        return sum(
            int(each.size) * max(len(each.dtype.names or ()), each.dtype.itemsize // 8, 1)
            for each in datasets
        )


def read(data: bytes) -> list[Trace]:
    """An attribute is a variable within its group or dataset, so that `fs` may be either."""
    variables: dict[str, Any] = {}
    with library_errors("HDF5", "hdf5"), _opened(data) as file:
        for name, item in _items(file).items():
            unit = ""
            for key, value in item.attrs.items():
                if key.casefold() in ("unit", "units"):
                    text = np.ravel(value)[0]
                    unit = f" ({text.decode() if isinstance(text, bytes) else text})"
                elif np.size(value) == 1:
                    variables[f"{name}.{key}".lstrip(".")] = value
            if _holds_numbers(item):
                # These would be read from other files on this machine.
                if item.external or item.is_virtual:
                    raise BadInputError(f"dataset {name!r} is kept in another file")
                variables[name + (unit if item.size > 1 and unit != " ()" else "")] = item[()]
    return traces_of(variables)


def _opened(data: bytes) -> Any:
    import h5py

    return h5py.File(io.BytesIO(data), "r")


def _items(file: Any) -> dict[str, Any]:
    """Groups and datasets. No link is followed, and MATLAB's own groups begin with #."""
    items = {"": file}
    file.visititems(lambda path, item: items.update({path.replace("/", "."): item}))
    return {name: item for name, item in items.items() if not name.startswith("#")}


def _holds_numbers(item: Any) -> bool:
    if not getattr(item, "size", None) or "MATLAB_empty" in item.attrs:
        return False
    text = item.attrs.get("MATLAB_class") in (b"char", b"logical", b"string", b"datetime")
    return not text and not item.dtype.hasobject and item.dtype.kind in "iufV"
