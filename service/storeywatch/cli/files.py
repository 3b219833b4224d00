"""The files that commands read and write, other than records."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from storeywatch.domain.errors import BadInputError, TooLargeError
from storeywatch.domain.limits import MAX_BASELINE_BYTES

if TYPE_CHECKING:
    from storeywatch.assessment.baseline import Baseline
    from storeywatch.domain.structure import Structure

_GZIP_MAGIC = b"\x1f\x8b"


def read_reference(path: Path) -> tuple["Structure", "Baseline | None"]:
    """A baseline file, or a structure file: its own baseline if it has masses and stiffnesses."""
    from storeywatch.assessment.baseline import Baseline
    from storeywatch.commissioning.commission import design_baseline
    from storeywatch.records import read_structure

    if not path.is_file():
        raise BadInputError(f"{path}: no such baseline or structure file")
    if path.stat().st_size > MAX_BASELINE_BYTES:
        raise TooLargeError(f"{path} is over {MAX_BASELINE_BYTES >> 20} MiB: not a baseline")
    data = path.read_bytes()
    if data.startswith(_GZIP_MAGIC):
        try:
            baseline = Baseline.from_bytes(data)
        except BadInputError as error:
            raise BadInputError(f"{path}: {error}") from error
        return baseline.structure, baseline
    structure = read_structure(path)
    storey = structure.storeys[0]
    return structure, design_baseline(structure) if storey.mass and storey.stiffness else None


def check_not_input(out: Path, *inputs: Path) -> None:
    if out.exists() and any(path.exists() and out.samefile(path) for path in inputs):
        raise BadInputError(f"{out} is also an input; write to another file")


@contextmanager
def written_atomically(path: Path) -> Iterator[BinaryIO]:
    """A stream that replaces `path` if the block succeeds. A bad path fails before the block."""
    if path.is_dir():
        raise BadInputError(f"{path} is a folder; give the name of a file")
    if path.exists() and not path.is_file():
        # A device or a pipe can be written to, but must not be replaced.
        with path.open("wb") as stream:
            yield stream
        return
    target = path.resolve()
    draft = target.with_name(f".storeywatch-{secrets.token_hex(4)}.tmp")
    try:
        stream = draft.open("xb")
    except OSError as error:
        raise BadInputError(f"cannot write {path}: {error.strerror}") from error
    try:
        with stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
