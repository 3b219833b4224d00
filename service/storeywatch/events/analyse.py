"""The one analysis of an event, for the stream and for files."""

from collections.abc import Iterator

import numpy as np

from storeywatch.assessment.baseline import Baseline
from storeywatch.assessment.sensors import check_sensors
from storeywatch.domain.event import Drift, Dropout, Event, Peak, name_storeys
from storeywatch.domain.record import NO_SAMPLES, Record, to_si
from storeywatch.domain.results import Assessment, SensorFault
from storeywatch.domain.structure import Direction, Structure
from storeywatch.events import stiffness
from storeywatch.events.drift_limits import origin_of_limits
from storeywatch.events.drifts import Sway
from storeywatch.events.peaks import (
    SWAY,
    ground_spectra,
    lowest_modes,
    peak_accelerations,
)
from storeywatch.events.shaking import Shaking, trace_shaking
from storeywatch.events.traces import Grid, runs, without_glitches
from storeywatch.events.verdict import decide, unmeasured_storeys

_MARGIN = 20.0
"""s either side of the event that are filtered with it: a tall building rings on."""
_DROPOUT = 0.5
"""s. Channels that arrive in different frames end about this far apart."""
_SHAKEN = 0.1
"""Of the greatest peak. A direction that moved less was not tested by this event."""


def analyse_event(
    structure: Structure,
    baseline: Baseline | None,
    record: Record,
    start: float,
    end: float,
    *,
    id: str,
    ongoing: bool = False,
    later: Assessment | None = None,
) -> Event:
    """The event in [start, end) of a record as sent, which may reach further either way.

    Poor data never raise: they give `cannot_tell`. While the shaking is `ongoing` only drift
    is judged, as a building that softens may yet recover. `later` is an assessment from beyond the
    record, which then stands for the stiffness after the shaking.
    """
    in_si = to_si(structure, record.between(start - 300, end + 300))
    cleaned, glitched = without_glitches(structure, in_si)
    reference = baseline.sensors if baseline else None
    found = check_sensors(structure, cleaned.between(start, end), reference)
    faults = [fault for fault in found if fault.kind != "silent"]  # those are dropouts
    sound = cleaned.without([fault.channel for fault in faults])
    # A clipped channel still tells when it shook, and how hard at least.
    felt = cleaned.without([fault.channel for fault in faults if fault.kind != "clipped"])
    shaking = trace_shaking(structure, felt, start, end)
    peaks = peak_accelerations(structure, felt.between(start, end))
    directions = _shaken_directions(structure, peaks)

    near = sound.between(start - _MARGIN, max(end, min(end + _MARGIN, shaking.horizon)))
    grid = Grid.over(near, near.start, near.end)
    modes = {
        direction: lowest_modes(structure, near, grid, direction, shaking.eased)
        for direction in SWAY
    }
    drifts = []
    for direction in SWAY:
        frequency = _first_frequency(structure, baseline, direction, modes[direction])
        drifts += Sway(structure, direction, min(frequency, grid.rate / 4), grid, shaking).drifts(
            near
        )
    ground = [peak.acceleration for peak in peaks if not peak.level and peak.direction in SWAY]
    event = Event(
        id=id,
        start=start,
        end=end,
        peak_ground_acceleration=max(ground, default=None),
        drifts=drifts,
        verdict="cannot_tell",
        baseline=baseline.id if baseline else None,
        ongoing=ongoing,
        peaks=peaks,
        spectra=ground_spectra(
            structure, near, grid, [p for p in peaks if p.channel in near.channels]
        ),
        frequencies={direction: found for direction, found in modes.items() if found},
        sensor_faults=faults,
        dropouts=_dropouts(structure, in_si, start, end),
        notes=[*_notes_on_drift(structure, drifts), *_notes_on_sensors(faults, glitched)],
    )
    if baseline and not ongoing:
        event = _with_assessments(structure, baseline, record, event, shaking, directions)
    if later:
        event = event.model_copy(update={"after": later})
    return decide(structure, event, shaking, directions)


