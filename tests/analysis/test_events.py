"""Verdicts on a simulated shear building. Reads ground-motions/northridge_1994.csv."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.planar.buildings import shear_structure
from benchmarks.planar.earthquakes import QUIET, RATE, STRUCTURE, earthquake, loss_in, recorded
from storeywatch.commissioning.commission import design_baseline
from storeywatch.domain.event import Event
from storeywatch.domain.record import Record, Series
from storeywatch.domain.structure import Structure
from storeywatch.events import analyse_event, analyse_record

MID_SHAKING = (QUIET + 5) * RATE


def slow(*values):
    """A further case of a test that takes over 10 s with all of them."""
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.fixture(scope="module")
def baseline():
    return design_baseline(STRUCTURE, csnns=False)


@pytest.fixture(scope="module")
def tenth(data):
    return recorded(data, peak=0.1)


@pytest.fixture(scope="module")
def healthy(tenth):
    return earthquake(tenth)


@pytest.fixture(scope="module")
def without_baseline(healthy):
    return healthy.analysed(None)


@pytest.fixture(scope="module")
def long_healthy(tenth):
    return earthquake(tenth, after=100, ambient=0.003)


@pytest.fixture(scope="module")
def full_scale(data):
    return earthquake(recorded(data))


def test_an_undamaged_building_shows_no_change_in_the_first_verdict(healthy, baseline):
    event = healthy.analysed(baseline)
    assert (event.verdict, event.storeys, event.baseline) == ("no_change_seen", [], baseline.id)
    assert event.peak_ground_acceleration == pytest.approx(0.98, abs=0.01)
    assert event.frequencies["x"][0] == pytest.approx(1.73, abs=0.01)
    assert (event.sensor_faults, event.dropouts) == ([], [])
    assert Event.model_validate_json(event.model_dump_json()) == event


@pytest.mark.parametrize(("storey", "when", "later"), [slow(1, 5, 5), (3, 11, 5), slow(6, 8, 200)])
def test_a_loss_in_mid_shaking_is_named_and_sized(tenth, baseline, storey, when, later):
    quake = earthquake(tenth, [(when, loss_in(storey, 0.25))], after=later)
    event = quake.analysed(baseline, later)
    assert (event.verdict, event.storeys) == ("inspect", [storey])
    assert event.after.indices[storey - 1].index == pytest.approx(0.25, abs=0.02)
    assert f"storey {storey} " in event.evidence[0]
    assert [drift.peak_ratio for drift in event.drifts] == pytest.approx(quake.drifts, rel=0.05)
    assert 1.6 < event.frequencies["x"][0] < 1.75


def provisional(quake, baseline, record=None, ongoing=True):
    end = QUIET + 20
    known = (record or quake.record).between(0, end)
    return analyse_event(STRUCTURE, baseline, known, quake.start, end, id="test", ongoing=ongoing)


def test_a_provisional_drift_is_the_same_and_a_call_to_inspect_has_checked_sensors(
    healthy, full_scale, baseline
):
    for quake, verdict in ((healthy, "cannot_tell"), (full_scale, "inspect")):
        early, whole = provisional(quake, baseline), provisional(quake, baseline, ongoing=False)
        assert early.verdict == verdict
        assert [d.peak_ratio for d in early.drifts] == [d.peak_ratio for d in whole.drifts]
        assert ("not yet been checked" in early.notes[-1]) == (verdict == "cannot_tell")


@pytest.mark.parametrize("gain", [-1, 1.5, 10])
def test_a_faulty_sensor_raises_no_provisional_alarm(healthy, baseline, gain):
    sound = healthy.record.channels["f3"]
    record = Record({**healthy.record.channels, "f3": Series(sound.time, gain * sound.values)})
    event = provisional(healthy, baseline, record)
    assert event.verdict == "cannot_tell"
    assert not any(drift.exceeded for drift in event.drifts)


def test_softening_that_ends_with_the_shaking_is_told_and_raises_no_alarm(tenth, baseline):
    event = earthquake(tenth, [(0, loss_in(2, 0.25)), (12, [0] * 6)]).analysed(baseline)
    assert event.verdict == "partly_checked"
    assert "storey 2 lost during the shaking came back" in event.evidence[0]


def test_a_slow_recovery_revises_the_verdict(tenth, baseline):
    quake = earthquake(tenth, [(3, [0.2] * 6), (70, [0] * 6)], after=300, ambient=0.003)
    assert quake.analysed(baseline).verdict == "inspect"
    assert quake.analysed(baseline, 300).verdict == "partly_checked"


@pytest.mark.parametrize("storey", [slow(1), 3, slow(5)])
def test_a_storey_that_yields_and_regains_its_stiffness_is_told_by_drift(data, baseline, storey):
    event = earthquake(recorded(data), yielding=(storey, 0.003)).analysed(baseline)
    assert (event.verdict, event.sensor_faults) == ("inspect", [])
    assert not any(index.damaged for index in event.after.indices)
    assert event.evidence[0].startswith(f"The drift of storey {storey} ")


def test_yielding_that_just_passes_the_limit_is_found(data, baseline):
    quake = earthquake(recorded(data), yielding=(6, 0.003))
    fields = STRUCTURE.model_dump()
    for storey in fields["storeys"][:5]:
        storey["drift_limit"] = 0.02
    event = quake.analysed(baseline, structure=Structure(**fields))
    top = event.drifts_by_storey[5]
    assert top.limit < quake.drifts[5] < top.high
    assert event.verdict == "inspect"
    assert "storey 6" in event.evidence[0]


@pytest.mark.parametrize(
    ("levels", "verdicts"),
    [
        slow((0, 2, 4, 6), ["partly_checked", "inspect"]),
        ((0, 6), ["partly_checked", "cannot_tell"]),
    ],
)
def test_fewer_sensors_clear_only_the_undamaged_building(tenth, levels, verdicts):
    structure = shear_structure(6, channels=[STRUCTURE.channels[level] for level in levels])
    baseline = design_baseline(structure, csnns=False)
    quakes = [earthquake(tenth, [(6, loss_in(3, loss))], ambient=0.003) for loss in (0, 0.25)]
    assert [quake.analysed(baseline, 15, structure).verdict for quake in quakes] == verdicts


@pytest.mark.slow
def test_with_no_ground_sensor_a_loss_shows_at_once_but_clearing_takes_longer(tenth):
    """The first verdict's 25 s of free vibration cannot rule out a loss in every storey."""
    structure = shear_structure(6, channels=STRUCTURE.channels[1:])
    baseline = design_baseline(structure, csnns=False)
    healthy, damaged = (
        earthquake(tenth, [(6, loss_in(3, loss))], after=after, ambient=0.003)
        for loss, after in ((0, 120), (0.25, 20))
    )
    assert damaged.analysed(baseline, 15, structure).verdict == "inspect"
    assert healthy.analysed(baseline, 15, structure).verdict != "inspect"
    assert healthy.analysed(baseline, 120, structure).verdict == "no_change_seen"


