"""Learns one direction's prior and healthy modes."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass, replace

import numpy as np

from storeywatch.assessment.damage.estimates import (
    SHORTEST,
    CannotTellError,
    Estimate,
    averaging,
    from_ground,
    from_modes,
    modes_in,
    spring_groups,
)
from storeywatch.assessment.damage.stretch import Stretch
from storeywatch.assessment.damage.temperature import learn_effect, temperature_of
from storeywatch.assessment.healthy import HealthyDirection, StoredMode, StoredPrior
from storeywatch.domain.record import Record
from storeywatch.domain.structure import Direction, Structure
from storeywatch_models.building.prior import Prior
from storeywatch_models.modal.frames import Sketch
from storeywatch_models.modal.losses import reference_error
from storeywatch_models.modal.modes import Layout, Mode, Reference, average
from storeywatch_models.modal.subspace import layout_of, survey_modes
from storeywatch_models.modal.updating import prior_from_modes
from storeywatch_models.pnode import identify_prior
from storeywatch_models.signals.arrays import FloatArray

_PIECE = 300.0
"""s. Modes are identified piece by piece, as over hours the weather would smear their peaks."""
_MOST_PIECES = 48
_MOST_DRIVEN = 16
"""Pieces that are fitted through the ODE."""
_ANCHORS = 3
"""Pieces that are searched for the building's modes before giving up."""
_STEADY = 120.0
"""s. A piece this long is no single earthquake, and can do without the ground sensor."""
_USEFUL_ERROR = 0.015
"""Of an index. Modes this well measured serve ambient windows better than the prior's own."""
_UNSEEN_ERROR = 0.005
"""Of each index in an earthquake, from what ambient modes leave unknown of K0 and C0."""
_SHAKING_SOFTENS = 0.3
"""The most that harmless shaking lowers the logarithm of the first frequency."""
_NOMINAL_MASS = 1000.0
"""kg, of every floor where none is given. No index depends on it."""


@dataclass(frozen=True)
class _Piece:
    record: Record
    stretch: Stretch


def sketch_of(structure: Structure, direction: Direction) -> Sketch:
    storeys = structure.storeys
    given = [storey.stiffness or {} for storey in storeys]
    stiffness = [by_direction[direction] for by_direction in given if direction in by_direction]
    return Sketch(
        heights=np.array([storey.height for storey in storeys]),
        mass=np.array([storey.mass or _NOMINAL_MASS for storey in storeys]),
        mass_given=storeys[0].mass is not None,
        stiffness=np.array(stiffness) if stiffness else None,
    )


def design_prior(structure: Structure, direction: Direction) -> Prior | None:
    """The shear building of the structure's masses and stiffnesses, if it has both."""
    sketch = sketch_of(structure, direction)
    if sketch.stiffness is None or not sketch.mass_given:
        return None
    return Prior.shear(sketch.mass, sketch.stiffness, structure.damping)


def learn_direction(
    structure: Structure, records: Sequence[Record], direction: Direction
) -> HealthyDirection:
    """From healthy records in SI, faulty channels removed. CannotTellError gives the reason."""
    pieces = _pieces(structure, records, direction)
    stretches = [piece.stretch for piece in pieces]
    sketch = sketch_of(structure, direction)
    calm = [stretch.calm() for stretch in stretches]
    steady = [stretch for stretch in calm if not stretch.driven or stretch.duration >= _STEADY]
    driven = [stretch.driven for stretch in stretches if stretch.driven]
    driven = sorted(driven, key=lambda motion: -motion.measured.var())[:_MOST_DRIVEN]

    modal = _from_modes(sketch, steady or calm)
    measured = modal.prior.load() if modal else None
    design = design_prior(structure, direction)
    start = (measured or design) if steady else (design or measured)
    fit = identify_prior(driven, start.mass if steady and start else sketch.mass, start)
    if fit and not (steady and measured and _misplaced(fit[0], measured)):
        prior = StoredPrior(**vars(fit[0]))
        healthy = HealthyDirection(source="measured_input", prior=prior, explained=fit[1])
        return _with_temperature(structure, _with_useful_modes(healthy, steady), pieces)
    if 2 * len(steady) < len(stretches):
        raise CannotTellError(
            "no physical model turns the ground motion into the measured response; check that "
            "no channel is filtered, and each one's unit and `relative`"
        )
    if modal is None:
        raise CannotTellError(
            "no mode of the building stands out of the noise; record for longer, or while the "
            "building moves more"
        )
    return _with_temperature(structure, modal, pieces)


def _misplaced(shaken: Prior, ambient: Prior) -> bool:
    """Whether a fit to the ground motion has put its first mode where the building has none."""
    return bool(abs(np.log(shaken.frequencies[0] / ambient.frequencies[0])) > _SHAKING_SOFTENS)


