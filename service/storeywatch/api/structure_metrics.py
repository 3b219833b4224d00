"""The gauges of each structure's present state."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import get_args

from storeywatch.api.gauges import STOREY, Gauges, Reading, escaped, gauge_text
from storeywatch.api.status import WORST_FIRST, ChannelStatus, Damage, StructureStatus
from storeywatch.domain.event import name_storeys
from storeywatch.domain.results import Assessment, Finding, storey_label

_MODE = ("mode", "direction")
_GAUGES: Gauges = {
    "structure_info": (("name", "baseline", "recording"), "Always 1."),
    "condition": (("condition",), "1 for the structure's present condition, 0 for the others."),
    "alerts_firing": (("kind", "severity", "storeys"), "Alerts firing; absent if there are none."),
    "assessment_status": (("status",), "1 for the one of assessed, cannot_tell and stale."),
    "last_assessment_timestamp_seconds": ((), "When the last real result was stored."),
    "last_window_timestamp_seconds": ((), "The sample time at which that result's window ends."),
    "verdict": (("verdict",), "1 for the present verdict, 0 for the others."),
    "estimator_info": (("estimator",), "1 for what computed the indices."),
    "storey_index": (STOREY, "Share of one storey's stiffness lost, whatever the sensors."),
    "storey_index_low": (STOREY, "Lower end of its 95% interval."),
    "storey_index_high": (STOREY, "Upper end of its 95% interval."),
    "storey_finding": ((*STOREY, "finding"), "1 for that storey's present finding."),
    "finding": ((*STOREY, "finding"), "1 for the finding on a run of storeys between sensors."),
    "damage_side": ((*STOREY, "side"), "1 for the side of the plan on which the loss lies."),
    "damage_index": (STOREY, "Share of the run's stiffness lost."),
    "damage_index_low": (STOREY, "Lower end of the index's 95% interval."),
    "damage_index_high": (STOREY, "Upper end of the index's 95% interval."),
    "damaged": (STOREY, "1 if the loss counts as damage."),
    "common_index": (("direction",), "The part of the index that all storeys share."),
    "frequency_hertz": (("direction", "mode"), "Modal frequency."),
    "mode_frequency_hertz": (_MODE, "Frequency of a mode measured on all channels together."),
    "mode_frequency_error_hertz": (_MODE, "Its standard error."),
    "mode_damping_ratio": (_MODE, "Its damping, as a ratio of critical."),
    "mode_change_ratio": (_MODE, "Its frequency's relative change from the baseline."),
    "last_heard_timestamp_seconds": ((), "When live samples last came."),
    "last_sample_timestamp_seconds": (("channel",), "Sample time of the channel's newest sample."),
    "sensor_state": (("channel", "state"), "1 for the channel's present state."),
    "prediction_state": (("channel", "state"), "1 for the present state of the channel's CSNN."),
    "residual_ratio": (("channel",), "Running normalised residual of the channel's CSNN."),
    "residual_threshold_ratio": (("channel",), "The residual above which it is abnormal."),
}


def structure_metrics(statuses: Iterable[StructureStatus]) -> str:
    return gauge_text(_GAUGES, ((status.id, _readings(status)) for status in statuses))


def _readings(status: StructureStatus) -> Iterator[Reading]:
    name = escaped(status.name or status.id)
    yield "structure_info", (name, status.baseline or "", status.recording), 1
    for condition in WORST_FIRST:
        yield "condition", (condition,), condition == status.condition
    firing = Counter((alert.kind, alert.severity, _runs(alert.storeys)) for alert in status.alerts)
    for labels, count in sorted(firing.items()):
        yield "alerts_firing", labels, count
    yield "last_assessment_timestamp_seconds", (), status.assessed_at
    yield "last_heard_timestamp_seconds", (), status.heard
    yield from _damage(status.damage)
    for channel in status.channels:
        yield from _channel(channel)


def _runs(storeys: list[int]) -> str:
    """As in "1, 3-4"."""
    return name_storeys(storeys).partition(" ")[2]


def _damage(damage: Damage) -> Iterator[Reading]:
    """A stale result is exported only if it found a change, until a newer one replaces it."""
    state = "stale" if damage.status == "assessed" and damage.stale else damage.status
    for each in ("assessed", "cannot_tell", "stale"):
        yield "assessment_status", (each,), each == state
    last = damage if damage.status == "assessed" else damage.last_assessed
    if last is None:
        return
    yield "last_window_timestamp_seconds", (), last.end
    stands = state == "assessed" or last.verdict == "changed"
    for verdict in get_args(Finding):
        yield "verdict", (verdict,), verdict == (last.verdict if stands else "cannot_tell")
    if stands:
        yield from _assessment(last)


def _assessment(assessment: Assessment) -> Iterator[Reading]:
    for state in assessment.by_storey:
        place = state.direction, str(state.storey)
        yield "storey_index", place, state.index
        yield "storey_index_low", place, state.low
        yield "storey_index_high", place, state.high
        yield "storey_finding", (*place, state.finding), 1
    for index in assessment.indices:
        place = index.direction, storey_label(index.storeys)
        yield "damage_index", place, index.index
        yield "damage_index_low", place, index.low
        yield "damage_index_high", place, index.high
        yield "damaged", place, index.damaged
        yield "finding", (*place, index.finding), 1
        if index.side:
            yield "damage_side", (*place, index.side), 1
    if assessment.estimator:
        yield "estimator_info", (assessment.estimator,), 1
    for number, measured in enumerate(assessment.modes, 1):
        labels = str(number), measured.direction
        yield "mode_frequency_hertz", labels, measured.frequency
        yield "mode_frequency_error_hertz", labels, measured.frequency_error
        yield "mode_damping_ratio", labels, measured.damping
        yield "mode_change_ratio", labels, measured.change
    for direction, common in assessment.common.items():
        yield "common_index", (direction,), common
    for direction, frequencies in assessment.frequencies.items():
        for mode, frequency in enumerate(frequencies, 1):
            yield "frequency_hertz", (direction, str(mode)), frequency


def _channel(channel: ChannelStatus) -> Iterator[Reading]:
    name = escaped(channel.name)
    yield "last_sample_timestamp_seconds", (name,), channel.newest_sample
    yield "sensor_state", (name, channel.state), 1
    if channel.prediction:
        yield "prediction_state", (name, channel.prediction), 1
    if channel.prediction != "warming":
        yield "residual_ratio", (name,), channel.residual
    yield "residual_threshold_ratio", (name,), channel.residual_threshold
