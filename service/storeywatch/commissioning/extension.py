"""A baseline that has learnt from a harmless earthquake, for a person to approve."""

from storeywatch.assessment.baseline import Baseline
from storeywatch.domain.record import Record
from storeywatch.domain.structure import Structure
from storeywatch.prediction.relearning import relearnt

_NOTE = "Learnt from harmless shaking"


def extended(structure: Structure, baseline: Baseline, record: Record) -> Baseline | None:
    """`baseline` with what a record in SI teaches; None if that is nothing.

    Only the CSNNs change. Damage is still measured from the state at commissioning, so that a
    series of losses, each too small to see, cannot pass into the baseline.
    """
    found = relearnt(structure, baseline.predictors, record)
    if not found:
        return None
    errors = ", ".join(f"{channel} {new.error:.0%}" for channel, new in found.items())
    note = (
        f"{_NOTE}: these CSNNs, with their errors on held-out samples: {errors}. "
        "The healthy state from which damage is measured is unchanged."
    )
    if alerted := [channel for channel, new in found.items() if new.alerted]:
        note += (
            f" That shaking raised a residual alert at {', '.join(alerted)}, which this baseline "
            "would not: inspect before you activate it."
        )
    notes = [old for old in baseline.notes if not _is_outdated(old, set(found))]
    predictors = [
        found[old.channel].predictor if old.channel in found else old for old in baseline.predictors
    ]
    fields = {name: getattr(baseline, name) for name in Baseline.model_fields}
    return Baseline(**{**fields, "predictors": predictors, "notes": [*notes, note]})


def _is_outdated(note: str, channels: set[str]) -> bool:
    """Whether it is an earlier note of this kind, or is about only these channels' alerts."""
    _, about_alerts, rest = note.partition(" residual alerts for ")
    named = set(rest.rpartition(": ")[0].split(", "))
    return note.startswith(_NOTE) or (bool(about_alerts) and named <= channels)
