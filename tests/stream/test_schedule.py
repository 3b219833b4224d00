"""Which windows and events the stream asks for, and when it calls a channel silent."""

import numpy as np
import pytest

from benchmarks.planar.buildings import shear_structure
from storeywatch.domain.frames import Frame
from storeywatch.domain.jobs import EventJob, WindowJob
from storeywatch.domain.limits import MAX_EVENT_SECONDS
from storeywatch.domain.structure import Monitor
from storeywatch.workers.refit import choose
from tests.stream.rig import START, Rig, calm

LOWER = ("ground", "f1", "f2")


@pytest.fixture
def rig():
    return Rig(shear_structure())


def strong(start, end, **options):
    return calm(start, end, amplitude=1.0, **options)


def test_windows_end_on_the_grid_and_silence_closes_the_tail(rig):
    rig.send(calm(0, 103))
    assert rig.windows == [(0, 30), (0, 60), (30, 90)]
    rig.wait(10)
    assert rig.windows[3:] == [(43, 103)]
    assert rig.jobs[-1].closing


def test_a_gap_closes_a_window_of_ten_seconds_or_more(rig):
    rig.send(calm(0, 42) + calm(45, 50) + calm(70, 130))
    assert rig.windows == [(0, 30), (0, 42), (70, 90), (70, 120)]


def test_samples_in_scraps_are_still_answered(rig):
    rig.send([frame for start in range(0, 130, 10) for frame in calm(start, start + 8)])
    assert len(rig.windows) >= 3


def test_backfill_is_assessed_once_it_is_whole_and_kept_until_then():
    rig = Rig(shear_structure(monitor={"retention": 60}))
    rig.send(calm(0, 30) + calm(600, 700))
    del rig.jobs[:]
    rig.send(calm(30, 120))
    assert not rig.jobs
    assert rig.watch.expire(rig.now)[0][1] < START
    rig.wait(6)
    assert [job.end - START for job in rig.jobs if job.backfill][:3] == [60, 90, 120]
    rig.wait(200)
    assert rig.watch.expire(rig.now)[0][1] > START + 600


def test_a_channel_that_runs_ahead_moves_neither_the_clock_nor_a_window(rig):
    for lower, ahead in zip(calm(0, 70, LOWER), calm(3600, 3670, ("f3",)), strict=True):
        rig.send([ahead, lower], pace=0.5)
    rig.wait(30)
    assert rig.watch.live.timeline.clock < START + 70
    assert rig.windows == [(0, 30), (0, 60), (10, 70)]


def test_a_node_whose_clock_is_far_behind_does_not_stop_trimming():
    rig = Rig(shear_structure(monitor={"retention": 60}))
    for lower, behind in zip(calm(0, 400, LOWER), calm(-86_400, -86_000, ("f3",)), strict=True):
        rig.send([lower, behind], pace=0.5)
    spans = rig.watch.expire(rig.now)

    def goes(time):
        return any(start <= START + time < end for start, end in spans)

    assert [goes(time) for time in (-86_390, -86_010, 100, 390)] == [True, False, True, False]


def test_the_clock_goes_on_when_most_channels_die(rig):
    rig.send(calm(0, 20) + calm(20, 100, ("f3",)), pace=1.0)
    assert (30, 90) in rig.windows


def test_a_sender_that_batches_does_not_close_a_window_with_each_batch(rig):
    for start in range(0, 200, 20):
        batch = calm(start, start + 20)
        time, values = np.hstack([f.time for f in batch]), np.hstack([f.values for f in batch])
        rig.send([Frame(time, batch[0].names, values)])
        rig.wait(20)
    assert not [job for job in rig.jobs if job.closing and job.end > START + 60]


def test_channels_that_fall_silent_together_are_one_incident(rig):
    rig.send(calm(0, 10) + calm(10, 15, LOWER) + calm(15, 100, ("ground", "f1")), pace=1.0)
    assert [(a.kind, a.channels) for a in rig.notified] == [("silence", ["f2", "f3"])]
    rig.send(calm(15, 20, ("f2", "f3")))
    assert len(rig.notified) == 1, "backfill resolves nothing"
    rig.restart()
    rig.send(calm(100, 102), pace=1.0)
    assert [a.state for a in rig.notified] == ["firing", "resolved"]


