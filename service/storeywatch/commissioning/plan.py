"""What a layout of sensors would show, before they are bought, and where more would do most."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from storeywatch.commissioning.advice import COLLAPSE, levels_to_try, smallest_losses
from storeywatch.domain.errors import BadInputError
from storeywatch.domain.layout import SWAY, isolators_of, sketch_of
from storeywatch.domain.results import Result
from storeywatch.domain.structure import Channel, Direction, Structure
from storeywatch_models.building.dynamics import Dynamics
from storeywatch_models.building.model import Building
from storeywatch_models.building.planning import drift_errors, in_wind
from storeywatch_models.building.sketch import frame
from storeywatch_models.pnode.refit import Healthy
from storeywatch_models.signals.arrays import FloatArray

_SECONDS = 600.0
"""Of ambient vibration behind a verdict."""
_DRIFT = 0.005
"""The drift ratio at which its error is stated: about where damage begins."""
_INTERVAL = 1.96
_SIDE, _DENSITY, _TAPER = 20.0, 300.0, 0.5
"""Where the file is silent: the plan's sides in m, the building's kg/m³, and the fall of log
stiffness from the ground to the roof."""
_HEIGHT_HERTZ = 46.0
"""m·Hz: the first frequency times the height, in 163 measured buildings (Ellis 1980)."""
_USUAL = 4
"""Sensors in each direction, if no number is asked for."""
_GAIN = 0.002
"""The least by which a sensor must lower the mean loss and drift error together, to be advised."""


class Place(Result):
    level: int
    direction: Direction


class StoreyPlan(Result):
    storey: int
    direction: Direction
    smallest_loss: float | None
    """That which half of all windows would call a change; null if none short of collapse would."""
    drift_error: float | None
    """Of its peak drift in an earthquake, as a share, at 95%; null with no ground sensor."""


class Layout(Result):
    sensors: list[Place]
    frequencies: dict[Direction, list[float]]
    """Hz: the modes that would stand out of the noise."""
    storeys: list[StoreyPlan]


class Plan(Result):
    noise: float
    """m/s²/√Hz."""
    wind: float
    """m/s."""
    listed: Layout | None
    """With the structure's own channels, if it has any."""
    best: Layout
    """Its sensors are in the order in which to buy them."""
    notes: list[str]


@dataclass(frozen=True)
class _Sight:
    levels: tuple[int, ...]
    frequencies: list[float]
    losses: FloatArray
    drifts: FloatArray
    """(storey,); `COLLAPSE` or infinite where nothing would be seen."""

    @property
    def cost(self) -> float:
        return float(np.mean(self.losses.clip(max=COLLAPSE) + self.drifts.clip(max=1.0)))


@dataclass(frozen=True)
class _Sway:
    """One direction of the building. Its floors are taken not to twist."""

    structure: Structure
    direction: Direction
    noise: float
    wind: float
    frequency: float | None

    def _building(self, levels: Sequence[int]) -> Building:
        structure = self.structure
        channels = [
            Channel(name=str(n), level=n, direction=self.direction, unit="g") for n in levels
        ]
        sketch, way = sketch_of(structure, channels, twist=False), SWAY.index(self.direction)
        heights, designed = sketch.geometry.heights, sketch.mass_given and way in sketch.stiffness
        if not sketch.mass_given:
            sketch = replace(
                sketch, mass=_DENSITY * np.prod(structure.plan or [_SIDE] * 2) * heights
            )
        columns = sketch.columns(way, 0.0 if way in sketch.stiffness else _TAPER)
        building = sketch.building({way: frame(heights, columns)})
        if designed and not self.frequency:
            return building
        wanted = self.frequency or _HEIGHT_HERTZ / heights.sum()
        factor = (wanted / Dynamics(building, True).frequencies[0]) ** 2
        return replace(building, springs=factor * building.springs)

    def sight(self, levels: Iterable[int]) -> _Sight:
        structure, chosen = self.structure, tuple(levels)
        floors, count = sorted(set(chosen) - {0}), len(structure.storeys)
        losses, drifts = np.full(count, COLLAPSE), np.full(count, np.inf)
        if not floors:
            return _Sight(chosen, [], losses, drifts)
        dynamics = Dynamics(self._building(floors), True)
        width = (structure.plan or (_SIDE, _SIDE))[1 - SWAY.index(self.direction)]
        modes = in_wind(dynamics, structure.damping, width, self.wind, self.noise, _SECONDS)
        if modes:
            healthy = Healthy(modes, isolators=isolators_of(structure))
            for (_, storey), loss in smallest_losses(structure, healthy).items():
                losses[storey - 1] = loss
        if 0 in chosen:
            drifts = _INTERVAL * drift_errors(dynamics, np.array(floors), self.noise, _DRIFT)
        return _Sight(chosen, modes.frequencies.tolist() if modes else [], losses, drifts)

    def improved(self, sight: _Sight) -> _Sight:
        """With the one more sensor that does most."""
        levels = levels_to_try(sight.levels, len(self.structure.storeys))
        trials = [self.sight([*sight.levels, level]) for level in {*levels, 0} - {*sight.levels}]
        return min(trials, key=lambda trial: trial.cost, default=sight)


