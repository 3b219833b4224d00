"""The observer's unknowns, and the steps that make a record likeliest under them.

At each frequency the channels are Gaussian, with a covariance that follows from the model and from
the spectra of the ground, of the springs' inelastic deformations and of the noise (Whittle 1953).
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from storeywatch_models.building.dynamics import Dynamics
from storeywatch_models.building.model import BEAM, BENDING, CHORD, Building
from storeywatch_models.building.parameters import COLUMNS, Parameter, loading, springs_of
from storeywatch_models.pnode.observer_lines import Lines
from storeywatch_models.signals.arrays import ComplexArray, FloatArray

_DAMPING = 0.03
_DAMPING_SPREADS = (0.6, 0.3)
"""Of the logarithm of the first mode's damping, and of its slope against that of frequency."""
_STOREY_SPREAD = 0.06
"""Of the logarithm of one storey's stiffness, which few sensors leave open at commissioning."""
_SOFTENING = 1.0
"""The variance that a storey's inelastic share adds to that."""
_FIRST_SHARE = 0.02
"""The inelastic deformation's variance over the elastic one's, before the fit."""
_EDGES_APART = 0.3
"""The variance of half the difference of two edges' inelastic deformations, over their mean's."""
_LEAST_ENERGY = 0.1
"""A kind of spring with less than this share of a direction's strain energy does not yield."""
_MOST_SHARE = 30.0
"""A ductility of about ten."""
_FIRST_WANDER, _MOST_WANDER = 0.03**2, 0.05**2
"""Concrete loses up to a fifth of its stiffness in harmless shaking, and regains it."""
_SMEARED = 0.1
"""The damping ratio that gives a resonance the width to which such a loss smears it."""
_GAIN = 0.01
"""The least error of a channel, over its size."""
_LONGEST_STEP = 0.3
"""Of any logarithm in one round."""


