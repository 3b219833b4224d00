"""A building whose rigid floors stand on four edge frames, which can soften and yield."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from storeywatch_models.signals.arrays import FloatArray

SOUTH, NORTH, WEST, EAST = range(4)
"""The frames. The first two resist motion in x, and the others in y."""
_SLIP_ITERATIONS = 4
"""Slip changes the drift within one step by a few percent of itself, so this is ample."""


@dataclass(frozen=True)
class EdgeFrames:
    plan: tuple[float, float]
    """m along x and y."""
    mass: FloatArray
    """(storey,), kg, spread evenly over each floor."""
    stiffness: FloatArray
    """(storey, frame), N/m."""
    damping: float
    """Ratio of critical, in every mode."""
    yield_drift: float = np.inf
    """m."""
    hardening: float = 0.1
    """A frame's stiffness after yield, over its first."""

    def lever(self, position: tuple[float, float], direction: str) -> FloatArray:
        """(3,): the motion at a place, in m from a corner, per unit of a floor's x, y and twist."""
        x, y = np.subtract(position, np.divide(self.plan, 2))
        return np.array([1.0, 0.0, -y] if direction == "x" else [0.0, 1.0, x])


class Simulation:
    """Advances a building exactly, for loads and slip that are linear between samples."""

    def __init__(self, building: EdgeFrames, rate: float) -> None:
        self._building, self._rate = building, rate
        storeys, (length, width) = len(building.mass), building.plan
        edges = [((0, 0), "x"), ((0, width), "x"), ((0, 0), "y"), ((length, 0), "y")]
        levers = np.array([building.lever(*edge) for edge in edges])
        self._drifts = np.kron(np.eye(storeys) - np.eye(storeys, k=-1), levers)
        self._mass = np.kron(building.mass, [1, 1, (length**2 + width**2) / 12])
        squares, shapes = linalg.eigh(self._stiffness(building.stiffness), np.diag(self._mass))
        loads = self._mass[:, None] * shapes
        self._damping = loads * (2 * building.damping * np.sqrt(squares)) @ loads.T
        self._state = np.zeros(6 * storeys)
        self._load = np.zeros(3 * storeys)
        self._slip = np.zeros(4 * storeys)
        self.peak_drift = np.zeros((storeys, 4))
        """(storey, frame), m: the greatest so far."""
        self.soften(np.zeros((storeys, 4)))

    def _stiffness(self, frames: FloatArray) -> FloatArray:
        return np.asarray(self._drifts.T * frames.ravel() @ self._drifts)

    def soften(self, losses: FloatArray) -> None:
        """From now on each frame lacks this share, (storey, frame), of its healthy stiffness."""
        frames, count = self._building.stiffness * (1 - losses), len(self._mass)
        mass = self._mass[:, None]
        self._restoring = -np.hstack([self._stiffness(frames), self._damping]) / mass
        self._relief = self._drifts.T * ((1 - self._building.hardening) * frames.ravel()) / mass
        # The state, the load and the load's change over one step form one linear system.
        system = np.eye(4 * count, k=count) / self._rate
        system[count : 2 * count, : 2 * count] = self._restoring / self._rate
        system[2 * count : 3 * count, 3 * count :] = np.eye(count)
        step = linalg.expm(system)[: 2 * count]
        self._carry, self._ramp = step[:, : 2 * count], step[:, 3 * count :]
        self._held = step[:, 2 * count : 3 * count] - self._ramp

    def advance(self, ground: FloatArray, forces: FloatArray) -> FloatArray:
        """The floors' absolute acceleration, (time, floor, 3), in x, y and twist.

        `ground` is (time, 2) in m/s², and `forces` (time, floor, 3) in N and N m.
        """
        count, reach = len(self._mass), self._building.yield_drift
        pushed = forces.reshape(len(ground), count) / self._mass
        shaken = np.tile(np.pad(ground, ((0, 0), (0, 1))), count // 3)
        states, loads = np.empty((len(ground), 2 * count)), pushed - shaken
        relief = self._relief @ self._slip
        for at, load in enumerate(loads):
            known = self._carry @ self._state + self._held @ self._load
            self._state, before = known + self._ramp @ (load + relief), self._slip
            for _ in range(_SLIP_ITERATIONS if reach < np.inf else 0):
                drift = self._drifts @ self._state[:count]
                if np.abs(drift - before).max() <= reach:
                    break
                self._slip = np.clip(before, drift - reach, drift + reach)
                relief = self._relief @ self._slip
                self._state = known + self._ramp @ (load + relief)
            load += relief
            states[at], self._load = self._state, load
        drifts = np.abs(states[:, :count] @ self._drifts.T).max(axis=0)
        self.peak_drift = np.maximum(self.peak_drift, drifts.reshape(-1, 4))
        return np.asarray(states @ self._restoring.T + loads + shaken).reshape(forces.shape)
