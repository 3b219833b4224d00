"""What routes depend on: the service's parts, the caller, the structure in the path, and paging."""

import time
from dataclasses import dataclass
from typing import Annotated, TypeVar

from fastapi import Depends, Path, Query
from starlette.requests import HTTPConnection

from storeywatch.api.access import Access
from storeywatch.domain.alert import Remark
from storeywatch.domain.settings import Settings
from storeywatch.domain.structure import ID_PATTERN, Structure
from storeywatch.store.archive import Archive
from storeywatch.store.database import Database
from storeywatch.store.keys import StructureKeys, structure_keys
from storeywatch.store.structures import Config, list_structures, read_config
from storeywatch.store.tokens import Grant

STRUCTURE = "/v1/structures/{id}"
_Item = TypeVar("_Item")


@dataclass(frozen=True)
class Parts:
    settings: Settings
    db: Database
    archive: Archive
    access: Access


async def parts_of(connection: HTTPConnection) -> Parts:
    parts: Parts = connection.app.state.parts
    return parts


async def _caller(connection: HTTPConnection) -> Grant:
    grant: Grant = connection.state.grant
    return grant


Service = Annotated[Parts, Depends(parts_of)]
Caller = Annotated[Grant, Depends(_caller)]
Id = Annotated[str, Path(pattern=ID_PATTERN)]
Time = Annotated[float | None, Query(ge=-1e15, le=1e15, allow_inf_nan=False)]


@dataclass(frozen=True)
class Found:
    """The structure that the path names."""

    db: Database
    keys: StructureKeys
    config: Config

    @property
    def structure(self) -> Structure:
        return self.config.structure


def _found(id: Id, service: Service) -> Found:
    return Found(service.db, structure_keys(id), read_config(service.db, id))


Building = Annotated[Found, Depends(_found)]


def _visible(service: Service, caller: Caller) -> list[str]:
    ids = list_structures(service.db)
    return ids if caller.structures is None else sorted(set(ids).intersection(caller.structures))


Visible = Annotated[list[str], Depends(_visible)]
"""The ids of the structures that the caller may see. Every route over many must start from it."""


@dataclass(frozen=True)
class _Page:
    cursor: Annotated[int, Query(ge=0, le=10**9)] = 0
    limit: Annotated[int, Query(ge=1, le=1000)] = 100

    def cut(self, items: list[_Item]) -> tuple[list[_Item], str | None]:
        """The page and `next`, from a read of one item more than `limit`."""
        more = len(items) > self.limit
        return items[: self.limit], str(self.cursor + self.limit) if more else None


Page = Annotated[_Page, Depends()]


def remark(caller: Grant, note: str, by: str | None = None) -> Remark:
    """A name that the caller gives stands beside that of the token, which cannot be made up."""
    return Remark(by=f"{by} ({caller.name})" if by else caller.name, time=time.time(), note=note)
