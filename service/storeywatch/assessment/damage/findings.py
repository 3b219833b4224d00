"""One direction's part of an assessment."""

from dataclasses import dataclass

import numpy as np

from storeywatch.assessment.damage.decision import INTERVAL, decide
from storeywatch.assessment.damage.estimates import CannotTellError, Estimate, storeys_of
from storeywatch.assessment.damage.lookback import estimate
from storeywatch.assessment.damage.stretch import Stretch
from storeywatch.assessment.damage.temperature import remove_effect
from storeywatch.assessment.healthy import HealthyDirection
from storeywatch.domain.record import Record
from storeywatch.domain.results import RestoringCurve, StoreyIndex
from storeywatch.domain.structure import Direction, Structure
from storeywatch_models.building.prior import Prior, drift_matrix
from storeywatch_models.pnode import PnodeFit

_WIDEST = 0.25
"""Half-width of the typical interval beyond which "no change seen" would mean nothing."""
_CLOSE_FIT = 0.9
"""Share of the response. A fit that explains less may have put a weak mode on the noise."""
_OFFSETTING = 0.7
"""Of the largest loss. Such a fit pays for a loss in one storey with a like gain in another."""


@dataclass(frozen=True)
class Finding:
    method: str
    start: float
    common: float
    indices: list[StoreyIndex]
    frequencies: list[float]
    """Hz, from the first mode on."""
    damping: list[float]
    notes: list[str]


def find(
    structure: Structure,
    direction: Direction,
    healthy: HealthyDirection,
    record: Record,
    start: float,
) -> Finding:
    """From a record in SI whose window begins at `start`. CannotTellError gives the reason."""
    stretch = Stretch.of(structure, record, direction)
    if stretch is None:
        raise CannotTellError("no working sensor above the ground has enough samples")
    prior = healthy.prior.load()
    try:
        found = estimate(stretch, start, healthy)
    except np.linalg.LinAlgError as error:
        raise CannotTellError("the samples are too degenerate to be fitted") from error
    frequencies, damping, notes = _tracked(found, prior)
    if healthy.temperature:
        found = remove_effect(found, healthy.temperature, record, stretch.end)

    common, damaged = decide(found.indices, found.covariance, structure.monitor)
    margins = INTERVAL * found.errors
    if not damaged.any() and found.doubt:
        raise CannotTellError(f"{found.doubt}; have the building looked at")
    if damaged.any() and _trades_stiffness(found, structure.monitor.environmental_band):
        raise CannotTellError(
            "the response fits poorly, and only if one storey gains what another loses; "
            "check the sensors' noise, and have the building looked at"
        )
    if not (damaged & (margins < _WIDEST / 2)).any() and np.median(margins) > _WIDEST:
        raise CannotTellError(
            f"too little signal: the indices are known only to ±{np.median(margins):.2f}"
        )
    indices = [
        StoreyIndex(
            storeys=storeys_of(prior, group),
            direction=direction,
            index=index,
            low=index - margins[number],
            high=min(index + margins[number], max(index, 1.0)),
            damaged=bool(damaged[number]),
        )
        for number, (group, index) in enumerate(zip(found.groups, found.indices, strict=True))
    ]
    if found.networks:
        weighed = structure.storeys[0].mass is not None
        indices = [
            _interpreted(index, found.networks, number, weighed)
            for number, index in enumerate(indices)
        ]
        if not weighed and any(found.networks.cubic):
            notes.append("a storey is nonlinear, but without masses `cubic` has no scale")
    notes += found.notes
    return Finding(found.method, found.start, common, indices, frequencies, damping, notes)


def _trades_stiffness(found: Estimate, band: float) -> bool:
    """Whether a poor fit through the ODE stiffens a storey by more than weather or damage can."""
    if found.networks is None or found.networks.explained >= _CLOSE_FIT:
        return False
    gains = -found.indices
    least = max(band, _OFFSETTING * found.indices.max())
    return bool(((gains > least) & (gains > INTERVAL * found.errors)).any())


def _interpreted(index: StoreyIndex, networks: PnodeFit, number: int, weighed: bool) -> StoreyIndex:
    """With what the trained networks say of the storey beside its stiffness."""
    curve = {name: values.tolist() for name, values in vars(networks.curves[number]).items()}
    return index.model_copy(
        update={
            "cubic": networks.cubic[number] if weighed else None,
            "damping_change": float(networks.damping_change[number]),
            "curve": RestoringCurve(**curve),
        }
    )


def _tracked(found: Estimate, prior: Prior) -> tuple[list[float], list[float], list[str]]:
    """Frequencies and damping up to the highest measured mode, and a note on any stand-ins."""
    measured = found.modal.modes if found.modal else {}
    losses = np.repeat(found.indices, [len(group) for group in found.groups])
    drift = drift_matrix(len(losses))
    stiffness = drift.T * (1 - losses) @ np.linalg.solve(drift.T, prior.stiffness)
    fitted = np.sort(np.abs(np.linalg.eigvals(stiffness / prior.mass[:, None]))) ** 0.5 / (
        2 * np.pi
    )
    count = max(measured, default=0) + 1
    frequencies, damping = fitted[:count].tolist(), prior.damping_ratios[:count].tolist()
    for number, mode in measured.items():
        frequencies[number], damping[number] = float(mode.frequency), float(mode.damping)
    unseen = ", ".join(str(number + 1) for number in range(count) if number not in measured)
    note = f"mode {unseen} did not stand out, so its frequency and damping are the model's"
    return frequencies, damping, [note] if unseen else []
