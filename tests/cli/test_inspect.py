import json

import pytest

from storeywatch.records import read_record, read_structure
from tests.commands import run
from tests.manual import examples


def test_rates_units_gaps_and_peaks_are_listed(capsys, tmp_path):
    rows = (f"{n / 50},{-n},{'' if n % 10 else 20},ok\n" for n in [*range(40), *range(60, 100)])
    (tmp_path / "a.csv").write_text("time,f1 (cm/s²),air,remark\n" + "".join(rows), "utf-8")
    found = json.loads(run(capsys, "inspect", tmp_path / "a.csv", "--json").out)
    f1, air = found["channels"]
    assert (f1["name"], f1["unit"], f1["rate"], f1["samples"]) == ("f1", "cm/s2", 50, 80)
    assert (f1["peak"], f1["gaps"]) == (99, [{"start": 0.78, "end": 1.2}])
    assert (air["unit"], air["rate"]) == (None, 5)
    assert found["notes"] == ["no numbers in 'remark'"]
    assert "1, up to 0.42 s" in run(capsys, "inspect", tmp_path / "a.csv").out


def test_headings_reach_the_terminal_as_text(capsys, tmp_path):
    (tmp_path / "a.csv").write_text("time,[/bold]a,:smile:,\x1b[2Jb\n0,1,2,3\n")
    out = run(capsys, "inspect", tmp_path / "a.csv").out
    assert "[/bold]a" in out
    assert ":smile:" in out
    assert "\x1b" not in out


@pytest.mark.parametrize(
    ("record", "channels"),
    [
        ("berkeley-building", 14),
        ("formats/ce89486SampleInput.v2", 3),
        ("formats/IELC180.AT2", 1),
        ("ncree/cut.csv", 12),
        ("xsens/native/flexible-northridge", 12),
    ],
)
def test_a_draft_reads_its_own_record(capsys, data, tmp_path, record, channels):
    draft = tmp_path / "draft.yaml"
    assert run(capsys, "inspect", data / record, "--draft", draft, "--rate", 200).status == 0
    assert "CHECK level" in draft.read_text()
    assert len(read_record(data / record, read_structure(draft)).channels) == channels


def test_a_draft_takes_units_and_levels_from_headings_and_replaces_nothing(capsys, tmp_path):
    (tmp_path / "a.csv").write_text(
        "time,roof [mg],base_g,Floor 2 Y (mm),T (°C)\n0,1,2,3,4\n", "utf-8"
    )
    command = ["inspect", tmp_path / "a.csv", "--draft", tmp_path / "a.yaml"]
    run(capsys, *command)
    channels = read_structure(tmp_path / "a.yaml").channels
    assert [(c.level, c.direction, c.unit, c.scale) for c in channels] == [
        (0, "x", "g", 1),
        (2, "y", "mm", 1),
        (3, "x", "m/s2", 0.00980665),
        (None, None, "degC", 1),
    ]
    again = run(capsys, *command)
    assert (again.status, "exists already" in again.err) == (2, True)


def test_clocks_that_differ_are_noted(capsys, data):
    outcome = run(capsys, "inspect", data / "xsens/native/flexible-faulty")
    assert (outcome.status, "clocks disagree" in outcome.out) == (0, True)


def test_the_documented_structure_reads_the_documented_table(tmp_path):
    blocks = dict(examples("files.md"))
    (tmp_path / "a.yaml").write_text(blocks["yaml"])
    (tmp_path / "a.csv").write_text(blocks["csv"])
    record = read_record(tmp_path / "a.csv", read_structure(tmp_path / "a.yaml"))
    assert [len(series) for series in record.channels.values()] == [2, 2, 2, 1]
