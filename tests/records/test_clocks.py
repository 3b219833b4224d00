"""Loggers' times and marks: each record reads back right, or is refused with the cause."""

import io
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from scipy.io import savemat

from benchmarks.planar.buildings import shear_structure
from storeywatch.domain.errors import BadInputError
from storeywatch.domain.progress import unreported
from storeywatch.records import read_record
from storeywatch.records.parts import long_record
from storeywatch.records.trace import UTC_ASSUMED

NOON = datetime(2024, 3, 24, 12, tzinfo=UTC).timestamp()
FAST, SLOW = np.arange(40) / 100, np.arange(40) / 25
WAVE = np.sin(np.arange(40.0))


@pytest.fixture
def read(tmp_path):
    def read(headings, *columns, rate=None, **fields):
        rows = (",".join(map(str, row)) for row in zip(*columns, strict=True))
        (tmp_path / "a.csv").write_text("\n".join([headings, *rows]))
        return read_record(tmp_path / "a.csv", shear_structure(1, **fields), rate=rate)

    return read


def assert_times(record, **times):
    for name, time in times.items():
        np.testing.assert_allclose(record.channels[name].time, time, rtol=0, atol=2e-5)


@pytest.mark.parametrize(
    ("headings", "columns"),
    [
        ("time,ground,time,f1", (FAST, WAVE, SLOW, WAVE)),
        ("time,ground,time.1,f1", (FAST, WAVE, SLOW, WAVE)),
        ("t1,ground,t2,f1", (FAST, WAVE, SLOW, WAVE)),
        ("Time (s),ground,Time (ms),f1", (FAST, WAVE, 1000 * SLOW, WAVE)),
        ("Zeit [s],ground,Zeit [s],f1", (FAST, WAVE, SLOW, WAVE)),
        ("ground,time,f1,time", (WAVE, FAST, WAVE, SLOW)),
        ("time_f1,time_ground,ground,f1", (SLOW, FAST, WAVE, WAVE)),
    ],
)
def test_each_column_takes_its_own_time_column(read, headings, columns):
    assert_times(read(headings, *columns), ground=FAST, f1=SLOW)


def test_a_second_logger_may_start_later_and_end_sooner(read):
    short = [[*column[:30], *[""] * 10] for column in (FAST + 0.003, WAVE)]
    assert_times(read("time,ground,time,f1", FAST, WAVE, *short), f1=FAST[:30] + 0.003)


@pytest.mark.parametrize("other", [1000 * FAST + 5e6, NOON + FAST, np.floor(NOON + 10 * FAST)])
def test_a_column_that_repeats_the_time_is_passed_over(read, other):
    assert_times(read("time,ground,timestamp,f1", FAST, WAVE, other, WAVE), ground=FAST, f1=FAST)


@pytest.mark.parametrize("headings", ["time,time2,ground,f1", "time,ground,f1,time2"])
def test_a_time_column_of_another_rate_with_no_columns_of_its_own_is_refused(read, headings):
    columns = [{"time": FAST, "time2": SLOW}.get(name, WAVE) for name in headings.split(",")]
    with pytest.raises(BadInputError, match="different rates"):
        read(headings, *columns)


def write_mat(path, variables):
    savemat(path, variables, appendmat=False)


def write_hdf5(path, variables, **options):
    import h5py

    with h5py.File(path, "w", **options) as file:
        for name, value in variables.items():
            for key, inner in value.items() if isinstance(value, dict) else [("", value)]:
                file[f"{name}/{key}".rstrip("/")] = np.atleast_2d(inner)


def write_mat73(path, variables):
    write_hdf5(path, variables, userblock_size=512)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


def write_tdms(path, variables):
    from nptdms import ChannelObject, TdmsWriter

    with TdmsWriter(path) as writer:
        writer.write_segment([ChannelObject("run", *pair) for pair in variables.items()])


def write_parquet(path, variables):
    import pyarrow
    import pyarrow.parquet

    pyarrow.parquet.write_table(pyarrow.table(variables), path)


