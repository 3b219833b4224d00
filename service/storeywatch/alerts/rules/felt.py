"""Tells the receivers that ask for it that an earthquake was felt and no change was seen."""

from msgspec import Struct

from storeywatch.alerts.rule import Rule, remembered
from storeywatch.domain.event import Event
from storeywatch.domain.jobs import EventJob
from storeywatch.domain.results import QUIET
from storeywatch.domain.units import GRAVITY


class FeltRule(Rule):
    name = kind = "felt"
    title = "Felt, no change seen"
    severity = "info"

    class Memory(Struct):
        announced: list[str] = []

    memory: Memory

    def on_event(self, event: Event, job: EventJob) -> None:
        if event.verdict not in QUIET or event.networks_pending:
            return
        incidents = self.site.incidents
        troubled = any(alert.severity == "critical" for alert in incidents.firing.values())
        if not troubled and event.id not in self.memory.announced:
            self.memory.announced = remembered(self.memory.announced, event.id)
            peak = event.peak_ground_acceleration
            size = f" ({peak / GRAVITY:.3f} g on the ground)" if peak else ""
            partly = ". The building is only partly checked" * (event.verdict == "partly_checked")
            incidents.announce(
                self.kind,
                event.start,
                summary=f"Shaking was felt{size}, and no change was seen{partly}",
                evidence=event.evidence,
                event=event.id,
                baseline=event.baseline,
            )
