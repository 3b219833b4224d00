"""Prometheus metrics, read from the store at each scrape, so that all API replicas agree."""

import time
from collections.abc import Iterator

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from storeywatch.api.context import Service
from storeywatch.api.status import status_of
from storeywatch.results import storey_label
from storeywatch.store import structures
from storeywatch.store.database import Database
from storeywatch.store.overview import read_overviews

router = APIRouter(tags=["health"])


class StoreCollector(Collector):
    def __init__(self, db: Database) -> None:
        self._db = db

    def collect(self) -> Iterator[Metric]:
        labels = ["structure", "direction", "storey"]
        family = GaugeMetricFamily("storeywatch_damage_index", "Stiffness lost.", labels=labels)
        for overview in read_overviews(self._db, structures.list_structures(self._db)):
            status = status_of(overview, time.time())
            for index in status.damage.indices:
                place = [status.id, index.direction, storey_label(index.storeys)]
                family.add_metric(place, index.index)
        yield family


@router.get("/metrics", response_class=Response)
def metrics(service: Service) -> Response:
    return Response(
        generate_latest(StoreCollector(service.db)), media_type=CONTENT_TYPE_PLAIN_0_0_4
    )
