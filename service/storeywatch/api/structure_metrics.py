"""The gauges of each structure. What is not known is left out, never given as zero."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

from storeywatch.api.status import WORST_FIRST, ChannelStatus, Damage, StructureStatus
from storeywatch.domain.event import name_storeys
from storeywatch.domain.results import Assessment, storey_label

_STOREY = ("direction", "storey")
_GAUGES: dict[str, tuple[tuple[str, ...], str]] = {
    "structure_info": (("name", "baseline"), "Always 1."),
    "condition": (("condition",), "1 for the structure's present condition, 0 for the others."),
    "alerts_firing": (("kind", "severity", "storeys"), "Alerts firing; absent if there are none."),
    "assessment_status": (("status",), "1 for the one of assessed, cannot_tell and stale."),
    "last_assessment_timestamp_seconds": ((), "When the last real result was stored."),
    "last_window_timestamp_seconds": ((), "The sample time at which that result's window ends."),
    "damage_index": (_STOREY, "Share of the storey's stiffness lost."),
    "damage_index_low": (_STOREY, "Lower end of the index's 95% interval."),
    "damage_index_high": (_STOREY, "Upper end of the index's 95% interval."),
    "damaged": (_STOREY, "1 if the loss counts as damage."),
    "common_index": (("direction",), "The part of the index that all storeys share."),
    "frequency_hertz": (("direction", "mode"), "Modal frequency."),
    "last_heard_timestamp_seconds": ((), "When live samples last came."),
    "last_sample_timestamp_seconds": (("channel",), "Sample time of the channel's newest sample."),
    "sensor_state": (("channel", "state"), "1 for the channel's present state."),
    "prediction_state": (("channel", "state"), "1 for the present state of the channel's CSNN."),
    "residual_ratio": (("channel",), "Running normalised residual of the channel's CSNN."),
    "residual_threshold_ratio": (("channel",), "The residual above which it is abnormal."),
}
"""Names after `storeywatch_`, each with its labels after `structure`, and its meaning."""

_Reading = tuple[str, tuple[str, ...], float | None]
"""A gauge, the values of its labels with users' text escaped, and its value if it is known."""


def structure_metrics(statuses: Iterable[StructureStatus]) -> str:
    """In Prometheus's text format, written here: its client takes 1.4 s per 1,000 structures."""
    templates = {name: _template(name, labels) for name, (labels, _) in _GAUGES.items()}
    lines = {
        name: [f"# HELP storeywatch_{name} {meaning}\n# TYPE storeywatch_{name} gauge\n"]
        for name, (_, meaning) in _GAUGES.items()
    }
    for status in statuses:
        for name, labels, value in _readings(status):
            if value is not None:
                lines[name].append(templates[name](float(value), status.id, *labels))
    return "".join(chain.from_iterable(lines.values()))


def _template(name: str, labels: tuple[str, ...]) -> Callable[..., str]:
    """Makes a line from the value, the structure and the other labels."""
    pairs = sorted(f'{label}="{{{at}}}"' for at, label in enumerate(("structure", *labels), 1))
    return ("storeywatch_" + name + "{{" + ",".join(pairs) + "}} {0!r}\n").format


def _escaped(text: str) -> str:
    return text.replace("\\", r"\\").replace('"', r"\"").replace("\n", r"\n")


def _readings(status: StructureStatus) -> Iterator[_Reading]:
    yield "structure_info", (_escaped(status.name or status.id), status.baseline or ""), 1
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


def _damage(damage: Damage) -> Iterator[_Reading]:
    """Old good news is withdrawn. A loss stays until a newer result replaces it."""
    state = "stale" if damage.status == "assessed" and damage.stale else damage.status
    for each in ("assessed", "cannot_tell", "stale"):
        yield "assessment_status", (each,), each == state
    last = damage if damage.status == "assessed" else damage.last_assessed
    if last is None:
        return
    yield "last_window_timestamp_seconds", (), last.end
    if state == "assessed" or any(index.damaged for index in last.indices):
        yield from _assessment(last)


def _assessment(assessment: Assessment) -> Iterator[_Reading]:
    for index in assessment.indices:
        place = index.direction, storey_label(index.storeys)
        yield "damage_index", place, index.index
        yield "damage_index_low", place, index.low
        yield "damage_index_high", place, index.high
        yield "damaged", place, index.damaged
    for direction, common in assessment.common.items():
        yield "common_index", (direction,), common
    for direction, frequencies in assessment.frequencies.items():
        for mode, frequency in enumerate(frequencies, 1):
            yield "frequency_hertz", (direction, str(mode)), frequency


def _channel(channel: ChannelStatus) -> Iterator[_Reading]:
    name = _escaped(channel.name)
    yield "last_sample_timestamp_seconds", (name,), channel.newest_sample
    yield "sensor_state", (name, channel.state), 1
    if channel.prediction:
        yield "prediction_state", (name, channel.prediction), 1
    if channel.prediction != "warming":
        yield "residual_ratio", (name,), channel.residual
    yield "residual_threshold_ratio", (name,), channel.residual_threshold
