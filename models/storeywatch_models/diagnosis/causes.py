"""What can change a building's modes: causes that are always at work, and rare ones."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
from scipy import sparse

from storeywatch_models.building.losses import FRAME, WALLS, Run, Softening
from storeywatch_models.building.model import BEAM, BENDING, CENTRE, HIGH, LOW, SHEAR, Building
from storeywatch_models.building.parameters import COLUMNS, Parameter, loading, springs_of
from storeywatch_models.signals.arrays import BoolArray, FloatArray

Kind = Literal["storey", "hinge", "pair", "side", "floor", "run", "foundation", "sensor"]

RARITY = 0.01
"""The probability, before the evidence, that a cause of any one kind is at work in a window."""
GAIN_DRIFT = 0.003
"""Of a sensor's log gain since commissioning: 0.03% a °C, over ten of them."""
_LOSS_SPREAD = 0.7
"""Of the logarithm of what is left: half of all losses are under 40%."""
_STIFF = 100.0
"""Times a storey's stiffness. Beams this stiff could lose most of it unnoticed."""
_MOSTLY_FLEXURE = 2 / 3
"""Share of a storey's drift between fixed ends."""

# Standard deviations of logarithms by which a healthy building differs from its baseline.
_DIRECTION, _ASKEW = 0.02, 0.2
"""Sun and wind reach one face more than another; and the share of a common change they add."""
_SYSTEM = 0.01
"""Of beams against columns, one edge against the other, and the radius of gyration."""
_STOREY, _UNEVEN = 0.005, 0.1
"""Of one storey; and the share of a common change by which that differs between storeys."""
_MASS = 0.005
"""People and furniture, against a floor's own weight."""
_SOIL = 0.1
"""Rain and frost."""
_FREE = 1.5
"""Of what may be anything: an isolator, or soil that the baseline did not measure."""


@dataclass(frozen=True)
class Conditions:
    """What is allowed to a healthy building in this window."""

    weather: float
    """The change in log stiffness that all storeys may share, 95 times in 100."""
    known_soil: bool
    gains: float = GAIN_DRIFT
    """The standard deviation of a sensor's log gain against the baseline's."""
    uneven: float | None = None
    """The RMS by which the season has moved the modes' log frequencies apart, if that is known."""


@dataclass(frozen=True, eq=False)
class Cause:
    """A rare cause. Its parameter is a softening, or for a sensor the logarithm of its gain."""

    kind: Kind
    parameter: Parameter
    directions: tuple[int, ...] = ()
    storeys: tuple[int, ...] = ()
    """Those that it softens."""
    side: int = CENTRE
    channel: int = -1


