"""Every mistake in a structure that is being typed, found in one round."""

import copy
import re
from collections.abc import Iterator
from typing import Any

from pydantic import ValidationError

from storeywatch.domain.errors import Mistake, mistakes_of
from storeywatch.domain.structure import Structure

_MOST_MISTAKES = 500
_MOST_ROUNDS = 5
"""A value, its channel and the whole are checked in turn, each only once its parts are sound."""
_LONGEST_PLAN = 2000.0
"""m. The longest buildings, airport terminals, reach 1,700 m."""
_STAND_INS: dict[str | int, Any] = {
    "id": "draft",
    "height": 3.0,
    "unit": "m/s2",
    "level": 1,
    "direction": "x",
    "channels": [{"name": "draft", "level": 0, "direction": "x", "unit": "m/s2"}],
    "storeys": [{"height": 3.0}],
    **dict.fromkeys(("mass", "x", "y", "travel", "scale", "latitude", "longitude"), 1.0),
}
"""Sound values for keys whose absence would be a mistake too. Any other faulty key is left out."""


def check_draft(draft: dict[str, Any]) -> tuple[Structure | None, list[Mistake]]:
    """The structure, or else its mistakes. Each is patched in turn, to find those behind it."""
    draft, found = copy.deepcopy(draft), dict[tuple[str | int, ...], Mistake]()
    for _ in range(_MOST_ROUNDS):
        try:
            structure = Structure.model_validate(draft)
        except ValidationError as error:
            fresh = mistakes_of(error.errors(include_input=False), _MOST_MISTAKES)
        else:
            fresh = list(slips(structure))
            if not (found or fresh):
                return structure, []
        fresh = [mistake for mistake in fresh if tuple(mistake.path) not in found]
        found |= {tuple(mistake.path): mistake for mistake in fresh}
        if not [mistake for mistake in fresh if _patch(draft, mistake.path)]:
            break
    for mistake in found.values():
        mistake.message = re.sub(r"channel 'draft \d+'", "this channel", mistake.message)
    return None, list(found.values())[:_MOST_MISTAKES]


def slips(structure: Structure) -> Iterator[Mistake]:
    """Values that the schema lets pass, and that no building has."""
    for axis, length in enumerate(structure.plan or ()):
        if length > _LONGEST_PLAN:
            message = f"a plan of {length:,g} m is longer than any building; give it in metres"
            yield Mistake(path=["plan", axis], kind="value_error", message=message)


def _patch(draft: dict[str, Any], path: list[str | int]) -> bool:
    """Replaces or drops the last named key on the path. False if there is none to change."""
    named = [at for at, part in enumerate(path) if isinstance(part, str)]
    if not named or (isinstance(path[-1], int) and path[named[-1]] in _STAND_INS):
        return False
    holder, key = draft, path[named[-1]]
    try:
        for part in path[: named[-1]]:
            holder = holder[part]  # type: ignore[index]
        if key == "name" and holder is not draft:
            holder["name"] = f"draft {path[1]}"
        elif key in _STAND_INS:
            holder[str(key)] = _STAND_INS[key]
        else:
            del holder[str(key)]
    except (LookupError, TypeError):
        return False
    return True
