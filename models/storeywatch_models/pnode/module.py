"""The PNODE in torch: the readable definition, against which the fast solvers are tested."""

import torch
from torch import Tensor, nn

from storeywatch_models.building.prior import Prior, drift_matrix
from storeywatch_models.pnode.family import shear_matrix
from storeywatch_models.pnode.networks import BIAS, OUTPUT, Networks


class StoreyNetwork(nn.Module):
    """The force that one storey has gained, in N, from its drift, drift rate and healthy shear."""

    def __init__(self, linear: Tensor, neurons: Tensor) -> None:
        super().__init__()
        self.linear = nn.Parameter(linear)
        self.hidden = nn.Parameter(neurons[:, :BIAS].clone())
        self.bias = nn.Parameter(neurons[:, BIAS].clone())
        self.output = nn.Parameter(neurons[:, OUTPUT].clone())

    def forward(self, inputs: Tensor) -> Tensor:
        activations = torch.tanh(self.hidden @ inputs + self.bias) - torch.tanh(self.bias)
        return self.linear @ inputs + self.output @ activations


class Pnode(nn.Module):
    """M x'' + C0 x' + K0 x + Bᵀ r = −M 1 a_ground, with r_i = NN_i(d_i, d_i', V_i)."""

    def __init__(self, prior: Prior, networks: Networks) -> None:
        super().__init__()
        self.mass = torch.tensor(prior.mass)
        self.stiffness = torch.tensor(prior.stiffness)
        self.damping = torch.tensor(prior.damping)
        self.drift = torch.tensor(drift_matrix(len(prior.mass)))
        self.shear = torch.tensor(shear_matrix(prior.stiffness).copy())
        self.storeys = nn.ModuleList(
            StoreyNetwork(torch.tensor(linear), torch.tensor(neurons))
            for linear, neurons in zip(networks.linear, networks.neurons, strict=True)
        )

    def gained(self, x: Tensor, v: Tensor) -> Tensor:
        """r, (storey,), N, at displacements `x` and velocities `v`, both (floor,)."""
        inputs = torch.stack([self.drift @ x, self.drift @ v, self.shear @ x], dim=1)
        return torch.stack([net(own) for net, own in zip(self.storeys, inputs, strict=True)])

    def slope(self, state: Tensor, ground: Tensor) -> Tensor:
        """The time derivative of `state`, [x; x'], under a ground acceleration in m/s²."""
        x, v = state.chunk(2)
        force = self.stiffness @ x + self.damping @ v + self.drift.T @ self.gained(x, v)
        return torch.cat([v, -force / self.mass - ground])

    def forward(self, state: Tensor, ground: Tensor, step: float) -> Tensor:
        """The states, (time, 2·floor), every `step` s from `state` on, by RK4.

        `ground` is (2·time − 1,), m/s²: it is sampled every half step.
        """
        states = [state]
        for start, middle, end in zip(ground[:-1:2], ground[1::2], ground[2::2], strict=True):
            k1 = self.slope(state, start)
            k2 = self.slope(state + step / 2 * k1, middle)
            k3 = self.slope(state + step / 2 * k2, middle)
            k4 = self.slope(state + step * k3, end)
            state = state + step / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
            states.append(state)
        return torch.stack(states)
