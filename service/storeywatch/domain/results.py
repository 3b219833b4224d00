"""What the monitor finds, as it appears in JSON. Values are in SI and times in Unix seconds."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from storeywatch.domain.structure import Direction

FaultKind = Literal[
    "dead", "stuck", "noise", "clipped", "reversed", "gain", "swapped", "skew", "silent"
]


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


class StoreyIndex(Result):
    storeys: list[int]
    direction: Direction
    index: float
    """The whole share of stiffness lost."""
    low: float
    high: float
    damaged: bool
    cubic: float | None = None
    """Added cubic stiffness, N/m³."""
    damping_change: float | None = None
    """Damping gained, as a share of the healthy damping."""
    curve: RestoringCurve | None = None


class Assessment(Result):
    status: Literal["assessed", "cannot_tell"]
    reason: str | None = None
    start: float | None = None
    end: float | None = None
    baseline: str | None = None
    method: str | None = None
    common: dict[Direction, float] = {}
    indices: list[StoreyIndex] = []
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
