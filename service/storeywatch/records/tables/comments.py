"""What a logger writes in comments above its numbers: names, units, the rate and the start."""

import csv
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from storeywatch.records.names import BRACKETS, is_unit
from storeywatch.records.tables.header import Facts, Header, heading_of, is_known, is_units
from storeywatch.records.tables.numbers import is_number
from storeywatch.records.tables.stamps import stamp_of
from storeywatch.records.tables.times import PER_SECOND

_MARK = re.compile(r"\s*(?:#+(?![A-Z/0]+[!?]|N/A|#)|%+|//|!|;(?= *[^\W\d]))")
"""A cell may also begin with #, as #N/A does, and an empty first cell leaves a semicolon."""
_NAMES_LABEL = re.compile(r"(?:headers?|columns?|fields?|channels|data ?sequence)\s*[:=,]", re.I)
_WORD = re.compile(r"[^\s,;(\[]+(?:\s*[(\[][^()\[\]]*[)\]])?")
_RATE = re.compile(
    r"(?:sampl(?:e|ing)[ _]?(?:rate|freq\w*)|rate|fs)\s*(?:[(\[]hz[)\]])?[\s:=,]+"
    r"(\d+(?:\.\d+)?)[\s,]*(?:hz|sps)?[\s,]*",
    re.I,
)
_START = re.compile(
    r"(?:start[ _]?(?:time)?|t0)\s*(?:\((gmt|utc)([-+]\d\d?)?\))?[\s:=,]+"
    r"(\d+[-/.]\d\d?[-/.]\d+)[-T\s,]+(\d\d?:\d\d.*?)[\s,]*",
    re.I,
)
_INTERVAL = re.compile(r"dt\s*[:=]\s*(\d+(?:[.,]\d+)?)\s*(m?s)", re.I)
_UNIT = re.compile(r"(?:amplitude)?[ _]?units?[\s:=,]+([^\s,.]+)(?:\.\s.*|[\s,]*)", re.I)


def is_comment(line: str) -> bool:
    return bool(_MARK.match(line))


def _texts(preamble: Sequence[str]) -> list[str]:
    return [_MARK.sub("", line, count=1).strip() for line in preamble if line.strip()]


def facts_in(preamble: Sequence[str], facts: Facts) -> Facts:
    """`facts`, and over them those in some lines, or in the cells under one heading."""
    for text in _texts(preamble):
        if (rate := _RATE.fullmatch(text)) and float(rate[1]):
            facts = replace(facts, rate=float(rate[1]))
        elif (step := _INTERVAL.fullmatch(text)) and (size := float(step[1].replace(",", "."))):
            facts = replace(facts, rate=PER_SECOND[step[2].lower()] / size)
        elif (unit := _UNIT.fullmatch(text)) and is_unit(unit[1]):
            facts = replace(facts, unit=unit[1])
        elif start := _START.fullmatch(text):
            zone, ahead, date, time = start.groups()
            offset = f"{int(ahead or 0):+03}:00" if zone and time[-1].isdigit() else ""
            if stamp := stamp_of(f"{date} {time}{offset}") or stamp_of(f"{date} {time}"):
                facts = replace(facts, start=stamp[0], local=stamp[1])
    return facts


def named(
    header: Header, preamble: Sequence[str], separator: str, wanted: Collection[str]
) -> Header:
    """A header of numbered columns, with the names and units that a comment gives them."""
    texts = _texts(preamble)
    width = len(header.headings)
    candidates, units = [], header.units
    for number, text in enumerate(texts, 1):
        label = _NAMES_LABEL.match(text)
        for cells in _readings(text[label.end() :] if label else text, separator):
            if len(cells) != width or any(map(is_number, cells[:1])):
                continue
            known = sum(is_known(cell, wanted) for cell in cells)
            if is_units(cells) and not known and not label:
                units = [cell.strip(BRACKETS) for cell in cells]
            elif label or known or (number >= len(texts) - 1 and not re.search("[:=]", text)):
                candidates.append((known, bool(label), number, cells))
            break
    if not candidates:
        return replace(header, units=units)
    *_, cells = max(candidates)
    return replace(header, headings=list(map(heading_of, cells)), units=units, named=True)


def _readings(text: str, separator: str) -> Iterator[list[str]]:
    """The comment as cells: split as the numbers are, or else into words with their units."""
    cells = next(csv.reader([text.strip()], delimiter=separator, skipinitialspace=True), [])
    yield [cell.strip(" ;,") for cell in cells]
    yield _WORD.findall(text)
