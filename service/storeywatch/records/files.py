"""The traces in a file, a folder or a zip, each file read as its content says."""

import gzip
import io
import math
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, cast

from storeywatch.domain.epoch import Epoch
from storeywatch.domain.errors import BadInputError, TooLargeError
from storeywatch.records import stations
from storeywatch.records.clocks import Clocks
from storeywatch.records.formats import HEAD_BYTES, Format, formats, known_formats, npy
from storeywatch.records.tables import delimited, workbook
from storeywatch.records.trace import (
    Hints,
    NotARecordError,
    Trace,
    UnknownFormatError,
    check_count,
    joined_blocks,
)
from storeywatch_models.instruments.marks import without_marks

MAX_RECORD_BYTES = 2**30
"""The most unpacked bytes held in memory: about ten hours of 12 channels at 200 Hz as CSV."""
MAX_RECORD_FILES = 5000
_MAX_NESTING = 3
"""Agencies send a zip of zips, one a station, whose files may be gzipped."""
_SAME_RECORD = 60.0
"""s within which the volumes of one record start: processing trims or pads its ends."""
_CHUNK_BYTES = 2**20
_UNPACKING_ERRORS = (
    *(zipfile.BadZipFile, gzip.BadGzipFile, zlib.error),
    *(EOFError, RuntimeError, NotImplementedError),
)

Block = list[Trace]
"""A stretch of one file's traces. Later blocks continue the traces of the same name."""
Member = tuple[str, Callable[[], IO[bytes]]]
"""A file's name, and what opens it."""


@dataclass(frozen=True)
class Limits:
    """Limits on all of a record's files together, unpacked."""

    size: int = MAX_RECORD_BYTES
    samples: float = math.inf


