"""Levels of damage, and the drift at which a storey should be inspected.

The defaults are the medians of Hazus 5.1, as NHERI SimCenter's Damage and Loss Model Library gives
them. They are medians of a population: an engineer's own figures are better.
"""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from typing import get_args

from storeywatch.domain.event import Level
from storeywatch.domain.structure import BuildingType, CodeLevel, Storey, Structure, Tiers
from storeywatch.domain.units import GRAVITY, UNITS

_Onsets = tuple[float, float, float, float]
"""The demands at which slight, moderate, extensive and complete damage begin."""

_LEVELS: tuple[Level, ...] = get_args(Level)
_CODES: tuple[CodeLevel, ...] = ("high", "moderate", "low", "pre")
_WOOD, _MASONRY = (0.4, 0.99, 3.06, 7.5), (0.3, 0.6, 1.5, 3.5)
_FRAMES = (0.5, 1, 3, 8), (0.5, 0.87, 2.33, 6), (0.5, 0.8, 2, 5), (0.4, 0.64, 1.6, 4)
_UNREINFORCED = _MASONRY, _MASONRY, _MASONRY, (0.24, 0.48, 1.2, 2.8)
"""Hazus has none above the low code."""
_DRIFTS: dict[BuildingType, tuple[_Onsets, ...]] = {
    "wood": ((0.4, 1.2, 4, 10), _WOOD, _WOOD, (0.32, 0.79, 2.45, 6)),
    "steel_moment_frame": (
        (0.6, 1.2, 3, 8),
        (0.6, 1.04, 2.35, 6),
        (0.6, 0.96, 2.03, 5),
        (0.48, 0.76, 1.62, 4),
    ),
    "braced_steel": _FRAMES,
    "concrete_frame": _FRAMES,
    "concrete_wall": (
        (0.4, 1, 3, 8),
        (0.4, 0.84, 2.32, 6),
        (0.4, 0.76, 1.97, 5),
        (0.32, 0.61, 1.58, 4),
    ),
    "infill": _UNREINFORCED,
    "unreinforced_masonry": _UNREINFORCED,
}
"""%, for each of `_CODES`."""
_ACCELERATIONS = (0.3, 0.6, 1.2, 2.4), (0.25, 0.5, 1, 2), (0.2, 0.4, 0.8, 1.6), (0.2, 0.4, 0.8, 1.6)
"""g, for ceilings and services, for each of `_CODES`."""
_ASSUMED_TYPE: BuildingType = "concrete_frame"
_ASSUMED_CODE: CodeLevel = "moderate"
"""Both are in the middle of the table. With no limit, a storey that yields would go unreported."""


def drift_limit(structure: Structure, storeys: Sequence[int]) -> float:
    """The lowest limit among `storeys`, numbered from 1.

    For a run that holds isolators it is their clearance, over the run's height.
    """
    run = [structure.storeys[number - 1] for number in storeys]
    if clearance := sum(storey.isolator.travel for storey in run if storey.isolator):
        return clearance / sum(storey.height for storey in run)
    return min(_own_limit(one) or _own_limit(structure) or _hazus(structure)[0] for one in run)


def _own_limit(owner: Structure | Storey) -> float | None:
    return owner.drift_limit or (owner.drift_levels.slight if owner.drift_levels else None)


def drift_level(structure: Structure, storeys: Sequence[int], ratio: float) -> Level | None:
    """The worst state that this drift ratio means for any of `storeys`; None with isolators."""
    run = [structure.storeys[number - 1] for number in storeys]
    if any(storey.isolator for storey in run):
        return None
    tiers = [storey.drift_levels or structure.drift_levels for storey in run]
    return worst(_level(_onsets(own) if own else _hazus(structure), ratio) for own in tiers)


def drift_of_loss(structure: Structure, storey: int, loss: float) -> float:
    """The least drift ratio that leaves a storey without that share of its stiffness.

    Concrete unloads with its stiffness over the root of its ductility or more (Takeda, Sozen and
    Nielsen 1970), and is taken to yield where slight damage begins.
    """
    tiers = structure.storeys[storey - 1].drift_levels or structure.drift_levels
    return (tiers.slight if tiers else _hazus(structure)[0]) / (1 - min(max(loss, 0.0), 0.9)) ** 2


def acceleration_level(structure: Structure, acceleration: float) -> Level:
    """The state of ceilings and services on a floor that peaked at `acceleration`, m/s²."""
    if tiers := structure.acceleration_levels:
        return _level(_onsets(tiers), acceleration / UNITS[tiers.unit][1])
    return _level(_ACCELERATIONS[_code(structure)], acceleration / GRAVITY)


def worst(levels: Iterable[Level | None]) -> Level | None:
    return max((level for level in levels if level), key=_LEVELS.index, default=None)


def origin_of_limits(structure: Structure) -> str:
    """Whose limits they are, as a sentence."""
    own = [
        bool(_own_limit(s) or _own_limit(structure)) for s in structure.storeys if not s.isolator
    ]
    if all(own):
        return "The drift limits are those given for this structure."
    subject = "For storeys without their own, the drift limit" if any(own) else "The drift limit"
    limit = _hazus(structure)[0]
    origin = f"{subject} of {limit:.2%} is the HAZUS median for slight damage ({_kind(structure)})"
    if structure.building_type:
        return f"{origin}."
    return f"{origin}, assumed because the structure has no building_type or drift_limit."


def origin_of_levels(structure: Structure) -> str:
    """Whose levels of drift they are, as a sentence."""
    own = [bool(s.drift_levels or structure.drift_levels) for s in structure.storeys]
    if all(own):
        return "The levels of damage by drift are those given for this structure."
    subject = "For storeys without their own, slight" if any(own) else "Slight"
    *lesser, complete = (f"{100 * onset:g}%" for onset in _hazus(structure))
    return (
        f"{subject}, moderate, extensive and complete damage begin at drifts of "
        f"{', '.join(lesser)} and {complete}, the HAZUS medians ({_kind(structure)}, "
        f"code_level {structure.code_level or f'assumed {_ASSUMED_CODE}'})."
    )


def _level(onsets: Sequence[float], demand: float) -> Level:
    return _LEVELS[bisect_right(onsets, demand)]


def _onsets(tiers: Tiers) -> _Onsets:
    return tiers.slight, tiers.moderate, tiers.extensive, tiers.complete


def _code(structure: Structure) -> int:
    return _CODES.index(structure.code_level or _ASSUMED_CODE)


def _kind(structure: Structure) -> str:
    return (structure.building_type or _ASSUMED_TYPE).replace("_", " ")


def _hazus(structure: Structure) -> list[float]:
    percents = _DRIFTS[structure.building_type or _ASSUMED_TYPE][_code(structure)]
    return [round(percent / 100, 6) for percent in percents]
