"""What Prometheus is told, and what it must not be led to believe."""

import signal
import time

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.planar.buildings import shaken, shear_structure
from benchmarks.service import results
from benchmarks.service.harness import Service, frames_of, wait_for
from storeywatch.api.status import status_of
from storeywatch.api.structure_metrics import structure_metrics
from storeywatch.domain.event import Event
from storeywatch.domain.results import Assessment, StoreyIndex, StoreyState
from storeywatch.domain.structure import Structure
from storeywatch.ingest.live import Live
from storeywatch.store.findings import Latest, delete_event, write_event
from storeywatch.store.keys import structure_keys
from storeywatch.store.overview import Overview
from storeywatch.store.structures import Config
from storeywatch_models.simulation.linear import synthetic_earthquake

NOW = 1_800_000_000.0
START = 1_700_000_010.0
CANNOT_TELL = Assessment(status="cannot_tell", reason="too quiet", start=60, end=120)


def values(families, name, by, **labels):
    """One metric's samples that carry `labels`, by their label `by`."""
    return {
        sample.labels.get(by): sample.value
        for family in families
        for sample in family.samples
        if sample.name == f"storeywatch_{name}" and labels.items() <= sample.labels.items()
    }


def scrape(service):
    reply = service.http.get("/metrics")
    assert reply.status_code == 200, reply.text
    return list(text_string_to_metric_families(reply.text))


def assessed(loss):
    indices = [
        StoreyIndex(storeys=s, direction="x", index=i, low=i - 0.01, high=i + 0.01, damaged=i > 0)
        for s, i in (([1], 0.0), ([2, 3], loss))
    ]
    return Assessment(
        status="assessed",
        verdict="changed" if loss else "no_change_seen",
        start=0,
        end=60,
        indices=indices,
        frequencies={"x": [3.0]},
    )


def gauges(latest, misfit=None):
    overview = Overview(Config(shear_structure(), "1", "b", misfit), latest, Live(), [], [])
    return list(text_string_to_metric_families(structure_metrics([status_of(overview, NOW)])))


def current_status(found):
    [status] = [s for s, value in values(found, "assessment_status", "status").items() if value]
    return status


def test_a_current_result_gives_every_index_with_its_interval():
    found = gauges(Latest(assessed(0.25), assessed(0.25), NOW))
    assert current_status(found) == "assessed"
    assert values(found, "damage_index", "storey", direction="x") == {"1": 0.0, "2-3": 0.25}
    assert values(found, "damage_index_low", "storey") == {"1": -0.01, "2-3": 0.24}
    assert values(found, "damage_index_high", "storey") == {"1": 0.01, "2-3": 0.26}
    assert values(found, "damaged", "storey") == {"1": 0, "2-3": 1}
    assert values(found, "frequency_hertz", "mode") == {"1": 3.0}


@pytest.mark.parametrize("age", [0, 86_400])
def test_each_storey_has_its_own_interval_while_the_result_is_current(age):
    rows = [
        StoreyState(storey=n, direction="x", index=0.01, low=-0.1, high=high, finding=finding)
        for n, high, finding in ((1, 0.05, "no_change_seen"), (2, 0.4, "partly_checked"))
    ]
    result = assessed(0.0).model_copy(update={"verdict": "partly_checked", "by_storey": rows})
    found = gauges(Latest(result, result, NOW - age))
    expected = {
        "storey_index": {"1": 0.01, "2": 0.01},
        "storey_index_low": {"1": -0.1, "2": -0.1},
        "storey_index_high": {"1": 0.05, "2": 0.4},
    }
    for name, by_storey in expected.items():
        assert values(found, name, "storey", direction="x") == ({} if age else by_storey)
    assert values(found, "storey_finding", "storey", finding="partly_checked") == (
        {} if age else {"2": 1}
    )
    assert values(found, "verdict", "verdict")["cannot_tell" if age else "partly_checked"] == 1


@pytest.mark.parametrize(("loss", "indices"), [(0.0, {}), (0.25, {"1": 0.0, "2-3": 0.25})])
@pytest.mark.parametrize(
    ("newest", "age", "misfit", "status"),
    [
        (CANNOT_TELL, 30, None, "cannot_tell"),
        (CANNOT_TELL, 86_400, None, "cannot_tell"),
        (None, 86_400, None, "stale"),
        (None, 30, "a channel moved", "cannot_tell"),
    ],
)
def test_without_a_current_result_health_is_withdrawn_and_a_loss_stays(
    loss, indices, newest, age, misfit, status
):
    found = gauges(Latest(newest or assessed(loss), assessed(loss), NOW - age), misfit)
    assert current_status(found) == status
    assert values(found, "damage_index", "storey") == indices
    assert values(found, "damaged", "storey").keys() == indices.keys()
    assert values(found, "last_assessment_timestamp_seconds", "structure") == {"tower": NOW - age}
    assert values(found, "condition", "condition")["no_change_seen"] == 0


def test_the_verdict_comes_with_its_findings_side_modes_and_estimator():
    found = gauges(Latest(results.assessment(), results.assessment(), NOW))
    verdict = {"changed": 1, "no_change_seen": 0, "partly_checked": 0, "cannot_tell": 0}
    assert values(found, "verdict", "verdict") == verdict
    assert values(found, "finding", "finding", direction="x", storey="1") == {"changed": 1}
    assert values(found, "finding", "finding", direction="y") == {"no_change_seen": 1}
    assert values(found, "damage_side", "storey", side="high") == {"1": 1}
    assert values(found, "estimator_info", "estimator") == {"pnode_linear": 1}
    assert values(found, "mode_frequency_hertz", "direction") == {
        "y": 1.6,
        "x": 1.9,
        "torsion": 2.4,
    }
    assert values(found, "mode_change_ratio", "mode") == dict.fromkeys("123", -0.03)


