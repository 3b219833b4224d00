"""A folder or a zip is one record, whose channels are found by name or by `source`."""

import shutil
import zipfile

import numpy as np
import pytest

from benchmarks.planar.buildings import shear_structure
from storeywatch.domain.errors import BadInputError, TooLargeError
from storeywatch.records import read_record
from storeywatch.records.files import MAX_RECORD_BYTES, MAX_RECORD_FILES


def sourced(*sources):
    names = ["ground", *(f"floor{level}" for level in range(1, len(sources)))]
    channels = [
        {"name": name, "level": level, "direction": "x", "unit": "m/s2", "source": source}
        for level, (name, source) in enumerate(zip(names, sources, strict=True))
    ]
    return shear_structure(len(sources) - 1, channels=channels)


XSENS = sourced(*({"file": f"floor{level}.csv", "column": "Acc_X"} for level in range(4)))


def log(path, value, start=0.0):
    """10 s at 10 Hz, with `value` in column ax and its negative in ay."""
    rows = (f"{start + row / 10},{value},{-value}\n" for row in range(100))
    path.write_text("time,ax,ay\n" + "".join(rows))


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "run"
    folder.mkdir()
    log(folder / "node-A_0304.csv", 1)
    log(folder / "node-B_0304.csv", 2)
    (folder / "README.txt").write_text("Recorded on 4 March\n")
    (folder / "._node-A_0304.csv").write_bytes(b"\0\5")
    (folder / "photo.jpg").write_bytes(b"\xff\xd8\0")
    return folder


def firsts(record):
    return [series.values[0] for series in record.channels.values()]


def test_sources_find_their_files_in_a_folder_and_in_its_zip(folder, tmp_path):
    structure = sourced(
        {"file": "node-a*", "column": "AX"}, {"file": "node-B_0304", "column": "ay"}
    )
    zipped = shutil.make_archive(tmp_path / "zipped", "zip", tmp_path, "run")
    assert firsts(read_record(folder, structure)) == [1, -2]
    assert firsts(read_record(zipped, structure)) == [1, -2]


def test_files_named_as_the_channels_need_no_source(tmp_path):
    (tmp_path / "Ground.csv").write_text("time,acc\n0,1\n0.1,1\n")
    (tmp_path / "f1.csv").write_text("time,acc\n0,2\n0.1,2\n")
    assert firsts(read_record(tmp_path, shear_structure(1))) == [1, 2]


@pytest.mark.parametrize(
    ("sources", "cause"),
    [
        (("node-A*", "node-B*"), "could be any of 'node-A_0304.csv: ax', 'node-A_0304.csv: ay'"),
        (("ax", "ay"), "could be any of"),
        (({"file": "*A*", "column": "ax"},) * 2, "both channel 'ground' and channel 'floor1'"),
    ],
)
def test_an_ambiguous_source_is_refused(folder, sources, cause):
    with pytest.raises(BadInputError, match=cause):
        read_record(folder, sourced(*sources))


def test_dated_files_that_follow_each_other_are_joined(tmp_path):
    log(tmp_path / "b.csv", 1, 1.7e9)
    log(tmp_path / "a.csv", 2, 1.7e9 + 10)
    ground = read_record(tmp_path, sourced("ax", "ay")).channels["ground"]
    assert ground.values.tolist() == [1] * 100 + [2] * 100


def test_an_offset_corrects_a_clock(folder, caplog):
    a, b = ({"file": f"node-{node}*", "column": "ax"} for node in "AB")
    log(folder / "node-B_0304.csv", 2, 3.0)
    read_record(folder, sourced(a, b))
    assert "3.0 s apart" in caplog.text
    log(folder / "node-B_0304.csv", 2, 200.0)
    assert read_record(folder, sourced(a, b | {"offset": -200})).end == pytest.approx(9.9)


def test_a_broken_file_in_a_folder_is_named(folder):
    (folder / "node-B_0304.csv").write_text("time,ax,ay\n0,1,2\n0.1,1")
    with pytest.raises(BadInputError, match=r"node-B_0304\.csv: line 3"):
        read_record(folder)


def test_xsens_files_give_the_merged_record(data):
    native = read_record(data / "xsens/native/flexible-northridge", XSENS)
    merged = read_record(data / "xsens/flexible.csv", XSENS)
    assert list(native.channels) == list(merged.channels)
    for name, series in native.channels.items():
        np.testing.assert_allclose(
            series.time - native.start, merged.channels[name].time, atol=1e-6
        )
        np.testing.assert_allclose(series.values, merged.channels[name].values, atol=1e-6)


def test_clocks_that_differ_are_named(data):
    with pytest.raises(BadInputError, match=r"clocks disagree: floor0.csv from 848.411 s.*floor3"):
        read_record(data / "xsens/native/flexible-faulty", XSENS)


def test_the_xsens_counter_may_wrap(tmp_path):
    rows = "".join(f"{n},{(2**32 - 15_000 + 10_000 * n) % 2**32},{n + 1}\n" for n in range(4))
    (tmp_path / "a.csv").write_text("DeviceTag:,a\n\nPacketCounter,SampleTimeFine,Acc_X\n" + rows)
    series = read_record(tmp_path / "a.csv").channels["Acc_X"]
    np.testing.assert_allclose(np.diff(series.time), [0.01] * 3)
    assert series.values.tolist() == [1, 2, 3, 4]


def test_a_record_past_the_limits_is_refused_unread(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as sparse:
        sparse.truncate(MAX_RECORD_BYTES + 1)
    with zipfile.ZipFile(tmp_path / "many.zip", "w") as archive:
        for number in range(MAX_RECORD_FILES):
            archive.writestr(f"{number}.csv", "")
    for name in ("huge.csv", "many.zip"):
        with pytest.raises(TooLargeError, match="split it"):
            read_record(tmp_path / name)
