"""From healthy motion to its modes, and from modes to the building model."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from storeywatch.assessment.healthy_model import HealthyModel
from storeywatch.assessment.observation import SHORTEST, CannotTellError, Observation, joined
from storeywatch.domain.layout import SWAY, horizontal_channels, isolators_of, sketch_of
from storeywatch.domain.record import Record
from storeywatch.domain.structure import Channel, Structure
from storeywatch.verdict.findings import BEYOND
from storeywatch_models.building.dynamics import Dynamics
from storeywatch_models.building.expectation import Expectation
from storeywatch_models.building.fundamentals import find_fundamentals, unknown_band
from storeywatch_models.building.updating import Updated, update_model
from storeywatch_models.diagnosis.resolution import margins_for
from storeywatch_models.modal.modes import Mode
from storeywatch_models.modal.recurrence import likeliest_pairs, recurring
from storeywatch_models.pnode.refit import band_of

_PIECE = 300.0
"""s. Modes are identified piece by piece, as over hours the weather would smear their peaks."""
_MOST_PIECES = 48
_ANCHOR = 4
"""Pieces in a row that are also identified together, for the modes too weak for one."""
_FEWEST_CYCLES = 100
"""Of the first mode, in a piece that shows whether the modes recur."""
_STEADY = 120.0
"""s of calm that teach more than an earthquake does, since most windows will be calm too."""
_OVERTONES = 20.0
"""Times the first frequency: a frame's tenth mode, or a wall's third."""


@dataclass(frozen=True)
class Piece:
    record: Record
    observation: Observation


@dataclass(frozen=True)
class Modelled:
    channels: tuple[Channel, ...]
    updated: Updated

    def stored(self, *, measured: bool = True, wander: float = 0.0) -> HealthyModel:
        expectation, rivals = self.updated.expectation, self.updated.rivals
        return HealthyModel.of(
            self.channels,
            expectation,
            measured=measured,
            located=self.updated.fits,
            shaking=shaking_of(expectation.modes) if measured else None,
            wander=wander,
            margins=margins_for(expectation, rivals, BEYOND) if rivals else None,
        )


def shaking_of(modes: Sequence[Mode]) -> float:
    """m/s², RMS, of the mode that displaces the building most."""
    dominant = max(modes, key=lambda mode: mode.amplitude)
    return float(dominant.amplitude * (2 * np.pi * dominant.frequency) ** 2)


def band_for(structure: Structure) -> tuple[float, float]:
    """Hz: where the modes of a building of this height may lie."""
    return unknown_band(len(structure.storeys), bool(isolators_of(structure)))


def model_of(
    structure: Structure,
    channels: Sequence[Channel],
    modes: Sequence[Mode],
    fixed_base: bool,
    twist: bool = True,
) -> Modelled | None:
    """Of the directions that have a first mode; None if neither has."""
    sketch = sketch_of(structure, channels, twist=twist)
    fundamentals = find_fundamentals(sketch, modes)
    found = {
        SWAY[direction] for direction in sketch.geometry.directions if direction in fundamentals
    }
    rows = [row for row, channel in enumerate(channels) if channel.direction in found]
    if not rows:
        return None
    if len(rows) < len(channels):
        seen = [mode.select(rows) for mode in modes if np.linalg.norm(mode.shape[rows]) > 0.1]
        return model_of(structure, [channels[row] for row in rows], seen, fixed_base, twist)
    highest = _OVERTONES * max(modes[at].frequency for at in fundamentals.values())
    modes = [mode for mode in modes if mode.frequency < highest]
    return Modelled(tuple(channels), update_model(sketch, modes, fundamentals, fixed_base))


def design_model(structure: Structure) -> HealthyModel | None:
    """The shear building of the structure's masses and stiffnesses, where it has both."""
    first = structure.storeys[0]
    channels = [c for c in horizontal_channels(structure) if c.direction in (first.stiffness or ())]
    channels = [
        c for c in channels if any(o.level and o.direction == c.direction for o in channels)
    ]
    if first.mass is None or not channels:
        return None
    building = sketch_of(structure, channels, twist=False).shear_building()
    expectation = Expectation.of_model(Dynamics(building, True), structure.damping)
    return HealthyModel.of(channels, expectation, measured=False)


