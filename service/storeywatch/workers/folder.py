"""The `folder` role: takes the files that recorders or SFTP write to `<folder>/<structure id>/`.

It polls, since network file systems send no notice of others' writes. It moves and deletes nothing.
"""

import hashlib
import logging
import os
import re
import stat
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

from anyio.from_thread import BlockingPortal, start_blocking_portal

from storeywatch.domain.alert import Remark
from storeywatch.domain.errors import BadInputError, NotFoundError, TooLargeError, UnavailableError
from storeywatch.domain.limits import MAX_UPLOAD_BYTES
from storeywatch.domain.settings import Settings
from storeywatch.domain.structure import Structure
from storeywatch.domain.upload import Purpose, Upload
from storeywatch.records.files import is_hidden
from storeywatch.records.formats import HEAD_BYTES
from storeywatch.records.stations import is_stationxml
from storeywatch.records.trace import NoChannelError, NotARecordError
from storeywatch.store import stations, structures, uploads
from storeywatch.store.archive import Archive
from storeywatch.store.database import Database
from storeywatch.store.keys import structure_keys
from storeywatch.store.migrations import open_store
from storeywatch.uploads.reading import IncomingFile
from storeywatch.uploads.receiving import Reception
from storeywatch.workers.loop import keep_running, start_heartbeat

log = logging.getLogger(__name__)

SETTLED = 3.0
"""s for which a file must stay unchanged before it is read."""
ABANDONED = 60.0
"""s unchanged after which an unreadable file is taken to be bad, and not just half written."""
_POLL_SECONDS = 1.0
_FILES_A_TURN = 100
"""The most files of one structure in a turn, so that its backlog does not hold up the others."""
_STRUCTURES_AT_ONCE = 8
"""Each has a thread, which mostly waits for a reader. So one slow file holds up no other."""
_UNFINISHED = (".part", ".partial", ".filepart", ".tmp", ".temp", ".crdownload")
"""What transfer programs call a file until they rename it."""
_PURPOSES: dict[str, Purpose] = {"commission": "commission", "test": "test"}
"""The purpose of a file, by the name of its first subfolder."""
_STAMP = re.compile(
    r"(?<!\d)((?:19|20)\d\d)[-_.]?(\d\d)[-_.]?(\d\d)[-_.T ]?(\d\d)[-_.:]?(\d\d)[-_.:]?(\d\d)"
)
_SENDER = "the watched folder"


@dataclass
class _File:
    """One state of a file that has not been dealt with."""

    path: Path
    name: str
    """Within the structure's folder."""
    state: str
    """Its size and time of writing."""
    since: float
    """When it was first seen in that state."""
    error: BadInputError | None = None
    revision: str = ""
    """The structure's revision when the error was found."""

    @property
    def key(self) -> str:
        return _key(self.name)

    @property
    def purpose(self) -> Purpose:
        folder, nested, _ = self.name.partition("/")
        return _PURPOSES.get(folder.lower(), "event") if nested else "event"

    @property
    def label(self) -> str:
        return "".join(letter if letter.isprintable() else "?" for letter in self.name)


