"""What each night should have sent."""

from benchmarks.nights.night import DRIFT_LIMIT

STRONG = 0.092
"""g on the ground: intensity VI, which the USGS calls strong (Wald and others, 1999)."""
STRONG_ON_A_FLOOR = 0.25
"""g: where HAZUS has slight damage to ceilings and services begin, for a moderate code."""
TARGETS = {
    "drift past its limit": "all",
    "a storey lost 20% or more": "all",
    "strong shaking, no harm": "those that cannot be judged",
    "no strong shaking, no harm": "none",
}
*HARMFUL, _, QUIET = TARGETS


def kind_of(night, outcome):
    strong = night.peak >= STRONG or outcome.truth.floor >= STRONG_ON_A_FLOOR
    applies = outcome.truth.drift > DRIFT_LIMIT, night.loss, strong, True
    return next(kind for kind, found in zip(TARGETS, applies, strict=True) if found)


def failure(night, outcome):
    kind = kind_of(night, outcome)
    if kind in HARMFUL and outcome.condition == "no_change_seen":
        return "false all-clear"
    if kind in HARMFUL and not outcome.critical:
        return "missed"
    return "false alarm" if kind == QUIET and outcome.critical else None
