"""A predictor's history on a real store, given assessments as an estimator would make them."""

import time

import numpy as np
import pytest

from benchmarks.planar.buildings import shear_structure
from storeywatch.assessment.baseline import Baseline
from storeywatch.assessment.weather import allowance
from storeywatch.commissioning.commission import design_baseline
from storeywatch.domain.alert import Remark
from storeywatch.domain.frames import Frame
from storeywatch.domain.jobs import AlertClosed, Assessed, Reconfigured, TrendJudged, WindowJob
from storeywatch.domain.record import Record
from storeywatch.domain.results import Assessment, MeasuredMode, StoreyState
from storeywatch.domain.structure import Channel
from storeywatch.history.table import Table
from storeywatch.store import alerts, findings, history, structures
from storeywatch.store.database import atomic
from storeywatch.store.keys import structure_keys
from storeywatch.store.offers import standing_offer
from storeywatch.workers.follower import Follower
from storeywatch.workers.trends import judge_history
from storeywatch_models.history.cells import DAY, YEAR

START, HOUR = 1_640_995_200.0, 3600.0
KEYS = structure_keys("tower")
LEAN = Channel.model_validate({"name": "lean", "unit": "mrad", "limit": [-3, 3]})


class Building:
    def __init__(self, db):
        self.db, self.rng, self.now = db, np.random.default_rng(0), START
        bare = shear_structure()
        self.structure = bare.model_copy(update={"channels": (*bare.channels, LEAN)})
        structures.put_structure(db, self.structure)
        self.activate(design_baseline(self.structure, csnns=False))

    def activate(self, baseline):
        remark, self.baseline = Remark(by="engineer", time=time.time()), baseline
        fields = {"source": "", "summary": {}, "structure": baseline.structure}
        version = structures.BaselineVersion(id=baseline.id, created=remark, **fields)
        structures.activate(self.db, "tower", version, remark, baseline.to_bytes())
        self.restart()
        self.hear(Reconfigured())

    def restart(self):
        self.follower = Follower(self.db, "tower", time.time())

    def hear(self, message):
        self.follower.hear(message, time.time())
        self.commit()

    def commit(self):
        commands = self.follower.finish(time.time(), caught_up=False, full=False)
        self.db.one(*atomic(KEYS("meta"), commands))

    def see(self, seconds, loss, every=60, motion=1e-3, shaking=False):
        """`loss` is a share, or a function of the seconds since now. Gives the last verdict."""
        for age in np.arange(every, seconds + 1, every).tolist():
            end, lost = self.now + age, loss(age) if callable(loss) else loss
            modes = []
            for mode, own in zip(self.baseline.model.modes, lost * np.ones(3), strict=True):
                ratio = np.sqrt(1 - own) * (1 + 0.002 * self.rng.normal())
                fields = {"frequency_error": 0.002 * mode.frequency, "damping": 0.02}
                fields |= {"baseline_frequency": mode.frequency, "change": ratio - 1}
                modes.append(
                    MeasuredMode(frequency=mode.frequency * ratio, direction="x", **fields)
                )
            verdict = "no_change_seen" if np.max(lost) < 0.1 else "cannot_tell"
            row = StoreyState(
                storey=1, direction="x", index=np.max(lost), low=0, high=1, finding=verdict
            )
            fields = {"modes": modes, "by_storey": [row], "motion": motion, "verdict": verdict}
            found = Assessment(
                status="assessed", start=end - 60, end=end, baseline=self.baseline.id, **fields
            )
            job = WindowJob(end - 600, end - 60, end, 0, shaking=shaking)
            self.follower.hear(Assessed(job, found.model_dump_json()), time.time())
        self.now += seconds
        self.commit()
        return findings.read_latest(self.db, KEYS).damage.verdict

    def judge(self):
        self.db.one(*atomic(KEYS("meta"), judge_history(self.db, "tower", False)))
        self.hear(TrendJudged(history.read_trend(self.db, KEYS).model_dump_json()))

    def lean(self, values):
        stamps = self.now + 60 * np.arange(len(values))
        self.follower._historian.take([Frame(stamps, ("lean",), np.array([values], dtype=float))])
        self.now += 60 * len(values)
        self.commit()

    def close(self):
        remark = Remark(by="engineer", time=time.time()).model_dump_json()
        self.hear(AlertClosed(alerts.read_firing(self.db, [KEYS])[0][0].id, remark))

    @property
    def alerts(self):
        return [(one.kind, one.state) for one in alerts.list_alerts(self.db, KEYS, 0, 100)]

    @property
    def summary(self):
        return alerts.list_alerts(self.db, KEYS, 0, 1)[0].summary


@pytest.fixture
def building(db):
    return Building(db)


def season(building):
    """Of stiffness: 12% from winter to summer."""
    now = building.now
    return lambda age: 0.06 - 0.06 * np.cos(2 * np.pi * (now + age - START) / YEAR)


def test_a_sudden_shared_loss_pages_and_stays_even_when_the_weather_masks_it(building):
    assert building.see(900, 0.0) == "no_change_seen"
    assert building.see(360, 0.08) == "changed"
    assert building.alerts == [("damage", "firing")]
    assert "suddenly lost 8%" in building.summary
    building.restart()
    assert building.see(2 * DAY, lambda age: 0.08 * (1 - age / 2 / DAY), every=600) == "changed"
    assert building.alerts == [("damage", "firing")]
    building.close()
    assert building.see(300, 0.0) == "no_change_seen"


