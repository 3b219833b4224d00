"""Log lines on standard error: text for people, or one JSON object a line."""

import json
import logging
from datetime import UTC, datetime

from storeywatch.domain.settings import LogFormat

_STANDARD = {*vars(logging.makeLogRecord({})), "message", "color_message"}


class _Formatter(logging.Formatter):
    """Writes what a call passes as `extra` as fields of their own."""

    def __init__(self, role: str, style: LogFormat) -> None:
        super().__init__()
        self._role = role
        self._json = style == "json"

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        line = {"time": time, "level": record.levelname.lower(), "role": self._role}
        line["message"] = record.getMessage()
        fields = {name: value for name, value in vars(record).items() if name not in _STANDARD}
        trace = self.formatException(record.exc_info) if record.exc_info else None
        if self._json:
            return json.dumps(line | fields | ({"traceback": trace} if trace else {}), default=str)
        words = [*line.values(), *(f"{name}={value!r}" for name, value in fields.items())]
        return " ".join(words) + (f"\n{trace}" if trace else "")


def start_logging(role: str, style: LogFormat, *, quiet: bool = False) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(role, style))
    # Libraries stay at WARNING: below it httpx names URLs, and a Slack URL is a secret.
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("storeywatch").setLevel(logging.WARNING if quiet else logging.INFO)
    logging.captureWarnings(True)
