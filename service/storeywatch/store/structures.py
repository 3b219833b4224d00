"""Structures and the versions of their baselines."""

import uuid
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, get_args

import msgspec
from pydantic import computed_field

from storeywatch.domain.alert import Remark
from storeywatch.domain.epoch import Responses
from storeywatch.domain.errors import ConflictError, NotFoundError, UnavailableError
from storeywatch.domain.jobs import Lane, Message, Reconfigured
from storeywatch.domain.results import Result
from storeywatch.domain.structure import Structure
from storeywatch.store import outbox
from storeywatch.store.database import Command, Database, atomic, guarded, wake
from storeywatch.store.keys import ALL_PARTITIONS, STRUCTURE_KEYS, StructureKeys, structure_keys


@dataclass(frozen=True)
class Config:
    structure: Structure
    """With the responses that StationXML gives its channels."""
    revision: str
    """Changes with the structure, its StationXML or its active baseline."""
    baseline: str | None
    """The id of the active baseline."""
    misfit: str | None
    """Why the active baseline does not fit the structure any more."""

    @property
    def misfit_reason(self) -> str:
        return (
            f"the structure has changed since baseline {self.baseline} ({self.misfit}); "
            "commission it again"
        )


class BaselineVersion(Result):
    id: str
    created: Remark
    source: str
    summary: dict[str, Any]
    structure: Structure
    """As it was commissioned."""
    extends: str | None = None
    """For a version that the service offers, the baseline that was active then."""
    events: list[str] = []
    """The harmless events that such a version learnt from."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def warnings(self) -> list[str]:
        """Why it may not deserve to be activated."""
        return list(self.summary.get("warnings", ()))


class Activation(Remark):
    baseline: str
    warnings: list[str] = []
    """The warnings that the version had when it was activated."""


CONFIG_FIELDS = ("structure", "revision", "baseline", "misfit", "responses")


def parse_config(id: str, fields: list[bytes | None]) -> Config:
    texts = (field.decode() if field else None for field in fields)
    structure, revision, baseline, misfit, responses = texts
    if structure is None or revision is None:
        raise NotFoundError(f"there is no structure {id!r}; PUT /v1/structures/{{id}} adds one")
    return Config(_parse_structure(structure, responses), revision, baseline, misfit)


@lru_cache(maxsize=4096)
def _parse_structure(text: str, responses: str | None) -> Structure:
    """A structure seldom changes, and checking it is most of the cost of listing a fleet."""
    structure = Structure.model_validate_json(text)
    return Responses.model_validate_json(responses).describe(structure) if responses else structure


def read_config(db: Database, id: str) -> Config:
    return parse_config(id, db.one("HMGET", structure_keys(id)("meta"), *CONFIG_FIELDS))


def list_structures(db: Database) -> list[str]:
    found = db.many([("SMEMBERS", partition("structures")) for partition in ALL_PARTITIONS])
    return sorted(id.decode() for ids in found for id in ids)


def tell_predictor(keys: StructureKeys, message: Message) -> list[Command]:
    data = msgspec.msgpack.encode(message)
    return [
        ("XADD", keys.partition("stream"), "*", "structure", keys.id, "message", data),
        wake("predict", keys.partition),
    ]


def reconfigure(db: Database, id: str, change: Callable[[Config | None], list[Command]]) -> None:
    """Applies what `change` makes of the configuration, unless it changed in the meantime."""
    keys = structure_keys(id)
    for _ in range(20):
        try:
            config = read_config(db, id)
        except NotFoundError:
            config = None
        commands = [
            *change(config),
            ("HSET", keys("meta"), "revision", uuid.uuid4().hex),
            *tell_predictor(keys, Reconfigured()),
        ]
        if db.one(*guarded(keys("meta"), "revision", config.revision if config else "", commands)):
            return
    raise UnavailableError(f"others keep changing the structure {id!r}")


def put_structure(db: Database, structure: Structure) -> None:
    keys = structure_keys(structure.id)

    def change(config: Config | None) -> list[Command]:
        misfit = None
        if config and config.baseline:
            misfit = structure.difference_from(read_version(db, keys.id, config.baseline).structure)
        document = structure.model_dump_json()
        return [
            ("HSET", keys("meta"), "structure", document, "misfit", misfit or ""),
            ("SADD", keys.partition("structures"), keys.id),
        ]

    reconfigure(db, structure.id, change)


def delete_structure(db: Database, keys: StructureKeys) -> None:
    """Also voids the claims and the lease under which workers might still write for it."""
    partition = keys.partition
    commands: list[Command] = [
        ("UNLINK", *map(keys, STRUCTURE_KEYS)),
        ("SREM", partition("structures"), keys.id),
        ("HDEL", partition("lease"), "fence"),
        *outbox.review(keys),  # its receivers hear that its alerts have ended
    ]
    for lane in get_args(Lane):
        commands.append(("ZREM", partition(lane), keys.id))
        commands.append(("HDEL", partition(f"{lane}:claims"), keys.id))
    db.one(*atomic(keys("meta"), commands))


def add_version(keys: StructureKeys, version: BaselineVersion, file: bytes) -> list[Command]:
    return [
        ("HSETNX", keys("baselines"), version.id, version.model_dump_json()),
        ("HSETNX", keys("baselines:files"), version.id, file),
        ("ZADD", keys("baselines:order"), "NX", version.created.time, version.id),
    ]


def activate(
    db: Database, id: str, version: BaselineVersion, remark: Remark, file: bytes | None = None
) -> None:
    """Makes a version the active baseline, storing it first if its `file` is given."""
    keys = structure_keys(id)
    activation = Activation(baseline=version.id, warnings=version.warnings, **remark.model_dump())

    def change(config: Config | None) -> list[Command]:
        structure = (config or read_config(db, id)).structure
        if difference := structure.difference_from(version.structure):
            raise ConflictError(f"the baseline does not fit the structure: {difference}")
        return [
            *(add_version(keys, version, file) if file else []),
            ("HSET", keys("meta"), "baseline", version.id, "misfit", ""),
            ("LPUSH", keys("activations"), activation.model_dump_json()),
        ]

    reconfigure(db, id, change)


def _version_field(db: Database, id: str, name: str, baseline: str) -> bytes:
    found: bytes | None = db.one("HGET", structure_keys(id)(name), baseline)
    if found is None:
        raise NotFoundError(f"the structure {id!r} has no baseline {baseline!r}")
    return found


def read_version(db: Database, id: str, baseline: str) -> BaselineVersion:
    return BaselineVersion.model_validate_json(_version_field(db, id, "baselines", baseline))


def read_baseline_file(db: Database, id: str, baseline: str) -> bytes:
    return _version_field(db, id, "baselines:files", baseline)


def list_versions(
    db: Database, id: str, skip: int = 0, most: int | None = None
) -> tuple[list[BaselineVersion], list[Activation]]:
    """Some versions, and every activation. Both newest first."""
    keys, last = structure_keys(id), -1 if most is None else skip + most - 1
    order: Command = ("ZRANGE", keys("baselines:order"), skip, last, "REV")
    ids, log = db.many([order, ("LRANGE", keys("activations"), 0, -1)])
    stored = db.one("HMGET", keys("baselines"), *ids) if ids else []
    versions = [BaselineVersion.model_validate_json(text) for text in stored if text]
    return versions, [Activation.model_validate_json(text) for text in log]


def last_activation(db: Database, id: str) -> Remark | None:
    text = db.one("LINDEX", structure_keys(id)("activations"), 0)
    return Remark.model_validate_json(text) if text else None


def send(db: Database, id: str, message: Message) -> None:
    keys = structure_keys(id)
    db.one(*atomic(keys("meta"), tell_predictor(keys, message)))
