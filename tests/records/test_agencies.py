"""Agencies' and loggers' files give the rate, unit, start and peak that their headers state."""

import gzip
import io
import shutil
import warnings
from datetime import UTC, datetime
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest
from scipy.io import savemat

from benchmarks.planar.buildings import shear_structure
from storeywatch.domain.errors import BadInputError
from storeywatch.records import formats, read_record
from storeywatch.records.survey import survey_record
from tests.manual import example

VALUES = np.array([[0.125, -0.5, 2.0, 0.25], [1.5, 12.5, -3.0, 0.75]])
TIME = np.arange(4) / 100


def unix(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()


def surveyed(path, rate=None):
    return {each.name: each for each in survey_record(path, rate, None).survey.channels}


@pytest.fixture(scope="module")
def obspy():
    import obspy

    return obspy


@pytest.mark.parametrize(
    ("file", "rate", "samples", "unit", "peak", "start"),
    [
        # 250 samples were put before the one that the header dates.
        ("20180212_211557_WPWS_20.V2A", 50, 5800, "mm/s2", 41.6, "2018-02-12 21:15:12"),
        ("AKBMR.BNZ.acc.V2c", 200, 42000, "cm/s2", 6.852, "2018-11-30 17:29:39.137"),
        ("CE89146.V1", 200, 13200, "g", 0.079, "2012-02-13 21:06:45"),
        # K-NET states Japanese time, 15 s after the first sample.
        ("CHB0031412312349.EW", 100, 6000, "gal", 8.0, "2014-12-31 14:49:56"),
        ("HI.ARS1.HNE.ACC.ASC", 200, 19128, "cm/s2", 0.300022, "2019-07-28 16:09:19.870"),
        ("NP8040.HNE.01.V0c", 200, 42000, "counts", 1033406, "2018-11-30 17:29:06.332"),
    ],
)
def test_an_agency_file_agrees_with_its_header(data, file, rate, samples, unit, peak, start):
    first, *_ = surveyed(data / "agencies" / file).values()
    assert (first.rate, first.samples, first.unit) == (rate, samples, unit)
    assert first.peak == pytest.approx(peak, abs=6e-4)
    assert first.start == pytest.approx(unix(start), abs=6e-4)


@pytest.mark.parametrize(
    "file",
    ["20180212_211557_WPWS_20.V2A", "AKBMR.BNZ.acc.V2c", "CE89146.V1", "HI.ARS1.HNE.ACC.ASC"],
)
def test_a_cut_agency_file_is_refused(data, tmp_path, file):
    content = (data / "agencies" / file).read_bytes()
    for share in (0.002, 0.1, 0.9):
        (tmp_path / file).write_bytes(content[: int(share * len(content))])
        with pytest.raises(BadInputError, match=r"truncated|damaged"):
            read_record(tmp_path / file)


def test_stationxml_beside_miniseed_gives_what_obspy_does(data, tmp_path, obspy):
    for name in ("CI.CLC..HNE.mseed", "CI.CLC.xml"):
        shutil.copy(data / "agencies" / name, tmp_path)
    [theirs] = obspy.read(tmp_path / "CI.CLC..HNE.mseed")
    theirs.remove_sensitivity(obspy.read_inventory(tmp_path / "CI.CLC.xml"))
    [ours] = read_record(tmp_path).channels.values()
    np.testing.assert_allclose(ours.values, theirs.data)
    np.testing.assert_allclose(ours.time, theirs.times("timestamp"), rtol=0, atol=2e-4)


@pytest.mark.parametrize(
    "file",
    [
        "kinemetrics/tests/data/BI008_MEMA-04823.evt",
        "gcf/tests/data/20160603_1910n.gcf",
        "sac/tests/data/test.sac",
        "mseed/tests/data/fullseed.mseed",
    ],
)
def test_obspys_own_samples_agree_with_it(obspy, file):
    path = Path(find_spec("obspy").origin).parent / "io" / file
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        theirs = obspy.read(path)
    ours = read_record(path).channels
    for series, trace in zip(ours.values(), theirs, strict=True):
        assert np.corrcoef(series.values, trace.data)[0, 1] == pytest.approx(1)
        np.testing.assert_allclose(series.time, trace.times("timestamp"), rtol=0, atol=1e-5)


@pytest.mark.parametrize(
    ("file", "names", "rate", "unit", "start"),
    [
        ("csmip_local_zone.v2", ["chan1"], 50, "cm/s2", unix("1985-06-15 17:00")),
        ("gcdc_like.csv", ["Ax", "Ay", "Az"], 50, None, unix("2024-03-01 12:00")),
        ("cwb_like.dat", ["U(+)", "N(+)", "E(+)"], 50, "gal", 0),
        ("labview_full_header.lvm", ["ground", "roof"], 200, "g", unix("2024-03-01 12:00:00.5")),
        ("headerless.dat", ["1", "2", "3"], 25, None, 0),
        ("nanoseconds.csv", ["z", "y", "x"], 100, None, 1_700_000_000),
        ("phone_uneven.csv", ["gFx"], pytest.approx(47, abs=0.5), None, 0.01),
        ("windows-1252.csv", ["Süd"], 100, "m/s2", 0),
        ("excel-unicode.txt", ["roof"], 100, "m/s2", 0),
    ],
)
def test_an_awkward_file_is_read_as_its_logger_meant(data, file, names, rate, unit, start):
    found = surveyed(data / "awkward" / file, rate=25)
    assert list(found) == names
    for each in found.values():
        assert (each.rate, each.unit, each.start, list(each.gaps)) == (rate, unit, start, [])


def test_a_csmip_year_of_two_digits_is_never_in_the_future(data, tmp_path):
    content = (data / "agencies/CE89146.V1").read_bytes()
    (tmp_path / "old.v1").write_bytes(content.replace(b" 2/13/12, 21", b" 2/13/66, 21"))
    assert read_record(tmp_path / "old.v1").start == unix("1966-02-13 21:06:45")


def test_every_miniseed_record_keeps_its_own_stamp(data):
    record = read_record(data / "awkward/mseed_creeping.mseed")
    assert record.end - record.start == pytest.approx(100.089, abs=1e-4)


def saved_by(save, *arguments, **options):
    stream = io.BytesIO()
    save(stream, *arguments, **options)
    return stream.getvalue()


def table(separator=",", heading="time,Süd (m/s²),f1 (m/s²)"):
    rows = [",".join(map(str, row)) for row in np.vstack([TIME, VALUES]).T]
    return "\r\n".join([heading, *rows, ""]).replace(",", separator)


ARRAYS = {"time": TIME, "S": VALUES[0], "f1": VALUES[1]}
SAVINGS = {
    "utf-8.csv": table().encode("utf-8-sig"),
    "ansi.csv": table(";").replace(".", ",").encode("cp1252"),
    "unicode.txt": table("\t").encode("utf-16"),
    "big-endian.txt": b"\xfe\xff" + table("\t").encode("utf-16-be"),
    "packed.csv.gz": gzip.compress(table().encode()),
    "commented.dat": table(" ", "# time,Süd,f1").encode(),
    "vectors.mat": saved_by(savemat, ARRAYS, do_compression=True),
    "rate.mat": saved_by(savemat, {"fs": 100, "S": VALUES[0], "f1": VALUES[1]}),
    "vectors.npz": saved_by(np.savez, **ARRAYS),
    "matrix.npy": saved_by(np.save, np.vstack([TIME, VALUES]).T),
}


@pytest.mark.parametrize("name", SAVINGS)
def test_one_table_gives_one_result_however_it_was_saved(tmp_path, name):
    (tmp_path / name).write_bytes(SAVINGS[name])
    channels = read_record(tmp_path / name).channels
    assert list(channels) in (["Süd", "f1"], ["S", "f1"], ["2", "3"])
    for series, values in zip(channels.values(), VALUES, strict=True):
        np.testing.assert_allclose([series.time, series.values], [TIME, values])


def test_miniseed_3_is_read(tmp_path):
    from pymseed import MS3Record

    record = MS3Record()
    record.sourceid, record.samprate, record.formatversion = "FDSN:XX_A__H_N_E", 100, 3
    record.set_starttime_str("2024-01-01T00:00:00.123456Z")
    content = b"".join(record.generate([1, -2, 3], "i"))
    assert content.startswith(b"MS\x03")
    (tmp_path / "a").write_bytes(content)
    series = read_record(tmp_path / "a").channels["XX.A..HNE"]
    assert series.values.tolist() == [1, -2, 3]
    assert series.time[2] == pytest.approx(unix("2024-01-01 00:00:00.143456"), abs=1e-6)


def test_tdms_keeps_the_unit_of_its_times_and_the_pause_between_bursts(tmp_path):
    from nptdms import ChannelObject, TdmsWriter

    with TdmsWriter(tmp_path / "ms.tdms") as writer:
        clock = ChannelObject("g", "Time", 1000 * TIME, {"unit_string": "ms"})
        writer.write_segment([clock, ChannelObject("g", "f1", VALUES[1])])
    np.testing.assert_allclose(read_record(tmp_path / "ms.tdms").channels["f1"].time, TIME)

    with TdmsWriter(tmp_path / "bursts.tdms") as writer:
        for hour, values in enumerate(VALUES):
            stamp = np.datetime64(f"2024-03-01T1{hour}:00:00", "us")
            timing = {"wf_increment": 0.01, "wf_start_offset": 0.0, "wf_start_time": stamp}
            writer.write_segment([ChannelObject("g", "f1", values, timing)])
    time = read_record(tmp_path / "bursts.tdms").channels["f1"].time
    np.testing.assert_allclose(time - unix("2024-03-01 10:00"), [*TIME, *TIME + 3600], atol=1e-6)


@pytest.mark.parametrize("content", [b"CDF\x01" + bytes(600), b"\x80\x04obspy.core\0."])
def test_an_intact_file_of_an_unknown_format_is_not_called_truncated(tmp_path, content):
    (tmp_path / "a.bin").write_bytes(content)
    with pytest.raises(BadInputError, match=r"unknown format.*COSMOS") as refusal:
        read_record(tmp_path / "a.bin", shear_structure())
    assert "truncated" not in str(refusal.value)


def test_the_manuals_example_of_a_format_works(tmp_path, monkeypatch):
    source = example("contributing.md", "ACME")
    acme = ModuleType("acme")
    exec(source, vars(acme))
    monkeypatch.setattr("storeywatch.records.files.formats", lambda: (acme, *formats.formats()))
    (tmp_path / "roof.acme").write_text("ACME 1700000000 100 2\n0.5\n-0.25\n")
    assert read_record(tmp_path / "roof.acme").channels["roof"].values.tolist() == [0.5, -0.25]
