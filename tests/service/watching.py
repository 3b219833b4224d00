"""Ways to watch a running service, and to hand its predictor results without an estimator."""

from benchmarks.planar.buildings import shear_structure
from benchmarks.service.harness import wait_for
from storeywatch.domain.jobs import Assessed, EventAnalysed, EventJob, WindowJob
from storeywatch.domain.structure import Structure
from storeywatch.store.keys import structure_keys
from storeywatch.store.structures import tell_predictor
from tests.alerts.findings import assessment


def unknown_building(id, only=None, **fields):
    """With no masses and stiffnesses it has no baseline, so that its analyses cost little."""
    channels = [c for c in shear_structure().channels if only is None or c.name in only]
    fields = {"storeys": [{"height": 3}] * 3, "monitor": {"lateness": 1}, **fields}
    return Structure(id=id, channels=channels, **fields)


def firing(service, id, kind=None):
    return [alert for alert in service.alerts(id, kind) if alert["state"] == "firing"]


def critical(receiver, id):
    return [hook for hook in receiver.accepted(id) if hook["data"]["severity"] == "critical"]


def idle(service, id):
    """Waits until the workers have nothing left to do for a structure."""
    keys = structure_keys(id)
    lists = [keys(f"jobs:{lane}") for lane in ("first", "urgent", "routine")]
    lists.append(keys.partition("outbox"))

    def waiting(store):
        with store.pipeline() as at_once:
            at_once.exists(*lists).xlen(keys.partition("stream"))
            return any(at_once.execute())

    with service.redis() as store:
        wait_for(lambda: not waiting(store))


def tell(service, id, *messages):
    """All in one batch."""
    with service.redis() as store, store.pipeline() as at_once:
        for message in messages:
            for command in tell_predictor(structure_keys(id), message):
                at_once.execute_command(*command)
        at_once.execute()


def window(end, losses, shaking=False, **fields):
    job = WindowJob(end - 60, end - 60, end, 0.0, shaking=shaking)
    return Assessed(job, assessment(end, losses, **fields).model_dump_json())


def analysis(event):
    span = event.start, event.end
    job = EventJob(event.start - 300, event.end + 300, event.id, *span, False, 1)
    return EventAnalysed(event.model_dump_json(), job)


def damage(service, id, loss=0.25, end=30, **fields):
    """Two windows running find a loss in storey 2."""
    tell(service, id, *(window(at, [0, loss, 0], **fields) for at in (end, end + 30)))


def heard(receiver, id, count, kind=None, path="/hook"):
    """A structure's messages, once there are `count`."""
    return wait_for(lambda: len(got := receiver.accepted(id, kind, path)) >= count and got)
