"""The baseline that a structure is monitored against."""

from dataclasses import dataclass
from functools import lru_cache

from storeywatch.assessment.baseline import Baseline
from storeywatch.commissioning.commission import design_baseline
from storeywatch.domain.errors import BadInputError
from storeywatch.domain.structure import Structure
from storeywatch.store.database import Database
from storeywatch.store.structures import Config, read_baseline_file


@dataclass(frozen=True)
class InUse:
    baseline: Baseline | None = None
    id: str | None = None
    problem: str | None = None
    """Why the active baseline cannot be used."""


_KEPT = 2048
"""Baselines in memory. Structures take turns, so a cache smaller than the fleet never hits."""
_parse = lru_cache(maxsize=_KEPT)(Baseline.from_bytes)


@lru_cache(maxsize=_KEPT)
def _designed(structure: str) -> InUse:
    try:
        baseline = design_baseline(Structure.model_validate_json(structure))
    except BadInputError:
        return InUse()
    except (ValueError, ArithmeticError) as error:
        return InUse(problem=f"the masses and stiffnesses give no usable model ({error})")
    return InUse(baseline, baseline.id)


def baseline_in_use(db: Database, config: Config) -> InUse:
    """The active baseline; failing that, the structure's own masses and stiffnesses."""
    if config.baseline is None:
        return _designed(config.structure.model_dump_json())
    if config.misfit:
        return InUse(problem=config.misfit_reason)
    try:
        file = read_baseline_file(db, config.structure.id, config.baseline)
        return InUse(_parse(file), config.baseline)
    except BadInputError as error:
        return InUse(problem=f"baseline {config.baseline} cannot be read: {error}")
