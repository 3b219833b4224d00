from dataclasses import replace

import numpy as np
import pytest
from scipy import integrate

from benchmarks.planar.buildings import shear_building
from benchmarks.planar.earthquakes import HEIGHT, RATE, earthquake, recorded
from storeywatch.domain.record import Record, Series
from storeywatch.domain.structure import Structure
from storeywatch.events import analyse_record
from storeywatch_models.simulation.linear import simulate


def ratios(event):
    return [drift.peak_ratio for drift in event.drifts]


@pytest.mark.parametrize("peak", [None, 0.1])
def test_peak_drifts_from_noisy_accelerometers_are_within_two_percent(data, peak):
    quake = earthquake(recorded(data, peak=peak))
    assert ratios(quake.analysed(None)) == pytest.approx(quake.drifts, rel=0.02)


def test_gains_scattered_by_one_percent_are_trimmed(data):
    quake = earthquake(recorded(data))
    gains = 1 + 0.01 * (-1) ** np.arange(7)
    event = replace(quake, table=quake.table * gains).analysed(None)
    assert ratios(event) == pytest.approx(quake.drifts, rel=0.05)


@pytest.mark.parametrize(
    ("sensors", "runs"),
    [
        ("0a 2a 6a", [(0, 2), (2, 6)]),
        ("1a 2a 4a", [(1, 2), (2, 4)]),
        ("1D 3D 6D", [(0, 1), (1, 3), (3, 6)]),
        ("0a 1D 2a 3V 4A 6v", [(0, 1), (1, 2), (2, 3), (3, 4), (4, 6)]),
        ("0v 3a 3a 6d", [(0, 3), (3, 6)]),
        ("2D 4a 6a", [(0, 2), (4, 6)]),
    ],
)
def test_any_layout_gives_the_drift_between_its_sensors(data, sensors, runs):
    """A level, then acceleration, velocity or displacement; a capital is relative to the ground."""
    ground = np.pad(recorded(data, peak=0.2)[: 30 * RATE], 10 * RATE)
    time = np.arange(len(ground)) / RATE
    response = simulate(shear_building([0.0] * 6), RATE, ground)
    speed = integrate.cumulative_simpson(ground, x=time, initial=0)
    base = {"a": ground, "v": speed, "d": integrate.cumulative_simpson(speed, x=time, initial=0)}
    motion = {
        "a": response.acceleration - ground[:, None],
        "v": response.velocity,
        "d": response.displacement,
    }
    relative = {kind: np.pad(values, ((0, 0), (1, 0))) for kind, values in motion.items()}
    channels, series = [], {}
    for number, (level, kind) in enumerate(sensors.split()):
        unit = {"a": "m/s2", "v": "m/s", "d": "m"}[kind.lower()]
        place = {"level": int(level), "direction": "y", "relative": kind.isupper()}
        channels.append({"name": f"c{number}", "unit": unit, **place})
        values = relative[kind.lower()][:, int(level)] + base.get(kind, 0) + 0.1 * number
        series[f"c{number}"] = Series(1.7e9 + time, values)
    structure = Structure(id="mixed", storeys=[{"height": HEIGHT}] * 6, channels=channels)

    event = analyse_record(structure, None, Record(series))

    assert [(drift.storeys[0] - 1, drift.storeys[-1]) for drift in event.drifts] == runs
    floors = relative["d"].T
    truth = [np.abs(floors[top] - floors[foot]).max() / HEIGHT / (top - foot) for foot, top in runs]
    assert ratios(event) == pytest.approx(truth, rel=0.03)
    assert (event.peak_ground_acceleration is None) == (sensors[0] != "0")


def test_channels_with_their_own_rates_and_times_give_the_same_drift(data):
    quake = earthquake(recorded(data))
    rng = np.random.default_rng(0)
    channels = {}
    for number, (name, series) in enumerate(quake.record.channels.items()):
        kept = slice(number % 4 // 2, None, 2) if number % 2 else rng.random(len(series)) > 0.05
        channels[name] = Series(series.time[kept], series.values[kept])
    structure = Structure(
        id="uneven",
        storeys=[{"height": HEIGHT}] * 6,
        channels=[
            {"name": name, "level": level, "direction": "x", "unit": "m/s2"}
            for level, name in enumerate(channels)
        ],
    )
    event = analyse_record(structure, None, Record(channels))
    assert ratios(event) == pytest.approx(quake.drifts, rel=0.03)
