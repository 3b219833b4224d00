"""What the monitor finds, as it appears in JSON. Values are in SI and times in Unix seconds."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from storeywatch.domain.structure import Direction

FaultKind = Literal[
    "dead", "stuck", "noise", "clipped", "reversed", "gain", "swapped", "skew", "silent"
]
Finding = Literal["changed", "cannot_tell", "partly_checked", "no_change_seen"]
QUIET: tuple[Finding, ...] = ("partly_checked", "no_change_seen")
"""The verdicts that raise no alert."""
Side = Literal["low", "high"]
Estimator = Literal["modal", "pnode_linear", "pnode_neural"]
ExplanationKind = Literal["weather", "storey", "floor", "hinge", "foundation", "sensor"]
ModeDirection = Literal["x", "y", "torsion", "mixed"]


class Result(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class SensorFault(Result):
    channel: str
    kind: FaultKind
    detail: str = ""
    """The evidence, in a sentence for the engineer."""


class RestoringCurve(Result):
    """A storey's force against its drift, as the trained network has it."""

    drift: list[float]
    """m."""
    force: list[float]
    """N; on an arbitrary scale if the structure gives no masses."""
    healthy_force: list[float]

    @property
    def is_bent(self) -> bool:
        """Whether it leaves the chord between its ends by more than its rounding."""
        first, last = self.force[0], self.force[-1]
        steps = len(self.force) - 1
        chord = (first + (last - first) * at / steps for at in range(steps + 1))
        return any(
            abs(a - b) > 1e-3 * abs(last - first) for a, b in zip(self.force, chord, strict=True)
        )


class StoreyIndex(Result):
    storeys: list[int]
    direction: Direction
    index: float
    """The whole share of stiffness lost."""
    low: float
    high: float
    damaged: bool
    """Whether `finding` is "changed"."""
    finding: Finding = "cannot_tell"
    side: Side | None = None
    """Where across the plan the loss lies, along the other axis; null if even or unknown."""
    cubic: float | None = None
    """Added cubic stiffness, N/m³."""
    damping_change: float | None = None
    """Damping gained, as a share of the healthy damping."""
    curve: RestoringCurve | None = None


class StoreyState(Result):
    """One storey in one direction, whatever the sensors."""

    storey: int
    direction: Direction
    index: float
    """The share lost of its whole stiffness, over all its frames and walls."""
    low: float
    high: float
    """A 95% interval that holds even if this storey alone has changed."""
    finding: Finding
    side: Side | None = None
    curve: RestoringCurve | None = None


class MeasuredMode(Result):
    frequency: float
    """Hz."""
    frequency_error: float
    """Hz, one standard error."""
    damping: float
    """Ratio of critical."""
    direction: ModeDirection
    change: float | None = None
    """The frequency's relative change from the baseline; null for a mode that it lacks."""
    baseline_frequency: float | None = None
    """Hz, exactly as the baseline holds it, whatever the weather. It tells which mode this is."""
    shape: dict[str, float] = {}
    """Each channel's signed motion in this mode, with 1 for the greatest."""


class Explanation(Result):
    """An account of the whole building that the evidence does not rule out."""

    kind: ExplanationKind
    detail: str
    """In a sentence for the engineer."""
    probability: float
    """Among the explanations that were tried."""
    storeys: list[int] = []
    channels: list[str] = []


class Assessment(Result):
    status: Literal["assessed", "cannot_tell"]
    verdict: Finding = "cannot_tell"
    reason: str | None = None
    """Why it cannot tell, what could hide under a quiet verdict, or why no storey is named."""
    points_to_loss: bool = False
    """Whether it holds evidence of a loss, proven or not, and not just a want of evidence."""
    start: float | None = None
    end: float | None = None
    baseline: str | None = None
    method: str | None = None
    estimator: Estimator | None = None
    modes: list[MeasuredMode] = []
    """Measured modes of all channels together, lowest first."""
    explanations: list[Explanation] = []
    """The likeliest first."""
    common: dict[Direction, float] = {}
    indices: list[StoreyIndex] = []
    """A row for each run of storeys between sensors."""
    by_storey: list[StoreyState] = []
    motion: float | None = None
    """m/s², RMS, of the floor that moved most."""
    frequencies: dict[Direction, list[float]] = {}
    """Hz."""
    damping: dict[Direction, list[float]] = {}
    """Ratio of critical, one for each frequency."""
    sensor_faults: list[SensorFault] = []
    notes: list[str] = []
    """What limits this result, such as a direction that could not be assessed."""


def storey_label(storeys: list[int]) -> str:
    """A run of storeys as people and metrics name it: "2" or "3-4"."""
    return str(storeys[0]) if len(storeys) == 1 else f"{storeys[0]}-{storeys[-1]}"
