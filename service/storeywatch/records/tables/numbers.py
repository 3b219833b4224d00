"""A column of cells to numbers, whichever decimal mark it has."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from storeywatch_models.signals.arrays import FloatArray

MISSING = frozenset(["", "-", "--", "na", "n/a", "#n/a", "nan", "null", "none"])

_MARKS = {".": "point", ",": "comma"}
_SURELY_DECIMAL = {
    mark: re.compile(rf"^(?! *[-+]?[1-9]\d{{0,2}}[{mark}]\d{{3}} *$)[^\n{mark}]*[{mark}]", re.M)
    for mark in _MARKS
}
"""Finds a cell whose mark cannot be a thousands separator."""


def is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"[-+−]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+−]?\d+)?", cell))


@dataclass
class NumberColumn:
    """Takes a column's cells a run at a time, and keeps the first thing wrong with them."""

    runs: list[FloatArray] = field(default_factory=list)
    fault: str | None = None
    examples: dict[str, str] = field(default_factory=dict)
    """For each mark seen, where it was first."""
    decimal_marks: set[str] = field(default_factory=set)

    def extend(self, cells: Sequence[str], lines: Sequence[int]) -> None:
        text = "\n".join(cells).replace("−", "-")
        plain = text.replace(",", ".").split("\n")
        try:
            values = np.fromiter(map(float, plain), np.float64)
        except ValueError:
            values = np.empty(0)
        if len(values) != len(cells) or "_" in text:
            values = np.array([self._number(*cell) for cell in zip(cells, lines, strict=True)])
        self.runs.append(values)
        for mark in _MARKS.keys() - self.decimal_marks:
            if mark in text and not self.fault:
                row = next(row for row, cell in enumerate(cells) if mark in cell)
                self.examples.setdefault(mark, f"line {lines[row]} has {cells[row]!r:.40}")
                if _SURELY_DECIMAL[mark].search(text):
                    self.decimal_marks.add(mark)

    def _number(self, cell: str, line: int) -> float:
        text = cell.strip().replace("−", "-")
        if text.casefold() in MISSING:
            return np.nan
        try:
            # Python's `float` accepts underscores in a number, which no logger means.
            return float(text.replace(",", ".").replace("_", " "))
        except ValueError:
            if not self.fault:
                grouped = re.fullmatch(r"[-+]?\d[\d\s.,']+", text)
                remedy = "remove the thousands separators" if grouped else "correct or empty it"
                self.fault = f"line {line} has {cell!r:.40}, which is not a number; {remedy}"
            return np.nan

    def take(self) -> FloatArray:
        """(row,), of the cells added since the last call; NaN where a cell is missing or wrong."""
        values, self.runs = np.concatenate(self.runs), []
        return values

    def problem(self, table_marks: set[str]) -> str | None:
        """What is wrong or ambiguous, given the decimal marks that the whole table shows."""
        if self.fault:
            return self.fault
        if len(self.examples) > 1:
            return (
                f"{self.examples['.']} and {self.examples[',']}; "
                "use one decimal mark, and no thousands separators"
            )
        for mark in self.examples.keys() - self.decimal_marks:
            if (table_marks or {"."}) != {mark}:
                return (
                    f"{self.examples[mark]}, whose {_MARKS[mark]} may mark decimals or thousands; "
                    "save the table with decimal points and no thousands separators"
                )
        return None
