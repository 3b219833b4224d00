"""Every Redis key. `sw1` is the format's version; a `{tag}` keeps a partition on one node."""

import zlib
from dataclasses import dataclass
from functools import lru_cache

PARTITIONS = 64
"""Part of the format. It bounds the number of predictors that can share the work."""

WORKERS = "sw1:{all}:workers"
COUNTERS = "sw1:{all}:counters"
TOKENS = "sw1:{all}:tokens"
SESSIONS = "sw1:{all}:session:"
RECEIVERS = "sw1:{all}:receivers"
DELIVERIES = "sw1:{all}:deliveries"
ROLES = "sw1:{all}:roles"
MQTT_TOPICS = "sw1:{all}:mqtt:topics"
MQTT_EARLY = "sw1:{all}:mqtt:early"
SEEDLINK = "sw1:{all}:seedlink"
MIGRATIONS = "sw1:{all}:migrations"
WAKE = "sw1:wake:"
"""Pub/sub channels, one a role. They only save polling, so a lost message does no harm."""


@dataclass(frozen=True)
class PartitionKeys:
    number: int

    def __call__(self, name: str) -> str:
        """Such as stream, lease, structures, counters, notifications, migrations or a queue."""
        return f"sw1:{{p{self.number}}}:{name}"


@dataclass(frozen=True)
class StructureKeys:
    id: str
    partition: PartitionKeys
    prefix: str

    def __call__(self, name: str) -> str:
        """One of STRUCTURE_KEYS."""
        return self.prefix + name


STRUCTURE_KEYS = (
    *("meta", "marks"),
    *("samples", "samples:data", "residuals", "residuals:data"),
    *("evidence", "evidence:backfill"),
    *("reruns", "reruns:data", "set_aside"),
    *("records", "records:order", "records:ends", "records:files", "stations"),
    *("jobs:urgent", "jobs:routine", "jobs:commission", "jobs:records", "jobs:networks"),
    "jobs:offers",
    "jobs:designs",
    "jobs:first",
    *("assessments", "hours", "days"),
    *("history", "history:imported", "history:modes", "history:state"),
    *("alerts", "alerts:order", "alerts:firing", "alerts:acknowledged"),
    "silences",
    *("events", "events:order", "events:digests", "events:figures", "inspections"),
    *("events:actions", "baselines:order"),
    "refusal",
    *("baselines", "baselines:files", "activations", "commissions", "commissions:cancelled"),
)

ALL_PARTITIONS = tuple(PartitionKeys(number) for number in range(PARTITIONS))


@lru_cache(maxsize=65_536)
def structure_keys(id: str) -> StructureKeys:
    partition = ALL_PARTITIONS[zlib.crc32(id.encode()) % PARTITIONS]
    return StructureKeys(id, partition, partition(f"s:{id}:"))
