"""The PNODE in torch: the definition, which gives training the derivatives of the tanh layers."""

import torch
from torch import Tensor, nn

from storeywatch_models.building.prior import Prior, drift_matrix
from storeywatch_models.pnode.family import shear_matrix
from storeywatch_models.pnode.networks import BIAS, OUTPUT, Networks
from storeywatch_models.signals.arrays import FloatArray


def layer_force(layer: Tensor, inputs: Tensor) -> Tensor:
    """(...,), N, of a tanh layer, (..., neuron, 5), for its `inputs`, (..., input)."""
    hidden, bias, output = layer.split([BIAS, 1, 1], dim=-1)
    excited = (hidden * inputs[..., None, :]).sum(dim=-1, keepdim=True)
    forces: Tensor = output * (torch.tanh(excited + bias) - torch.tanh(bias))
    return forces.sum(dim=(-2, -1))


def layer_derivatives(neurons: FloatArray, inputs: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Of each storey's `layer_force`, by its `inputs`, (..., storey, input), and by its weights.

    `neurons` is (storey, neuron, 5), and the second result (..., storey, neuron × 5). Each moment
    has its own view of the weights, so one backward pass gives the derivatives of all.
    """
    given = torch.tensor(inputs, requires_grad=True)
    layers = torch.tensor(neurons, requires_grad=True).expand(*inputs.shape[:-1], -1, -1)
    by_inputs, by_weights = torch.autograd.grad(layer_force(layers, given).sum(), [given, layers])
    return by_inputs.numpy(), by_weights.flatten(-2).contiguous().numpy()


class StoreyNetwork(nn.Module):
    """The force that one storey has gained, in N, from its drift, drift rate and healthy shear."""

    def __init__(self, linear: Tensor, neurons: Tensor) -> None:
        super().__init__()
        self.linear = nn.Parameter(linear)
        self.hidden = nn.Parameter(neurons[:, :BIAS].clone())
        self.bias = nn.Parameter(neurons[:, BIAS].clone())
        self.output = nn.Parameter(neurons[:, OUTPUT].clone())

    def forward(self, inputs: Tensor) -> Tensor:
        layer = torch.column_stack([self.hidden, self.bias, self.output])
        return self.linear @ inputs + layer_force(layer, inputs)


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
