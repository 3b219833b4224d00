"""The CSNNs through the running service."""

import numpy as np
import pytest

from benchmarks.planar.sites import Site, joined
from benchmarks.service.harness import frames_of, wait_for
from storeywatch.commissioning.commission import commission
from storeywatch.domain.record import Record
from storeywatch.domain.structure import Structure
from storeywatch.prediction.whole_record import streamed
from storeywatch_models.simulation.linear import synthetic_earthquake

START = 1_700_000_000.0
SITE = Site.uniform(3, noise=0.02, levels=(0, 1, 2, 3))


def earthquake(seed, peak=1.0):
    return synthetic_earthquake(100, 30, peak, np.random.default_rng(seed))


def play(service, id, record, start):
    service.send(id, frames_of(record, 10, start))
    service.followed(id, start + record.end)


def error(service, id, channel, start):
    _, measured, predicted = service.series(id, channel, start=start)
    assert np.isfinite(predicted[500:]).all()
    return np.std((measured - predicted)[500:]) / np.std(measured[500:])


@pytest.fixture(scope="module")
def from_wind():
    record = SITE.ambient(600, np.random.default_rng(0))
    return commission(SITE.structure(), [record])


def shaken_in_wind(seed, losses=0.0):
    rng, ground = np.random.default_rng(seed), np.pad(earthquake(seed), (8000, 9000))
    forces = SITE.wind(len(ground) / 100, rng)[: len(ground)]
    quiet = SITE.ambient(180, rng, losses, forces=forces)
    shaking = SITE.shaken(ground[2000:], rng, losses).between(60, 140)
    return joined(quiet.between(0, 60), shaking, quiet.between(140, 180))


@pytest.mark.slow
def test_a_wind_baseline_predicts_wind_and_alerts_in_its_first_earthquake(service, from_wind):
    service.add(SITE.structure(id="first-quake"), from_wind)
    record = shaken_in_wind(1, [0, 0.3, 0])
    play(service, "first-quake", SITE.ambient(30, np.random.default_rng(2)), START - 30)
    assert error(service, "first-quake", "x1", START - 30) < 0.65
    assert not service.alerts("first-quake", "residual")

    play(service, "first-quake", record, START)
    assert wait_for(lambda: service.alerts("first-quake", "residual"))
    wait_for(lambda: [e for e in service.get("first-quake", "/events")["events"] if e["during"]])
    assert service.get("first-quake", "/baselines")["offered"] is None


@pytest.mark.slow
def test_a_harmless_earthquake_brings_an_offer_that_a_person_activates(service, from_wind):
    service.add(SITE.structure(id="offer"), from_wind)
    play(service, "offer", shaken_in_wind(3), START)
    found = wait_for(lambda: (found := service.get("offer", "/baselines"))["offered"] and found)
    [event], (offer, _) = service.get("offer", "/events")["events"], found["baselines"]
    assert found["active"] == offer["extends"] == from_wind.id
    assert (offer["id"], offer["events"]) == (found["offered"], [event["id"]])
    assert not service.alerts("offer", "residual")

    after = service.http.post(
        f"/v1/structures/offer/baselines/{offer['id']}/activate", json={"accept_warnings": True}
    ).json()
    assert (after["active"], after["offered"]) == (offer["id"], None)
    back = service.http.post(
        f"/v1/structures/offer/baselines/{from_wind.id}/activate", json={"accept_warnings": True}
    ).json()
    assert back["offered"] is None


@pytest.mark.slow
def test_the_service_learns_and_streams_a_response_that_only_tanh_layers_can_follow(service, data):
    """Reads duffing/case01.csv to case30.csv."""

    def case(number):
        table = np.loadtxt(data / f"duffing/case{number:02}.csv", delimiter=",", skiprows=1)
        return Record.from_columns(table[:, 0], {"ground": table[:, 1], "mass": table[:, 2]})

    channels = [
        {"name": "ground", "level": 0, "direction": "x", "unit": "m/s2"},
        {"name": "mass", "level": 1, "direction": "x", "unit": "m", "relative": True},
    ]
    structure = Structure(id="duffing", storeys=[{"height": 3}], channels=channels)
    cases = [case(number) for number in range(1, 31)]
    baseline = commission(structure, cases[:10])
    service.add(structure, baseline)
    test = max(cases[10:], key=lambda record: record.channels["mass"].values.std())
    play(service, "duffing", test, START)
    assert error(service, "duffing", "mass", START) < 0.1
    linear = streamed(baseline.predictors[0].linear, test).residual
    assert np.nanstd(linear) > 0.3 * test.channels["mass"].values.std()
