"""From findings and doubts to the verdict. A doubt, once raised, is never erased."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from storeywatch.domain.layout import SWAY
from storeywatch.domain.results import Finding
from storeywatch.domain.structure import Direction
from storeywatch.verdict.findings import Findings
from storeywatch.verdict.places import in_words
from storeywatch_models.building.losses import Run, as_index

_ANY = 0.9
"""No storey stands with a greater loss."""


@dataclass(frozen=True)
class Doubt:
    """A reason for which there can be no quiet verdict."""

    sentence: str
    direction: Direction | None = None
    """None for both."""
    storeys: tuple[int, ...] | None = None
    """None for all."""
    points_to_loss: bool = False
    """Whether it is evidence, which a later span cannot undo, and not a want of evidence."""

    def covers(self, part: Run) -> bool:
        along = self.direction in (None, SWAY[part.direction])
        return along and (self.storeys is None or not set(self.storeys).isdisjoint(part.storeys))


@dataclass(frozen=True)
class Decision:
    verdict: Finding
    reason: str | None
    findings: list[Finding]
    """For each part."""
    doubts: list[Doubt]


def decide(
    findings: Findings, doubts: Iterable[Doubt], fall: str | None = None, faulty: Sequence[str] = ()
) -> Decision:
    """`fall` is the sentence on a first mode that has fallen further than any season takes it.

    With `faulty` channels, a storey that cannot be cleared is a doubt: the layout is not to blame.
    """
    parts, named = findings.parts, findings.named
    raised = [*doubts, *_from_findings(findings, faulty)]
    changed = findings.changed or fall is not None
    if changed and not (named | findings.suspects).any():  # It is somewhere, so no storey is clear.
        raised.append(Doubt("the loss has no known place"))
    each: list[Finding] = [
        "changed"
        if named[at]
        else "cannot_tell"
        if findings.isolated[at] or any(doubt.covers(part) for doubt in raised)
        else "no_change_seen"
        if findings.cleared[at]
        else "partly_checked"
        for at, part in enumerate(parts)
    ]
    if changed:
        return Decision("changed", _unplaced(findings, fall), each, raised)
    if raised:
        return Decision(
            "cannot_tell", "; ".join(dict.fromkeys(d.sentence for d in raised)), each, raised
        )
    whole = (findings.cleared | findings.isolated).all()
    return Decision("no_change_seen" if whole else "partly_checked", _hidden(findings), each, [])


def _storeys(findings: Findings, chosen: Iterable[bool]) -> list[Run]:
    """The single storeys among the parts that are `chosen`, but for isolators."""
    both = zip(findings.parts, chosen, findings.isolated, strict=True)
    return [part for part, one, isolated in both if one and not isolated and not part.storeys[1:]]


def _from_findings(findings: Findings, faulty: Sequence[str]) -> Iterator[Doubt]:
    def about(sentence: str, storeys: list[Run], points_to_loss: bool) -> Iterator[Doubt]:
        for one in storeys:
            yield Doubt(sentence, SWAY[one.direction], one.storeys, points_to_loss)

    if suspects := _storeys(findings, findings.suspects):
        sentence = f"the modes point to a loss in {in_words(suspects)}, but do not prove it"
        yield from about(sentence, suspects, True)
    if faulty and (open_ := _storeys(findings, ~findings.cleared)):
        sentence = f"without {', '.join(faulty)}, {_hidden(findings)}"
        yield from about(sentence, open_, False)
    shared = dict(
        zip((p.direction for p in findings.parts), findings.diagnosis.weather, strict=True)
    )
    for direction, softening in shared.items():
        if softening > findings.leeway.usual:
            sentence = (
                f"in {SWAY[direction]}, all storeys are {as_index(softening):.0%} softer, which is "
                "more than ordinary weather does, but may be a season or the shaking"
            )
            yield Doubt(sentence, SWAY[direction])
    if findings.isolated.all():
        yield Doubt("no sensor tells the storeys from the isolators")


def _hidden(findings: Findings) -> str:
    """What could still hide."""
    open_ = _storeys(findings, ~findings.cleared)
    storeys = open_ or _storeys(findings, np.ones(len(findings.parts), dtype=bool))
    most = as_index(max(findings.hidden[findings.parts.index(one)] for one in storeys))
    size = "any loss" if most > _ANY else f"a loss of up to {max(most, 0.01):.0%}"
    return f"{size} could still hide in {in_words(open_) if open_ else 'one storey'}"


def _unplaced(findings: Findings, fall: str | None) -> str | None:
    """Why a building is changed, if no storey is named."""
    if _storeys(findings, findings.named):
        return None
    change = fall or "the modes have changed as only a loss of stiffness explains"
    likely = _storeys(findings, findings.suspects)
    where = f"; it most likely lies in {in_words(likely)}" if likely else ""
    return f"{change}, but the sensors do not show in which storey{where}"
