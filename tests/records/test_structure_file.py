"""Structure files as people type them."""

import json

import pytest

from storeywatch.domain.errors import BadInputError
from storeywatch.records import read_structure

CLEAN = """\
id: tower
storeys:
  - {height: 3.2, mass: 250000, stiffness: {x: 4.0e+8}}
  - {height: 3.0, mass: 250000, stiffness: {x: 4.0e+8}}
channels:
  - {name: ground, level: 0, direction: x, unit: m/s2}
  - {name: f2, level: 2, direction: x, unit: mm, relative: true}
  - {name: air, unit: degC}
"""
FIRST = "{height: 3.2, mass: 250000, stiffness: {x: 4.0e+8}}"


@pytest.fixture
def read(tmp_path):
    def read(text, name="tower.yaml"):
        (tmp_path / name).write_text(text, "utf-8")
        return read_structure(tmp_path / name)

    return read


@pytest.mark.parametrize(
    ("clean", "typed"),
    [
        ("4.0e+8", "4e8"),
        ("250000", "250_000"),
        ("250000", '"2.5E5"'),
        ("id:", "\ufeffid:"),
        (": ", ":\xa0"),
        ("true", "Yes"),
        ("direction: x", "direction: X"),
        ("{x:", "{X:"),
        ("level: 2", "level: 02"),
        *(("m/s2", unit) for unit in ["m/s²", "m/s^2", "M/S**2", "m/sec/sec", "m s-2", "m·s⁻²"]),
        *(("degC", unit) for unit in ["°C", "℃", "C", "deg C", "Celsius"]),
        (
            f"{FIRST}\n  - {FIRST.replace('3.2', '3.0')}",
            f"&usual {FIRST}\n  - {{<<: *usual, height: 3}}",
        ),
    ],
)
def test_another_spelling_gives_the_same_structure(read, clean, typed):
    assert clean in CLEAN
    assert read(CLEAN.replace(clean, typed)) == read(CLEAN)


def test_json_with_tabs_gives_the_same_structure(read):
    clean = read(CLEAN)
    assert read(json.dumps(clean.model_dump(), indent="\t"), "tower.JSON") == clean


@pytest.mark.parametrize("name", ["010", "1.10", "NO", "1e3", "2024-03-04"])
def test_a_name_stays_as_typed(read, name):
    assert read(CLEAN.replace("f2", name)).channels[1].name == name


@pytest.mark.parametrize(
    ("clean", "typed", "cause"),
    [
        ("3.2", "3,2", "line 3: '2' stands alone"),
        ("250000", "250,000", "line 3: '000' stands alone"),
        ("x: 4.0e+8", "x:4e8", "space after each colon"),
        ("3.2", "3.2 m", "line 3: storey 1, height: .*number"),
        ("3.2", ".nan", "height"),
        ("height: 3.0", "heigth: 3.0", "line 4: .*heigth: unknown key"),
        ("unit: mm", "unit: furlong", "line 7: .*'m/s2'"),
        ("unit: mm", "unit: mm, unit: m", "'unit' twice"),
        ("unit: mm", "unit: mm, source: {colum: a}", "colum: unknown key"),
        ("  - {name: air", "\t- {name: air", "line 8"),
        ("tower", "!!python/name:os.getcwd", "line 1"),
        (CLEAN, "time,f1\n0,1\n", "not a structure"),
    ],
)
def test_a_mistake_is_named_with_its_line(read, clean, typed, cause):
    with pytest.raises(BadInputError, match=cause):
        read(CLEAN.replace(clean, typed))