def plan(
    structure: Structure, noise: float, wind: float, count: int | None, frequency: float | None
) -> Plan:
    """`noise` is in m/s²/√Hz and `wind` in m/s. `frequency`, Hz, overrides the first mode's."""
    own = [channel for channel in structure.motion_channels if channel.direction in SWAY]
    stated = {*(structure.storeys[0].stiffness or ()), *(channel.direction for channel in own)}
    directions = [way for way in SWAY if way in stated] or list(SWAY)
    sways = {way: _Sway(structure, way, noise, wind, frequency) for way in directions}
    count = count or max(len(own), _USUAL * len(directions))
    if count < len(directions):
        raise BadInputError("each direction needs a sensor on the roof, so plan for two or more")
    places, best = _best(sways, count)
    mine = [Place(level=c.level or 0, direction=c.direction or "x") for c in own]
    listed = {w: s.sight({p.level for p in mine if p.direction == w}) for w, s in sways.items()}
    notes = [] if frequency else _assumed(structure, directions)
    if len(places) < count:
        notes.append(f"More than {len(places)} sensors at the floors' centres would gain nothing.")
    if not all(sight.frequencies for sight in best.values()):
        notes.append("In this wind no mode stands out of this noise: it takes quieter sensors.")
    return Plan(
        noise=noise,
        wind=wind,
        listed=_layout(mine, listed) if mine else None,
        best=_layout(places, best),
        notes=notes,
    )


def _best(sways: dict[Direction, _Sway], count: int) -> tuple[list[Place], dict[Direction, _Sight]]:
    """The roof first, and then one sensor at a time where it does most."""
    sights = {way: sway.sight([len(sway.structure.storeys)]) for way, sway in sways.items()}
    places = [Place(level=sight.levels[0], direction=way) for way, sight in sights.items()]
    better: dict[Direction, _Sight] = {}
    while len(places) < count:
        better |= {way: sways[way].improved(sights[way]) for way in sways if way not in better}
        way = max(sways, key=lambda way: sights[way].cost - better[way].cost)
        if sights[way].cost - better[way].cost < _GAIN:
            break
        sights[way] = better.pop(way)
        places.append(Place(level=sights[way].levels[-1], direction=way))
    return places, sights


def _assumed(structure: Structure, directions: Sequence[Direction]) -> list[str]:
    first = structure.storeys[0]
    if first.mass and all(way in (first.stiffness or ()) for way in directions):
        return []
    hertz = _HEIGHT_HERTZ / sum(storey.height for storey in structure.storeys)
    return [
        f"Where masses or stiffnesses lack, the first mode is put at {hertz:.2g} Hz, by height."
    ]


def _layout(places: list[Place], sights: dict[Direction, _Sight]) -> Layout:
    storeys = [
        StoreyPlan(
            storey=storey,
            direction=way,
            smallest_loss=loss if loss < COLLAPSE else None,
            drift_error=drift if np.isfinite(drift) else None,
        )
        for way, sight in sights.items()
        for storey, (loss, drift) in enumerate(zip(sight.losses, sight.drifts, strict=True), 1)
    ]
    frequencies = {way: sight.frequencies for way, sight in sights.items()}
    return Layout(sensors=places, frequencies=frequencies, storeys=storeys)
