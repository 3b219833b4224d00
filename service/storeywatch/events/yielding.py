"""Which storeys yielded, and the drift that they had in truth, with its permanent part."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from storeywatch.domain.event import Drift, Loop, ResidualDrift
from storeywatch.events.between import Between
from storeywatch.events.drifts import LineHistory, RunDrift, height_of, rated
from storeywatch.events.floors import SWAY, Weights
from storeywatch.events.inertia import Inertia
from storeywatch.events.lines import Line, Run, follow_up
from storeywatch.events.motion import EventMotion
from storeywatch.ingest.motions import ORDERS
from storeywatch_models.pnode.observer import COVERAGE
from storeywatch_models.signals.arrays import FloatArray
from storeywatch_models.signals.permanent_set import Residual, Restored, restored
from storeywatch_models.signals.storey import (
    FEWEST_CYCLES,
    LEAST_SET,
    StoreyMotion,
    loop_points,
    measure_slip,
)

Restorer = Callable[[StoreyMotion], Restored]

_GAIN, _CLOCK = 0.01, 1e-3
"""One standard deviation between two sensors: of their gains or axes in radians, and in s."""
_DRAWN = 0.1
"""A storey that drifted less than this share of its limit gets no loop, to keep events small."""
_ELASTIC_CYCLES, _ELASTIC_POINTS = 1.5, 80
"""An elastic storey's loop has this many cycles either side of the peak, and points in all."""
_LOOP_POINTS = 1200


def with_yielding(
    motion: EventMotion,
    between: Between | None,
    found: RunDrift,
    above: Sequence[Run],
    yielded: Callable[[int], bool | None],
    network: Restorer | None,
) -> RunDrift:
    """A run with its shear, loop and permanent drift, and with the slow part of any slip restored.

    A single storey is tested on its own sensors, and restored by its `network`. Where they cannot
    tell, and in a run of several, it is what the observer finds: `yielded`, by the storey's number.
    """
    row, alone = found.row, len(found.row.storeys) == 1
    shear = _shear(motion, between, row) if alone else None
    if shear is not None and np.isfinite(shear[_greatest(found).peak_at]):
        row = row.model_copy(update={"peak_shear": float(np.nanmax(np.abs(shear)))})
    if row.doubt or not row.complete:
        return replace(found, row=row)
    # Whatever lies between the edges is their weighted mean.
    edges = [at for at, history in enumerate(found.histories) if history.line.edge]
    places = edges or range(len(found.histories))
    motions = {
        at: _run_motion(motion, between, row, found.histories[at], shear, above) for at in places
    }
    lines = {at: one for at, one in motions.items() if one}
    height = height_of(motion.structure, row.storeys)
    slips = {at: measure_slip(one) for at, (_, one) in lines.items() if alone}
    findings = [slip.yielded(height) for slip in slips.values()] or list(map(yielded, row.storeys))
    state = any_yielded(findings if len(lines) == len(motions) else [*findings, None])
    if state is None and slips and row.exceeded:
        state = yielded(row.storeys[0]) or None
    if row.peak_ratio < LEAST_SET:
        state = False
    histories, fits = list(found.histories), {}
    for at, (span, one) in lines.items():
        if state or (state is None and (row.exceeded or not alone)):
            fits[at] = (network if network and alone and state else restored)(one)
            drift = histories[at].drift.copy()
            drift[span] = fits[at].drift
            histories[at] = replace(histories[at], drift=drift, residual=fits[at].residual)
        elif not one.integrations:
            histories[at] = replace(histories[at], residual=restored(one).residual)
        elif state is False:
            bound = slips[at].bound if alone else LEAST_SET * height
            histories[at] = replace(histories[at], residual=Residual(0.0, bound / COVERAGE))
    found = replace(found, histories=_between_edges(found.histories, histories))
    greatest = _greatest(found)
    fields = {
        "peak_ratio": greatest.peak / height,
        "time": float(motion.grid.time[greatest.peak_at]),
        "lines": [
            line.model_copy(update={"peak_ratio": history.peak / height})
            for line, history in zip(row.lines, found.histories, strict=True)
        ],
        "yielded": state,
        "residual": across_plan([one.residual for one in found.histories if one.residual], height),
    }
    if shear is not None and fits:
        fit = max(fits.values(), key=lambda fit: np.abs(fit.drift).max())
        fields |= {
            "loop": loop_of(fit.drift, fit.force, _LOOP_POINTS),
            "energy": float(np.trapezoid(fit.force, fit.drift)),
            "estimator": "pnode_neural" if network and state else None,
        }
    elif shear is not None and row.peak_ratio >= _DRAWN * row.limit:
        fields["loop"] = _elastic_loop(motion, row, greatest, shear)
    return replace(found, row=rated(motion.structure, row.model_copy(update=fields)))


def any_yielded(findings: Sequence[bool | None]) -> bool | None:
    """False only if each is."""
    return any(findings) or (None if None in findings else False)


def across_plan(residuals: Sequence[Residual], height: float) -> ResidualDrift | None:
    """The greatest permanent drift of some lines, with an interval that holds each of them."""
    if not residuals:
        return None
    return ResidualDrift(
        ratio=max((one.size for one in residuals), key=abs) / height,
        low=min(one.size - COVERAGE * one.error for one in residuals) / height,
        high=max(one.size + COVERAGE * one.error for one in residuals) / height,
    )


