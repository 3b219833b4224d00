"""The geometry of the report's charts. The template draws it, and escapes every label."""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from storeywatch.domain.event import Drift, History, Peak, Spectrum, StoreyDrift
from storeywatch.domain.record import Series
from storeywatch.domain.results import Side
from storeywatch.domain.structure import Direction, Structure
from storeywatch.domain.units import GRAVITY
from storeywatch.ingest.alignment import MAX_GAP

LEFT, RIGHT, TOP, BOTTOM = 46, 346, 12, 212
"""The plot area, in a view of 360 by 250: about a phone's width, so that text keeps its size."""
_TRACE_COLUMNS = 800
"""A trace is drawn as the least and greatest value in each, so that no peak is lost."""

Tick = tuple[float, str]


@dataclass(frozen=True)
class Chart:
    title: str
    x_label: str
    y_label: str
    x_ticks: list[Tick]
    y_ticks: list[Tick]
    paths: list[tuple[str, str]]
    """The CSS class and the outline of each shape."""
    legend: list[tuple[str, str]] = field(default_factory=list)
    """The CSS class and the meaning of each kind of shape."""


@dataclass(frozen=True)
class _Axis:
    low: float
    high: float
    first: float
    last: float
    """Where `low` and `high` are drawn."""

    def __call__(self, value: float) -> float:
        share = (value - self.low) / (self.high - self.low)
        return round(self.first + share * (self.last - self.first), 1)

    def ticks(self, most: int = 6, smallest: float = 0.0) -> list[Tick]:
        step = max(smallest, _round_step((self.high - self.low) / most))
        numbers = range(math.ceil(self.low / step), math.floor(self.high / step + 1e-9) + 1)
        return [(self(number * step), f"{number * step:g}".replace("-", "−")) for number in numbers]


def _round_step(least: float) -> float:
    """The first of 1, 2, 5, 10 ... times a power of ten that is at least `least`."""
    power = 10.0 ** math.floor(math.log10(least))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least * (1 - 1e-9))


def _from_zero(values: Iterable[float], first: float, last: float) -> _Axis:
    return _Axis(0.0, 1.08 * max(1e-9, *values), first, last)


def _line(points: Iterable[tuple[float, float]]) -> str:
    return "M" + "L".join(f"{x:g} {y:g}" for x, y in points)


def drift_chart(rows: Sequence[StoreyDrift], sensed: Collection[int], storeys: int) -> Chart:
    """The drift profile of one direction, with its band and limit, and the `sensed` levels."""
    ends = (max(row.high or row.low, row.limit, row.earlier_ratio or 0.0) for row in rows)
    x = _from_zero((100 * end for end in ends), LEFT, RIGHT)
    y = _Axis(0.5, storeys + 0.5, BOTTOM, TOP)

    def box(row: StoreyDrift) -> str:
        far = RIGHT if row.high is None else x(100 * row.high)
        near = x(100 * row.low)
        return f"M{near} {y(row.storey - 0.5)}H{far}V{y(row.storey + 0.5)}H{near}Z"

    def dots(own: Iterable[tuple[float, int]]) -> str:
        return "".join(f"M{x(100 * ratio)} {y(storey)}h0" for ratio, storey in own)

    known = [row for row in rows if row.high is not None]
    limits = (f"M{x(100 * r.limit)} {y(r.storey - 0.5)}V{y(r.storey + 0.5)}" for r in rows)
    shapes = [
        ("band", "95% interval", "".join(map(box, known))),
        ("bound", "no upper bound", "".join(box(row) for row in rows if row.high is None)),
        ("limit", "limit", "".join(limits)),
        (
            "curve",
            "",
            _line((x(100 * row.peak_ratio), y(row.storey)) for row in known) if known else "",
        ),
        (
            "dots earlier",
            "earlier events",
            dots((r.earlier_ratio, r.storey) for r in rows if r.earlier_ratio),
        ),
        ("dots", "peak", dots((row.peak_ratio, row.storey) for row in known if not row.exceeded)),
        (
            "dots over",
            "over its limit",
            dots((r.peak_ratio, r.storey) for r in known if r.exceeded),
        ),
        (
            "sensor",
            "sensors",
            "".join(f"M{RIGHT} {y(level + 0.5)}l8 -4v8Z" for level in sorted(sensed)),
        ),
    ]
    return Chart(
        f"Peak drift in {rows[0].direction}",
        "drift over height, %",
        "storey",
        x.ticks(),
        y.ticks(10, smallest=1),
        [(style, outline) for style, _, outline in shapes if outline],
        [(style, meaning) for style, meaning, outline in shapes if meaning and outline],
    )


