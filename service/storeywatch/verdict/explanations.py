"""The accounts that are not ruled out, in words. Each is one of the whole building."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from storeywatch.domain.layout import SWAY
from storeywatch.domain.results import Explanation, ExplanationKind
from storeywatch.verdict.findings import POSSIBLE, Findings
from storeywatch.verdict.places import in_words, listed
from storeywatch_models.building.losses import as_index, as_softening
from storeywatch_models.building.model import BEAM, HIGH, SHEAR
from storeywatch_models.diagnosis.causes import Cause

_MOST_SHOWN = 5
_WALL = 0.05
"""The beams' stiffness against the columns', below which a storey turns those above it."""


@dataclass(frozen=True)
class _Told:
    findings: Findings
    channels: Sequence[str]
    sided: bool
    at: int
    """The account's place in the diagnosis."""

    @cached_property
    def causes(self) -> list[tuple[int, float]]:
        """Those that are large enough to tell of, the greatest loss first."""
        own = self.findings.diagnosis.accounts[self.at].causes
        least = as_softening(self.findings.threshold) / 2
        notable = [(cause, value) for cause, value in own.items() if abs(value) > least]
        return sorted(notable, key=lambda one: (not self._cause(one[0]).storeys, -one[1]))

    def _cause(self, at: int) -> Cause:
        return self.findings.diagnosis.causes.rare[at]

    @property
    def storeys(self) -> list[int]:
        return sorted(
            {s for at, value in self.causes if value > 0 for s in self._cause(at).storeys}
        )

    @property
    def sensors(self) -> list[str]:
        causes = [self._cause(at) for at, _ in self.causes]
        return [self.channels[cause.channel] for cause in causes if cause.kind == "sensor"]

    @property
    def shared(self) -> float:
        return float(self.findings.diagnosis.table[1][self.at].mean())

    @property
    def kind(self) -> ExplanationKind:
        if not self.causes:
            return "storey" if self.shared > self.findings.leeway.reach else "weather"
        cause = self._cause(self.causes[0][0])
        if cause.kind in ("floor", "hinge", "foundation", "sensor"):
            return cause.kind
        return "hinge" if cause.kind == "storey" and self._is_wall(cause) else "storey"

    def _is_wall(self, cause: Cause) -> bool:
        building, level = self.findings.diagnosis.causes.building, cause.storeys[0]
        lines = np.isin(building.geometry.lines[:, 0], cause.directions)
        springs, height = building.springs[lines].sum(axis=0), building.geometry.heights[level - 1]
        return bool(springs[BEAM, level] < _WALL * springs[SHEAR, level] * height**2)

    def explanation(self, probability: float) -> Explanation:
        everywhere = [part.storeys[0] for part in self.findings.diagnosis.causes.storeys]
        whole = self.kind == "storey" and not self.causes
        return Explanation(
            kind=self.kind,
            detail=" ".join(f"{one[0].upper()}{one[1:]}." for one in self._sentences()),
            probability=probability,
            storeys=sorted(set(everywhere)) if whole else self.storeys,
            channels=self.sensors,
        )

    def _sentences(self) -> Iterator[str]:
        diagnosis, named = self.findings.diagnosis, self.findings.named
        # A storey that is named has one figure, here and in the table.
        softening = np.where(named, diagnosis.softening, diagnosis.table[0][self.at])
        figures: dict[str, list[int]] = {}
        for part in range(len(diagnosis.causes.storeys)):
            if own := [
                self._cause(at) for at, _ in self.causes if diagnosis.causes.touches[at, part]
            ]:
                figure = f"about {_by(softening[part])}{self._where(own[0]) * (len(own) == 1)}"
                figures.setdefault(figure, []).append(part)
        for figure, parts in sorted(figures.items(), key=lambda one: -softening[one[1][0]]):
            storeys = [diagnosis.causes.parts[part] for part in parts]
            several = len({storey.storeys for storey in storeys}) > 1
            yield f"{in_words(storeys)} {'are' if several else 'is'} {figure}"
        for at, value in self.causes:
            if (cause := self._cause(at)).kind == "sensor":
                name = self.channels[cause.channel]
                yield f"channel {name!r} reads {np.exp(value):.2f} times what it did"
            elif cause.kind == "foundation":
                yield f"the foundation is about {_by(value)}"
        leeway = self.findings.leeway
        weather = -leeway.stiffer <= self.shared <= leeway.reach
        rest = "any other storey is" if figures else "all storeys are"
        if not self.causes or abs(self.shared) > as_softening(self.findings.threshold) / 2:
            why = ", as weather, shaking or occupancy can make them" * (weather and not figures)
            yield f"{rest} about {_by(self.shared)}{why}"

    def _where(self, cause: Cause) -> str:
        if cause.kind == "floor":
            return f", in the beams or joints on top of {listed(cause.storeys[:1])}"
        if cause.kind == "side":
            across = f"{'high' if cause.side == HIGH else 'low'} {SWAY[1 - cause.directions[0]]}"
            return f", on the side of {across}" if self.sided else ", on one side"
        return ", in the walls" if cause.kind == "hinge" else ""


def explain(findings: Findings, channels: Sequence[str], sided: bool) -> list[Explanation]:
    """`sided` says whether the sensors' places are known, so that a side can be named."""
    alike: dict[object, list[_Told]] = {}
    chances = findings.diagnosis.probabilities
    for at in np.flatnonzero(chances > POSSIBLE / 100).tolist():
        told = _Told(findings, channels, sided, at)
        alike.setdefault((told.kind, *told.storeys, *told.sensors), []).append(told)
    found = [(float(sum(chances[one.at] for one in same)), same[0]) for same in alike.values()]
    found = sorted(found, key=lambda one: -one[0])[:_MOST_SHOWN]
    return [told.explanation(min(chance, 1.0)) for chance, told in found if chance > POSSIBLE]


def _by(softening: float) -> str:
    index = as_index(float(softening))
    return f"{abs(index):.0%} {'softer' if index > 0 else 'stiffer'}"
