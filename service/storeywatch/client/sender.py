"""The client: samples go to the spool at once, and from there to the service in batches."""

import logging
import os
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from storeywatch.client.connection import DEFAULT_URL, Connection, RefusedError, wait_after
from storeywatch.client.spool import Batch, Refusal, Spool
from storeywatch.domain.batching import frames_of
from storeywatch.domain.errors import (
    BadInputError,
    StoreywatchError,
    TooLargeError,
    UnavailableError,
)
from storeywatch.domain.frames import join_frames
from storeywatch.domain.limits import MAX_CHANNELS, MAX_VALUE, SAME_SAMPLE_SECONDS
from storeywatch.domain.record import Record
from storeywatch_models.signals.arrays import FloatArray

_log = logging.getLogger("storeywatch.client")


class Client:
    """Sends one structure's samples. Several threads may share it.

    `spool` is a folder that keeps what the service has not acknowledged; the next client with the
    same folder and structure sends it. `url` and `token` default to STOREYWATCH_URL and
    STOREYWATCH_TOKEN. A batch leaves every `interval` seconds. Unless `durable` is false, each
    `send` waits for the disk, so that a power cut loses nothing.
    """

    def __init__(
        self,
        structure: str,
        *,
        spool: str | os.PathLike[str],
        url: str | None = None,
        token: str | None = None,
        interval: float = 0.5,
        max_spool_bytes: int = 2**30,
        durable: bool = True,
    ) -> None:
        if not 0 < interval <= 3600:
            raise BadInputError("`interval` must be above 0 and at most 3600 s")
        url = url or os.environ.get("STOREYWATCH_URL") or DEFAULT_URL
        self._connection = Connection(url, structure, token or os.environ.get("STOREYWATCH_TOKEN"))
        self._spool = Spool(Path(spool, f"{structure}.spool"), max_spool_bytes, durable)
        self._interval = interval
        self._failure: StoreywatchError | None = None
        self._wake = threading.Event()
        self._closed = threading.Event()
        self._progress = threading.Condition()
        self._thread = threading.Thread(target=self._run, name="storeywatch-client", daemon=True)
        self._thread.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def send(
        self,
        channels: Mapping[str, ArrayLike],
        *,
        time: ArrayLike | None = None,
        start: float | None = None,
        rate: float | None = None,
    ) -> None:
        """Spool samples, without waiting for the network.

        Give `time`, in Unix seconds, or `start` and `rate`, in Hz. Values are in each channel's
        own unit, with None or NaN for a missing one. One sample may be given as plain numbers.
        """
        if self._closed.is_set():
            raise StoreywatchError("the client is closed")
        self._spool.add(list(frames_of(_record(channels, time, start, rate))))

    def flush(self, timeout: float = 30.0) -> None:
        """Wait until the service has answered all that was sent; UnavailableError if it has not."""
        end = self._spool.waiting().stop
        self._wake.set()

        def answered() -> bool:
            waiting = self._spool.waiting()
            return not waiting or waiting.start >= end

        with self._progress:
            if not self._progress.wait_for(answered, timeout):
                cause = self._failure or "the service is still taking them"
                raise UnavailableError(f"samples are still in the spool: {cause}")

    def close(self, timeout: float = 10.0) -> None:
        """Flush for up to `timeout` seconds, then stop. What is left stays in the spool."""
        if self._closed.is_set():
            return
        try:
            self.flush(timeout)
        except UnavailableError as error:
            _log.warning("%s", error)
        finally:
            self._closed.set()
            self._wake.set()
        # A request that hangs must not hold the caller; the thread tidies up when it returns.
        self._thread.join(1.0)

    def refused(self) -> list[Refusal]:
        """The frames that the service would not take, with its reasons."""
        return self._spool.refused()

    def retry_refused(self) -> None:
        """Send them again, such as after adding a channel to the structure."""
        self._spool.retry_refused()

    def discard_refused(self) -> None:
        self._spool.discard_refused()

    def _run(self) -> None:
        failures = 0
        while not self._closed.is_set():
            self._wake.clear()
            try:
                self._drain()
            except StoreywatchError as error:
                if str(error) != str(self._failure):
                    _log.warning("%s; the samples stay in the spool, to be tried again", error)
                self._failure, failures = error, failures + 1
                self._closed.wait(wait_after(error, failures))
            else:
                self._failure, failures = None, 0
                if not self._closed.is_set():
                    self._wake.wait(self._interval)
        self._connection.close()
        self._spool.close()

    def _drain(self) -> None:
        """Deliver what is waiting now. What comes meanwhile is left to make a batch."""
        end = self._spool.waiting().stop
        while not self._closed.is_set() and (batch := self._spool.oldest()) and batch[0][0] < end:
            self._deliver(batch)

    def _deliver(self, batch: Batch) -> None:
        """Send frames as one. If that is refused, halve it until those at fault stand alone."""
        try:
            for frame in frames_of(join_frames(frame for _, frame in batch)):
                self._connection.post(frame)
        except RefusedError as error:
            if len(batch) > 1:
                self._deliver(batch[: len(batch) // 2])
                self._deliver(batch[len(batch) // 2 :])
                return
            self._spool.refuse(batch[0][0], str(error))
            _log.error("%s; the frame is kept, and `Client.refused()` lists it", error)
        else:
            self._spool.remove(batch)
        with self._progress:
            self._progress.notify_all()


def _record(
    channels: Mapping[str, ArrayLike],
    time: ArrayLike | None,
    start: float | None,
    rate: float | None,
) -> Record:
    if len(channels) > MAX_CHANNELS:
        raise TooLargeError(f"a structure has at most {MAX_CHANNELS} channels")
    columns = {name: _numbers(values, f"channel {name!r}") for name, values in channels.items()}
    if time is not None and start is None and rate is None:
        # float32 holds Unix time in steps of 128 s.
        if np.asarray(time).dtype == np.float32:
            raise BadInputError("`time` is float32, which cannot hold Unix seconds; use float64")
        times = _numbers(time, "`time`")
    elif time is None and start is not None and rate is not None and rate > 0:
        times = float(start) + np.arange(max(map(len, columns.values()), default=0)) / rate
    else:
        raise BadInputError("give either `time`, or both `start` and a `rate` above 0")
    if not np.isfinite(times).all():
        raise BadInputError("a time is missing or not finite")
    for name, values in columns.items():
        if not isinstance(name, str):
            raise BadInputError(f"the channel name {name!r} is not text")
        if len(values) != len(times):
            raise BadInputError(f"channel {name!r} has {len(values)} values for {len(times)} times")
    order = np.argsort(times, kind="stable")
    if (np.diff(times[order]) <= SAME_SAMPLE_SECONDS).any():
        raise BadInputError("two samples have the same time; give each its own")
    return Record.from_columns(times[order], {name: v[order] for name, v in columns.items()})


def _numbers(values: ArrayLike, what: str) -> FloatArray:
    try:
        # ObsPy marks gaps with a mask, which a plain conversion would drop.
        numbers = np.atleast_1d(np.ma.filled(np.asanyarray(values, dtype=np.float64), np.nan))
    except (TypeError, ValueError, OverflowError) as error:
        raise BadInputError(f"{what} must be numbers: {error}") from error
    if numbers.ndim > 1 or (np.abs(numbers) > MAX_VALUE).any():
        raise BadInputError(f"{what} must be a flat list of finite numbers within ±{MAX_VALUE:g}")
    return numbers
