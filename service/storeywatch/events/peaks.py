"""What accelerometers tell with no model: peaks, the ground's spectrum and the lowest modes."""

import numpy as np
from scipy import signal

from storeywatch.domain.event import Peak, Spectrum
from storeywatch.domain.record import NO_SAMPLES, Record, Series
from storeywatch.domain.structure import Channel, Direction, Structure
from storeywatch.events.traces import Grid, on_grid, present, stretches
from storeywatch_models.modal.resonances import resonances, spectral_peaks
from storeywatch_models.signals.arrays import FloatArray
from storeywatch_models.signals.motion import ACCELERATION
from storeywatch_models.signals.response_spectrum import response_spectrum

SWAY: tuple[Direction, ...] = ("x", "y")

_PERIODS = np.geomspace(0.05, 5.0, 61)
"""s."""
_DAMPING = 0.05
"""The ratio that design spectra are drawn for."""
_SPECTRUM_RATE = 400.0
"""Hz. Twenty samples a cycle find the peak of the fastest oscillator to about 1%."""
_MOST_MODES = 3
_SHORTEST = 5.0
"""s. Less holds no modes or spectrum worth showing."""


def peak_accelerations(structure: Structure, record: Record) -> list[Peak]:
    """Of each channel that gives its floor's absolute acceleration, in a record in SI."""
    peaks = []
    for channel in structure.motion_channels:
        if channel.direction and (series := _absolute_acceleration(structure, channel, record)):
            size = np.abs(series.values - np.median(series.values))
            peaks.append(
                Peak(
                    channel=channel.name,
                    level=channel.level or 0,
                    direction=channel.direction,
                    acceleration=float(size.max()),
                    time=float(series.time[size.argmax()]),
                )
            )
    return peaks


def _absolute_acceleration(structure: Structure, channel: Channel, record: Record) -> Series:
    """No samples from a displacement sensor: differentiated twice, its peak is mostly noise."""
    series = record.channels.get(channel.name, NO_SAMPLES)
    if _is_accelerometer(channel) or not series:
        return series
    parts = [channel]
    if channel.relative:
        parts += [c for c in present(structure, record, channel.direction) if not c.level][:1]
    if len(parts) == channel.relative or any(c.quantity == "displacement" for c in parts):
        return NO_SAMPLES
    grid = Grid.over(record, record.start, record.end)
    values = np.sum(
        [on_grid(c, record.channels[c.name], grid, ACCELERATION) for c in parts], axis=0
    )
    return Series(grid.time[np.isfinite(values)], values[np.isfinite(values)])


def ground_spectra(
    structure: Structure, record: Record, grid: Grid, peaks: list[Peak]
) -> list[Spectrum]:
    """Of the strongest ground channel in each direction of sway."""
    spectra = []
    for direction in SWAY:
        ground = [peak for peak in peaks if not peak.level and peak.direction == direction]
        if not ground:
            continue
        name = max(ground, key=lambda peak: peak.acceleration).channel
        values = on_grid(structure.channel(name), record.channels[name], grid, ACCELERATION)
        values = values[_strongest_stretch(values, grid)]
        if len(values):
            times = round(_SPECTRUM_RATE / grid.rate)
            fine = signal.resample_poly(values - values.mean(), times, 1)
            accelerations = response_spectrum(fine, times * grid.rate, _PERIODS, _DAMPING)
            spectra.append(
                Spectrum(
                    channel=name,
                    direction=direction,
                    damping=_DAMPING,
                    periods=_PERIODS.tolist(),
                    accelerations=accelerations.tolist(),
                )
            )
    return spectra


def lowest_modes(
    structure: Structure, record: Record, grid: Grid, direction: Direction, eased: float
) -> list[float]:
    """Hz, from the highest level's motion against the ground's. The shaking `eased` then, in s."""
    channels = present(structure, record, direction)
    top = max((channel.level or 0 for channel in channels), default=0)
    if not top:
        return []
    roof, relative = _level_acceleration([c for c in channels if c.level == top], record, grid)
    most = min(_MOST_MODES, len(structure.storeys))
    if base := [channel for channel in channels if not channel.level]:
        ground, _ = _level_acceleration(base, record, grid)
        roof = roof + relative * ground
        whole = _resonances(ground, roof, grid, most)
        # A mode whose frequency changed in mid-shaking shows only in what follows.
        coda = _resonances(ground, np.where(grid.time > eased, roof, np.nan), grid, most)
        return coda if coda and coda[0] < min(whole, default=np.inf) / 2 else whole
    if len(roof := roof[_strongest_stretch(roof, grid)]):
        return spectral_peaks(roof, grid.rate, 1)  # higher peaks may be torsion, or the earthquake
    return []


def _resonances(ground: FloatArray, roof: FloatArray, grid: Grid, most: int) -> list[float]:
    span = _strongest_stretch(roof, grid)
    return resonances(ground[span], roof[span], grid.rate, most) if span.stop else []


def _is_accelerometer(channel: Channel) -> bool:
    return channel.quantity == "acceleration" and not channel.relative


def _level_acceleration(
    channels: list[Channel], record: Record, grid: Grid
) -> tuple[FloatArray, float]:
    """The mean of one level's channels, which cancels torsion, and the share that is relative."""
    best = [channel for channel in channels if _is_accelerometer(channel)] or channels
    values = [on_grid(c, record.channels[c.name], grid, ACCELERATION) for c in best]
    return np.mean(values, axis=0), float(np.mean([channel.relative for channel in best]))


def _strongest_stretch(values: FloatArray, grid: Grid) -> slice:
    usable = [span for span in stretches(values) if span.stop - span.start >= _SHORTEST * grid.rate]
    return max(usable, key=lambda span: float(np.ptp(values[span])), default=slice(0, 0))
