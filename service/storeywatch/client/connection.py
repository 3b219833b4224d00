"""One structure's routes on a service, with HTTP failures as our errors."""

import re
from typing import Any

import httpx

from storeywatch.domain.errors import BadInputError, StoreywatchError, UnavailableError
from storeywatch.domain.frames import Frame
from storeywatch.domain.structure import ID_PATTERN

DEFAULT_URL = "http://127.0.0.1:8000"

_TIMEOUT = httpx.Timeout(30.0, connect=5.0)
_FIRST_WAIT = 0.25
_LONGEST_WAIT = 5.0
"""s between attempts, unless the service asks for more."""
_LONGEST_ASKED_WAIT = 300.0


class RefusedError(BadInputError):
    """The service will not take this frame, however often it is sent."""


class BusyError(UnavailableError):
    def __init__(self, message: str, retry_after: float) -> None:
        super().__init__(message)
        self.retry_after = retry_after


def wait_after(error: StoreywatchError, failures: int) -> float:
    """Seconds until the next attempt, after that many failures in a row."""
    backoff = min(_FIRST_WAIT * 2.0 ** min(failures - 1, 10), _LONGEST_WAIT)
    return max(backoff, error.retry_after if isinstance(error, BusyError) else 0.0)


class Connection:
    def __init__(self, url: str, structure: str, token: str | None) -> None:
        try:
            root = httpx.URL(url)
        except httpx.InvalidURL as error:
            raise BadInputError(f"the service's URL is not valid: {error}") from error
        if root.scheme not in ("http", "https") or not root.host or root.userinfo or root.query:
            raise BadInputError(f"the service's URL must look like {DEFAULT_URL}")
        if not re.fullmatch(ID_PATTERN, structure):
            raise BadInputError(f"{structure!r} is not a structure's id: letters, digits, - and _")
        token = (token or "").strip()
        if not (token.isascii() and token.isprintable()):
            raise BadInputError("the token has characters that no token has")
        self._root = url.rstrip("/")
        self._structure = f"{self._root}/v1/structures/{structure}"
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._http = httpx.Client(headers=headers, timeout=_TIMEOUT)

    def close(self) -> None:
        self._http.close()

    def get(self, route: str = "") -> dict[str, Any]:
        return self._request("GET", route)

    def post(self, frame: Frame) -> tuple[int, int]:
        """How many channel-samples were accepted, and how many were duplicates."""
        reply = self._request("POST", "/samples", frame.to_binary())
        # A captive portal or another program may answer too, and that is no receipt.
        if not all(isinstance(reply.get(key), int) for key in ("accepted", "duplicates")):
            raise UnavailableError(f"{self._root} does not answer as storeywatch does")
        return reply["accepted"], reply["duplicates"]

    def _request(self, method: str, route: str, body: bytes | None = None) -> dict[str, Any]:
        headers = {"Content-Type": "application/octet-stream"} if body else {}
        try:
            reply = self._http.request(
                method, self._structure + route, content=body, headers=headers
            )
        except httpx.HTTPError as error:
            raise UnavailableError(f"cannot reach {self._root}: {error}") from error
        try:
            document = reply.json()
        except ValueError:
            document = None
        if reply.is_success and isinstance(document, dict):
            return document
        raise self._failure(reply, document)

    def _failure(self, reply: httpx.Response, document: Any) -> StoreywatchError:
        status = reply.status_code
        try:
            cause = "".join(filter(str.isprintable, document["error"]["message"]))
        except (TypeError, KeyError):
            cause = None
        message = f"{self._root} answered {status}: {cause or 'not as storeywatch does'}"
        if status == 413 or (status in (400, 422) and cause):
            return RefusedError(message)
        if status in (408, 429) or status >= 500:
            asked = reply.headers.get("Retry-After", "")
            seconds = float(asked) if asked.isdecimal() else 0.0
            return BusyError(message, min(seconds, _LONGEST_ASKED_WAIT))
        if status == 401:
            message += ". Set STOREYWATCH_TOKEN to the service's token"
        return BadInputError(message)