def history_chart(history: History, limit: float | None) -> Chart:
    """A storey's drift with its `limit`, or the roof's displacement, against time."""
    drift = history.kind == "drift"
    title = f"Drift of storey {history.storey}" if drift else "Roof against the ground"
    values, limits = np.array(history.values) * (100 if drift else 1000), []
    reach = 1.08 * max(1e-9, np.abs(values).max(initial=0))
    x, y = _from_zero(history.times or [1.0], LEFT, RIGHT), _Axis(-reach, reach, BOTTOM, TOP)
    if limit and 100 * limit < reach:
        limits = [f"M{LEFT} {y(sign * 100 * limit)}H{RIGHT}" for sign in (-1, 1)]
    return Chart(
        f"{title} in {history.direction}",
        "s into the event",
        "drift over height, %" if drift else "displacement, mm",
        x.ticks(),
        y.ticks(),
        [
            ("wave", _line(zip(map(x, history.times), map(y, values), strict=True))),
            ("limit", "".join(limits)),
        ],
        [("limit", "limit")] if limits else [],
    )


def acceleration_chart(peaks: Sequence[Peak], storeys: int) -> Chart:
    """The greatest peak on each level that has a sensor, in one direction.

    An arrow marks the levels whose true peak may be greater.
    """
    x = _from_zero((peak.acceleration / GRAVITY for peak in peaks), LEFT, RIGHT)
    y = _Axis(-0.2, storeys + 0.2, BOTTOM, TOP)
    points = [
        (x(max(peak.acceleration for peak in peaks if peak.level == level) / GRAVITY), y(level))
        for level in sorted({peak.level for peak in peaks})
    ]
    dots = "".join(f"M{across} {up}h0" for across, up in points)
    levels = {y(peak.level) for peak in peaks if peak.at_least}
    arrows = "".join(f"M{across} {up}h18m-6 -4l6 4l-6 4" for across, up in points if up in levels)
    return Chart(
        f"Peak acceleration in {peaks[0].direction}",
        "g",
        "level (0 is the ground)",
        x.ticks(),
        y.ticks(10, smallest=1),
        [("curve", _line(points)), ("dots", dots), ("arrow", arrows)],
        [("arrow", "at least this")] if arrows else [],
    )


def spectrum_chart(spectrum: Spectrum, frequencies: Sequence[float]) -> Chart:
    """The response spectrum of the ground or a floor, with the building's modes marked on it."""
    shortest, longest = spectrum.periods[0], spectrum.periods[-1]
    x = _Axis(math.log(shortest), math.log(longest), LEFT, RIGHT)
    design = [(t, a) for t, a in zip(spectrum.periods, spectrum.design or (), strict=False) if a]
    greatest = max(*spectrum.accelerations, *(value for _, value in design))
    y = _from_zero([greatest / GRAVITY], BOTTOM, TOP)
    designed = [(x(math.log(period)), y(value / GRAVITY)) for period, value in design]
    pairs = zip(spectrum.periods, spectrum.accelerations, strict=True)
    periods = [1 / frequency for frequency in frequencies if shortest < 1 / frequency < longest]
    modes = "".join(f"M{x(math.log(period))} {BOTTOM}V{TOP}" for period in periods)
    place = f"Level {spectrum.level}" if spectrum.level else "Ground"
    return Chart(
        f"{place} response spectrum in {spectrum.direction}, {spectrum.damping:.0%} damping",
        "period, s",
        "pseudo-acceleration, g",
        [(x(math.log(period)), f"{period:g}") for period in (0.05, 0.1, 0.2, 0.5, 1, 2, 5)],
        y.ticks(),
        [
            ("curve", _line((x(math.log(period)), y(value / GRAVITY)) for period, value in pairs)),
            ("limit", modes),
            *([("design", _line(designed))] if design else []),
        ],
        [
            ("curve", spectrum.channel),
            *([("limit", "the building's modes")] if modes else []),
            *([("design", "design")] if design else []),
        ],
    )


