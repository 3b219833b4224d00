"""The second stage of an event: trains a network for each storey that slipped."""

import numpy as np

from storeywatch.assessment.baseline import Baseline
from storeywatch.domain.event import Drift, Event, ResidualDrift, name_storeys
from storeywatch.domain.record import Record, to_si
from storeywatch.domain.results import Assessment, StoreyIndex
from storeywatch.domain.structure import Structure
from storeywatch.events.drifts import RunDrift, Sway, height_of, rated
from storeywatch.events.floors import SWAY
from storeywatch.events.isolators import travels
from storeywatch.events.motion import CONTEXT, EventMotion
from storeywatch.events.traces import without_glitches
from storeywatch.events.verdict import decide
from storeywatch.events.yielding import loop_of, screen_for_yield
from storeywatch_models.pnode.hysteresis import Hysteresis, fit_hysteresis
from storeywatch_models.signals.arrays import FloatArray

_EXPLAINED = 0.25
"""A network that removes less of a linear storey's misfit has found no law of yielding."""
_LEAST_RESIDUAL_ERROR = 6e-4
"""The least standard error of a permanent drift ratio from accelerometers. It is the method's RMS
error on 30 OpenSees storeys (`benchmarks.yielding 5000 30`). A fit's own error can be much less, as
it misses the slow creep of a degrading storey in weak cycles, which looks like sensor noise."""
_COVERAGE = 1.96
"""Standard deviations, for 95%."""
_SECANT_ERROR = 0.15
"""A secant stiffness's relative error at 95%, from 10% in the peak drift and 10% in stiffness."""
_LOOP_POINTS = 1200


def with_networks(
    structure: Structure, baseline: Baseline | None, record: Record, event: Event
) -> Event:
    """`event` completed, from the same record as sent that `analyse_event` was given."""
    span = event.start, event.end
    in_si = to_si(structure, record.between(event.start - CONTEXT, event.end + CONTEXT))
    cleaned, _ = without_glitches(structure, in_si)
    motion = EventMotion.of(structure, baseline, cleaned, span, event.sensor_faults)
    measured = [found for direction in SWAY for found in Sway(motion, direction).drifts()]
    rows = {(row.direction, *row.storeys): row for row in event.drifts}
    histories, unexplained, during = [], [], event.during
    for found, screened in zip(measured, screen_for_yield(motion, measured), strict=True):
        key, drifts = (found.row.direction, *found.row.storeys), [h.drift for h in found.histories]
        fits = {place: fit_hysteresis(storey) for place, storey in screened.slipped.items()}
        if fits := {place: fit for place, fit in fits.items() if fit.explained > _EXPLAINED}:
            drifts = _corrected(found, fits)
            fit = max(fits.values(), key=lambda fit: np.abs(fit.drift).max())
            rows[key] = _yielded(motion, found, screened.row, drifts, fit)
            during = during and _with_secant(during, event.before, rows[key], fit)
        elif screened.slipped:
            rows[key] = screened.row
            unexplained += found.row.storeys
        histories.append((rows.get(key, screened.row), drifts))
    notes = list(event.notes)
    if unexplained:
        notes.append(f"No law of yielding explains the slip of {name_storeys(unexplained)}.")
    fields = {
        "drifts": list(rows.values()),
        "isolators": travels(structure, histories),
        "during": during,
        "estimator": next((row.estimator for row in rows.values() if row.estimator), None),
        "networks_pending": False,
        "notes": notes,
    }
    first, second = (
        decide(structure, each, motion.shaking, motion.directions)
        for each in (event, event.model_copy(update=fields))
    )
    remarks = [sentence for sentence in event.evidence if sentence not in first.evidence]
    return second.model_copy(update={"evidence": [*second.evidence, *remarks]})


def _corrected(found: RunDrift, fits: dict[int, Hysteresis]) -> list[FloatArray]:
    """Each line's drift, (time,), m. One between the edges takes its share of their changes."""
    drifts = [history.drift.copy() for history in found.histories]
    for place, fit in fits.items():
        drifts[place][found.histories[place].at_peak[0]] = fit.drift
    low, high = found.histories[0], found.histories[-1]
    if low.line.edge and high.line.edge and len(drifts) > 2:
        changes = np.array([drifts[0] - low.drift, drifts[-1] - high.drift])
        positions = np.array([history.line.position for history in found.histories])
        for drift, position in zip(drifts[1:-1], positions[1:-1], strict=True):
            share = np.interp(position, positions[[0, -1]], [0, 1])
            drift += np.nan_to_num([1 - share, share] @ changes)
    return drifts


def _yielded(
    motion: EventMotion, found: RunDrift, row: Drift, drifts: list[FloatArray], fit: Hysteresis
) -> Drift:
    height, sizes = height_of(motion.structure, row.storeys), np.nan_to_num(np.abs(drifts))
    peaks = (sizes.max(axis=1) / height).tolist()
    least = 0.0 if row.corner is None else _LEAST_RESIDUAL_ERROR
    ratio, margin = fit.residual / height, _COVERAGE * max(fit.residual_error / height, least)
    fields = {
        "peak_ratio": max(peaks),
        "time": float(motion.grid.time[sizes.max(axis=0).argmax()]),
        "lines": [
            line.model_copy(update={"peak_ratio": peak})
            for line, peak in zip(row.lines, peaks, strict=True)
        ],
        "doubt": None,
        "at_least": found.run.partial or len(drifts) < len(found.run.lines),
        "estimator": "pnode_neural",
        "yielded": True,
        "residual": ResidualDrift(ratio=ratio, low=ratio - margin, high=ratio + margin),
        "loop": loop_of(fit.drift, fit.force, _LOOP_POINTS),
        "energy": fit.energy,
    }
    return rated(motion.structure, row.model_copy(update=fields))


def _with_secant(
    during: Assessment, before: Assessment | None, row: Drift, fit: Hysteresis
) -> Assessment:
    """No linear storey fits one that yields, so its index is that of its secant at the peak."""

    def is_own(index: StoreyIndex) -> bool:
        return (index.storeys, index.direction) == (row.storeys, row.direction)

    if row.isolator or len(row.lines) > 1:  # an edge's loop is not the whole storey's
        return during
    earlier = [index.index for index in (before.indices if before else ()) if is_own(index)]
    kept = fit.secant * (1 - sum(earlier))
    low, high = (1 - kept * (1 + sign * _SECANT_ERROR) for sign in (1, -1))
    if low <= 0:
        return during
    index = StoreyIndex(
        storeys=row.storeys,
        direction=row.direction,
        index=1 - kept,
        low=low,
        high=high,
        damaged=True,
        finding="changed",
    )
    others = [
        one
        for one in during.indices
        if one.direction != row.direction or row.storeys[0] not in one.storeys
    ]
    fields = {
        "status": "assessed",
        "verdict": "changed",
        "reason": None,
        "estimator": "pnode_neural",
        "indices": sorted([*others, index], key=lambda one: (one.direction, one.storeys)),
    }
    return during.model_copy(update=fields)
