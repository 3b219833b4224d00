"""Which storeys stayed elastic, and which slipped and so need a network of their own."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from storeywatch.domain.event import Drift, Loop, ResidualDrift
from storeywatch.events.drifts import SLIPPED, LineHistory, RunDrift, height_of, rated
from storeywatch.events.floors import SWAY, Weights
from storeywatch.events.inertia import Inertia
from storeywatch.events.lines import Line, Run, follow_up
from storeywatch.events.motion import EventMotion
from storeywatch.ingest.motions import ORDERS
from storeywatch_models.signals.arrays import FloatArray
from storeywatch_models.signals.storey import Slip, StoreyMotion, loop_points, measure_slip

_GAIN, _CLOCK = 0.01, 1e-3
"""One standard deviation between two sensors: of their gains or axes in radians, and in s."""
_LEAST_SET = 2e-4
"""A set below this share of the height is friction: no structure yields below a drift of 0.1%."""
_SET = 0.05
"""The least set that counts, over the peak drift. A ductility of 1.5 leaves up to a third. Much
less shows if the storey unloads softly, as cracked concrete does, since that looks like damping."""
_DISSIPATED = 0.2
"""As `Slip.dissipated`. Damping of 5% gives 0.16, and a ductility of 1.5 adds 0.25 to 0.33."""
_ABOVE_NOISE = 5.0
"""Standard deviations, which noise passes once in some thousand records of 300 half cycles."""
_FEWEST_CYCLES = 10
"""In fewer cycles of the first mode, the test's own fit would explain any slip."""
_DRAWN = 0.1
"""A storey that drifted less than this share of its limit gets no loop, to keep events small."""
_ELASTIC_CYCLES, _ELASTIC_POINTS = 1.5, 80
"""An elastic storey's loop has this many cycles either side of the peak, and points in all."""


@dataclass(frozen=True)
class Screened:
    row: Drift
    slipped: dict[int, StoreyMotion]
    """By their place among the row's `lines`."""


def screen_for_yield(motion: EventMotion, measured: Sequence[RunDrift]) -> list[Screened]:
    """One for each of `measured`, which rise from the ground in each direction."""
    runs = [found.run for found in measured]
    screened = [_screen(motion, found, runs[place + 1 :]) for place, found in enumerate(measured)]
    return [
        one
        if one.row.yielded is False
        else replace(one, row=_not_shown_elastic(motion, one.row, found))
        for one, found in zip(screened, measured, strict=True)
    ]


def _not_shown_elastic(motion: EventMotion, row: Drift, found: RunDrift) -> Drift:
    """Of a row that may have yielded. Only displacement sensors then show the permanent drift."""
    if row.corner is not None:
        may_lack_slip = row.peak_ratio > row.limit and not row.doubt
        return row.model_copy(update={"at_least": row.at_least or may_lack_slip})
    drift, time = max(found.histories, key=lambda history: history.peak).drift, motion.grid.time
    ends = time < motion.shaking.onset, time > (motion.shaking.eased + time[-1]) / 2
    before, after = (drift[end & np.isfinite(drift)] for end in ends)
    if motion.shaking.missed_start or motion.shaking.missed_end or not (len(before) and len(after)):
        return row
    height = height_of(motion.structure, row.storeys)
    ratio, margin = (
        float(after.mean()) / height,
        float(np.hypot(before.std(), after.std())) / height,
    )
    residual = ResidualDrift(ratio=ratio, low=ratio - margin, high=ratio + margin)
    return row.model_copy(update={"residual": residual})


def _screen(motion: EventMotion, found: RunDrift, above: Sequence[Run]) -> Screened:
    """The row with its shear and loop, and `yielded` False if every line stayed elastic.

    That needs sensors on the storey's two floors and on all above. A line that slipped makes the
    row a lower bound, until its network has been trained.
    """
    row, inertia = found.row, motion.inertia[found.row.direction]
    if len(row.storeys) > 1 or not inertia.is_measured(row.storeys[0]):
        return Screened(row, {})
    shear = inertia.force(inertia.moment(row.storeys[0]))
    greatest = max(found.histories, key=lambda history: history.peak)
    if not np.isfinite(shear[greatest.peak_at]):
        return Screened(row, {})
    loop = _elastic_loop(motion, row, greatest, shear)
    row = row.model_copy(update={"peak_shear": float(np.nanmax(np.abs(shear))), "loop": loop})
    if not row.complete or row.estimated or row.doubt not in (None, SLIPPED):
        return Screened(row, {})
    height = height_of(motion.structure, row.storeys)
    if row.peak_ratio < _LEAST_SET and not row.doubt:
        return Screened(_elastic(row, row.peak_ratio), {})
    # Whatever lies between the edges is their weighted mean.
    edges = [at for at, history in enumerate(found.histories) if history.line.edge]
    places = edges or range(len(found.histories))
    storeys = {at: _storey_motion(motion, row, found.histories[at], shear, above) for at in places}
    slips = {at: measure_slip(storey) for at, storey in storeys.items() if storey}
    findings = {at: _slips(slips[at], found.histories[at].peak, height) for at in slips}
    if slipped := {at: storey for at, storey in storeys.items() if storey and findings[at]}:
        return Screened(_slipped(motion, row), slipped)
    if all(findings.get(at) is False for at in storeys):
        row = _elastic(row, _bound(list(slips.values())) / height)
    return Screened(row, {})


