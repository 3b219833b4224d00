"""An event's demands, in sentences for the engineer."""

from collections.abc import Iterator

from storeywatch.domain.event import (
    Event,
    StoreyDrift,
    Travel,
    drift_percent,
    name_storeys,
    start_at,
)
from storeywatch.domain.units import GRAVITY

_TITLES = {
    "no_change_seen": "No change seen",
    "partly_checked": "Partly checked",
    "cannot_tell": "Cannot tell",
}
_MOST_DESCRIBED = 3
"""Drifts, so that a tall building's evidence still fits on a phone."""


def drift_size(row: StoreyDrift) -> str:
    """As in "at least 0.52%", or "about 0.52% (0.44% to 0.70%)"."""
    if row.high is None:
        return f"at least {drift_percent(row.low)}"
    interval = f"({drift_percent(row.low)} to {drift_percent(row.high)})"
    return f"{'' if row.measured else 'about '}{drift_percent(row.peak_ratio)} {interval}"


def headline(event: Event) -> list[str]:
    """The verdict, where to start, and the worst drift: up to three lines."""
    place = name_storeys(event.storeys) if event.storeys else "the building"
    lines = [_TITLES.get(event.verdict) or f"Inspect {place}"]
    if event.look_first and (len(event.look_first) > 1 or event.verdict != "inspect"):
        lines.append(f"{start_at(event.look_first)}.")
    rows = [row for row in event.drifts_by_storey if not row.isolator and (row.high or row.low)]
    if rows:
        row = max(rows, key=lambda row: (row.peak_ratio if row.high else row.low) / row.limit)
        lines.append(
            f"The worst drift is {drift_size(row)}, in storey {row.storey} in "
            f"{row.direction}, against "
            f"a limit of {drift_percent(row.limit)}. Level of damage: {level_name(event)}."
        )
    return lines


def level_name(event: Event) -> str:
    """As in "moderate", or "at least slight" if a storey may have drifted further."""
    bound = any(row.high is None for row in event.drifts_by_storey)
    return f"{'at least ' if bound else ''}{event.level}" if event.level else "not known"


def describe_excess(over: list[StoreyDrift]) -> Iterator[str]:
    """Each of the worst storeys once, in its worse direction."""
    worse = {row.storey: row for row in sorted(over, key=lambda row: row.peak_ratio / row.limit)}
    over = sorted(worse.values(), key=lambda row: -row.peak_ratio / row.limit)
    for row in over[:_MOST_DESCRIBED]:
        across = "y" if row.direction == "x" else "x"
        edge = f" at the edge of {row.side} {across}" if row.side else ""
        level = f", which means {row.level} damage" if row.level not in (None, "none") else ""
        yield (
            f"The drift of storey {row.storey} in {row.direction} reached {drift_size(row)}{edge}, "
            f"over its limit of {drift_percent(row.limit)}{level}."
        )
    if rest := [row.storey for row in over[_MOST_DESCRIBED:]]:
        yield f"Drift also passed its limit in {name_storeys(rest)}."


def describe_yield(yielded: list[StoreyDrift]) -> Iterator[str]:
    if not yielded:
        return
    sentence = f"{name_storeys(row.storey for row in yielded).capitalize()} yielded."
    leans = [(row.residual, row) for row in yielded if row.residual]
    if leans:
        left, row = max(leans, key=lambda lean: abs(lean[0].ratio))
        sentence += (
            f" The permanent drift of storey {row.storey} in {row.direction} is {left.ratio:.2%} "
            f"(95% interval {left.low:.2%} to {left.high:.2%})."
        )
    yield sentence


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
