import json
import shlex
import shutil

import pytest

from storeywatch.records import read_structure
from tests.commands import run
from tests.manual import examples


def test_the_tutorial_finds_the_modes_and_the_faulty_channel(capsys, data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = shutil.copytree(data / "berkeley-building", tmp_path / "berkeley")
    folder.chmod(0o755)
    # The agency's download has velocities under the same codes.
    acceleration = (folder / "1103.HN2.NP.RC_a.smc").read_bytes()
    velocity = acceleration.replace(b"2 CORRECTED ACCELEROGRAM", b"3 VELOCITY")
    (folder / "1103.HN2.NP.RC_v.smc").write_bytes(velocity)

    for language, text in examples("berkeley.md"):
        if language == "yaml":
            (tmp_path / "berkeley.yaml").write_text(text)
        else:
            command = shlex.split(text)[1:]
            assert run(capsys, *command).status == 0

    event = json.loads(run(capsys, *command, "--json").out)
    assert event["frequencies"]["x"][0] == pytest.approx(1.26, rel=0.05)
    assert event["frequencies"]["y"][0] == pytest.approx(1.05, rel=0.05)
    assert [fault["channel"] for fault in event["sensor_faults"]] == ["1103.HN2.NP.4E"]
    assert event["verdict"] == "cannot_tell"
    assert "1103.HN2.NP.4E" in (tmp_path / "berkeley.html").read_text("utf-8")
    draft = read_structure(tmp_path / "draft.yaml")
    for channel in read_structure(tmp_path / "berkeley.yaml").channels:
        drafted = draft.channel(channel.name)
        assert (drafted.direction, drafted.scale) == (channel.direction, channel.scale)
