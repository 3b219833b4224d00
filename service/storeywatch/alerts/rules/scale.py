"""Channels whose values cannot be accelerations: a fault of set-up, not an earthquake."""

from storeywatch.alerts.rule import Rule, Site, listed
from storeywatch.domain.event import Event
from storeywatch.domain.jobs import EventJob
from storeywatch.domain.limits import MAX_PLAUSIBLE_ACCELERATION
from storeywatch.domain.units import GRAVITY
from storeywatch.ingest.live import Misscaled

_HOLD = 60.0
"""s of plausible samples after which a channel is believed again."""


def misscaled(site: Site, event: Event) -> set[str]:
    """The channels whose part in an event cannot be believed."""
    implausible = {p.channel for p in event.peaks if p.acceleration > MAX_PLAUSIBLE_ACCELERATION}
    return implausible | site.live.misscaled.keys() if site.streams else implausible


class ScaleRule(Rule):
    name = "scale"
    kind = "sensor"
    title = "Sensor fault"

    def on_event(self, event: Event, job: EventJob) -> None:
        found = self.site.live.misscaled
        for peak in event.peaks:
            if peak.acceleration > MAX_PLAUSIBLE_ACCELERATION:
                cause = f"reads {peak.acceleration / GRAVITY:.0f} g, which no earthquake gives"
                found.setdefault(peak.channel, Misscaled(event.end, cause))
            elif not self.site.streams:
                found.pop(peak.channel, None)

    def on_tick(self) -> None:
        site, found = self.site, self.site.live.misscaled
        if not found and not self.firing():
            return
        known = {channel.name for channel in site.structure.channels}
        for name, fault in list(found.items()):
            if name not in known or site.live.timeline.newest(name) > fault.time + _HOLD:
                del found[name]
        before, names = self.firing(), sorted(found)
        if not found:
            self.resolve(site.now)
        elif before is None or before.channels != names:
            summary = (
                f"Set-up fault at {listed(names)}: {names[0]} {found[names[0]].cause}. The likely "
                "cause is raw counts, or a wrong `unit` or `scale`. Until it is mended, "
                "earthquakes and damage may go unseen"
            )
            evidence = [f"{name} {found[name].cause}." for name in names]
            self.fire(summary, site.now, channels=names, evidence=evidence)
