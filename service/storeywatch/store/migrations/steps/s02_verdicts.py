"""Results said only whether a loss was proven, and events did not mark their lower bounds."""

from storeywatch.store.keys import PartitionKeys, StructureKeys
from storeywatch.store.migrations.old_store import Commits, Document, OldStore, within


def structure(store: OldStore, keys: StructureKeys) -> Commits:
    yield from store.rewrite_assessments(keys, _with_verdict)
    yield from store.rewrite_events(keys, _with_verdicts_and_bounds)


def partition(store: OldStore, keys: PartitionKeys) -> Commits:
    def edit(message: Document) -> None:
        within("assessment", _with_verdict)(message)
        within("event", _with_verdicts_and_bounds)(message)

    return store.rewrite_messages(keys, edit)


def _with_verdict(assessment: Document) -> None:
    """The lack of a proven loss clears nothing."""
    if "verdict" not in assessment:
        for index in assessment["indices"]:
            index["finding"] = "changed" if index["damaged"] else "cannot_tell"
        damaged = any(index["damaged"] for index in assessment["indices"])
        assessment["verdict"] = "changed" if damaged else "cannot_tell"


def _with_verdicts_and_bounds(event: Document) -> None:
    for assessment in filter(None, map(event.get, ("before", "during", "after"))):
        _with_verdict(assessment)
    for drift in event["drifts"]:
        drift.setdefault("at_least", not drift["complete"])
    spoilt = {fault["channel"] for fault in event["sensor_faults"] if fault["kind"] == "clipped"}
    spoilt |= {dropout["channel"] for dropout in event["dropouts"]}
    for peak in event["peaks"]:
        peak.setdefault("at_least", peak["channel"] in spoilt)
