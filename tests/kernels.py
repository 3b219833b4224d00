"""Compiles the kernels once for all the tests: `python -m tests.kernels`."""

import shutil
from importlib import import_module
from importlib.resources import files
from pathlib import Path


def copy_to(cache, but=None):
    """Puts the compiled kernels, but for one module's, where `NUMBA_CACHE_DIR=cache` finds them."""
    from numba.core.caching import InTreeCacheLocator

    for file in Path(str(files("storeywatch_models"))).rglob("__pycache__/*.nb[ic]"):
        module = file.name.partition(".")[0]
        if module != but:
            source = file.parents[1] / f"{module}.py"
            folder = cache / InTreeCacheLocator.get_suitable_cache_subpath(str(source))
            folder.mkdir(exist_ok=True)
            shutil.copy(file, folder)


if __name__ == "__main__":
    from storeywatch_models.compilation.kernels import compile_all

    for role in ("predict", "refit"):
        import_module(f"storeywatch.workers.{role}")
    compile_all()
