"""Trains the CSNNs of structures that have no baseline but their masses and stiffnesses."""

import logging
import time
from contextlib import suppress
from functools import lru_cache

from storeywatch.commissioning.commission import design_baseline
from storeywatch.domain.errors import BadInputError, NotFoundError
from storeywatch.store import designs, queues, structures
from storeywatch.store.database import Database
from storeywatch.store.keys import structure_keys
from storeywatch.workers.baselines import Design, design_of
from storeywatch.workers.loop import holding

log = logging.getLogger(__name__)

_POLL_SECONDS = 1.0


class DesignWorker:
    def __init__(self, db: Database) -> None:
        self._db = db

    def turn(self) -> None:
        db = self._db
        if (claim := queues.claim(db, "designs")) is None:
            time.sleep(_POLL_SECONDS)
            return
        with holding(db, claim), suppress(NotFoundError):  # deleted meanwhile
            backlog, keys = queues.Backlog.read(db, claim), structure_keys(claim.ticket)
            design, results = design_of(structures.read_config(db, keys.id)), []
            if design and not designs.is_stored(db, keys, design.id):
                results = designs.write(keys, design.id, _trained(design))
            backlog.finish(db, list(backlog.jobs), results)


@lru_cache(maxsize=16)
def _trained(design: Design) -> bytes:
    """The baseline's file. Buildings of one design that are added together share the training."""
    for csnns in (True, False):
        try:
            return design_baseline(design.structure, csnns=csnns).to_bytes()
        except BadInputError:
            break
        except Exception:
            log.exception("a design cannot be trained", extra={"design": design.id})
    return b""
