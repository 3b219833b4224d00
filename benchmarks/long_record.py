"""The memory that `storeywatch assess` takes for long records, against that for 36 minutes.

Run as `python -m benchmarks.long_record [HOURS...]`. Each record is wind on four storeys: five
channels at 100 Hz, as CSV. A day takes 450 MB on disk, and 700 MB more while it is assessed.
"""

import io
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.planar.buildings import shaken, shear_structure

RATE = 100
REFERENCE_HOURS = 0.6
_STOREYS = 4


def wind_rows():
    """Those of 36 minutes, without their times. A longer record repeats them."""
    count = round(REFERENCE_HOURS * 3600 * RATE)
    random = np.random.default_rng(0)
    ground, forces = 1e-5 * random.normal(size=count), random.normal(size=(count, _STOREYS))
    record = shaken([0] * _STOREYS, ground, RATE, noise=0.02, forces=forces)
    text = io.StringIO()
    np.savetxt(text, np.transpose([s.values for s in record.channels.values()]), "%.4g", ",")
    return list(record.channels), text.getvalue().splitlines()


def write_record(path, hours, names, rows):
    with path.open("w") as file:
        file.write(",".join(["time", *names]) + "\n")
        numbers = range(round(hours * 3600 * RATE))
        file.writelines(f"{n / RATE:.2f},{rows[n % len(rows)]}\n" for n in numbers)


def assess(structure, record):
    """The verdict, the peak memory in MB and the CPU seconds of the command."""
    command = [sys.executable, "-m", "storeywatch", "assess", structure, record, "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        output = process.stdout.read()
        *_, usage = os.wait4(process.pid, 0)
    return json.loads(output)["verdict"], usage.ru_maxrss / 1000, usage.ru_utime + usage.ru_stime


def main(*hours):
    names, rows = wind_rows()
    with tempfile.TemporaryDirectory() as folder:
        structure, record = Path(folder, "tower.json"), Path(folder, "record.csv")
        structure.write_text(shear_structure(_STOREYS).model_dump_json())
        write_record(record, REFERENCE_HOURS, names, rows)
        assess(structure, record)  # compiles the kernels, which takes memory of its own
        reference = None
        for length in (REFERENCE_HOURS, *(hours or (6, 24))):
            write_record(record, length, names, rows)
            verdict, memory, seconds = assess(structure, record)
            reference = reference or memory
            print(
                f"{length:4g} h: {memory:4.0f} MB, {memory / reference:.2f} times that of "
                f"36 minutes; {seconds:.0f} s of CPU; {verdict}",
                flush=True,
            )


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
