"""Tables as people save them give the clean file's record, or a message that names the cause."""

import io
from datetime import UTC, datetime, time, timedelta

import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.planar.buildings import shear_structure
from storeywatch.domain.errors import BadInputError
from storeywatch.domain.record import Record, Series
from storeywatch.records import read_record, write_csv

STRUCTURE = shear_structure(1)
GROUND, F1 = [0.125, -0.5, 2.0], [1.5, 1234.5, -3.0]
TIME = [0.0, 0.01, 0.02]
BODY = "0,0.125,1.5\n0.01,-0.5,1234.5\n0.02,2,-3\n"
CLEAN = "time,ground,f1\n" + BODY
NOON = datetime(2024, 3, 4, 12, tzinfo=UTC)


@pytest.fixture
def read(tmp_path):
    def read(text, structure=STRUCTURE, **options):
        path = tmp_path / "record.csv"
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return read_record(path, structure, **options)

    return read


def assert_clean(record, start=0.0):
    assert list(record.channels) == ["ground", "f1"]
    for series, values in zip(record.channels.values(), (GROUND, F1), strict=True):
        np.testing.assert_allclose(series.time - start, TIME, rtol=0, atol=1e-6)
        assert series.values.tolist() == values


def stamped(heading, *times):
    rows = (f"{t},{g},{f}\n" for t, g, f in zip(times, GROUND, F1, strict=True))
    return f"{heading},ground,f1\n" + "".join(rows)


