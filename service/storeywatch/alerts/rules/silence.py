"""Channels of a continuous site that send nothing, or nothing current."""

from storeywatch.alerts.rule import Rule, listed
from storeywatch.ingest.timeline import FAILING


class SilenceRule(Rule):
    name = kind = "silence"
    title = "No samples"

    def on_tick(self) -> None:
        site, timeline = self.site, self.site.live.timeline
        names = self._silent() if site.streams else []
        if not names:
            self.resolve(site.now)
            return
        everything = len(names) == len(site.structure.channels)
        which = "any channel: the building is unwatched" if everything else listed(names)
        summary = f"No samples from {which}"
        if lagging := [name for name in names if timeline.lagging_since(name)]:
            summary = (
                f"No current samples from {which}. The timestamps of {listed(lagging)} lag "
                "behind the others: check the clock, or raise `lateness`"
            )
        self.fire(summary, site.now, channels=names)

    def _silent(self) -> list[str]:
        """Channels that fail together join one alert together, and leave it only once heard."""
        site, timeline, structure = self.site, self.site.live.timeline, self.site.structure
        known = alert.channels if (alert := self.firing()) else []
        silent = timeline.silent(structure, site.now, site.since, 1.0)
        if not silent and not known:
            return []
        # The clock rule reports these.
        mistimed = site.live.clocks.trailing(structure.monitor, site.now)
        names = {name for name in known if not timeline.is_live(structure, name, site.now)}
        if set(silent) - set(known) - mistimed.keys():
            silent = timeline.silent(structure, site.now, site.since, FAILING)
        names = names.union(silent) - mistimed.keys()
        return [channel.name for channel in structure.channels if channel.name in names]
