"""The errors that reach users. Each message names the cause and, where there is one, the remedy."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import BaseModel, ValidationError

_WORDINGS = {
    "extra_forbidden": "unknown key",
    "missing": "it is missing",
    **dict.fromkeys(("float_type", "float_parsing", "finite_number"), "it should be a number"),
    **dict.fromkeys(("int_type", "int_parsing", "int_from_float"), "it should be a whole number"),
    **dict.fromkeys(("tuple_type", "list_type"), "it should be a list"),
    **dict.fromkeys(
        ("model_type", "model_attributes_type", "dict_type"), "it should hold keys with values"
    ),
    "string_type": "it should be text",
}
"""For the findings that pydantic words in Python's terms."""


class Mistake(BaseModel):
    """One thing wrong in a document, which a form can show at its field."""

    path: list[str | int]
    """The keys, and the places in lists counted from 0, that lead to the value."""
    kind: str
    message: str
    bound: float | None = None
    """The limit that the value passed, if that is the mistake."""


class StoreywatchError(Exception):
    """The root of the tree. `code` is the error's name in HTTP replies."""

    code = "error"


class BadInputError(StoreywatchError):
    """A file, frame or option that cannot be used: exit 2, or HTTP 422."""

    code = "bad_input"


class TooLargeError(BadInputError):
    """Input past a stated limit: HTTP 413."""

    code = "too_large"


class NotFoundError(StoreywatchError):
    code = "not_found"


class ConflictError(StoreywatchError):
    """A request that contradicts what is stored: HTTP 409."""

    code = "conflict"


class UnavailableError(StoreywatchError):
    """The store or the service cannot take the request now; the same request may work later."""

    code = "unavailable"


class StoreFaultError(UnavailableError):
    """The store is up but rejects one of our commands: HTTP 500. Workers wait, as in an outage."""

    code = "store_fault"


def describe(error: ValidationError, most: int = 5) -> str:
    """pydantic's findings as one line, each with the place where it was found."""
    return describe_findings(error.errors(include_url=False, include_input=False), most)


def describe_findings(findings: Sequence[Mapping[str, Any]], most: int = 5) -> str:
    lines = []
    for mistake in mistakes_of(findings, most):
        place = _place(mistake.path)
        lines.append(f"{place}: {mistake.message}" if place else mistake.message)
    return "; ".join(lines)


def mistakes_of(findings: Sequence[Mapping[str, Any]], most: int) -> list[Mistake]:
    # A list whose only item is refused is also called too short, which would mislead.
    telling = [finding for finding in findings if finding["type"] != "too_short"] or findings
    return [_mistake(finding) for finding in telling[:most]]


def _mistake(finding: Mapping[str, Any]) -> Mistake:
    bounds = [value for value in finding.get("ctx", {}).values() if isinstance(value, int | float)]
    message = finding["msg"].removeprefix("Value error, ").replace(" after validation", "")
    message = re.sub(r"^(Input|String|Tuple|List|Dictionary) should", "it should", message)
    return Mistake(
        path=[part if isinstance(part, int) else _printable(part) for part in finding["loc"]],
        kind=finding["type"],
        message=_printable(_WORDINGS.get(finding["type"], message), 2000),
        bound=bounds[0] if bounds else None,
    )


def _printable(text: object, most: int = 100) -> str:
    """It may quote input that is long, or not valid Unicode."""
    return str(text)[:most].encode(errors="replace").decode()


def _place(path: Sequence[str | int]) -> str:
    """As in "storey 1, height". People count from 1."""
    words: list[str] = []
    for part in path:
        if isinstance(part, str):
            words.append(part)
        elif words and words[-1] in ("storeys", "channels", "changes", "findings"):
            words[-1] = f"{words[-1][:-1]} {part + 1}"
        else:
            words.append(f"item {part + 1}")
    return ", ".join(words)
