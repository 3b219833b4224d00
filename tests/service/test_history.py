"""The history through the running service."""

import numpy as np
import pytest

from benchmarks.history import AIR, as_csv, decaying, simulated
from benchmarks.planar.buildings import shaken, shear_structure
from benchmarks.service.harness import frames_of, wait_for
from storeywatch.domain.frames import Frame
from storeywatch.domain.structure import Structure
from storeywatch.records.history_table import read_history
from storeywatch_models.history.cells import DAY

START = 1_700_000_010.0
SLOW = [
    {"name": "air", "unit": "degC"},
    {"name": "=gap", "quantity": "crack", "unit": "mm", "limit": [None, 2]},
]


def roof_only(id):
    fields = shear_structure(id=id, name="<b>Tower</b>").model_dump()
    return Structure.model_validate(fields | {"channels": [fields["channels"][-1], *SLOW]})


def wind(loss, start, seconds):
    forces = np.random.default_rng(int(start)).normal(0, 1.0, (50 * seconds, 3))
    record = shaken([loss] * 3, np.zeros(len(forces)), 50.0, 0.02, start=start, forces=forces)
    return frames_of(record.without(["ground", "f1", "f2"]), 30)


def test_a_sudden_shared_loss_pages_from_a_roof_sensor_and_enters_the_history(service):
    service.add(roof_only("sudden"))
    for loss, start in ((0.0, START), (0.08, START + 600)):
        assert not service.alerts("sudden", "damage")
        for frame in wind(loss, start, 600 - 210 * bool(loss)):
            service.send("sudden", [frame])
            if frame.time[0] >= START + 90:
                service.assessed("sudden", frame.time[0])
    [alert] = wait_for(lambda: service.alerts("sudden", "damage"))
    assert "suddenly lost" in alert["summary"]
    time = START + 990 + np.arange(2.0)
    service.send("sudden", [Frame(time, ("=gap",), np.array([[2.5, 2.5]]))])
    wait_for(lambda: service.alerts("sudden", "limit"))
    lines = service.http.get("/v1/structures/sudden/history.csv").text.splitlines()
    assert lines[0].startswith("time,f1 (Hz),")
    assert (
        dict(zip(lines[0].split(","), lines[-1].split(","), strict=True))["'=gap (m)"] == "0.0025"
    )
    report = service.http.get("/v1/structures/sudden/reports/2023-11").text
    assert "called for an engineer" in report
    assert "2.5 to 2.5 mm" in report
    assert "<b>" not in report


def test_an_imported_history_is_judged_and_exported_as_trend_reads_it(service, tmp_path):
    service.add(roof_only("imported"))
    table = simulated(3, 1.5, thermometer=True, every=6)
    table = decaying(table, table.time[0] + 400 * DAY)
    path = "/v1/structures/imported/history.csv"
    for _ in range(2):
        assert service.http.put(path, content=as_csv(table)).json()["rows"] == len(table)
    [alert] = wait_for(lambda: service.alerts("imported", "trend"))
    assert "a year" in alert["summary"]
    assert service.get("imported", "/trend")["weather"] == [AIR]

    for bad in (b"", b"time,f1\n5,2\n6,2\n", b"time,f1 (Hz)\n2090-01-01,2\n", bytes(range(256))):
        assert service.http.put(path, content=bad).status_code == 422
    (tmp_path / "history.csv").write_bytes(service.http.get(path).content)
    exported, weather = read_history(tmp_path / "history.csv")
    assert weather == [AIR]
    assert exported.time == pytest.approx(table.time, abs=1800)
    np.testing.assert_allclose(exported.matrix(table.columns), table.matrix(table.columns), 1e-5)


@pytest.mark.parametrize(("month", "status"), [("2001-02", 200), ("2999-01", 404), ("x", 422)])
def test_a_month_with_no_data_is_not_called_quiet(service, month, status):
    service.add(roof_only("empty"))
    reply = service.http.get(f"/v1/structures/empty/reports/{month}")
    assert reply.status_code == status
    assert ("was not watched" in reply.text) == (status == 200)
