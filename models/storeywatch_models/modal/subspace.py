"""Modes and their errors from the response alone: covariance-driven subspace identification.

The channels' lagged covariances give a state-space model, weighted by canonical variates. Its
poles hold the building's modes, and also whatever colours the excitation: wind, soil, machines.
The spectrum is taken band by band, each moved down to zero frequency, so that a small model
serves each band and slow drift reaches none.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from storeywatch_models.modal.bands import band_by_band, band_edges
from storeywatch_models.modal.modes import Mode
from storeywatch_models.modal.realisation import Band, beyond_chance, modes_of, realise
from storeywatch_models.modal.tones import steady_tones, without_tones
from storeywatch_models.signals.arrays import FloatArray
from storeywatch_models.signals.tapers import tukey
from storeywatch_models.signals.vibration import Vibration

SingleArray = NDArray[np.float32]

_SAMPLES_A_SHIFT = 24
"""A band's sampling rate over its lowest frequency: it reaches from 1 to 13 times that."""
_CORE_TOP, _RATIO = 10.4, 6.0
"""Modes are taken from a band's core alone, as its square edges bend those beside them."""
_HEADROOM = 1.6
"""Times a mode's frequency: a top from which the edge no longer bends it."""
FEWEST_CYCLES = 10
"""Of a mode, in the record."""
SLOW = 8.0
"""Hz. Half a minute tells a machine's tone from a mode above this. Below, it takes longer."""

_USUAL_LAGS = 16
_FEWEST_LAGS = 4
_FEWEST_ROWS, _MOST_ROWS = 48, 144
"""Of the Hankel matrix, whose cost grows with their cube. A band holds up to a dozen modes."""
_FEWEST_COMPONENTS, _MOST_COMPONENTS = 3, 12
"""Principal components of the channels that the state is estimated from."""
_USUAL_CHANCE, _MOST_CHANCE = 0.65, 0.92
"""Chance correlations: rows are cut to stay under the first; past the second, nothing counts."""
_WIDTH = 48
"""Columns from which a product of matrices runs at full speed."""


