"""A building that has changed from its baseline, whether or not a storey can be named."""

import math
from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from storeywatch.alerts.rule import PERSISTENCE, Rule, listed
from storeywatch.alerts.rules.scale import misscaled
from storeywatch.domain.event import Event
from storeywatch.domain.jobs import EventJob, WindowJob
from storeywatch.domain.results import QUIET, Assessment, StoreyIndex, StoreyState, storey_label

_RECOVERED = 0.75
"""Share of the threshold under which an index must fall again, so that the alert cannot flap."""
_WINDOWS = 8
"""How many windows are remembered, since they may arrive out of order."""
_BUILDING = "building"
"""The key under which a change is kept when no storey explains it."""


class Window(Struct, array_like=True):
    end: float
    changed: list[str] | None
    """Where it found a change, such as `x 3` for storey 3 in x. None if it could not tell."""


class Loss(Struct, array_like=True):
    share: float
    """The share of stiffness that is lost."""
    low: float
    text: str
    confirmed: bool = True
    notified: float = 0.0
    """The greatest share that receivers have heard of."""


class DamageRule(Rule):
    name = kind = "damage"
    title = "Stiffness loss"
    severity = "critical"

    class Memory(Struct):
        windows: list[Window] = []
        losses: dict[str, Loss] = {}
        """The losses that the firing alert reports, by direction and storey."""
        lost_at: float = -math.inf
        cleared_at: float = -math.inf
        """The end of the newest live window that ruled out a change."""
        epoch: int = 0
        recoveries: list[float] = []
        """The ends of the latest consecutive windows that showed every loss gone."""
        suspected: dict[str, Loss] = {}
        suspected_at: float = -math.inf
        """What one window saw in shaking, and its end, until another window can tell."""

    memory: Memory

    def on_baseline_change(self) -> None:
        """Findings against another baseline do not count toward persistence."""
        self.memory.windows, self.memory.recoveries = [], []
        self.memory.cleared_at = -math.inf

    def on_assessment(self, assessment: Assessment, job: WindowJob) -> None:
        memory = self.memory
        if self.site.live.misscaled.keys() - {f.channel for f in assessment.sensor_faults}:
            return
        if job.epoch > memory.epoch:
            memory.epoch, memory.cleared_at = job.epoch, -math.inf
        losses = _losses(assessment)
        cleared = not losses and self._rules_out(assessment, _BUILDING)
        others = [window for window in memory.windows if window.end != job.end]
        window = Window(job.end, list(losses) if losses or cleared else None)
        memory.windows = [*others, window][-_WINDOWS:]
        live = not job.backfill and job.epoch == memory.epoch
        if live and window.changed is not None:
            memory.suspected, memory.suspected_at = losses if job.shaking else {}, job.end
        elif live and assessment.status != "assessed" and assessment.sensor_faults:
            self._report_suspected(assessment, job)
        if not losses:
            if live and cleared:
                memory.cleared_at = max(memory.cleared_at, job.end)
            if live and job.end > memory.lost_at and assessment.status == "assessed":
                self._recover(assessment, job.end)
        elif job.end > memory.cleared_at or job.last_heard:
            if live or job.last_heard:
                memory.recoveries = []
            if lasting := losses if job.closing else _lasting(losses, job.end, others):
                self._report_loss(lasting, assessment, job, job.end, confirmed=not job.shaking)

    def _report_suspected(self, assessment: Assessment, job: WindowJob) -> None:
        """The sensors have failed, so no second window will come to confirm a loss."""
        memory = self.memory
        losses, memory.suspected = memory.suspected, {}
        if (
            losses
            and not self.firing()
            and any(w.end == memory.suspected_at for w in memory.windows)
        ):
            self._report_loss(losses, assessment, job, memory.suspected_at, confirmed=False)

    def on_event(self, event: Event, job: EventJob) -> None:
        after = event.after
        if after is None or after.end is None or event.verdict != "inspect":
            return
        if misscaled(self.site, event) - {fault.channel for fault in after.sensor_faults}:
            return
        if (losses := _losses(after)) and (after.end > self.memory.cleared_at or job.last_heard):
            self._report_loss(losses, after, job, after.end, confirmed=True, event=event.id)
            alert = self.firing()
            if alert and alert.event is None and alert.started >= event.start:
                self.fire(alert.summary, after.end, event=event.id)  # the windows were quicker

    def _report_loss(
        self,
        losses: dict[str, Loss],
        assessment: Assessment,
        job: WindowJob | EventJob,
        end: float,
        confirmed: bool,
        **fields: Any,
    ) -> None:
        memory, before = self.memory, self.firing()
        known = self._known()
        if before and before.confirmed and not confirmed:
            # Any building softens while it shakes. Unless the stream ends here, wait and see.
            if not (isinstance(job, WindowJob) and job.closing):
                return
        elif before and confirmed and not before.confirmed:
            known = {}  # what was seen only during the shaking has passed
        current = isinstance(job, WindowJob) and confirmed and not job.backfill
        changed, worse = self._merge(known, losses, confirmed, current)
        memory.losses, memory.recoveries = known, []
        # A current window counts even if the clock has gone back since the last one.
        memory.lost_at = end if current or not before else max(memory.lost_at, end)
        if not changed:
            return
        worst_first = sorted(known.values(), key=lambda loss: (not loss.confirmed, -loss.share))
        summary = listed(dict.fromkeys(loss.text for loss in worst_first), "; ")
        if not all(loss.confirmed for loss in worst_first):
            summary += ". Unconfirmed: seen during shaking, so it may recover"
        storeys = sorted({int(place.split()[1]) for place in known if place != _BUILDING})
        self.fire(
            summary,
            end,
            storeys=storeys,
            confirmed=any(loss.confirmed for loss in worst_first),
            evidence=[explanation.detail for explanation in assessment.explanations],
            baseline=assessment.baseline,
            assessment=end,
            news="worse" if worse else None,
            **fields,
        )

    def _known(self) -> dict[str, Loss]:
        memory, alert = self.memory, self.firing()
        if alert is None:
            memory.losses = {}
        elif not memory.losses:  # the checkpoint was damaged, so the next figures count as told
            memory.losses = {_BUILDING: Loss(0.0, 0.0, alert.summary, notified=-1.0)}
        return memory.losses

    def _merge(
        self, known: dict[str, Loss], new: dict[str, Loss], confirmed: bool, current: bool
    ) -> tuple[bool, bool]:
        """Takes `new` into `known`. Says whether that changed anything, and whether for the worse.

        Only a `current` window can lower a figure; backfill and windows in shaking cannot.
        """
        step = self.site.structure.monitor.threshold
        changed = worse = False
        if _BUILDING in new and known.keys() - {_BUILDING}:
            # One storey's loss softens the whole building by a smaller share. So a change of the
            # whole building is news only if it exceeds every known loss.
            if new[_BUILDING].low <= max(loss.share for loss in known.values()):
                return False, False
        elif _BUILDING not in new:
            known.pop(_BUILDING, None)
        named = {place.split()[-1] for place in known}
        for place, loss in new.items():
            old = known.get(place)
            loss.confirmed = confirmed
            if old is None or old.notified < 0:
                loss.notified = loss.share
                # The alert's storeys show a spread to a new storey, but not to a new direction.
                worse |= old is None and bool(named) and place.split()[-1] in {*named, _BUILDING}
            elif loss.low > old.notified and loss.share > old.notified + step:
                loss.notified, worse = loss.share, True
            elif current or confirmed > old.confirmed:
                loss.notified = old.notified
                worse |= confirmed > old.confirmed
            else:
                continue
            known[place], changed = loss, True
        return changed, worse

    def _recover(self, assessment: Assessment, end: float) -> None:
        """Only a window that could have seen the loss, and did not, is evidence of recovery."""
        memory, site, alert = self.memory, self.site, self.firing()
        if alert is None:
            return
        gone = all(self._rules_out(assessment, place) for place in self._known())
        memory.recoveries = sorted({*memory.recoveries, end}) if gone else []
        if len(memory.recoveries) < PERSISTENCE:
            return
        if alert.baseline == assessment.baseline:
            self.resolve(end)
            return
        note = f"The loss is not seen against baseline {assessment.baseline}, which replaced "
        note += f"{alert.baseline}. That is no evidence of recovery"
        remark = site.activation and site.activation.model_copy(update={"note": note})
        self.resolve(end, resolution="baseline", remark=remark)

    def _rules_out(self, assessment: Assessment, place: str) -> bool:
        if place == _BUILDING:
            return assessment.verdict in QUIET
        rows = [row for row in _rows(assessment) if place in _places(row)]
        lost = self.memory.losses[place].share
        back = _RECOVERED * self.site.structure.monitor.threshold

        def is_back(row: StoreyIndex | StoreyState) -> bool:
            weather = assessment.common.get(row.direction, 0.0)
            seen = row.finding == "no_change_seen" or row.high - weather < lost
            return row.finding in QUIET and seen and row.index - weather < back

        return all(map(is_back, rows)) if rows else assessment.verdict in QUIET


