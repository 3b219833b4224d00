"""A CSNN's weights as baselines and model files hold them."""

from functools import cached_property
from typing import Self

from pydantic import model_validator

from storeywatch.domain.stored import Array, Stored
from storeywatch_models.csnn.neighbours import NeighbourNetwork, Subset
from storeywatch_models.csnn.network import Calculator, Network


class StoredNetwork(Stored):
    state: tuple[Array, ...]
    """The state calculator's linear layer, and then its other layers."""
    output: tuple[Array, ...]
    max_step: float

    @classmethod
    def of(cls, network: Network) -> Self:
        return cls(
            state=network.state.matrices, output=network.output.matrices, max_step=network.max_step
        )

    @cached_property
    def network(self) -> Network:
        state, output = (Calculator(m[0], m[1:]) for m in (self.state, self.output))
        return Network(state, output, self.max_step)

    @model_validator(mode="after")
    def _is_a_network(self) -> Self:
        if not (self.state and self.output and self.network):
            raise ValueError("a calculator has no weights")
        return self


class StoredNeighbours(Stored):
    decays: Array
    frequencies: Array
    """Of the poles: their real parts negated, and their imaginary parts."""
    subsets: tuple[tuple[tuple[int, ...], Array], ...]
    usual_power: Array
    offset_seconds: float
    max_gap: float

    @classmethod
    def of(cls, network: NeighbourNetwork) -> Self:
        return cls(
            decays=-network.poles.real,
            frequencies=network.poles.imag,
            subsets=network.subsets,
            usual_power=network.usual_power,
            offset_seconds=network.offset_seconds,
            max_gap=network.max_gap,
        )

    @cached_property
    def network(self) -> NeighbourNetwork:
        return NeighbourNetwork(
            1j * self.frequencies - self.decays,
            tuple(Subset(*subset) for subset in self.subsets),
            self.usual_power,
            self.offset_seconds,
            self.max_gap,
        )
