"""A baseline that has learnt from a harmless earthquake, for a person to approve."""

from collections.abc import Sequence

from storeywatch.assessment.baseline import Baseline
from storeywatch.domain.record import Record
from storeywatch.domain.structure import Structure
from storeywatch.prediction.relearning import relearnt

_NOTE = "Learnt from harmless shaking"


def extended(
    structure: Structure, baseline: Baseline, records: Sequence[Record]
) -> Baseline | None:
    """None if the last of these records in SI teaches nothing new.

    Only the CSNNs change. Damage is still measured from the state at commissioning, so that a
    series of losses, each too small to see, cannot pass into the baseline.
    """
    found = relearnt(structure, baseline.predictors, records)
    if not found:
        return None
    errors = ", ".join(f"{channel} {error:.0%}" for channel, (_, error) in found.items())
    notes = [
        note
        for note in baseline.notes
        if not note.startswith(_NOTE) and not _is_outdated(note, set(found))
    ]
    notes.append(
        f"{_NOTE}: these CSNNs, with their errors on held-out samples: {errors}. "
        "The healthy state from which damage is measured is unchanged."
    )
    predictors = [found[p.channel][0] if p.channel in found else p for p in baseline.predictors]
    return Baseline(**{**dict(baseline), "predictors": predictors, "notes": notes})


def _is_outdated(note: str, channels: set[str]) -> bool:
    _, about_alerts, rest = note.partition(" residual alerts for ")
    return bool(about_alerts) and set(rest.rpartition(": ")[0].split(", ")) <= channels
