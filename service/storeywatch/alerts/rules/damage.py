"""A building that has changed from its baseline, whether or not a storey can be named."""

import math
from typing import Any

from msgspec import Struct, field

from storeywatch.alerts.losses import BUILDING, Clearance, Loss, losses_of, unplaced
from storeywatch.alerts.rule import PERSISTENCE, Rule, listed
from storeywatch.alerts.rules.scale import misscaled
from storeywatch.domain.event import Event
from storeywatch.domain.jobs import EventJob, WindowJob
from storeywatch.domain.results import QUIET, Assessment

_WINDOWS = 8
"""How many windows are remembered, since they may arrive out of order."""


class Window(Struct, array_like=True):
    end: float
    changed: list[str] | None
    """Where it found a change, such as `x 3` for storey 3 in x. None if it could not tell,
    or could not have seen the change that came before it."""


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
        clearance: Clearance = field(default_factory=Clearance)
        """The end of the newest live window with a quiet verdict, and what it ruled out."""
        last_seen: dict[str, Loss] = {}
        """What the last window with a loss showed, until another rules it out."""
        epoch: int = 0
        recoveries: list[float] = []
        """The ends of the latest consecutive windows that showed every loss gone."""
        suspected: dict[str, Loss] = {}
        suspected_at: float = -math.inf
        """What one window saw in shaking, and its end, until another window can tell."""

    memory: Memory

    def on_baseline_change(self) -> None:
        """Findings against another baseline do not count toward persistence."""
        self.memory.windows, self.memory.recoveries, self.memory.last_seen = [], [], {}
        self.memory.cleared_at = -math.inf

    def on_assessment(self, assessment: Assessment, job: WindowJob) -> None:
        memory = self.memory
        if self.site.live.misscaled.keys() - {f.channel for f in assessment.sensor_faults}:
            return
        if job.epoch > memory.epoch:
            memory.epoch, memory.cleared_at = job.epoch, -math.inf
        losses, quiet = losses_of(assessment), assessment.verdict in QUIET
        clearance = Clearance.of(assessment, self.site.structure.monitor.threshold)
        cleared = quiet and (clearance.whole or clearance.rules_out_all(memory.last_seen))
        if losses or cleared:
            memory.last_seen = losses
        others = [window for window in memory.windows if window.end != job.end]
        window = Window(job.end, list(losses) if losses or cleared else None)
        memory.windows = [*others, window][-_WINDOWS:]
        live = not job.backfill and job.epoch == memory.epoch
        if live and window.changed is not None:
            memory.suspected, memory.suspected_at = losses if job.shaking else {}, job.end
        elif live and assessment.status != "assessed" and assessment.sensor_faults:
            self._report_suspected(assessment, job)
        if not losses:
            if live and quiet and job.end >= memory.cleared_at:
                memory.cleared_at, memory.clearance = job.end, clearance
            if live and job.end > memory.lost_at and assessment.status == "assessed":
                self._recover(assessment, clearance, job.end)
        elif self._may_stand(losses, job.end) or job.last_heard:
            if live or job.last_heard:
                memory.recoveries = []
            if lasting := losses if job.closing else _lasting(assessment, losses, job.end, others):
                self._report_loss(lasting, assessment, job, job.end, confirmed=not job.shaking)

    def _may_stand(self, losses: dict[str, Loss], end: float) -> bool:
        """False if later samples have ruled them out."""
        return end > self.memory.cleared_at or not self.memory.clearance.rules_out_all(losses)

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
        if (losses := losses_of(after)) and (self._may_stand(losses, after.end) or job.last_heard):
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
        storeys = sorted({int(place.split()[1]) for place in known if place != BUILDING})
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
            memory.losses = {BUILDING: Loss(0.0, 0.0, alert.summary, notified=-1.0)}
        return memory.losses

    def _merge(
        self, known: dict[str, Loss], new: dict[str, Loss], confirmed: bool, current: bool
    ) -> tuple[bool, bool]:
        """Takes `new` into `known`. Says whether that changed anything, and whether for the worse.

        Only a `current` window can lower a figure; backfill and windows in shaking cannot.
        """
        step = self.site.structure.monitor.threshold
        changed = worse = False
        if BUILDING in new and known.keys() - {BUILDING}:
            # One storey's loss softens the whole building by a smaller share. So a change of the
            # whole building is news only if it exceeds every known loss.
            if new[BUILDING].low <= max(loss.share for loss in known.values()):
                return False, False
        elif BUILDING not in new:
            known.pop(BUILDING, None)
        named = {place.split()[-1] for place in known}
        for place, loss in _one_figure_each(known, new).items():
            old = known.get(place)
            loss.confirmed = confirmed
            if old is None or old.notified < 0:
                loss.notified = loss.share
                # The alert's storeys show a spread to a new storey, but not to a new direction.
                worse |= old is None and bool(named) and place.split()[-1] in {*named, BUILDING}
            elif loss.low > old.notified and loss.share > old.notified + step:
                loss.notified, worse = loss.share, True
            elif current or confirmed > old.confirmed:
                loss.notified = old.notified
                worse |= confirmed > old.confirmed
            else:
                continue
            known[place], changed = loss, True
        return changed, worse

    def _recover(self, assessment: Assessment, clearance: Clearance, end: float) -> None:
        """Only a window that could have seen the loss, and did not, is evidence of recovery."""
        memory, site, alert = self.memory, self.site, self.firing()
        if alert is None:
            return
        losses, replaced = self._known(), alert.baseline != assessment.baseline
        if replaced and assessment.verdict in QUIET:  # it may lack the mode or storey altogether
            losses = {at: loss for at, loss in losses.items() if loss.shown_by in clearance.bounds}
        gone = clearance.rules_out_all(losses)
        memory.recoveries = sorted({*memory.recoveries, end}) if gone else []
        if len(memory.recoveries) < PERSISTENCE:
            return
        if not replaced:
            self.resolve(end)
            return
        note = f"The loss is not seen against baseline {assessment.baseline}, which replaced "
        note += f"{alert.baseline}. That is no evidence of recovery"
        remark = site.activation and site.activation.model_copy(update={"note": note})
        self.resolve(end, resolution="baseline", remark=remark)


def _one_figure_each(known: dict[str, Loss], new: dict[str, Loss]) -> dict[str, Loss]:
    """What to take of `new`, so that no storey is quoted both alone and in its run's mean.

    The storey's own figure stands, unless the mean proves a greater loss. What is replaced is
    taken out of `known`.
    """
    clashes = [
        (old, loss)
        for place, loss in new.items()
        if (old := known.get(place)) and old.shown_by and old.is_mean != loss.is_mean
    ]
    idle = {loss.shown_by for old, loss in clashes if loss.is_mean and loss.low <= old.share}
    replaced = {old.shown_by for old, loss in clashes if loss.shown_by not in idle}
    for place in [place for place, old in known.items() if old.shown_by in replaced]:
        del known[place]
    return {place: loss for place, loss in new.items() if loss.shown_by not in idle}


def _lasting(
    assessment: Assessment, losses: dict[str, Loss], end: float, others: list[Window]
) -> dict[str, Loss]:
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
    return {BUILDING: losses.get(BUILDING) or unplaced(assessment, "successive windows disagree")}