def _slips(slip: Slip, peak: float, height: float) -> bool | None:
    """None if noise or an unmeasured load hides it. The `peak` drift and the `height` are in m."""
    if slip.size <= max(_LEAST_SET * height, _SET * peak):
        return False
    if slip.dissipated + slip.returned < _DISSIPATED:
        return False
    stands_out = slip.size > _ABOVE_NOISE * slip.noise
    return (stands_out and slip.dissipated - slip.returned > _DISSIPATED) or None


def _bound(slips: list[Slip]) -> float:
    """m: the most permanent drift that could have gone unseen."""
    return max(slip.size + 2 * slip.noise for slip in slips)


def _elastic(row: Drift, bound: float) -> Drift:
    if row.doubt:
        return row
    residual = ResidualDrift(ratio=0.0, low=-bound, high=bound)
    return row.model_copy(update={"yielded": False, "residual": residual})


def _slipped(motion: EventMotion, row: Drift) -> Drift:
    """Integrated drift lacks the slip. An isolator yields by design, so that raises no doubt."""
    over = row.peak_ratio > row.limit
    fields = {
        "at_least": row.at_least or row.corner is not None,
        "doubt": row.doubt if over or row.isolator else SLIPPED,
    }
    return rated(motion.structure, row.model_copy(update=fields))


def _elastic_loop(
    motion: EventMotion, row: Drift, history: LineHistory, shear: FloatArray
) -> Loop | None:
    if row.peak_ratio < _DRAWN * row.limit or row.doubt not in (None, SLIPPED):
        return None
    reach = round(_ELASTIC_CYCLES * motion.grid.rate / motion.frequency(row.direction))
    near = slice(max(0, history.peak_at - reach), history.peak_at + reach)
    known = np.isfinite(history.drift[near] + shear[near])
    return loop_of(history.drift[near][known], shear[near][known], _ELASTIC_POINTS)


def loop_of(drift: FloatArray, shear: FloatArray, most: int) -> Loop:
    """Up to `most` points of two histories, (time,), to four significant digits."""
    kept = loop_points(drift, shear, most)
    drifts, shears = ([float(f"{value:.4g}") for value in each[kept]] for each in (drift, shear))
    return Loop(drift=drifts, shear=shears)


def _storey_motion(
    motion: EventMotion, row: Drift, history: LineHistory, shear: FloatArray, above: Sequence[Run]
) -> StoreyMotion | None:
    """Over the stretch with no gap that holds the peak; None if that is too short."""
    signals, rate, frequency = motion.signals, motion.grid.rate, motion.frequency(row.direction)
    inertia, [storey], (span, _) = motion.inertia[row.direction], row.storeys, history.at_peak
    known = np.isfinite(shear[span]).all()
    if not known or (span.stop - span.start) / rate * frequency < _FEWEST_CYCLES:
        return None

    def whole(columns: list[FloatArray]) -> FloatArray:
        kept = [one[span] for one in columns if np.isfinite(one[span]).all() and one[span].any()]
        return np.reshape(kept, (len(kept), span.stop - span.start)).T

    other = motion.inertia[SWAY[1 - SWAY.index(row.direction)]]
    # Well below the first mode, every floor moves as the lowest does.
    grounds = [each.floors.at(level) for each in (inertia, other) for level in each.levels[:1]]
    carried = inertia.moment(storey) - inertia.masses[storey - 1 :].sum() * grounds[0]
    leaks = []
    if any(not channel.relative for channel in history.channels):
        below = [history.line.lower, *grounds[1:]]
        leaks = [_GAIN * signals.motion(weights) for weights in below]
        leaks.append(_CLOCK / _GAIN * np.gradient(leaks[0]) * rate)
    loads = _other_loads(inertia, other, storey, history.line, above)
    momentum = np.nan_to_num(np.gradient(signals.motion(carried))[span] * rate)
    return StoreyMotion(
        rate=rate,
        frequency=frequency,
        difference=signals.motion(history.line.drift)[span],
        integrations=max(ORDERS[channel.quantity] for channel in history.channels),
        shear=shear[span],
        loads=whole([inertia.force(moment) for moment in loads]),
        momentum=momentum,
        leaks=whole(leaks),
    )


def _other_loads(
    inertia: Inertia, other: Inertia, storey: int, line: Line, above: Sequence[Run]
) -> list[Weights]:
    """The moments, besides its shear's, whose forces make an elastic storey drift.

    In a frame the joints turn with the neighbours' shears, and a wall bends with the overturning
    moment. A line off the centre also takes its share of the torque, and so of the shear across.
    """
    count = len(inertia.masses)
    elevations = np.cumsum([each.height for each in inertia.floors.structure.storeys])
    arms = elevations - (elevations[storey - 2] if storey > 1 else 0.0)
    loads = [inertia.moment(one) for one in (storey - 1, storey + 1) if 1 <= one <= count]
    if count > 2:
        loads.append(inertia.moment(storey, inertia.masses * arms))
    if other.is_measured(storey):
        loads.append(other.moment(storey))
    if line.edge:
        loads.append(inertia.twisting(storey))
    elif len(points := follow_up(above, line)) == count - storey + 1:
        loads.append(inertia.masses[storey - 1 :] @ points - inertia.moment(storey))
    return [load for load in loads if inertia.gives_force(load)]
