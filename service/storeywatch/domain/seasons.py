"""A year of the healthy building's seasons, as a baseline holds them."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from storeywatch.domain.stored import Array, Stored
from storeywatch.domain.structure import Direction
from storeywatch_models.history.seasons import MONTHS, TERMS


class SeasonFit(Stored):
    coefficients: dict[Direction, Array]
    """(TERMS,): of the softening that the direction's modes share."""
    spread: Annotated[float, Field(ge=0)]
    """The standard deviation of what that leaves."""

    @model_validator(mode="after")
    def _whole(self) -> Self:
        if any(one.shape != (TERMS,) for one in self.coefficients.values()):
            raise ValueError(f"a season has {TERMS} coefficients")
        return self


class Thermometer(SeasonFit):
    channel: str
    lowest: float
    highest: float
    """°C: the range that was learnt."""


class Seasons(Stored):
    months: tuple[Annotated[int, Field(ge=0, lt=MONTHS)], ...]
    """Those that were seen, from 0."""
    calendar: SeasonFit
    thermometer: Thermometer | None = None
