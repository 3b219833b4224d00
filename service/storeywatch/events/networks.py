"""The second stage of an event: trains a network for each measured storey that yielded."""

from storeywatch.assessment.baseline import Baseline
from storeywatch.domain.event import Event
from storeywatch.domain.record import Record, to_si
from storeywatch.domain.structure import Structure
from storeywatch.events.analyse import judged, with_drifts
from storeywatch.events.motion import CONTEXT, EventMotion
from storeywatch.events.sequence import with_earlier_ratios
from storeywatch.events.traces import without_glitches
from storeywatch_models.pnode.hysteresis import fit_hysteresis


def with_networks(
    structure: Structure, baseline: Baseline | None, record: Record, event: Event
) -> Event:
    """`event` completed, from the same record as sent that `analyse_event` was given."""
    in_si = to_si(structure, record.between(event.start - CONTEXT, event.end + CONTEXT))
    cleaned, _ = without_glitches(structure, in_si)
    span = event.start, event.end
    motion = EventMotion.of(structure, baseline, cleaned, span, event.sensor_faults)
    ratios = {(row.direction, row.storey): row.earlier_ratio for row in event.drifts_by_storey}
    trained = with_earlier_ratios(structure, with_drifts(event, motion, fit_hysteresis), ratios)
    first, second = judged(event, motion), judged(trained, motion)
    remarks = [sentence for sentence in event.evidence if sentence not in first.evidence]
    return second.model_copy(update={"evidence": [*second.evidence, *remarks]})
