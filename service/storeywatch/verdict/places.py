"""Storeys and directions in words."""

from collections.abc import Iterable
from itertools import groupby

from storeywatch.domain.layout import SWAY
from storeywatch.domain.results import storey_label
from storeywatch_models.building.losses import Run


def in_words(parts: Iterable[Run]) -> str:
    """Such as "storeys 2-4, 7 in x and storey 3 in y"."""
    own: dict[int, set[int]] = {}
    for part in parts:
        own.setdefault(part.direction, set()).update(part.storeys)
    along: dict[str, list[str]] = {}
    for direction, storeys in sorted(own.items()):
        along.setdefault(listed(storeys), []).append(SWAY[direction])
    return ", and ".join(f"{words} in {' and '.join(ways)}" for words, ways in along.items())


def listed(storeys: Iterable[int]) -> str:
    """Such as "storeys 2-4, 7"."""
    ascending = sorted(storeys)
    runs = groupby(enumerate(ascending), key=lambda pair: pair[1] - pair[0])
    labels = [storey_label([storey for _, storey in run]) for _, run in runs]
    return f"storey{'s' * (len(ascending) > 1)} {', '.join(labels)}"
