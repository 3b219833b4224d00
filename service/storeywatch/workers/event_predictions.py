"""Archives the CSNNs' prediction of the healthy building's response to an event."""

import logging
from dataclasses import replace

from storeywatch.assessment.baseline import Baseline
from storeywatch.domain.event import Event
from storeywatch.domain.record import Record, corrected, scaled
from storeywatch.domain.structure import Structure
from storeywatch.prediction.whole_record import predict_record
from storeywatch.store.archive import Archive

log = logging.getLogger(__name__)

_MARGIN = 60.0
"""s either side of the event, in which the predictors settle and the building rings down."""


def keep_predictions(
    archive: Archive, structure: Structure, baseline: Baseline | None, record: Record, event: Event
) -> None:
    """`record` is as sent. A failure is only logged, since the verdict matters more."""
    if baseline is None or not baseline.predictors:
        return
    try:
        near = scaled(structure, record.between(event.start - _MARGIN, event.end + _MARGIN))
        # They predict what the sensors record, and are shown beside motion with no response in it.
        predicted = {
            name: replace(series, transfers=near.channels.get(name, series).transfers)
            for name, series in predict_record(baseline.predictors, near).channels.items()
        }
        archive.write_predictions(structure.id, event.id, corrected(structure, Record(predicted)))
    except Exception:
        log.exception("cannot keep an event's predictions", extra={"structure": structure.id})