IN_STRUCTS = {"a": {"ground": WAVE, "fs": 100}, "b": {"f1": WAVE, "fs": 25}}
BY_NAME = {"time_f1": SLOW, "time_ground": FAST, "ground": WAVE, "f1": WAVE}
BY_PLACE = {"Time": FAST, "ground": WAVE, "Time2": SLOW, "f1": WAVE}


@pytest.mark.parametrize(
    ("write", "variables"),
    [
        *((write, IN_STRUCTS) for write in (write_mat, write_hdf5, write_mat73)),
        *((write, BY_NAME) for write in (write_mat, write_hdf5, write_tdms, write_parquet)),
        *((write, BY_PLACE) for write in (write_tdms, write_parquet)),
        (write_mat, {"t": FAST, "ground": WAVE, "b": {"f1": WAVE, "dt": 0.04}}),
        (write_mat, {"fs": 100, "fs_f1": 25, "ground": WAVE, "f1": WAVE}),
    ],
)
def test_each_variable_takes_its_own_clock(tmp_path, write, variables):
    write(tmp_path / "a.bin", variables)
    record = read_record(tmp_path / "a.bin", shear_structure(1))
    assert_times(record, ground=FAST, f1=SLOW)
    np.testing.assert_array_equal(record.channels["f1"].values, WAVE)


@pytest.mark.parametrize(
    ("write", "variables"),
    [
        (write_mat, BY_PLACE),
        (write_mat, {"fs1": 100, "fs2": 25, "ground": WAVE, "f1": WAVE}),
        (write_tdms, {"Time": FAST, "Time2": SLOW, "ground": WAVE, "f1": WAVE}),
        (write_parquet, {"Time": FAST, "Time2": SLOW, "ground": WAVE, "f1": WAVE}),
    ],
)
def test_clocks_that_nothing_pairs_are_refused(tmp_path, write, variables):
    write(tmp_path / "a.bin", variables)
    with pytest.raises(BadInputError, match="name it after"):
        read_record(tmp_path / "a.bin", shear_structure(1))


def test_hdf5_states_its_rate_and_unit_in_attributes(tmp_path):
    import h5py

    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.attrs["sample_rate"] = 100
        file["raw/ground"], file["raw/f1"] = WAVE, WAVE
        file["raw/f1"].attrs.update({"dt": 0.04, "units": "m/s^2"})
    assert_times(read_record(tmp_path / "a.h5", shear_structure(1)), ground=FAST, f1=SLOW)
    with h5py.File(tmp_path / "a.h5", "a") as file:
        file["raw/f1"].attrs["units"] = "g"
    with pytest.raises(BadInputError, match="is in 'g'"):
        read_record(tmp_path / "a.h5", shear_structure(1))


def test_hdf5_reads_no_other_file(tmp_path):
    import h5py

    (tmp_path / "other").write_bytes(WAVE.tobytes())
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("f1", (40,), float, external=[(tmp_path / "other", 0, 320)])
    with pytest.raises(BadInputError, match="another file"):
        read_record(tmp_path / "a.h5", rate=100)


@pytest.mark.parametrize(("zone", "late"), [(None, 3600), ("Asia/Tokyo", 0)])
def test_parquet_keeps_the_zone_of_its_dates(tmp_path, zone, late):
    import pyarrow

    stamps = pyarrow.array(
        (1000 * (NOON + FAST)).round().astype(int), pyarrow.timestamp("ms", zone)
    )
    write_parquet(tmp_path / "a", {"when": stamps, "f1 (m/s2)": WAVE})
    record = read_record(tmp_path / "a", shear_structure(1, timezone="Europe/Rome"))
    assert_times(record, f1=NOON + FAST - late)


