"""What commissioning found out about a baseline's worth, for the engineer who approves it."""

from storeywatch.domain.results import Result
from storeywatch.domain.structure import Direction


class PowerSpectrum(Result):
    frequencies: list[float]
    """Hz."""
    density: list[float]
    """(m/s²)²/Hz: the mean over the floors' horizontal channels."""


class SmallestLoss(Result):
    storey: int
    direction: Direction
    loss: float | None
    """That which half of all windows would call a change; null if none short of collapse would."""


class NextSensor(Result):
    level: int
    direction: Direction
    position: tuple[float, float] | None
    detail: str
    """What it would gain, in a sentence for the engineer."""


class Review(Result):
    warnings: list[str] = []
    """Reasons not to activate the baseline as it is."""
    spectrum: PowerSpectrum | None = None
    smallest_losses: list[SmallestLoss] = []
    next_sensor: NextSensor | None = None
