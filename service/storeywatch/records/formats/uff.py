"""Time responses in dataset 58 of the Universal File Format, text or binary, through pyuff."""

import re
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from storeywatch.domain.errors import BadInputError
from storeywatch.records.formats.library import library_errors
from storeywatch.records.trace import NotARecordError, Trace

NAME = "UFF58"

_TIME_FUNCTIONS = (0, 1)
"""Function types: general, and time response."""
_FREQUENCY_AXIS = 18
_AXES = {1: "+X", 2: "+Y", 3: "+Z", -1: "-X", -2: "-Y", -3: "-Z"}
_DELIMITER = re.compile(rb"    -1 *(?:[\r\n]|\Z)")


def recognises(head: bytes) -> bool:
    return bool(re.match(rb"\s*    -1 *\r?\n +\d+b?\s", head[:300]))


def read(data: bytes) -> list[Trace]:
    # pyuff drops a dataset that was never closed, without a word.
    if not data.rstrip().endswith(b"    -1") or len(_DELIMITER.findall(data)) % 2:
        raise BadInputError("truncated UFF: its last dataset has no closing -1")
    with library_errors("UFF", "uff"), tempfile.TemporaryDirectory() as folder:
        import pyuff

        path = Path(folder, "record.uff")
        path.write_bytes(data)
        file = pyuff.UFF(str(path))
        functions = [file.read_sets(int(n)) for n in np.flatnonzero(file.get_set_types() == 58)]
        traces = [_trace(function) for function in functions if _is_time_response(function)]
    if not traces:
        raise NotARecordError("it holds no time response (dataset 58, function type 1)")
    return traces


def _is_time_response(function: dict[str, Any]) -> bool:
    return (
        function["func_type"] in _TIME_FUNCTIONS
        and function["abscissa_spec_data_type"] != _FREQUENCY_AXIS
        and not np.iscomplexobj(function["data"])
    )


def _trace(function: dict[str, Any]) -> Trace:
    count, values = function["num_pts"], function["data"]
    if len(values) < count:
        raise BadInputError(f"truncated UFF: it should have {count} values, but has {len(values)}")
    point = f"{function['rsp_node']}{_AXES.get(function['rsp_dir'], '')}"
    labels = [_given(function[key]) for key in ("id1", "rsp_ent_name")]
    name, *aliases = filter(None, [*labels, point])
    return Trace(
        name,
        # Some writers fill the last line with zeros.
        function["x"][:count] * (1e-3 if function["abscissa_axis_units_lab"] == "ms" else 1.0),
        values[:count],
        _given(function["ordinate_axis_units_lab"]),
        aliases=tuple(aliases),
        description=f"node {point}",
        vertical=abs(function["rsp_dir"]) == 3,
    )


def _given(label: str) -> str | None:
    return None if label.strip().upper() in ("", "NONE") else label.strip()
