"""A storey's network with a state: z' = NN(z, d, d'), where z is its restoring force.

The network gives the tangent stiffness, so z' = NN · d' and the law does not depend on the rate.
Besides z, the state holds the furthest drifts so far, which is how a storey degrades and pinches.
Drift and force are scaled so that each peaks near one.
"""

import torch
from torch import Tensor, nn

WIDTHS = (10, 6)
"""Of the hidden layers. One layer needs many more neurons for the corners of a loop."""
_SHARPEST = 0.005
"""Of the peak force. A change of sign within this is blurred by noise."""
_CORNER = 0.02
"""Of the peak drift: how precisely an earlier peak is known."""


class StoreyLaw(nn.Module):
    def __init__(self, stiffness: float) -> None:
        """A linear storey of that stiffness, with its hidden layers silent."""
        super().__init__()
        self.stiffness = nn.Parameter(torch.tensor(stiffness, dtype=torch.float64))
        first, second = WIDTHS
        self.layers = nn.Sequential(
            nn.Linear(7, first), nn.Tanh(), nn.Linear(first, second), nn.Tanh()
        ).double()
        self.output = nn.Parameter(torch.zeros(second, dtype=torch.float64))
        generator = torch.Generator().manual_seed(0)  # the same record gives the same result
        for name, weights in self.layers.named_parameters():
            nn.init.normal_(weights, std=0.6 if name.startswith("0") else 0.4, generator=generator)

    def forward(self, force: Tensor, drift: Tensor, step: Tensor, extremes: Tensor) -> Tensor:
        """The change of `force` while `drift` moves by `step`; both are taken in mid-step.

        `extremes`, (..., 2), are the least and greatest drift before the step. The inputs are
        mirrored along the motion, so that both directions teach the same law.
        """
        sign = torch.where(step < 0, -1.0, 1.0)
        least, greatest = extremes.unbind(-1)
        ahead = torch.where(step < 0, -least, greatest)
        behind = torch.where(step < 0, greatest, -least)
        force, drift = sign * force, sign * drift
        # Every law has corners where the force changes sign and where the drift passes its peak.
        loading = torch.tanh(2 * force / (self.stiffness * step.abs() + _SHARPEST))
        beyond = torch.tanh((drift - ahead) / _CORNER + 1)
        secant = (1 - force) / (1 + self.stiffness * (ahead - drift).clamp(min=0))
        inputs = torch.stack([force, drift, ahead, behind, loading, beyond, secant], -1)
        return self.stiffness * (1 + self.layers(inputs) @ self.output) * step

    def roll_out(self, force: Tensor, drifts: Tensor, extremes: Tensor) -> Tensor:
        """Forces, (segment, time), along `drifts`, (segment, time), by the midpoint rule.

        Each segment starts from its `force`, (segment,). `extremes` is (segment, time, 2).
        """
        forces = [force]
        for now in range(drifts.shape[1] - 1):
            drift, step = drifts[:, now : now + 2].mean(1), drifts[:, now + 1] - drifts[:, now]
            halfway = force + self(force, drift - step / 2, step, extremes[:, now]) / 2
            force = force + self(halfway, drift, step, extremes[:, now])
            forces.append(force)
        return torch.stack(forces, 1)
