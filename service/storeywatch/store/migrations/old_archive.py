"""Each record in the archive was one NumPy file: `names`, then `time<i>` and `values<i>`.

An archive may be large, so these are converted in the background, and read until then.
"""

from pathlib import Path

import numpy as np

from storeywatch.domain.record import Record, Series

SUFFIX = ".npz"


def read(path: Path) -> Record:
    with np.load(path) as file:
        names = enumerate(file["names"])
        return Record({str(x): Series(file[f"time{at}"], file[f"values{at}"]) for at, x in names})
