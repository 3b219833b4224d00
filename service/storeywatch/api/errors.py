"""Every failure as `{"error": {"code", "message"}}`."""

from http import HTTPStatus

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import Response
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from storeywatch.domain import errors
from storeywatch.domain.errors import StoreywatchError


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


class Problem(BaseModel):
    code: str
    message: str


class ErrorReply(BaseModel):
    error: Problem


def error_json(code: str, message: str) -> str:
    """The message may quote input that is not valid Unicode."""
    text = message.encode(errors="replace").decode()
    return ErrorReply(error=Problem(code=code, message=text)).model_dump_json()


def error_response(error: StoreywatchError) -> Response:
    status = next((code for kind, code in _STATUS.items() if isinstance(error, kind)), 500)
    body = error_json(error.code, str(error))
    return Response(body, status, _HEADERS.get(status), "application/json")


def handle_errors(app: FastAPI) -> None:
    @app.exception_handler(StoreywatchError)
    async def ours(request: Request, error: StoreywatchError) -> Response:
        return error_response(error)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        return error_response(errors.BadInputError(errors.describe_findings(error.errors())))

    @app.exception_handler(HTTPException)
    async def routing(request: Request, error: HTTPException) -> Response:
        if isinstance(error.__cause__, StoreywatchError):  # raised while the body was read
            return error_response(error.__cause__)
        body = error_json(HTTPStatus(error.status_code).name.lower(), str(error.detail))
        return Response(body, error.status_code, error.headers, "application/json")

    @app.exception_handler(Exception)
    async def unexpected(request: Request, error: Exception) -> Response:
        return error_response(StoreywatchError("an unexpected failure; the log has the cause"))
