"""Model updating: fits the building model to a healthy building's measured modes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from storeywatch_models.building.dynamics import Dynamics
from storeywatch_models.building.expectation import Expectation
from storeywatch_models.building.first_guess import first_guesses
from storeywatch_models.building.losses import WALLS, Softening
from storeywatch_models.building.matching import CLOSE, Matching
from storeywatch_models.building.modal_evidence import ModalEvidence
from storeywatch_models.building.model import BEAM, BENDING, CHORD, SHEAR, Building
from storeywatch_models.building.parameters import COLUMNS, Parameter, springs_of
from storeywatch_models.building.posterior import Posterior
from storeywatch_models.building.sketch import Sketch
from storeywatch_models.modal.modes import Mode
from storeywatch_models.modal.pairing import persistence

_MISSED = 0.2
"""The probability that a mode which moves the sensors is not identified."""
_MOST_ODDS = (10.0, 1.5)
"""Log odds that a paired mode may earn a fit, and more for each channel. With many channels, one
more mode would otherwise outweigh a better fit of all the rest."""
_RULED_OUT = 30.0
"""Log odds. Two fits from one guess can differ by as much, so less tells no wall from a frame."""
_NARROWEST = 60.0
"""The `chords` of a frame that is 19 times as wide as its columns."""
_FITS = 0.9
"""The modal assurance criterion that a storey model must reach on the first modes."""

# Standard deviations of logarithms before any measurement, from the range of real buildings.
_SYSTEM, _TAPER, _STOREY = 1.2, 0.5, 0.2
_CHORDS = 0.6
_GIVEN_MASS, _GUESSED_MASS = 0.02, 0.12
_ECCENTRICITY, _STOREY_ECCENTRICITY, _GYRATION = 0.3, 0.05, 0.3
_SPACING = 0.2
"""Of the lines' distance from the centre."""
_SOIL = 1.5
GAIN_SPREAD = 0.02
"""Makers calibrate accelerometers to about 2%."""
_GIVEN_ARM, _CENTRE_OF_MASS, _GUESSED_ARM, _CORE = 0.02, 0.15, 1.0, 0.3
"""In radii of gyration."""


@dataclass(frozen=True)
class Updated:
    """A model, and the measured modes that it was fitted to."""

    posterior: Posterior
    rivals: Sequence[Expectation] = ()
    """Other models that those modes do not rule out."""

    @property
    def evidence(self) -> ModalEvidence:
        assert isinstance(self.posterior.evidence, ModalEvidence)
        return self.posterior.evidence

    @cached_property
    def expectation(self) -> Expectation:
        """Without the modes above the model's highest, which are those of floors or machines."""
        evidence = self.evidence
        after = evidence.against(self.posterior.change).prediction
        numbers = np.full(len(evidence.modes), -1)
        for expected, measured in evidence.pairs:
            numbers[measured] = after.numbers[expected]
        first, last = np.flatnonzero(numbers >= 0)[[0, -1]]
        kept = slice(first, last + 1)
        return Expectation(after.dynamics, evidence.modes[kept], numbers[kept])

    def log_evidence(self, highest: float = 0.0) -> float:
        """The fit's, less the cost of the modes that the sensors missed: up to its own highest,
        or to `highest` Hz."""
        own = self.expectation
        highest = max(highest, own.frequencies.max())
        visible = Expectation.of_model(own.dynamics, 0.0, highest).numbers
        return self.posterior.log_evidence + float(
            np.log(_MISSED) * len(np.setdiff1d(visible, own.numbers))
        )

    @property
    def is_as_laid_out(self) -> bool:
        """A core that hardly bends only stands in for a frame. A frame stands in for walls if its
        columns bend, or stretch as no frame's do."""
        building = self.expectation.dynamics.building
        heights = building.geometry.heights
        bending = [own[BENDING] for own in Softening(building, []).shares.values()]
        if building.geometry.core:
            return bool(np.mean(bending) > WALLS)
        if not building.geometry.chords:
            return True
        springs = building.springs[:, :, 1:].reshape(len(bending), -1, CHORD + 1, len(heights))
        shear, chords = springs.sum(axis=1).swapaxes(0, 1)[[SHEAR, CHORD]]
        widths = np.median(chords / (shear * heights**2), axis=1)
        return bool(max(bending) < WALLS and widths.min() > _NARROWEST)

    @property
    def fits(self) -> bool:
        """Whether the model has the first modes' shapes, and so can say where a change lies."""
        own = self.expectation
        building = own.dynamics.building
        for direction, row in own.fundamentals.items():
            # A planar model says nothing of what a sensor off the centre reads across a mode.
            along = (building.sensors.directions == direction) | bool(building.geometry.plan)
            # Two close modes may trade shapes, so each is compared with both.
            close = (own.numbers >= 0) & (np.abs(own.frequencies / own.frequencies[row] - 1) < 0.1)
            shapes, measured = (
                own.dynamics.shapes[own.numbers[close]].T[along],
                own.shapes[row][along],
            )
            nearest = shapes @ np.linalg.lstsq(shapes, measured)[0]
            if nearest @ measured < _FITS * (measured @ measured):
                return False
        return True


