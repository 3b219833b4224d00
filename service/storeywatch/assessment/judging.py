"""Gathers the doubts about one comparison, and writes its assessment."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from storeywatch.assessment.agreement import Agreement
from storeywatch.assessment.comparison import Comparison
from storeywatch.assessment.observation import CannotTellError
from storeywatch.domain.layout import SWAY, horizontal_channels, sway_directions
from storeywatch.domain.results import (
    Assessment,
    RestoringCurve,
    SensorFault,
    StoreyIndex,
    StoreyState,
)
from storeywatch.domain.structure import Direction
from storeywatch.instruments.doubts import below_corner
from storeywatch.verdict.decision import Decision, Doubt, decide
from storeywatch.verdict.explanations import explain
from storeywatch.verdict.findings import RULED_OUT, Findings
from storeywatch.verdict.places import in_words
from storeywatch_models.building.losses import as_index
from storeywatch_models.pnode.curves import cubic_of, curve_of, damping_changes

_INFERRED = ("gain", "reversed", "swapped", "skew", "noise")
"""Faults that show only against other channels, and so may be the building's."""


@dataclass(frozen=True)
class Judgement:
    comparison: Comparison
    faults: Sequence[SensorFault]
    unlearnt: Mapping[Direction, str]
    """Why the baseline lacks a direction."""
    earlier: Sequence[Doubt] = ()

    @cached_property
    def _agreement(self) -> Agreement:
        agreement = Agreement(self.comparison)
        agreement.require_match()
        return agreement

    @cached_property
    def _findings(self) -> Findings:
        comparison = self._agreement.comparison
        threshold = comparison.structure.monitor.threshold
        return Findings(comparison.fit.diagnosis, threshold, comparison.leeway)

    @cached_property
    def _directions(self) -> list[Direction]:
        return [SWAY[direction] for direction in self._findings.diagnosis.causes.directions]

    @cached_property
    def _unassessed(self) -> dict[Direction, str]:
        reasons = {}
        for direction in sway_directions(horizontal_channels(self.comparison.structure)):
            if direction not in self.comparison.model.directions:
                cause = self.unlearnt.get(direction, "no sensor of this direction was commissioned")
                reasons[direction] = f"in {direction}, the baseline has no modes ({cause})"
            elif direction not in sway_directions(self.comparison.channels):
                reasons[direction] = (
                    f"in {direction}, no working sensor above the ground has enough samples"
                )
        return reasons

    @cached_property
    def decision(self) -> Decision:
        """CannotTellError if nothing is assessed."""
        comparison = self.comparison
        try:
            findings = self._findings
        except CannotTellError as error:
            raise CannotTellError("; ".join([*self._unassessed.values(), str(error)])) from error
        working = {channel.name for channel in comparison.channels}
        missing = [repr(name) for name in comparison.model.channels if name not in working]
        doubts = [*self._of_modes(), *self._of_sensors(), *self._of_curves(), *self.earlier]
        return decide(findings, doubts, self._agreement.fall, missing)

    def _of_modes(self) -> Iterator[Doubt]:
        yield from (Doubt(sentence, direction) for direction, sentence in self._unassessed.items())
        for direction in self._directions:
            yield from self._agreement.doubts(direction)

    def _of_sensors(self) -> Iterator[Doubt]:
        comparison = self.comparison
        structure, expected = comparison.structure, comparison.expectation
        for direction, row in expected.fundamentals.items():
            first = float(expected.frequencies[row])
            if found := below_corner(structure, comparison.record, SWAY[direction], first):
                yield Doubt(found.sentence, SWAY[direction])
        for fault in self.faults:
            channel = structure.channel(fault.channel)
            if fault.kind in _INFERRED and fault.channel in comparison.model.channels:
                level, top = channel.level or 0, len(structure.storeys)
                storeys = tuple({max(level, 1), min(level + 1, top)})
                sentence = (
                    f"channel {fault.channel!r} seems faulty ({fault.kind}), which leaves the "
                    "storeys beside it in doubt"
                )
                yield Doubt(sentence, channel.direction, storeys)

    def _of_curves(self) -> Iterator[Doubt]:
        fit, findings = self.comparison.fit, self._findings
        for storey in fit.layers:
            part = findings.parts.index(storey)
            sag = curve_of(fit, part).sag
            if sag > RULED_OUT * findings.threshold and not findings.isolated[part]:
                sentence = (
                    f"{in_words([storey])} is {sag:.0%} softer at one end of its drift, as from "
                    "a crack that opens or a member that yields"
                )
                yield Doubt(sentence, SWAY[storey.direction], storey.storeys, points_to_loss=True)

    def assessment(self) -> Assessment:
        """Without its end, baseline and sensor faults."""
        comparison, decision, findings = self.comparison, self.decision, self._findings
        fit, causes = comparison.fit, findings.diagnosis.causes
        tracked = {direction: self._agreement.tracked(direction) for direction in self._directions}
        notes = [f"not assessed {reason}" for reason in self._unassessed.values()]
        notes += [f"in {direction}, {one[2]}" for direction, one in tracked.items() if one[2]]
        notes += filter(None, [comparison.weather.note, *self._notes()])
        states = [self._state(part) for part in range(len(causes.parts))]
        located = "pnode_neural" if fit.layers else "pnode_linear"
        weather = zip(causes.parts, findings.diagnosis.weather.tolist(), strict=True)
        band = comparison.structure.monitor.environmental_band
        return Assessment(
            status="assessed",
            verdict=decision.verdict,
            reason=decision.reason,
            points_to_loss=decision.verdict == "changed"
            or any(doubt.points_to_loss for doubt in decision.doubts),
            start=comparison.start,
            method="measured_input" if fit.driven else "output_only",
            estimator=located if causes.located else "modal",
            modes=self._agreement.modes,
            explanations=explain(findings, [c.name for c in comparison.channels], self._sided),
            common={
                SWAY[part.direction]: min(max(as_index(shared), -band), band)
                for part, shared in weather
            },
            indices=list(self._indices(states)),
            by_storey=states[: len(causes.storeys)],
            motion=comparison.recent.motion,
            frequencies={direction: one[0] for direction, one in tracked.items()},
            damping={direction: one[1] for direction, one in tracked.items()},
            notes=notes,
        )

    def _notes(self) -> Iterator[str]:
        comparison = self.comparison
        if comparison.fit.layers and not self._weighed:
            yield "a storey is nonlinear, but without masses `cubic` has no scale"
        if (passed := comparison.start - comparison.observation.start) > 1:
            yield f"the response changed about {passed:.0f} s in, so only what follows is assessed"

    @property
    def _weighed(self) -> bool:
        return self.comparison.structure.storeys[0].mass is not None

    @property
    def _sided(self) -> bool:
        return all(channel.position for channel in self.comparison.channels if channel.level)

    def _state(self, part: int) -> StoreyState:
        findings, finding = self._findings, self.decision.findings[part]
        low, high = findings.interval
        curve = curve_of(self.comparison.fit, part)
        return StoreyState(
            storey=findings.parts[part].storeys[0],
            direction=SWAY[findings.parts[part].direction],
            index=as_index(findings.diagnosis.softening[part]),
            low=as_index(low[part]),
            high=as_index(high[part]),
            finding=finding,
            side=findings.side(part) if self._sided and finding == "changed" else None,
            curve=RestoringCurve(
                **{
                    name: [float(f"{x:.5g}") for x in one.tolist()]
                    for name, one in vars(curve).items()
                }
            ),
        )

    def _indices(self, states: Sequence[StoreyState]) -> Iterator[StoreyIndex]:
        fit, causes = self.comparison.fit, self._findings.diagnosis.causes
        damping = np.maximum(damping_changes(fit), -1.0)
        for run in causes.runs:
            state = states[part := causes.parts.index(run)]
            yield StoreyIndex(
                **{name: value for name, value in state if name != "storey"},
                storeys=list(run.storeys),
                damaged=state.finding == "changed",
                cubic=cubic_of(fit, run) if self._weighed else None,
                damping_change=float(damping[part]),
            )
