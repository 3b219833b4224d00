"""Puts results into a service's store as its workers would, so that no estimator need run."""

import time
from datetime import UTC, datetime

import numpy as np

from benchmarks.planar.buildings import shear_structure
from storeywatch.domain.alert import Alert
from storeywatch.domain.event import Event, StoreyDrift
from storeywatch.domain.record import Record
from storeywatch.domain.results import Assessment, RestoringCurve, StoreyState
from storeywatch.ingest.live import Live
from storeywatch.ingest.timeline import Timeline
from storeywatch.store import alerts, findings
from storeywatch.store.archive import Archive
from storeywatch.store.keys import structure_keys

LIMIT = 0.005


def event_at(start, verdict="no_change_seen", drift=0.001, seconds=40, **fields):
    """Storey 2 drifted most, and has no sensor of its own."""
    rows = [
        StoreyDrift(
            storey=storey,
            direction="x",
            peak_ratio=share * drift,
            low=0.7 * share * drift,
            high=1.4 * share * drift,
            limit=LIMIT,
            measured=storey == 1,
        )
        for storey, share in ((1, 0.5), (2, 1.0), (3, 0.3))
    ]
    given = {
        "id": f"{datetime.fromtimestamp(start + 15, UTC):%Y%m%dT%H%M%SZ}",
        "evidence": [f"It was judged {verdict}"],
        "drifts_by_storey": rows,
        "storeys": [2] if verdict == "inspect" else [],
        "look_first": [2, 1] if verdict == "inspect" else [],
    }
    return Event(start=start, end=start + seconds, verdict=verdict, **given | fields)


def window(verdict="no_change_seen", **fields):
    """Storey 3 has the window's verdict, and the others are clear."""
    curve = RestoringCurve(drift=[-1e-4, 0, 1e-4], force=[-9, 0, 7], healthy_force=[-9, 0, 9])
    sound = {"direction": "x", "index": 0.0, "low": -0.02, "curve": curve}
    rows = [StoreyState(storey=n, high=0.02, finding="no_change_seen", **sound) for n in (1, 2)]
    high = 0.02 if verdict == "no_change_seen" else 0.31
    rows.append(StoreyState(storey=3, high=high, finding=verdict, **sound))
    span = {"start": time.time() - 60, "end": time.time()}
    made = {"method": "output_only", "estimator": "pnode_linear", "by_storey": rows}
    return Assessment(status="assessed", verdict=verdict, **span | made | fields)


class Stored:
    """One building on a service that runs only its API."""

    def __init__(self, service, id, **fields):
        service.add(shear_structure(id=id, monitor={"silence": 3600}, **fields))
        self.service, self.id, self.keys = service, id, structure_keys(id)
        self.db, self.path = service.db, f"/v1/structures/{id}"

    def streamed(self, *spans, found=None):
        """It has sent samples over these spans, and the last of them just now."""
        now = time.time()
        live = Live(timeline=Timeline(clock=spans[-1][1], arrived=now))
        for start, end in spans:
            live.coverage.add(np.arange(start, end, 0.5))
        found = found or window()
        latest = findings.write_latest(self.keys, findings.Latest(found, found, now))
        self.db.many([latest, ("HSET", self.keys("meta"), "live", live.encode())])
        return self

    def had(self, event, alert=None):
        """`alert` is the kind of the critical alert that it raised."""
        commands = findings.write_event(self.keys, event)
        if alert:
            about = {"structure": self.id, "event": event.id, "storeys": event.storeys}
            fields = {"kind": alert, "key": f"{alert} {event.id}", "summary": event.evidence[0]}
            raised = Alert(id=event.id, severity="critical", started=event.start, **about | fields)
            commands += alerts.write_alert(self.keys, raised)
        self.db.many(commands)
        archive = Archive(self.service.folder / "data" / "archive")
        archive.write_event(self.id, event.id, event.revision, Record({}))
        return event

    def joined(self, kept, absorbed):
        self.db.many(findings.delete_event(self.keys, absorbed.id))
        update = {"end": absorbed.end, "revision": kept.revision + 1}
        return self.had(kept.model_copy(update=update))

    def inspect(self, event, engineer, decision, date="2024-01-01", **fields):
        body = {"engineer": engineer, "decision": decision, "date": date, **fields}
        reply = self.service.http.post(f"{self.path}/events/{event.id}/inspections", json=body)
        return reply.raise_for_status().json()
