"""Puts the estimators' findings in each direction together into one assessment."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from storeywatch.assessment.agreement import Agreement
from storeywatch.assessment.comparison import Comparison
from storeywatch.assessment.explanations import explain
from storeywatch.assessment.findings import RULED_OUT, Findings
from storeywatch.assessment.healthy import HealthyState
from storeywatch.assessment.layout import SWAY, horizontal_channels, isolators_of, sway_directions
from storeywatch.assessment.networks import NetworkEstimate, from_networks
from storeywatch.assessment.observation import CannotTellError
from storeywatch.domain.results import Assessment, Estimator, Finding, StoreyIndex, storey_label
from storeywatch.domain.structure import Direction
from storeywatch_models.building.losses import Run

_AGREEMENT = 0.02
"""Of an index, beyond their intervals, by which two estimators may differ and still agree."""
_ESTIMATORS: tuple[Estimator, ...] = ("modal", "pnode_linear", "pnode_neural")


@dataclass
class _Part:
    """What was found in one direction."""

    findings: Findings
    indices: list[StoreyIndex]
    estimator: Estimator = "modal"
    doubt: str | None = None
    notes: list[str] = field(default_factory=list)


def judge(comparison: Comparison, healthy: HealthyState) -> Assessment:
    """Without its times, baseline and sensor faults. CannotTellError if nothing is assessed."""
    structure, agreement = comparison.structure, Agreement(comparison)
    sided = all(channel.position for channel in comparison.channels if channel.level)
    modal, failure = None, "no mode of the building stands out of the noise"
    try:
        agreement.require_match()
        diagnosis, allowance = comparison.diagnosis, comparison.allowance
        estimates = (diagnosis.softening, *diagnosis.measured)
        modal = Findings(diagnosis, *estimates, structure.monitor, allowance, sided)
    except CannotTellError as error:
        failure = str(error)

    parts: dict[Direction, _Part] = {}
    reasons = {}
    for direction in sway_directions(horizontal_channels(structure)):
        if direction not in comparison.model.directions:
            cause = healthy.unlearnt.get(direction, "no sensor of this direction was commissioned")
            reasons[direction] = f"the baseline has no modes ({cause})"
        elif direction not in sway_directions(comparison.channels):
            reasons[direction] = "no working sensor above the ground has enough samples"
        elif part := _assess_direction(comparison, healthy, direction, modal, agreement):
            parts[direction] = part
        else:
            reasons[direction] = failure
    failures = [f"in {direction}, {reason}" for direction, reason in reasons.items()]
    if not parts:
        raise CannotTellError("; ".join(failures))

    by_modes = modal is not None and any(part.findings is modal for part in parts.values())
    fall = agreement.fall if by_modes else None
    verdict, reason = _verdict(comparison, parts, failures, fall)
    indices = [index for part in parts.values() for index in part.indices]
    if verdict == "changed" and reason:  # The loss is somewhere, so no storey is clear of it.
        indices = [_withheld(index) for index in indices]
    tracked = {d: agreement.tracked(d) if modal else ([], [], None) for d in parts}
    notes = [f"not assessed {one}" for one in failures]
    for direction, part in parts.items():
        warm = comparison.temperature.get(direction, (None, None))[1]
        own = [*part.notes, None if part.doubt else tracked[direction][2], warm]
        notes += [f"in {direction}, {note}" for note in own if note]
    diagnoses = {id(part.findings): part.findings.diagnosis for part in parts.values()}
    driven = comparison.observation.driven or any(p.estimator != "modal" for p in parts.values())
    return Assessment(
        status="assessed",
        verdict=verdict,
        reason=reason,
        start=comparison.observation.start,
        method="measured_input" if driven else "output_only",
        estimator=max((part.estimator for part in parts.values()), key=_ESTIMATORS.index),
        modes=agreement.modes if modal else [],
        explanations=[e for one in diagnoses.values() for e in explain(comparison, one, sided)],
        common={direction: part.findings.common[direction] for direction, part in parts.items()},
        indices=indices,
        frequencies={direction: one[0] for direction, one in tracked.items()},
        damping={direction: one[1] for direction, one in tracked.items()},
        notes=notes,
    )


def _assess_direction(
    comparison: Comparison,
    healthy: HealthyState,
    direction: Direction,
    modal: Findings | None,
    agreement: Agreement,
) -> _Part | None:
    part = None
    if modal and agreement.is_seen(direction):
        doubt = agreement.doubt(direction)
        own = [index for index in modal.indices if index.direction == direction]
        part = _Part(modal, [_withheld(index) for index in own] if doubt else own, doubt=doubt)
    model, prior = comparison.model, healthy.prior(direction)
    # The networks' prior is planar. Where the floors are seen to twist, the modes say more.
    planar = model.located and not (model.plan and part)
    if prior and planar and direction in comparison.observation.driven_directions:
        with suppress(CannotTellError):
            return _with_networks(part, from_networks(comparison, direction, prior))
    return part


def _with_networks(part: _Part | None, networks: NetworkEstimate) -> _Part:
    """The networks see more of a record than its modes, but take each storey for a shear spring.
    So their indices stand where the modes agree with them, or cannot follow a nonlinear storey."""
    own = _Part(networks.findings, networks.indices, networks.estimator)
    if networks.estimator == "pnode_neural" and not networks.weighed:
        own.notes.append("a storey is nonlinear, but without masses `cubic` has no scale")
    if part is None or networks.estimator == "pnode_neural":
        return own
    if [one.storeys for one in part.indices] != [one.storeys for one in own.indices]:
        return part
    pairs = list(zip(part.indices, own.indices, strict=True))
    if any(not old.low - _AGREEMENT <= new.index <= old.high + _AGREEMENT for old, new in pairs):
        return part
    if any(old.finding == "cannot_tell" for old, _ in pairs):
        suspects = part.findings.suspects
        own.indices = [_withheld(new) if _place(new) in suspects else new for _, new in pairs]
        return own
    judged = [n.model_copy(update={"finding": o.finding, "damaged": o.damaged}) for o, n in pairs]
    return _Part(part.findings, judged, own.estimator)


def _place(index: StoreyIndex) -> Run:
    return Run(SWAY.index(index.direction), tuple(index.storeys))


def _withheld(index: StoreyIndex) -> StoreyIndex:
    return index if index.damaged else index.model_copy(update={"finding": "cannot_tell"})


def _verdict(
    comparison: Comparison, parts: Mapping[Direction, _Part], failures: list[str], fall: str | None
) -> tuple[Finding, str | None]:
    indices = [index for part in parts.values() for index in part.indices]
    if any(index.damaged for index in indices):
        return "changed", None
    if fall or any(part.findings.changed for part in parts.values()):
        change = fall or "the modes have changed as only a loss of stiffness explains"
        return "changed", f"{change}, but the sensors do not show in which storey"
    isolators = set(isolators_of(comparison.structure))
    loss = RULED_OUT * comparison.structure.monitor.threshold
    for direction, part in parts.items():
        undecided = [
            storey_label(index.storeys)
            for index in part.indices
            if index.finding == "cannot_tell" and isolators.isdisjoint(index.storeys)
        ]
        if part.doubt:
            failures = [*failures, f"in {direction}, {part.doubt}"]
        elif undecided:
            where = f"storey {', '.join(undecided)}"
            failures = [
                *failures,
                f"in {direction}, a loss of {loss:.0%} in {where} is not ruled out",
            ]
    if failures and any(part.findings.diluted for part in parts.values()):
        failures = [*failures, "the modes point to a local loss, so have the building looked at"]
    if not failures and all(index.finding == "cannot_tell" for index in indices):
        failures = ["no sensor tells the storeys from the isolators"]
    return ("cannot_tell", "; ".join(failures)) if failures else ("no_change_seen", None)
