"""The one analysis of an event, for the stream and for files."""

from collections.abc import Iterator, Sequence
from typing import Any

from storeywatch.assessment.baseline import Baseline
from storeywatch.assessment.sensors import check_sensors, check_waveforms
from storeywatch.domain.event import Dropout, Event
from storeywatch.domain.record import NO_SAMPLES, Record, to_si
from storeywatch.domain.results import Assessment, SensorFault
from storeywatch.domain.structure import Structure
from storeywatch.events import stiffness
from storeywatch.events.between import Between
from storeywatch.events.floors import SWAY
from storeywatch.events.isolators import travels
from storeywatch.events.levels import origin_of_levels, origin_of_limits, worst
from storeywatch.events.motion import CONTEXT, EventMotion
from storeywatch.events.peaks import peak_ground_velocity, response_spectra
from storeywatch.events.sequence import in_sequence
from storeywatch.events.shaking import Shaking
from storeywatch.events.storeys import Storeys
from storeywatch.events.traces import runs, without_glitches
from storeywatch.events.verdict import decide
from storeywatch.events.yielding import Restorer

_DROPOUT = 0.5
"""s. Channels that arrive in different frames end about this far apart."""
ONGOING_CONTEXT = 30.0
"""s that drift needs. The rest of `CONTEXT` serves the assessments of stiffness."""
_UNCHECKED = "The sensors have not yet been checked against one another."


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
    earlier: Event | None = None,
    past: Sequence[Event] = (),
) -> Event:
    """The event in [start, end) of a record as sent, which may reach further either way.

    Poor data never raise: they give `cannot_tell`. `later` is an assessment from beyond the
    record, which then stands for the stiffness after the shaking. `past` are the events since the
    last activation or inspection. No network is trained here: where `networks_pending` is set,
    `with_networks` completes the event. Until then, what the networks found in an `earlier`
    revision stands.

    An `ongoing` event is judged by drift alone, as a building that softens may yet recover. It has
    no spectra, and its sensors are checked against one another only before it calls for an
    inspection. So the first verdict is quick, and no alert rests on an unchecked sensor.
    """
    context = ONGOING_CONTEXT if ongoing else CONTEXT
    in_si = to_si(structure, record.between(start - context, end + context))
    cleaned, glitched = without_glitches(structure, in_si)
    fits = baseline and not structure.difference_from(baseline.structure)
    reference = baseline.reference if baseline and fits else None

    def analysed(found: list[SensorFault]) -> Event:
        faults = [fault for fault in found if fault.kind != "silent"]  # those are dropouts
        motion = EventMotion.of(structure, baseline, cleaned, (start, end), faults)
        event = Event(
            id=id,
            start=start,
            end=end,
            verdict="cannot_tell",
            baseline=baseline.id if baseline else None,
            ongoing=ongoing,
            sensor_faults=faults,
            dropouts=_dropouts(structure, in_si, start, end, faults),
        )
        event = with_drifts(_with_peaks(event, motion), motion)
        notes = [*_notes_on_drift(structure, event), *_notes_on_sensors(faults, glitched)]
        event = event.model_copy(update={"notes": notes})
        if baseline and not ongoing:
            event = _with_assessments(structure, baseline, record, event, motion.shaking)
        if later:
            event = event.model_copy(update={"after": later})
        if earlier and event.networks_pending:
            event = _with_earlier_networks(event, earlier)
        event = in_sequence(structure, event, past)
        return judged(event, motion)

    shaken = cleaned.between(start, end)
    if not ongoing:
        return analysed(check_sensors(structure, shaken, reference))
    event = analysed(plain := check_waveforms(structure, shaken))
    if event.verdict != "inspect":
        return event.model_copy(update={"notes": [*event.notes, _UNCHECKED]})
    found = check_sensors(structure, shaken, reference)
    return event if found == plain else analysed(found)


def judged(event: Event, motion: EventMotion) -> Event:
    doubts = [doubt.sentence for doubt in motion.doubts.values()]
    return decide(motion.structure, event, motion.shaking, motion.directions, doubts)


def with_drifts(event: Event, motion: EventMotion, network: Restorer | None = None) -> Event:
    """The event with every storey's drift. A `network` restores those measured to have yielded."""
    structure, count = motion.structure, len(motion.structure.storeys)
    floors = [motion.floors.levels[d] for d in SWAY]
    enclosed = all(
        len(levels) > count
        and motion.inertia[d].is_measured(1)
        and not any(one.missed for one in levels)
        for d, levels in zip(SWAY, floors, strict=True)
        if any(level.number for level in levels)
    )
    between = None if enclosed else Between.of(motion, provisional=event.ongoing)
    sways = [
        Storeys(motion, between, direction, network, provisional=event.ongoing)
        for direction in SWAY
    ]
    drifts = [row for sway in sways for row in sway.run_rows()]
    trainable = any(row.yielded and row.loop and row.corner for row in drifts)
    fields = {
        "drifts": drifts,
        "drifts_by_storey": [row for sway in sways for row in sway.rows],
        "histories": [one for sway in sways for one in sway.histories(event.start, event.end)],
        "isolators": travels(structure, sways),
        "estimator": next((row.estimator for row in drifts if row.estimator), None),
        "networks_pending": trainable and not (event.ongoing or network),
    }
    return Event.model_validate(dict(event) | fields)


