"""Levels of damage, and the demands beside drift. Reads ground-motions/northridge_1994.csv."""

import json
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import integrate, signal

from benchmarks.planar.buildings import MASS, shear_structure
from benchmarks.planar.earthquakes import RATE, STRUCTURE, earthquake, recorded
from storeywatch.domain.structure import Structure
from storeywatch.domain.units import GRAVITY
from storeywatch.events.demands import demand_table
from storeywatch.events.levels import acceleration_level, drift_level, drift_limit
from tests.conftest import missing

TIERS = {"slight": 0.002, "moderate": 0.004, "extensive": 0.008, "complete": 0.016}
DESIGN = {"periods": [0.1, 0.5, 2.0], "accelerations": [1.0, 1.0, 0.25], "unit": "g"}
LOAD = """
import json, sys
from pelicun.assessment import Assessment
assessment = Assessment({"PrintLog": False})
assessment.demand.load_sample(sys.argv[1])
print(json.dumps({"-".join(key): value for key, value in assessment.demand.sample.iloc[0].items()}))
"""


@pytest.fixture(scope="module")
def quake(data):
    return earthquake(recorded(data))


@pytest.fixture(scope="module")
def event(quake):
    return quake.analysed(None, structure=shear_structure(6, design_spectrum=DESIGN))


@pytest.mark.parametrize(
    ("fields", "levels"),
    [
        ({}, ["none", "slight", "moderate", "extensive", "complete"]),
        ({"code_level": "high"}, ["none", "slight", "moderate", "moderate", "extensive"]),
        ({"building_type": "infill"}, ["slight", "slight", "extensive", "extensive", "complete"]),
        ({"drift_levels": TIERS}, ["moderate", "moderate", "complete", "complete", "complete"]),
    ],
)
def test_drift_levels_come_from_hazus_or_the_engineer(fields, levels):
    structure = shear_structure(2, **fields)
    assert [drift_level(structure, [1], r) for r in (0.004, 0.0057, 0.02, 0.025, 0.07)] == levels


def test_a_storeys_own_tiers_come_first_and_set_its_limit():
    storeys = [{"height": 3, "drift_levels": TIERS}, *[{"height": 3}] * 5]
    structure = Structure(**STRUCTURE.model_dump() | {"storeys": storeys})
    runs = [1], [2], [1, 2]
    assert [drift_level(structure, run, 0.003) for run in runs] == ["slight", "none", "slight"]
    assert [drift_limit(structure, run) for run in runs] == [0.002, 0.005, 0.002]


def test_acceleration_levels_come_from_the_code_level_or_the_engineer():
    own = {"slight": 50, "moderate": 100, "extensive": 200, "complete": 400, "unit": "gal"}
    cases = [{"code_level": "high"}, {}, {"acceleration_levels": own}]
    found = [acceleration_level(shear_structure(2, **fields), 0.27 * GRAVITY) for fields in cases]
    assert found == ["none", "slight", "extensive"]


def test_an_event_has_its_worst_storeys_and_floors_levels(quake, event):
    expected = [drift_level(STRUCTURE, [1], ratio) for ratio in quake.drifts]
    assert [drift.level for drift in event.drifts] == expected
    assert event.level == expected[0] != expected[-1]
    roof = np.abs(quake.table[:, 6]).max()
    assert event.acceleration_level == acceleration_level(STRUCTURE, roof) != "none"


def test_ground_velocity_and_shears_match_the_records_own(data, quake, event):
    velocity = integrate.cumulative_trapezoid(recorded(data), dx=1 / RATE)
    assert event.peak_ground_velocity == pytest.approx(np.abs(velocity).max(), rel=0.03)
    floors = quake.table[:, 1:] - quake.table[:, 1:].mean(axis=0)
    shears = MASS * np.abs(np.cumsum(floors[:, ::-1], axis=1)).max(axis=0)[::-1]
    assert [drift.peak_shear for drift in event.drifts] == pytest.approx(shears, rel=0.02)
    [base] = event.base_shears
    assert base.ratio == pytest.approx(shears[0] / (6 * MASS * GRAVITY), rel=0.02)
    assert (base.estimated, base.at_least) == (False, False)


def test_floor_spectra_match_an_independent_solver(quake, event):
    assert [spectrum.level for spectrum in event.floor_spectra] == [1, 2, 3, 4, 5, 6]
    roof, spectrum = quake.table[4000:7000, 6], event.floor_spectra[-1]
    for place in (25, 32, 50):
        w = 2 * np.pi / spectrum.periods[place]
        oscillator = [w**2], [1, 0.1 * w, w**2]
        _, response, _ = signal.lsim(oscillator, roof - roof.mean(), np.arange(3000) / RATE)
        assert spectrum.accelerations[place] == pytest.approx(np.abs(response).max(), rel=0.02)


def test_the_ground_is_held_against_the_design_spectrum_within_its_range(event):
    [ground] = event.spectra
    assert (ground.design[0], ground.design[20], ground.design[-1]) == (None, GRAVITY, None)
    pairs = zip(ground.accelerations, ground.design, strict=True)
    assert ground.design_ratio == max(own / design for own, design in pairs if design) > 1
    assert any("design spectrum" in sentence for sentence in event.evidence)


def test_a_clipped_peak_is_a_lower_bound_and_no_dropout(quake):
    table = quake.table.copy()
    table[:, 6] = table[:, 6].clip(-3.0, 3.0)
    event = replace(quake, table=table).analysed(None)
    assert [peak.channel for peak in event.peaks if peak.at_least] == ["f6"]
    assert event.dropouts == []


@pytest.mark.slow
def test_pelicun_loads_the_demand_table(quake, event, tmp_path):
    program = shutil.which("pelicun") or missing("pelicun is not installed")
    path = tmp_path / "demands.csv"
    path.write_text(demand_table(event), "utf-8-sig")  # as in an event's zip
    command = [Path(program).resolve().with_name("python"), "-I", "-c", LOAD, path]
    loaded = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    assert [loaded[f"PID-{n}-1"] for n in range(1, 7)] == pytest.approx(quake.drifts, rel=0.02)
    assert loaded["PFA-0-1"] == pytest.approx(event.peak_ground_acceleration, rel=1e-4)
    assert len(loaded) == 6 + 6 + 7