@pytest.mark.parametrize("lag", [30, 3600])
def test_a_channel_whose_clock_was_always_behind_raises_one_alert(rig, lag):
    rig.now = START  # the server's clock says which side is wrong
    for lower, late in zip(calm(0, 200, LOWER), calm(-lag, 200 - lag, ("f3",)), strict=True):
        rig.send([lower, late], pace=0.5)
    [alert] = rig.notified
    assert (alert.kind, alert.channels) == ("clock", ["f3"])
    assert "check the clock" in alert.summary
    rig.send(calm(200, 202), pace=1.0)
    assert [a.state for a in rig.notified] == ["firing", "resolved"]


def test_a_node_that_sends_in_batches_is_not_called_late(rig):
    for start in range(0, 200, 25):
        rig.send(calm(start, start + 25, LOWER), pace=1.0)
        rig.send(calm(start, start + 25, ("f3",)))
    assert not rig.notified


def test_a_restart_of_the_service_is_not_blamed_on_the_sensors(rig):
    rig.send(calm(0, 10), pace=1.0)
    rig.now += 3600
    rig.restart()
    rig.wait(20)
    assert not rig.notified
    rig.wait(60)
    assert rig.notified[0].channels == ["ground", "f1", "f2", "f3"]


def test_an_earthquake_with_a_lull_is_one_event_with_a_prompt_verdict(rig):
    rig.send(calm(0, 40) + strong(40, 50) + calm(50, 70) + strong(70, 75) + calm(75, 90))
    [event] = rig.events
    assert (event.start - START, event.end - START, event.ongoing) == (25, 85, False)
    rig.send(calm(90, 500))
    assert rig.events[0].until - START == 385
    assert [job.shaking for job in rig.jobs if isinstance(job, WindowJob)][:5] == [
        *(False, True, True, True, False)
    ]


@pytest.mark.parametrize(("others", "events"), [(1e-3, 0), (0.0, 1), (None, 1)])
def test_one_floor_that_shakes_is_an_event_only_if_no_other_sensor_works(rig, others, events):
    rig.send(calm(0, 10))
    for second in range(10, 60):
        if others is not None:
            rig.send(calm(second, second + 1, LOWER, others))
        rig.send(calm(second, second + 1, ("f3",), 3.0 if 30 <= second < 40 else 1e-3), pace=1.0)
    rig.wait(10)
    assert len(rig.events) == events


def test_a_knock_on_one_sensor_is_no_event(rig):
    rig.send(calm(0, 20) + strong(20, 21, names=("f1",)) + calm(21, 60))
    rig.wait(10)
    assert not rig.events


def test_a_stream_that_stops_in_the_shaking_gets_a_verdict_that_backfill_revises(rig):
    rig.send(calm(0, 30) + strong(30, 34))
    rig.wait(10)
    assert [(round(e.end - START), e.ongoing) for e in rig.events] == [(34, False)]
    rig.send(calm(1000, 1010) + strong(34, 50) + calm(50, 100))
    rig.wait(10)
    [event] = rig.events
    assert (event.end - START, event.revision) == (60, 3)


@pytest.mark.parametrize("seed", range(5))
def test_backfill_in_any_order_makes_one_event(rig, seed):
    rig.send(calm(2000, 2010))
    pieces = [strong(start, start + 10) for start in range(100, 200, 10)]
    for at in np.random.default_rng(seed).permutation(len(pieces)):
        rig.send(pieces[at])
        rig.wait(7)
    assert [(e.start - START, e.end - START) for e in rig.events] == [(85, 210)]


def test_endless_shaking_is_cut_into_events_of_the_greatest_length(rig):
    rig.send(strong(0, 700))
    assert len(rig.events) == 3
    assert max(event.end - event.start for event in rig.events) == MAX_EVENT_SECONDS


def window(end, queued, **flags):
    return WindowJob(end - 60, end - 60, end, queued, **flags)


def test_when_refits_fall_behind_only_routine_windows_give_way():
    stale, newest = [window(30, 0), window(60, 30)], window(150, 60)
    kept = [window(90, 0, shaking=True), window(0, 0, backfill=True)]
    chosen, dropped, shed = choose([*stale, *kept, newest], Monitor(), now=500)
    assert (chosen, dropped, shed) == (kept, stale, 2)
    assert choose([*stale, newest], Monitor(), now=20) == (stale[:1], [], 0)


def test_an_event_goes_first_and_only_its_last_revision_runs():
    old, new = (EventJob(0, 1, "quake", 0, 1, False, revision) for revision in (1, 2))
    assert choose([window(30, 0, shaking=True), old, new], Monitor(), now=0) == ([new], [old], 0)