class RecordFiles:
    """One reading of the files at a path."""

    def __init__(
        self,
        path: Path,
        hints: Hints,
        *,
        name: str | None = None,
        limits: Limits | None = None,
        epochs: Sequence[Epoch] = (),
    ) -> None:
        """`name` stands for the path, if that is only a temporary copy."""
        if not path.exists():
            raise BadInputError(f"{path}: no such file or folder")
        self._path, self._hints, self._limits = path, hints, limits or Limits()
        self._file_name = name or path.name
        self._size = self._files = self._samples = 0
        self.label = name or str(path)
        self.epochs = list(epochs)
        """Those given, then those of each StationXML file that has been met."""
        self.bytes_read = 0
        """How much of `size` has been read, for showing progress."""

    @property
    def size(self) -> int:
        """Bytes, unpacked, of the files met so far."""
        return self._size

    def traces(self) -> list[Trace]:
        return self.finished(joined_blocks(self.blocks()))

    def finished(self, traces: Sequence[Trace]) -> list[Trace]:
        """Whole traces with what StationXML says of them, and each in its best volume only."""
        return [
            stations.described(trace, self.epochs)
            for trace in traces
            if not trace.preference or not any(_supersedes(other, trace) for other in traces)
        ]

    def blocks(self) -> Iterator[Block]:
        if self._path.is_dir():
            blocks = self._members(self.label, self._listed(), depth=1)
        else:
            self._count(self._path.stat().st_size)
            blocks = self._file((self._file_name, partial(_opened, self._path)), depth=0)
        for block in blocks:
            self._samples += sum(len(trace.values) for trace in block)
            self._check_samples(self._samples)
            yield block

    def _check_samples(self, count: int) -> None:
        if count > self._limits.samples:
            raise TooLargeError(
                f"{self.label} holds more than {self._limits.samples:,.0f} samples; "
                "split it into several records"
            )

    def _count(self, size: int, files: int = 1) -> None:
        self._size += size
        self._files += files
        if self._size > self._limits.size or self._files > MAX_RECORD_FILES:
            raise TooLargeError(
                f"{self.label} holds more than {self._limits.size >> 20} MiB unpacked, "
                f"or {MAX_RECORD_FILES} files; split it into several records"
            )

    def _count_unpacked(self, stream: IO[bytes]) -> None:
        """What a file unpacks to counts instead of the file itself."""
        self._count(-stream.seek(0, io.SEEK_END), files=0)
        stream.seek(0)

    def _listed(self) -> list[Member]:
        members: list[Member] = []
        for file in self._path.rglob("*"):
            name = file.relative_to(self._path).as_posix()
            if file.is_file() and not is_hidden(name):
                self._count(file.stat().st_size)
                members.append((name, partial(_opened, file)))
        return members

    def _members(self, whole: str, members: Iterable[Member], depth: int) -> Iterator[Block]:
        found = False
        for member in sorted(members, key=lambda member: member[0]):
            try:
                for block in self._file(member, depth):
                    found = True
                    yield block
            except NotARecordError:
                continue
        if not found:
            raise NotARecordError(
                f"{whole} holds no file of samples in a format that is known. {known_formats()}"
            )

    def _file(self, member: Member, depth: int, alone: bool = False) -> Iterator[Block]:
        """A file that is `alone` was asked for itself, so it is tried as a table by any name."""
        name = "".join(letter if letter.isprintable() else "?" for letter in member[0])
        path = PurePosixPath(name)
        alone = alone or depth == 0
        with member[1]() as stream:
            head = stream.read(HEAD_BYTES)
            stream.seek(0)
            is_zip = head.startswith(b"PK\x03\x04") or (head[:2], path.suffix) == (b"PK", ".zip")
            is_gzip = head.startswith(b"\x1f\x8b\x08")
            if not is_zip and not is_gzip:
                yield from self._named(path, self._content(path, stream, head, alone), stream)
                return
            if depth > _MAX_NESTING:
                raise NotARecordError(f"{name} lies too deep in other zips")
            try:
                if is_zip:
                    yield from self._zip(path, stream, depth)
                else:
                    yield from self._gzip(path, stream, depth, alone)
            except _UNPACKING_ERRORS as error:
                kind = "zip" if is_zip else "gzip file"
                raise BadInputError(
                    f"{name}: truncated, damaged or locked {kind}: {error}"
                ) from error

    def _zip(self, path: PurePosixPath, stream: IO[bytes], depth: int) -> Iterator[Block]:
        if not isinstance(stream, io.BufferedReader):  # seeking in a packed stream is slow
            stream = io.BytesIO(self._whole(stream))
        self._count_unpacked(stream)
        with zipfile.ZipFile(stream) as archive:
            # zipfile gives no more of a member than the size that is counted here.
            for info in archive.infolist():
                self._count(info.file_size)
            if path.suffix.lower() in workbook.SUFFIXES or workbook.is_workbook(archive):
                yield from self._named(path, self._workbook(archive, stream), stream)
            elif npy.is_npz(archive):
                yield from self._named(path, self._format(npy, stream), stream)
            else:
                members: list[Member] = [
                    (f"{path}/" * bool(depth) + info.filename, partial(archive.open, info))
                    for info in archive.infolist()
                    if not info.filename.endswith("/") and not is_hidden(info.filename)
                ]
                yield from self._members(str(path), members, depth + 1)

    def _gzip(
        self, path: PurePosixPath, stream: IO[bytes], depth: int, alone: bool
    ) -> Iterator[Block]:
        def unpacked() -> IO[bytes]:
            stream.seek(0)
            return cast(IO[bytes], gzip.GzipFile(fileobj=stream, mode="rb"))

        self._count_unpacked(stream)
        # gzip states no size that can be believed, and counting is far quicker than parsing.
        with unpacked() as content:
            while chunk := content.read(_CHUNK_BYTES):
                self._count(len(chunk), files=0)
        inner = path.with_suffix("") if path.suffix.lower() == ".gz" else path
        yield from self._file((str(inner), unpacked), depth + 1, alone)

    def _whole(self, stream: IO[bytes]) -> bytes:
        if stream.seek(0, io.SEEK_END) > MAX_RECORD_BYTES:
            raise TooLargeError(f"a file of this format holds at most {MAX_RECORD_BYTES >> 20} MiB")
        stream.seek(0)
        return stream.read()

    def _workbook(self, archive: zipfile.ZipFile, stream: IO[bytes]) -> Iterator[Block]:
        workbook.check_extent(archive)
        yield workbook.read(self._whole(stream), self._hints)

    def _named(
        self, path: PurePosixPath, blocks: Iterator[Block], stream: IO[bytes]
    ) -> Iterator[Block]:
        """A file's blocks with its name on each trace, and on any error."""
        before, clocks = self.bytes_read, Clocks(self._hints)
        try:
            for block in blocks:
                self.bytes_read = before + stream.tell()
                yield [
                    replace(
                        trace,
                        values=without_marks(trace.values),
                        name=trace.name or path.stem,
                        file=str(path / trace.file.replace("/", "_")),
                    )
                    for trace in clocks.mended(block)
                ]
        except UnknownFormatError as error:
            detail = f" ({error})" if error.args else ""
            raise NotARecordError(f"{path}: unknown format{detail}. {known_formats()}") from error
        except BadInputError as error:
            raise type(error)(f"{path}: {error}") from error

    def _content(
        self, path: PurePosixPath, stream: IO[bytes], head: bytes, alone: bool
    ) -> Iterator[Block]:
        suffix = path.suffix.lower()
        if not head:
            raise NotARecordError("the file is empty")
        if stations.is_stationxml(head):
            self.epochs += stations.read_epochs(self._whole(stream))
            raise NotARecordError(
                "StationXML describes sensors, and has no samples; "
                "put it in a folder or zip with the miniSEED files"
            )
        is_utf16 = head.startswith((b"\xff\xfe", b"\xfe\xff"))
        reader = next((each for each in formats() if each.recognises(head)), None)
        if suffix in workbook.SUFFIXES and head.startswith(b"\xd0\xcf\x11\xe0"):
            yield workbook.read(self._whole(stream), self._hints)
        elif reader and not is_utf16:
            yield from self._format(reader, stream)
        elif alone or suffix in delimited.SUFFIXES + workbook.SUFFIXES:
            yield from delimited.blocks(stream, self._hints, suffix)
        else:
            raise UnknownFormatError

    def _format(self, reader: Format, stream: IO[bytes]) -> Iterator[Block]:
        if blocks := getattr(reader, "blocks", None):
            yield from blocks(stream)
            return
        data = self._whole(stream)
        if unpacked_size := getattr(reader, "unpacked_size", None):
            self._count(unpacked_size(data), files=0)
        if sample_count := getattr(reader, "sample_count", None):
            check_count(count := sample_count(data))
            self._check_samples(self._samples + count)
        try:
            traces = reader.read(data)
        except (ValueError, IndexError, OverflowError) as error:
            raise BadInputError(f"damaged {reader.NAME} file: {error}") from error
        yield traces


def _opened(path: Path) -> IO[bytes]:
    return path.open("rb")


def is_hidden(name: str) -> bool:
    """Whether a file is one that macOS, Office or git leave beside the user's own."""
    return any(part.startswith((".", "__MACOSX", "~$")) for part in PurePosixPath(name).parts)


def _supersedes(better: Trace, other: Trace) -> bool:
    """Whether two traces are one channel of one record, and the first is the one to use."""
    if better.preference <= other.preference or better.name not in (other.name, *other.aliases):
        return False
    starts = [float(t.time[0]) for t in (better, other) if t.time is not None and len(t.time)]
    return len(starts) == 2 and abs(starts[0] - starts[1]) <= _SAME_RECORD
