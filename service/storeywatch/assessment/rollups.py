"""Assessments summed up by hour and by day, so that years of history stay small."""

from typing import Any, Self

from storeywatch.domain.results import Assessment, Result, StoreyIndex, StoreyState
from storeywatch.domain.structure import Direction


class Range(Result):
    direction: Direction
    index: float
    """The mean."""
    least: float
    greatest: float
    damaged: bool
    """In any window."""
    windows: int


class IndexRange(Range):
    storeys: list[int]


class StoreyRange(Range):
    storey: int


def _widened(old: Range | None, new: StoreyIndex | StoreyState) -> dict[str, Any]:
    """The fields of `old`, with one more window."""
    windows = old.windows + 1 if old else 1
    return {
        "direction": new.direction,
        "index": old.index + (new.index - old.index) / windows if old else new.index,
        "least": min(old.least, new.index) if old else new.index,
        "greatest": max(old.greatest, new.index) if old else new.index,
        "damaged": new.finding == "changed" or bool(old and old.damaged),
        "windows": windows,
    }


class Rollup(Result):
    start: float
    end: float
    assessed: int = 0
    cannot_tell: int = 0
    indices: list[IndexRange] = []
    by_storey: list[StoreyRange] = []
    frequencies: dict[Direction, list[float]] = {}
    """Hz: means over the windows that found the most modes."""
    frequency_windows: dict[Direction, int] = {}

    def including(self, assessment: Assessment) -> Self:
        if assessment.status != "assessed":
            return self.model_copy(update={"cannot_tell": self.cannot_tell + 1})
        runs = {(old.direction, tuple(old.storeys)): old for old in self.indices}
        for run in assessment.indices:
            key = run.direction, tuple(run.storeys)
            runs[key] = IndexRange(storeys=run.storeys, **_widened(runs.get(key), run))
        storeys = {(old.direction, old.storey): old for old in self.by_storey}
        for row in assessment.by_storey:
            place = row.direction, row.storey
            storeys[place] = StoreyRange(storey=row.storey, **_widened(storeys.get(place), row))
        frequencies, counts = dict(self.frequencies), dict(self.frequency_windows)
        for direction, found in assessment.frequencies.items():
            means = frequencies.get(direction, [])
            if len(found) > len(means):
                frequencies[direction], counts[direction] = found, 1
            elif found and len(found) == len(means):
                counts[direction] += 1
                pairs = zip(means, found, strict=True)
                frequencies[direction] = [m + (f - m) / counts[direction] for m, f in pairs]
        update = {
            "indices": list(runs.values()),
            "by_storey": list(storeys.values()),
            "assessed": self.assessed + 1,
            "frequencies": frequencies,
            "frequency_windows": counts,
        }
        return self.model_copy(update=update)