def test_with_no_baseline_drift_can_call_for_inspection_but_cannot_clear(
    without_baseline, full_scale
):
    assert full_scale.analysed(None).verdict == "inspect"
    assert without_baseline.verdict == "cannot_tell"
    assert "no baseline" in without_baseline.evidence[0]


def test_a_baseline_that_does_not_fit_cannot_clear(healthy):
    event = healthy.analysed(design_baseline(shear_structure(5), csnns=False))
    assert event.verdict == "cannot_tell"
    assert "does not fit" in event.evidence[0]


def test_limits_come_from_the_storey_then_the_structure_then_hazus(healthy, without_baseline):
    wood = shear_structure(6, building_type="wood", code_level="pre")
    assert [d.limit for d in healthy.analysed(None, structure=wood).drifts[:2]] == [0.0032, 0.0032]
    assert "assumed" in without_baseline.notes[0]
    storeys = [{"height": 3.0, "drift_limit": 0.001}, *[{"height": 3.0}] * 5]
    fields = {"storeys": storeys, "drift_limit": 0.01, "building_type": "wood"}
    event = healthy.analysed(None, structure=Structure(**STRUCTURE.model_dump() | fields))
    assert ([drift.limit for drift in event.drifts[:2]], event.storeys) == ([0.001, 0.01], [1])


@pytest.mark.parametrize("ongoing", [True, False])
def test_a_record_that_stops_in_mid_shaking_cannot_clear(healthy, full_scale, baseline, ongoing):
    def verdict(quake):
        cut = quake.record.between(0, QUIET + 7)
        event = analyse_event(
            STRUCTURE, baseline, cut, quake.start, cut.end, id="e", ongoing=ongoing
        )
        assert not any(drift.complete for drift in event.drifts)
        return event.verdict

    assert (verdict(healthy), verdict(full_scale)) == ("cannot_tell", "inspect")


