"""OpenSees storeys that yield. Reads northridge_1994.csv and kobe_1995.csv in ground-motions."""

from dataclasses import replace
from functools import partial
from types import ModuleType

import numpy as np
import pytest

from benchmarks.buildings.yielding import (
    HEIGHT,
    PLAN,
    RATE,
    eccentric_building,
    ground_motion,
    isolated_building,
    shear_building,
)
from storeywatch.domain.record import Record, Series
from storeywatch.domain.structure import Structure
from storeywatch.events import analyse_event, analyse_record, networks
from storeywatch.events.networks import with_networks
from storeywatch.events.spells import find_spell
from storeywatch_models.pnode import hysteresis, storey_law
from tests.manual import examples


def weak_second_storey(data, law):
    ground = 0.35 * ground_motion("northridge_1994", 20, data)
    return shear_building([3e5] * 4, [4e8] * 4, ground, {2: (law, 0.003 * HEIGHT, 0.05)})


def first_verdict(shaken, **options):
    spell = find_spell(shaken.structure, shaken.record)
    span = spell.start, spell.end
    return analyse_event(shaken.structure, None, shaken.record, *span, id="e", **options)


@pytest.fixture(scope="module")
def bilinear(data):
    return weak_second_storey(data, "bilinear")


@pytest.fixture(scope="module")
def first(bilinear):
    return first_verdict(bilinear)


@pytest.fixture(scope="module")
def trained(bilinear, first):
    return with_networks(bilinear.structure, None, bilinear.record, first)


def assert_restored(event, shaken):
    assert (event.estimator, event.networks_pending) == ("pnode_neural", False)
    assert [drift.yielded for drift in event.drifts] == [False, True, False, False]
    assert [drift.peak_ratio for drift in event.drifts] == pytest.approx(shaken.peaks, rel=0.1)
    weak = event.drifts[1]
    assert weak.residual.low < shaken.residual(2) < weak.residual.high
    assert weak.energy == pytest.approx(shaken.energy(2), rel=0.1)
    assert np.trapezoid(weak.loop.shear, weak.loop.drift) == pytest.approx(weak.energy, rel=0.1)
    assert (event.verdict, weak.at_least) == ("inspect", False)
    assert 2 in event.storeys


def test_the_first_verdict_names_the_storey_that_yielded_before_its_network_is_trained(
    bilinear, first
):
    assert (first.networks_pending, first.estimator, first.verdict) == (True, None, "inspect")
    assert [row.yielded for row in first.drifts_by_storey] == [False, True, False, False]
    assert first.drifts_by_storey[1].low < bilinear.peaks[1] < first.drifts_by_storey[1].high
    assert first.look_first[0] == 2


def test_a_network_restores_the_drift_of_a_bilinear_storey(bilinear, trained):
    assert_restored(trained, bilinear)


@pytest.mark.slow
@pytest.mark.parametrize("law", ["degrading", "pinched"])
def test_a_network_learns_other_laws(data, law):
    shaken = weak_second_storey(data, law)
    assert_restored(analyse_record(shaken.structure, None, shaken.record), shaken)


def test_a_later_revision_keeps_what_the_networks_found(bilinear, trained):
    revised = first_verdict(bilinear, earlier=trained)
    assert (revised.drifts, revised.networks_pending) == (trained.drifts, True)


def test_the_law_in_the_contributors_guide_explains_the_slip(bilinear, first, monkeypatch):
    law = ModuleType("bouc_wen")
    [text] = [text for _, text in examples("contributing.md") if "def force_change" in text]
    exec(text, vars(law))
    monkeypatch.setattr(networks, "fit_hysteresis", partial(networks.fit_hysteresis, law=law))
    weak = with_networks(bilinear.structure, None, bilinear.record, first).drifts[1]
    assert (weak.yielded, weak.peak_ratio) == (True, pytest.approx(bilinear.peaks[1], rel=0.1))


def test_the_hidden_layers_learn_the_slip_that_no_linear_law_can(bilinear, first, monkeypatch):
    def misfit():
        trials = []
        monkeypatch.setattr(hysteresis, "_error", lambda trial, _: trials.append(trial) or 0.0)
        with_networks(bilinear.structure, None, bilinear.record, first)
        return np.sum(trials[0].misfits ** 2)

    ours = misfit()
    monkeypatch.setattr(storey_law, "force_change", lambda w, _f, _d, step, _e: w[..., 0] * step)
    assert ours < misfit() / 2


def test_displacement_sensors_alone_measure_the_permanent_drift(bilinear):
    floors, time = bilinear.drifts.cumsum(axis=1).T, np.arange(len(bilinear.drifts)) / RATE
    series = {f"d{level}": Series(time, values) for level, values in enumerate(floors, 1)}
    channels = [
        {"name": name, "level": int(name[1]), "direction": "x", "unit": "m", "relative": True}
        for name in series
    ]
    fields = bilinear.structure.model_dump()
    structure = Structure(**fields | {"channels": [fields["channels"][0], *channels]})
    record = Record({"x0": bilinear.record.channels["x0"], **series})
    weak = analyse_record(structure, None, record).drifts[1]
    assert weak.residual.low < bilinear.residual(2) < weak.residual.high
    assert (weak.peak_ratio, weak.at_least) == (pytest.approx(bilinear.peaks[1], rel=0.01), False)


@pytest.mark.slow
def test_isolators_are_judged_by_their_travel_and_never_as_damage(data):
    shaken = isolated_building(0.5 * ground_motion("kobe_1995", 20, data))
    event = analyse_record(shaken.structure, None, shaken.record)
    [travel], layer = event.isolators, event.drifts[0]
    assert travel.peak == pytest.approx(shaken.peaks[0] * HEIGHT, rel=0.1)
    assert (layer.isolator, layer.level, layer.exceeded, layer.doubt) == (True, None, False, None)
    assert (event.storeys, event.level) == ([], "none")
    assert f"{1000 * travel.peak:.0f} mm, within their clearance of 400 mm" in str(event.evidence)

    fields = shaken.structure.model_dump()
    fields["storeys"][0]["isolator"]["travel"] = travel.peak / 2
    struck = first_verdict(replace(shaken, structure=Structure(**fields)))
    assert (struck.verdict, struck.storeys) == ("inspect", [1])


@pytest.mark.slow
def test_one_edge_frame_that_yields_is_found(data):
    places = ("x", (15, 8)), ("y", (0, 8)), ("y", (PLAN[0], 8))
    sensors = [{"direction": direction, "position": place} for direction, place in places]
    grounds = [
        0.25 * ground_motion("kobe_1995", 20, data),
        0.5 * ground_motion("northridge_1994", 20, data),
    ]
    shaken = eccentric_building(sensors, grounds, 3, spring=("bilinear", 0.003 * HEIGHT, 0.05))
    event = analyse_record(shaken.structure, None, shaken.record)
    [weak] = [drift for drift in event.drifts if drift.yielded]
    assert (weak.storeys, weak.direction, weak.side) == ([1], "y", "high")
    assert weak.peak_ratio == pytest.approx(shaken.peaks[0, 1, 1], rel=0.1)