SAME = {
    "byte-order mark": "\ufeff" + CLEAN,
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "aligned by spaces": CLEAN.replace(",", "   ").replace("\n", " \n  "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": 'time,ground,f1\n0,"0,125","1,5"\n"0,01","-0,5","1234,5"\n"0,02",2,-3',
    "commas in headings": "Time, s;ground, m/s2;f1, m/s2\n" + BODY.replace(",", ";"),
    "titles": "Tower A, test 3\n2024-03-04\nRate,100\nGain,1,1\n\n" + CLEAN,
    "Latin-1 title": "Gebäude 3\n".encode("latin-1") + CLEAN.encode(),
    "blank rows": CLEAN.replace("\n", "\n\n,,\n"),
    "case and spaces": " Time , GROUND ,F 1\n" + BODY,
    "bracketed units": "Time [s],ground (m/s²),f1 [m/s^2]\n" + BODY,
    "suffixed units": "time_s,ground_m/s2,f1 / m s-2\n" + BODY,
    "units row": "time,ground,f1\ns,m/s2,m/s/s\n" + BODY,
    "Campbell header": "TOA5,site,CR6\nTIMESTAMP,ground,f1\nTS,m/s2,m/s2\n,Smp,Smp\n" + BODY,
    "numpy header": "# time,ground,f1\n" + BODY,
    "numpy header with spaces": "# time ground f1\n" + BODY.replace(",", " "),
    "pandas index": ",time,ground,f1\n0,0,0.125,1.5\n1,0.01,-0.5,1234.5\n2,0.02,2,-3\n",
    "remarks": 'time,ground,f1,Notes\n0,0.125,1.5,\n0.01,-0.5,1234.5,"a, b."\n0.02,2,-3,ok\n',
    "trailing separators": "time,ground,f1\n" + BODY.replace("\n", ",\n"),
    "newest first": "time,ground,f1\n" + "".join(reversed(BODY.splitlines(keepends=True))),
    "repeated row": CLEAN + "0.01,-0.5,1234.5\n",
    "minus sign": CLEAN.replace("-", "−"),
    "milliseconds": stamped("time (ms)", 0, 10, 20),
    "another word for time": stamped("Zeit [ms]", 0, 10, 20),
    "Arduino millis": stamped("millis", 0, 10, 20),
}


@pytest.mark.parametrize("variant", SAME)
def test_a_variant_gives_the_clean_record(read, variant):
    assert_clean(read(SAME[variant]))


@pytest.mark.parametrize(
    ("heading", "pattern"),
    [
        ("time", "2024-03-04T12:00:00.0{}Z"),
        ("Timestamp", "2024-03-04 17:30:00.0{}+05:30"),
        ("Datum", "2024/03/04 12:00:00.0{}"),
        ("Date,Time", "2024-03-04,12:00:00.0{}"),
        ("time", "1709553600.0{}"),
        ("Unix time (ms)", "17095536000{}0"),
        ("timestamp_ns", "17095536000{}0000000"),
    ],
)
def test_calendar_times_become_unix_seconds(read, heading, pattern):
    assert_clean(read(stamped(heading, *map(pattern.format, range(3)))), NOON.timestamp())


def test_times_of_day_run_on_past_midnight(read):
    assert_clean(read(stamped("time", "23:59:59.99", "00:00:00.00", "00:00:00.01")), 86_399.99)


def test_options_serve_only_where_the_file_does_not_say(read):
    assert_clean(read(stamped("time", 0, 10, 20), time_unit="ms"))
    assert_clean(read(stamped("time (s)", *TIME), time_unit="ms", rate=5))
    untimed = "ground,f1\n0.125,1.5\n-0.5,1234.5\n2,-3\n"
    assert_clean(read(untimed, rate=100))
    assert_clean(read(untimed, shear_structure(1, rate=100)))


def test_missing_cells_are_missing_samples(read):
    record = read("time,ground,f1\n0,,\n0.01,NaN,1\n0.02,2,#N/A\n")
    assert record.channels["ground"].time.tolist() == [0.02]
    assert record.channels["f1"].time.tolist() == [0.01]


def test_a_lone_column_may_have_decimal_commas(read):
    record = read("f1\n0,5\n1,234\n", columns=["f1"], rate=1)
    assert record.channels["f1"].values.tolist() == [0.5, 1.234]


TWO_RUNS = "".join(f"{start + row / 100},{row},1\n" for start in (0, 0.004) for row in range(20))
REFUSED = {
    "": "empty",
    "time,ground,f1\n": "no samples",
    BODY: "column names",
    CLEAN + "0.03,1": "line 5 has 2 cells.*truncated",
    CLEAN.replace(".", ","): "line 2 has 5 cells.*decimal commas",
    CLEAN.replace("1234.5", "oops"): "'f1': line 3 has 'oops'",
    CLEAN.replace("0.125", "oops"): "'ground': line 2 has 'oops'",
    CLEAN.replace("1234.5", "1_234"): "line 3 has '1_234'",
    CLEAN.replace("1234.5", "inf"): "'f1' is inf",
    CLEAN.replace("1234.5", '"1,234.5"'): "thousands",
    CLEAN.replace("1234.5", '"1,234"'): "one decimal mark",
    "time\tground\tf1\n0\t1\t1,234\n0.01\t2\t12\n": "decimals or thousands",
    "time;ground;f1\n0;0,5;1.234\n0,01;2;12\n": "decimals or thousands",
    CLEAN.replace("0.01,", ","): "line 3 has the time ''",
    CLEAN.replace("0.01,", "0,"): "two different values",
    CLEAN + CLEAN: "line 5 has the time 'time'",
    "time,ground,f1\n" + TWO_RUNS: "two runs",
    CLEAN.replace("f1", "f1 (g)"): "in 'g', but channel 'f1' has unit m/s2",
    CLEAN.replace("f1", "f1_mm"): "in 'mm'",
    CLEAN.replace("f1", "f1 (mg)"): "scale 0.00980665",
    CLEAN.replace("f1", "f1 [V]"): "`scale`",
    CLEAN.replace("f1", "f1 (furlongs)"): "if that is not a unit",
    "time,ground,f1\ns,g,g\n" + BODY: "in 'g'",
    CLEAN.replace("f1", "fl"): "lacks 'f1' and has the unknown 'fl'",
    "time,a,b\n" + BODY: "none of the channels",
    "time,f1,f1\n" + BODY: "could be any of",
    "ground,f1\n1,2\n": "no time column",
    stamped("time", 0, 10, 20): "--time-unit",
    stamped("time (days)", *TIME): "not one of s, ms",
    CLEAN.replace("f1", "f1 (cm/s²)").encode("cp1252"): "is in 'cm/s²'",
    stamped("time", 1709553600000, 1709553600010, 1709553600020): "--time-unit",
    stamped("time", *(f"03/04/2024 12:00:0{n}" for n in range(3))): "ISO 8601",
    stamped("time", "2024-03-04T12:00Z", "2024-03-04T12:01", "2024-03-04T12:02"): "offset",
}


@pytest.mark.parametrize(("text", "cause"), REFUSED.items(), ids=range(len(REFUSED)))
def test_an_ambiguous_or_broken_table_names_the_cause(read, text, cause):
    with pytest.raises(BadInputError, match=cause):
        read(text)


def test_a_scale_may_convert_the_stated_unit(read):
    channels = [
        {"name": "ground", "level": 0, "direction": "x", "unit": "g", "scale": -1e-3},
        {"name": "f1", "level": 1, "direction": "x", "unit": "g", "scale": 0.4},
    ]
    assert_clean(read("time,ground (mg),f1 (V)\n" + BODY, shear_structure(1, channels=channels)))


def test_an_absent_channel_is_mentioned(read, caplog):
    assert list(read("time,f1\n0,1\n0.01,2\n").channels) == ["f1"]
    assert "no samples of 'ground'" in caplog.text


def test_named_columns_must_all_be_there_and_may_have_any_unit(read):
    text = "t,Force (kN),stroke_mm\n" + BODY
    assert read(text, None, columns=["stroke", "force"]).channels["stroke"].values.tolist() == F1
    with pytest.raises(BadInputError, match="no column 'load'"):
        read(text, None, columns=["load"])


def test_a_fault_far_down_a_long_table_is_found_on_its_line(read):
    rows = [f"{row / 100};1,5;2,5" for row in range(40_000)]
    rows[39_000] = "390;1,5;2.500"
    with pytest.raises(BadInputError, match=r"line 39002 has '2\.500'"):
        read("time;ground;f1\n" + "\n".join(rows))


@pytest.mark.parametrize(
    ("times", "start"),
    [
        (TIME, 0),
        ([NOON.replace(tzinfo=None) + timedelta(seconds=t) for t in TIME], NOON.timestamp()),
        ([time(0, 0, 1, int(1e6 * t)) for t in TIME], 1),
    ],
)
def test_a_workbook_gives_the_clean_record(tmp_path, times, start):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    book.create_sheet("Empty")
    sheet = book.create_sheet("Data")
    for row in [[], [None, "Tower A"], [], [None, "Time", "Ground (m/s²)", "F1"]]:
        sheet.append(row)
    for row in zip(times, GROUND, F1, strict=True):
        sheet.append([None, *row])
    book.save(tmp_path / "record.xlsx")
    assert_clean(read_record(tmp_path / "record.xlsx", STRUCTURE), start)


samples = st.dictionaries(st.integers(0, 40), st.floats(-1e30, 1e30), min_size=1, max_size=8)
names = st.sampled_from(["f1", "=cmd()", "-x", 'a "b", c', "é 1", "nan", "101", "g", "t", "a;b"])


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.dictionaries(names, samples, min_size=1, max_size=4))
def test_what_is_written_reads_back_exactly(tmp_path_factory, channels):
    record = Record(
        {
            name: Series(1.7e9 + np.array(sorted(at)) / 120, np.array([at[n] for n in sorted(at)]))
            for name, at in channels.items()
        }
    )
    stream = io.StringIO()
    write_csv(record, stream)
    assert ",=" not in stream.getvalue()
    path = tmp_path_factory.getbasetemp() / "written.csv"
    path.write_text(stream.getvalue(), "utf-8")
    again = read_record(path, columns=list(channels))
    for name, series in record.channels.items():
        assert again.channels[name].time.tolist() == series.time.tolist()
        assert again.channels[name].values.tolist() == series.values.tolist()


pieces = st.sampled_from(
    [*',,,;\t \n\n\n"#-.()', "time", "f1", "ground", "1", "0.5", "12:00:00", "g"]
)


@settings(derandomize=True, max_examples=500, deadline=None)
@given(st.sampled_from(["", "time,f1\n", "f1\n", CLEAN]), st.lists(pieces, max_size=25))
def test_any_text_gives_an_ordered_record_or_our_error(tmp_path_factory, start, rest):
    path = tmp_path_factory.getbasetemp() / "scrambled.csv"
    path.write_text(start + "".join(rest))
    try:
        record = read_record(path, STRUCTURE, rate=100)
    except BadInputError:
        return
    for series in record.channels.values():
        assert np.isfinite(series.values).all()
        assert (np.diff(series.time) > 0).all()
