"""An event's demands, in sentences for the engineer."""

from collections.abc import Iterator

from storeywatch.domain.event import Drift, Event, Travel, drift_percent, name_storeys
from storeywatch.domain.units import GRAVITY

_MOST_DESCRIBED = 3
"""Drifts, so that a tall building's evidence still fits on a phone."""


def drift_size(drift: Drift) -> str:
    """As in "at least 0.52%"."""
    hedge = "at least " if drift.at_least else "about " if drift.estimated else ""
    return hedge + drift_percent(drift.peak_ratio)


def describe_excess(over: list[Drift]) -> Iterator[str]:
    over = sorted(over, key=lambda drift: -drift.peak_ratio / drift.limit)
    for drift in over[:_MOST_DESCRIBED]:
        across = "y" if drift.direction == "x" else "x"
        edge = f" at the edge of {drift.side} {across}" if drift.side else ""
        level = f", which means {drift.level} damage" if drift.level not in (None, "none") else ""
        yield (
            f"The drift of {name_storeys(drift.storeys)} in {drift.direction} reached "
            f"{drift_size(drift)}{edge}, over its limit of {drift_percent(drift.limit)}{level}."
        )
    if rest := [number for drift in over[_MOST_DESCRIBED:] for number in drift.storeys]:
        yield f"Drift also passed its limit in {name_storeys(rest)}."


def describe_yield(yielded: list[Drift]) -> Iterator[str]:
    for drift in sorted(yielded, key=lambda drift: -drift.peak_ratio)[:_MOST_DESCRIBED]:
        sentence = f"In {drift.direction}, {name_storeys(drift.storeys)} yielded."
        if left := drift.residual:
            sentence += (
                f" Its permanent drift is {left.ratio:.2%} "
                f"(95% interval {left.low:.2%} to {left.high:.2%})."
            )
        yield sentence
    if len(yielded) > _MOST_DESCRIBED:
        yield f"In all, {name_storeys(n for drift in yielded for n in drift.storeys)} yielded."


def describe_travel(travel: Travel) -> str:
    return (
        f"The isolators of storey {travel.storey} moved {'at least ' if travel.at_least else ''}"
        f"{1000 * travel.peak:.0f} mm, {'past' if travel.peak > travel.clearance else 'within'} "
        f"their clearance of {1000 * travel.clearance:.0f} mm."
    )


def describe_demands(event: Event) -> Iterator[str]:
    """What the engineer should know, though it is no sign of damage to the structure."""
    yield from (describe_travel(one) for one in event.isolators if one.peak <= one.clearance)
    shaken = [peak for peak in event.peaks if peak.damage_level not in (None, "none")]
    if peak := max(shaken, key=lambda peak: peak.acceleration, default=None):
        yield (
            f"Level {peak.level} reached {'at least ' if peak.at_least else ''}"
            f"{peak.acceleration / GRAVITY:.2f} g, at which {peak.damage_level} damage to "
            "ceilings and services is likely."
        )
    for spectrum in event.spectra:
        if spectrum.design_ratio and spectrum.design_ratio > 1:
            yield (
                f"The ground's spectrum in {spectrum.direction} reached "
                f"{spectrum.design_ratio:.2f} times the design spectrum."
            )
