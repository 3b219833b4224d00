"""What healthy sensors show: each channel's gain and delay, and the modes at each channel."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from storeywatch.assessment.sensors.calibration import Calibration, carried_by_ground
from storeywatch.assessment.sensors.modes import DESIGNED, GUESSED, LEARNT, MOST_MODES, Modes
from storeywatch.assessment.sensors.motion import Motion, common_motion
from storeywatch.assessment.sensors.resonances import find_resonances, lowest_mode
from storeywatch.assessment.sensors.shapes import likeliest, real_peaks
from storeywatch.domain.limits import MAX_STOREYS
from storeywatch.domain.record import Record
from storeywatch.domain.stored import Stored
from storeywatch.domain.structure import Channel, Direction, Positive, Structure
from storeywatch_models.signals.arrays import FloatArray

SWAYING: tuple[Direction, ...] = ("x", "y")
"""Floors share their vertical motion too loosely to vouch for one another."""
INFERRED = 4.0
"""How much less a mode is trusted when commissioning did not see it."""
MOST_SPANS = 24
"""Of the healthy records, the liveliest first. More would not sharpen the modes."""


class HealthyMode(Stored):
    number: Annotated[int, Field(ge=1, le=MOST_MODES)]
    frequency: Positive
    """Hz."""
    shape: dict[str, Annotated[float, Field(ge=-1e3, le=1e3)]]
    """By channel, scaled to the shear building's."""
    error: Annotated[float, Field(ge=0, le=1)]
    """Of the shape, as a share of its largest entry."""


class DirectionReference(Stored):
    source: Literal["records", "design"]
    stiffness: Annotated[tuple[Positive, ...], Field(min_length=1, max_length=MAX_STOREYS)]
    """N/m, or per kg of a floor, of the shear building nearest to the real one."""
    modes: tuple[HealthyMode, ...] = ()

    @model_validator(mode="after")
    def _modes_exist(self) -> Self:
        if any(mode.number > len(self.stiffness) for mode in self.modes):
            raise ValueError("the sensor reference has more modes than storeys")
        return self


class SensorReference(Stored):
    directions: dict[Direction, DirectionReference] = {}
    calibrations: dict[str, Calibration] = {}
    """Of the channels that ground motion let commissioning measure."""


def learn_reference(structure: Structure, records: Sequence[Record]) -> SensorReference | None:
    """From healthy records in SI, or with none from the structure's masses and stiffnesses.

    None if there is nothing to learn from.
    """
    directions = {}
    calibrations: dict[str, Calibration] = {}
    for direction in SWAYING:
        channels = channels_of(structure, direction)
        motions = [m for record in records for m in common_motion(channels, record)[:MOST_SPANS]]
        motions = sorted(motions, key=lambda motion: -motion.energy)[:MOST_SPANS]
        calibrations |= _learn_calibrations(motions)
        if records:
            learnt = _learn_modes(structure, direction, motions)
        else:
            learnt = _designed(structure, direction)
        if learnt:
            directions[direction] = learnt
    if not directions and not calibrations:
        return None
    return SensorReference(directions=directions, calibrations=calibrations)


def channels_of(structure: Structure, direction: Direction) -> list[Channel]:
    return [channel for channel in structure.motion_channels if channel.direction == direction]