def update_model(
    sketch: Sketch, modes: Sequence[Mode], fundamentals: Mapping[int, int], fixed_base: bool
) -> Updated:
    """`modes` ascend, and `fundamentals` has the place of one for each direction of the sketch."""
    fits = []
    for guess in first_guesses(sketch, modes, fundamentals):
        dynamics, parameters = Dynamics(guess, fixed_base), _parameters(sketch, guess)
        matching = Matching(dynamics, parameters, modes, fundamentals)
        found = map(Updated, (matching.at_once(), matching.by_stages()))
        fits += [one for one in found if one.is_as_laid_out]
    highest = max(float(fit.expectation.frequencies.max()) for fit in fits)
    strong = np.diag(persistence(modes, modes))

    def merit(fit: Updated) -> tuple[bool, float]:
        """A model that explains few modes fits them best, so what it leaves counts too."""
        explained = strong[[measured for _, measured in fit.evidence.pairs]].sum()
        flattery = sum(
            max(one.log_odds - _MOST_ODDS[0] - _MOST_ODDS[1] * len(one.whitener), 0.0)
            for one in fit.evidence.observations
        )
        return fit.fits, fit.log_evidence(highest) + float(explained) - flattery

    (fitting, most), best = max(ranked := [(merit(fit), fit) for fit in fits], key=lambda x: x[0])
    near = [fit for own, fit in ranked if own > (fitting, most - _RULED_OUT) and fit is not best]
    return replace(best, rivals=[fit.expectation for fit in near])


def posterior_about(sketch: Sketch, expectation: Expectation) -> Posterior:
    """What the measured modes leave open, about a model that is already fitted to them."""
    dynamics, pairs = expectation.dynamics, [(row, row) for row in expectation.modelled.tolist()]
    evidence = ModalEvidence(expectation, expectation.modes, dynamics.fixed_base, CLOSE)
    return Posterior.at_rest(replace(evidence, pairs=pairs), _parameters(sketch, dynamics.building))


def _parameters(sketch: Sketch, building: Building) -> list[Parameter]:
    at, geometry = building.places, building.geometry
    storeys = range(1, geometry.storeys + 1)
    mass = _GIVEN_MASS if sketch.mass_given else _GUESSED_MASS
    parameters = [Parameter(at.mass[[level]], mass, heavy_tailed=True) for level in storeys]
    parameters += [Parameter(at.mass[:1], _SOIL / 2)]
    parameters += [Parameter(gain[None], GAIN_SPREAD) for gain in at.gains]
    sides = np.array([-1.0, 0.0, 1.0])[:, None, None]
    for direction in geometry.directions:
        above = springs_of(building, direction, storeys)
        parameters += [
            Parameter(springs_of(building, direction), 1.0),
            Parameter(above, _TAPER, np.linspace(0.5, -0.5, geometry.storeys)),
            Parameter(above[:, BEAM], _SYSTEM),
            Parameter(above[:, BENDING], _SYSTEM),
            Parameter(springs_of(building, direction, [0], [SHEAR]), _SOIL),
            Parameter(springs_of(building, direction, [0], [BEAM]), _SOIL),
        ]
        for storey in storeys:
            columns = springs_of(building, direction, [storey], COLUMNS)
            spread = _SOIL if sketch.isolated[storey - 1] else _STOREY
            parameters.append(Parameter(columns, spread, heavy_tailed=True))
            if geometry.plan:
                parameters.append(Parameter(columns, _STOREY_ECCENTRICITY, sides, True))
        if len(above) > 1:  # a core inside frames, or walls at the ends
            parameters += [Parameter(above[::2, BEAM], _SYSTEM), Parameter(above[::2], _TAPER)]
        if geometry.chords:
            parameters += [
                Parameter(above[:, CHORD], _CHORDS),
                Parameter(above[:, CHORD], _TAPER, np.linspace(0.5, -0.5, geometry.storeys)),
            ]
        if geometry.core:
            parameters += [
                Parameter(above[1, SHEAR], _SYSTEM / 2),
                Parameter(springs_of(building, direction, [0], [BEAM])[1], _SOIL / 2),
            ]
        if geometry.plan:
            along = building.sensors.directions == direction
            lines = at.offsets[geometry.lines[:, 0] == direction]
            parameters += [
                Parameter(springs_of(building, direction), _ECCENTRICITY, sides),
                Parameter(above[:, BEAM], _SYSTEM / 2, sides[:, 0]),
                Parameter(np.append(at.arms[along], lines), _CENTRE_OF_MASS * building.gyration),
                Parameter(at.arms[along], _CENTRE_OF_MASS * building.gyration),
            ]
            if geometry.core:
                parameters.append(Parameter(lines[1:2], _CORE * building.gyration))
    if geometry.plan:
        parameters.append(Parameter(np.array([at.gyration]), _GYRATION))
        if geometry.core:
            parameters.append(Parameter(at.offsets, _SPACING, building.line_map[:, -1]))
        spreads = np.where(sketch.placed, _GIVEN_ARM, _GUESSED_ARM) * building.gyration
        parameters += [Parameter(arm[None], s) for arm, s in zip(at.arms, spreads, strict=True)]
    return parameters
