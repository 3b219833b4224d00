"""Kernels with fixed argument types, cached under a digest of every source they may inline.

numba's own cache notices a change only in the file that defines a kernel. After an edit or an
upgrade of any other file, it would go on running the old code.
"""

import ast
import hashlib
import inspect
import logging
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit, types

_Function = TypeVar("_Function", bound=Callable[..., Any])
Getter = Callable[[], Any]

GIVEN = types.Array(types.float64, 1, "A", readonly=True)
GIVEN_TABLE = types.Array(types.float64, 2, "A", readonly=True)
VECTOR, TABLE = types.float64[::1], types.float64[:, ::1]

_declared: list[Getter] = []


def compiled(*argument_types: Any, **options: Any) -> Callable[[Callable[..., Any]], Getter]:
    """Turns a function into a getter of its kernel, which is compiled or loaded at first use.

    With fixed types, a strided or read-only array does not set off another compilation.
    `options` go to `numba.njit`.
    """
    options = {"error_model": "numpy", "nogil": True, **options}

    def declare(function: Callable[..., Any]) -> Getter:
        @cache
        def getter() -> Any:
            # numba names its cache files after the function.
            function.__qualname__ = f"{function.__name__}_{_digest(function)}"
            try:
                return njit(argument_types, cache=True, **options)(function)
            except (RuntimeError, OSError):  # numba finds no folder to write to, or it is full
                _warn_of_no_cache()
                return njit(argument_types, **options)(function)

        _declared.append(getter)
        return getter

    return declare


@cache
def _warn_of_no_cache() -> None:
    logging.getLogger(__name__).warning(
        "compiled kernels cannot be cached, so each start is slow: set NUMBA_CACHE_DIR to a "
        "folder that can be written"
    )


def inner(function: _Function) -> _Function:
    """Compiles a part of a kernel. Python cannot call it."""
    options: Any = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(_Function, njit(forceinline=True, **options)(function))


def compile_all() -> None:
    """Compiles or loads every kernel imported so far, so that no later call has to wait."""
    for getter in _declared:
        getter()


def _digest(function: Callable[..., Any]) -> str:
    """Of the function's file, and all files of its package that this imports, however deeply."""
    file = Path(inspect.getfile(function))
    root = file.parents[function.__module__.count(".")]
    files, waiting = set[Path](), {file}
    while waiting:
        files |= waiting
        waiting = {found for path in waiting for found in _imported(path, root)} - files
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(files))).hexdigest()[:16]


@cache
def _imported(file: Path, root: Path) -> frozenset[Path]:
    paths = (root / f"{name.replace('.', '/')}.py" for name in _imported_names(file))
    return frozenset(path for path in paths if path.is_file())


def _imported_names(file: Path) -> Iterator[str]:
    for node in ast.parse(file.read_bytes()).body:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            yield node.module
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