def test_a_sudden_loss_that_moves_each_mode_its_own_way_pages_but_one_stray_mode_does_not(building):
    building.see(900, 0.0)
    assert building.see(600, np.array([0, 0.3, 0])) != "changed"
    building.see(3600, 0.0)
    assert building.see(360, np.array([0.05, 0.3, 0.1])) == "changed"
    assert ("damage", "firing") in building.alerts


def test_a_loss_that_comes_back_as_suddenly_is_resolved(building):
    building.see(900, 0.0), building.see(2 * HOUR, 0.08), building.see(300, 0.0)
    assert building.alerts == [("damage", "resolved")]


def test_a_hot_day_a_storm_and_a_passing_load_raise_nothing(building):
    building.see(DAY, lambda age: 0.07 * np.sin(2 * np.pi * age / DAY), every=120)
    building.see(HOUR, 0.0, motion=0.005), building.see(HOUR, 0.08, motion=0.03)
    building.see(HOUR, 0.0), building.see(120, 0.08), building.see(600, 0.0)
    assert building.alerts == []


@pytest.mark.parametrize(
    ("loss", "pages"),
    [
        (lambda age: 0.09 * (1 - np.log1p(age / 60) / np.log(1440)), False),
        (lambda age: 0.09 * np.exp(-age / 3 / HOUR), False),
        (lambda age: 0.08, True),
    ],
)
def test_softening_after_shaking_pages_only_if_it_does_not_recover(building, loss, pages):
    building.see(HOUR, 0.0), building.see(60, 0.09, shaking=True), building.see(7 * HOUR, loss)
    assert building.alerts == [("damage", "firing")] * pages


def test_an_unknown_season_warns_and_once_approved_narrows_the_allowance(building):
    for _ in range(13):
        building.see(30 * DAY, season(building), every=5 * DAY)
        building.judge()
    assert building.alerts == [("trend", "resolved")]
    config = structures.read_config(building.db, "tower")
    versions, activations = structures.list_versions(building.db, "tower")
    offer = standing_offer(building.db, config, versions, activations)
    assert len(versions) == 2
    offered = Baseline.from_bytes(structures.read_baseline_file(building.db, "tower", offer.id))
    july = START + 1.5 * YEAR
    before, after, undated = (
        allowance(building.structure, baseline.model, Record({}), at, at + 60)
        for baseline, at in ((building.baseline, july), (offered, july), (offered, 0))
    )
    assert before.usual < 0.15 < before.reach < 0.17
    assert not before.expected
    assert after.expected["x"] == pytest.approx([0.12] * 3, abs=0.01)
    assert after.reach < 0.06
    assert (undated.reach, bool(undated.note)) == (before.reach, True)


def test_decay_is_never_cleared_until_the_building_is_commissioned_again(building):
    building.see(YEAR, lambda age: season(building)(age) / 2, every=7 * DAY)
    verdicts = []
    for month in range(12):
        weather = season(building)
        building.see(
            28 * DAY, lambda a, w=weather, m=month: w(a) / 2 + 0.01 * (m + a / 28 / DAY), 7 * DAY
        )
        building.judge()
        verdicts.append(building.see(60, weather(28 * DAY) / 2 + 0.01 * (month + 1)))
    assert building.alerts == [("trend", "firing")]
    assert "a year" in building.summary
    assert set(verdicts[5:]) == {"cannot_tell"}
    softer = [s.model_copy(update={"stiffness": {"x": 1.8e6}}) for s in building.structure.storeys]
    structure = building.structure.model_copy(update={"storeys": tuple(softer)})
    structures.put_structure(building.db, structure)
    building.activate(design_baseline(structure, csnns=False))
    building.see(HOUR, 0.0), building.judge()
    assert building.see(60, 0.0) == "no_change_seen"
    assert building.alerts == [("trend", "resolved")]
    table = history.read_table(building.db, KEYS)
    assert table.modes == ["f1", "f2", "f3"]
    assert table.time[0] < START + 8 * DAY


def test_a_slow_channel_is_kept_and_alerts_outside_its_limit(building):
    building.lean([1] * 100 + [9] + [1] * 19)
    assert building.alerts == []
    building.lean([3.5, 3.5]), building.restart(), building.lean([2.9, 3.1, 2.9, 2.9])
    assert building.alerts == [("limit", "firing")]
    assert "3.5 mrad" in building.summary
    building.lean([2, 2])
    assert building.alerts == [("limit", "resolved")]
    assert history.read_table(building.db, KEYS).columns["lean (rad)"][:3] == pytest.approx(1e-3)


def test_backfill_joins_the_row_that_it_reopens(building):
    building.see(900, 0.0, every=30)
    building.now += 900
    building.see(2 * HOUR, 0.0, every=30)
    building.now = START + 900
    building.see(900, 0.02, every=30)
    building.now = START + 3 * HOUR
    building.see(2 * HOUR, 0.0, every=30)
    first = history.read_table(building.db, KEYS, START, START + 1).columns
    assert (first["watched (s)"][0], first["storey 1 x"][0]) == pytest.approx((1800, 0.01), 0.05)


def test_a_year_of_a_tall_building_takes_under_ten_megabytes():
    rng, rows = np.random.default_rng(0), 48 * 10
    columns = {f"storey {n} {way}": rng.normal(0, 0.03, rows) for n in range(100) for way in "xy"}
    columns |= {f"f{n} {kind}": rng.random(rows) for n in range(20) for kind in ("(Hz)", "damping")}
    days = history.write_days(KEYS, "history", Table(START + 1800 * np.arange(rows), columns))
    assert 36.5 * sum(len(command[-1]) for command in days) < 10e6
