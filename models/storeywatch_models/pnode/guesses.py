"""Plausible buildings from which to start learning a prior."""

from dataclasses import replace
from itertools import product

import numpy as np
from scipy import ndimage, signal

from storeywatch_models.building.prior import Prior, modal_damping
from storeywatch_models.pnode.family import Family, losses
from storeywatch_models.pnode.spectra import Spectrum, spectrum_of
from storeywatch_models.pnode.training import reweighted, unfitted
from storeywatch_models.signals.arrays import FloatArray
from storeywatch_models.signals.motion import ACCELERATION, Motion

FIRST_MODE_RANGE = (0.08, 40.0)
"""Hz, from the tallest towers to table-top models."""
TAPERS = (1.0, 0.6, 0.35)
"""The top storey's stiffness over the first's."""
BENDING = (0.0, 0.3, 0.55, 0.7, 0.82, 0.92)
"""The share of the roof's deflection that is bending: none in a shear frame, most in a wall."""
BROAD_DAMPING = 0.05
"""A guess has wide peaks, so that one that is nearly right still fits well."""
SMOOTHING = 9
"""Frequency lines over which the response is averaged in search of its first peak."""


def first_frequencies(motion: Motion, count: int) -> list[float]:
    """One or two candidates, Hz, for the first mode of `count` floors, the likelier first."""
    spectrum = spectrum_of(motion, tuple(range(1, count + 1)), *FIRST_MODE_RANGE)
    top = np.argmax(spectrum.dofs)
    s = np.concatenate([band.s for band in spectrum.bands])
    ground = np.concatenate([band.ground for band in spectrum.bands])
    roof = np.concatenate([band.measured[:, top] for band in spectrum.bands])
    roof = roof * s ** (ACCELERATION - spectrum.order[top])
    cross, power, response = (
        ndimage.uniform_filter1d(lines, SMOOTHING)
        for lines in (roof * ground.conj(), np.abs(ground) ** 2, np.abs(roof) ** 2)
    )
    # The first mode is the lowest to lag the ground by a quarter turn, and mostly the strongest.
    coherence = np.abs(cross) ** 2 / (np.abs(power * response) + 1e-300)
    lagging = -cross.imag / (np.abs(power) + 1e-300) * coherence**2
    peaks = signal.find_peaks(lagging, prominence=0.3 * np.abs(lagging).max())[0]
    lines = np.r_[peaks[:1], np.argmax(response / np.abs(s))]
    found = [float(frequency) for frequency in np.abs(s[lines]) / (2 * np.pi)]
    return found[-1:] if np.ptp(np.log(found)) < 0.2 else found


def cantilever(mass: FloatArray, first: float, taper: float = 1.0, bending: float = 0.0) -> Prior:
    """A building with floors of `mass`, (floor,) in kg, whose first mode is at `first` Hz."""
    count = len(mass)
    softness = np.geomspace(1, 1 / taper, count)[:, None]
    # For a unit force on each floor, (storey, floor): the shear, and the moment at mid-storey.
    shear = np.triu(np.ones((count, count)))
    moment = np.cumsum(shear, axis=1) - shear / 2
    sheared, bent = (load.T @ (softness * load) for load in (shear, moment))
    flexibility = (1 - bending) * sheared / sheared[-1, -1] + bending * bent / bent[-1, -1]
    unit = replace(Prior.shear(mass, np.ones(count), 0.0), stiffness=np.linalg.inv(flexibility))
    stiffness = unit.stiffness * (first / unit.frequencies[0]) ** 2
    return replace(unit, stiffness=stiffness, damping=modal_damping(mass, stiffness, BROAD_DAMPING))


def likeliest_cantilevers(mass: FloatArray, firsts: list[float], spectrum: Spectrum) -> list[Prior]:
    """Tapered and bending buildings with those first modes, the one that fits best first."""

    def deviance(building: Prior) -> float:
        family = Family.around(building, losses(building, [[0]]))
        trial = unfitted(spectrum, family, np.zeros(1))
        return reweighted(trial, afresh=True, frozen=True).deviance

    shapes = product(firsts, TAPERS, BENDING)
    return sorted((cantilever(mass, *shape) for shape in shapes), key=deviance)
