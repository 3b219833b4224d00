"""Windows for spectra. A stream asks for the same few again and again."""

from functools import lru_cache

import numpy as np
from scipy import signal

from storeywatch_models.signals.arrays import FloatArray


@lru_cache(maxsize=16)
def tukey(count: int, share: float) -> FloatArray:
    """(count,), with that `share` of it in its two soft ends. Read-only."""
    taper = np.asarray(signal.windows.tukey(count, share))
    taper.flags.writeable = False
    return taper
