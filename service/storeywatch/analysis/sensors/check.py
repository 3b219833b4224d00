"""Runs the checks in order, from the plainest evidence to the subtlest."""

from dataclasses import replace

import numpy as np

from storeywatch.analysis.sensors import waveform
from storeywatch.analysis.sensors.calibration import GROSS, calibration_faults, carried_by_ground
from storeywatch.analysis.sensors.clocks import skew_faults
from storeywatch.analysis.sensors.motion import Motion, common_motion
from storeywatch.analysis.sensors.noise import as_noise, deaf_floors, deaf_ground
from storeywatch.analysis.sensors.reference import (
    SWAYING,
    SensorReference,
    channels_of,
    expected_modes,
)
from storeywatch.analysis.sensors.resonances import find_resonances, lowest_mode
from storeywatch.analysis.sensors.shapes import misplaced_faults, real_peaks, shape_faults
from storeywatch.analysis.sensors.yielding import may_be_yielding, still_strong
from storeywatch.record import Record, Series
from storeywatch.results import SensorFault
from storeywatch.structure import Channel, Structure

SURELY_A_MODE = 12.0
"""Prominence. The ground's own spectrum makes lesser peaks, whose shapes are no modes."""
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
        channels = [c for c in channels_of(structure, direction) if c.name not in faults]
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
    if not waveform.should_have_moved(channel, spell, structure, record):
        return False
    during = record.between(spell.time[0], spell.time[-1])
    return any(
        carried_by_ground(motion, lowest_mode(find_resonances(motion)))
        for motion in common_motion([c for c in peers if c.level], during)[:1]
    )


def _span_faults(
    structure: Structure, motion: Motion, reference: SensorReference
) -> list[SensorFault]:
    """A fault that begins midway blurs the whole span, so its parts are heard too."""
    whole = _Hearing(motion)
    if faults := whole.run(structure, reference):
        return faults
    for part in motion.parts():
        yielding = whole.yielding and still_strong(part, motion)
        if faults := _Hearing(part, yielding).run(structure, reference):
            return faults
    return []


class _Hearing:
    """The checks of one span. Each sees only the channels that those before it have not named."""

    def __init__(self, motion: Motion, yielding: bool = False) -> None:
        still = np.ptp(motion.values, axis=1) == 0
        self.motion = motion.without(np.array(motion.names)[still].tolist())
        self.resonances = find_resonances(self.motion)
        self.faults: list[SensorFault] = []
        self.yielding = yielding

    def run(self, structure: Structure, reference: SensorReference) -> list[SensorFault]:
        self._name(deaf_floors(self.motion, self.resonances, structure.monitor.trigger))
        right = self._calibrate(reference, structure.monitor.trigger)
        if not self.yielding:
            self._name(skew_faults(self.motion, self.resonances))
        return self.faults + self._shape_faults(structure, reference, right)

    def _name(self, faults: list[SensorFault]) -> None:
        if faults:
            self.faults += faults
            self.motion = self.motion.without([fault.channel for fault in faults])
            self.resonances = find_resonances(self.motion)

    def _calibrate(self, reference: SensorReference, trigger: float) -> set[str]:
        """Returns the channels whose gain is shown to be right."""
        first = lowest_mode(self.resonances)
        carried = carried_by_ground(self.motion, first)
        inherited = self.yielding
        self.yielding = inherited or may_be_yielding(self.motion, carried, trigger)
        if not carried and 0 in self.motion.levels:
            carried = carried_by_ground(self.motion.floors(), first)
            if carried and (faults := deaf_ground(self.motion, carried.fit.edge, self.yielding)):
                self._name(faults)
                self.yielding = inherited or may_be_yielding(self.motion, carried, trigger)
        if not carried:
            return set()
        faults, right = calibration_faults(carried, reference.calibrations, self.yielding)
        self._name(faults)
        return right

    def _shape_faults(
        self, structure: Structure, reference: SensorReference, right: set[str]
    ) -> list[SensorFault]:
        motion, first = self.motion, lowest_mode(self.resonances)
        if first is None or np.count_nonzero(motion.levels) < 2:
            return []
        if max(peak.prominence for peak in self.resonances) < SURELY_A_MODE:
            return []
        known = reference.directions.get(motion.channels[0].direction or "x")
        if known is None and np.count_nonzero(motion.levels) < 3:
            return []  # two floors of an unknown building may move in any proportion
        modes = expected_modes(structure, motion.channels, known)
        if self.yielding:
            modes = replace(modes, trust=replace(modes.trust, gain=GROSS, apart=2))
        peaks = real_peaks(self.resonances)
        faults = shape_faults(motion.names, modes, peaks, first.frequency, right)
        if any(fault.kind == "swapped" for fault in faults):
            return faults
        return misplaced_faults(motion, first) or [
            as_noise(f, motion, self.resonances) for f in faults
        ]
