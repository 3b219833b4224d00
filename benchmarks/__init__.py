"""Each module prints its figures beside their targets: `python -m benchmarks.NAME`."""

import os
from pathlib import Path

DATA = Path(os.environ.get("STOREYWATCH_DATA", Path(__file__).parents[2] / "shared" / "data"))
