"""The losses that an assessment shows, and those that it rules out."""

import math

from msgspec import Struct

from storeywatch.domain.event import name_storeys
from storeywatch.domain.results import QUIET, Assessment, MeasuredMode, StoreyIndex, StoreyState

BUILDING = "building"
"""The place of a change that no storey explains. Other places are as `x 3`, for storey 3 in x."""
_RECOVERED = 0.75
"""Share of the threshold under which an index must fall again, so that an alert cannot flap."""
_INTERVAL = 1.96
"""Standard errors on either side of a frequency: 95%, as for an index."""


class Loss(Struct, array_like=True):
    share: float
    """The share of stiffness that is lost."""
    low: float
    text: str
    confirmed: bool = True
    notified: float = 0.0
    """The greatest share that receivers have heard of."""
    shown_by: str = ""
    """The storey, run or mode that `share` is of, as `Clearance` names it, if known."""
    is_mean: bool = False
    """Whether it is of a run in which no one storey can be named."""


class Clearance(Struct, array_like=True):
    """What one window rules out."""

    whole: bool = False
    """Whether its verdict is `no_change_seen`."""
    bounds: dict[str, float] = {}
    """The greatest loss that could hide in each storey, run and mode."""

    @classmethod
    def of(cls, assessment: Assessment, threshold: float) -> "Clearance":
        bounds = {}
        for row in _rows(assessment):
            weather = assessment.common.get(row.direction, 0.0)
            sound = row.finding in QUIET and row.index - weather < _RECOVERED * threshold
            bounds[_name(row)] = row.high - weather if sound else math.inf
        stiffening = min([0.0, *assessment.common.values()])
        for mode in assessment.modes if assessment.verdict in QUIET else ():
            if mode.change is not None and mode.baseline_frequency:
                # Weather moves each mode its own way, so it must be nearer to sound than to fallen.
                least = mode.change - _INTERVAL * mode.frequency_error / mode.baseline_frequency
                bounds[_name(mode)] = 2 * (_share(least) - stiffening)
        return cls(assessment.verdict == "no_change_seen", bounds)

    def rules_out(self, place: str, loss: Loss) -> bool:
        if self.whole and (place == BUILDING or not loss.shown_by):
            return True
        return self.bounds.get(loss.shown_by, math.inf) < loss.share

    def rules_out_all(self, losses: dict[str, Loss]) -> bool:
        return all(self.rules_out(place, loss) for place, loss in losses.items())


def losses_of(assessment: Assessment) -> dict[str, Loss]:
    """By place. A run's mean is given only where none of its storeys is named."""
    losses: dict[str, Loss] = {}
    for row in sorted(_rows(assessment), key=lambda row: len(_storeys(row))):
        places = [f"{row.direction} {storey}" for storey in _storeys(row)]
        if row.finding == "changed" and losses.keys().isdisjoint(places):
            text, is_mean = _describe(row), len(places) > 1
            for place in places:
                losses[place] = Loss(row.index, row.low, text, shown_by=_name(row), is_mean=is_mean)
    if assessment.verdict == "changed" and not losses:
        losses[BUILDING] = unplaced(assessment, assessment.reason)
    return losses


def unplaced(assessment: Assessment, reason: str | None) -> Loss:
    """A change of the whole building, as great as that of the mode that has fallen most."""
    text = "the building has changed, though no storey can be named"
    text = f"{text}: {reason.rstrip('.')}" if reason else text
    falls = [(_share(mode.change), _name(mode)) for mode in assessment.modes if mode.change]
    share, name = max([(0.0, ""), *falls])
    return Loss(share, share, text, shown_by=name)


def _share(change: float) -> float:
    """Of stiffness lost, which goes with the square of frequency."""
    return 1 - (1 + change) ** 2


def _rows(assessment: Assessment) -> list[StoreyState | StoreyIndex]:
    return [*assessment.by_storey, *assessment.indices]


def _storeys(row: StoreyState | StoreyIndex) -> list[int]:
    return row.storeys if isinstance(row, StoreyIndex) else [row.storey]


def _name(measured: StoreyState | StoreyIndex | MeasuredMode) -> str:
    if isinstance(measured, MeasuredMode):
        return f"{measured.baseline_frequency} Hz"
    return f"{measured.direction} {name_storeys(_storeys(measured))}"


def _describe(row: StoreyState | StoreyIndex) -> str:
    storeys = _storeys(row)
    verb, whose = ("have together lost", "their") if storeys[1:] else ("has lost", "its")
    text = (
        f"{name_storeys(storeys)} {verb} {row.index:.0%} of {whose} stiffness "
        f"in {row.direction} ({row.low:.0%} to {row.high:.0%})"
    )
    across = "y" if row.direction == "x" else "x"
    return f"{text}, on the side of {row.side} {across}" if row.side else text
