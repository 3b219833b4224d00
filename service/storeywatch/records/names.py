"""Names and units in headings, as people type them."""

import re
import unicodedata

from storeywatch.domain.units import is_raw, measure_of

_BRACKETED = re.compile(r"(.*?\S)[\s_]*[(\[（［【]([^()\[\]（）]*)[)\]）］】]")
BRACKETS = "()[]（）［］【】"
_SUFFIX_MARK = re.compile(r"\s+in\s+|\s*[,/]\s*|[\s_]+")
_LONGEST_HEADING = 300


def name_key(name: str) -> str:
    """What two spellings of one name share: "Floor 1" and "floor_1" give "floor1"."""
    return re.sub(r"[\s_]", "", unicodedata.normalize("NFKC", name).casefold())


def is_unit(text: str) -> bool:
    return measure_of(text) is not None or is_raw(text)


def split_brackets(heading: str) -> tuple[str, str] | None:
    """("f1", "g") for "f1 (g)" or "f1 [g]"."""
    found = _BRACKETED.fullmatch(heading) if len(heading) <= _LONGEST_HEADING else None
    return (found[1], found[2].strip()) if found else None


def splits(heading: str) -> list[tuple[str, str]]:
    """Each way to read a heading as a name and a unit: "f1 (g)", "f1_g", "f1, g" or "f1 / g"."""
    if bracketed := split_brackets(heading):
        return [bracketed]
    marks = _SUFFIX_MARK.finditer(heading[:_LONGEST_HEADING])
    return [(heading[: mark.start()], heading[mark.end() :]) for mark in marks]