class FolderWorker:
    def __init__(
        self,
        db: Database,
        archive: Archive,
        root: Path,
        portal: BlockingPortal,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._db, self._root, self._portal, self._clock = db, root, portal, clock
        self._reception = Reception(db, archive)
        self._pending: dict[str, dict[str, _File]] = {}
        self._taken: dict[str, float] = {}
        """When each structure last delivered a record."""
        self._strays: set[str] = set()
        self._threads = ThreadPoolExecutor(_STRUCTURES_AT_ONCE)
        self._serving: dict[str, Future[None]] = {}
        self.is_readable = True

    def turn(self) -> None:
        began = time.process_time()
        self.look(_POLL_SECONDS)
        time.sleep(max(_POLL_SECONDS, 10 * (time.process_time() - began)))

    def look(self, patience: float | None = None) -> None:
        """Structures that are not done within `patience`, s, go on, and sit out the next looks."""
        revisions = stations.read_revisions(self._db)
        try:
            names = {path.name for path in self._root.iterdir() if not is_hidden(path.name)}
        except OSError as error:
            if self.is_readable:
                log.error("cannot read the watched folder", extra={"cause": str(error)})
            self.is_readable = False
            return
        self.is_readable = True
        for name in sorted(names - revisions.keys() - self._strays):
            log.warning("not the folder of any structure, so not read", extra={"entry": name})
        self._strays = names - revisions.keys()
        for id in self._pending.copy().keys() - revisions.keys():
            del self._pending[id]
        for id in sorted((names & revisions.keys()) - self._serving.keys()):
            self._serving[id] = self._threads.submit(self._serve, id, revisions[id])
        done, _ = wait(self._serving.values(), patience)
        self._serving = {id: work for id, work in self._serving.items() if work not in done}
        for work in done:
            with suppress(NotFoundError):  # deleted meanwhile
                work.result()

    def _serve(self, id: str, revision: str) -> None:
        files, now = self._survey(id, revision), self._clock()
        ready = [
            file
            for file in files
            if now - file.since >= SETTLED and not (file.error and file.revision == revision)
        ]
        if ready:
            structure = structures.read_config(self._db, id).structure
            # StationXML goes first, since the records beside it may need it.
            ready.sort(key=lambda file: (file.path.suffix.lower() != ".xml", file.name))
            for file in ready[:_FILES_A_TURN]:
                self._read(structure, file, revision)
        for file in files:
            if file.error and now - file.since >= ABANDONED:
                self._refuse(id, file, file.error)

    def _survey(self, id: str, revision: str) -> list[_File]:
        """The files that are new or changed, and those refused under another configuration."""
        keys, before, now = structure_keys(id), self._pending.get(id, {}), self._clock()
        seen, pending = uploads.read_seen(self._db, keys), {}
        listing = list(_files(self._root / id))
        for path, name, state in listing:
            if seen.pop(_key(name), None) not in (state, f"{state} {revision}"):
                known = before.get(name)
                pending[name] = (
                    known if known and known.state == state else _File(path, name, state, now)
                )
        if listing:  # an empty folder may be a share that is not mounted
            uploads.forget_seen(self._db, keys, list(seen))
        self._pending[id] = pending
        return list(pending.values())

    def _read(self, structure: Structure, file: _File, revision: str) -> None:
        file.error, file.revision = None, revision
        try:
            with tempfile.NamedTemporaryFile() as copy:
                if (written := _copy(file, Path(copy.name))) is None:
                    return
                if is_stationxml(copy.read(HEAD_BYTES)):
                    arguments = structure, Path(copy.name), file.label
                    self._portal.call(self._reception.take_stationxml, *arguments)
                else:
                    self._take(structure, file, Path(copy.name), written)
        except UnavailableError:
            raise
        except BadInputError as error:
            file.error = error
        except Exception:
            log.exception("a file failed", extra={"structure": structure.id, "file": file.label})
            file.error = BadInputError("an unexpected failure; the service's log has the cause")
        else:
            uploads.write_seen(self._db, structure_keys(structure.id), file.key, file.state)

    def _take(self, structure: Structure, file: _File, copy: Path, written: float) -> None:
        received = Remark(by=_SENDER, time=time.time())
        named = _stamp(file.name, structure.timezone or "UTC")
        incoming = IncomingFile(
            copy, file.label, file.purpose, received, named=named, written=written, can_wait=True
        )
        self._portal.call(self._reception.take_record, structure, incoming)
        self._taken[structure.id] = self._clock()
        log.info("took a record", extra={"structure": structure.id, "file": file.label})

    def _refuse(self, id: str, file: _File, error: BadInputError) -> None:
        """A log or an unused channel that came with a readable record raises no alert."""
        keys = structure_keys(id)
        accompanied = self._taken.get(id, -float("inf")) >= file.since - ABANDONED
        before, refused, _ = uploads.read_seen(self._db, keys).get(file.key, "").partition(" ")
        spare = (accompanied or refused) and isinstance(error, NotARecordError | NoChannelError)
        told = refused and before == file.state
        refusal = Upload(
            id=file.key,
            name=file.label,
            purpose=file.purpose,
            state="refused",
            received=Remark(by=_SENDER, time=time.time()),
            error=str(error).encode(errors="replace").decode(),
        )
        alert = not (spare or told or file.purpose == "commission")
        state = f"{file.state} {file.revision}"
        uploads.write_seen(self._db, keys, file.key, state, refusal, alert)
        log.warning("refused a file", extra={"structure": id, "cause": refusal.error})


def _key(name: str) -> str:
    return "file-" + hashlib.sha256(os.fsencode(name)).hexdigest()[:20]


def _state(status: os.stat_result) -> str:
    return f"{status.st_size}@{status.st_mtime_ns}"


def _files(folder: Path) -> Iterator[tuple[Path, str, str]]:
    """Each file's path, name and state. Links are not followed: a sender could aim one anywhere."""
    for parent, _, names in os.walk(folder):
        for path in (Path(parent, name) for name in names):
            name = path.relative_to(folder).as_posix()
            if not is_hidden(name) and path.suffix.lower() not in _UNFINISHED:
                with suppress(OSError):  # renamed meanwhile
                    if stat.S_ISREG((status := path.lstat()).st_mode):
                        yield path, name, _state(status)


def _copy(file: _File, copy: Path) -> float | None:
    """When the file was written; None if it has changed since it was seen."""
    try:
        descriptor = os.open(file.path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        with os.fdopen(descriptor, "rb") as source:
            size = os.fstat(source.fileno()).st_size
            if size > MAX_UPLOAD_BYTES:
                raise TooLargeError(
                    f"{file.label} is larger than {MAX_UPLOAD_BYTES >> 20} MiB; "
                    "split it into several records"
                )
            content, status = source.read(size), os.fstat(source.fileno())
    except FileNotFoundError:
        return None
    except OSError as error:
        raise BadInputError(f"cannot open {file.label}: {error.strerror}") from error
    try:
        copy.write_bytes(content)
    except OSError as error:
        raise UnavailableError(f"cannot copy {file.label}: {error.strerror}") from error
    return status.st_mtime if _state(status) == file.state else None


def _stamp(name: str, zone: str) -> float | None:
    """The last date and time in a file's path, as in `20240301_120000.csv`."""
    for parts in reversed(_STAMP.findall(name)):
        with suppress(ValueError):
            moment = datetime.strptime("".join(parts), "%Y%m%d%H%M%S")
            return moment.replace(tzinfo=ZoneInfo(zone)).timestamp()
    return None


def run(settings: Settings) -> None:
    assert settings.watch_dir
    db, archive = open_store(settings), Archive(settings.archive_dir)
    with start_blocking_portal() as portal:
        worker = FolderWorker(db, archive, settings.watch_dir, portal)
        start_heartbeat(db, settings.worker_name("folder"), lambda: worker.is_readable)
        keep_running(worker.turn)
