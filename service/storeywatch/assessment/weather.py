"""How much of a loss that all storeys share may be put down to the weather."""

from dataclasses import dataclass

from storeywatch.assessment.healthy_model import HealthyModel
from storeywatch.assessment.temperature import expected_indices
from storeywatch.domain.record import Record
from storeywatch.domain.structure import Direction, Structure
from storeywatch_models.building.losses import as_index, as_softening
from storeywatch_models.signals.arrays import FloatArray

_WHOLE_YEAR = 1.65
"""Times `monitor.environmental_band`, in log stiffness, from one extreme of the year to the other.
That is 16% by default: frequencies that swing by 4% either way cost 15% from peak to trough."""
_WANDERS = 3.0
"""Standard deviations of the wander seen at commissioning that are ordinary."""


@dataclass(frozen=True)
class Allowance:
    """In shares of stiffness. `usual` and `reach` count from `expected`."""

    expected: dict[Direction, FloatArray]
    """(storey,): the loss that weather is known to explain now. A missing direction has none."""
    usual: float
    """A shared loss, or gain, up to this is ordinary."""
    reach: float
    """No season explains a shared loss beyond this."""
    note: str | None = None


def allowance(
    structure: Structure, model: HealthyModel, record: Record, start: float, end: float
) -> Allowance:
    """For the span [start, end). `record` is in SI, and is read only for its slow channels."""
    effects = {d: expected_indices(one, record, start, end) for d, one in model.temperature.items()}
    usual = max(as_softening(structure.monitor.environmental_band), _WANDERS * model.wander)
    return Allowance(
        expected={direction: indices for direction, (indices, _) in effects.items()},
        usual=as_index(usual),
        reach=as_index(_WHOLE_YEAR * usual),
        note=next((note for _, note in effects.values() if note), None),
    )
