"""An event's peak demands, as the table that the loss-assessment program pelicun reads."""

import csv
import io

from storeywatch.domain.event import Event

_DIRECTIONS = {"x": 1, "y": 2}
_UNITS = {"PFA": "mps2", "PID": "unitless", "RID": "unitless"}


def demand_table(event: Event) -> str:
    """CSV with one sample, whose columns are named event-type-location-direction.

    `PFA` is each sensed level's peak acceleration, and `PID` and `RID` each storey's peak and
    permanent drift ratio. A run's average stands for each of its storeys. Isolators, and drifts
    that a sensor may have made, are left out.
    """
    demands: dict[tuple[str, int, int], float] = {}
    for peak in event.peaks:
        if peak.direction in _DIRECTIONS:
            key = "PFA", peak.level, _DIRECTIONS[peak.direction]
            demands[key] = max(peak.acceleration, demands.get(key, 0.0))
    for drift in event.drifts:
        if drift.isolator or (drift.doubt and not drift.level):
            continue
        for storey in drift.storeys:
            demands["PID", storey, _DIRECTIONS[drift.direction]] = drift.peak_ratio
            if drift.residual:
                demands["RID", storey, _DIRECTIONS[drift.direction]] = abs(drift.residual.ratio)
    keys, text = sorted(demands), io.StringIO()
    csv.writer(text).writerows(
        [
            ["", *(f"1-{kind}-{place}-{direction}" for kind, place, direction in keys)],
            ["Units", *(_UNITS[kind] for kind, _, _ in keys)],
            [0, *(f"{demands[key]:.6g}" for key in keys)],
        ]
    )
    return text.getvalue()
