"""An event's peak demands, as the table that the loss-assessment program pelicun reads."""

import csv
import io

from storeywatch.domain.event import Drift, Event, StoreyDrift

_DIRECTIONS = {"x": 1, "y": 2}
_UNITS = {"PFA": "mps2", "PID": "unitless", "RID": "unitless"}


def demand_table(event: Event) -> str:
    """CSV with one sample, whose columns are named event-type-location-direction.

    `PFA` is each sensed level's peak acceleration, and `PID` and `RID` each storey's peak and
    permanent drift ratio. The table cannot mark a lower bound, so those are left out, as are
    isolators.
    """
    demands: dict[tuple[str, int, int], float] = {}
    bounds = {(peak.level, peak.direction) for peak in event.peaks if peak.at_least}
    for peak in event.peaks:
        if peak.direction in _DIRECTIONS and (peak.level, peak.direction) not in bounds:
            key = "PFA", peak.level, _DIRECTIONS[peak.direction]
            demands[key] = max(peak.acceleration, demands.get(key, 0.0))
    rows: list[tuple[int, Drift | StoreyDrift]] = [
        *((r.storeys[0], r) for r in event.drifts if not (r.storeys[1:] or r.at_least or r.doubt)),
        *((row.storey, row) for row in event.drifts_by_storey if row.high is not None),
    ]
    for storey, row in rows:
        if not row.isolator:
            demands["PID", storey, _DIRECTIONS[row.direction]] = row.peak_ratio
            if row.residual:
                demands["RID", storey, _DIRECTIONS[row.direction]] = abs(row.residual.ratio)
    keys, text = sorted(demands), io.StringIO()
    csv.writer(text).writerows(
        [
            ["", *(f"1-{kind}-{place}-{direction}" for kind, place, direction in keys)],
            ["Units", *(_UNITS[kind] for kind, _, _ in keys)],
            [0, *(f"{demands[key]:.6g}" for key in keys)],
        ]
    )
    return text.getvalue()
