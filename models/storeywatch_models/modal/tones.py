"""Takes the tones of machines out of a response, before they pass for modes or pull at them.

A steady tone is sharper than any mode. One whose speed wanders is as broad as a mode, above all
when aliasing has moved it down. But its amplitude holds, while that of a mode under random load
swells and fades.
"""

from collections.abc import Iterable, Sequence

import numpy as np
from scipy import fft, ndimage, signal, special

from storeywatch_models.signals.arrays import ComplexArray, FloatArray

Band = tuple[float, float]
"""Hz."""

_FEWEST_CYCLES = 300
"""With fewer in the record, a mode with 0.3% of damping is as sharp as a tone."""
_PROMINENCE = 60.0
"""Of a tone's power over the mean beside it, on both sides."""
_BESIDE = np.arange(3, 9)
"""Bins from a peak: just clear of a Hann window's main lobe."""
_MOST_TONES = 16
_SMOOTHED = 9
"""Bins over which a spectrum is averaged to find its peaks: it then scatters by a third."""
_PEAK = 4.0
"""Times the valleys beside it, which that scatter seldom gives."""
_SKIRTS = (10.0, 30.0, 100.0, 300.0)
"""Times below a peak at which its band may end."""
_WIDEST = 3.0
"""Hz over which a tone may wander: an induction motor's whole slip, from idle to full load."""
_CHANCE = 1e-7
"""That a mode's amplitude holds as steady as that of a band which is taken for a machine."""
_STEADY = 0.1
"""The most unsteadiness of a machine: that of a tone 10 dB above all else. A mode's is 0.58."""
_OVERSAMPLED = 4
"""Samples of a tone's phase for each line of its band."""
_LONGEST = 600.0
"""s that are judged together, as machines start and stop."""


def steady_tones(lines: ComplexArray, shift: int) -> FloatArray:
    """(tone,): their places among a spectrum's `lines`, (channel, line), to a fraction of one.

    The spectrum has been moved down by `shift` lines.
    """
    if lines.shape[1] + shift < _FEWEST_CYCLES:
        return np.empty(0)
    windowed = lines.copy()  # by Hann's window
    windowed[:, 1:-1] -= (lines[:, :-2] + lines[:, 2:]) / 2
    powers = windowed.real**2 + windowed.imag**2
    power = (1 / np.maximum(powers.sum(axis=1), np.finfo(powers.dtype).tiny)) @ powers
    peaks = signal.find_peaks(power[: -_BESIDE[-1]])[0]
    peaks = peaks[peaks >= max(_FEWEST_CYCLES - shift, _BESIDE[-1])]
    means = np.convolve(power, np.ones(len(_BESIDE)) / len(_BESIDE), "valid")
    beside = np.maximum(means[peaks + _BESIDE[0]], means[peaks - _BESIDE[-1]])
    peaks = peaks[power[peaks] > _PROMINENCE * beside]
    peaks = peaks[np.argsort(power[peaks])[-_MOST_TONES:]]
    below, at, above = (np.sqrt(power[peaks + step]) for step in (-1, 0, 1))
    return np.asarray(peaks + 2 * (above - below) / (below + 2 * at + above))  # exact for Hann's


def without_tones(samples: FloatArray, envelope: FloatArray, cycles: FloatArray) -> FloatArray:
    """`samples`, (channel, time), which were tapered by `envelope`, (time,), less the tones that
    have so many `cycles`, (tone,), in one sample."""
    time = np.arange(samples.shape[1])
    phases = 2 * np.pi * cycles[:, None] * time
    waves = np.vstack([np.cos(phases), np.sin(phases)]) * envelope
    # The ramps absorb what is left of the error in frequency, and a slow drift of speed.
    return _less(samples, np.vstack([waves, waves * (time / len(time))]))


def _less(samples: FloatArray, waves: FloatArray) -> FloatArray:
    """`samples`, (channel, time), less what `waves`, (wave, time), explain of them."""
    fitted = np.linalg.lstsq(waves @ waves.T, waves @ samples.T)[0].T @ waves
    return np.asarray(np.subtract(samples, fitted, out=fitted))


def find_machines(spans: Iterable[tuple[FloatArray, float]]) -> list[Band]:
    """The bands in which a machine's tone wanders, ascending, with those that overlap made one.

    Each span is its samples, (channel, time), and their rate in Hz.
    """
    pieces = ((piece, rate) for samples, rate in spans for piece in _pieces(samples, rate))
    merged: list[Band] = []
    for low, high in sorted(band for piece, rate in pieces for band in _machines(piece, rate)):
        if merged and low <= merged[-1][1]:
            earlier = merged.pop()
            low, high = earlier[0], max(high, earlier[1])
        merged.append((low, high))
    return merged


