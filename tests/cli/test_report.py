"""Reads berkeley-building and ground-motions/northridge_1994.csv."""

import json
from html.parser import HTMLParser

import pytest

from benchmarks.planar.earthquakes import (
    STRUCTURE,
    berkeley_structure,
    earthquake,
    loss_in,
    recorded,
)
from storeywatch.commissioning.commission import design_baseline
from storeywatch.domain.event import Event
from storeywatch.domain.record import Record
from storeywatch.domain.structure import Structure
from storeywatch.events import analyse_record
from storeywatch.report import render_report
from tests.commands import run


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name in ("href", "src")]

    def handle_data(self, data):
        self.text += data


def test_agency_files_give_a_report_with_the_modes_and_the_faulty_channel(capsys, data, tmp_path):
    structure, out = tmp_path / "building.json", tmp_path / "report.html"
    structure.write_text(berkeley_structure(data).model_dump_json())
    done = run(capsys, "report", structure, data / "berkeley-building", "--out", out, "--json")
    assert done.status == 0, done.err
    event = json.loads(done.out)
    assert event["frequencies"]["x"][0] == pytest.approx(1.26, rel=0.05)
    assert event["frequencies"]["y"][0] == pytest.approx(1.05, rel=0.05)
    assert [fault["channel"] for fault in event["sensor_faults"]] == ["HN2.4E"]
    assert event["verdict"] == "cannot_tell"
    assert "HN2.4E: " in Page(out.read_text(encoding="utf-8")).text


def test_the_report_is_not_written_over_its_input(capsys, tmp_path):
    structure = tmp_path / "building.json"
    structure.write_text(STRUCTURE.model_dump_json())
    done = run(capsys, "report", structure, tmp_path / "record.csv", "--out", structure)
    assert (done.status, "also an input" in done.err) == (2, True)


def test_the_page_is_self_contained_and_names_stay_text(data):
    name = '<script>alert("x")</script>'
    fields = STRUCTURE.model_dump() | {"name": name}
    fields["channels"][0]["name"] = name
    structure = Structure(**fields)
    channels = dict(earthquake(recorded(data, peak=0.1), [(6, loss_in(2, 0.25))]).record.channels)
    record = Record({name: channels.pop("ground"), **channels}, name)
    event = analyse_record(structure, design_baseline(structure, csnns=False), record)
    page = Page(render_report(structure, event, record))
    assert "script" not in page.tags
    assert page.links == ["data:,"]
    for words in (name, "Inspect storey 2", "corner of", "permanent displacement", "Peak drift"):
        assert words in page.text


def test_an_event_with_no_samples_still_has_a_page():
    event = Event(id="empty", start=1.7e9, end=1.7e9, verdict="cannot_tell")
    page = Page(render_report(STRUCTURE, event, Record({})))
    assert "Cannot tell" in page.text
    assert "2023-11-14 22:13:20 UTC" in page.text
