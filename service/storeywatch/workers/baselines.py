"""The baseline that a structure is monitored against. Nothing here trains a network."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from storeywatch.assessment.baseline import Baseline
from storeywatch.commissioning.commission import design_baseline
from storeywatch.domain.errors import BadInputError
from storeywatch.domain.structure import Monitor, Structure
from storeywatch.prediction.predictors import Predictor
from storeywatch.store import designs
from storeywatch.store.database import Database
from storeywatch.store.keys import structure_keys
from storeywatch.store.structures import Config, read_baseline_file

_KEPT = 2048
"""Baselines in memory. Structures take turns, so a cache smaller than the fleet never hits."""
_parse = lru_cache(maxsize=_KEPT)(Baseline.from_bytes)


@dataclass(frozen=True)
class InUse:
    baseline: Baseline | None = None
    id: str | None = None
    problem: str | None = None
    """Why the active baseline cannot be used."""


@dataclass(frozen=True)
class Networks:
    """What the predictor needs of the baseline in use."""

    named: tuple[str, Sequence[Predictor]] | None = None
    """The baseline's id, and its CSNNs."""
    problem: str | None = None
    untrained: str | None = None
    """The id of a design whose CSNNs are not stored yet."""


@dataclass(frozen=True)
class Design:
    """A structure with masses and stiffnesses, less what no baseline learns from."""

    id: str
    """Also that of its baseline, before and after the CSNNs are trained."""
    structure: Structure = field(compare=False)


def design_of(config: Config) -> Design | None:
    """None unless the structure stands in for a baseline."""
    structure, monitor = config.structure, config.structure.monitor
    if config.baseline or not (structure.storeys[0].mass and structure.storeys[0].stiffness):
        return None
    learnt = Monitor(environmental_band=monitor.environmental_band, trigger=monitor.trigger)
    bare = structure.model_copy(
        update={"id": "design", "name": None, "location": None, "monitor": learnt}
    )
    text = f"{Baseline.model_fields['version'].default} {bare.model_dump_json()}"
    return Design(hashlib.sha256(text.encode()).hexdigest()[:8], bare)


def baseline_in_use(db: Database, config: Config) -> InUse:
    """The active baseline; failing that, the structure's own masses and stiffnesses."""
    if design := design_of(config):
        file = designs.read(db, structure_keys(config.structure.id), design.id)
        return InUse(_parse(file), design.id) if file else _without_csnns(design)
    return _active(db, config)


def networks_in_use(db: Database, config: Config) -> Networks:
    """It builds no model either, and so is quick whatever the building."""
    if design := design_of(config):
        file = designs.read(db, structure_keys(config.structure.id), design.id)
        if file is None:
            return Networks((design.id, ()), untrained=design.id)
        return Networks((design.id, _parse(file).predictors) if file else None)
    used = _active(db, config)
    named = (used.id, used.baseline.predictors) if used.baseline and used.id else None
    return Networks(named, used.problem)


@lru_cache(maxsize=_KEPT)
def _without_csnns(design: Design) -> InUse:
    try:
        return InUse(design_baseline(design.structure, csnns=False), design.id)
    except BadInputError:
        return InUse()
    except (ValueError, ArithmeticError) as error:
        return InUse(problem=f"the masses and stiffnesses give no usable model ({error})")


def _active(db: Database, config: Config) -> InUse:
    if config.baseline is None:
        return InUse()
    if config.misfit:
        return InUse(problem=config.misfit_reason)
    try:
        file = read_baseline_file(db, config.structure.id, config.baseline)
        return InUse(_parse(file), config.baseline)
    except BadInputError as error:
        return InUse(problem=f"baseline {config.baseline} cannot be read: {error}")
