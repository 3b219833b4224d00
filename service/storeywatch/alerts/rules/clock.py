"""Clocks that step back, disagree with each other, or trail the server's."""

from storeywatch.alerts.rule import Rule, duration, listed
from storeywatch.ingest.timeline import LAG

_HOLD = 600.0
"""Wall s for which a step is reported, so that a clock that keeps stepping is one incident."""


class ClockRule(Rule):
    name = kind = "clock"
    title = "Clock"

    def on_tick(self) -> None:
        site, clocks = self.site, self.site.live.clocks
        if clocks.step and site.now - clocks.step.seen > _HOLD:
            clocks.step = None
        found = [each for each in (self._step(), self._disagreement(), self._delay()) if each]
        if not found or not site.streams:
            self.resolve(site.now)
            return
        before = self.firing()
        channels = sorted({name for _, names in found for name in names})
        evidence = [f"{text}." for text, _ in found]
        # The figures in these sentences move with every frame. Keep the first.
        if before is None or (before.channels, len(before.evidence)) != (channels, len(evidence)):
            self.fire(found[0][0], site.now, channels=channels, evidence=evidence)

    def _step(self) -> tuple[str, list[str]] | None:
        if (step := self.site.live.clocks.step) is None:
            return None
        names = sorted(step.channels)
        text = f"The clock of {listed(names)} seems to have gone back by {duration(step.seconds)}"
        if step.conflict:
            text += (
                ": different values came for times that already had samples. Both are kept, and "
                "any shaking in either is analysed"
            )
        return text, names

    def _disagreement(self) -> tuple[str, list[str]] | None:
        site, clocks = self.site, self.site.live.clocks
        if not (trailing := clocks.trailing(site.structure.monitor, site.now)):
            return None
        behind = sorted(trailing)
        heard = site.live.timeline.channels
        ahead = [
            channel.name
            for channel in site.structure.motion_channels
            if channel.name in heard and channel.name not in clocks.offsets
        ]
        text = (
            f"The timestamps of {listed(behind)} are {duration(max(trailing.values()))} behind "
            f"those of {listed(ahead) or 'the others'}, so they cannot be assessed together: check "
            "the clocks, or raise `lateness`"
        )
        # Blame the group that disagrees with the server's clock. In a replay both do, so a single
        # channel that is ahead of all the others is blamed.
        early = clocks.newest - clocks.newest_arrived
        wrong_ahead = early > LAG or (early < -LAG and len(ahead) == 1 < len(behind))
        return text, ahead if wrong_ahead else behind

    def _delay(self) -> tuple[str, list[str]] | None:
        clocks = self.site.live.clocks
        if clocks.delay is None or self.site.now - clocks.newest < clocks.delay / 2:
            return None  # some channels are on time, which is a disagreement
        text = (
            f"Samples arrive stamped {duration(clocks.delay)} ago, so results are not of the "
            "present: check the sender's clock and time zone"
        )
        return text, []
