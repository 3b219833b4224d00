"""The smallest loss that a baseline could show in each storey, and the most useful next sensor."""

from collections.abc import Collection
from dataclasses import replace
from itertools import pairwise

import numpy as np

from storeywatch.assessment.healthy_model import HealthyModel
from storeywatch.assessment.review import NextSensor, SmallestLoss
from storeywatch.domain.layout import SWAY, isolators_of
from storeywatch.domain.structure import Structure
from storeywatch.verdict.findings import CERTAIN
from storeywatch_models.building.dynamics import Dynamics
from storeywatch_models.building.expectation import Expectation
from storeywatch_models.building.losses import as_softening
from storeywatch_models.building.model import Sensors
from storeywatch_models.diagnosis import resolution
from storeywatch_models.pnode.refit import Healthy

COLLAPSE = 0.9
"""No storey stands with a greater loss."""
LEAST_GAIN = 0.01
"""Of the mean over the storeys: a sensor that gains less changes no figure that is shown."""
_PLACES = 4
"""Levels that are tried in each direction."""

Losses = dict[tuple[int, int], float]
"""By direction and storey; `COLLAPSE` where none would show."""


def smallest_losses(structure: Structure, healthy: Healthy) -> Losses:
    least = as_softening(structure.monitor.threshold)
    found = resolution.smallest_losses(healthy, CERTAIN / (1 - CERTAIN), least)
    return {place: min(loss, COLLAPSE) for place, loss in found.items()}


def levels_to_try(sensed: Collection[int], storeys: int) -> list[int]:
    """Floors with no sensor: the roof, then the middles and quarters of the longest runs."""
    ends = sorted({0, *sensed, storeys})
    runs = sorted(pairwise(ends), key=lambda run: run[0] - run[1])
    levels = [low + round(share * (high - low)) for low, high in runs for share in (0.5, 0.25)]
    return [n for n in dict.fromkeys([storeys, *levels]) if n and n not in sensed][:_PLACES]


def advise(
    structure: Structure, model: HealthyModel
) -> tuple[list[SmallestLoss], NextSensor | None]:
    def losses_with(expectation: Expectation) -> Losses:
        healthy = Healthy(expectation, model.measured, model.located, isolators_of(structure))
        return smallest_losses(structure, healthy)

    expectation = model.expectation(structure)
    losses, sensors = losses_with(expectation), expectation.dynamics.building.sensors
    smallest = [
        SmallestLoss(storey=storey, direction=SWAY[d], loss=loss if loss < COLLAPSE else None)
        for (d, storey), loss in sorted(losses.items())
    ]
    if not model.located or not losses:
        return smallest, None
    trials = [
        (_mean(losses_with(_with_sensor(expectation, direction, level))), direction, level)
        for direction in map(SWAY.index, model.directions)
        for level in levels_to_try(
            sensors.levels[sensors.directions == direction].tolist(), len(structure.storeys)
        )
    ]
    if not trials or _mean(losses) - min(trials)[0] < LEAST_GAIN:
        return smallest, None
    mean, direction, level = min(trials)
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