def loop_chart(storey: int, drift: Drift | StoreyDrift, weighed: bool) -> Chart:
    """A storey's shear against its drift. Without masses, shear is per kg of a floor."""
    assert drift.loop
    along = 1000 * np.array(drift.loop.drift)
    up = np.array(drift.loop.shear) / (1000 if weighed else 1)
    reach, height = (1.08 * max(1e-9, np.abs(values).max(initial=0)) for values in (along, up))
    x, y = _Axis(-reach, reach, LEFT, RIGHT), _Axis(-height, height, BOTTOM, TOP)
    state = (
        "isolators"
        if drift.isolator
        else {True: "yielded", False: "elastic", None: "undecided"}[drift.yielded]
    )
    estimated = ", estimated" if isinstance(drift, StoreyDrift) else ""
    return Chart(
        f"Storey {storey} in {drift.direction}: {state}{estimated}",
        "drift, mm",
        "shear, kN" if weighed else "shear, N/kg",
        x.ticks(),
        y.ticks(),
        [("wave", _line((x(a), y(b)) for a, b in zip(along, up, strict=True)))],
    )


def plan_drawing(structure: Structure, changed: set[tuple[Direction, Side]]) -> Chart | None:
    """The plan to scale, with its sensors and the sides that changed; None without positions."""
    placed = {(c.position, c.axis) for c in structure.motion_channels if c.position}
    if not placed or not structure.edges:
        return None
    (west, east), (south, north) = structure.edges
    scale = 1.3 * max((east - west) / (RIGHT - LEFT), (north - south) / (BOTTOM - TOP))
    if not scale:
        return None

    def centred(middle: float, first: float, last: float) -> _Axis:
        half = scale * abs(last - first) / 2
        return _Axis(middle - half, middle + half, first, last)

    x, y = centred((west + east) / 2, LEFT, RIGHT), centred((south + north) / 2, BOTTOM, TOP)
    sides = {
        ("x", "low"): f"M{x(west)} {y(south)}H{x(east)}",
        ("x", "high"): f"M{x(west)} {y(north)}H{x(east)}",
        ("y", "low"): f"M{x(west)} {y(south)}V{y(north)}",
        ("y", "high"): f"M{x(east)} {y(south)}V{y(north)}",
    }
    marks = [(f"M{x(at[0])} {y(at[1])}", axis) for at, axis in sorted(placed)]
    return Chart(
        "Plan",
        "x, m",
        "y, m",
        x.ticks(),
        y.ticks(),
        [
            ("bar", f"M{x(west)} {y(south)}H{x(east)}V{y(north)}H{x(west)}Z"),
            ("changed", "".join(outline for side, outline in sides.items() if side in changed)),
            ("curve", "".join(f"{at}l{20 * a:.1f} {-20 * b:.1f}" for at, (a, b) in marks)),
            ("dots", "".join(f"{at}h0" for at, _ in marks)),
        ],
        [
            ("curve", "sensors and their directions"),
            *([("changed", "the side that changed")] if changed else []),
        ],
    )


def time_ticks(duration: float) -> list[Tick]:
    """Seconds into the event, each placed as a percentage of the width."""
    return [tick for tick in _Axis(0.0, duration, 0, 100).ticks(8) if tick[0] < 96]


def trace_outline(series: Series, start: float, end: float, size: float) -> str:
    """A path in a view 800 wide, in which ±`size` is ±50. It breaks at gaps."""
    across = ((series.time - start) / (end - start) * _TRACE_COLUMNS).astype(int)
    up = np.rint(-50 * series.values / size).astype(int)
    firsts = np.flatnonzero(np.diff(across, prepend=-1))
    broken = np.diff(series.time, prepend=-np.inf)[firsts] > MAX_GAP
    columns = zip(
        broken,
        across[firsts],
        np.minimum.reduceat(up, firsts),
        np.maximum.reduceat(up, firsts),
        strict=True,
    )
    return "".join(f"{'M' if gap else 'L'}{x} {low}V{high}" for gap, x, low, high in columns)
