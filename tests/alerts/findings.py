"""Results as an estimator would give them, so that tests of alerts need no estimator."""

from storeywatch.domain.event import Drift, Event, Peak
from storeywatch.domain.results import Assessment, SensorFault, StoreyIndex, StoreyState
from storeywatch.domain.units import GRAVITY


def assessment(end, losses, width=0.01, faults=(), **fields):
    """`losses` has one share for each storey; None if the window could not be assessed."""
    faults = [SensorFault(channel=name, kind="dead", detail="It is flat.") for name in faults]
    if losses is None:
        return Assessment(
            **{"status": "cannot_tell", "reason": "quiet", **fields}, end=end, sensor_faults=faults
        )
    indices = []
    for storey, loss in enumerate(losses, 1):
        cleared = "no_change_seen" if loss + width < 0.1 else "cannot_tell"
        finding = "changed" if loss - width > 0.05 else cleared
        indices.append(
            StoreyIndex(
                storeys=[storey],
                direction="x",
                index=loss,
                low=loss - width,
                high=loss + width,
                damaged=finding == "changed",
                finding=finding,
            )
        )
    found = {index.finding for index in indices}
    verdict = (
        "no_change_seen" if found == {"no_change_seen"} and len(losses) == 3 else "cannot_tell"
    )
    fields = {"verdict": "changed" if "changed" in found else verdict, **fields}
    return Assessment(
        status="assessed",
        end=end,
        estimator="modal",
        indices=indices,
        sensor_faults=faults,
        **fields,
    )


def sparse(end, storeys, run, verdict="partly_checked", **fields):
    """Of three storeys between two sensors. Each row is its index, `high` and finding."""

    def row(index, high, finding):
        low = 2 * index - high if finding == "changed" else -0.02
        return {"direction": "x", "index": index, "low": low, "high": high, "finding": finding}

    return Assessment(
        status="assessed",
        verdict=verdict,
        end=end,
        by_storey=[StoreyState(storey=n, **row(*each)) for n, each in enumerate(storeys, 1)],
        indices=[StoreyIndex(storeys=[1, 2, 3], damaged=run[2] == "changed", **row(*run))],
        **fields,
    )


def event(verdict, ground=0.2, drift=0.001, id="quake", start=0.0, **fields):
    """`ground` is the peak in g; `drift` that of storey 1, against a limit of 0.5%."""
    place = {"direction": "x", "time": start + 20}
    peaks = [Peak(channel="ground", level=0, acceleration=ground * GRAVITY, **place)]
    drifts = [Drift(storeys=[1], peak_ratio=drift, limit=0.005, exceeded=drift > 0.005, **place)]
    defaults = {"peaks": peaks, "drifts": drifts, "baseline": "b", "evidence": ["Why."]}
    return Event(id=id, start=start, end=start + 60, verdict=verdict, **defaults | fields)