@dataclass(frozen=True)
class Fit:
    """One value of all unknowns. Modes are those of its own stiffness, with unit mass."""

    lines: Lines
    healthy: Dynamics
    loads: FloatArray
    """(parameter, spring): the change of each spring's logarithm."""
    spreads: FloatArray
    """(parameter + 2,)."""
    unknowns: FloatArray
    """(parameter + 2,): the last two are of the damping."""
    sizes: FloatArray
    """(direction, kind, storey): each spring's mean squared elastic deformation."""
    shares: FloatArray
    """Likewise: its inelastic one over that."""
    colour: FloatArray
    """(band,): the spectrum of the inelastic deformations."""
    ground: FloatArray
    """(direction, band): the ground's."""
    noise: FloatArray
    """(band,): the variance of what the model cannot explain, over the channels' own."""
    wander: float
    """The variance of the share of stiffness that all storeys lose and regain as they shake."""

    @cached_property
    def dynamics(self) -> Dynamics:
        building = self.healthy.building
        change = (self.unknowns[:-2] @ self.loads).reshape(building.springs.shape)
        changed = replace(building, springs=building.springs * np.exp(change))
        return Dynamics(changed, self.healthy.fixed_base)

    @cached_property
    def strains(self) -> FloatArray:
        """(line, kind, level, mode)."""
        building, vectors = self.dynamics.building, self.dynamics.vectors
        motion = building.line_motion(vectors)
        return np.reshape(building.strains @ motion, (*building.springs.shape, -1))

    @cached_property
    def sources(self) -> FloatArray:
        """(pattern, direction, kind, storey, mode): the modal force of a unit of inelastic
        deformation in all lines alike, and in the edges against each other. No chord yields."""
        building = self.dynamics.building
        count = len(building.geometry.directions)
        forces = (building.springs[..., None] * self.strains)[:, :CHORD, 1:]
        forces = forces.reshape(count, -1, *forces.shape[1:])
        sides = building.geometry.lines[: forces.shape[1], 1]
        patterns = np.array([sides * 0 + 1, sides * _EDGES_APART**0.5])
        return np.asarray(np.einsum("pl,dlksm->pdksm", patterns, forces))

    @cached_property
    def slipping(self) -> FloatArray:
        """(mode, mode): the covariance of those forces."""
        forces = self.sources * np.sqrt(self.sizes * self.shares)[..., None]
        forces = forces.reshape(-1, forces.shape[-1])
        return np.asarray(forces.T @ forces)

    @cached_property
    def participation(self) -> FloatArray:
        """(direction, mode)."""
        dynamics, count = self.dynamics, len(self.ground)
        return np.asarray(
            np.einsum("dl,dlm->dm", dynamics.inertia[:count], dynamics.vectors[:count])
        )

    @cached_property
    def overtones(self) -> FloatArray:
        return np.asarray(np.log(self.dynamics.frequencies / self.dynamics.frequencies[0]))

    @cached_property
    def viscous(self) -> ComplexArray:
        """(line, mode): the damping force for a unit of displacement."""
        ratios = _DAMPING * np.exp(self.unknowns[-2] + self.unknowns[-1] * self.overtones)
        natural = 2 * np.pi * self.dynamics.frequencies
        return np.asarray(2j * np.outer(self.lines.radians, ratios.clip(max=0.5) * natural))

    @cached_property
    def receptance(self) -> ComplexArray:
        """(line, mode)."""
        natural = 2 * np.pi * self.dynamics.frequencies
        return np.asarray(1 / (natural**2 - self.lines.radians[:, None] ** 2 + self.viscous))

    @cached_property
    def by_force(self) -> ComplexArray:
        """(line, channel, mode): acceleration for a unit of modal force."""
        inertance = -(self.lines.radians[:, None] ** 2) * self.receptance
        return np.asarray(inertance[:, None] * self.dynamics.shapes.T)

    @cached_property
    def by_ground(self) -> ComplexArray:
        """(line, channel, direction)."""
        building = self.dynamics.building
        axes = building.sensors.axes[:, list(building.geometry.directions)]
        rigid = axes * ~building.sensors.relative[:, None]
        return np.asarray(rigid - _times(self.by_force, self.participation.T))

    @cached_property
    def spectra(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Of the inelastic deformations, (line,); the ground, (line, direction); and the noise,
        (line, channel)."""
        lines = self.lines
        own = np.where(self.healthy.responds, (lines.bands @ self.noise)[:, None], 0.0)
        return (
            lines.slip * (lines.bands @ self.colour),
            lines.ground * (lines.bands @ self.ground.T),
            lines.power * (own + _GAIN**2),
        )

    @cached_property
    def slip_with_channels(self) -> ComplexArray:
        """(line, channel, mode): the covariance of each channel with the inelastic forces."""
        return _times(self.by_force, self.slipping) * self.spectra[0][:, None, None]

    @cached_property
    def wandering(self) -> FloatArray:
        """(line, mode): the spectrum of the forces that `wander` makes."""
        ratio = self.lines.radians[:, None] / (2 * np.pi * self.dynamics.frequencies)
        gain = 1 / ((1 - ratio**2) ** 2 + (2 * _SMEARED * ratio) ** 2)
        return np.asarray(self.wander * gain * (self.spectra[1] @ self.participation**2))

    @cached_property
    def force_with_channels(self) -> ComplexArray:
        """Likewise, with all forces but the ground's."""
        return self.slip_with_channels + self.by_force * self.wandering[:, None]

    @cached_property
    def precision(self) -> ComplexArray:
        """(line, channel, channel): the inverse of the channels' covariance."""
        _, ground, noise = self.spectra
        covariance = self.force_with_channels @ _adjoint(self.by_force)
        covariance += (self.by_ground * ground[:, None]) @ _adjoint(self.by_ground)
        covariance += noise[..., None] * np.eye(noise.shape[1])
        return np.asarray(np.linalg.inv(covariance))

    @cached_property
    def scores(self) -> ComplexArray:
        """(line, channel)."""
        return np.asarray((self.precision @ self.lines.measured[..., None])[..., 0])

    @cached_property
    def response(self) -> ComplexArray:
        """(line, channel, mode): the covariance of each channel with each mode's displacement."""
        shaken = _times(self.by_ground * self.spectra[1][:, None], self.participation)
        return np.asarray((self.force_with_channels - shaken) * self.receptance.conj()[:, None])

    @cached_property
    def modal(self) -> ComplexArray:
        """(line, mode): the smoothed displacements."""
        return smoothed(self.response, self.scores)

    def prior(self, unknowns: FloatArray) -> FloatArray:
        """(parameter + 2,): their variances. A storey that slips may soften, but not stiffen."""
        variances = self.spreads**2
        own = _SOFTENING * self.shares[:, list(COLUMNS)].max(axis=1).ravel()
        variances[: len(own)] += own.clip(max=1) * (unknowns[: len(own)] <= 0)
        return variances

    @cached_property
    def cost(self) -> float:
        """Minus the logarithm of the posterior."""
        misfit = np.sum(self.lines.measured.conj() * self.scores, axis=1).real
        each = misfit - np.linalg.slogdet(self.precision)[1]
        return float(
            self.lines.weights @ each + np.sum(self.unknowns**2 / self.prior(self.unknowns)) / 2
        )

    def with_variances(self) -> Self:
        """Each is multiplied by what the record shows of it over what it expects (MacKay 1992)."""
        lines, (slip, ground, noise) = self.lines, self.spectra
        weighted = self.precision @ self.by_force
        pulls = smoothed(self.by_force, self.scores)
        scale = lines.weights * slip
        seen = _gram(pulls * scale[:, None], pulls)
        expected = _gram(self.by_force * scale[:, None, None], weighted)
        shown, due = (
            np.sum(self.sources @ one * self.sources, (0, -1)) for one in (seen, expected)
        )
        variance = self.sizes * self.shares
        shares = self.shares * _ratio(shown * variance, due * variance)

        def by_band(
            values: FloatArray, base: FloatArray, shown: FloatArray, due: FloatArray
        ) -> FloatArray:
            shown, due = (
                values * (lines.weights * base * one @ lines.bands) for one in (shown, due)
            )
            return values * _ratio(shown, due, 1.0)

        shown = np.sum(pulls.conj() * (pulls @ self.slipping), axis=1).real
        due = np.sum(weighted.conj() * self.slip_with_channels, axis=(1, 2)).real / slip
        colour = by_band(self.colour, lines.slip, shown, due)
        colour /= lines.thinning @ (lines.slip * (lines.bands @ colour))
        shown = np.abs(smoothed(self.by_ground, self.scores)).T ** 2
        due = np.sum(self.by_ground.conj() * (self.precision @ self.by_ground), axis=1).real.T
        ground = by_band(self.ground, lines.ground.T, shown, due)
        own = lines.power * self.healthy.responds
        shown = np.sum(own * np.abs(self.scores) ** 2, axis=1)
        due = np.sum(own * np.einsum("fcc->fc", self.precision).real, axis=1)
        noise = by_band(self.noise, np.ones(1), shown, due)
        ends = np.abs(pulls) ** 2, np.sum(self.by_force.conj() * weighted, axis=1).real
        shown, due = (lines.weights @ np.sum(self.wandering * one, axis=1) for one in ends)
        wander = min(self.wander * float(_ratio(shown, due)), _MOST_WANDER)
        return replace(
            self,
            shares=shares.clip(max=_MOST_SHARE),
            colour=colour,
            ground=ground,
            noise=noise,
            wander=wander,
        )

    @cached_property
    def information(self) -> FloatArray:
        """(spring, spring): Fisher's, of the `shares` above zero."""
        forces = self.sources[0] * np.sqrt(self.sizes)[..., None]
        seen = _times(self.by_force, forces[self.shares > 0].T)
        whitened = _adjoint(seen) @ self.precision
        return sum(
            (
                weight * np.abs(left @ right) ** 2
                for weight, left, right in zip(
                    self.lines.weights * self.spectra[0] ** 2, whitened, seen, strict=True
                )
            ),
            np.zeros(()),
        )

    @cached_property
    def equations(self) -> tuple[FloatArray, FloatArray]:
        """The likelihood's Gauss-Newton curvature in the unknowns, and minus its exact gradient."""
        weights, modal = self.lines.weights, self.modal
        weighted = self.precision @ self.by_force
        pulls = smoothed(self.by_force, self.scores)
        strains = self.strains.reshape(-1, modal.shape[1])
        forces = strains * self.dynamics.building.springs.reshape(-1, 1)
        matrices = np.array(
            [forces[row != 0].T * row[row != 0] @ strains[row != 0] for row in self.loads]
        )
        slopes = np.array([0 * self.overtones + 1, self.overtones])
        shown = _gram(pulls * weights[:, None], modal)
        due = _gram(self.response * weights[:, None, None], weighted)
        net = pulls.conj() * modal - np.sum(weighted.conj() * self.response, axis=1).conj()
        damped = slopes @ (weights @ (net * self.viscous)).real
        gradient = -2 * np.r_[np.tensordot(matrices, shown - due, 2), damped]
        pushes = _times(modal, matrices.transpose(1, 2, 0).reshape(len(strains.T), -1))
        pushes = pushes.reshape(*modal.shape, -1)
        pushes = np.concatenate([pushes, (modal * self.viscous)[..., None] * slopes.T], axis=2)
        columns = self.by_force @ pushes
        normal = 2 * _gram(columns * weights[:, None, None], self.precision @ columns)
        return normal, gradient

    def with_stiffness(self) -> Self:
        (normal, gradient), step = self.equations, 0 * self.unknowns
        for _ in range(3):  # The prior depends on which side of zero the step ends.
            prior = self.prior(self.unknowns + step)
            step[:] = np.linalg.solve(normal + np.diag(1 / prior), gradient - self.unknowns / prior)
        step /= max(1.0, np.abs(step).max() / _LONGEST_STEP)
        for share in (1.0, 0.3):
            if (moved := replace(self, unknowns=self.unknowns + share * step)).cost < self.cost:
                return moved
        return self


def _ratio(shown: FloatArray, due: FloatArray, prior: float = 0.05) -> FloatArray:
    """A variance of which the record tells less than `prior` lines stays near where it is."""
    return np.asarray(((shown + prior) / (due + prior)).clip(0.2, 5))


def _adjoint(matrices: ComplexArray) -> ComplexArray:
    return matrices.conj().swapaxes(1, 2)


def _times(values: ComplexArray, matrix: FloatArray) -> ComplexArray:
    """`values @ matrix` as one product."""
    return np.reshape(values.reshape(-1, len(matrix)) @ matrix, (*values.shape[:-1], -1))


def smoothed(covariance: ComplexArray, scores: ComplexArray) -> ComplexArray:
    """(line, column), from (line, channel, column) and (line, channel)."""
    return np.asarray((scores.conj()[:, None] @ covariance)[:, 0].conj())


def _gram(first: ComplexArray, second: ComplexArray) -> FloatArray:
    """(column, column): the real part of firstᴴ second, over all other axes."""
    left, right = (one.reshape(-1, one.shape[-1]) for one in (first, second))
    return np.asarray((left.conj().T @ right).real)


def _parameters(building: Building, spread: float) -> list[Parameter]:
    """Each storey in each direction comes first."""
    geometry = building.geometry
    storeys, sides = range(1, geometry.storeys + 1), np.array([-1.0, 0.0, 1.0])[:, None, None]
    parameters = [
        Parameter(springs_of(building, direction, [storey], COLUMNS), _STOREY_SPREAD)
        for direction in geometry.directions
        for storey in storeys
    ]
    parameters.append(Parameter(springs_of(building), spread))
    for direction in geometry.directions:
        above = springs_of(building, direction, storeys)
        parameters += [
            Parameter(springs_of(building, direction), spread / 2),
            Parameter(above, spread, np.linspace(0.5, -0.5, geometry.storeys)),
            Parameter(above[:, BEAM], 2 * spread),
            Parameter(above[:, BENDING], 2 * spread),
            Parameter(springs_of(building, direction, [0], [BEAM]), 3 * spread),
        ]
        if geometry.plan:
            parameters += [Parameter(above, spread / 2, sides), Parameter(above[1], 3 * spread)]
    return parameters


def first_fit(healthy: Dynamics, lines: Lines, spread: float) -> Fit:
    building, bands = healthy.building, np.ones(lines.bands.shape[1])
    parameters, count = _parameters(building, spread), len(building.geometry.directions)
    loads = loading(parameters, building.springs.size).toarray()
    spreads = np.array([*(one.spread for one in parameters), *_DAMPING_SPREADS])
    none = np.zeros((count, 3, building.geometry.storeys))
    fit = Fit(
        lines,
        healthy,
        loads,
        spreads,
        0 * spreads,
        none,
        none + _FIRST_SHARE,
        bands,
        np.ones((count, 1)) * bands,
        0.03 * bands,
        _FIRST_WANDER,
    )
    moments = _gram(fit.modal * lines.thinning[:, None], fit.modal)
    squares = np.sum(fit.strains @ moments * fit.strains, axis=-1)[:, :CHORD, 1:]
    springs = building.springs[:, :CHORD, 1:].reshape(count, -1, *none.shape[1:])
    energies = np.sum(springs * squares.reshape(springs.shape), axis=1)
    kinds = energies.sum(axis=2, keepdims=True)
    strained = kinds > _LEAST_ENERGY * kinds.sum(axis=1, keepdims=True)
    return replace(
        fit,
        sizes=energies / springs.sum(axis=1),
        shares=fit.shares * strained,
        noise=bands * 0.03**2,
    )
