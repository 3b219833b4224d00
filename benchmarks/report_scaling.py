"""CPU time of `storeywatch report` on 60 storeys against 6, with one channel a level or three.

python -m benchmarks.report_scaling
"""

import io
import time
from contextlib import redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import DATA
from benchmarks.planar.buildings import MASS, STIFFNESS, shaken
from benchmarks.planar.earthquakes import NOISE, RATE, recorded
from storeywatch.cli.report import report
from storeywatch.domain.record import Record
from storeywatch.domain.structure import Structure
from storeywatch.records import write_csv

PLAN = (30.0, 20.0)
LINES = [("x", "x", (15, 10)), ("w", "y", (0, 10)), ("e", "y", (30, 10))]
"""The prefix of each line's channels, their direction and their position."""
MOTIONS = {"x": "elcentro_1940", "y": "northridge_1994"}
QUIET = 30
"""s either side of the ground motion."""


def write_case(folder, storeys, lines):
    """The structure, which is its own baseline, and a record of 0.1 g. Returns their paths."""
    rng, channels, columns = np.random.default_rng(0), [], {}
    stiffness = {
        direction: STIFFNESS * (1.0 if direction == "x" else 0.7) for _, direction, _ in lines
    }
    for prefix, direction, position in lines:
        ground = np.pad(np.resize(recorded(DATA, MOTIONS[direction], 0.1), 30 * RATE), QUIET * RATE)
        motion = shaken([1 - stiffness[direction] / STIFFNESS] * storeys, ground, RATE)
        for level, series in enumerate(motion.channels.values()):
            place = {"level": level, "direction": direction, "position": position}
            channels.append({"name": f"{prefix}{level}", "unit": "m/s2", **place})
            columns[f"{prefix}{level}"] = series.values + NOISE * rng.standard_normal(len(ground))
    storey = {"height": 3.0, "mass": MASS, "stiffness": stiffness}
    structure = Structure(id="tower", plan=PLAN, storeys=[storey] * storeys, channels=channels)
    paths = folder / "tower.json", folder / "record.csv"
    paths[0].write_text(structure.model_dump_json())
    with paths[1].open("w", encoding="utf-8") as stream:
        write_csv(Record.from_columns(np.arange(len(ground)) / RATE, columns), stream)
    return paths


def cpu_seconds(storeys, lines):
    """From reading the files to writing the page, and the verdict that was printed."""
    with TemporaryDirectory() as folder, redirect_stdout(io.StringIO()) as printed:
        paths, began = write_case(Path(folder), storeys, lines), time.process_time()
        report(*paths, out=Path(folder) / "report.html")
        return time.process_time() - began, printed.getvalue().splitlines()[0]


def main():
    cpu_seconds(2, LINES[:1])  # The imports are not counted.
    for lines in (LINES[:1], LINES):
        # The short runs lie either side of the long one, since a machine's speed wanders.
        runs = [cpu_seconds(storeys, lines) for storeys in (6, 6, 60, 6, 6)]
        high, high_verdict = runs.pop(2)
        low, low_verdict = np.mean([seconds for seconds, _ in runs]), runs[0][1]
        print(
            f"{len(lines)} a level: 6 storeys {low:.1f} s ({low_verdict}), "
            f"60 storeys {high:.1f} s ({high_verdict}): {high / low:.1f} times (target 12)",
            flush=True,
        )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
