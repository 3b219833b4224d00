"""The smallest loss that a baseline could show in each storey, and the most useful next sensor."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from storeywatch.assessment.healthy_model import HealthyModel
from storeywatch.assessment.layout import SWAY, isolators_of
from storeywatch.assessment.review import NextSensor, SmallestLoss
from storeywatch.domain.structure import Structure
from storeywatch.verdict.findings import CERTAIN
from storeywatch_models.building.dynamics import Dynamics
from storeywatch_models.building.expectation import Expectation
from storeywatch_models.building.losses import as_softening
from storeywatch_models.building.model import Sensors
from storeywatch_models.diagnosis import resolution
from storeywatch_models.pnode.refit import Healthy

_COLLAPSE = 0.9
"""No storey stands with a greater loss."""
_PLACES = 4
"""Levels that are tried in each direction."""

Losses = dict[tuple[int, int], float]


def advise(
    structure: Structure, model: HealthyModel
) -> tuple[list[SmallestLoss], NextSensor | None]:
    expectation = model.expectation(structure)
    losses = _losses(structure, model, expectation)
    smallest = [
        SmallestLoss(storey=storey, direction=SWAY[d], loss=loss if loss < _COLLAPSE else None)
        for (d, storey), loss in sorted(losses.items())
    ]
    if not model.located or not losses:
        return smallest, None
    trials = [
        (_mean(_losses(structure, model, _with_sensor(expectation, *place))), place)
        for place in _places(expectation)
    ]
    if not trials or min(trials)[0] >= _mean(losses):
        return smallest, None
    mean, (direction, level) = min(trials)
    detail = (
        f"A sensor along {SWAY[direction]} on level {level} would bring the smallest loss that "
        f"shows, averaged over the storeys, from {_mean(losses):.0%} to {mean:.0%}."
    )
    centre = (structure.plan[0] / 2, structure.plan[1] / 2) if structure.plan else None
    return smallest, NextSensor(
        level=level, direction=SWAY[direction], position=centre, detail=detail
    )


def _mean(losses: Losses) -> float:
    return float(np.mean(list(losses.values())))


def _losses(structure: Structure, model: HealthyModel, expectation: Expectation) -> Losses:
    healthy = Healthy(expectation, model.measured, model.located, isolators_of(structure))
    least = as_softening(structure.monitor.threshold)
    return resolution.smallest_losses(resolution.unchanged(healthy), CERTAIN / (1 - CERTAIN), least)


def _places(expectation: Expectation) -> Iterator[tuple[int, int]]:
    """Directions and levels with no sensor: the middles and thirds of the longest runs."""
    building = expectation.dynamics.building
    for direction in building.geometry.directions:
        runs = [
            run.storeys for run in Healthy(expectation).causes.runs if run.direction == direction
        ]
        levels = [
            storeys[int(share * (len(storeys) - 1))]
            for storeys in sorted(runs, key=len, reverse=True)
            for share in (0.49, 0.25)
            if len(storeys) > 1
        ]
        yield from ((direction, level) for level in list(dict.fromkeys(levels))[:_PLACES])


def _with_sensor(expectation: Expectation, direction: int, level: int) -> Expectation:
    """With one more at a floor's centre, which reads what the model says, as well as the others."""
    building = expectation.dynamics.building
    old = building.sensors
    sensors = Sensors(
        np.append(old.levels, level),
        np.vstack([old.axes, np.eye(2)[direction]]),
        np.append(old.arms, 0.0),
        np.append(old.relative, False),
    )
    dynamics = Dynamics(building.seen_by(sensors), expectation.dynamics.fixed_base)
    numbers, modes = expectation.numbers[expectation.modelled], []
    for row, number, scale in zip(expectation.modelled, numbers, expectation.scales, strict=True):
        mode = expectation.modes[row]
        covariance = np.pad(mode.covariance, (0, 1))
        covariance[-1, -1] = np.diag(mode.covariance).mean()
        shape = np.append(mode.shape, scale * dynamics.shapes[number, -1])
        grown = replace(mode, shape=shape, quadrature=0 * shape, covariance=covariance)
        modes.append(grown.scaled(np.ones(len(shape))))
    return Expectation(dynamics, modes, numbers)
