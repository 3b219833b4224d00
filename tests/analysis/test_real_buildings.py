"""Measured, full-size structures: palisaden, aachen, berkeley-building and hotel."""

import numpy as np
import pytest
from scipy import signal

from benchmarks import measured
from benchmarks.commissioning import commission_without_csnn
from storeywatch.assessment.assess import assess
from storeywatch.commissioning.commission import summarise


@pytest.fixture(scope="module", params=[True, False], ids=["positions", "no positions"])
def palisaden(request, data):
    """The baseline of part 1, and each five minutes of parts 2 and 3."""
    structure, (first, *later) = measured.palisaden(data, request.param)
    return commission_without_csnn(structure, [first]), measured.five_minutes(*later)


@pytest.fixture(scope="module")
def palisaden_assessed(palisaden):
    baseline, windows = palisaden
    assert len(windows) == 8
    return [assess(baseline.structure, baseline, window) for window in windows]


def test_palisaden_shows_its_three_modes_in_every_window(palisaden_assessed):
    for found in palisaden_assessed:
        frequencies = [mode.frequency for mode in found.modes[:3]]
        assert frequencies == pytest.approx(list(measured.PALISADEN_MODES.values()), rel=0.015)


def test_palisaden_has_lost_nothing_in_either_direction(palisaden_assessed):
    for found in palisaden_assessed:
        assert {one.direction for one in found.indices} == {"x", "y"}
        assert max(abs(one.index) for one in found.indices) <= 0.03


def test_no_sensor_of_palisaden_is_blamed(palisaden, palisaden_assessed):
    baseline, _ = palisaden
    assert [fault for one in (baseline, *palisaden_assessed) for fault in one.sensor_faults] == []


def test_palisaden_is_quiet_and_says_what_its_roof_sensors_could_miss(palisaden_assessed):
    for found in palisaden_assessed:
        assert (found.verdict, found.estimator) == ("partly_checked", "pnode_linear")
        assert "could still hide" in found.reason
        assert len(found.by_storey) == 16


def test_palisaden_slowed_to_a_loss_of_a_fifth_is_changed(palisaden):
    baseline, windows = palisaden
    for window in windows:
        found = assess(baseline.structure, baseline, measured.slowed(window, 0.2))
        assert (found.verdict, found.sensor_faults) == ("changed", [])


@pytest.fixture(scope="module")
def aachen(data):
    """Assesses a record, by its name, against the start of "before"."""
    structure, records = measured.aachen(data)
    before, split = records["before"], measured.AACHEN_COMMISSIONING
    baseline = commission_without_csnn(structure, [before.between(0, split)])
    records["rest"] = before.between(split, np.inf)
    return lambda name: assess(structure, baseline, records[name])


def test_aachen_is_quiet_before_its_earthquake(aachen):
    """Its two modes fit a wall as well as a frame, and the top of a wall is hard to see."""
    found = aachen("rest")
    assert (found.verdict, found.sensor_faults) == ("partly_checked", [])
    assert [one.finding for one in found.by_storey] == ["no_change_seen", "partly_checked"]
    assert all(abs(one.index) < 0.02 and one.high < 0.2 for one in found.by_storey)


def test_neither_storey_of_aachen_is_cleared_after_it(aachen):
    found = aachen("after")
    assert (found.verdict, found.sensor_faults) == ("changed", [])
    assert "no_change_seen" not in [one.finding for one in found.indices]
    # Its first mode fell by 15% and its second by 3%, which no season does.
    assert [one.index for one in found.indices] == pytest.approx([0.25, 0.36], abs=0.06)


def test_a_late_clock_at_aachen_is_named_and_hides_no_damage(aachen):
    found = aachen("after-as-stamped")
    assert found.verdict == "changed"
    assert [(fault.channel, fault.kind) for fault in found.sensor_faults] == [("base", "skew")]


@pytest.mark.slow
def test_one_earthquake_gives_berkeley_a_baseline_that_shows_a_change(data):
    structure, record = measured.berkeley(data)
    baseline = commission_without_csnn(structure, [record])
    frequencies = [mode.frequency for mode in summarise(baseline).modes[:2]]
    assert frequencies == pytest.approx(list(measured.BERKELEY_MODES.values()), rel=0.05)
    assert [fault.channel for fault in baseline.sensor_faults] == ["HN2.4E"]
    assert assess(structure, baseline, record).verdict != "changed"
    assert assess(structure, baseline, measured.slowed(record, 0.4)).verdict == "changed"


def resonance_of(cases):
    """Hz: the median peak of the transfer function from the ground to the roof."""
    peaks = []
    for case in cases:
        ground, roof = (case.channels[name].values for name in ("ground", "roof"))
        lines, cross = signal.csd(ground, roof, 50)
        gain = np.abs(cross) / signal.welch(ground, 50)[1]
        peaks.append(lines[np.argmax(gain * ((lines > 2) & (lines < 6)))])
    return np.median(peaks)


@pytest.mark.slow
def test_the_hotel_gets_a_baseline_that_shows_a_change(data):
    structure, cases = measured.hotel(data)
    baseline = commission_without_csnn(structure, cases[:15])
    assert summarise(baseline).modes[0].frequency == pytest.approx(resonance_of(cases), rel=0.05)
    assert "changed" not in [assess(structure, baseline, case).verdict for case in cases[15:]]
    slow = [assess(structure, baseline, measured.slowed(case, 0.5)).verdict for case in cases[15:]]
    assert "no_change_seen" not in slow
    assert "changed" in slow
