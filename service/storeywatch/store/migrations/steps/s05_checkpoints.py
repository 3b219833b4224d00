"""One checkpoint held the published state too, and one memory served all alert rules."""

from functools import partial

import msgspec
import numpy as np

from storeywatch.store.alerts import read_firing
from storeywatch.store.keys import StructureKeys
from storeywatch.store.migrations.old_store import (
    Commits,
    Document,
    OldStore,
    converted,
    in_msgpack,
)
from storeywatch_models.signals.arrays import FloatArray

_PUBLISHED = ("timeline", "baseline", "readings")
_FIRST_FIELDS = (
    *("count", "time", "age", "warm", "offset", "shift", "shift_variance", "over"),
    *("excitation", "measured", "predicted", "residual", "white"),
    *("background", "transient", "allowance", "peak", "last", "last_change", "last_curve"),
)
"""How a CSNN monitor's state began, before it tracked damping."""


def structure(store: OldStore, keys: StructureKeys) -> Commits:
    meta = keys("meta")
    checkpoint, live = store.one("HMGET", meta, "checkpoint", "live")
    if live is None and (published := converted(meta, checkpoint, _published)):
        yield [("HSET", meta, "live", published)]
    yield from store.rewrite_field(meta, "checkpoint", in_msgpack(partial(_edit, store, keys)))


def _published(checkpoint: bytes) -> bytes:
    old = msgspec.msgpack.decode(checkpoint)
    live = {name: old[name] for name in _PUBLISHED if name in old}
    return msgspec.msgpack.encode(live | {"faults": old["alerts"]["faults"]})


def _edit(store: OldStore, keys: StructureKeys, checkpoint: Document) -> None:
    if memory := checkpoint.get("alerts"):
        del checkpoint["alerts"]
        checkpoint["rules"] = {
            name: {**memory} for name in ("damage", "drift", "sensor", "residual")
        }
        baseline = checkpoint.get("baseline")
        if baseline and (file := store.one("HGET", keys("baselines:files"), baseline)):
            _with_damping(file, checkpoint["snapshots"])
    damage = checkpoint.get("rules", {}).get("damage", {})
    if damage.get("lost"):
        [firing] = read_firing(store, [keys], as_written=True)
        text = next((alert.summary for alert in firing if alert.kind == "damage"), "")
        # No figures were kept. A notified share of -1 lets the next ones count as told.
        damage["losses"] = {place: [0.0, 0.0, text, True, -1.0] for place in damage.pop("lost")}


def _with_damping(baseline: bytes, snapshots: Document) -> None:
    """Lets each channel's prediction go on with no warm-up."""
    # These load compiled kernels, which no other step needs.
    from storeywatch.assessment.baseline import Baseline
    from storeywatch_models.csnn.lanes import padded
    from storeywatch_models.csnn.verdict import NOW
    from storeywatch_models.csnn.weather import ADJUSTED, COPIES

    for predictor in Baseline.from_bytes(baseline).predictors:
        if not (monitor := predictor.monitor) or predictor.channel not in snapshots:
            continue
        old: FloatArray = np.frombuffer(snapshots[predictor.channel][2])
        state, head, size = monitor.start(), NOW.itemsize // 8, padded(monitor.network.states)
        if len(old) - len(_FIRST_FIELDS) == len(state) - head - size:
            for name, value in zip(_FIRST_FIELDS, old, strict=False):
                state[:head].view(NOW)[name] = value
            state[head:-size] = old[len(_FIRST_FIELDS) :]
            copies = np.reshape(state[-COPIES * size :], (COPIES, size))
            copies[-1] = copies[ADJUSTED]
            snapshots[predictor.channel][2] = state.tobytes()
