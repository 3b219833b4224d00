"""The PNODE in torch. It is the definition, against which the closed forms are tested."""

import numpy as np
import torch
from torch import Tensor, nn

from storeywatch_models.building.expectation import Expectation
from storeywatch_models.pnode.networks import BIAS, Layer, Networks


def layer_force(neurons: Tensor, inputs: Tensor) -> Tensor:
    """(...,), of a tanh layer, (..., neuron, 4), for its `inputs`, (..., 2)."""
    hidden, bias, output = neurons.split([BIAS, 1, 1], dim=-1)
    excited = (hidden * inputs[..., None, :]).sum(dim=-1, keepdim=True)
    forces: Tensor = output * (torch.tanh(excited + bias) - torch.tanh(bias))
    return forces.sum(dim=(-2, -1))


class StoreyNetwork(nn.Module):
    """One storey in one direction.

    `linear`, (line, kind), has a path for each spring of each line of columns: the logarithm of
    its stiffness over the healthy one. `forward` gives the force that the tanh layer adds, N.
    """

    def __init__(self, linear: Tensor, layer: Layer | None) -> None:
        super().__init__()
        self.linear = nn.Parameter(linear)
        self.neurons = nn.Parameter(torch.tensor(layer.neurons if layer else np.zeros((0, 4))))
        self.bypass = nn.Parameter(torch.tensor(layer.bypass if layer else np.zeros(2)))

    def forward(self, inputs: Tensor) -> Tensor:
        """`inputs` is (..., 2): the drift in m, and its rate in m/s."""
        return layer_force(self.neurons, inputs) + inputs @ self.bypass


class Pnode(nn.Module):
    """M x'' + C0 x' + K x + Bᵀ r = −M 1 a_ground, with K from the linear paths and r_i = NN_i.

    x is the motion against the ground: every floor along each direction, and then, if the floors
    twist, the twist of the foundation and of every floor.
    """

    def __init__(self, prior: Expectation, networks: Networks) -> None:
        super().__init__()
        healthy = prior.dynamics.building
        geometry, weights = healthy.geometry, networks.linear[healthy.places.springs]
        self.springs, self.motion_map = map(torch.tensor, (healthy.springs, healthy.motion_map))
        self.by_motion, self.by_rotation = map(torch.tensor, geometry.strains)
        self.soil = nn.Parameter(torch.tensor(weights[:, :, :1]))
        self.storeys = nn.ModuleList(
            StoreyNetwork(
                torch.tensor(weights[geometry.lines[:, 0] == direction, :, storey]),
                networks.layers.get((direction, storey)),
            )
            for direction in geometry.directions
            for storey in range(1, geometry.storeys + 1)
        )
        state = prior.after(networks.linear, fixed_base=True).dynamics
        free = np.ones(state.inertia.shape, dtype=bool)
        free[: len(geometry.directions), 0] = False
        self.free, self.mass = torch.tensor(free.ravel()), torch.tensor(state.inertia[free])
        along = np.eye(len(free), len(geometry.directions))[:, None] * free[:, :, None]
        self.carried = torch.tensor(along[free])
        floors = np.eye(free.size).reshape(*free.shape, -1)[: len(geometry.directions)]
        self.drift = torch.tensor(np.diff(floors, axis=1).reshape(len(self.storeys), -1))[
            :, self.free
        ]
        ratios = np.interp(state.frequencies, prior.frequencies, [m.damping for m in prior.modes])
        momenta = state.inertia[free][:, None] * state.vectors[free]
        self.damping = torch.tensor(momenta * (4 * np.pi * ratios * state.frequencies) @ momenta.T)

    def stiffness(self) -> Tensor:
        """K, N/m. Joints and tilts carry no inertia, so they are condensed out."""
        paths = torch.stack([network.get_parameter("linear") for network in self.storeys])
        paths = paths.unflatten(0, (self.carried.shape[1], -1)).permute(0, 2, 3, 1).flatten(0, 1)
        springs = (self.springs * torch.cat([self.soil, paths], dim=2).exp()).flatten(1)
        moments = self.by_rotation.T * springs[:, None]
        rotations = torch.linalg.solve(moments @ self.by_rotation, moments @ self.by_motion)
        strains = self.by_motion - self.by_rotation @ rotations
        lines = strains.mT @ (springs[:, :, None] * strains)
        whole, count = (self.motion_map.mT @ lines @ self.motion_map).sum(dim=0), len(self.free)
        tilts = torch.linalg.solve(whole[count:, count:], whole[count:, :count])
        condensed: Tensor = whole[:count, :count] - whole[:count, count:] @ tilts
        return condensed[self.free][:, self.free]

    def gained(self, x: Tensor, v: Tensor) -> Tensor:
        """r, N, for each direction and storey, at displacements `x` and velocities `v`."""
        inputs = torch.stack([self.drift @ x, self.drift @ v], dim=1)
        return torch.stack([net(own) for net, own in zip(self.storeys, inputs, strict=True)])

    def forward(self, state: Tensor, ground: Tensor, step: float) -> Tensor:
        """The states, [x; x'], every `step` s from `state` on, by RK4.

        `ground`, m/s², is sampled every half step: (2·time − 1,), or (2·time − 1, direction).
        """
        stiffness, pushes = self.stiffness(), ground.reshape(len(ground), -1) @ self.carried.T

        def slope(state: Tensor, push: Tensor) -> Tensor:
            x, v = state.chunk(2)
            force = stiffness @ x + self.damping @ v + self.drift.T @ self.gained(x, v)
            return torch.cat([v, -force / self.mass - push])

        states = [state]
        for start, middle, end in zip(pushes[:-1:2], pushes[1::2], pushes[2::2], strict=True):
            k1 = slope(state, start)
            k2 = slope(state + step / 2 * k1, middle)
            k3 = slope(state + step / 2 * k2, middle)
            k4 = slope(state + step * k3, end)
            state = state + step / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
            states.append(state)
        return torch.stack(states)
