"""What a predictor stores of each structure, so that another can go on where it stopped."""

import logging
import math
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from storeywatch.assessment.windows import Windows
from storeywatch.events.follow_ups import FollowUps
from storeywatch.events.trigger import Trigger
from storeywatch.ingest.live import Live
from storeywatch.prediction.tracker import Snapshot

log = logging.getLogger(__name__)


class Checkpoint(Struct):
    """With `Live`, all that a restart needs."""

    block: int = 0
    """The number of the last block of samples read."""
    residual_block: int = 0
    rerun_block: int = 0
    windows: Windows = msgspec.field(default_factory=Windows)
    trigger: Trigger = msgspec.field(default_factory=Trigger)
    follow_ups: FollowUps = msgspec.field(default_factory=FollowUps)
    rules: dict[str, Any] = {}
    """Each alert rule's memory."""
    snapshots: dict[str, Snapshot] = {}
    adopted: float = math.inf
    """The sample time from which the baseline is in use, and so from which its CSNNs predict."""
    held: dict[int, float] = {}
    """Minutes of sample time that backfill reached, and when, by the wall clock."""
    latest_epoch: int = 0
    """The epoch of the assessment that is shown as the latest."""

    def encode(self) -> bytes:
        return msgspec.msgpack.encode(self)

    def encode_progress(self) -> bytes:
        """All but the snapshots, which are larger than a frame and so are stored less often."""
        return replace(self, snapshots={}).encode()

    def encode_snapshots(self) -> bytes:
        return msgspec.msgpack.encode(self.snapshots)


def restore(
    checkpoint: bytes | None, published: bytes | None, snapshots: bytes | None = None
) -> tuple[Checkpoint, Live]:
    """A damaged checkpoint costs a warm-up. Refusing it would leave a building unwatched."""
    live = Live.decode(published)
    try:
        state = msgspec.msgpack.decode(checkpoint, type=Checkpoint) if checkpoint else Checkpoint()
        if checkpoint and snapshots and not state.snapshots:
            state.snapshots = msgspec.msgpack.decode(snapshots, type=dict[str, Snapshot])
    except msgspec.DecodeError:
        log.exception("a checkpoint is damaged; starting afresh")
        return Checkpoint(), live
    return state, live
