import os
import subprocess
import sys

KERNEL = """
from numba import types
from storeywatch_models.compilation.kernels import compiled
from package.part import part

@compiled(types.float64)
def kernel(value):
    return part(value)
"""
PART = """
from storeywatch_models.compilation.kernels import inner
from package.constant import FACTOR

@inner
def part(value):
    return FACTOR * value
"""
RUN = "from package.whole import kernel; print(kernel()(1.0), len(kernel().stats.cache_hits))"


def test_a_kernel_is_compiled_again_only_when_a_file_that_it_inlines_changes(tmp_path):
    def result_and_cache_hits(factor):
        (package / "constant.py").write_text(f"FACTOR = {factor}")
        command = [sys.executable, "-B", "-c", RUN]
        return subprocess.check_output(command, cwd=tmp_path, text=True).split()

    (package := tmp_path / "package").mkdir()
    (package / "whole.py").write_text(KERNEL)
    (package / "part.py").write_text(PART)
    assert result_and_cache_hits(2) == ["2.0", "0"]
    assert result_and_cache_hits(2) == ["2.0", "1"]
    assert result_and_cache_hits(3) == ["3.0", "0"]


def test_a_kernel_runs_where_no_cache_can_be_written(tmp_path):
    (package := tmp_path / "package").mkdir()
    for name, text in {"whole": KERNEL, "part": PART, "constant": "FACTOR = 2"}.items():
        (package / f"{name}.py").write_text(text)
    (blocker := package / "__pycache__").write_text("a file, which stops even root")
    places = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(blocker / "cache"))
    command = [sys.executable, "-B", "-c", RUN]
    done = subprocess.run(command, cwd=tmp_path, env=os.environ | places, capture_output=True)
    assert (done.stdout.split(), b"NUMBA_CACHE_DIR" in done.stderr) == ([b"2.0", b"0"], True)
