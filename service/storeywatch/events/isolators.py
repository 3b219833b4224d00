"""How far each isolation layer moved."""

from collections.abc import Sequence

import numpy as np

from storeywatch.domain.event import Travel
from storeywatch.domain.structure import Structure
from storeywatch.events.storeys import Storeys


def travels(structure: Structure, sways: Sequence[Storeys]) -> list[Travel]:
    found = []
    for number, storey in enumerate(structure.storeys, 1):
        own = [(row, sway) for sway in sways for row in sway.rows if row.storey == number]
        if not (storey.isolator and own):
            continue
        # A corner lies on one line of each direction, so the greatest of each meet at one.
        furthest = [np.fmax.reduce(np.abs(sway.drifts(number))) for _, sway in own]
        found.append(
            Travel(
                storey=number,
                peak=float(np.linalg.norm(np.nan_to_num(furthest), axis=0).max()),
                clearance=storey.isolator.travel,
                at_least=any(row.high is None for row, _ in own),
            )
        )
    return found
