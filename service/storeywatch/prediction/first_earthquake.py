"""What the building model gives a channel's CSNNs for shaking that commissioning did not see.

It gives the driven network, and harmless earthquakes on buildings that differ from the model as
much as the real one may. Those set the residual's tolerance, and show the neighbour network how
the floors follow the ground.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import integrate, ndimage

from storeywatch.domain.record import Record
from storeywatch.domain.structure import Channel, Structure
from storeywatch_models.building.base_response import BaseResponse
from storeywatch_models.building.expectation import Expectation
from storeywatch_models.building.plausible_responses import plausible_responses
from storeywatch_models.building.sketch import Sketch
from storeywatch_models.csnn.model import MAX_INPUTS
from storeywatch_models.csnn.modes import modes_of
from storeywatch_models.csnn.network import Network
from storeywatch_models.signals.arrays import FloatArray
from storeywatch_models.simulation.linear import synthetic_earthquake

DERIVATIVES = {"displacement": 0, "velocity": 1, "acceleration": 2}

_NEGLIGIBLE = 0.01
"""Of a channel's largest modal contribution. A smaller mode is not worth its two states."""
_CROSSWISE = 0.05
"""The same for a ground sensor of the other direction: a third of the least tolerance."""
_PARALLEL = 0.1
"""rad. Ground sensors whose axes differ by less show only one direction."""
_EARTHQUAKES = 8
_SECONDS, _QUIET_SECONDS = 40.0, 5.0
_RATES = (20.0, 200.0)
"""Hz, the least and the most: between them lies all that an earthquake excites."""
_PEAK = 10.0
"""Times the event trigger: 0.1 g by default. The response is in proportion to it."""
_DAMPING_FACTORS = (1.0, 2.0)
"""All damping lies between these times the measured, since it rises with amplitude."""
_SOFTENING, _RISE_SECONDS = 0.1, 4.0
"""Share of all stiffness that harmless shaking takes at its strongest, and the time over which
the ground's RMS brings that about. It takes hours to return."""
_NOISE = 0.02
"""Of each channel's RMS, as from clocks that are slightly off."""


@dataclass(frozen=True)
class BuildingModel:
    """The healthy building model, and the channels that are its sensors."""

    channels: Sequence[Channel]
    sketch: Sketch
    expectation: Expectation

    @cached_property
    def _response(self) -> BaseResponse:
        return BaseResponse.of(self.expectation)

    def network(
        self, channel: Channel, inputs: Sequence[str], rate: float
    ) -> tuple[tuple[str, ...], Network] | None:
        """The channel's network from the ground sensors, and their names; None if there is none.

        The ground sensors of the other direction join `inputs` if the building twists enough.
        """
        rows = {other.name: row for row, other in enumerate(self.channels)}
        ground = [c for c in self.channels if not c.level and not c.relative]
        own = [c for c in ground if c.name in inputs and c.direction == channel.direction]
        if channel.name not in rows or not own:
            return None
        quantity = max((c.quantity for c in own), key=DERIVATIVES.__getitem__)
        ground = [c for c in ground if c.quantity == quantity]
        ground = [c for c in ground if channel.inputs is None or c.name in inputs][:MAX_INPUTS]
        response, row = self._response, rows[channel.name]

        def base_from(sources: Sequence[Channel]) -> FloatArray:
            """(direction, source): the foundation's sway from them, by least squares."""
            axes = response.rigid[[rows[source.name] for source in sources]]
            return np.asarray(np.linalg.pinv(axes, rtol=_PARALLEL), float)

        sizes = np.abs(response.contributions[row] @ base_from(ground)).max(axis=0)
        crosswise = np.array([c.direction != channel.direction for c in ground])
        if sizes[crosswise].max(initial=0) < _CROSSWISE * sizes.max():
            ground = [c for c in ground if c.direction == channel.direction]
        if not ground:
            return None
        to_base = base_from(ground)
        sizes = np.abs(response.contributions[row] @ to_base).max(axis=1)
        kept = sizes >= _NEGLIGIBLE * sizes.max()
        modes = modes_of(
            response.poles[kept],
            2 * response.residues[row, kept] @ to_base,
            response.rigid[row] @ to_base,
            DERIVATIVES[channel.quantity] - DERIVATIVES[quantity] + 2,
            rate / 2,
        )
        return (tuple(c.name for c in ground), modes.network()) if modes else None

    def earthquakes(self, structure: Structure, rate: float) -> list[Record]:
        """Records in SI of harmless shaking, at about `rate` Hz; always the same ones."""
        rng, rate = np.random.default_rng(0), float(np.clip(rate, *_RATES))
        band, peak = structure.monitor.environmental_band, _PEAK * structure.monitor.trigger
        geometry, records = self.expectation.dynamics.building.geometry, []
        buildings = plausible_responses(self.sketch, self.expectation, _EARTHQUAKES, rng)
        for weather, drawn in zip(np.linspace(-band, band, _EARTHQUAKES), buildings, strict=True):
            building = replace(drawn, damping=drawn.damping * rng.uniform(*_DAMPING_FACTORS))
            sways = [synthetic_earthquake(rate, _SECONDS, peak, rng) for _ in geometry.directions]
            base = np.pad(sways, ((0, 0), (round(_QUIET_SECONDS * rate), 0)))
            velocity = integrate.cumulative_trapezoid(base, dx=1 / rate, initial=0)
            displacement = integrate.cumulative_trapezoid(velocity, dx=1 / rate, initial=0)
            power = ndimage.uniform_filter1d(np.sum(base**2, axis=0), round(_RISE_SECONDS * rate))
            softening = _SOFTENING * np.sqrt(np.maximum.accumulate(power) / (power.max() or 1.0))
            motion = building.shaken(base, rate, (1 + weather * (1 - band)) * (1 - softening))
            motion += building.rigid @ [displacement, velocity, base]
            columns = {}
            for row, channel in enumerate(self.channels):
                values = motion[DERIVATIVES[channel.quantity], row]
                columns[channel.name] = values + rng.normal(0, _NOISE * values.std(), len(values))
            records.append(Record.from_columns(np.arange(base.shape[1]) / rate, columns))
        return records