def _pieces(structure: Structure, records: Sequence[Record], direction: Direction) -> list[_Piece]:
    """Pieces spread over the records, with the set of channels that gives most data."""
    pieces = []
    for record in records:
        if not (whole := Stretch.of(structure, record, direction)):
            continue
        count = max(round((whole.end - whole.start) / _PIECE), 1)
        length = (whole.end - whole.start) / count
        # Only the slots that hold samples: a stray timestamp may lie years from the rest.
        slots = {
            slot
            for start, motion in whole.spans
            for slot in range(
                int((start - whole.start) / length),
                int((start + motion.duration - whole.start) / length) + 1,
            )
        }
        for slot in sorted(slots):
            start = whole.start + slot * length
            if (part := whole.between(start, start + length)) and part.duration >= SHORTEST:
                pieces.append(_Piece(record, part))
    if not pieces:
        raise CannotTellError(f"no record has {SHORTEST:.0f} s of motion above the ground")
    worth: Counter[tuple[str, ...]] = Counter()
    for piece in pieces:
        worth[piece.stretch.channels] += round(piece.stretch.duration) * len(piece.stretch.channels)
    [(channels, _)] = worth.most_common(1)
    pieces = [piece for piece in pieces if piece.stretch.channels == channels]
    return pieces[:: -(-len(pieces) // _MOST_PIECES)]


def _from_modes(sketch: Sketch, stretches: Sequence[Stretch]) -> HealthyDirection | None:
    for anchor in sorted(stretches, key=lambda stretch: -stretch.duration)[:_ANCHORS]:
        if healthy := _updated(sketch, anchor, survey_modes(anchor.motions)):
            break
    else:
        return None
    # Again in the band that assessments will use, and then from every piece.
    healthy = _updated(sketch, anchor, modes_in(anchor, healthy)) or healthy
    others = healthy.other_frequencies
    modes = _mean_modes(healthy, stretches)
    healthy = _updated(sketch, anchor, list(modes.values())) or healthy
    return healthy.model_copy(update={"other_frequencies": others})


def _updated(sketch: Sketch, stretch: Stretch, found: Sequence[Mode]) -> HealthyDirection | None:
    layout = layout_of(stretch.motions[0])
    if not (learnt := prior_from_modes(sketch, layout, found)):
        return None
    prior, reference = learnt
    error = _spring_error(prior, reference, layout) + _UNSEEN_ERROR**2 * np.eye(len(prior.levels))
    return HealthyDirection(
        source="output_only",
        prior=StoredPrior(**vars(replace(prior, index_covariance=error))),
        explained=min(sum(mode.strength for mode in reference.modes.values()), 1.0),
        channels=stretch.channels,
        modes=_stored(reference),
        other_frequencies=reference.others,
        foundation=astuple(reference.foundation) if reference.foundation else None,
    )


def _with_useful_modes(healthy: HealthyDirection, stretches: Sequence[Stretch]) -> HealthyDirection:
    """With the measured modes, which know the sensors' gains and the soil, if they are precise."""
    reference = Reference(_mean_modes(healthy, stretches))
    if not reference.modes:
        return healthy
    error = _spring_error(healthy.prior.load(), reference, layout_of(stretches[0].motions[0]))
    if error.diagonal().max() > _USEFUL_ERROR**2:
        return healthy
    return healthy.model_copy(
        update={"channels": stretches[0].channels, "modes": _stored(reference)}
    )


def _mean_modes(healthy: HealthyDirection, stretches: Sequence[Stretch]) -> dict[int, Mode]:
    """The modes, by number, as the pieces show them in their average weather."""
    fits = []
    for stretch in stretches:
        with suppress(CannotTellError):
            if fit := from_modes(stretch, healthy).modal:
                fits.append(fit)
    pitches = np.array([fit.pitch for fit in fits])
    sightings = defaultdict(list)
    for fit, pitch in zip(fits, pitches, strict=True):
        for number, mode in fit.modes.items():
            sightings[number].append(
                replace(mode, frequency=mode.frequency * pitches.mean() / pitch)
            )
    return {number: average(sightings[number]) for number in sorted(sightings)}


def _spring_error(prior: Prior, reference: Reference, layout: Layout) -> FloatArray:
    """(spring, spring): the covariance that noise in the reference leaves in the indices."""
    groups = spring_groups(prior, layout.levels.tolist())
    members = averaging(groups) > 0
    error = members.T @ reference_error(prior, reference, layout, groups) @ members
    return (error + error.T) / 2


def _stored(reference: Reference) -> tuple[StoredMode, ...]:
    return tuple(
        StoredMode(number=number, **vars(mode)) for number, mode in reference.modes.items()
    )


def _with_temperature(
    structure: Structure, healthy: HealthyDirection, pieces: Sequence[_Piece]
) -> HealthyDirection:
    """With the effect of the thermometer that explains the pieces' stiffness best."""
    thermometers = [channel.name for channel in structure.channels if not channel.is_motion]
    if not thermometers or len(pieces) < 2:
        return healthy
    estimates: list[tuple[_Piece, Estimate]] = []
    for piece in pieces if healthy.modes else pieces[:: -(-len(pieces) // _MOST_DRIVEN)]:
        with suppress(CannotTellError):
            if piece.stretch.driven and not healthy.modes:
                estimates.append((piece, from_ground(piece.stretch, piece.stretch.driven, healthy)))
            else:
                estimates.append((piece, from_modes(piece.stretch.calm(), healthy)))
    effects = []
    for name in thermometers:
        readings = [
            (degrees, estimate)
            for piece, estimate in estimates
            if (
                degrees := temperature_of(
                    piece.record, name, piece.stretch.start, piece.stretch.end
                )
            )
            is not None
        ]
        if effect := learn_effect(name, [one for one, _ in readings], [one for _, one in readings]):
            effects.append(effect)
    best = min(effects, key=lambda one: one.error / np.abs(one.slope).mean(), default=None)
    return healthy.model_copy(update={"temperature": best})
