"""Which of a file's clocks goes with a signal: that named after it, or else that beside it."""

import re
from collections.abc import Iterable, Sequence
from typing import TypeVar

import numpy as np

from storeywatch.records.names import split_brackets
from storeywatch_models.signals.arrays import FloatArray

_Key = TypeVar("_Key")
_TIME_WORD = re.compile(r"(time(stamps?)?|zeit|ts?)\d*")
_UNIT_RATIOS = (1, 60, 1e3, 3600, 86_400, 1e6, 86_400e3, 1e9)
_PACE = 0.02
"""By which a computer's stamps may stray from its logger's over a few hundred rows."""


def words_of(name: str) -> frozenset[str]:
    name = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", (split_brackets(name) or (name,))[0])
    return frozenset(re.findall(r"[^\W_]+", name.casefold()))


def subject_of(name: str) -> frozenset[str] | None:
    """The other words in a name such as "time_roof"; None if it has no word for time."""
    words = words_of(name)
    others = frozenset(word for word in words if not _TIME_WORD.fullmatch(word))
    return None if others == words else others


def rises(column: FloatArray) -> bool:
    """Whether it rises in near-even steps, as a clock does and no signal."""
    steps = np.diff(column[np.isfinite(column)])
    if len(steps) < 2 or not (usual := np.median(steps)) > 0:
        return False
    return bool(np.mean(np.abs(steps - usual) < 0.9 * usual) > 0.9)


def same_pace(one: float, other: float) -> bool:
    """Whether two clocks' times over the same rows are one span, perhaps in another unit."""
    if not one or not other:
        return True
    ratio = max(abs(one / other), abs(other / one))
    return any(abs(ratio / unit - 1) < _PACE for unit in _UNIT_RATIOS)


def named_after(name: str, clocks: Iterable[tuple[_Key, str]]) -> _Key | None:
    """Of the clocks, each a key and a name, that whose name says most of the signal's."""
    words = words_of(name)
    subjects = {key: subject_of(clock) or frozenset() for key, clock in clocks}
    own = [key for key, subject in subjects.items() if subject <= words]
    own = [key for key in own if not all(map(str.isdecimal, subjects[key]))]
    return max(own, key=lambda key: len(subjects[key]), default=None)


def beside(column: int, clocks: Sequence[int], signals: Sequence[int]) -> int:
    """The clock before a column; or after it, where the file ends with one and starts with none."""
    if min(signals) < min(clocks) and max(signals) < max(clocks):
        return min(clock for clock in clocks if clock > column)
    return max((clock for clock in clocks if clock < column), default=min(clocks))
