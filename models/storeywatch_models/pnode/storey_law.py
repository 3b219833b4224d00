"""A storey's network with a state: z' = NN(z, d, d'), where z is its restoring force.

The network gives the tangent stiffness, so z' = NN · d' and the law does not depend on the rate.
Besides z, the state holds the furthest drifts so far, which is how a storey degrades and pinches.
Drift and force are scaled so that each peaks near one.
"""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from storeywatch_models.signals.arrays import FloatArray

_WIDTHS = (7, 10, 6)
"""The inputs, then two hidden layers. One layer needs many more neurons for a loop's corners."""
_SIZES = [(inputs + 1) * outputs for inputs, outputs in pairwise(_WIDTHS)]
_SHARPEST = 0.005
"""Noise blurs a change of sign within this share of the peak force."""
_CORNER = 0.02
"""An earlier peak is known to this share of the peak drift."""


def linear_weights(stiffness: float) -> FloatArray:
    """(weight,), of a linear storey: its stiffness, then hidden layers whose outputs are zero."""
    rng = np.random.default_rng(0)  # the same record gives the same result
    layers = [rng.normal(0, spread, size) for spread, size in zip((0.6, 0.4), _SIZES, strict=True)]
    return np.concatenate([[stiffness], *layers, np.zeros(_WIDTHS[-1])])


def force_change(
    weights: Tensor, force: Tensor, drift: Tensor, step: Tensor, extremes: Tensor
) -> Tensor:
    """The change of `force` while `drift` moves by `step`; all are (...,), taken in mid-step.

    `weights` is (weight,) or (..., weight). `extremes`, (..., 2), are the least and greatest drift
    before the step. The inputs are mirrored along the motion, so both directions teach one law.
    """
    stiffness, *layers, output = weights.split([1, *_SIZES, _WIDTHS[-1]], dim=-1)
    stiffness, sign = stiffness[..., 0], torch.where(step < 0, -1.0, 1.0)
    least, greatest = extremes.unbind(-1)
    ahead = torch.where(step < 0, -least, greatest)
    behind = torch.where(step < 0, greatest, -least)
    force, drift = sign * force, sign * drift
    # Every law has corners where the force changes sign and where the drift passes its peak.
    loading = torch.tanh(2 * force / (stiffness * step.abs() + _SHARPEST))
    beyond = torch.tanh((drift - ahead) / _CORNER + 1)
    secant = (1 - force) / (1 + stiffness * (ahead - drift).clamp(min=0))
    signals = torch.stack([force, drift, ahead, behind, loading, beyond, secant], -1)
    for layer, width in zip(layers, _WIDTHS[1:], strict=True):
        matrix, bias = layer.unflatten(-1, (-1, width)).split(signals.shape[-1], dim=-2)
        signals = torch.tanh(signals[..., None, :] @ matrix + bias)[..., 0, :]
    tangent: Tensor = stiffness * (1 + (signals * output).sum(dim=-1))
    return tangent * step
