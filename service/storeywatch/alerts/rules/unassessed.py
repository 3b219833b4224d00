"""A building that streams, and should be assessed, but is not."""

from msgspec import Struct

from storeywatch.alerts.rule import Rule, duration
from storeywatch.domain.jobs import WindowJob
from storeywatch.domain.results import Assessment

_UNASSESSED = 600.0
"""s of windows with no result. Ambient evidence builds up for no longer, so none will come."""
_UNDECIDED = 86_400.0
"""s of results with no verdict. A night may be too quiet for one, but not a whole day."""
_NO_WORKER = 600.0
"""Wall s of samples with no answer at all, or four times `every` if that is longer."""


class UnassessedRule(Rule):
    name = kind = "unassessed"
    title = "Not assessed"

    class Memory(Struct):
        expected: bool = False
        """Whether it has ever been assessed. A new building is not, until it is commissioned."""
        unassessed: float = 0.0
        """s of sample time since the last result."""
        undecided: float = 0.0
        """s of sample time since the last verdict."""
        reason: str = ""
        answered: float | None = None
        """`Timeline.streamed` at the last answer."""

    memory: Memory

    def on_baseline_change(self) -> None:
        self.memory.unassessed = self.memory.undecided = 0.0

    def on_assessment(self, assessment: Assessment, job: WindowJob) -> None:
        memory, step = self.memory, self.site.structure.monitor.every
        memory.answered = self.site.live.timeline.streamed
        if job.backfill:
            return
        measured = assessment.status == "assessed"
        explained = measured and "trend" in self.site.incidents.firing  # that alert says why
        decided = explained or assessment.verdict != "cannot_tell"
        memory.expected |= measured
        memory.unassessed = 0.0 if measured else memory.unassessed + step
        memory.undecided = 0.0 if decided else memory.undecided + step
        memory.reason = (assessment.reason or "no reason was given").rstrip(".")
        if measured and not self._problem():
            self.resolve(job.end)

    def on_tick(self) -> None:
        if not self.site.streams and not self.site.unusable:
            self.resolve(self.site.now)
        elif problem := self._problem():
            self.fire(problem, self.site.now, baseline=self.site.live.baseline)

    def _problem(self) -> str | None:
        site, memory = self.site, self.memory
        if site.unusable:
            return f"The building is not being assessed: {site.unusable}"
        if not (memory.expected or site.activation):
            return None
        streamed = site.live.timeline.streamed
        if memory.answered is None:
            memory.answered = streamed
        if streamed - memory.answered > max(_NO_WORKER, 4 * site.structure.monitor.every):
            return "Samples arrive, but no window is being assessed: check the refit workers"
        for waited, most in ((memory.unassessed, _UNASSESSED), (memory.undecided, _UNDECIDED)):
            if waited >= max(most, 2 * site.structure.monitor.every):
                return f"The building has had no verdict for over {duration(most)}: {memory.reason}"
        return None