@pytest.mark.parametrize(
    ("first", "last"), [(3, 6), (-QUIET, 4.5), (3, 15), (0, 15), (3, 50), (-30, 9), (1, 9)]
)
def test_an_outage_in_the_shaking_cannot_clear(long_healthy, baseline, first, last):
    table = long_healthy.table.copy()
    table[round((QUIET + first) * RATE) : round((QUIET + last) * RATE)] = np.nan
    assert replace(long_healthy, table=table).analysed(baseline, 120).verdict == "cannot_tell"


def test_a_floor_that_drops_out_is_listed_and_bridged(healthy, baseline):
    table = healthy.table.copy()
    table[MID_SHAKING : MID_SHAKING + 2 * RATE, 3] = np.nan
    event = replace(healthy, table=table).analysed(baseline)
    assert [(gap.channel, round(gap.seconds)) for gap in event.dropouts] == [("f3", 2)]
    rows = event.drifts_by_storey
    assert [row.storey for row in rows if not row.measured] == [3, 4]
    assert [row.peak_ratio for row in rows] == pytest.approx(healthy.drifts, rel=0.05)
    assert event.verdict == "no_change_seen"
    bridged = replace(healthy, table=table).analysed(None)
    assert [drift.storeys for drift in bridged.drifts] == [[1], [2], [3, 4], [5], [6]]


def test_a_clipped_roof_cannot_clear(healthy, baseline):
    table = healthy.table.copy()
    table[:, 6] = table[:, 6].clip(-1.0, 1.0)
    event = replace(healthy, table=table).analysed(baseline)
    assert [(fault.channel, fault.kind) for fault in event.sensor_faults] == [("f6", "clipped")]
    assert event.verdict == "cannot_tell"


def test_the_evidence_says_when_clipping_leaves_no_drift(healthy):
    event = replace(healthy, table=healthy.table.clip(-0.4, 0.4)).analysed(None)
    assert (event.verdict, event.drifts) == ("cannot_tell", [])
    assert "these channels clipped: ground, f1" in " ".join(event.evidence)


def _from_mid_shaking(values, added, samples=None):
    values[MID_SHAKING:][:samples] += added
    return values


FAULTS = {
    "reversed": lambda values: -values,
    "gain": lambda values: 9.81 * values,
    "dead": lambda values: 0 * values,
    "late": lambda values: np.roll(values, 50),
    "glitch": lambda values: _from_mid_shaking(values, 50.0, 1),
    "knock": lambda values: _from_mid_shaking(values, 10.0, 6),
    "tilt": lambda values: _from_mid_shaking(values, 2.0),
    "zeros": lambda values: _from_mid_shaking(values, -values[MID_SHAKING:][:RATE], RATE),
}


@pytest.mark.parametrize("level", [slow(0), 3, slow(6)])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_sensor_is_not_taken_for_drift(healthy, fault, level):
    table = healthy.table.copy()
    table[:, level] = FAULTS[fault](table[:, level])
    event = replace(healthy, table=table).analysed(None)
    assert (event.verdict, event.networks_pending) == ("cannot_tell", False)


def test_a_file_gives_its_strongest_shaking_and_mentions_the_rest(tenth, baseline):
    quake = earthquake(np.concatenate([0.4 * tenth, tenth]))
    event = analyse_record(STRUCTURE, baseline, quake.record)
    assert event.start < QUIET + 60 < event.end < QUIET + 90
    assert "strongest of 2" in event.evidence[-1]


def test_a_file_that_never_reaches_the_trigger_says_so(healthy):
    event = analyse_record(STRUCTURE, None, replace(healthy, table=healthy.table / 50).record)
    assert event.start < QUIET + 4 < event.end
    assert "reached the trigger" in event.evidence[-1]


@pytest.mark.parametrize("seed", range(25))
def test_scraps_of_a_record_neither_raise_nor_alarm(healthy, baseline, seed):
    rng = np.random.default_rng(seed)
    first = rng.uniform(QUIET - 5, QUIET + 10)
    channels = {}
    for name, series in healthy.record.between(
        first, first + 10 ** rng.uniform(-2, 1)
    ).channels.items():
        kept = rng.random(len(series)) < rng.choice([0.0, 0.03, 0.5, 1.0, 1.0])
        if kept.any():
            channels[name] = replace(series, time=series.time[kept], values=series.values[kept])
    assert analyse_record(STRUCTURE, baseline, Record(channels)).verdict == "cannot_tell"
