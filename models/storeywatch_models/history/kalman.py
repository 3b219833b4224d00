"""A Kalman filter of the healthy building, which weighs the evidence for changes as it goes.

The state has a row for each term's coefficient and for each process of the wander, and a column for
each mode. A candidate is a jump in that state at some past time. Following how the filter would
have answered each one gives its likelihood exactly, even once the filter has partly learnt it
(the generalised likelihood ratio of Willsky and Jones, 1976).
"""

import numpy as np
from scipy import linalg, special

from storeywatch_models.history.cells import Cells
from storeywatch_models.history.wander import TIMES, Wander
from storeywatch_models.signals.arrays import FloatArray


class Filter:
    def __init__(self, cells: Cells, wander: Wander, candidates: int) -> None:
        self._cells, self._wander = cells, wander
        self._modes = modes = cells.values.shape[1]
        self.terms = len(cells.spreads)
        self._steady = linalg.block_diag(*wander.covariances)
        prior = np.diag(cells.spreads.repeat(modes) ** 2)
        self._covariance = linalg.block_diag(prior, self._steady)
        self.state = np.zeros((self.terms + len(TIMES), modes))
        self._unlearnt = np.zeros((self.state.size, candidates, modes))
        """What a unit jump of each candidate and mode has left of error in the state."""
        self._jumps = self._unlearnt.copy()
        self.scores = np.zeros((candidates, modes))
        self.information = np.zeros((candidates, modes, modes))
        """The gradient and the curvature of the log likelihood in each candidate's sizes."""

    def propose(self, candidate: int, jump: dict[int, float]) -> None:
        """From the next cell on, the candidate is a jump of these rows of the state."""
        self.scores[candidate] = self.information[candidate] = self._unlearnt[:, candidate] = 0.0
        modes = np.arange(self._modes)
        for row, size in jump.items():
            self._unlearnt[row * self._modes + modes, candidate, modes] = size
        self._jumps[:, candidate] = self._unlearnt[:, candidate]

    def advance(self, seconds: float) -> None:
        kept = np.exp(-seconds / TIMES).repeat(self._modes)
        at = slice(self.terms * self._modes, None)
        self.state.ravel()[at] *= kept
        self._unlearnt[at] *= kept[:, None, None]
        self._covariance[at] *= kept[:, None]
        self._covariance[:, at] *= kept
        self._covariance[at, at] += self._steady * (1 - kept**2)

    def observe(self, cell: int, stray: float) -> bool:
        """False, with no effect, if a cell so far from its prediction is rarer than `stray`."""
        cells, modes = self._cells, self._modes
        seen = np.flatnonzero(cells.counts[cell])
        row = np.append(cells.terms[cell], np.ones(len(TIMES)))
        reading = (np.eye(modes)[seen, None, :] * row[:, None]).reshape(len(seen), -1)
        shared = reading @ self._covariance
        noise = np.diag(self._wander.row_variance[seen] / cells.counts[cell, seen])
        whiten = np.linalg.inv(np.linalg.cholesky(shared @ reading.T + noise))
        surprise = whiten @ (cells.values[cell, seen] - (row @ self.state)[seen])
        if special.chdtrc(len(seen), surprise @ surprise) < stray:
            return False
        gain = (whiten @ shared).T
        unlearnt = self._unlearnt.reshape(self.state.size, -1)
        shown = whiten @ reading @ unlearnt
        self.state += (gain @ surprise).reshape(self.state.shape)
        self._covariance -= gain @ gain.T
        unlearnt -= gain @ shown
        by_candidate = shown.reshape(len(seen), -1, modes).transpose(1, 0, 2)
        self.scores += surprise @ by_candidate
        self.information += by_candidate.transpose(0, 2, 1) @ by_candidate
        return True

    def accept(self, candidate: int, sizes: FloatArray, covariance: FloatArray) -> None:
        """Takes a jump of `sizes`, (mode,), into the state, and drops every candidate."""
        unlearnt = self._unlearnt[:, candidate]
        self.state += (unlearnt @ sizes).reshape(self.state.shape)
        self._covariance += unlearnt @ covariance @ unlearnt.T
        self.scores[:] = self.information[:] = self._unlearnt[:] = 0.0

    def fold(self, row: int, into: int, times: float) -> None:
        """Adds one row of the state, so many `times`, to another, and fixes it at zero."""
        move = np.eye(len(self.state))
        move[[into, row], row] = times, 0.0
        self.state = move @ self.state
        each = np.kron(move, np.eye(self._modes))
        self._covariance = each @ self._covariance @ each.T

    def state_without(self, candidate: int, sizes: FloatArray) -> FloatArray:
        """The state that the filter would have reached, had there been no such jump."""
        learnt = self._jumps[:, candidate] - self._unlearnt[:, candidate]
        return np.asarray(self.state - (learnt @ sizes).reshape(self.state.shape))

    def covariance_of(self, row: int) -> FloatArray:
        """(mode, mode), of one row of the state."""
        at = slice(row * self._modes, (row + 1) * self._modes)
        return np.array(self._covariance[at, at])
