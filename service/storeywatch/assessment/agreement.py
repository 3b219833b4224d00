"""Whether the measured modes agree with the healthy ones, judged with no storey model."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from storeywatch.assessment.comparison import Comparison
from storeywatch.assessment.observation import CannotTellError
from storeywatch.domain.layout import SWAY, isolators_of, sketch_of
from storeywatch.domain.results import MeasuredMode, ModeDirection
from storeywatch.domain.structure import Channel, Direction
from storeywatch.verdict.decision import Doubt
from storeywatch.verdict.findings import BEYOND
from storeywatch_models.building.expectation import Expectation, Prediction
from storeywatch_models.building.fundamentals import motion_shares
from storeywatch_models.building.losses import as_softening
from storeywatch_models.building.modal_evidence import ModalEvidence
from storeywatch_models.modal.modes import Mode
from storeywatch_models.signals.arrays import FloatArray

_LABELS: tuple[ModeDirection, ...] = ("x", "y", "torsion")
_MOSTLY = 2 / 3
"""Share of a mode's energy that gives it a direction."""
_NOTABLE = 0.3
"""Of the largest amplitude: a peak that the baseline lacks is shown if it has as much."""
_MISFIT = 4.0
"""Standard errors, RMS, by which a first mode may differ from what the diagnosis makes of it."""