@pytest.mark.parametrize(
    "pattern",
    [
        "24.03.2024 13:00:00.{:02}",
        "24/03/2024 13:00:00.{:02}",
        "3/24/2024 1:00:00.{:02} PM",
        "03/24/24 01:00:00.{:02} pm",
        "24-Mar-2024 13:00:00.{:02}",
        '"Mar 24, 2024 1:00:00.{:02} PM"',
        "2024-03-24 13:00:00:{:02}0",
        "2024/3/24 13:00:00.{:02}",
        "24/03/2024 15:00:00.{:02} GMT+3",
    ],
)
def test_a_date_in_any_unambiguous_order_is_read_in_the_structures_zone(read, pattern):
    record = read("time,ground,f1", map(pattern.format, range(40)), WAVE, WAVE, timezone="CET")
    assert_times(record, f1=NOON + FAST)
    assert record.notes == ()


def test_midnight_settles_the_order_of_day_and_month(read):
    stamps = ["03/04/2024 23:59:59.99", "04/04/2024 00:00:00.00", "04/04/2024 00:00:00.01"]
    record = read("time,ground,f1", stamps, WAVE[:3], WAVE[:3])
    assert record.start == pytest.approx(
        datetime(2024, 4, 4, tzinfo=UTC).timestamp() - 0.01, abs=1e-4
    )
    assert record.notes == (UTC_ASSUMED,)


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        ("04/03/2024 13:00:00.{:02}", "the day or the month"),
        ("24/03/23 13:00:00.{:02}", "the day or the month"),
        ("2024-03-24 13:00:00.{:02} CST", "ISO 8601"),
        ("2024-10-27 02:30:00.{:02}", "came twice in Europe/Rome"),
        ("2024-03-31 02:30:00.{:02}", "never came in Europe/Rome"),
    ],
)
def test_a_time_with_two_readings_or_none_is_refused(read, pattern, cause):
    with pytest.raises(BadInputError, match=cause):
        read("time,ground,f1", map(pattern.format, range(40)), WAVE, WAVE, timezone="Europe/Rome")


@pytest.mark.parametrize("epoch", [25_569, 719_529])
def test_serial_dates_are_local_times(read, epoch):
    days = epoch + (NOON + 3600 + FAST) / 86_400
    assert_times(read("time,ground,f1", days, WAVE, WAVE, timezone="CET"), f1=NOON + FAST)


def test_seconds_of_the_day_are_not_serial_dates(read):
    assert_times(read("time,ground,f1", 45_355.5 + FAST, WAVE, WAVE), f1=45_355.5 + FAST)


def test_a_start_in_a_comment_is_local_unless_it_says(read):
    for start in ("2024-03-24 13:00:00", "24.03.2024 13:00:00", "2024-03-24T12:00:00Z"):
        record = read(f"# Start: {start}\ntime,ground,f1", FAST, WAVE, WAVE, timezone="CET")
        assert_times(record, f1=NOON + FAST)


def test_a_unit_may_stand_in_full_width_brackets(read):
    assert_times(read("時間（ms）,ground（m/s²）,f1【m/s2】", 1000 * FAST, WAVE, WAVE), f1=FAST)
    with pytest.raises(BadInputError, match="is in 'gal'"):
        read("time,ground,f1（gal）", FAST, WAVE, WAVE)


def test_whole_seconds_need_their_true_rate(read):
    time, values = NOON + np.arange(7, 47) / 10, np.arange(40)
    assert_times(read("time,ground,f1", np.floor(time), values, values, rate=10), f1=time)
    for rate in (None, 5, 20):
        with pytest.raises(BadInputError, match="--rate"):
            read("time,ground,f1", np.floor(time), values, values, rate=rate)


def test_a_count_that_equals_a_mark_is_kept(read):
    counts = (-9990 + 20 * WAVE).round()
    counts[20] = -9999
    assert len(read("time,ground,f1", FAST, counts, WAVE).channels["ground"]) == 40


