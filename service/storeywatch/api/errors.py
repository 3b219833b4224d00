"""Every failure as `{"error": {"code", "message"}}`."""

import re
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any
from urllib.parse import urlencode

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import RedirectResponse, Response
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection

from storeywatch.domain import errors
from storeywatch.domain.errors import Mistake, StoreywatchError


class UnauthorizedError(StoreywatchError):
    code = "unauthorized"


class ForbiddenError(StoreywatchError):
    code = "forbidden"


class BusyError(StoreywatchError):
    code = "too_many_connections"


_STATUS: dict[type[StoreywatchError], int] = {
    UnauthorizedError: 401,
    ForbiddenError: 403,
    errors.NotFoundError: 404,
    errors.ConflictError: 409,
    errors.TooLargeError: 413,
    errors.BadInputError: 422,
    BusyError: 429,
    errors.StoreFaultError: 500,
    errors.UnavailableError: 503,
}
_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    429: {"Retry-After": "5"},
    503: {"Retry-After": "1"},
}
_OPENED_BY_PEOPLE = re.compile(r"/v1/[\w/-]+(/report|/reports/[\w-]+|\.(csv|zip|yaml))")
_MOST_MISTAKES = 50


class Problem(BaseModel):
    code: str
    message: str
    mistakes: list[Mistake] = []
    """For a body that does not fit its schema, each place where it does not."""


class ErrorReply(BaseModel):
    error: Problem


def error_json(code: str, message: str, mistakes: Sequence[Mistake] = ()) -> str:
    """The message may quote input that is not valid Unicode."""
    text = message.encode(errors="replace").decode()
    problem = Problem(code=code, message=text, mistakes=list(mistakes))
    return ErrorReply(error=problem).model_dump_json(exclude_defaults=True)


def error_response(error: StoreywatchError) -> Response:
    status = next((code for kind, code in _STATUS.items() if isinstance(error, kind)), 500)
    body = error_json(error.code, str(error))
    return Response(body, status, _HEADERS.get(status), "application/json")


def refusal(error: StoreywatchError, connection: HTTPConnection) -> Response:
    """A person who follows a link to a report is sent to the console, to sign in or be told why."""
    path, headers = connection.scope["path"], connection.headers
    browsing = headers.get("accept", "").startswith("text/html") and "authorization" not in headers
    if not (browsing and _OPENED_BY_PEOPLE.fullmatch(path)):
        return error_response(error)
    wanted = urlencode({"to": path[1:], "query": connection.url.query})
    root = "../" * (path.count("/") - 1)  # a proxy may have added a prefix
    return RedirectResponse(f"{root}#/open?{wanted}", 303)


def _place(finding: Mapping[str, Any]) -> Sequence[str | int]:
    """Without the leading "body", "query" or "path", unless that is all there is to say."""
    place: Sequence[str | int] = finding["loc"]
    whole = finding["type"] == "json_invalid" or (finding["type"] == "missing" and not place[1:])
    return place[:1] if whole else place[1:]


def handle_errors(app: FastAPI) -> None:
    @app.exception_handler(StoreywatchError)
    async def ours(request: Request, error: StoreywatchError) -> Response:
        return refusal(error, request)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        found = [each | {"loc": _place(each)} for each in error.errors()]
        mistakes = errors.mistakes_of(found, _MOST_MISTAKES)
        body = error_json(errors.BadInputError.code, errors.describe_findings(found), mistakes)
        return Response(body, 422, None, "application/json")

    @app.exception_handler(HTTPException)
    async def routing(request: Request, error: HTTPException) -> Response:
        if isinstance(error.__cause__, StoreywatchError):  # raised while the body was read
            return error_response(error.__cause__)
        body = error_json(HTTPStatus(error.status_code).name.lower(), str(error.detail))
        return Response(body, error.status_code, error.headers, "application/json")

    @app.exception_handler(Exception)
    async def unexpected(request: Request, error: Exception) -> Response:
        return error_response(StoreywatchError("an unexpected failure; the log has the cause"))