def _with_assessments(
    structure: Structure,
    baseline: Baseline,
    record: Record,
    event: Event,
    shaking: Shaking,
    directions: list[Direction],
) -> Event:
    # Clipping passes with the shaking. Other faults stay, and weak motion may hide them.
    faults = [fault for fault in event.sensor_faults if fault.kind != "clipped"]
    lasting = record.without([fault.channel for fault in faults])
    during = stiffness.assess_during(structure, baseline, lasting, shaking)
    after = stiffness.assess_after(structure, baseline, lasting, shaking, directions)
    assessments = {
        "before": stiffness.assess_before(structure, baseline, record, shaking),
        "during": _blaming(during, faults),
        "after": after and _blaming(after, faults),
    }
    return event.model_copy(update=assessments)


def _blaming(assessment: Assessment, faults: list[SensorFault]) -> Assessment:
    """With the true faults of the channels that were withheld, which it took to be silent."""
    named = {fault.channel: fault for fault in (*assessment.sensor_faults, *faults)}
    return assessment.model_copy(update={"sensor_faults": list(named.values())})


def _shaken_directions(structure: Structure, peaks: list[Peak]) -> list[Direction]:
    """Those with sensors above the ground, unless the ground shows that they hardly moved."""
    greatest = max((peak.acceleration for peak in peaks if not peak.level), default=0.0)
    slight = min(_SHAKEN * greatest, structure.monitor.trigger)
    return [
        direction
        for direction in SWAY
        if any(c.level and c.direction == direction for c in structure.motion_channels)
        and max((p.acceleration for p in peaks if p.direction == direction), default=np.inf)
        >= slight
    ]


def _first_frequency(
    structure: Structure, baseline: Baseline | None, direction: Direction, seen: list[float]
) -> float:
    """Hz. Too low is the safe side: a filter set by a higher mode would cut into the first."""
    prior = baseline.healthy.prior(direction) if baseline else None
    stiffest = 20 / max(len(structure.storeys), 3)  # 0.05 s a storey, where 0.1 s is usual
    known = [*seen[:1], *(prior.frequencies[:1] if prior else ())]
    return float(min(stiffest, *known) if known else stiffest / 2)


def _dropouts(structure: Structure, record: Record, start: float, end: float) -> list[Dropout]:
    event = record.between(start, end)
    duration = event.end - event.start if event.channels else end - start
    dropouts = []
    for channel in structure.motion_channels:
        stretches = runs(event.channels.get(channel.name, NO_SAMPLES))
        missed = duration - sum(float(run.time[-1] - run.time[0]) for run in stretches)
        if missed > _DROPOUT or len(stretches) > 1:
            dropouts.append(Dropout(channel=channel.name, seconds=missed))
    return dropouts


def _notes_on_drift(structure: Structure, drifts: list[Drift]) -> Iterator[str]:
    if not drifts:
        return
    yield origin_of_limits(structure)
    if corners := [drift.corner for drift in drifts if drift.corner]:
        span = " to ".join(
            dict.fromkeys(f"{corner:.2g}" for corner in (min(corners), max(corners)))
        )
        yield (
            f"Drift from accelerometers is filtered with zero phase, with a corner of {span} Hz. "
            "Below it, only the part that follows the storey's shear is kept. That leaves out "
            "permanent displacement, so a storey that yielded drifted further than shown."
        )
    yield (
        "Where floors have no sensor, drift is an average over the storeys between sensors. "
        "Several sensors on a floor are averaged, so the edge of a floor that twists moved more."
    )
    for direction in SWAY:
        if unseen := unmeasured_storeys(structure, drifts, direction):
            yield f"In {direction}, drift was not measured in {name_storeys(unseen)}."


def _notes_on_sensors(faults: list[SensorFault], glitched: list[str]) -> Iterator[str]:
    if faults:
        yield f"Left out of drift as faulty: {', '.join(fault.channel for fault in faults)}."
    if clipped := [fault.channel for fault in faults if fault.kind == "clipped"]:
        yield f"The true peaks of {', '.join(clipped)} are greater than shown, as they clipped."
    if glitched:
        yield f"Lone wild samples were taken out of {', '.join(glitched)}."
