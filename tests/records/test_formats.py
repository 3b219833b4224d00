"""The field's formats read as their own headers or libraries say, and never padded."""

import io
import re
import sys
import zipfile
from datetime import UTC, datetime

import numpy as np
import pytest

from storeywatch.domain.errors import BadInputError
from storeywatch.records import read_record

SMC = "berkeley-building/1103.HN2.NP.4E_a.smc"


def unix(*parts):
    return datetime(*parts, tzinfo=UTC).timestamp()


def assert_trace(series, rate, samples, peak, start):
    assert len(series) == samples
    assert (samples - 1) / np.ptp(series.time) == pytest.approx(rate, rel=1e-5)
    assert np.abs(series.values).max() == pytest.approx(peak, abs=6e-4)
    assert series.time[0] == pytest.approx(start, abs=1e-6)


@pytest.mark.parametrize(
    ("file", "rate", "samples", "peak", "start"),
    [
        ("formats/IELC180.AT2", 100, 4000, 0.313, 0),
        ("formats/RSN175_IMPVALL.H_H-E12140.AT2", 200, 7814, 0.145, 0),
        ("formats/ce89486SampleInput.v2", 100, 10100, 388.166, unix(2022, 12, 20, 10, 34, 1)),
        (SMC, 200, 8200, 54.285, unix(2018, 1, 4, 10, 39)),
    ],
)
def test_an_agency_file_agrees_with_its_header(data, file, rate, samples, peak, start):
    first, *_ = read_record(data / file).channels.values()
    assert_trace(first, rate, samples, peak, start)


def test_every_csmip_channel_has_the_peak_that_its_header_states(data):
    single = data / "formats/ce89486SampleInput.v2"
    zipped = data / "formats/ci38443183_ce33742p.zip"
    with zipfile.ZipFile(zipped) as archive:
        members = b"".join(archive.read(f"CHAN00{number}.V2") for number in range(1, 10))
    for path, text, count in ((single, single.read_bytes(), 3), (zipped, members, 9)):
        channels = read_record(path).channels
        assert list(channels) == [f"chan{number}" for number in range(1, count + 1)]
        stated = [abs(float(p)) for p in re.findall(rb"Peak acceleration = *(\S+)", text)]
        peaks = [np.abs(series.values).max() for series in channels.values()]
        np.testing.assert_allclose(peaks, stated, atol=1e-3)


def test_an_smc_start_may_be_a_day_of_the_year(data, tmp_path):
    month_and_day, day_of_year = (
        "".join(f"{number:10}" for number in stamp).encode()
        for stamp in ([2018, 1, 4, 10, 39, 0], [2018, 4, 10, 39, 7, 250])
    )
    (tmp_path / "a.smc").write_bytes((data / SMC).read_bytes().replace(month_and_day, day_of_year))
    assert read_record(tmp_path / "a.smc").start == unix(2018, 1, 4, 10, 39, 7, 250_000)


def test_tdms_agrees_with_its_library(data):
    from nptdms import TdmsFile

    path = data / "formats/raw1.tdms"
    channels = read_record(path).channels
    assert len(channels) == 7
    for theirs in TdmsFile.read(path).groups()[0].channels():
        start = unix(2016, 12, 15, 22, 35, 21)
        assert_trace(channels[theirs.name], 50_000, 2000, np.abs(theirs[:]).max(), start)


def test_tdms_takes_its_times_from_a_time_channel(tmp_path):
    from nptdms import ChannelObject, TdmsWriter

    stamps = np.datetime64("2024-03-04T12:00:00") + np.array([0, 250, 750], "timedelta64[ms]")
    columns = {"Stamp": stamps, "f1": np.arange(3.0)}
    with TdmsWriter(tmp_path / "a.tdms") as writer:
        writer.write_segment([ChannelObject("Run", *column) for column in columns.items()])
    series = read_record(tmp_path / "a.tdms", columns=["Run/f1"]).channels["Run/f1"]
    np.testing.assert_allclose(series.time - unix(2024, 3, 4, 12), [0, 0.25, 0.75], atol=2e-6)


def test_uff_agrees_with_its_library(data):
    import pyuff

    path = data / "formats/Sample_UFF58b_bin.uff"
    theirs = pyuff.UFF(str(path)).read_sets()
    [ours] = read_record(path).channels.values()
    assert_trace(ours, 65_536, theirs["num_pts"], np.abs(theirs["data"]).max(), 0)


def miniseed_records(channel, start, values):
    import obspy

    header = {"network": "XX", "station": "TWR", "channel": channel, "sampling_rate": 100.0}
    trace = obspy.Trace(values.astype(np.int32), header | {"starttime": obspy.UTCDateTime(start)})
    stream = io.BytesIO()
    trace.write(stream, format="MSEED", reclen=512)
    return re.findall(rb"(?s).{512}", stream.getvalue())


def test_miniseed_keeps_gaps_and_orders_its_records(tmp_path):
    random = np.random.default_rng(0)
    counts = random.integers(-(10**6), 10**6, 3000)
    records = [
        *miniseed_records("HNE", 1.7e9, counts[:1000]),
        *miniseed_records("HNE", 1.7e9 + 15, counts[1500:]),
        *miniseed_records("HNN", 1.7e9, -counts),
    ]
    records += records[:2]
    path = tmp_path / "XX.TWR.2023.318"
    path.write_bytes(b"".join(records[n] for n in random.permutation(len(records))))
    channels = read_record(path, columns=["HNE", "XX.TWR..HNN"]).channels
    kept = np.r_[:1000, 1500:3000]
    np.testing.assert_array_equal(channels["HNE"].values, counts[kept])
    np.testing.assert_allclose(channels["HNE"].time - 1.7e9, kept / 100, atol=1e-6)
    np.testing.assert_array_equal(channels["XX.TWR..HNN"].values, -counts)


@pytest.mark.parametrize("lost", [1, 100, 256, 384, 500])
def test_truncated_miniseed_is_reported(tmp_path, lost):
    whole = b"".join(miniseed_records("HNE", 1.7e9, np.arange(3000) ** 2))
    (tmp_path / "a.mseed").write_bytes(whole[:-lost])
    with pytest.raises(BadInputError, match="truncated"):
        read_record(tmp_path / "a.mseed")


def test_a_truncated_file_is_reported_wherever_it_was_cut(data, tmp_path):
    for path in [*(data / "formats").iterdir(), data / SMC]:
        whole = (
            path.read_bytes().rstrip(b" \r\n\x1a") if path.suffix != ".zip" else path.read_bytes()
        )
        for size in [*np.linspace(400, len(whole) - 200, 9).astype(int), len(whole) - 200]:
            (tmp_path / path.name).write_bytes(whole[:size])
            with pytest.raises(BadInputError, match="truncated"):
                read_record(tmp_path / path.name)


@pytest.mark.parametrize("file", ["formats/IELC180.AT2", SMC])
@pytest.mark.parametrize("lost", range(1, 7))
def test_a_cut_within_the_last_number_is_reported(data, tmp_path, file, lost):
    (tmp_path / "cut").write_bytes((data / file).read_bytes().rstrip()[:-lost])
    with pytest.raises(BadInputError, match=r"truncated|damaged"):
        read_record(tmp_path / "cut")


def test_a_missing_library_names_its_install_command(data, monkeypatch):
    monkeypatch.setitem(sys.modules, "nptdms", None)
    with pytest.raises(BadInputError, match=re.escape("pip install 'storeywatch[tdms]'")):
        read_record(data / "formats/raw1.tdms")