@dataclass(frozen=True)
class Causes:
    building: Building
    runs: Sequence[Run]
    """Of the storeys between sensors."""
    located: bool
    """Whether the evidence can say where a change lies."""
    isolators: tuple[int, ...] = ()
    """Storeys, from 1."""
    margins: Mapping[Run, float] = field(default_factory=dict)
    """Factors on what could hide in a storey, where the healthy modes allow other models too."""

    @cached_property
    def storeys(self) -> list[Run]:
        count = self.building.geometry.storeys
        return [Run(d, (storey,)) for d in self.directions for storey in range(1, count + 1)]

    @cached_property
    def parts(self) -> list[Run]:
        """What gets an index: the `storeys`, and then the runs of more than one."""
        return list(dict.fromkeys([*self.storeys, *self.runs]))

    @cached_property
    def softening(self) -> Softening:
        return Softening(self.building, self.parts)

    @cached_property
    def touches(self) -> BoolArray:
        """(cause, part): whether the cause softens one of the part's storeys."""
        return self._between(lambda own, part: not own.isdisjoint(part))

    @cached_property
    def places(self) -> BoolArray:
        """(cause, part): whether it says that the part itself has lost stiffness.

        A run stands for a loss anywhere between its sensors. With walls, beams belong to no one
        storey, and their loss has much the modes of a hinge below them.
        """
        kinds = np.array([cause.kind for cause in self.rare], dtype=str)[:, None]
        inferred = np.array([part not in self.runs for part in self.parts])
        walls = np.array([self.softening.shares[p.direction][BENDING] > WALLS for p in self.parts])
        return np.asarray(
            self.touches & ~((kinds == "run") & inferred | (kinds == "floor") & walls)
        )

    @cached_property
    def forms(self) -> BoolArray:
        """(cause, part): the ways in which that part alone may change. Beams serve two storeys."""
        beams = np.array([[cause.kind == "floor"] for cause in self.rare], dtype=bool)
        return np.asarray(self._between(set.issubset) | (self.touches & beams.reshape(-1, 1)))

    @cached_property
    def measured(self) -> BoolArray:
        """(cause,): whether each storey that it softens is a run by itself."""
        inferred = np.array([part not in self.runs for part in self.storeys])
        return np.asarray(~(self.touches[:, : len(self.storeys)] @ inferred))

    @cached_property
    def of_runs(self) -> dict[int, int]:
        """For each part that is a run between sensors, the cause that softens just that run."""
        causes = {
            Run(cause.directions[0], cause.storeys): at
            for at, cause in enumerate(self.rare)
            if cause.kind in ("storey", "run") and len(cause.directions) == 1
        }
        return {self.parts.index(run): causes[run] for run in self.runs if run in causes}

    @cached_property
    def within(self) -> BoolArray:
        """(part, part): whether the first is the second, or one of its storeys."""
        ends = np.array(
            [(part.direction, part.storeys[0], part.storeys[-1]) for part in self.parts]
        )
        same = ends[:, :1] == ends[:, 0]
        return np.asarray(same & (ends[:, 1:2] >= ends[:, 1]) & (ends[:, 2:] <= ends[:, 2]))

    @cached_property
    def neighbours(self) -> BoolArray:
        """(part, part): whether one stands on the other."""
        ends = np.array(
            [(part.direction, part.storeys[0], part.storeys[-1]) for part in self.parts]
        )
        above = (ends[:, :1] == ends[:, 0]) & (ends[:, 1:2] == ends[:, 2] + 1)
        return np.asarray(above | above.T)

    def _between(self, related: Callable[[set[int], tuple[int, ...]], bool]) -> BoolArray:
        table = np.zeros((len(self.rare), len(self.parts)), dtype=bool)
        for row, cause in zip(table, self.rare, strict=True):
            if own := set(cause.storeys):
                row[:] = [
                    p.direction in cause.directions and related(own, p.storeys) for p in self.parts
                ]
        return table

    @cached_property
    def directions(self) -> tuple[int, ...]:
        return tuple(sorted({run.direction for run in self.runs}))

    def everyday(self, conditions: Conditions, shared: float) -> list[Parameter]:
        """First the softening that all storeys share, which is about `shared`; then each of
        `directions`' own; then the rest."""
        building, at = self.building, self.building.places
        storeys = range(1, building.geometry.storeys + 1)
        askew, uneven = np.multiply([_ASKEW, _UNEVEN], min(abs(shared), conditions.weather))
        soil = _SOIL if conditions.known_soil else _FREE
        parameters = [Parameter(springs_of(building), conditions.weather / 2, -1.0, True)]
        parameters += [
            Parameter(springs_of(building, direction), float(np.hypot(_DIRECTION, askew)), -1.0)
            for direction in self.directions
        ]
        for direction in building.geometry.directions:
            parameters += [
                Parameter(springs_of(building, direction, [0], [SHEAR]), soil),
                Parameter(springs_of(building, direction, [0], [BEAM]), _SOIL),
                Parameter(springs_of(building, direction, storeys, [BEAM]), _SYSTEM),
            ]
            parameters += [
                Parameter(
                    springs_of(building, direction, [storey], COLUMNS),
                    _FREE if storey in self.isolators else float(np.hypot(_STOREY, uneven)),
                )
                for storey in storeys
            ]
            if building.geometry.plan:
                sides = np.array([-1.0, 0.0, 1.0])[:, None, None]
                parameters.append(Parameter(springs_of(building, direction), _SYSTEM, sides))
        parameters.append(Parameter(np.array([at.gyration]), _SYSTEM))
        parameters += [Parameter(mass[None], _MASS) for mass in at.mass[1:]]
        return parameters + [Parameter(gain[None], conditions.gains) for gain in at.gains]

    @cached_property
    def rare(self) -> list[Cause]:
        both = [self.directions] if len(self.directions) > 1 else []
        groups = [*((direction,) for direction in self.directions), *both]
        causes = [cause for directions in groups for cause in self._structural(directions)]
        if self.located and len(self.building.places.gains) > 1:
            causes += [
                Cause("sensor", Parameter(gain[None], _LOSS_SPREAD), channel=channel)
                for channel, gain in enumerate(self.building.places.gains)
            ]
        return causes

    def _structural(self, directions: tuple[int, ...]) -> Iterator[Cause]:
        building, top = self.building, self.building.geometry.storeys

        def cause(
            kind: Kind,
            levels: Sequence[int],
            springs: Sequence[int] | None,
            storeys: Sequence[int],
            side: int | None = None,
        ) -> Cause:
            places = [springs_of(building, d, levels, springs, side).ravel() for d in directions]
            parameter = Parameter(np.concatenate(places), _LOSS_SPREAD, -1.0)
            return Cause(kind, parameter, directions, tuple(storeys), side or CENTRE)

        whole = tuple(range(1, top + 1))
        spans = {run.storeys for run in self.runs if run.direction in directions}
        for storeys in sorted(spans | {whole}):
            # The whole building's loss is the heavy tail of the everyday change.
            if len(storeys) > 1 and not (storeys == whole and directions == self.directions):
                yield cause("run", storeys, None, storeys)
        for storey in whole:
            if storey in self.isolators:
                continue
            yield cause("storey", [storey], COLUMNS, [storey])
            if hinge := self._hinge(directions, storey):
                yield Cause("hinge", hinge, directions, (storey,))
            # A pair that is the whole building is a cause already.
            if storey < top and top > 2 and storey + 1 not in self.isolators:
                yield cause("pair", [storey, storey + 1], COLUMNS, [storey, storey + 1])
            if self._beams_bend:
                yield cause("floor", [storey], [BEAM], whole[storey - 1 : storey + 1])
            if building.geometry.plan and len(directions) == 1:
                for side in (LOW, HIGH):
                    yield cause("side", [storey], COLUMNS, [storey], side)
        if self._soil_gives:
            yield cause("foundation", [0], (SHEAR, BEAM), [])

    def _hinge(self, directions: tuple[int, ...], storey: int) -> Parameter | None:
        """The walls' loss of flexural rigidity. None with no walls, or if that is much the same
        as the loss of the whole storey."""
        building = self.building
        lines = np.isin(building.geometry.lines[:, 0], directions)
        springs = building.springs[lines, :, storey]
        moments = springs[:, SHEAR] * building.geometry.heights[storey - 1] ** 2
        walls = springs[:, BEAM] < FRAME * moments
        flexural = np.minimum(moments / (12 * springs[:, BENDING]), 1.0) * walls
        if not walls.any() or flexural.min() > _MOSTLY_FLEXURE:
            return None
        places = building.places.springs[lines, :, storey][:, COLUMNS]
        return Parameter(places, _LOSS_SPREAD, -np.column_stack([flexural, walls]))

    @cached_property
    def _beams_bend(self) -> bool:
        springs, heights = self.building.springs, self.building.geometry.heights
        return bool((springs[:, BEAM, 1:] < _STIFF * springs[:, SHEAR, 1:] * heights**2).any())

    @cached_property
    def _soil_gives(self) -> bool:
        springs = self.building.springs
        return bool((springs[:, SHEAR, 0] < _STIFF**2 * springs[:, SHEAR, 1]).any())

    @cached_property
    def loading(self) -> sparse.csr_array:
        return loading([cause.parameter for cause in self.rare], self.building.places.size)

    @cached_property
    def log_priors(self) -> FloatArray:
        """(cause,): each kind is as likely as another, and each cause as another of its kind."""
        counts = Counter(cause.kind for cause in self.rare)
        return np.log([RARITY / counts[cause.kind] for cause in self.rare])

    @cached_property
    def spreads(self) -> FloatArray:
        return np.array([cause.parameter.spread for cause in self.rare])

    @cached_property
    def structural(self) -> BoolArray:
        return np.array([cause.kind != "sensor" for cause in self.rare], dtype=bool)
