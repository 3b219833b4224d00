"""Made-up results with every field filled, for five storeys in x and y. No estimator runs."""

import time

from storeywatch.domain.event import Event
from storeywatch.domain.results import Assessment
from storeywatch.domain.structure import Structure
from storeywatch.store import findings, structures
from storeywatch.store.keys import structure_keys

CHANNELS = [
    {"name": f"{direction}{level}", "level": level, "direction": direction, "unit": "g"}
    for direction in "xy"
    for level in range(6)
]
_PLACES = [{"storeys": [n], "direction": direction} for direction in "xy" for n in range(1, 6)]


def assessment():
    """Storey 1 has lost a fifth in x, on the high side."""
    points = [number / 21 for number in range(21)]
    sound = {"index": 0.01, "low": -0.01, "high": 0.03, "damaged": False}
    sound["finding"] = "no_change_seen"
    sound["curve"] = dict.fromkeys(("drift", "force", "healthy_force"), points)
    lost = {"index": 0.2, "low": 0.18, "high": 0.22, "damaged": True}
    indices = [place | sound for place in _PLACES]
    indices[0] |= lost | {"finding": "changed", "side": "high"}
    by_storey = [row | {"storey": row["storeys"][0]} for row in indices]
    mode = {"frequency_error": 0.004, "damping": 0.02, "change": -0.03}
    return Assessment(
        status="assessed",
        verdict="changed",
        estimator="pnode_linear",
        end=time.time(),
        common={"x": 0.01, "y": 0.02},
        frequencies={direction: [1.6, 4.7, 7.3, 9.4, 10.8] for direction in "xy"},
        modes=[
            mode | {"frequency": frequency, "direction": direction}
            for frequency, direction in ((1.6, "y"), (1.9, "x"), (2.4, "torsion"))
        ],
        indices=indices,
        by_storey=by_storey,
    )


def event():
    """Storey 1 has yielded in x, most at its high edge."""
    lines = [{"peak_ratio": 0.001, "edge": "low"}, {"peak_ratio": 0.002, "edge": "high"}]
    sound = {"peak_ratio": 0.002, "limit": 0.005, "level": "none", "yielded": False, "lines": lines}
    drifts = [place | sound for place in _PLACES]
    drifts[0] |= {
        "peak_ratio": 0.012,
        "at_least": True,
        "level": "moderate",
        "yielded": True,
        "lines": [{"peak_ratio": 0.009, "position": 2.5}, {"peak_ratio": 0.012, "edge": "high"}],
        "residual": {"ratio": -0.003, "low": -0.004, "high": -0.002},
        "loop": {"drift": [0.0, 0.01], "shear": [0.0, 1.0]},
    }
    by_storey = [
        row
        | {"storey": row["storeys"][0], "measured": True}
        | {"low": 0.9 * row["peak_ratio"], "high": 1.1 * row["peak_ratio"]}
        for row in drifts
    ]
    return Event(
        id="20231114T221320Z",
        start=1.7e9,
        end=1.7e9 + 60,
        verdict="inspect",
        level="moderate",
        acceleration_level="slight",
        drifts=drifts,
        drifts_by_storey=by_storey,
        look_first=[1],
        after=assessment(),
    )


def add_building(db, id):
    """Stores a structure with those results."""
    structures.put_structure(db, Structure(id=id, storeys=[{"height": 3}] * 5, channels=CHANNELS))
    keys, found = structure_keys(id), assessment()
    latest = findings.write_latest(keys, findings.Latest(found, found, time.time()))
    db.many([latest, *findings.write_event(keys, event())])
