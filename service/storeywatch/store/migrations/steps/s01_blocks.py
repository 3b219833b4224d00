"""Blocks were plain binary frames, and the stream did not state their size."""

from storeywatch.domain.frames import MAGIC, Frame
from storeywatch.store.keys import PartitionKeys, StructureKeys
from storeywatch.store.migrations.old_store import Commits, Fields, OldStore
from storeywatch.store.packing import pack_samples

_TYPICAL_SIZE = b"2400"
"""Channel-samples in a second of 12 channels at 200 Hz. A size only bounds a predictor's batch."""


def structure(store: OldStore, keys: StructureKeys) -> Commits:
    for name in ("samples:data", "residuals:data"):
        yield from store.rewrite_hash(keys(name), _packed)


def partition(store: OldStore, keys: PartitionKeys) -> Commits:
    return store.rewrite_stream(keys("stream"), _sized)


def _packed(block: bytes) -> bytes:
    return pack_samples(Frame.from_binary(block)) if block.startswith(MAGIC) else block


def _sized(entry: Fields) -> Fields:
    return {b"size": _TYPICAL_SIZE} | entry if b"block" in entry else entry