@dataclass(frozen=True)
class Covariances:
    """One band of a span. Those of several spans add up."""

    shift: float
    """Hz, by which the band was moved down."""
    lagged: SingleArray
    """Σ y(t + lag) y(t)ᵀ, (lag, channel, channel), of channels divided by their `size`."""
    size: FloatArray
    """(channel,): the RMS, in SI."""
    count: int
    powers: SingleArray
    """(stretch, channel): Σ y² over each short stretch, on the scale of `lagged`."""

    @classmethod
    def of(cls, samples: FloatArray, rate: float, top: float) -> Self:
        """Of detrended `samples`, (channel, time), in the band whose core reaches `top` Hz."""
        # Rounded, or the slightest wander of the rate would give two spans different bands.
        cycle = fft.prev_fast_len(round(float(f"{rate:.3g}") * _CORE_TOP / top), real=True)
        cycle = max(cycle, _SAMPLES_A_SHIFT + 2)
        moved = _moved_down(samples, cycle)
        powers = np.add.reduceat(moved**2, np.arange(0, moved.shape[1], 2 * _SAMPLES_A_SHIFT), 1).T
        size = np.sqrt(powers.sum(axis=0, dtype=float) / moved.shape[1])
        scales = np.nan_to_num(1 / np.where(size > 0, size, np.inf)).astype(np.float32)
        # As many as the longest sum uses. One that affords fewer components takes no more lags.
        components = min(_MOST_COMPONENTS, len(size))
        lags = min(_most_lags(components), _MOST_ROWS // components)
        lagged = _lagged(moved * scales[:, None], 2 * lags + 1)
        return cls(rate / cycle, lagged, size, moved.shape[1], powers * scales**2)


def edges_between(lowest: float, highest: float, rate: float) -> list[float]:
    """Hz, of the bands' cores. One edge lies at `SLOW`, if modes are sought on both sides."""
    highest = min(highest, rate / (_SAMPLES_A_SHIFT + 2) * _CORE_TOP)
    parts = [(lowest, min(highest, SLOW)), (max(lowest, SLOW), highest)]
    edges = [edge for low, high in parts if low < high for edge in band_edges(low, high, _RATIO)]
    return sorted(set(edges))


def top_for(low: float, high: float) -> float:
    """Hz: the top of the core to take the modes between two edges from.

    Near the top, frequencies read up to 0.5% low, and a mode that crossed an edge would jump by as
    much. So a slow band that has room to spare is moved up.
    """
    return max(high, min(_HEADROOM * high, (_RATIO + 1) * low, SLOW))


def ambient_modes(spans: Sequence[Vibration], lowest: float, highest: float) -> list[Mode]:
    """The lightly damped modes from `lowest` to `highest` Hz, ascending.

    The spans share their channels, and nothing is assumed of the time between them.
    """
    lowest = max(lowest, FEWEST_CYCLES / sum(span.duration for span in spans))
    detrended, rate = [span.detrended() for span in spans], spans[0].rate

    def identify(low: float, high: float) -> list[Mode]:
        parts = [Covariances.of(one, rate, top_for(low, high)) for one in detrended]
        return modes_in(parts, spans[0])

    return band_by_band(identify, edges_between(lowest, highest, rate))


def modes_in(parts: Sequence[Covariances], layout: Vibration) -> list[Mode]:
    """The modes of a sum of spans in one band."""
    length = sum(part.count for part in parts)
    size = np.sqrt(sum(part.count * part.size**2 for part in parts) / length)
    if not (size.all() and np.isfinite(size).all()):
        return []
    # The number of steady samples that these are worth: a burst outweighs the rest.
    power = np.concatenate([part.powers @ (part.size / size) ** 2 for part in parts])
    count = float(min(length, 2 * _SAMPLES_A_SHIFT * power.sum() ** 2 / (power @ power)))
    affordable = count / beyond_chance(min(len(size), _MOST_COMPONENTS)) ** 2
    rows = min(affordable * _USUAL_CHANCE**2, _MOST_ROWS)
    components = np.clip(rows / (1.5 * _FEWEST_LAGS), _FEWEST_COMPONENTS, _MOST_COMPONENTS)
    components = min(int(components), len(size))
    lags = int(max(min(_most_lags(components), rows / components), _FEWEST_LAGS))
    if lags * components > affordable * _MOST_CHANCE**2:
        return []
    sizes = np.array([part.size for part in parts]) / size
    scales = sizes[:, :, None] * sizes[:, None] / length
    lagged = np.array([part.lagged[: 2 * lags + 1] for part in parts])
    covariances = np.einsum("pij,plij->lij", scales, lagged.astype(float))
    shift = sum(part.count * part.shift for part in parts) / length
    band = Band(_SAMPLES_A_SHIFT * shift, shift, count, size)
    return modes_of(realise(covariances, components, count), band, layout)


def _most_lags(components: int) -> int:
    return max(_USUAL_LAGS, _FEWEST_ROWS // components)


def _moved_down(samples: FloatArray, cycle: int) -> SingleArray:
    """(channel, time): the band whose lowest frequency takes `cycle` samples, less its tones."""
    length = samples.shape[1]
    tapered = min(0.25, 2 * cycle / length)
    shift = fft.next_fast_len(-(-length // cycle), real=True)
    windowed = np.zeros((len(samples), shift * cycle), np.float32)
    np.multiply(samples, tukey(length, tapered), out=windowed[:, :length], casting="same_kind")
    padded = shift * _SAMPLES_A_SHIFT
    lines = fft.rfft(windowed, norm="forward")[:, shift : shift + padded // 2 + 1]
    kept = -(-length * _SAMPLES_A_SHIFT // cycle)
    moved: SingleArray = fft.irfft(lines, padded, norm="forward")[:, :kept]
    if len(tones := steady_tones(lines, shift)):
        moved[:] = without_tones(moved.astype(float), tukey(kept, tapered), tones / padded)
    return moved


def _lagged(samples: SingleArray, lags: int) -> SingleArray:
    """Σ y(t + lag) y(t)ᵀ, (lag, channel, channel), of `samples`, (channel, time).

    Successive samples are laid side by side, since a few wide products are quicker than many thin.
    """
    channels, length = samples.shape
    side = -(-_WIDTH // channels)
    count, shifts = -(-length // side), (lags + side - 2) // side + 1
    rows = np.zeros((count + shifts, side * channels), np.float32)
    rows.reshape(-1, channels)[:length] = samples.T
    products = np.array([rows[shift : shift + count].T @ rows[:count] for shift in range(shifts)])
    places, later = np.arange(side), np.arange(lags)[:, None]
    by_time = products.reshape(shifts * side, channels, side, channels)
    return np.asarray(by_time[later + places, :, places].sum(axis=1))
