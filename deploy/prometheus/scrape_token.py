"""Keeps a read-only token for Prometheus in a file: `python scrape_token.py URL FILE`.

It needs the administrator's token in STOREYWATCH_TOKEN. A token that still works is left alone.
"""

import os
import sys
from pathlib import Path

import httpx


def bearer(token: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {token}"}


def main(url: str, file: Path) -> None:
    with httpx.Client(base_url=url, timeout=30, trust_env=False) as service:
        kept = file.read_text().strip() if file.exists() else ""
        if kept and service.get("/v1/session", headers=bearer(kept)).is_success:
            return
        reply = service.post(
            "/v1/tokens",
            json={"name": "prometheus", "role": "read"},
            headers=bearer(os.environ["STOREYWATCH_TOKEN"]),
        )
    if not reply.is_success:
        sys.exit(f"no token was issued: {reply.text}")
    file.write_text(reply.json()["token"])


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
