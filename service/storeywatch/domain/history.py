"""What a building's long history shows, as it appears in JSON."""

from datetime import UTC, datetime
from typing import Literal

from storeywatch.domain.results import Result
from storeywatch_models.history.cells import YEAR


class Change(Result):
    """A loss of stiffness that the seasons do not explain. A drift's figures are for a year."""

    kind: Literal["step", "drift"]
    start: float
    found: float
    """The time of the row that proved it."""
    modes: dict[str, float]
    """The relative change of each frequency that fell."""
    loss: float
    """The share of stiffness that those modes have lost, on average."""
    low: float
    high: float
    undone: float | None = None
    """When a step was found to have come back."""

    def lost_by(self, time: float) -> float:
        """The share of stiffness that it has taken by then."""
        years = 1.0 if self.kind == "step" else max(time - self.start, 0.0) / YEAR
        return 1 - float((1 - self.loss) ** years)

    @property
    def sentence(self) -> str:
        day = f"{datetime.fromtimestamp(self.start, UTC):%Y-%m-%d}"
        size, modes = f"{self.loss:.1%} of its stiffness", ", ".join(self.modes)
        interval = f"({self.low:.1%} to {self.high:.1%}, in {modes})"
        if self.kind == "drift":
            return f"the building has been losing {size} a year {interval} since about {day}"
        came_back = ", which came back" if self.undone else ""
        return f"the building lost {size} {interval} on {day}{came_back}"


class Trend(Result):
    changes: list[Change] = []
    modes: list[str] = []
    weather: list[str] = []
    """The columns that were judged, and those that helped to explain them."""
    since: float | None = None
    """Where the service began again, as the building was commissioned anew after a change."""
    learnt_until: float | None = None
    """Null while there is too little to learn from, and nothing is judged."""
    end: float | None = None
    months_known: int = 0
    """Of the twelve: those in which the building has been seen."""
    notes: list[str] = []