@dataclass(frozen=True)
class Agreement:
    comparison: Comparison

    @property
    def _evidence(self) -> ModalEvidence:
        return self.comparison.fit.evidence

    @property
    def _expected(self) -> Expectation:
        return self._evidence.expectation

    @cached_property
    def _paired(self) -> dict[int, Mode]:
        """The measured modes, by the place of the healthy one."""
        return {row: self._evidence.modes[at] for row, at in self._evidence.pairs}

    @property
    def _predicted(self) -> Prediction:
        return self.comparison.fit.state

    def _softening(self, row: int) -> tuple[float, float]:
        """That which a mode's frequency shows, and its standard error."""
        old, new = self._expected.modes[row], self._paired[row]
        return -2 * float(np.log(new.frequency / old.frequency)), 2 * np.hypot(old.error, new.error)

    def require_match(self) -> None:
        """One peak in a new place may be anything, unless it answers the measured ground motion or
        the building has no more modes than that."""
        rows = [row for row, _ in self.comparison.linear.evidence.fitted_pairs]
        rows = rows and [row for row, _ in self._evidence.fitted_pairs]
        harmless = self.comparison.leeway.usual
        alone = len(rows) == 1 < len(self._expected.modelled) and not self.comparison.fit.driven
        if not rows or (alone and abs(self._softening(rows[0])[0]) > harmless):
            peaks = ", ".join(f"{mode.frequency:.3g}" for mode in self.comparison.modes[:6])
            raise CannotTellError(
                f"the peaks at {peaks} Hz cannot be matched with the baseline's modes; "
                "check the sensors, and have the building looked at"
            )

    @cached_property
    def fall(self) -> str | None:
        """In words, if a first mode has fallen by more than any season or amplitude explains."""
        if isolators_of(self.comparison.structure):
            return None
        monitor = self.comparison.structure.monitor
        harmless = max(self.comparison.leeway.reach, as_softening(monitor.threshold))
        for direction, row in sorted(self._expected.fundamentals.items()):
            if row in self._paired and self._stands_out(row):
                softening, error = self._softening(row)
                if softening - BEYOND * error > harmless:
                    return (
                        f"the first mode in {SWAY[direction]} has fallen from "
                        f"{self._expected.frequencies[row]:.3g} to "
                        f"{self._paired[row].frequency:.3g} Hz"
                    )
        return None

    def _stands_out(self, row: int) -> bool:
        """Whether its peak has kept its size beside the others. A mode that falls moves the
        building more; a ghost on the flank of one has its shape, but no size."""
        old = max(self._expected.modes[other].amplitude for other in self._paired)
        new = max(mode.amplitude for mode in self._paired.values())
        kept = self._paired[row].amplitude * old
        return kept >= _NOTABLE * self._expected.modes[row].amplitude * new

    def doubts(self, direction: Direction) -> Iterator[Doubt]:
        """Why small indices in that direction would not mean that nothing has changed."""

        def doubt(sentence: str, points_to_loss: bool = False) -> Doubt:
            return Doubt(f"in {direction}, {sentence}", direction, None, points_to_loss)

        rows = [row for row, _ in self._evidence.fitted_pairs]
        row = self._expected.fundamentals.get(SWAY.index(direction))
        if row is not None and row not in self._paired:
            # Two modes that are closer than their damping show as one.
            apart = np.abs(np.log(self._expected.frequencies / self._expected.frequencies[row]))
            row = next((r for r in rows if apart[r] < self._expected.modes[r].damping), None)
        shares = self._expected.dynamics.shares[self._expected.numbers[rows]]
        if row is None or shares[:, SWAY.index(direction)].sum() < 1 - _MOSTLY:
            yield doubt("the first mode does not stand out")
            return
        posterior, at = self.comparison.fit.diagnosis.best.posterior, 2 * rows.index(row)
        if (posterior.squares > _MISFIT**2 * self._evidence.blocks)[at : at + 2].any():
            yield doubt(
                "no change of the storeys explains the first mode; have the building looked at"
            )
        softening, error = self._softening(row)
        stiffer = -softening - BEYOND * error > self.comparison.leeway.stiffer
        if stiffer and not isolators_of(self.comparison.structure):
            yield doubt(
                "the building is stiffer than weather explains; if it has been repaired or "
                "emptied, commission it again"
            )

    @cached_property
    def modes(self) -> list[MeasuredMode]:
        """Those that the baseline has, and any other that is notable."""
        rows = {id(mode): row for row, mode in self._paired.items()}
        least = _NOTABLE * max((mode.amplitude for mode in self._paired.values()), default=0.0)
        shown = [m for m in self._evidence.modes if id(m) in rows or m.amplitude > least]
        channels, described = self.comparison.channels, []
        commissioned = self.comparison.model.healthy(self.comparison.structure, channels).prior
        for mode in shown:
            row, since = rows.get(id(mode)), {}
            if row is not None:
                since["change"] = float(mode.frequency / self._expected.frequencies[row] - 1)
                since["baseline_frequency"] = float(commissioned.frequencies[row])
            if row is not None and (number := self._predicted.numbers[row]) >= 0:
                shares = self._predicted.dynamics.shares[number]
            else:
                [shares] = motion_shares(sketch_of(self.comparison.structure, channels), [mode])
            described.append(describe(mode, shares, channels).model_copy(update=since))
        return described

    def tracked(self, direction: Direction) -> tuple[list[float], list[float], str | None]:
        """Its frequencies and damping up to the highest measured mode, and a note on stand-ins."""
        rows = np.flatnonzero(self._expected.directions == SWAY.index(direction)).tolist()
        while rows and rows[-1] not in self._paired:
            rows.pop()
        modes = [self._paired.get(row, self._expected.modes[row]) for row in rows]
        frequencies = [
            mode.frequency if row in self._paired else float(self._predicted.frequencies[row])
            for row, mode in zip(rows, modes, strict=True)
        ]
        unseen = ", ".join(str(n) for n, row in enumerate(rows, 1) if row not in self._paired)
        note = f"mode {unseen} did not stand out, so its frequency and damping are the model's"
        return frequencies, [mode.damping for mode in modes], note if unseen else None


def describe(mode: Mode, shares: FloatArray, channels: list[Channel]) -> MeasuredMode:
    """`shares`, (3,), divides its energy between x, y and twist."""
    shape = mode.shape / mode.shape[np.abs(mode.shape).argmax()]
    return MeasuredMode(
        frequency=mode.frequency,
        frequency_error=mode.frequency * mode.error,
        damping=mode.damping,
        direction=_LABELS[shares.argmax()] if shares.max() > _MOSTLY else "mixed",
        shape={c.name: round(float(one), 4) for c, one in zip(channels, shape, strict=True)},
    )
