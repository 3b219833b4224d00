"""The CSNN in torch, as Li et al. (2024) define it: the reference for the compiled kernel.

Importing this imports torch, which nothing else in the package does.
"""

import math
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from storeywatch_models.csnn.kernel import STEP_SLACK
from storeywatch_models.csnn.network import Calculator, Network


class TorchCalculator(nn.Module):
    """A linear layer beside tanh layers, with no biases (Figs. 3 and 4)."""

    def __init__(self, sources: int, neurons: Sequence[int], results: int) -> None:
        super().__init__()
        self.linear = nn.Linear(sources, results, bias=False, dtype=torch.float64)
        layers: list[nn.Module] = []
        for source, target in pairwise([sources, *neurons, results] if neurons else []):
            layers += [nn.Linear(source, target, bias=False, dtype=torch.float64), nn.Tanh()]
        self.nonlinear = nn.Sequential(*layers[:-1])

    def forward(self, x: Tensor, u: Tensor) -> Tensor:
        z = torch.cat([x, u], dim=-1)
        result: Tensor = self.linear(z)
        return result + self.nonlinear(z) if len(self.nonlinear) else result

    def exported(self) -> Calculator:
        linear, *layers = (weight.detach().double().numpy().copy() for weight in self.parameters())
        return Calculator(linear, tuple(layers))


class TorchCSNN(nn.Module):
    """x' = state(x, u) and y = output(x, u), from x(0) = 0 (Eqs. 1 and 4)."""

    def __init__(
        self,
        inputs: int,
        states: int,
        state_neurons: Sequence[int] = (),
        output_neurons: Sequence[int] = (),
        max_step: float = 1e30,
    ) -> None:
        super().__init__()
        self.state = TorchCalculator(states + inputs, state_neurons, states)
        self.output = TorchCalculator(states + inputs, output_neurons, 1)
        self.states, self.max_step = states, max_step

    @classmethod
    def of(cls, network: Network) -> "TorchCSNN":
        state, output = network.state, network.output
        module = cls(
            network.inputs, network.states, state.neurons, output.neurons, network.max_step
        )
        matrices = (*state.matrices, *output.matrices)
        for weight, matrix in zip(module.parameters(), matrices, strict=True):
            weight.data = torch.tensor(matrix)
        return module

    def exported(self) -> Network:
        """The same weights, for the compiled kernel."""
        return Network(self.state.exported(), self.output.exported(), self.max_step)

    def step(self, x: Tensor, before: Tensor, after: Tensor, interval: float) -> Tensor:
        """One RK4 step of x, (..., state), between two inputs, (..., input) (Algorithm 1)."""
        middle = (before + after) / 2
        k1 = self.state(x, before)
        k2 = self.state(x + k1 * (interval / 2), middle)
        k3 = self.state(x + k2 * (interval / 2), middle)
        k4 = self.state(x + k3 * interval, after)
        moved: Tensor = x + (k1 + 2 * k2 + 2 * k3 + k4) * (interval / 6)
        return moved

    def forward(self, time: Tensor, inputs: Tensor) -> Tensor:
        """The output, (sample, ...), for `inputs`, (sample, ..., input), at `time`, (sample,)."""
        x = inputs.new_zeros((*inputs.shape[1:-1], self.states))
        outputs = [self.output(x, inputs[0])]
        for interval, (before, after) in zip(time.diff().tolist(), pairwise(inputs), strict=True):
            steps = max(1, math.ceil(interval / self.max_step - STEP_SLACK))
            between = [torch.lerp(before, after, number / steps) for number in range(1, steps)]
            for start, end in pairwise([before, *between, after]):
                x = self.step(x, start, end, interval / steps)
            outputs.append(self.output(x, after))
        return torch.stack(outputs).squeeze(-1)