def without_machines(samples: FloatArray, rate: float, bands: Sequence[Band]) -> FloatArray:
    """`samples`, (channel, time), less the tone in each band, wherever its amplitude holds.

    The bands may come from a longer record, since a minute is too short to tell a tone by.
    """
    if not bands:
        return samples
    pieces = []
    for piece in _pieces(samples, rate):
        spectrum, count = _spectrum(piece), piece.shape[1]
        for low, high in bands:
            first, last = (round(edge / rate * 2 * count) for edge in (low, high))
            if _unsteadiness(spectrum[:, first:last])[0] < _STEADY:
                skirt = (last - first) // 2  # a band cut short would bend the phase
                lines = slice(max(first - skirt, 0), min(last + skirt, count))
                phase = _carried(_strongest(spectrum[:, lines]), lines.start, count)
                turns = phase / (2 * np.pi)
                phase = (2 * np.pi * (turns - np.rint(turns))).astype(np.float32)  # far quicker
                waves = np.array([np.cos(phase), np.sin(phase)], float)
                piece = _less(piece, waves - waves.mean(axis=1, keepdims=True))
        pieces.append(piece)
    return np.hstack(pieces)


def _carried(lines: ComplexArray, first: int, count: int) -> FloatArray:
    """The phase, (count,), of the tone in `lines` of a `_spectrum`, from its line `first` on.

    It is taken about the band's middle, where it changes so slowly that few samples hold it.
    """
    slow, middle = fft.next_fast_len(_OVERSAMPLED * len(lines)), len(lines) // 2
    centred = np.roll(np.pad(lines, (0, 2 * slow - len(lines))), -middle)
    phase, time = _phase(fft.ifft(centred)[: slow + 1]), np.arange(count) / count
    wander = np.interp(time, np.arange(slow + 1) / slow, phase)
    return np.asarray(wander + np.pi * (first + middle) * time)


def _phase(analytic: ComplexArray) -> FloatArray:
    """The tone's own phase, (time,). Were the building's motion left in, its mirror image would be.

    That motion disturbs the amplitude as much as the phase, so the amplitude shows its spectrum.
    """
    phase = np.unwrap(np.angle(analytic))
    wander = fft.dct(signal.detrend(phase))
    disturbance = fft.dct(np.abs(analytic) / np.abs(analytic).mean() - 1)
    whole, noise = (ndimage.uniform_filter1d(each**2, _SMOOTHED) for each in (wander, disturbance))
    return np.asarray(phase - fft.idct(np.where(whole > _PEAK * noise, 0.0, wander)))


def _pieces(samples: FloatArray, rate: float) -> list[FloatArray]:
    return np.array_split(samples, int(samples.shape[1] / rate / _LONGEST) + 1, axis=1)


def _spectrum(samples: FloatArray) -> ComplexArray:
    """(channel, line), of the channels at one size, padded to twice their length."""
    centred = samples - samples.mean(axis=1, keepdims=True)
    size = np.maximum(centred.std(axis=1, keepdims=True), np.finfo(float).tiny)
    unit = (centred / size).astype(np.float32)
    return np.asarray(fft.rfft(unit, 2 * samples.shape[1]), complex)


def _machines(samples: FloatArray, rate: float) -> list[Band]:
    spectrum = _spectrum(samples)
    power = ndimage.uniform_filter1d(np.sum(np.abs(spectrum) ** 2, axis=0), 2 * _SMOOTHED)
    level = np.log(np.maximum(power, np.finfo(float).tiny))
    peaks, found = signal.find_peaks(level, prominence=np.log(_PEAK))
    step, trials = rate / (2 * samples.shape[1]), []
    for peak in peaks[np.argsort(found["prominences"])[-_MOST_TONES:]]:
        for skirt in _SKIRTS:
            outside = np.r_[0, np.flatnonzero(power < power[peak] / skirt), len(power)]
            first, last = outside[outside.searchsorted(peak) + np.array([-1, 0])].tolist()
            if (last - first) * step <= _WIDEST:
                trials.append((*_unsteadiness(spectrum[:, first:last]), first * step, last * step))
    bands: list[Band] = []
    for unsteadiness, chance, low, high in sorted(trials):
        apart = all(high < other[0] or other[1] < low for other in bands)
        if unsteadiness < _STEADY and chance < _CHANCE and apart:
            bands.append((low, high))
    return bands


def _strongest(lines: ComplexArray) -> ComplexArray:
    """(line,): the principal component of `lines`, (channel, line)."""
    return np.asarray(np.linalg.eigh(lines @ lines.conj().T)[1][:, -1].conj() @ lines)


def _unsteadiness(lines: ComplexArray) -> tuple[float, float]:
    """Of a band's power in time: the log of its mean less the mean of its log, and its chance.

    That is Moran's statistic, which for the exponential power of a random response is about
    chi-squared in the number of independent values.
    """
    if (count := lines.shape[1]) < _SMOOTHED or not lines.any():
        return np.inf, 1.0
    strongest = _strongest(lines)
    # The second half is padding, and the band's own ringing blurs the ends of the first.
    power = np.abs(fft.ifft(strongest, 4 * count)[4 : 2 * count - 4]) ** 2
    unsteadiness = float(np.log(power.mean()) - np.log(power).mean())
    weights = np.abs(strongest) ** 2
    independent = weights.sum() ** 2 / (weights @ weights)
    return unsteadiness, float(special.chdtr(independent / 2, independent * unsteadiness))
