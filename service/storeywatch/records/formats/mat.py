"""MATLAB's MAT files of versions 5 to 7, through SciPy. Version 7.3 is HDF5."""

import io
import math
import struct
import zlib

from storeywatch.domain.errors import BadInputError
from storeywatch.records.formats.arrays import traces_of
from storeywatch.records.formats.library import library_errors
from storeywatch.records.trace import Trace

NAME = "MAT"

_HEADER_BYTES = 128
_TAG_BYTES = 8
_COMPRESSED = 15


def recognises(head: bytes) -> bool:
    older = head.startswith(b"MATLAB ") and not head.startswith(b"MATLAB 7.3")
    return older and head[126:_HEADER_BYTES] in (b"IM", b"MI")


def unpacked_size(data: bytes) -> int:
    """Bytes, from the tag with which each compressed variable begins."""
    tag = struct.Struct("<II" if data[126:_HEADER_BYTES] == b"IM" else ">II")
    position, total = _HEADER_BYTES, 0
    while position + _TAG_BYTES <= len(data):
        kind, size = tag.unpack_from(data, position)
        position += _TAG_BYTES
        if position + size > len(data):
            raise BadInputError("truncated MAT file: its last variable is cut short")
        if kind == _COMPRESSED:
            with library_errors("MAT file", "formats"):
                packed = data[position : position + size]
                total += tag.unpack(zlib.decompressobj().decompress(packed, _TAG_BYTES))[1]
        position += size
    return total


def sample_count(data: bytes) -> int:
    """Those within structs are counted once they are loaded, before they are widened."""
    from scipy.io import whosmat

    with library_errors("MAT file", "formats"):
        return sum(math.prod(shape) for _, shape, _ in whosmat(io.BytesIO(data)))


def read(data: bytes) -> list[Trace]:
    from scipy.io import loadmat

    with library_errors("MAT file", "formats"):
        variables = loadmat(io.BytesIO(data), simplify_cells=True)
    return traces_of({name: value for name, value in variables.items() if name[:2] != "__"})
