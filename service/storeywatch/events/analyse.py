"""The one analysis of an event, for the stream and for files."""

from collections.abc import Iterator

from storeywatch.assessment.baseline import Baseline
from storeywatch.assessment.sensors import check_sensors, check_waveforms
from storeywatch.domain.event import Drift, Dropout, Event, name_storeys
from storeywatch.domain.record import NO_SAMPLES, Record, to_si
from storeywatch.domain.results import Assessment, SensorFault
from storeywatch.domain.structure import Structure
from storeywatch.events import stiffness
from storeywatch.events.drifts import Sway
from storeywatch.events.floors import SWAY
from storeywatch.events.isolators import travels
from storeywatch.events.levels import origin_of_levels, origin_of_limits, worst
from storeywatch.events.motion import CONTEXT, EventMotion
from storeywatch.events.peaks import peak_ground_velocity, response_spectra
from storeywatch.events.roof import estimate_from_roof
from storeywatch.events.shaking import Shaking
from storeywatch.events.stand_ins import with_stand_ins
from storeywatch.events.traces import runs, without_glitches
from storeywatch.events.verdict import decide, unmeasured_storeys
from storeywatch.events.yielding import screen_for_yield

_DROPOUT = 0.5
"""s. Channels that arrive in different frames end about this far apart."""
CONTEXT_IN_HASTE = 30.0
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
    haste: bool = False,
) -> Event:
    """The event in [start, end) of a record as sent, which may reach further either way.

    Poor data never raise: they give `cannot_tell`. While the shaking is `ongoing` only drift
    is judged, as a building that softens may yet recover. `later` is an assessment from beyond the
    record, which then stands for the stiffness after the shaking. No network is trained here:
    where `networks_pending` is set, `with_networks` completes the event. Until then, what the
    networks found in an `earlier` revision stands.

    In `haste`, an ongoing event gets no spectra, and its sensors are checked against one another
    only if it calls for an inspection. So no alert rests on an unchecked sensor.
    """
    haste = haste and ongoing
    context = CONTEXT_IN_HASTE if haste else CONTEXT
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
            notes=list(_notes_on_sensors(faults, glitched)),
        )
        event, slipped = _with_motion(event, motion, haste=haste)
        if baseline and not ongoing:
            event = _with_assessments(structure, baseline, record, event, motion.shaking)
        if later:
            event = event.model_copy(update={"after": later})
        if earlier and event.networks_pending:
            event = _with_earlier_networks(event, earlier, slipped)
        return decide(structure, event, motion.shaking, motion.directions)

    shaken = cleaned.between(start, end)
    if not haste:
        return analysed(check_sensors(structure, shaken, reference))
    event = analysed(plain := check_waveforms(structure, shaken))
    if event.verdict != "inspect" and not any(drift.exceeded for drift in event.drifts):
        return event.model_copy(update={"notes": [*event.notes, _UNCHECKED]})
    found = check_sensors(structure, shaken, reference)
    return event if found == plain else analysed(found)


def _with_motion(event: Event, motion: EventMotion, *, haste: bool) -> tuple[Event, list[Drift]]:
    """The event with all that is read from its motion, and the drifts in which a storey slipped."""
    structure, shaking, peaks = motion.structure, motion.shaking, motion.peaks
    measured = [found for direction in SWAY for found in Sway(motion, direction).drifts()]
    screened = screen_for_yield(motion, measured)
    rough = [row for direction in SWAY for row in estimate_from_roof(motion, direction)]
    failed = {one.channel for one in event.sensor_faults} | {one.channel for one in event.dropouts}
    rows = with_stand_ins(motion, screened, failed)
    drifts = sorted([*rows, *rough], key=lambda row: row.direction)
    histories = [
        (each.row, [line.drift for line in found.histories])
        for each, found in zip(screened, measured, strict=True)
    ]
    whole = not (shaking.missed_start or shaking.missed_end)
    spectra = [] if haste else response_spectra(structure, motion.near, motion.grid, peaks)
    ground = [peak.acceleration for peak in peaks if not peak.level and peak.direction in SWAY]
    slipped = [each.row for each in screened if each.slipped]
    fields = {
        "peak_ground_acceleration": max(ground, default=None),
        "peak_ground_velocity": peak_ground_velocity(structure, motion.near, motion.grid),
        "drifts": drifts,
        "acceleration_level": worst(peak.damage_level for peak in peaks),
        "isolators": travels(structure, histories),
        "base_shears": [shear for d in SWAY if (shear := motion.inertia[d].base_shear(whole))],
        "networks_pending": not event.ongoing and bool(slipped),
        "peaks": peaks,
        "spectra": [spectrum for spectrum in spectra if not spectrum.level],
        "floor_spectra": [spectrum for spectrum in spectra if spectrum.level],
        "frequencies": {direction: found for direction, found in motion.modes.items() if found},
        "notes": [*_notes_on_drift(structure, drifts, rough), *event.notes],
    }
    return Event.model_validate(dict(event) | fields), slipped


def _with_earlier_networks(event: Event, earlier: Event, slipped: list[Drift]) -> Event:
    trained = {(row.direction, *row.channels): row for row in earlier.drifts if row.estimator}
    drifts = [
        trained.get((row.direction, *row.channels), row) if row in slipped else row
        for row in event.drifts
    ]
    if drifts == event.drifts or earlier.end != event.end:
        return event
    fields = {"drifts": drifts, "isolators": earlier.isolators, "estimator": earlier.estimator}
    return event.model_copy(update=fields)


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
    after = stiffness.assess_after(structure, baseline, lasting, shaking)
    assessments = {
        "before": stiffness.assess_before(structure, baseline, record, shaking),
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


def _notes_on_drift(structure: Structure, drifts: list[Drift], rough: list[Drift]) -> Iterator[str]:
    if not drifts:
        return
    yield origin_of_limits(structure)
    yield origin_of_levels(structure)
    if corners := [drift.corner for drift in drifts if drift.corner]:
        span = " to ".join(
            dict.fromkeys(f"{corner:.2g}" for corner in (min(corners), max(corners)))
        )
        yield (
            f"Drift from accelerometers is filtered with zero phase, with a corner of {span} Hz. "
            "Below it, only the part that follows the storey's shear is kept. That leaves out "
            "permanent displacement, unless a storey's network has restored it."
        )
    yield "Where floors have no sensor, drift is an average over the storeys between sensors."
    if rough:
        yield (
            "With sensors only at the top, drift is a rough estimate from the roof's motion and "
            "the first mode's period, as if the building were a uniform shear beam."
        )
    if any(drift.lines and not any(line.edge for line in drift.lines) for drift in drifts):
        yield (
            "Where the sensors and their positions do not give a floor's twist, drift is that "
            "along the sensors' own lines. The edge of a floor that twists may have moved more."
        )
    if stood_in := [drift for drift in drifts if drift.stand_ins]:
        names = ", ".join(dict.fromkeys(name for drift in stood_in for name in drift.stand_ins))
        storeys = name_storeys(number for drift in stood_in for number in drift.storeys)
        yield (
            f"The drift of {storeys} is an estimate: the prediction for the healthy building "
            f"stands in for {names}. Damage there would not show in it."
        )
    twisting = [drift for drift in drifts if drift.estimated and drift.lines]
    if guessed := [n for drift in twisting if not drift.stand_ins for n in drift.storeys]:
        yield f"The twist of {name_storeys(guessed)} is estimated from that of other floors."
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