def loop_of(drift: FloatArray, shear: FloatArray, most: int = _LOOP_POINTS) -> Loop:
    """Up to `most` points of two histories, (time,), to four significant digits."""
    kept = loop_points(drift, shear, most)
    drifts, shears = ([float(f"{value:.4g}") for value in each[kept]] for each in (drift, shear))
    return Loop(drift=drifts, shear=shears)


def _greatest(found: RunDrift) -> LineHistory:
    return max(found.histories, key=lambda history: history.peak)


def _shear(motion: EventMotion, between: Between | None, row: Drift) -> FloatArray | None:
    """(time,), N: from the floors' own accelerations if all have them, or else the observer's."""
    inertia, [storey] = motion.inertia[row.direction], row.storeys
    if inertia.is_measured(storey):
        return inertia.force(inertia.moment(storey))
    return (
        between.shear(row.direction, storey) if between and between.covers(row.direction) else None
    )


def _between_edges(old: list[LineHistory], new: list[LineHistory]) -> list[LineHistory]:
    """`new`, in which each line between the edges has taken its share of their changes."""
    if not (old[0].line.edge and old[-1].line.edge):
        return new
    changes = np.nan_to_num([new[at].drift - old[at].drift for at in (0, -1)])
    positions = np.array([history.line.position for history in old])
    shares = np.interp(positions, positions[[0, -1]], [0, 1])
    inner = [
        replace(one, drift=one.drift + [1 - share, share] @ changes)
        for one, share in zip(new[1:-1], shares[1:-1], strict=True)
    ]
    return [new[0], *inner, new[-1]]


def _elastic_loop(
    motion: EventMotion, row: Drift, history: LineHistory, shear: FloatArray
) -> Loop | None:
    reach = round(_ELASTIC_CYCLES * motion.grid.rate / motion.frequency(row.direction))
    near = slice(max(0, history.peak_at - reach), history.peak_at + reach)
    known = np.isfinite(history.drift[near] + shear[near])
    if known.sum() < reach:
        return None
    return loop_of(history.drift[near][known], shear[near][known], _ELASTIC_POINTS)


def _run_motion(
    motion: EventMotion,
    between: Between | None,
    row: Drift,
    history: LineHistory,
    shear: FloatArray | None,
    above: Sequence[Run],
) -> tuple[slice, StoreyMotion] | None:
    """Over the stretch with no gap that holds the peak; None if that is too short."""
    signals, rate, frequency = motion.signals, motion.grid.rate, motion.frequency(row.direction)
    inertia, storey, (span, _) = motion.inertia[row.direction], row.storeys[0], history.at_peak
    other = motion.inertia[SWAY[1 - SWAY.index(row.direction)]]
    # Well below the first mode, every floor moves as the lowest does.
    grounds = [each.floors.at(level) for each in (inertia, other) for level in each.levels[:1]]
    if shear is not None and inertia.is_measured(storey):
        loads = list(map(inertia.force, _other_loads(inertia, other, storey, history.line, above)))
        carried = inertia.moment(storey) - inertia.masses[storey - 1 :].sum() * grounds[0]
        momentum = np.nan_to_num(np.gradient(signals.motion(carried)) * rate)
    elif between and between.covers(row.direction):
        line = between.along(row.direction, between.arm(history.line.upper))
        elastic = between.on_grid(line.elastic[storey - 1 : row.storeys[-1]].sum(axis=0))
        beside = [
            between.shear(row.direction, n)
            for n in (storey - 1, storey + 1)
            if 0 < n <= len(line.drift)
        ]
        shear, loads = (elastic, []) if shear is None else (shear, [elastic, *beside])
        momentum = np.zeros(len(shear))
        span = slice(max(span.start, between.span.start), min(span.stop, between.span.stop))
    else:
        return None
    known = np.isfinite(shear[span]).all()
    if not known or (span.stop - span.start) / rate * frequency < FEWEST_CYCLES:
        return None

    def whole(columns: list[FloatArray]) -> FloatArray:
        kept = [one[span] for one in columns if np.isfinite(one[span]).all() and one[span].any()]
        return np.reshape(kept, (len(kept), span.stop - span.start)).T

    integrations = max(ORDERS[channel.quantity] for channel in history.channels)
    difference, leaks = signals.motion(history.line.drift) if integrations else history.drift, []
    if lead := history.at_peak[1].lead:  # It would hide the work that is done on the storey.
        difference = difference - lead * rate * np.gradient(signals.motion(history.line.lower))
    if any(not channel.relative for channel in history.channels):
        below = [history.line.lower, *grounds[1:]]
        leaks = [_GAIN * signals.motion(weights) for weights in below]
        leaks.append(_CLOCK / _GAIN * np.gradient(leaks[0]) * rate)
    return span, StoreyMotion(
        rate=rate,
        frequency=frequency,
        difference=difference[span],
        integrations=integrations,
        shear=shear[span],
        loads=whole(loads),
        momentum=momentum[span],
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