def expected_modes(
    structure: Structure, channels: Sequence[Channel], reference: DirectionReference | None
) -> Modes:
    """The healthy modes at `channels`; with no reference, those of any ordinary building."""
    mass = np.array([storey.mass or 1.0 for storey in structure.storeys])
    count = min(len(mass), MOST_MODES)
    if reference is None or len(reference.stiffness) != len(mass):
        designed = _designed(structure, channels[0].direction or "x")
        stiffness, trust = np.array(designed.stiffness if designed else 1e3 * mass), GUESSED
        measured: tuple[HealthyMode, ...] = ()
    else:
        stiffness, measured = np.array(reference.stiffness), reference.modes
        trust = LEARNT if reference.source == "records" else DESIGNED
    levels = np.array([channel.level for channel in channels], dtype=np.int64)
    shape_offsets, frequency_offsets = np.zeros((count, len(levels))), np.zeros(count)
    known = np.full(count, INFERRED if measured else 1.0)
    modes = Modes(mass, stiffness, levels, shape_offsets, frequency_offsets, known, trust)
    frequencies, shapes = modes.healthy
    for mode in measured:
        row = mode.number - 1
        values = np.array([mode.shape.get(channel.name, np.nan) for channel in channels])
        frequency_offsets[row] = np.log(mode.frequency) - frequencies[row]
        shape_offsets[row] = np.nan_to_num(values - shapes[row])
        if not np.isnan(values[levels > 0]).any():
            known[row] = np.hypot(1, 0.5 * mode.error / trust.shape)
    return replace(modes)


def _designed(structure: Structure, direction: Direction) -> DirectionReference | None:
    stiffness = [(storey.stiffness or {}).get(direction) for storey in structure.storeys]
    if structure.storeys[0].mass is None or stiffness[0] is None:
        return None
    return DirectionReference(source="design", stiffness=tuple(filter(None, stiffness)))


def _learn_calibrations(motions: list[Motion]) -> dict[str, Calibration]:
    found = defaultdict(list)
    for motion in motions:
        if carried := carried_by_ground(motion, lowest_mode(find_resonances(motion))):
            for name, calibration in carried.calibrations().items():
                found[name].append((calibration.log_gain, calibration.delay))
    medians = {name: np.median(values, axis=0) for name, values in found.items()}
    return {
        name: Calibration(log_gain=gain, delay=delay) for name, (gain, delay) in medians.items()
    }


def _learn_modes(
    structure: Structure, direction: Direction, motions: list[Motion]
) -> DirectionReference | None:
    """Numbers the peaks of each span by a shear building, and takes each mode's median."""
    stiffnesses, frequencies, errors = [], defaultdict(list), defaultdict(list)
    shapes: dict[int, list[dict[str, float]]] = defaultdict(list)
    for motion in motions:
        resonances = find_resonances(motion)
        first = lowest_mode(resonances)
        if first is None or np.count_nonzero(motion.levels) < 2:
            continue
        guess = expected_modes(structure, motion.channels, None)
        peaks = real_peaks(resonances)
        fit = likeliest(guess, peaks, first.frequency)
        stiffnesses.append(guess.stiffness * np.exp(fit.change))
        model = expected_modes(
            structure,
            motion.channels,
            DirectionReference(source="design", stiffness=tuple(stiffnesses[-1])),
        ).healthy[1]
        for peak, mode in zip(fit.peaks, fit.modes, strict=True):
            shape = peaks.shapes[peak]
            error = np.sqrt(np.diag(peaks.scatter[peak]).mean()) / np.abs(shape).max()
            if error < INFERRED * LEARNT.shape:
                scaled = shape * (shape @ model[mode]) / (shape @ shape)
                frequencies[int(mode)].append(peaks.frequencies[peak])
                errors[int(mode)].append(error)
                shapes[int(mode)].append(dict(zip(motion.names, scaled, strict=True)))
    if not shapes:
        return None
    modes = tuple(
        HealthyMode(
            number=mode + 1,
            frequency=float(np.median(frequencies[mode])),
            shape=_median_shape(shapes[mode]),
            error=float(np.median(errors[mode]) / np.sqrt(len(errors[mode]))),
        )
        for mode in sorted(shapes)
    )
    stiffness: FloatArray = np.median(stiffnesses, axis=0)
    return DirectionReference(source="records", stiffness=tuple(stiffness), modes=modes)


def _median_shape(shapes: list[dict[str, float]]) -> dict[str, float]:
    names = sorted({name for shape in shapes for name in shape})
    return {name: float(np.median([s[name] for s in shapes if name in s])) for name in names}
