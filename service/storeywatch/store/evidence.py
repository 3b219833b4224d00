"""The evidence of a structure's look-back, which any worker's next window takes up again.

It follows from the samples alone, so its loss costs only time.
"""

import hashlib
from contextlib import suppress
from importlib.metadata import version
from typing import Any, Literal

import msgspec
import numpy as np

from storeywatch.assessment.lookback import LOOKBACK, Evidence, Source
from storeywatch.store.blocks import Excerpt
from storeywatch.store.database import Command, Database

_RELEASE = version("storeywatch")
_Order = Literal["C", "F"]


def _plain(value: Any) -> object:
    if isinstance(value, np.ndarray):
        order: _Order = "F" if value.flags.fnc else "C"  # it decides how sums are rounded
        return value.dtype.str, value.shape, order, value.tobytes(order)
    return value.item()


def _array(_: type, parts: tuple[str, list[int], _Order, bytes]) -> object:
    dtype, shape, order, data = parts
    return np.ndarray(shape, dtype, data, order=order)


_encode = msgspec.msgpack.Encoder(enc_hook=_plain).encode
_decode = msgspec.msgpack.Decoder(list[Evidence], dec_hook=_array).decode


class StoredEvidence:
    """A `Kept` for one window. Each entry is named by all that it was made from.

    So nothing has to void an entry: after late samples or a new baseline, it is not asked for.
    """

    def __init__(self, db: Database, key: str, samples: Excerpt, revision: str) -> None:
        """`revision` is that of the structure and its baseline."""
        self._key, self._samples, self._revision = key, samples, revision
        self._stored: dict[bytes, bytes] = db.one("HGETALL", key)
        self._added: dict[bytes, bytes] = {}
        self._used: dict[bytes, list[Evidence]] = {}

    def _name(self, source: Source) -> bytes:
        origin = _RELEASE, self._revision, source, self._samples.state(*source[:2])
        return hashlib.blake2b(_encode(origin), digest_size=12).digest()

    def get(self, source: Source, /) -> list[Evidence] | None:
        if (name := self._name(source)) not in self._used and name in self._stored:
            with suppress(msgspec.DecodeError):
                self._used[name] = _decode(self._stored[name])
        return self._used.get(name)

    def __setitem__(self, source: Source, found: list[Evidence]) -> None:
        name = self._name(source)
        self._used[name], self._added[name] = found, _encode(found)

    def commands(self) -> list[Command]:
        """They leave what this window used. One that used none, as in shaking, leaves all."""
        if not self._used:
            return []
        return [
            *(("HDEL", self._key, name) for name in self._stored.keys() - self._used.keys()),
            *(("HSET", self._key, *entry) for entry in self._added.items()),
            ("EXPIRE", self._key, round(LOOKBACK)),
        ]
