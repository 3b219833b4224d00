"""Checks each channel's own samples, and then the channels against one another."""

from dataclasses import dataclass, replace

import numpy as np

from storeywatch.assessment.comparison import Comparison
from storeywatch.assessment.lookback import Past
from storeywatch.assessment.observation import Observation
from storeywatch.assessment.sensors import waveform
from storeywatch.assessment.sensors.examination import Examination
from storeywatch.assessment.sensors.reference import SensorReference
from storeywatch.assessment.sensors.spectra import by_axis
from storeywatch.domain.record import Record, Series
from storeywatch.domain.results import SensorFault
from storeywatch.domain.structure import Channel, Structure
from storeywatch_models.sensors.ground import carried_by_ground
from storeywatch_models.sensors.yielding import is_earthquake

_LONGEST = 660.0
"""s. With no baseline, a longer record is judged in pieces, so that no fault is averaged away."""
_MOST_PIECES = 12
"""Of a long record, spread over it."""


@dataclass(frozen=True)
class Screening:
    faults: list[SensorFault]
    comparison: Comparison | None
    """Of the sound channels with the reference's model, if there are both."""
    spoilt: tuple[float, float] | None = None
    """The part of the record that showed the faults, if they began or ended within it."""


def check_sensors(
    structure: Structure, record: Record, reference: SensorReference | None
) -> list[SensorFault]:
    """The faults of a record in SI, at most one a channel, in the structure's order."""
    return screen(structure, record, reference, record).faults


def check_waveforms(structure: Structure, record: Record) -> list[SensorFault]:
    """The faults that a channel's own samples show: silent, implausible, flat or clipped."""
    found = (_own_fault(channel, structure, record) for channel in structure.motion_channels)
    return [fault for fault in found if fault]


def screen(
    structure: Structure,
    record: Record,
    reference: SensorReference | None,
    context: Record,
    past: Past | None = None,
) -> Screening:
    """As `check_sensors`, keeping the work done. `context` is the record with its surroundings."""
    faults = {fault.channel: fault for fault in check_waveforms(structure, record)}
    coarse = {name for name, series in record.channels.items() if waveform.is_coarse(series)}
    reference, last = reference or SensorReference(), Screening([], None)
    spoilt = None
    model = reference.model
    whole = Observation.of(
        structure, record.without({*faults, *coarse}), model.machines if model else ()
    )
    for piece in ([whole] if model else _pieces(whole)) if whole else ():
        if rest := piece.without(faults):
            last = _examine(Examination(structure, reference, rest, context, past))
            faults |= {fault.channel: fault for fault in last.faults}
            spoilt = spoilt or last.spoilt
    ordered = [faults[c.name] for c in structure.motion_channels if c.name in faults]
    return Screening(ordered, last.comparison, spoilt)


def _pieces(whole: Observation) -> list[Observation]:
    if whole.duration <= _LONGEST:
        return [whole]
    starts = [
        first
        for start, span in whole.spans
        for first in np.linspace(start, start + span.duration, int(span.duration / _LONGEST) + 2)[
            :-1
        ]
    ]
    ends = [*starts[1:], whole.end]
    pieces = [whole.between(*times) for times in zip(starts, ends, strict=True)]
    return [piece for piece in pieces[:: -(-len(pieces) // _MOST_PIECES)] if piece]


def _examine(whole: Examination) -> Screening:
    """Sound and faulty stretches together read as a wrong gain or as noise, whatever the fault."""
    faults, last = whole.run()
    # In a stream, a fault that has only just begun is left to the next window.
    vague = not (whole.past and whole.is_plain) and all(f.kind in ("gain", "noise") for f in faults)
    for part in whole.odd_parts() if vague else ():
        found = part.run()[0]
        if (named := {one.channel for one in found}) and named >= {one.channel for one in faults}:
            rest = whole.observation.without(named)
            comparison = replace(whole, observation=rest).comparison if rest else None
            return Screening(found, comparison, (part.observation.start, part.observation.end))
        if found:
            break
    return Screening(faults, last.comparison if last else None)


def _own_fault(channel: Channel, structure: Structure, record: Record) -> SensorFault | None:
    if fault := waveform.silence(channel, structure, record):
        return fault
    series = record.channels[channel.name]
    if fault := waveform.misscaling(channel, series):
        return fault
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
    during = record.between(spell.time[0], spell.time[-1])
    observation = Observation.of(structure.model_copy(update={"channels": floors}), during)
    if observation is None:
        return False
    first = Examination(structure, SensorReference(), observation, record).firsts.values()
    return any(
        is_earthquake(spectra) or carried_by_ground(spectra, min(first, default=None))
        for spectra in by_axis(observation)
    )