def _rows(assessment: Assessment) -> Sequence[StoreyIndex | StoreyState]:
    """Single storeys, unless only a run of them is known to have changed."""
    named = any(row.finding == "changed" for row in assessment.by_storey)
    only_a_run = not named and any(row.finding == "changed" for row in assessment.indices)
    return assessment.indices if only_a_run or not assessment.by_storey else assessment.by_storey


def _storeys(row: StoreyIndex | StoreyState) -> list[int]:
    return row.storeys if isinstance(row, StoreyIndex) else [row.storey]


def _places(row: StoreyIndex | StoreyState) -> list[str]:
    return [f"{row.direction} {storey}" for storey in _storeys(row)]


def _losses(assessment: Assessment) -> dict[str, Loss]:
    losses: dict[str, Loss] = {}
    for row in _rows(assessment):
        if row.finding == "changed":
            text = (
                f"storey {storey_label(_storeys(row))} has lost {row.index:.0%} of its stiffness "
                f"in {row.direction} ({row.low:.0%} to {row.high:.0%})"
            )
            if row.side:
                text += f", on the side of {row.side} {'y' if row.direction == 'x' else 'x'}"
            losses |= {place: Loss(row.index, row.low, text) for place in _places(row)}
    if assessment.verdict == "changed" and not losses:
        # Stiffness goes with the square of frequency.
        shares = [1 - (1 + mode.change) ** 2 for mode in assessment.modes if mode.change]
        losses[_BUILDING] = _unnamed(max(shares, default=0.0), assessment.reason)
    return losses


def _unnamed(share: float, reason: str | None) -> Loss:
    text = "the building has changed, though no storey can be named"
    return Loss(share, share, f"{text}: {reason.rstrip('.')}" if reason else text)


def _lasting(losses: dict[str, Loss], end: float, others: list[Window]) -> dict[str, Loss]:
    """The losses that the nearest window with a verdict, on either side, shows too."""
    decided = [window for window in others if window.changed is not None]
    earlier = max((w for w in decided if w.end < end), key=lambda w: w.end, default=None)
    later = min((w for w in decided if w.end > end), key=lambda w: w.end, default=None)
    shown = {place for window in (earlier, later) if window for place in window.changed or ()}
    if not shown:
        return {}
    texts = {loss.text for place, loss in losses.items() if place in shown}
    if shared := {place: loss for place, loss in losses.items() if loss.text in texts}:
        return shared
    return {_BUILDING: losses.get(_BUILDING) or _unnamed(0.0, "successive windows disagree")}
