"""A sensor's response, from StationXML or from its channel's `response`."""

from collections.abc import Iterable
from functools import lru_cache

import numpy as np
from pydantic import Field

from storeywatch.domain.results import Result
from storeywatch.domain.structure import Channel, Response, Structure
from storeywatch_models.signals.arrays import ComplexArray, FloatArray

Roots = tuple[tuple[float, float], ...]
"""Real and imaginary parts, in rad/s."""


class Transfer(Result):
    """What a sensor records of its quantity, beyond its scale, over a span of time."""

    zeros: Roots = ()
    poles: Roots = ()
    factor: float = 1.0
    start: float | None = None
    end: float | None = None

    def gain(self, frequency: FloatArray) -> ComplexArray:
        """(frequency,), at frequencies in Hz."""
        above, below = (
            np.prod(2j * np.pi * frequency[:, None] - [complex(*root) for root in roots], axis=1)
            for roots in (self.zeros, self.poles)
        )
        return np.asarray(self.factor * above / below)

    def rows(self, time: FloatArray) -> slice:
        """Those of the ascending times, (sample,), at which it holds."""
        ends = (None if at is None else int(time.searchsorted(at)) for at in (self.start, self.end))
        return slice(*ends)


FLAT = Transfer()


class DescribedStructure(Structure):
    """A structure with what the service's StationXML adds to it, which is never written out."""

    transfers: dict[str, tuple[Transfer, ...]] = Field(exclude=True)
    """By channel."""


def roots(values: Iterable[complex]) -> Roots:
    return tuple((float(value.real), float(value.imag)) for value in values)


def transfers_of(structure: Structure, channel: Channel) -> tuple[Transfer, ...]:
    """Where several hold at one time, the last counts. So StationXML overrides `response`."""
    known = structure.transfers if isinstance(structure, DescribedStructure) else {}
    described = known.get(channel.name, ())
    return (_high_pass(channel.response), *described) if channel.response else described


@lru_cache(maxsize=256)
def _high_pass(response: Response) -> Transfer:
    corner = 2 * np.pi * response.corner
    poles = np.roots([1, 2 * response.damping * corner, corner**2])
    return Transfer(zeros=roots([0, 0]), poles=roots(poles))
