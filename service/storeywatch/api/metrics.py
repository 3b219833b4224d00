"""Prometheus metrics, read from the store at each scrape, so that all API replicas agree."""

import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import get_args

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector

from storeywatch.api.context import Service
from storeywatch.api.event_metrics import event_metrics
from storeywatch.api.status import StructureStatus, status_of
from storeywatch.api.structure_metrics import structure_metrics
from storeywatch.domain.errors import UnavailableError
from storeywatch.domain.event import Event
from storeywatch.domain.receiver import Outcome
from storeywatch.domain.settings import Role
from storeywatch.store import deliveries, partitions, processes, queues, structures
from storeywatch.store.database import Database
from storeywatch.store.findings import read_newest_figures
from storeywatch.store.keys import structure_keys
from storeywatch.store.overview import read_overviews
from storeywatch.store.processes import DURATION_BUCKETS

router = APIRouter(tags=["health"])

_COUNTERS = {
    "frames": "Frames taken from senders, repeats included.",
    "samples": "Channel-samples stored, without repeats.",
    "windows_skipped": "Routine windows that gave way to a newer one.",
    "state_resets": "Restarts of a CSNN whose state had blown up.",
    "structure_failures": "Unexpected failures in predicting or analysing a structure.",
    "archive_failures": "Event records that could not be written to the archive.",
    "mqtt_refusals": "MQTT messages that were not a usable frame.",
    "seedlink_refusals": "SeedLink packets that were damaged, early or of unknown scale.",
    "mqtt_sessions_lost": "Connections at which the broker had forgotten the session.",
}
_SPLIT_COUNTERS = {
    "refits": ("Windows analysed.", "status", ("assessed", "cannot_tell")),
    "deliveries": ("Attempts to deliver a message.", "outcome", get_args(Outcome)),
    "restarts": ("Processes that died and were restarted.", "process", (*get_args(Role), "store")),
}
"""Each value is exported from zero, or `increase` would miss its first count."""
_BATCH = 50
"""Structures read at once, so that the memory of a scrape is little more than its text."""


@dataclass(frozen=True)
class _Collected(Collector):
    families: list[Metric]

    def collect(self) -> list[Metric]:
        return self.families


def _statuses(db: Database) -> Iterator[StructureStatus]:
    ids = structures.list_structures(db)
    for at in range(0, len(ids), _BATCH):
        for overview in read_overviews(db, ids[at : at + _BATCH], missing_ok=True):
            yield status_of(overview, time.time())


def _events(db: Database) -> Iterator[tuple[str, Event]]:
    keys = [structure_keys(id) for id in structures.list_structures(db)]
    for at in range(0, len(keys), _BATCH):
        yield from read_newest_figures(db, keys[at : at + _BATCH]).items()


def _work(db: Database) -> Iterator[Metric]:
    oldest = partitions.oldest_unread(db)
    yield GaugeMetricFamily(
        "storeywatch_lag_seconds",
        "How long the oldest unread frame has waited for a predictor.",
        max(time.time() - oldest, 0.0) if oldest else 0.0,
    )
    waiting = GaugeMetricFamily(
        "storeywatch_queue_length",
        "Structures with work in a queue, or notifications in the outbox.",
        labels=["queue"],
    )
    lengths = queues.lengths(db)
    lengths["outbox"] += deliveries.waiting(db)
    for queue, length in lengths.items():
        waiting.add_metric([queue], length)
    yield waiting
    workers = GaugeMetricFamily("storeywatch_workers", "Live processes.", labels=["role"])
    for role, count in processes.count_by_role(db).items():
        workers.add_metric([role], count)
    yield workers
    used, allowed = db.memory()
    yield GaugeMetricFamily("storeywatch_store_used_bytes", "Memory of the fullest node.", used)
    yield GaugeMetricFamily("storeywatch_store_limit_bytes", "Its limit; 0 for none.", allowed)


def _counts(counts: Mapping[str, float]) -> Iterator[Metric]:
    for name, meaning in _COUNTERS.items():
        yield CounterMetricFamily(f"storeywatch_{name}", meaning, counts.get(name, 0.0))
    for name, (meaning, label, values) in _SPLIT_COUNTERS.items():
        family = CounterMetricFamily(f"storeywatch_{name}", meaning, labels=[label])
        for value in values:
            family.add_metric([value], counts.get(f"{name}:{value}", 0.0))
        yield family
    buckets = [(str(b), counts.get(f"refit_seconds:{b}", 0.0)) for b in DURATION_BUCKETS]
    yield HistogramMetricFamily(
        "storeywatch_refit_duration_seconds",
        "Time taken to analyse a window.",
        [*buckets, ("+Inf", counts.get("refits", 0.0))],
        counts.get("refit_seconds", 0.0),
    )


@router.get("/metrics", response_class=Response)
def metrics(service: Service) -> Response:
    """Prometheus's text format. While the store is away, only `storeywatch_store_up 0`."""
    db = service.db
    try:
        families = [*_work(db), *_counts(processes.read_counters(db))]
        up, fleet = 1, structure_metrics(_statuses(db)) + event_metrics(_events(db))
    except UnavailableError:  # half a fleet must not pass for the whole
        up, families, fleet = 0, [], ""
    families.append(GaugeMetricFamily("storeywatch_store_up", "1 if Redis could be read.", up))
    text = generate_latest(_Collected(families)) + fleet.encode()
    return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)
