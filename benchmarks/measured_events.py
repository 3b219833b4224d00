"""Structures for the measured earthquake records, and other layouts of their sensors."""

import csv

import numpy as np
from scipy import signal

from storeywatch.domain.record import Record, Series
from storeywatch.domain.structure import Structure
from storeywatch.records import read_record
from storeywatch.records.structure_file import read_structure

BUFFALO_HEIGHT = 1.2
"""m, assumed."""


def _channel(level, unit="m/s2", **fields):
    name = f"floor{level}" if level else "ground"
    return {"name": name, "level": level, "direction": "x", "unit": unit, **fields}


def buffalo(data, run, levels=None):
    """The structure, its record, and the true drifts, (storey, time) in m.

    The floors have their displacement sensors, or else those `levels` have accelerometers.
    """
    storeys = [{"height": BUFFALO_HEIGHT}] * 3
    floors = [_channel(level, "mm", relative=True) for level in (1, 2, 3)]
    structure = Structure(id="buffalo", storeys=storeys, channels=[_channel(0), *floors])
    record = read_record(data / "buffalo" / f"run{run}.csv", structure)
    ground = record.channels["ground"]
    moved = np.array([record.channels[floor["name"]].values for floor in floors]) / 1000
    drifts = np.diff(moved - moved[:, :256].mean(axis=1, keepdims=True), axis=0, prepend=0.0)
    if levels is None:
        return structure, record, drifts
    smooth = signal.butter(4, 20, fs=256, output="sos")
    felt = np.gradient(np.gradient(np.pad(moved, ((1, 0), (0, 0))), axis=1), axis=1) * 256**2
    felt = signal.sosfiltfilt(smooth, felt + ground.values)
    channels = list(map(_channel, levels))
    series = {one["name"]: Series(ground.time, felt[one["level"]]) for one in channels}
    return Structure(id="buffalo", storeys=storeys, channels=channels), Record(series), drifts


def ten_storeys(data, layout):
    """The structure, and a reader of its records by name."""
    folder = data / "ten-storeys" / layout
    structure = read_structure(folder / "structure.yaml")
    return structure, lambda name: read_record(folder / f"{name}.npz", structure)


def ten_storeys_drifts(data, name):
    """The true peak drift ratio, by direction and storey."""
    with (data / "ten-storeys" / "truth.csv").open() as table:
        rows = [row for row in csv.DictReader(table) if row["record"] == name]
    return {(row["direction"], int(row["storey"])): float(row["peak_ratio"]) for row in rows}


def edefense(data):
    """The structure and its record, which is quiet until 72 s."""
    storeys = [{"height": 3.6, "mass": weight * 102} for weight in (740, 720, 520)]
    structure = Structure(id="edefense", storeys=storeys, channels=list(map(_channel, range(4))))
    return structure, read_record(data / "edefense" / "run.csv", structure)
