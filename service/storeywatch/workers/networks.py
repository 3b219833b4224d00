"""Trains the networks of storeys that yielded, after their event's first verdict is out.

Each event trains in a process of its own at a lower priority. So it holds up no other
building's verdict, and torch's memory is returned when it ends.
"""

import logging
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress

from storeywatch.domain.errors import NotFoundError, UnavailableError
from storeywatch.domain.event import Event
from storeywatch.domain.jobs import EventAnalysed, NetworkJob
from storeywatch.domain.record import Record
from storeywatch.events.scales import as_analysed
from storeywatch.store import blocks, processes, queues, structures
from storeywatch.store.archive import Archive
from storeywatch.store.database import Command, Database
from storeywatch.store.keys import StructureKeys, structure_keys
from storeywatch.workers.baselines import baseline_in_use
from storeywatch.workers.loop import holding

log = logging.getLogger(__name__)

_POLL_SECONDS = 1.0
_LONGEST = 3600.0
"""Wall s. A tall building whose every storey yielded takes some minutes of an idle core."""
_FAILED = "Training the storeys' networks failed; the service's log has the cause."


class NetworkWorker:
    def __init__(self, db: Database, archive: Archive) -> None:
        self._db = db
        self._archive = archive

    def turn(self) -> None:
        claim = queues.claim(self._db, "networks")
        if claim is None:
            time.sleep(_POLL_SECONDS)
            return
        with holding(self._db, claim), suppress(NotFoundError):  # deleted meanwhile
            backlog = queues.Backlog.read(self._db, claim)
            jobs = [job for job in backlog.jobs if isinstance(job, NetworkJob)]
            revisions = [job for job in jobs if job.analysis.id == jobs[0].analysis.id]
            newest = max(revisions, key=lambda job: job.analysis.revision, default=None)
            results = self._complete(structure_keys(claim.ticket), newest) if newest else []
            backlog.finish(self._db, revisions, results)

    def _complete(self, keys: StructureKeys, job: NetworkJob) -> list[Command]:
        config, results = structures.read_config(self._db, keys.id), []
        event = Event.model_validate_json(job.event)
        try:
            baseline = baseline_in_use(self._db, config).baseline
            task = as_analysed(config.structure, event), baseline, self._record(keys, job), event
            trained = subprocess.run(
                [sys.executable, "-P", "-m", __name__, str(os.getpid())],
                input=pickle.dumps(task),
                stdout=subprocess.PIPE,
                timeout=_LONGEST,
                check=True,
            )
            event = Event.model_validate_json(trained.stdout)
        except UnavailableError:
            raise
        except Exception:
            log.exception("training failed", extra={"structure": keys.id, "event": event.id})
            results.append(processes.count(keys.partition, "structure_failures"))
            fields = {"networks_pending": False, "notes": [*event.notes, _FAILED]}
            event = event.model_copy(update=fields)
        message = EventAnalysed(event.model_dump_json(), job.analysis, second_stage=True)
        return results + structures.tell_predictor(keys, message)

    def _record(self, keys: StructureKeys, job: NetworkJob) -> Record:
        if job.analysis.archived:
            return self._archive.read_event(keys.id, job.analysis.id)
        return blocks.read_samples(self._db, keys, job.since, job.analysis.until)


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(_POLL_SECONDS / 10)
    os._exit(0)


def _train(parent: int) -> None:
    """The training process: its parent's task comes on stdin, and the event goes to stdout."""
    os.nice(5)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # with no reader left, end without a word
    threading.Thread(target=_end_with, args=[parent], daemon=True).start()
    try:
        task = pickle.load(sys.stdin.buffer)
    except (EOFError, pickle.UnpicklingError):  # the service stopped while it sent the task
        sys.exit(1)
    from storeywatch.events.networks import with_networks  # loads torch

    sys.stdout.buffer.write(with_networks(*task).model_dump_json().encode())


if __name__ == "__main__":
    _train(int(sys.argv[1]))