def _with_peaks(event: Event, motion: EventMotion) -> Event:
    structure, shaking, peaks = motion.structure, motion.shaking, motion.peaks
    whole = not (shaking.missed_start or shaking.missed_end)
    # A part of the shaking has a spectrum, but it is not the earthquake's.
    complete = [peak for peak in peaks if not (peak.at_least or event.ongoing)]
    spectra = response_spectra(structure, motion.near, motion.grid, complete)
    ground = [peak.acceleration for peak in peaks if not peak.level and peak.direction in SWAY]
    fields = {
        "peak_ground_acceleration": max(ground, default=None),
        "peak_ground_velocity": peak_ground_velocity(structure, motion.near, motion.grid),
        "acceleration_level": worst(peak.damage_level for peak in peaks),
        "base_shears": [shear for d in SWAY if (shear := motion.inertia[d].base_shear(whole))],
        "peaks": peaks,
        "spectra": [spectrum for spectrum in spectra if not spectrum.level],
        "floor_spectra": [spectrum for spectrum in spectra if spectrum.level],
        "frequencies": {direction: found for direction, found in motion.modes.items() if found},
    }
    return event.model_copy(update=fields)


def _with_earlier_networks(event: Event, earlier: Event) -> Event:
    """If they were trained on the same storeys and sensors."""

    def yielded(one: Event) -> list[Any]:
        return [(row.storeys, row.channels) for row in one.drifts if row.yielded]

    if not earlier.estimator or earlier.end != event.end or yielded(earlier) != yielded(event):
        return event
    names = "drifts", "drifts_by_storey", "histories", "isolators", "estimator"
    return event.model_copy(update={name: getattr(earlier, name) for name in names})


def _with_assessments(
    structure: Structure,
    baseline: Baseline,
    record: Record,
    event: Event,
    shaking: Shaking,
) -> Event:
    # Clipping passes with the shaking. Other faults stay, and weak motion may hide them.
    faults = [fault for fault in event.sensor_faults if fault.kind != "clipped"]
    lasting = record.without([fault.channel for fault in faults])
    during = stiffness.assess_during(structure, baseline, lasting, shaking)
    before = stiffness.assess_before(structure, baseline, record, shaking)
    after = stiffness.assess_after(structure, baseline, lasting, shaking, before)
    assessments = {
        "before": before,
        "during": _with_faults(during, faults),
        "after": after and _with_faults(after, faults),
    }
    return event.model_copy(update=assessments)


def _with_faults(assessment: Assessment, faults: list[SensorFault]) -> Assessment:
    """Channels that were withheld from it look silent. This gives them their true faults."""
    named = {fault.channel: fault for fault in (*assessment.sensor_faults, *faults)}
    return assessment.model_copy(update={"sensor_faults": list(named.values())})


def _dropouts(
    structure: Structure, record: Record, start: float, end: float, faults: list[SensorFault]
) -> list[Dropout]:
    clipped = {fault.channel for fault in faults if fault.kind == "clipped"}
    event = record.between(start, end)
    duration = event.end - event.start if event.channels else end - start
    dropouts = []
    for channel in structure.motion_channels:
        # A clipped channel repeats one value too, but has missed nothing.
        filling = channel.name not in clipped
        stretches = runs(event.channels.get(channel.name, NO_SAMPLES), filling=filling)
        missed = duration - sum(float(run.time[-1] - run.time[0]) for run in stretches)
        if missed > _DROPOUT or len(stretches) > 1:
            dropouts.append(Dropout(channel=channel.name, seconds=missed))
    return dropouts


def _notes_on_drift(structure: Structure, event: Event) -> Iterator[str]:
    if not event.drifts_by_storey:
        return
    yield origin_of_limits(structure)
    yield origin_of_levels(structure)
    if corners := [run.corner for run in event.drifts if run.corner]:
        yield (
            "Drift from accelerometers is filtered with zero phase, with a corner of "
            f"{max(corners):.2g} Hz or less. Below it, only what follows the storey's shear is "
            "kept, and the permanent displacement of a storey that may have yielded."
        )
    if not all(row.measured for row in event.drifts_by_storey):
        source = "this record" if event.baseline is None else "its baseline and this record"
        yield (
            "Where floors have no sensor, each storey's drift is estimated by a model of the "
            f"building, fitted to {source}."
        )
    if any(row.lines and not any(line.edge for line in row.lines) for row in event.drifts):
        yield (
            "Where the sensors and their positions do not give a floor's twist, drift is that "
            "along the sensors' own lines. Its interval allows for an edge that moved more."
        )
    for direction in SWAY:
        if event.drifts_by_storey and all(
            row.direction != direction for row in event.drifts_by_storey
        ):
            yield f"In {direction}, drift was not measured."


def _notes_on_sensors(faults: list[SensorFault], glitched: list[str]) -> Iterator[str]:
    if faults:
        yield f"Left out of drift as faulty: {', '.join(fault.channel for fault in faults)}."
    if clipped := [fault.channel for fault in faults if fault.kind == "clipped"]:
        yield f"The true peaks of {', '.join(clipped)} are greater than shown, as they clipped."
    if glitched:
        yield f"Lone wild samples were taken out of {', '.join(glitched)}."
