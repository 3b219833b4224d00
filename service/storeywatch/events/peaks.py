"""What accelerometers tell with no model: peaks, response spectra and the lowest modes."""

from collections.abc import Collection

import numpy as np

from storeywatch.domain.event import Peak, Spectrum
from storeywatch.domain.record import NO_SAMPLES, Record, Series
from storeywatch.domain.structure import Channel, Direction, Structure
from storeywatch.domain.units import UNITS
from storeywatch.events.floors import SWAY
from storeywatch.events.levels import acceleration_level
from storeywatch.events.shaking import Shaking
from storeywatch.events.traces import Grid, on_grid, present, runs, stretches
from storeywatch.ingest.alignment import MAX_GAP
from storeywatch_models.building.fundamentals import PERIOD_SPREAD, usual_frequency
from storeywatch_models.modal.resonances import first_peak, resonances
from storeywatch_models.signals.arrays import FloatArray
from storeywatch_models.signals.drift import high_passed
from storeywatch_models.signals.motion import ACCELERATION, VELOCITY
from storeywatch_models.signals.response_spectrum import response_spectrum

_PERIODS = np.geomspace(0.05, 5.0, 61)
"""s."""
_DAMPING = 0.05
"""The ratio that design spectra are drawn for."""
_VELOCITY_CORNER = 0.1
"""Hz, below which the ground's velocity is filtered out, as is usual for strong motion."""
_MOST_MODES = 3
_SHORTEST = 5.0
"""s. Less holds no modes or spectrum worth showing."""


def peak_accelerations(
    structure: Structure, record: Record, shaking: Shaking, clipped: Collection[str]
) -> list[Peak]:
    """Of each channel that gives its floor's absolute acceleration, in a record in SI."""
    peaks = []
    for channel in structure.motion_channels:
        if channel.direction and (series := _absolute_acceleration(structure, channel, record)):
            size = np.abs(series.values - np.median(series.values))
            peak, sways = float(size.max()), channel.direction in SWAY
            peaks.append(
                Peak(
                    channel=channel.name,
                    level=channel.level or 0,
                    direction=channel.direction,
                    acceleration=peak,
                    time=float(series.time[size.argmax()]),
                    at_least=channel.name in clipped or not _spans(series, shaking),
                    damage_level=acceleration_level(structure, peak) if sways else None,
                )
            )
    return peaks


def _spans(series: Series, shaking: Shaking) -> bool:
    """Whether one stretch with no gap holds all of the strong motion."""
    return not (shaking.missed_start or shaking.missed_end) and any(
        run.time[0] <= shaking.onset + MAX_GAP and run.time[-1] >= shaking.eased - MAX_GAP
        for run in runs(series)
    )


def _absolute_acceleration(structure: Structure, channel: Channel, record: Record) -> Series:
    """No samples from a displacement sensor: differentiated twice, its peak is mostly noise."""
    series = record.channels.get(channel.name, NO_SAMPLES)
    if _is_accelerometer(channel) or not series:
        return series
    grid = Grid.over(record, record.start, record.end)
    values = _absolute_on_grid(structure, channel, record, grid)
    return Series(grid.time[np.isfinite(values)], values[np.isfinite(values)])


def _absolute_on_grid(
    structure: Structure, channel: Channel, record: Record, grid: Grid
) -> FloatArray:
    """(time,), m/s²; NaN where it is unknown."""
    parts = [channel]
    if channel.relative:
        parts += [c for c in present(structure, record, channel.direction) if not c.level][:1]
    if len(parts) == channel.relative or any(c.quantity == "displacement" for c in parts):
        return np.full(len(grid.time), np.nan)
    rows = [on_grid(c, record.channels[c.name], grid, ACCELERATION) for c in parts]
    return np.asarray(np.sum(rows, axis=0))


def peak_ground_velocity(structure: Structure, record: Record, grid: Grid) -> float | None:
    """m/s: the greatest of the horizontal ground channels of a record in SI."""
    peaks = []
    for channel in (c for d in SWAY for c in present(structure, record, d) if not c.level):
        values = on_grid(channel, record.channels[channel.name], grid, VELOCITY)
        if len(values := values[_strongest_stretch(values, grid)]):
            peaks.append(float(np.abs(high_passed(values, grid.rate, _VELOCITY_CORNER)).max()))
    return max(peaks, default=None)


def response_spectra(
    structure: Structure, record: Record, grid: Grid, peaks: list[Peak]
) -> list[Spectrum]:
    """Of the strongest sound channel of each level and direction of sway, from the ground up."""
    strongest = {
        (peak.level, peak.direction): peak.channel
        for peak in sorted(peaks, key=lambda peak: (peak.level, peak.direction, peak.acceleration))
        if peak.direction in SWAY and peak.channel in record.channels
    }
    spectra = []
    for (level, direction), name in strongest.items():
        values = _absolute_on_grid(structure, structure.channel(name), record, grid)
        if len(values := values[_strongest_stretch(values, grid)]):
            accelerations = response_spectrum(values - values.mean(), grid.rate, _PERIODS, _DAMPING)
            spectrum = Spectrum(
                channel=name,
                level=level,
                direction=direction,
                damping=_DAMPING,
                periods=_PERIODS.tolist(),
                accelerations=accelerations.tolist(),
            )
            spectra.append(spectrum if level else _against_design(structure, spectrum))
    return spectra


def _against_design(structure: Structure, spectrum: Spectrum) -> Spectrum:
    if not (design := structure.design_spectrum):
        return spectrum
    curve = np.interp(_PERIODS, design.periods, design.accelerations, np.nan, np.nan)
    curve *= UNITS[design.unit][1]
    ratios = (spectrum.accelerations / curve)[np.isfinite(curve)]
    fields = {
        "design": [value if np.isfinite(value) else None for value in curve.tolist()],
        "design_ratio": float(ratios.max()) if len(ratios) else None,
    }
    return spectrum.model_copy(update=fields)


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
        # Higher peaks may be torsion, or the earthquake.
        usual = usual_frequency(len(structure.storeys))
        return [first] if (first := first_peak(roof, grid.rate, usual, PERIOD_SPREAD)) else []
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
