"""How much of a loss that all storeys share may be put down to the weather."""

from dataclasses import dataclass

import numpy as np

from storeywatch.assessment.healthy_model import HealthyModel
from storeywatch.assessment.temperature import expected_indices, temperature_of
from storeywatch.domain.record import Record
from storeywatch.domain.results import QUIET, Assessment
from storeywatch.domain.seasons import Seasons
from storeywatch.domain.structure import Direction, Structure
from storeywatch_models.building.losses import as_index, as_softening
from storeywatch_models.history.cells import YEAR
from storeywatch_models.history.seasons import month_of, season_terms
from storeywatch_models.signals.arrays import FloatArray

_WHOLE_YEAR = 1.65
"""Times `monitor.environmental_band`, in log stiffness, from one extreme of the year to the other.
That is 16% by default: frequencies that swing by 4% either way cost 15% from peak to trough."""
_WANDERS = 3.0
"""Standard deviations of the wander seen at commissioning that are ordinary."""
_ORDINARY = 3.0
"""Standard deviations about a learnt season. A day in two years lies beyond them, and the reach
then lies at five."""
_LEAST_USUAL = 0.03
"""Of log stiffness. Seasons are learnt from six-hour medians, which hide sunshine and crowds."""
_AMBIENT = 0.005
"""m/s², RMS: about where people begin to feel a building sway, and its joints begin to slip."""
_SOFTENING_A_DECADE = 0.12
"""Of log stiffness for ten times the motion. Buildings lose 10 to 20% of their frequency between
ambient vibration and harmless earthquakes (Clinton et al. 2006; Michel and Guéguen 2010)."""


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
    expected = {direction: indices for direction, (indices, _) in effects.items()}
    note = next((note for _, note in effects.values() if note), None)
    usual = max(as_softening(structure.monitor.environmental_band), _WANDERS * model.wander)
    if model.seasons and (known := _season(model.seasons, record, start, end)):
        shared, spread = known
        for direction, softening in shared.items():
            own = expected.get(direction, np.zeros(len(structure.storeys)))
            expected[direction] = as_index(softening) + own - own.mean()
        usual, note = min(max(_ORDINARY * spread, _LEAST_USUAL), usual), None
    elif model.seasons:
        note = "the baseline's seasons do not cover this record's date, so they are not used"
    return Allowance(expected, as_index(usual), as_index(_WHOLE_YEAR * usual), note)


def _season(
    seasons: Seasons, record: Record, start: float, end: float
) -> tuple[dict[Direction, float], float] | None:
    """Each direction's softening, and its spread; None for no date, or an unseen month."""
    time = np.array([(start + end) / 2])
    if time[0] < YEAR or int(month_of(time)[0]) not in seasons.months:
        return None
    fit, degrees, own = seasons.calendar, None, seasons.thermometer
    if own and (read := temperature_of(record, own.channel, start, end)) is not None:
        fit, degrees = own, np.clip([read], own.lowest, own.highest)
    terms = season_terms(time, degrees)[0]
    return {way: float(terms @ one) for way, one in fit.coefficients.items()}, fit.spread


def unevenness(found: Assessment | None) -> float | None:
    """The RMS by which weather has moved a quiet assessment's modes apart; None if unknown."""
    quiet = found.modes if found and found.verdict in QUIET else []
    changes = [mode.change for mode in quiet if mode.change is not None]
    return float(np.std(changes, ddof=1)) if len(changes) > 1 else None


def softening_by_motion(now: float, then: float) -> float:
    """Of log stiffness: the most that moving by `now` rather than `then`, m/s² RMS, can take."""
    return _SOFTENING_A_DECADE * float(np.log10(max(now, _AMBIENT) / max(then, _AMBIENT)))
