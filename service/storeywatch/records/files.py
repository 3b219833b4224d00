"""The traces in a file, a folder or a zip, each file read as its content says."""

import io
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from storeywatch.domain.errors import BadInputError, TooLargeError
from storeywatch.records.formats import at2, csmip, miniseed, smc, tdms, uff
from storeywatch.records.tables import delimited, workbook
from storeywatch.records.tables.table import TableHints
from storeywatch.records.trace import NotARecordError, Trace

MAX_RECORD_BYTES = 2**30
"""Of all of a record's files, unpacked: about ten hours of 12 channels at 200 Hz as CSV."""
MAX_RECORD_FILES = 5000
_MAX_NESTING = 2
"""Agencies send a zip of zips, one a station."""

_FORMATS = (tdms, miniseed, uff, csmip, smc, at2)
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, NotImplementedError)


@dataclass
class _Allowance:
    """What is left of the limits on one record."""

    record: str
    size: int = MAX_RECORD_BYTES
    files: int = MAX_RECORD_FILES

    def take(self, size: int) -> None:
        self.size -= size
        self.files -= 1
        if self.size < 0 or self.files < 0:
            raise TooLargeError(
                f"{self.record} holds more than {MAX_RECORD_BYTES >> 20} MiB "
                f"or {MAX_RECORD_FILES} files; split it into several records"
            )


def read_traces(path: Path, hints: TableHints) -> list[Trace]:
    if not path.exists():
        raise BadInputError(f"{path}: no such file or folder")
    allowance = _Allowance(str(path))
    if not path.is_dir():
        allowance.take(path.stat().st_size)
        return _read(path.name, path.read_bytes(), hints, allowance, depth=0)
    files = {}
    for file in path.rglob("*"):
        name = file.relative_to(path).as_posix()
        if file.is_file() and not _is_hidden(name):
            allowance.take(file.stat().st_size)
            files[name] = file
    members = ((name, files[name].read_bytes()) for name in sorted(files))
    return _read_members(str(path), members, hints, allowance, depth=1)


def _is_hidden(name: str) -> bool:
    """Whether a file is one that macOS, Office or git leave beside the user's own."""
    return any(part.startswith((".", "__MACOSX", "~$")) for part in PurePosixPath(name).parts)


def _read_members(
    whole: str,
    members: Iterator[tuple[str, bytes]],
    hints: TableHints,
    allowance: _Allowance,
    depth: int,
) -> list[Trace]:
    traces = []
    for name, data in members:
        try:
            traces += _read(name, data, hints, allowance, depth)
        except NotARecordError:
            continue
    if not traces:
        raise NotARecordError(f"{whole} holds no file of samples in a format that is known")
    return traces


def _read(
    name: str, data: bytes, hints: TableHints, allowance: _Allowance, depth: int
) -> list[Trace]:
    name = "".join(letter if letter.isprintable() else "?" for letter in name)
    path = PurePosixPath(name)
    if data.startswith(b"PK"):
        try:
            if archive := _archive(path, data, allowance):
                if depth > _MAX_NESTING:
                    raise NotARecordError(f"{name} lies too deep in other zips")
                members = _unpacked(archive, f"{name}/" if depth else "")
                return _read_members(name, members, hints, allowance, depth + 1)
        except _ZIP_ERRORS as error:
            raise BadInputError(f"{name}: truncated, damaged or locked zip: {error}") from error
    try:
        traces = _read_format(path.suffix.lower(), data, hints, alone=depth == 0)
    except BadInputError as error:
        raise type(error)(f"{name}: {error}") from error
    return [
        replace(trace, name=trace.name or path.stem, file=str(path / trace.file.replace("/", "_")))
        for trace in traces
    ]


def _archive(path: PurePosixPath, data: bytes, allowance: _Allowance) -> zipfile.ZipFile | None:
    """The zip, unless it is a workbook or no zip at all. Either way its content is counted."""
    if path.suffix.lower() != ".zip" and not data.startswith(b"PK\x03\x04"):
        return None
    archive = zipfile.ZipFile(io.BytesIO(data))
    for member in archive.infolist():
        allowance.take(member.file_size)
    return None if path.suffix.lower() in workbook.SUFFIXES else archive


def _unpacked(archive: zipfile.ZipFile, prefix: str) -> Iterator[tuple[str, bytes]]:
    for member in sorted(archive.infolist(), key=lambda member: member.filename):
        if not member.is_dir() and not _is_hidden(member.filename):
            with archive.open(member) as stream:
                # No more than was counted, whatever the member unpacks to.
                yield prefix + member.filename, stream.read(member.file_size)


def _read_format(suffix: str, data: bytes, hints: TableHints, alone: bool) -> list[Trace]:
    for reader in _FORMATS:
        if reader.recognises(data):
            traces: list[Trace] = reader.read(data)
            return traces
    if not data:
        raise NotARecordError("the file is empty")
    if suffix in workbook.SUFFIXES and data.startswith((b"PK", b"\xd0\xcf\x11\xe0")):
        return workbook.read(data, hints)
    if b"\0" in data[:1000]:
        raise NotARecordError(
            "not a format that is known: UTF-8 table, workbook, miniSEED 2, CSMIP V2, SMC, AT2, "
            "TDMS or UFF58"
        )
    if alone or suffix in delimited.SUFFIXES + workbook.SUFFIXES:
        return delimited.read(data, hints)
    raise NotARecordError("not a table")
