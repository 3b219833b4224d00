"""The errors that reach users. Each message names the cause and, where there is one, the remedy."""

from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import ValidationError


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
    # A list whose only item is refused is also called too short, which would mislead.
    for finding in ([f for f in findings if f["type"] != "too_short"] or findings)[:most]:
        place = ".".join(str(part)[:100] for part in finding["loc"])
        unknown = finding["type"] == "extra_forbidden"
        message = "unknown key" if unknown else finding["msg"].removeprefix("Value error, ")
        lines.append(f"{place}: {message}" if place else message)
    return "; ".join(lines)
