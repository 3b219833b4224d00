"""A building's response by modal superposition, solved in the frequency domain."""

import numpy as np
from scipy import fft, interpolate, ndimage, signal

GRAVITY = 9.80665
FINE = 200
"""Hz, at which earthquakes are solved."""
BAND = 40.0
"""Hz, above which nothing excites the building."""


def _receptances(modes, s):
    """(mode, frequency): modal displacement per unit of modal force."""
    radians = (2 * np.pi * modes.frequencies[:, None]).astype(s.real.dtype)
    return 1 / (s * (s + 2 * modes.damping[:, None].astype(s.real.dtype) * radians) + radians**2)


def _rigid(design):
    """(3 × level, 2): every level moved by a unit in x and in y."""
    return np.tile(np.eye(3, 2), (design.storeys + 1, 1))


def ambient(state, rows, rate, count, rng, tremor):
    """Absolute accelerations along `rows`, (row, time), with an RMS of 1 on the roof.

    Wind has gusts that all floors share and eddies of each floor's own. The share `tremor` of the
    roof's variance comes from the ground instead.
    """
    design, modes, size = state.design, state.modes, fft.next_fast_len(count, real=True)
    top = min(BAND, 0.45 * rate)
    hertz = np.arange(round(top * size / rate), dtype=np.float32) * np.float32(rate / size)
    s, rigid, inertias = 2j * np.pi * hertz, _rigid(design), design.inertias
    rows = np.vstack([rows, np.eye(inertias.size)[-3:-1]])
    inertances, seen = s**2 * _receptances(modes, s), rows @ modes.shapes

    def white(number):
        return rng.standard_normal((number, 2 * len(hertz)), np.float32).view(np.complex64)

    def times(matrix, spectra):
        return (matrix.astype(np.float32) @ spectra.view(np.float32)).view(np.complex64)

    arms = np.sqrt(inertias / inertias[:, :1]) * [1, 1, 0.7]
    exposed = (arms * (design.elevations[:, None] / design.elevations[-1]) ** 0.3).ravel()
    gusts = modes.shapes.T @ (exposed[:, None] * np.tile(np.eye(3), (design.storeys + 1, 1)))
    forces = times(modes.shapes.T * exposed, white(len(exposed)) / (1 + hertz) ** 0.5)
    forces += times(gusts, white(3) / (1 + (hertz / 0.5) ** 2) ** 0.42)
    wind = times(seen, inertances * forces)

    ground = white(2) * _soil_filter(hertz, 4.0).astype(np.complex64)
    forces = times(-modes.shapes.T @ (inertias.reshape(-1, 1) * rigid), ground)
    shaken = times(seen, inertances * forces) + times(rows @ rigid, ground)

    fading = np.cos(np.pi / 2 * np.clip(5 * hertz / top - 4, 0, 1)) ** 2  # the anti-alias filter
    spectra = sum(
        part * (share**0.5 / np.linalg.norm(part[-2:] * fading))
        for part, share in ((wind, 1 - tremor), (shaken, tremor))
    )
    return size * fft.irfft(spectra[:-2] * fading, size)[:, :count]


def _soil_filter(hertz, frequency):
    """Kanai and Tajimi's filter, with Clough and Penzien's high-pass at 0.2 Hz."""
    soil, slow = 1j * hertz / frequency, 1j * hertz / 0.2
    return (1 + 1.2 * soil) / (1 + 1.2 * soil + soil**2) * slow**2 / (1 + 1.4 * slow + slow**2)


def ground_motion(rng, peak, seconds=30.0):
    """(2, time) at FINE, m/s²: a random earthquake whose greater component peaks at `peak` g."""
    time = np.arange(round(seconds * FINE)) / FINE
    envelope = np.minimum(time / 3, 1) ** 2 * np.exp(-np.maximum(time - seconds / 3, 0) / 5)
    hertz = fft.rfftfreq(len(time), 1 / FINE)
    colour = _soil_filter(hertz, rng.uniform(1.5, 4)) / (1 + (hertz / 20) ** 8)
    ground = fft.irfft(fft.rfft(envelope * rng.standard_normal((2, len(time)))) * colour, len(time))
    ground *= signal.windows.tukey(len(time), 0.05)
    return peak * GRAVITY * ground / np.abs(ground).max()


def softened(ground, softening):
    """(time,): the share of stiffness lost while it shakes, which peaks at `softening`.

    It follows the ground's RMS over 4 s, and recovers with a time constant of 20 s.
    """
    power = ndimage.uniform_filter1d((ground**2).sum(axis=0), 4 * FINE, mode="constant")
    level = np.log(np.maximum(power / power.max(), 1e-12)) / 2
    recovery = np.arange(len(level)) / (20 * FINE)
    return softening * np.exp(np.maximum.accumulate(level + recovery) - recovery)


def shaken(state, rows, drift_rows, ground, lost):
    """Absolute accelerations along `rows` and displacements along `drift_rows`, at FINE.

    A building whose stiffness is all scaled by 1 − `lost` moves as the unscaled one does on a
    clock that runs slow by the root of that. This leaves out a term in the rate of softening,
    which acts as a slight change of damping.
    """
    design, modes, count = state.design, state.modes, ground.shape[1]
    time, left = np.arange(count) / FINE, 1 - lost
    clock = np.r_[0, np.cumsum(np.sqrt(left[1:]))] / FINE
    ground = interpolate.CubicSpline(clock, ground / left, axis=1)(np.minimum(time, clock[-1]))

    # An exponential window keeps the last free vibration from wrapping round to the start.
    size, decay = fft.next_fast_len(2 * count, real=True), 4 / time[-1]
    s = decay + 2j * np.pi * fft.rfftfreq(size, 1 / FINE)
    spectrum, rigid = fft.rfft(ground * np.exp(-decay * time), size), _rigid(design)
    forces = -modes.shapes.T @ (design.inertias.reshape(-1, 1) * rigid) @ spectrum
    modal = _receptances(modes, s) * forces
    spectra = np.vstack(
        [
            s**2 * (rows @ modes.shapes @ modal) + rows @ rigid @ spectrum,
            drift_rows @ modes.shapes @ modal,
        ]
    )
    response = fft.irfft(spectra, size)[:, :count] * np.exp(decay * time)
    if lost.any():
        response = interpolate.CubicSpline(time, response, axis=1)(clock)
    return left * response[: len(rows)], response[len(rows) :]