def pieces_of(structure: Structure, records: Sequence[Record]) -> list[Piece]:
    """Pieces spread over records in SI, with the set of channels that gives most data."""
    pieces = []
    for record in records:
        if not (whole := Observation.of(structure, record)):
            continue
        length = (whole.end - whole.start) / max(round((whole.end - whole.start) / _PIECE), 1)
        # Only the slots that hold samples: a stray timestamp may lie years from the rest.
        slots = {
            slot
            for start, span in whole.spans
            for slot in range(
                int((start - whole.start) / length),
                int((start + span.duration - whole.start) / length) + 1,
            )
        }
        for slot in sorted(slots):
            start = whole.start + slot * length
            if (part := whole.between(start, start + length)) and part.duration >= SHORTEST:
                pieces.append(Piece(record, part))
    worth: Counter[tuple[str, ...]] = Counter()
    for piece in pieces:
        worth[piece.observation.names] += round(piece.observation.duration)
    names = max(worth, key=lambda names: worth[names] * len(names), default=())
    pieces = [piece for piece in pieces if piece.observation.names == names]
    return pieces[:: -(-len(pieces) // _MOST_PIECES) or 1]


def learn_model(structure: Structure, pieces: Sequence[Piece]) -> tuple[Modelled, float]:
    """The model of the modes that recur, and how far they wander. CannotTellError if none does."""
    if not pieces:
        raise CannotTellError(f"no record has {SHORTEST:.0f} s of motion above the ground")
    calm = [replace(piece, observation=piece.observation.calm()) for piece in pieces]
    ambient = [piece for piece in calm if not piece.observation.driven]
    driven = [piece for piece in pieces if piece.observation.driven]
    steady = sum(piece.observation.duration for piece in ambient) >= _STEADY
    for group in (ambient, driven) if steady else (driven, ambient):
        if group and (learnt := _learn(structure, group)):
            return learnt
    raise CannotTellError(
        "no mode of the building stands out of the noise; record for longer, or while the "
        "building moves more"
    )


def _learn(structure: Structure, pieces: Sequence[Piece]) -> tuple[Modelled, float] | None:
    observations = [piece.observation for piece in pieces]
    channels, driven, band = (
        observations[0].channels,
        observations[0].driven,
        band_for(structure),
    )
    if driven or len({id(piece.record) for piece in pieces[:_ANCHOR]}) > 1:
        anchor = _most_typical(observations, band)
    else:
        anchor = joined(observations[:_ANCHOR])
    if not (first := model_of(structure, channels, anchor.modes(*band), driven)):
        return None
    # Again in the band that assessments will use, so that both err alike.
    frequencies = first.updated.expectation.frequencies.tolist()
    band = band_of(frequencies)
    modes = anchor.modes(*band) or anchor.modes(*band_for(structure))
    if not driven and _PIECE * frequencies[0] < _FEWEST_CYCLES and len(observations) >= _ANCHOR:
        observations = [joined(observations[at : at + 2]) for at in range(0, len(observations), 2)]
    anchored = min(anchor.duration / sum(one.duration for one in observations), 1.0)
    records = [one.modes(*band) for one in observations] if len(observations) > 1 else []
    modes, wander = recurring(modes, records, anchored)
    second = model_of(structure, channels, modes, driven)
    return second if second and len(second.channels) >= len(first.channels) else first, wander


def _most_typical(observations: Sequence[Observation], band: tuple[float, float]) -> Observation:
    """Of the longest few, the one whose modes the others have too."""
    longest = sorted(observations, key=lambda one: -one.duration)[: 2 * _ANCHOR]
    return max(
        longest,
        key=lambda one: sum(
            likeliest_pairs(one.modes(*band), other.modes(*band))[1] / (1 + 9 * (other is one))
            for other in longest
        ),
    )
