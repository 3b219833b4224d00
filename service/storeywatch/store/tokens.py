"""Tokens and console sessions. Only their SHA-256 digests are stored."""

import hashlib
import secrets
from typing import Literal

from storeywatch.domain.results import Result
from storeywatch.store.database import Database, atomic, guarded
from storeywatch.store.keys import SESSIONS, TOKENS

SESSION_SECONDS = 30 * 86_400


class Grant(Result):
    """What the holder of a token may do."""

    id: str
    name: str
    role: Literal["admin", "operator", "read", "ingest"]
    structure: str | None = None
    """The one structure of an ingest token."""
    structures: list[str] | None = None
    """The only ones that a reader or an operator may reach; null for all."""
    created: float | None = None


def digest(secret: str) -> str:
    """Tokens are 256 random bits, so a fast hash is enough."""
    return hashlib.sha256(secret.encode()).hexdigest()


def issue(db: Database, grant: Grant) -> str:
    token = f"swt_{secrets.token_urlsafe(32)}"
    db.one(*atomic(TOKENS, [("HSET", TOKENS, digest(token), grant.model_dump_json())]))
    return token


def find(db: Database, token_digest: str) -> Grant | None:
    found = db.one("HGET", TOKENS, token_digest)
    return Grant.model_validate_json(found) if found else None


def read_grants(db: Database) -> dict[bytes, Grant]:
    return {key: Grant.model_validate_json(text) for key, text in db.one("HGETALL", TOKENS).items()}


def revoke(db: Database, id: str) -> bool:
    found = [key for key, grant in read_grants(db).items() if grant.id == id]
    return bool(found and db.one("HDEL", TOKENS, *found))


def withdraw(db: Database, structure: str) -> None:
    """Takes a structure from every token that names it, and revokes those left with none."""
    for key, stored in db.one("HGETALL", TOKENS).items():
        grant = Grant.model_validate_json(stored)
        if structure not in (grant.structure, *(grant.structures or ())):
            continue
        if rest := [id for id in grant.structures or () if id != structure]:
            text = grant.model_copy(update={"structures": rest}).model_dump_json()
            if not db.one(*guarded(TOKENS, key.decode(), stored, [("HSET", TOKENS, key, text)])):
                return withdraw(db, structure)  # it was changed or revoked meanwhile
        else:
            db.one("HDEL", TOKENS, key)


def open_session(db: Database, token_digest: str) -> str:
    """A cookie that stands for the token, and is worth nothing once the token is revoked."""
    cookie = secrets.token_urlsafe(32)
    write = ("SET", SESSIONS + digest(cookie), token_digest, "EX", SESSION_SECONDS)
    db.one(*atomic(TOKENS, [write]))
    return cookie


def session_token(db: Database, cookie: str) -> str | None:
    """The digest of the token that opened the session."""
    found = db.one("GET", SESSIONS + digest(cookie))
    return found.decode() if found else None


def close_session(db: Database, cookie: str) -> None:
    db.one("DEL", SESSIONS + digest(cookie))
