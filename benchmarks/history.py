"""Steps and drifts on `consoli`, and on simulated buildings of other climates, noise and sampling.

python -m benchmarks.history [BUILDINGS]
"""

import sys

import numpy as np
from scipy import signal

from benchmarks import DATA
from storeywatch.history.table import Table
from storeywatch.history.trend import first_judged, judge
from storeywatch.records.history_table import read_history
from storeywatch_models.history.cells import DAY, YEAR

START = 1_600_000_000.0
AIR = "air (degC)"


def _smoothed(values, hours):
    kept = np.exp(-0.5 / hours)
    return signal.lfilter([1 - kept], [1, -kept], values - values[0]) + values[0]


def _red(rng, rows, days):
    """Unit variance, with heavy tails."""
    kept = np.exp(-1 / (48 * days))
    shocks = rng.standard_t(4, rows) / np.sqrt(2) * np.sqrt(1 - kept**2)
    return signal.lfilter([1], [1, -kept], shocks)


def simulated(seed, years=2.5, thermometer=None, every=None):
    """A healthy building with random seasons, thermal lag, frost, noise, sampling and gaps."""
    rng = np.random.default_rng(seed)
    time = START + rng.uniform(0, YEAR) + 1800 * np.arange(int(years * YEAR / 1800))
    rows, year = len(time), 2 * np.pi * time / YEAR
    air = rng.uniform(6, 18) - rng.uniform(5, 13) * np.cos(year) + 0.7 * _red(rng, rows, 200)
    air += (3 + np.cos(year)) * _smoothed(_red(rng, rows, rng.uniform(2, 6)), 6)
    air += (4 - 1.5 * np.cos(year)) * np.sin(2 * np.pi * time / DAY) * (1 + _red(rng, rows, 1) / 3)
    damp, busy = _red(rng, rows, 15), (time // DAY % 7 < 5) & (time % DAY > DAY / 2)
    slope = rng.choice([-1, -1, 1]) * rng.uniform(0.0004, 0.002)
    frost, noise = rng.choice([0, 0, 0.003]), rng.uniform(0.001, 0.006)
    lag, columns = rng.uniform(2, 48), {}
    for number in range(1, rng.integers(2, 7)):
        body = _smoothed(air, lag * rng.uniform(0.5, 1.5))
        change = slope * rng.uniform(0.6, 1.5) * (body - 12) - frost * body.clip(max=0)
        change += rng.uniform(0, 0.002) * damp + 0.0007 * _red(rng, rows, 5)
        change += noise * rng.standard_t(5, rows) - rng.uniform(0, 0.002) * busy
        change += (rng.random(rows) < 0.005) * rng.normal(0, 0.05, rows)  # mistracked
        found = rng.random(rows) > rng.uniform(0, 0.35)
        columns[f"f{number} (Hz)"] = np.where(found, 1.3 * number * np.exp(change), np.nan)
    if rng.random() < 0.5 if thermometer is None else thermometer:
        columns[AIR] = air + rng.normal(0, 0.3, rows)
    kept = np.arange(rows) % (every or rng.choice([1, 1, 2, 6])) == 0
    for first in rng.uniform(time[0] + 20 * DAY, time[-1], int(4 * years)):
        kept &= (time < first) | (time > first + rng.exponential(3 * DAY))
    return Table(time, columns).rows(kept)


def as_csv(table):
    rows = np.column_stack([table.time, table.matrix(table.columns)]).tolist()
    lines = [["time", *table.columns], *(map(repr, row) for row in rows)]
    return "\n".join(map(",".join, lines)).replace("nan", "")


def softened(table, factor, modes=None):
    """`factor`, (row,), multiplies the frequencies of `modes`, or of all."""
    chosen = [f"{name} (Hz)" for name in modes or table.modes]
    return Table(
        table.time, {h: v * factor if h in chosen else v for h, v in table.columns.items()}
    )


def stepped(table, time, size, modes=None):
    return softened(table, 1 - size * (table.time >= time), modes)


def decaying(table, time, monthly=0.01):
    return softened(table, np.sqrt(1 - monthly * 12 * (table.time - time).clip(0) / YEAR))


def changes(table, days=None):
    """What is found after learning for that many days, or for as few as the service does."""
    until = table.time[0] + days * DAY if days else first_judged(table)
    return judge(table, [AIR] if AIR in table.columns else [], until)[0].changes


def delay(table, days, time, within=200):
    """Days from `time` until a change is found; inf if none is."""
    found = changes(table.between(0, time + within * DAY), days)
    return min(((one.found - time) / DAY for one in found if one.found >= time), default=np.inf)


def _in_a_run(table, day):
    """The first row from that day on that has two days of rows after it."""
    time = table.time
    steady = (
        time.searchsorted(time + 2 * DAY) - np.arange(len(time)) > 1.9 * DAY / np.diff(time).min()
    )
    return time[np.argmax(steady & (time >= time[0] + day * DAY))]


def _row(label, delays, target):
    met = np.mean(np.array(delays) <= target)
    print(
        f"{label}: median {np.median(delays):.1f} d, {met:.0%} of {len(delays)} within {target} d"
    )


def main(buildings):
    table, _ = read_history(DATA / "consoli" / "frequencies.csv")
    print(f"consoli, healthy: {len(changes(table, 365))} changes")
    times = table.time[0] + DAY * np.arange(367.3, 498, 8.7)
    _row("  1.5% in f1", [delay(stepped(table, t, 0.015, ["f1"]), 365, t, 9) for t in times], 3)
    _row("  3% in all", [delay(stepped(table, t, 0.03), 365, t, 9) for t in times], 2)
    _row("  1% a month", [delay(decaying(table, t), 365, t) for t in times[:2]], 120)
    for thermometer in (True, False):
        tables = [simulated(2 * n + thermometer, 2.5, thermometer) for n in range(buildings)]
        print("simulated,", "with a thermometer" if thermometer else "with none")
        for days, years in ((365, 1.5), (14, 2.46)):
            false = [change.kind for one in tables for change in changes(one, days)]
            print(f"  healthy, learning {days} d: {false} in {years * buildings:.0f} years")
        for label, days, first, target, plant in (
            ("2% in all, learning 14 d", 14, 16, 2, lambda x, t: stepped(x, t, 0.02)),
            ("1.5% in f1", 365, 370, 3, lambda x, t: stepped(x, t, 0.015, ["f1"])),
            ("3% in all", 365, 370, 2, lambda x, t: stepped(x, t, 0.03)),
            ("1% a month", 365, 370, 120, decaying),
        ):
            spread = np.linspace(0, 0.8 * days + 30, buildings)
            pairs = [(x, _in_a_run(x, first + d)) for x, d in zip(tables, spread, strict=True)]
            _row(f"  {label}", [delay(plant(x, t), days, t, 2 * target) for x, t in pairs], target)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 20)
