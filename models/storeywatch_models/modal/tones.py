"""Takes the steady tones of machines out of a response, before they pull a mode towards them."""

import numpy as np
from scipy import fft, signal

from storeywatch_models.signals.arrays import FloatArray

_FEWEST_CYCLES = 300
"""With fewer in the record, a mode with 0.3% of damping is as sharp as a tone."""
_PROMINENCE = 60.0
"""Of a tone's power over the mean beside it, on both sides."""
_BESIDE = np.arange(3, 9)
"""Bins from a peak: just clear of a Hann window's main lobe."""
_MOST_TONES = 16


def without_tones(samples: FloatArray, envelope: FloatArray, shift: float) -> FloatArray:
    """`samples`, (time, channel), which were tapered by `envelope`, (time,), less their tones.

    The samples' spectrum has been moved down by `shift` cycles in their length.
    """
    count = len(samples)
    if count / 2 + shift < _FEWEST_CYCLES:
        return samples
    size = np.maximum(samples.std(axis=0), np.finfo(float).tiny)
    windowed = samples / size * signal.windows.hann(count, sym=False)[:, None]
    power = np.sum(np.abs(fft.rfft(windowed, axis=0)) ** 2, axis=1)
    peaks = signal.find_peaks(power[: -_BESIDE[-1]])[0]
    peaks = peaks[peaks >= max(_FEWEST_CYCLES - shift, _BESIDE[-1])]
    beside = np.maximum(*(power[peaks[:, None] + side * _BESIDE].mean(axis=1) for side in (1, -1)))
    peaks = peaks[power[peaks] > _PROMINENCE * beside]
    peaks = peaks[np.argsort(power[peaks])[-_MOST_TONES:]]
    if not len(peaks):
        return samples
    below, at, above = (np.sqrt(power[peaks + step]) for step in (-1, 0, 1))
    cycles = peaks + 2 * (above - below) / (below + 2 * at + above)  # exact for a Hann window
    time = np.arange(count)[:, None] / count
    waves = np.hstack([np.cos(2 * np.pi * cycles * time), np.sin(2 * np.pi * cycles * time)])
    # The ramps absorb what is left of the error in frequency, and a slow drift of speed.
    waves = np.hstack([waves, waves * time]) * envelope[:, None]
    return np.asarray(samples - waves @ np.linalg.solve(waves.T @ waves, waves.T @ samples))
