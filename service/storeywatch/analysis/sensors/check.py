"""Runs every check on one record."""

import numpy as np

from storeywatch.analysis.sensors.reference import SensorReference
from storeywatch.record import Record
from storeywatch.results import SensorFault
from storeywatch.structure import Structure


def check_sensors(
    structure: Structure, record: Record, reference: SensorReference | None
) -> list[SensorFault]:
    """The faults of a record in SI, at most one a channel, in the structure's order."""
    moving = any(np.ptp(series.values) > 0 for series in record.channels.values())
    faults = []
    for channel in structure.motion_channels:
        series = record.channels.get(channel.name)
        if series is None:
            faults.append(SensorFault(channel=channel.name, kind="silent"))
        elif moving and channel.level and np.ptp(series.values) == 0:
            faults.append(SensorFault(channel=channel.name, kind="dead"))
    return faults
