"""The causes that a diagnosis does not rule out, in words."""

from typing import Literal

import numpy as np

from storeywatch.assessment.comparison import Comparison
from storeywatch.assessment.layout import SWAY
from storeywatch.domain.results import Explanation, storey_label
from storeywatch_models.building.losses import as_index
from storeywatch_models.building.model import BEAM, HIGH, SHEAR
from storeywatch_models.diagnosis.causes import Cause
from storeywatch_models.diagnosis.diagnose import Diagnosis

_SHOWN = 0.05
"""Probability."""
_MOST_RIVALS = 5
_WALL = 0.05
"""The beams' stiffness against the columns', below which a storey turns those above it."""


def explain(comparison: Comparison, diagnosis: Diagnosis, sided: bool) -> list[Explanation]:
    found = [
        _worded(comparison, rival.cause, rival.value, float(rival.probability), sided)
        for rivals in diagnosis.rivals
        for rival in rivals[:_MOST_RIVALS]
        if rival.cause and rival.probability > _SHOWN
    ]
    alone = min(
        (sum(r.probability for r in rivals if not r.cause) for rivals in diagnosis.rivals),
        default=1 / (1 + sum(odds for _, _, odds in diagnosis.hints)),
    )
    if alone > _SHOWN:
        shared = as_index(float(diagnosis.weather.mean()))
        detail = f"All storeys are about {abs(shared):.0%} {'softer' if shared > 0 else 'stiffer'}"
        if abs(shared) <= as_index(comparison.causes(comparison.runs).conditions.weather):
            detail += ", as weather, shaking or occupancy can make them."
            found.append(Explanation(kind="weather", detail=detail, probability=float(alone)))
        else:
            storeys = list(range(1, len(comparison.structure.storeys) + 1))
            found.append(
                Explanation(
                    kind="storey", detail=f"{detail}.", probability=float(alone), storeys=storeys
                )
            )
    return sorted(found, key=lambda one: -one.probability)


def _worded(
    comparison: Comparison, cause: Cause, value: float, probability: float, sided: bool
) -> Explanation:
    if cause.kind == "sensor":
        name = comparison.channels[cause.channel].name
        detail = f"Channel {name!r} reads {np.exp(value):.2f} times what it did."
        return Explanation(kind="sensor", detail=detail, probability=probability, channels=[name])
    storeys = list(cause.storeys)
    kind: Literal["storey", "floor", "hinge", "foundation"] = "storey"
    if cause.kind == "foundation":
        kind, subject = "foundation", "The foundation has"
    elif cause.kind == "floor":
        kind, subject = "floor", f"The beams or joints of level {storeys[0]} have"
    elif cause.kind == "side":
        across = f"{'high' if cause.side == HIGH else 'low'} {SWAY[1 - cause.directions[0]]}"
        subject = f"Storey {storeys[0]}, on {f'the side of {across}' if sided else 'one side'}, has"
    elif cause.kind == "hinge" or (cause.kind == "storey" and _is_wall(comparison, cause)):
        kind, subject = "hinge", f"The walls of storey {storeys[0]} have"
    else:
        subject = (
            f"Storeys {storey_label(storeys)} have" if storeys[1:] else f"Storey {storeys[0]} has"
        )
    along = " and ".join(SWAY[direction] for direction in cause.directions)
    change = f"{'lost' if value > 0 else 'gained'} about {abs(as_index(value)):.0%}"
    detail = f"{subject} {change} in stiffness along {along}."
    return Explanation(kind=kind, detail=detail, probability=probability, storeys=storeys)


def _is_wall(comparison: Comparison, cause: Cause) -> bool:
    building, level = comparison.expectation.dynamics.building, cause.storeys[0]
    springs = building.springs[np.isin(building.geometry.lines[:, 0], cause.directions)].sum(axis=0)
    height = building.geometry.heights[level - 1]
    return bool(springs[BEAM, level] < _WALL * springs[SHEAR, level] * height**2)
