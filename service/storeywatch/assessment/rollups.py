"""Assessments summed up by hour and by day, so that years of history stay small."""

from typing import Self

from storeywatch.domain.results import Assessment, Result
from storeywatch.domain.structure import Direction


class IndexRange(Result):
    storeys: list[int]
    direction: Direction
    index: float
    """The mean."""
    least: float
    greatest: float
    damaged: bool
    """In any window."""
    windows: int


class Rollup(Result):
    start: float
    end: float
    assessed: int = 0
    cannot_tell: int = 0
    indices: list[IndexRange] = []
    frequencies: dict[Direction, list[float]] = {}
    """Hz: means over the windows that found the most modes."""
    frequency_windows: dict[Direction, int] = {}

    def including(self, assessment: Assessment) -> Self:
        if assessment.status != "assessed":
            return self.model_copy(update={"cannot_tell": self.cannot_tell + 1})
        ranges = {(old.direction, tuple(old.storeys)): old for old in self.indices}
        for new in assessment.indices:
            old = ranges.get((new.direction, tuple(new.storeys)))
            windows = old.windows + 1 if old else 1
            ranges[new.direction, tuple(new.storeys)] = IndexRange(
                storeys=new.storeys,
                direction=new.direction,
                index=old.index + (new.index - old.index) / windows if old else new.index,
                least=min(old.least, new.index) if old else new.index,
                greatest=max(old.greatest, new.index) if old else new.index,
                damaged=new.damaged or bool(old and old.damaged),
                windows=windows,
            )
        frequencies, counts = dict(self.frequencies), dict(self.frequency_windows)
        for direction, found in assessment.frequencies.items():
            means = frequencies.get(direction, [])
            if len(found) > len(means):
                frequencies[direction], counts[direction] = found, 1
            elif found and len(found) == len(means):
                counts[direction] += 1
                pairs = zip(means, found, strict=True)
                frequencies[direction] = [m + (f - m) / counts[direction] for m, f in pairs]
        update = {"indices": list(ranges.values()), "assessed": self.assessed + 1}
        update |= {"frequencies": frequencies, "frequency_windows": counts}
        return self.model_copy(update=update)
