"""How far each isolation layer moved."""

from collections.abc import Sequence

import numpy as np

from storeywatch.domain.event import Drift, Travel
from storeywatch.domain.structure import Structure
from storeywatch.events.drifts import height_of
from storeywatch_models.signals.arrays import FloatArray


def travels(
    structure: Structure, rows: Sequence[tuple[Drift, Sequence[FloatArray]]]
) -> list[Travel]:
    """Each of `rows` comes with its lines' drifts, (time,), m; NaN in gaps."""
    found = []
    for number, storey in enumerate(structure.storeys, 1):
        own = [(row, lines) for row, lines in rows if number in row.storeys]
        if not (storey.isolator and own):
            continue
        # A corner lies on one line of each direction, so the greatest of each meet at one.
        furthest = [np.fmax.reduce(np.abs(lines)) for _, lines in own if lines]
        peaks = [row.peak_ratio * height_of(structure, row.storeys) for row, _ in own]
        if len(furthest) == 2:
            peaks.append(float(np.nan_to_num(np.hypot(*furthest)).max()))
        found.append(
            Travel(
                storey=number,
                peak=max(peaks),
                clearance=storey.isolator.travel,
                at_least=any(row.at_least for row, _ in own),
            )
        )
    return found
