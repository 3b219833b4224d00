"""Reviews a baseline for the engineer who decides whether to activate it."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from scipy import signal

from storeywatch.assessment.healthy_model import HealthyModel
from storeywatch.assessment.modelling import Piece
from storeywatch.assessment.review import PowerSpectrum, Review
from storeywatch.commissioning.advice import advise
from storeywatch.domain.layout import isolators_of
from storeywatch.domain.results import SensorFault
from storeywatch.domain.structure import Direction, Structure
from storeywatch_models.building.fundamentals import usual_frequency
from storeywatch_models.building.losses import as_index
from storeywatch_models.modal.bands import USABLE_BAND
from storeywatch_models.pnode.refit import band_of
from storeywatch_models.signals.motion import ACCELERATION

_PLAUSIBLE = 3.0
"""The factor within which buildings keep to the rule of thumb for their first period."""
_LITTLE = 0.3
"""Share of the healthy response."""
_POINTS = 400
"""Of the spectrum, spaced evenly in the logarithm of frequency."""
_CYCLES_A_SEGMENT = 40
"""Of the first mode, which resolves a peak with 1% of damping."""


def review(
    structure: Structure,
    model: HealthyModel | None,
    unlearnt: Mapping[Direction, str],
    faults: Sequence[SensorFault],
    spectrum: PowerSpectrum | None,
) -> Review:
    losses, sensor = advise(structure, model) if model else ([], None)
    warnings = list(_warnings(structure, model, unlearnt, faults))
    return Review(warnings=warnings, spectrum=spectrum, smallest_losses=losses, next_sensor=sensor)


def _warnings(
    structure: Structure,
    model: HealthyModel | None,
    unlearnt: Mapping[Direction, str],
    faults: Sequence[SensorFault],
) -> Iterator[str]:
    if faults:
        named = ", ".join(f"{fault.channel!r} ({fault.kind})" for fault in faults)
        yield f"Faulty channels were left out: {named}. Mend them and commission again."
    for direction, reason in unlearnt.items():
        yield f"Nothing will be assessed in {direction}: {reason}."
    if model is None or not model.measured:
        return
    first, rule = model.modes[0].frequency, usual_frequency(len(structure.storeys))
    if not 1 / _PLAUSIBLE < first / rule < _PLAUSIBLE and not isolators_of(structure):
        yield (
            f"The first mode is at {first:.3g} Hz, where a building of this many storeys has it "
            f"near {rule:.2g} Hz. Check the sampling rate, and that the mode is the building's."
        )
    if not model.located:
        yield (
            "No storey model has the measured mode shapes, so this baseline can say whether the "
            "building changed, but not where. Check each channel's level, direction, sign and unit."
        )
    if model.explained is not None and model.explained < _LITTLE:
        yield (
            f"The modes hold only {model.explained:.0%} of the measured motion. The rest is noise, "
            "machinery or faulty channels, so small changes will not show."
        )
    if as_index(2 * model.wander) > structure.monitor.environmental_band:
        yield (
            f"The building's stiffness varied by ±{as_index(2 * model.wander):.0%} between the "
            "records. A loss that all storeys share will have to pass that to show."
        )


def spectrum_of(pieces: Sequence[Piece], model: HealthyModel | None) -> PowerSpectrum | None:
    """Of the longest span, around the healthy modes."""
    if not pieces or model is None:
        return None
    spans = [span for piece in pieces for _, span in piece.observation.calm().spans]
    span = max(spans, key=lambda one: one.duration)
    span = span.select(np.flatnonzero(span.levels))
    modes = [mode.frequency for mode in model.modes]
    length = min(round(_CYCLES_A_SEGMENT * span.rate / modes[0]), span.samples.shape[1])
    lines, power = signal.welch(span.samples, span.rate, nperseg=length)
    density = np.mean(
        power * (2 * np.pi * lines) ** (2 * (ACCELERATION - span.order[:, None])), axis=0
    )
    lowest, highest = band_of(modes)
    edges = np.geomspace(lowest, max(min(1.5 * highest, USABLE_BAND * span.rate), lowest), _POINTS)
    starts = np.unique(lines.searchsorted(edges).clip(max=len(lines) - 1))
    counts = np.diff(starts)
    return PowerSpectrum(
        frequencies=(np.add.reduceat(lines, starts)[:-1] / counts).tolist(),
        density=(np.add.reduceat(density, starts)[:-1] / counts).tolist(),
    )
