"""A building's lowest modes from one spell of shaking, with no model of the building."""

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage, signal

from storeywatch_models.signals.arrays import FloatArray

_FEWEST_CYCLES = 6
"""Of a mode, in the record."""
_HALF_BAND = 0.2
"""Of a candidate's frequency: a building's sway modes lie further apart than this."""
_EXPLAINED = 0.5
"""Of the roof's motion near a candidate, beyond what a rigid link to the ground explains."""
_BY_CHANCE = 1e-6
"""The odds that noise is fitted as well. A band of few lines must be explained much better."""
_DAMPING = (0.001, 0.2)
"""A pole outside these ratios is not a mode of a building."""
_PROMINENCE = 10.0
"""In power, above the dips beside a peak."""
_AMPLIFICATION = 5.0
"""In power, above the median of its flanks. An earthquake's own peaks rarely reach this, though
a chance dip gives many of them the prominence."""
_NARROWEST_FLANK = 30
"""Lines: five of Welch's, so that most of a flank lies outside the window's main lobe."""

_Spectrum = NDArray[np.complex128]


def resonances(ground: FloatArray, roof: FloatArray, rate: float, most: int) -> list[float]:
    """The `most` lowest frequencies, Hz, at which `roof` resonates with `ground`; both (time,).

    The tallest peaks of the roof's spectrum are often the earthquake's, so each peak of the ratio
    of the two spectra is only a candidate. It counts if one damped mode explains it.
    """
    inputs, outputs = fft.rfft(ground - ground.mean()), fft.rfft(roof - roof.mean())
    spacing = rate / len(ground)
    powers = ndimage.gaussian_filter1d(np.abs([inputs, outputs]) ** 2, 1.0)
    if not powers.all():
        return []
    candidates, _ = signal.find_peaks(np.log(powers[1] / powers[0]), height=0.0, prominence=1.0)
    found: list[float] = []
    for line in candidates[(candidates >= _FEWEST_CYCLES) & (candidates < 0.8 * len(inputs))]:
        if found and line * spacing < (1 + _HALF_BAND) * found[-1]:
            continue
        reach = max(5, round(_HALF_BAND * line))
        lines = np.arange(line - reach, min(line + reach + 1, len(inputs)))
        if ratio := _pole(lines / line, inputs[lines], outputs[lines]):
            found.append(float(ratio * line * spacing))
        if len(found) == most:
            break
    return found


def _pole(ratios: FloatArray, inputs: _Spectrum, outputs: _Spectrum) -> float | None:
    """The frequency, among `ratios`, of the one mode that explains a band; None if none does."""
    s = 1j * ratios
    # The last term is the ringing that the ends of the record cut off.
    numerator = np.column_stack([inputs, inputs * (s - 1j), np.ones(len(s))])
    table = np.vstack([outputs, numerator.T, s * outputs])
    sizes = np.linalg.norm(table, axis=1)
    table, pole = table / sizes[:, None], -0.02 + 1j
    for _ in range(8):  # Sanathanan-Koerner: linear fits that converge on the output error
        normal = (table[:-1].conj() * (1 / (pole.real**2 + (ratios - pole.imag) ** 2))) @ table.T
        fitted = np.linalg.lstsq(normal[:, :-1], normal[:, -1])[0] * sizes[-1] / sizes[:-1]
        pole = complex(fitted[0])
        if not _DAMPING[0] * abs(pole) < abs(pole.real) < abs(pole):
            return None
    error = np.linalg.norm(outputs - numerator @ fitted[1:] / (s - pole))
    rigid = np.linalg.norm(outputs - inputs * np.vdot(inputs, outputs) / np.vdot(inputs, inputs))
    # The forced part must peak too: a pole that only fits the ringing term is a line of noise.
    peak = abs(fitted[1] + fitted[2] * (pole - 1j)) / abs(pole.real)
    is_mode = (
        error**2 < min(1 - _EXPLAINED, _BY_CHANCE ** (1 / (len(s) - 4))) * rigid**2
        and _DAMPING[0] < -pole.real / abs(pole) < _DAMPING[1]
        and abs(abs(pole) - 1) < 0.75 * _HALF_BAND
        and peak > 1
    )
    return abs(pole) if is_mode else None


def first_peak(roof: FloatArray, rate: float, usual: float, spread: float) -> float | None:
    """The first mode, Hz, from the spectrum of `roof`, (time,): for want of ground.

    It is where the roof's velocity is greatest, weighted by a log-normal prior of that `spread`
    about the `usual` frequency. None if that is no sharp peak, as when the record is too short for
    the first mode: the lowest peak would then be a higher mode, or the earthquake's.
    """
    frequencies, power = signal.welch(roof, rate, nperseg=len(roof) // 6, nfft=len(roof))
    if not power.all():
        return None
    apart = np.log(np.maximum(frequencies, frequencies[1]) / usual)
    likeliest = np.argmax(np.log(power) - 2 * apart - (apart / spread) ** 2 / 2)
    lines, _ = signal.find_peaks(np.log(power), prominence=np.log(_PROMINENCE))
    near = lines[(np.abs(apart[lines] - apart[likeliest]) < _HALF_BAND)]
    sharp = [line for line in near if line >= 2 * _FEWEST_CYCLES and _is_amplified(power, line)]
    return float(frequencies[max(sharp, key=power.__getitem__)]) if sharp else None


def _is_amplified(power: FloatArray, line: int) -> bool:
    reach = max(line // 2, _NARROWEST_FLANK)
    flanks = power[max(line - reach, 1) : line], power[line + 1 : line + reach + 1]
    return bool(power[line] > _AMPLIFICATION * np.median(np.concatenate(flanks)))
