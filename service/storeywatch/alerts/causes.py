"""How an attempt went, in words that hold none of the receiver's secrets."""

import re
from dataclasses import dataclass
from urllib.parse import unquote

_LONGEST = 300
"""Characters of a cause."""
_SHORTEST_SECRET = 4
"""Characters. Shorter parts of a URL, such as `v2`, are also parts of ordinary words."""


@dataclass(frozen=True)
class Reply:
    delivered: bool
    detail: str
    retry_after: float = 0.0
    gone: bool = False


def without_secrets(cause: str, url: str, shown: str = "") -> str:
    """Libraries and servers quote what they were given, so every part of the URL is taken out."""
    if system := re.search(r"\[(?:Errno -?\d+|SSL[^\]]*)\] ([^'\"()]+)", cause):
        cause = system[1]  # the rest only wraps it
    _, _, rest = url.partition("://")
    parts = set(re.split(r"[:/@,#]|[?&][^=&]*=?", rest))
    passwords = re.findall(r"^[^:/]*:([^/]+)@|[?&]pass(?:word)?=([^&]+)", rest)
    secrets = {part for part in parts if len(part) >= _SHORTEST_SECRET}
    secrets |= {word for pair in passwords for word in pair if word}
    secrets |= set(map(unquote, secrets))
    for secret in sorted(secrets, key=len, reverse=True):
        if secret not in shown:
            cause = cause.replace(secret, "…")
    return " ".join(cause.split())[:_LONGEST]
