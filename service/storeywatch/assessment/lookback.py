"""The blocks that a window's evidence is summed from: back to the last shaking, gap or change."""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Protocol

import numpy as np

from storeywatch.assessment.observation import Observation
from storeywatch_models.evidence.blocks import LEAD_IN, Block
from storeywatch_models.evidence.changes import Readings, since_last_change
from storeywatch_models.evidence.shaking import AROUND_A_BURST, BURST, Sizes
from storeywatch_models.modal.subspace import edges_between
from storeywatch_models.pnode.refit import Healthy
from storeywatch_models.pnode.scores import Scores
from storeywatch_models.pnode.smoother import Spectrum
from storeywatch_models.signals.motion import DISPLACEMENT

LOOKBACK = 600.0
"""s over which ambient evidence builds up."""
_BLOCK = 30.0
"""s. Blocks end on its multiples, as windows do by default."""
_SHORTEST = 8.0
"""s. What is left of a span beyond its last whole block joins that block, if it is shorter."""
_LONGEST_GAP = 5.0
"""s. A longer gap may hide the shaking that caused it."""
_SAME_RATE = 0.01
"""Share by which the sampling rates of two blocks may differ, and their bands still add up."""


@dataclass(frozen=True)
class Evidence:
    """All that is kept of one block of samples."""

    start: float
    end: float
    block: Block
    sizes: Sizes
    readings: Readings
    scores: Scores


Source = tuple[float, float, Hashable]
"""The span of samples that evidence was made from, and all else that it depends on."""


class Kept(Protocol):
    """Such as a dict. An entry holds for one baseline and structure, until a sample within its
    span arrives or changes."""

    def get(self, source: Source, /) -> list[Evidence] | None: ...

    def __setitem__(self, source: Source, found: list[Evidence], /) -> None: ...


@dataclass(frozen=True)
class Past:
    """The stream before a window."""

    since: float
    observe: Callable[[float, float, Sequence[str]], Observation | None]
    """Those channels in [start, end)."""
    kept: Kept


@dataclass(frozen=True)
class Lookback:
    window: Observation
    healthy: Healthy
    rows: Sequence[int]
    """The places among the window's channels of those that `healthy` has."""
    band: tuple[float, float]
    """Hz."""
    past: Past | None

    def blocks(self) -> list[Evidence]:
        """In order of time. The last ends with the window."""
        if self.past:
            found = self._between(self.past.since)
            if (since := _undisturbed_since(found, self.window.start)) > self.past.since:
                found = self._between(since)
        else:
            found = self._between(self.window.start)
        return found[since_last_change([one.readings for one in found]) :]

    def _between(self, start: float) -> list[Evidence]:
        # To the nearest millisecond, which is the next block's start if the samples fill this one.
        end = round(self.window.end, 3)
        end = (
            whole
            if abs((whole := round(end / _BLOCK) * _BLOCK) - end) < 1 / self.window.rate
            else end
        )
        spans = [(start, end)] if self.past else self._stretches(end)
        found = []
        for first, last in spans:
            counts = range(
                math.ceil((first + _SHORTEST) / _BLOCK), math.ceil((last - _SHORTEST) / _BLOCK)
            )
            for span in pairwise([first, *(count * _BLOCK for count in counts), last]):
                found += self._of(*span)
        return found

    def _stretches(self, end: float) -> list[tuple[float, float]]:
        """Those that hold samples: a stray timestamp may lie years from the rest."""
        spans = [(start, start + span.duration) for start, span in self.window.spans]
        return [*spans[:-1], (spans[-1][0], end)]

    def _of(self, start: float, end: float) -> list[Evidence]:
        if self.past is None:
            return self._transformed(self.window.between(start - LEAD_IN, end), start)
        key = start - LEAD_IN, end, (self.window.names, float(f"{self.window.rate:.3g}"))
        if (found := self.past.kept.get(key)) is None:
            observed = self.past.observe(start - LEAD_IN, end, self.window.names)
            found = self.past.kept[key] = self._transformed(observed, start)
        return found

    def _transformed(self, observed: Observation | None, start: float) -> list[Evidence]:
        """One for each part with no gap. None if a channel or the rate is not the window's."""
        window = self.window
        if (
            not observed
            or observed.names != window.names
            or abs(observed.rate / window.rate - 1) > _SAME_RATE
        ):
            return []
        edges, found = edges_between(*self.band, float(f"{window.rate:.3g}")), []
        for first, span in observed.spans:
            lead = max(math.ceil((start - first) * span.rate - 1e-3), 0)
            own = span.cut(lead, span.samples.shape[1])
            if own.duration >= _SHORTEST / 2:
                began, known = first + lead / span.rate, own.select(self.rows)
                spectrum = Spectrum.of(known)
                moved = spectrum.lines * (2j * np.pi * spectrum.frequencies[:, None]) ** (
                    DISPLACEMENT - known.order
                )
                evidence = Evidence(
                    start=began,
                    end=began + own.duration,
                    block=Block.of(span, first, lead, edges),
                    sizes=Sizes.of(observed.roof(own), began, own.rate),
                    readings=self.healthy.gauge.read(spectrum.frequencies, moved, own.duration),
                    scores=self.healthy.scores(spectrum, known.order),
                )
                found.append(evidence)
        return found


def _undisturbed_since(blocks: Sequence[Evidence], start: float) -> float:
    """The end of the last shaking or long gap before a window; its `start` if it is shaken."""
    if not blocks:
        return start
    sizes = Sizes.joined([one.sizes for one in blocks])
    before = sizes.ends <= start
    if not before.any() or before.all():
        return start
    if sizes.values[~before].max() > BURST * np.median(sizes.values[before]):
        return start
    bursts = sizes.bursts(float(np.median(sizes.values[~before]))) + AROUND_A_BURST
    resumed = [b.start for a, b in pairwise(blocks) if b.start - a.end > _LONGEST_GAP]
    return min(float(max([-np.inf, *bursts, *resumed])), start)
