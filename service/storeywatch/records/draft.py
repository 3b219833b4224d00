"""A structure file drafted from a record. Whatever the files do not state is marked CHECK."""

import json
import math
import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import yaml

from storeywatch.domain.errors import BadInputError
from storeywatch.domain.limits import MAX_CHANNELS, MAX_STOREYS
from storeywatch.domain.units import MOTIONS, UNITS, Unit, is_raw, measure_of, standard_spelling
from storeywatch.records.matching import Catalogue
from storeywatch.records.names import is_unit, splits
from storeywatch.records.trace import Trace

_HEIGHT = 3.0
"""m: an ordinary storey."""
_GROUND = re.compile(r"ground|base|free.?field|table|foundation", re.I)
_ROOF = re.compile(r"roof|\btop\b", re.I)
_LEVEL = re.compile(
    r"(\d{1,3})(?:st|nd|rd|th) +(?:floor|level)|(?:floor|level|store?y|^[afl])[\s_-]*(\d{1,3})",
    re.I,
)
_AXIS = re.compile(r"(?:^|[^a-z])([xyz])$", re.I)
_TEMPERATURE = re.compile(r"temp|\bair\b", re.I)

Entry = dict[str, object]


def draft_structure(path: Path, traces: Mapping[str, Trace], rate: float | None) -> str:
    """YAML that reads the record at `path`, whose traces are given under names that differ."""
    usable = {name: trace for name, trace in traces.items() if _unit(trace) is not None}
    if not 0 < len(usable) <= MAX_CHANNELS:
        raise BadInputError(
            f"{path} has {len(usable)} traces of motion or temperature; "
            f"a structure has 1 to {MAX_CHANNELS}"
        )
    motion = {name: t for name, t in usable.items() if (_unit(t) or ("",))[0] != "degC"}
    levels = _levels(motion)
    by_level = sorted(motion, key=levels.__getitem__)
    x_azimuth = next((motion[n].azimuth for n in by_level if motion[n].azimuth is not None), None)
    catalogue = Catalogue(list(traces.values()), ())
    identifier = re.sub(r"[^A-Za-z0-9_-]+", "-", path.resolve().stem).strip("-")[:64]
    lines = [
        "# A draft: correct each line marked CHECK, and delete the channels that you do not want.",
        f"id: {json.dumps(identifier or 'building')}",
    ]
    if any(trace.time is None for trace in usable.values()):
        lines.append(f"rate: {rate!r}" if rate else "# rate: 200  # CHECK: Hz; there are no times")
    lines.append("storeys:  # CHECK: one line a storey, bottom to top, with its height in m")
    lines += [f"  - {{height: {_HEIGHT}}}"] * max([1, *levels.values()])
    lines.append("channels:" if x_azimuth is None else f"channels:  # x is azimuth {x_azimuth:g}")
    for name in [*by_level, *(name for name in usable if name not in motion)]:
        entry, doubts = _channel(name, usable[name], levels.get(name), x_azimuth)
        if catalogue.called(str(entry["name"])) != [usable[name]]:
            entry["source"] = {"file": usable[name].file, "trace": usable[name].name}
        lines.append(_line(entry, doubts, usable[name].description))
    return "\n".join(lines) + "\n"


def _unit(trace: Trace) -> tuple[Unit, float, bool] | None:
    """A channel's unit and scale, and whether they are known; None for another quantity."""
    trace = trace.calibrated()
    stated = trace.unit or next((unit for _, unit in splits(trace.name) if is_unit(unit)), None)
    if stated is None:
        return "degC" if _TEMPERATURE.search(trace.name) else "m/s2", 1.0, False
    if is_raw(stated):
        return "m/s2", 1.0, False
    measure = measure_of(stated)
    if measure is None or measure[0] not in (*MOTIONS, "temperature"):
        return None
    for unit in UNITS:
        if unit == standard_spelling(stated):
            return unit, 1.0, True
    si: Unit = next(unit for unit in UNITS if UNITS[unit] == (measure[0], 1.0))
    return None if si == "degC" else (si, float(f"{measure[1]:.9g}"), True)


def _levels(traces: Mapping[str, Trace]) -> dict[str, int]:
    """Guessed from words such as "basement" and "4th floor", or else from the order."""
    levels, roof = {}, []
    for name, trace in traces.items():
        words = f"{name} {trace.description}"
        if numbered := _LEVEL.search(words):
            levels[name] = int(numbered[1] or numbered[2])
        elif _GROUND.search(words):
            levels[name] = 0
        elif _ROOF.search(words):
            roof.append(name)
    counts: Counter[str] = Counter()
    first = int(0 in levels.values())
    for name, trace in traces.items():
        if name not in levels and name not in roof:
            axis = _AXIS.search(name)
            kind = axis[1].lower() if axis else f"{trace.vertical} {trace.azimuth}"
            levels[name] = first + counts[kind]
            counts[kind] += 1
    levels |= dict.fromkeys(roof, max(levels.values(), default=0) + 1)
    return {name: min(level, MAX_STOREYS) for name, level in levels.items()}


def _direction(trace: Trace, x_azimuth: float | None) -> tuple[str, int, float] | None:
    """The nearest axis, the sign, and the degrees anticlockwise from it; None if unknown."""
    if trace.vertical:
        return "z", 1, 0.0
    if trace.azimuth is not None and x_azimuth is not None:
        turn = x_azimuth - trace.azimuth
        quarters = round(turn / 90)
        axis_name, sign = (("x", 1), ("y", 1), ("x", -1), ("y", -1))[quarters % 4]
        return axis_name, sign, round(float(turn - 90 * quarters), 1)
    axis = _AXIS.search(trace.name)
    return (axis[1].lower(), 1, 0.0) if axis else None


def _channel(
    name: str, trace: Trace, level: int | None, x_azimuth: float | None
) -> tuple[Entry, list[str]]:
    """A channel's entry, and the keys in it that are guesses."""
    unit, scale, known = _unit(trace) or ("m/s2", 1.0, False)
    name = "".join(filter(str.isprintable, name))[-100:].strip() or "unnamed"
    entry: Entry = {"name": name}
    doubts = []
    if level is not None:
        placed = _direction(trace, x_azimuth)
        direction, sign, angle = placed or ("x", 1, 0.0)
        entry |= {"level": level, "direction": direction} | ({"angle": angle} if angle else {})
        scale *= sign
        doubts += ["level"] if placed else ["level", "direction"]
    entry["unit"] = unit
    if scale != 1:
        entry["scale"] = -1 if scale == -1 else scale
    if not known:
        doubts.append(f"unit and scale, from {trace.unit}" if trace.unit else "unit")
    return entry, doubts


def _line(entry: Entry, doubts: list[str], description: str) -> str:
    text = yaml.safe_dump(
        entry, default_flow_style=True, sort_keys=False, allow_unicode=True, width=math.inf
    )
    remark = "; ".join(filter(None, ["CHECK " + ", ".join(doubts) if doubts else "", description]))
    remark = "".join(filter(str.isprintable, remark))
    return f"  - {text.strip()}" + (f"  # {remark}" if remark else "")