@pytest.mark.parametrize(
    ("last", "shown"), [("changed", "changed"), ("no_change_seen", "cannot_tell")]
)
def test_an_old_verdict_stands_only_if_it_is_a_change_though_it_names_no_storey(last, shown):
    old = results.assessment().model_copy(update={"verdict": last, "indices": []})
    found = gauges(Latest(old, old, NOW - 86_400))
    assert [name for name, one in values(found, "verdict", "verdict").items() if one] == [shown]
    assert bool(values(found, "mode_change_ratio", "mode")) == (last == "changed")


def test_the_newest_event_gives_levels_and_the_drift_of_each_line(service):
    db, keys = service.database(), structure_keys("metrics-event")
    results.add_building(db, keys.id)
    older = Event(id="older", start=0, end=1, verdict="cannot_tell")
    db.many(write_event(keys, older))
    found, own = scrape(service), {"structure": keys.id}
    first = own | {"direction": "x", "storey": "1"}
    assert values(found, "event_verdict", "verdict", **own)["inspect"] == 1
    assert values(found, "event_level", None, **own) == {None: 2}
    assert values(found, "event_storey_level", "storey", **own, direction="x")["2"] == 0
    assert values(found, "event_drift_ratio", "figure", **first) == {"at_least": 0.012}
    assert values(found, "event_storey_drift_ratio", "end", **first) == pytest.approx(
        {"estimate": 0.012, "low": 0.0108, "high": 0.0132}
    )
    lines = values(found, "event_line_drift_ratio", "line", **first)
    assert lines == {"2.5 m": 0.009, "high edge": 0.012}
    assert values(found, "event_residual_drift_ratio", "end", **first)["high"] == -0.002

    db.many(delete_event(keys, results.event().id))
    found = scrape(service)
    assert values(found, "event_verdict", "verdict", **own)["cannot_tell"] == 1
    assert not values(found, "event_level", None, **own)


def test_a_structure_that_has_sent_nothing_has_states_and_no_figures():
    found = gauges(Latest(None, None, None))
    assert current_status(found) == "cannot_tell"
    assert values(found, "sensor_state", "state") == {"waiting": 1}
    names = {family.name.removeprefix("storeywatch_") for family in found if family.samples}
    assert names == {"structure_info", "condition", "assessment_status", "sensor_state"}


def test_names_come_back_as_they_were_typed(service):
    name, channel = 'Tour "Ö" \\n\n{0} 1', 'roof\\"é"'
    fields = shear_structure(id="metrics-names", name=name).model_dump()
    fields["channels"][1]["name"] = channel
    service.add(Structure(**fields))
    found = scrape(service)
    assert values(found, "structure_info", "name", structure="metrics-names") == {name: 1}
    assert channel in values(found, "sensor_state", "channel", structure="metrics-names")


def test_a_stream_shows_in_the_metrics_of_its_structure_and_of_the_service(service):
    id, began = "metrics-stream", time.time()
    ground = synthetic_earthquake(100, 40, 1.0, np.random.default_rng(3))
    record = shaken([0, 0.25, 0], ground, noise=0.01, start=START)
    service.add(shear_structure(id=id, monitor={"lateness": 1}))
    service.send(id, frames_of(record))
    damage = service.assessed(id, record.end)
    wait_for(lambda: service.alerts(id, "damage"))

    found = scrape(service)
    indices = values(found, "damage_index", "storey", structure=id)
    assert list(indices.values()) == [index["index"] for index in damage["indices"]]
    assert values(found, "alerts_firing", "storeys", structure=id, kind="damage") == {"2": 1}
    assert values(found, "last_heard_timestamp_seconds", "structure")[id] > began
    newest = values(found, "last_sample_timestamp_seconds", "channel", structure=id)
    assert newest == dict.fromkeys(record.channels, record.channels["f1"].time[-1])
    running = {role: count for role, count in values(found, "workers", "role").items() if count}
    assert running == {"api": 1, "notify": 1, "predict": 1, "refit": 1}
    buckets = list(values(found, "refit_duration_seconds_bucket", "le").values())
    assert buckets == sorted(buckets)
    assert buckets[-2] > 0
    assert buckets[-1] == sum(values(found, "refits_total", "status").values())


def test_a_missing_predictor_shows_as_lag_and_a_missing_store_hides_every_figure(tmp_path):
    with Service(tmp_path, "--roles", "api") as service:
        assert values(scrape(service), "lag_seconds", None) == {None: 0}
        service.add(shear_structure())
        issued = service.http.post("/v1/tokens", json={"name": "prometheus", "role": "read"})
        service.http.headers["Authorization"] = f"Bearer {issued.json()['token']}"
        wait_for(lambda: values(scrape(service), "lag_seconds", None)[None] > 0.5)
        assert values(scrape(service), "workers", "role")["predict"] == 0

        service.process.send_signal(signal.SIGSTOP)  # or it would restart the store
        service.child("store").kill()
        time.sleep(1.1)  # until the token is due to be looked up again
        found = scrape(service)
        service.process.send_signal(signal.SIGCONT)
    assert [(s.name, s.value) for f in found for s in f.samples] == [("storeywatch_store_up", 0)]
