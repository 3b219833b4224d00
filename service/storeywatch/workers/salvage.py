"""Gets a structure's predictor past a failure, losing as little of its batch as it can.

A follower writes nothing until its commands are committed, so each attempt can start again from
the checkpoint.
"""

import logging
from collections.abc import Sequence

from storeywatch.alerts.incidents import Incidents
from storeywatch.alerts.rules.service import ServiceRule
from storeywatch.domain.errors import UnavailableError
from storeywatch.domain.jobs import SetAside
from storeywatch.store import alerts, partitions
from storeywatch.store.database import Command, Database
from storeywatch.store.keys import structure_keys
from storeywatch.store.partitions import Entry
from storeywatch.workers.follower import Follower, announced

log = logging.getLogger(__name__)

_MOST_BLOCKS = 3
"""After this many blocks fail one by one, the fault is not in the samples, and all are skipped."""


class _EntryError(Exception):
    def __init__(self, entry: Entry) -> None:
        self.entry = entry


def salvage(
    db: Database, id: str, entries: Sequence[Entry], now: float, *, full: bool
) -> tuple[Follower | None, list[Command]]:
    """A follower that has read what it can of `entries`, or None, and what to commit."""
    for afresh in (False, True):
        try:
            return _read_around(db, id, entries, now, full, afresh)
        except UnavailableError:
            raise
        except Exception:
            log.exception("a structure failed again", extra={"structure": id, "afresh": afresh})
    return None, _give_up(db, id, entries, now)


def _read_around(
    db: Database, id: str, entries: Sequence[Entry], now: float, full: bool, afresh: bool
) -> tuple[Follower, list[Command]]:
    bad: list[Entry] = []
    while True:
        follower = Follower(db, id, now, afresh=afresh)
        no_blocks = sum(entry.block is not None for entry in bad) >= _MOST_BLOCKS
        try:
            _read(
                follower, [e for e in entries if e not in bad and not (no_blocks and e.block)], now
            )
            break
        except _EntryError as error:
            log.error("an entry is set aside", exc_info=error.__cause__, extra={"structure": id})
            bad.append(error.entry)
    if bad or afresh:
        what = "its checkpoint" if not bad else "some samples" if bad[0].block else "a result"
        follower.hear(SetAside(what), now)
    commands = follower.finish(now, caught_up=False, full=full)
    return follower, commands + _set_aside(id, bad)


def _read(follower: Follower, entries: Sequence[Entry], now: float) -> None:
    for entry in entries:
        try:
            follower.read([entry], now)
        except UnavailableError:
            raise
        except Exception as error:
            raise _EntryError(entry) from error


def _set_aside(id: str, entries: Sequence[Entry]) -> list[Command]:
    """Samples need no copy: they stay in the store."""
    messages = [entry for entry in entries if entry.block is None]
    return [step for entry in messages for step in partitions.set_aside(structure_keys(id), entry)]


def _give_up(db: Database, id: str, entries: Sequence[Entry], now: float) -> list[Command]:
    """Raises an alert with no use of the structure, its checkpoint or its rules."""
    keys, commands = structure_keys(id), _set_aside(id, entries)
    try:
        incidents = Incidents(id, alerts.read_firing(db, [keys], as_written=True)[0])
    except ValueError:
        log.exception("a structure's alerts cannot be read", extra={"structure": id})
        return commands
    summary = "The predictor keeps failing, so the building is unwatched; the log has the cause"
    key = f"{ServiceRule.name} predictor"
    incidents.fire(key, ServiceRule.kind, ServiceRule.severity, now, now, summary=summary)
    return commands + [
        step for change in incidents.drain() for step in announced(keys, change, now)
    ]
