"""A triggered recorder that misses its promised test record, or delivers an unreadable file."""

from msgspec import Struct

from storeywatch.alerts.rule import Rule, duration
from storeywatch.domain.jobs import Message, RecordArrived, RecordRefused

_GRACE = 1.1
"""Times the promised interval, since a daily record does not come on the second."""


class RecorderRule(Rule):
    name = "recorder"
    kind = "silence"
    title = "No samples"

    class Memory(Struct):
        heard: float | None = None
        """When the last record came, or the promise was made, by the wall clock."""

    memory: Memory

    def on_message(self, message: Message) -> None:
        if isinstance(message, RecordArrived):
            self.memory.heard = message.time
            self.resolve(self.site.now, "refused")
        elif isinstance(message, RecordRefused):
            summary = f"The record {message.name} could not be read, and may hold an earthquake"
            self.fire(summary, self.site.now, "refused", evidence=[message.error], news="worse")

    def on_tick(self) -> None:
        site, memory = self.site, self.memory
        interval = None if site.streams else site.structure.monitor.test_interval
        memory.heard = interval and (memory.heard or site.now)
        if interval and memory.heard and site.now - memory.heard > _GRACE * interval:
            summary = (
                f"No record has come, though the recorder promises one every {duration(interval)}"
            )
            self.fire(summary, site.now)
        else:
            self.resolve(site.now)
