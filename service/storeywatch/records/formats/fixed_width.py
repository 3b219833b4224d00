"""Numbers as the agencies' Fortran programs write them: in fixed widths, so they may touch."""

from collections.abc import Iterable, Sequence

import numpy as np

from storeywatch.domain.errors import BadInputError
from storeywatch_models.signals.arrays import FloatArray


def text_lines(data: bytes) -> list[str]:
    """The lines, without the DOS end-of-file mark that old files carry."""
    return [line.decode("latin-1") for line in data.rstrip(b"\x1a\0").splitlines()]


def fields(lines: Iterable[str], width: int) -> list[str]:
    cells: list[str] = []
    for line in map(str.rstrip, lines):
        if len(line) % width:
            raise BadInputError(f"truncated or damaged: a line ends within a number: {line!r:.90}")
        cells += (line[start : start + width] for start in range(0, len(line), width))
    return cells


def numbers(cells: Sequence[str], count: int) -> FloatArray:
    """(count,): as many as the header promised, neither padded nor cut."""
    if len(cells) != count:
        fault = "truncated" if len(cells) < count else "damaged"
        raise BadInputError(f"{fault}: it should have {count} values, but has {len(cells)}")
    try:
        return np.array([float(cell.replace("D", "E")) for cell in cells])
    except ValueError as error:
        raise BadInputError(f"damaged: {error}") from error
