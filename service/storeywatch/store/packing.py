"""A block as the store keeps it: a frame compressed with Pcodec, which loses no bit."""

import msgspec
import numpy as np
from numpy.typing import NDArray
from pcodec import ChunkConfig, DeltaSpec, ModeSpec
from pcodec.standalone import simple_compress, simple_decompress

from storeywatch.domain.frames import Frame
from storeywatch_models.signals.arrays import FloatArray

_MAGIC = b"SWP1"

_LEVEL = 3
"""Pcodec's level, out of 12.

Higher levels take longer, and gain little on a one-second frame.
"""
_TIMES = ChunkConfig(0, ModeSpec.classic(), DeltaSpec.try_consecutive(1))
_DOUBLES = ChunkConfig(_LEVEL, ModeSpec.auto(), DeltaSpec.try_consecutive(1))
"""`auto` finds a sensor's step in decimals and scaled counts. Differences remove offsets."""
_SINGLES = ChunkConfig(_LEVEL, ModeSpec.classic(), DeltaSpec.no_op())


class _Block(msgspec.Struct, array_like=True, gc=False):
    """Follows the magic, as MessagePack."""

    names: tuple[str, ...]
    time: bytes
    values: bytes
    """One channel after another."""


_decode = msgspec.msgpack.Decoder(_Block).decode


def pack_samples(frame: Frame) -> bytes:
    single = _in_single_precision(frame)
    if (single == frame.values.ravel()).all():
        return _pack(frame, simple_compress(single, _SINGLES))
    return _pack(frame, simple_compress(frame.values.ravel(), _DOUBLES))


def pack_residuals(frame: Frame) -> bytes:
    """In single precision."""
    return _pack(frame, simple_compress(_in_single_precision(frame), _SINGLES))


def _in_single_precision(frame: Frame) -> NDArray[np.float32]:
    with np.errstate(over="ignore"):
        return frame.values.astype(np.float32).ravel()


def _pack(frame: Frame, values: bytes) -> bytes:
    time = simple_compress(frame.time.ravel(), _TIMES)
    return _MAGIC + msgspec.msgpack.encode(_Block(frame.names, time, values))


def unpack(data: bytes) -> Frame:
    block = _decode(memoryview(data)[len(_MAGIC) :])
    time: FloatArray = simple_decompress(block.time)
    values = simple_decompress(block.values).astype(np.float64, copy=False)
    return Frame(time, block.names, values.reshape(len(block.names), len(time)))