def logged(random):
    """A table's text, the options that read it, and its true samples; None if it has no truth."""
    count, rates = int(random.integers(200, 400)), random.choice([10, 20, 25, 50], 2)
    kind = random.choice(["seconds", "wrap", "restart", "zone", "whole", "serial"])
    zone = ZoneInfo(random.choice(["Europe/Rome", "America/Denver", "Australia/Lord_Howe"]))
    # The moments at which each zone's clocks go back, and forward.
    changes = [1729990800, 1711846800, 1730620800, 1710061200, 1712415600, 1728142200]
    start = random.choice(changes) - int(random.integers(1, 3)) if kind != "seconds" else 0
    fields, truth, headings, columns = {}, {}, [], []
    if kind in ("zone", "whole", "serial"):
        fields = {"timezone": zone.key, "rate": int(rates[0])}
        rates[1] = rates[0] if kind == "whole" else rates[1]
    for name, rate in zip(("ground", "f1"), rates, strict=True):
        time, heading = start + np.arange(count) / rate, "time"
        cells = time
        if kind in ("wrap", "restart"):
            heading, tick, bits = [("millis", 1e3, 16), ("micros", 1e6, 32)][count % 2]
            ticks = 2**bits + (np.arange(count) - 100) * int(tick / rate)
            time, cells = ticks / tick, ticks % 2**bits
            if kind == "restart":
                cells = np.where(np.arange(count) < 100, ticks - 7 * tick, cells + 2 * tick)
        elif kind != "seconds":
            local = [datetime.fromtimestamp(t, zone).replace(tzinfo=None) for t in time]
            form = "%Y-%m-%d %H:%M:%S" if kind == "whole" else "%d.%m.%Y %I:%M:%S.%f %p"
            cells = [f"{stamp:{form}}" for stamp in local]
            if kind == "serial":
                cells = [25_569 + t.replace(tzinfo=UTC).timestamp() / 86_400 for t in local]
        values = random.normal(size=count).round(3)
        marked = random.random(count) < 0.02
        truth[name] = time[~marked], values[~marked]
        headings += [heading, name]
        columns += [cells, np.where(marked, random.choice([-7999, -9999, 9.9e37]), values)]
    rows = [",".join(map(str, row)) for row in zip(*columns, strict=True)]
    if kind == "seconds":
        blocks = np.array_split(np.arange(count), random.choice([1, 2, 7, count]))
        rows = [rows[row] for at in random.permutation(len(blocks)) for row in blocks[at]]
    return "\n".join([",".join(headings), *rows]), fields, None if kind == "restart" else truth


@pytest.mark.parametrize("seed", range(120))
def test_mixed_rates_wraps_zones_and_marks_read_back_and_a_restart_is_refused(
    tmp_path, monkeypatch, seed
):
    text, fields, truth = logged(np.random.default_rng(seed))
    (path := tmp_path / "a.csv").write_text(text)
    structure = shear_structure(1, **fields)
    if seed % 2:  # in blocks of 170 rows, as a long file is
        monkeypatch.setattr("storeywatch.records.tables.table._CELLS_AT_ONCE", 680)
        monkeypatch.setattr("storeywatch.records.tables.table.BLOCK_SAMPLES", 680)

    def in_parts():
        with long_record(path, structure, unreported) as record:
            return record.between(-np.inf, np.inf)

    for reading in (lambda: read_record(path, structure), in_parts):
        if truth is None:
            with pytest.raises(BadInputError, match="clock restarts at sample 101"):
                reading()
            continue
        record = reading()
        for name, (time, values) in truth.items():
            assert_times(record, **{name: time})
            np.testing.assert_array_equal(record.channels[name].values, values)


def test_a_calendar_clock_that_starts_again_in_2000_is_refused(read):
    time = np.r_[NOON + FAST[:20], 946_684_800 + FAST[:20]]
    with pytest.raises(BadInputError, match="clock restarts"):
        read("time,ground,f1", time, WAVE, WAVE)


def test_dated_rows_may_come_in_any_order_across_a_gap(tmp_path):
    stream = io.BytesIO()
    np.savez(stream, time=np.r_[NOON + 900 + FAST, NOON + FAST], f1=np.r_[WAVE, -WAVE])
    (tmp_path / "a.npz").write_bytes(stream.getvalue())
    assert read_record(tmp_path / "a.npz").channels["f1"].values.tolist() == [*-WAVE, *WAVE]
