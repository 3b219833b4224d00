"""Bytes to text."""

from charset_normalizer import from_bytes

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
"""What spreadsheets, loggers and editors write. A few accents among numbers are too little
evidence by which to choose among all the world's code pages."""


def encoding_of(sample: bytes) -> str | None:
    """None if it is not text."""
    match = from_bytes(sample, cp_isolation=_ENCODINGS, threshold=100).best()
    return None if match is None else match.encoding


def decoded(data: bytes) -> str:
    return data.decode(encoding_of(data) or "utf_8", "replace").removeprefix("\ufeff")
