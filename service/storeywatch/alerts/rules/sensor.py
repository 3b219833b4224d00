"""Sensors that consecutive assessments find faulty."""

import math
from typing import Any

from msgspec import Struct

from storeywatch.alerts.rule import PERSISTENCE, Rule, listed
from storeywatch.domain.event import Event
from storeywatch.domain.jobs import EventJob, WindowJob
from storeywatch.domain.results import Assessment, SensorFault


class SensorRule(Rule):
    name = kind = "sensor"
    title = "Sensor fault"

    class Memory(Struct):
        checked: float = -math.inf
        """The end of the newest window whose sensors were checked."""
        epoch: int = 0
        suspicion: dict[str, int] = {}
        """Counts each channel's consecutive windows: up while faulty, and below 0 while sound."""
        details: dict[str, str] = {}
        """The evidence against each channel that the firing alert has named."""

    memory: Memory

    def on_assessment(self, assessment: Assessment, job: WindowJob) -> None:
        memory = self.memory
        if not job.backfill and (job.epoch, job.end) > (memory.epoch, memory.checked):
            memory.epoch, memory.checked = job.epoch, job.end
            fields = {"baseline": assessment.baseline, "assessment": job.end}
            self._count(assessment.sensor_faults, job.end, fields, sure=job.closing)

    def on_event(self, event: Event, job: EventJob) -> None:
        """A triggered site has no windows, so one record is enough to report a fault."""
        if not self.site.streams and event.peaks and event.end > self.memory.checked:
            self.memory.checked = event.end
            lasting = [fault for fault in event.sensor_faults if fault.kind != "clipped"]
            self._count(lasting, event.end, {"baseline": event.baseline}, sure=True)

    def _count(
        self, faults: list[SensorFault], time: float, fields: dict[str, Any], sure: bool
    ) -> None:
        memory, blamed = self.memory, self.site.live.faults
        found = {fault.channel: fault for fault in faults if fault.kind != "silent"}
        absent = {fault.channel for fault in faults if fault.kind == "silent"}
        if not self.firing():
            memory.details = {}
        for name in {*found, *memory.suspicion} - absent:
            count = memory.suspicion.get(name, 0)
            count = max(count, 0) + 1 if name in found else min(count, 0) - 1
            memory.suspicion[name] = count
            if count >= (1 if sure else PERSISTENCE):
                blamed[name] = found[name].kind
                memory.details[name] = f"{name} ({blamed[name]}): {found[name].detail}"
            elif count <= -PERSISTENCE or (count < 0 and name not in blamed):
                del memory.suspicion[name]
                blamed.pop(name, None)
        for name in blamed.keys() - {channel.name for channel in self.site.structure.channels}:
            del blamed[name]
        if not blamed:
            self.resolve(time)
        elif blamed.keys() & found.keys():  # a window that shows no fault is no evidence of one
            names = listed((f"{name} ({kind})" for name, kind in sorted(blamed.items())), "; ")
            self.fire(
                f"Faulty sensors, left out of assessments: {names}",
                time,
                "",
                channels=sorted(blamed),
                evidence=[memory.details[name] for name in sorted(memory.details)],
                **fields,
            )
