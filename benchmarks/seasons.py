"""Two years through the service, in short records of ten storeys whose modes follow `consoli`.

Each season commissions a building that stays healthy, and one that decays in its second year.

    python -m benchmarks.seasons [DAYS_BETWEEN_RECORDS]
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
from scipy import linalg, signal

from benchmarks import DATA
from benchmarks.service.harness import Service, frames_of, wait_for
from storeywatch.assessment.assess import assess
from storeywatch.commissioning.commission import commission
from storeywatch.domain.record import Record
from storeywatch.domain.structure import Structure
from storeywatch.records.history_table import read_history
from storeywatch_models.history.cells import DAY, YEAR

RATE, STOREYS, LEVELS = 50.0, 10, (2, 4, 6, 8, 10)
_FOLLOWED = ["f1 (Hz)", "f4 (Hz)", "f5 (Hz)", "f3 (Hz)"] + ["f4 (Hz)"] * 6


def structure(id):
    channels = [{"name": f"f{n}", "level": n, "direction": "x", "unit": "m/s2"} for n in LEVELS]
    storeys, monitor = [{"height": 3.2}] * STOREYS, {"every": 120, "window": 120, "silence": 86_400}
    return Structure(id=id, storeys=storeys, channels=channels, monitor=monitor)


def wind(time, seconds, ratios=1.0, losses=0.0):
    """`ratios`, (mode,), multiply the frequencies; `losses`, (storey,), are shares of stiffness."""
    rng, drift = np.random.default_rng(int(time)), np.eye(STOREYS) - np.eye(STOREYS, k=-1)
    springs = 3000.0 * np.linspace(1, 0.7, STOREYS) * (1 - losses)
    squares, shapes = linalg.eigh(drift.T * springs @ drift)
    rows, modal = int(seconds * RATE), []
    for omega in np.sqrt(squares) * ratios:
        pole = np.exp(omega / RATE * (-0.015 + 1j))
        modal.append(
            signal.lfilter([1, -2, 1], np.poly([pole, pole.conj()]), rng.normal(size=rows))
        )
    floors = 2e-4 * shapes @ modal + rng.normal(0, 2e-5, (STOREYS, rows))
    columns = {f"f{level}": floors[level - 1] for level in LEVELS}
    return Record.from_columns(time + np.arange(rows) / RATE, columns)


class Weather:
    """The palace's daily medians, against their mean. Its first year repeats where it has ended."""

    def __init__(self):
        self.daily = read_history(DATA / "consoli" / "frequencies.csv")[0].medians(DAY)
        self.start = float(self.daily.time[0])

    def __call__(self, time):
        days, ratios = self.daily.time, []
        while time > days[-1]:
            time -= YEAR
        for column in self.daily.matrix(_FOLLOWED).T:
            seen = ~np.isnan(column)
            ratios.append(np.interp(time, days[seen], column[seen]) / column[seen].mean())
        return np.array(ratios)


def follow(service, id, baseline, weather, start, every, monthly):
    """Each record's verdict and true loss, and whether a `trend` alert was firing after it."""
    service.add(structure(id), baseline)
    found = []
    for time in (start + np.arange(every, 2 * YEAR, every)) // 120 * 120:
        loss = monthly * 12 * max(time - start - YEAR, 0) / YEAR
        service.send(id, frames_of(wind(time, 366, weather(time), loss), 366))
        verdict = service.assessed(id, time + 360)["verdict"]
        wait_for(lambda time=time: (service.get(id, "/trend")["end"] or 0) >= time - 1800)
        warned = any(alert["state"] == "firing" for alert in service.alerts(id, "trend"))
        found.append((verdict, loss, warned))
    return found


def main(days):
    weather = Weather()
    with tempfile.TemporaryDirectory() as folder, Service(Path(folder)) as service:
        for season, name in enumerate(("july", "october", "january", "april")):
            start = weather.start + (5 + 91 * season) * DAY
            baseline = commission(structure(name), [wind(start, 1200, weather(start))])
            healthy = follow(service, name, baseline, weather, start, days * DAY, 0.0)
            kinds = Counter(alert["kind"] for alert in service.alerts(name))
            offered = bool(service.get(name, "/baselines")["offered"])
            print(name, dict(Counter(one[0] for one in healthy)), dict(kinds), f"{offered=}")
            damaged = [
                assess(
                    structure(name), baseline, wind(t, 600, weather(t), 0.3 * np.eye(STOREYS)[s])
                )
                for t in start + YEAR * np.arange(1, 5) / 4
                for s in (1, 4, 7)
            ]
            print("  30% in one storey:", dict(Counter(one.verdict for one in damaged)))
            decay = follow(service, f"{name}-decay", baseline, weather, start, days * DAY, 0.01)
            last = max(at for at, (_, _, warned) in enumerate(decay) if not warned)
            after = Counter(verdict for verdict, _, _ in decay[last + 2 :])
            since = f"{decay[last + 1][1]:.1%}" if decay[last + 1 :] else "never"
            print(f"  decay: warned for good from {since}; then {dict(after)}", flush=True)


if __name__ == "__main__":
    main(float(sys.argv[1]) if sys.argv[1:] else 14)
