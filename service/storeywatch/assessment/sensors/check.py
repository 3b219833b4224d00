"""Runs the checks in order, from the plainest evidence to the subtlest."""

from storeywatch.assessment.sensors import waveform
from storeywatch.assessment.sensors.calibration import carried_by_ground
from storeywatch.assessment.sensors.hearing import Hearing
from storeywatch.assessment.sensors.motion import Motion, common_motion
from storeywatch.assessment.sensors.reference import (
    SWAYING,
    SensorReference,
    channels_of,
)
from storeywatch.assessment.sensors.resonances import find_resonances, lowest_mode
from storeywatch.assessment.sensors.yielding import is_earthquake
from storeywatch.domain.record import Record, Series
from storeywatch.domain.results import SensorFault
from storeywatch.domain.structure import Channel, Structure

LATE = (0.78, 1.0)
PARTS = ((0.55, 1.0), LATE, (0.92, 1.0), (0.0, 0.35))
"""Of a span, of which one lies wholly inside a fault that begins or ends midway. They are shares
of the motion's energy, since that is what sways an assessment."""
MOST_SPANS = 12
"""Of a long or broken record, the liveliest first: those are what an assessment rests on."""


def check_sensors(
    structure: Structure, record: Record, reference: SensorReference | None
) -> list[SensorFault]:
    """The faults of a record in SI, at most one a channel, in the structure's order."""
    faults = {}
    for channel in structure.motion_channels:
        if fault := _own_fault(channel, structure, record):
            faults[channel.name] = fault
    for direction in SWAYING:
        channels = [
            c
            for c in channels_of(structure, direction)
            if c.name not in faults and not waveform.is_coarse(record.channels[c.name])
        ]
        for motion in common_motion(channels, record)[:MOST_SPANS]:
            found = _span_faults(structure, motion.without(faults), reference or SensorReference())
            faults |= {fault.channel: fault for fault in found}
    return [faults[c.name] for c in structure.motion_channels if c.name in faults]


def _own_fault(channel: Channel, structure: Structure, record: Record) -> SensorFault | None:
    if fault := waveform.silence(channel, structure, record):
        return fault
    series = record.channels[channel.name]
    for spell in waveform.flat_spells(series):
        if channel.level:
            moved = waveform.should_have_moved(channel, spell, structure, record)
        else:
            moved = _ground_moved(channel, spell, structure, record)
        if moved:
            return waveform.flat_fault(channel, spell)
    return waveform.clipping(channel, series)


def _ground_moved(channel: Channel, spell: Series, structure: Structure, record: Record) -> bool:
    """The ground may well be still while the floors sway, in wind or after an earthquake."""
    peers = [c for c in structure.motion_channels if c.direction == channel.direction]
    beside = structure.model_copy(update={"channels": [c for c in peers if not c.level]})
    if waveform.should_have_moved(channel, spell, beside, record):
        return True
    floors = [peer for peer in peers if peer.level]
    alike = any(peer.quantity == channel.quantity and not peer.relative for peer in floors)
    if alike and not waveform.should_have_moved(channel, spell, structure, record):
        return False
    return any(
        is_earthquake(motion) or carried_by_ground(motion, lowest_mode(find_resonances(motion)))
        for motion in common_motion(floors, record.between(spell.time[0], spell.time[-1]))[:1]
    )


def _span_faults(
    structure: Structure, motion: Motion, reference: SensorReference
) -> list[SensorFault]:
    """A fault that begins midway blurs the whole span, so its parts are heard too."""
    whole = Hearing(structure, reference, motion)

    def heard(shares: tuple[float, float]) -> list[SensorFault]:
        part = motion.share(*shares)
        return Hearing(structure, reference, part, whole).run() if part else []

    faults = whole.run() or next(filter(None, map(heard, PARTS)), [])
    # Sound and faulty stretches together read as a wrong gain, or as noise, whatever the fault.
    blurred = {fault.channel for fault in faults if fault.kind in ("gain", "noise")}
    late = {fault.channel: fault for fault in heard(LATE)} if blurred else {}
    return [
        late[f.channel]
        if f.channel in blurred & late.keys() and late[f.channel].kind != f.kind
        else f
        for f in faults
    ]
