"""Tables and lines for the terminal. Names from users' files stay text: no markup, no escapes."""

from collections.abc import Iterable, Sequence

import numpy as np
from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from storeywatch.domain.results import MeasuredMode, RestoringCurve, SensorFault

_PIPED_WIDTH = 200
"""Columns of a table that goes to a file or a pipe, where there is no screen to fit."""
_CURVE_LINES, _CURVE_COLUMNS = 13, 49


def _printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else "?" for letter in text)


def say(text: str = "", style: str = "") -> None:
    Console().print(Text(_printable(text), style), soft_wrap=True)


def print_table(title: str, headers: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    columns = (Column(Text(_printable(header)), overflow="fold") for header in headers)
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(_printable(cell)) for cell in row))
    if title:
        say(title, "bold")
    console = Console()
    if not console.is_terminal:
        console.width = _PIPED_WIDTH
    console.print(table)


def print_curve(title: str, curve: RestoringCurve) -> None:
    drifts = np.linspace(curve.drift[0], curve.drift[-1], _CURVE_COLUMNS)
    most = max(map(abs, curve.force + curve.healthy_force)) or 1.0
    canvas, middle = np.full((_CURVE_LINES, _CURVE_COLUMNS), " "), _CURVE_LINES // 2
    canvas[middle], canvas[:, _CURVE_COLUMNS // 2] = "-", "|"
    for mark, forces in ((".", curve.healthy_force), ("*", curve.force)):
        lines = np.rint(middle * (1 - np.interp(drifts, curve.drift, forces) / most)).astype(int)
        canvas[lines, np.arange(_CURVE_COLUMNS)] = mark
    say()
    say(
        f"{title}: force now (*) and healthy (.), for drifts up to {1e3 * drifts[-1]:.2g} mm",
        "bold",
    )
    for line in canvas:
        say("".join(line).rstrip())


def print_faults(faults: Iterable[SensorFault]) -> None:
    for fault in faults:
        detail = f". {fault.detail}" if fault.detail else ""
        say(f"Sensor fault: {fault.channel}: {fault.kind}{detail}", "yellow")


def print_modes(modes: Sequence[MeasuredMode]) -> None:
    if not modes:
        return
    rows = [
        [str(number), mode.direction, f"{mode.frequency:.3f}", f"{mode.damping:.1%}"]
        + ([] if mode.change is None else [f"{mode.change:+z.1%}"])
        for number, mode in enumerate(modes, 1)
    ]
    headers = ["Mode", "Direction", "Frequency, Hz", "Damping", "Against the baseline"]
    say()
    print_table("", headers[: max(map(len, rows))], rows)
    say()
