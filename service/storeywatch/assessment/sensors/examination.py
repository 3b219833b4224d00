"""The checks that compare the channels of one span, from the plainest evidence to the subtlest."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from storeywatch.assessment.comparison import Comparison
from storeywatch.assessment.lookback import Past
from storeywatch.assessment.modelling import band_for
from storeywatch.assessment.observation import CannotTellError, Observation
from storeywatch.assessment.sensors import shapes
from storeywatch.assessment.sensors.calibration import calibration_faults, participation_faults
from storeywatch.assessment.sensors.reference import SensorReference
from storeywatch.assessment.sensors.spectra import MIN_SECONDS, by_axis, is_shaken
from storeywatch.assessment.sensors.wording import either, noise_fault, skew_faults
from storeywatch.domain.layout import sketch_of
from storeywatch.domain.record import Record
from storeywatch.domain.results import SensorFault
from storeywatch.domain.structure import Channel, Structure
from storeywatch_models.building.fundamentals import find_fundamentals
from storeywatch_models.modal.modes import Mode
from storeywatch_models.sensors import lags, noise, onset
from storeywatch_models.sensors.clocks import modal_delays
from storeywatch_models.sensors.ground import Carried, carried_by_ground
from storeywatch_models.sensors.rigid import LOWEST_FREQUENCY
from storeywatch_models.sensors.spectra import Spectra
from storeywatch_models.sensors.yielding import is_strong, may_be_yielding

_SECOND_MODE = (2.0, 7.0)
"""Times the first frequency: where the second mode in the same direction lies in any building."""
_RIVAL_PEAK = 0.1
"""Share of a mode's peak power. Below the first mode there is no resonance to reach it."""


@dataclass(frozen=True)
class Examination:
    structure: Structure
    reference: SensorReference
    observation: Observation
    record: Record
    """In SI, for its thermometers."""
    past: Past | None = None
    within_yielding: bool = False
    """Whether it is a part of a span in which the building may have yielded."""

    @cached_property
    def comparison(self) -> Comparison | None:
        if (model := self.reference.model) is None:
            return None
        return Comparison(self.structure, model, self.observation, self.record, self.past)

    @cached_property
    def _recent(self) -> Observation:
        """Sound and faulty stretches together would read as a wrong gain, whatever the fault."""
        return self.comparison.recent if self.comparison else self.observation

    @cached_property
    def _modes(self) -> list[Mode]:
        if self.comparison:
            return self.comparison.observed_modes
        return self.observation.modes(*band_for(self.structure))

    @cached_property
    def firsts(self) -> dict[int, float]:
        """Hz: the first mode of each of the model's directions that shows one."""
        if not self._modes and self.observation.driven:  # The ground's channels may be at fault.
            floors = self.observation.without([c.name for c in self._channels if not c.level])
            return replace(self, observation=floors).firsts if floors else {}
        sketch = sketch_of(self.structure, self._channels)
        return {
            d: self._modes[at].frequency for d, at in find_fundamentals(sketch, self._modes).items()
        }

    @property
    def _channels(self) -> tuple[Channel, ...]:
        return self.observation.channels

    @cached_property
    def _misses_first_mode(self) -> bool:
        """As a short record may. What it finds is then a higher mode, a blend or a machine."""
        if self.reference.model:
            lowest = _SECOND_MODE[0] * min(mode.frequency for mode in self.reference.model.modes)
            return all(mode.frequency > lowest for mode in self._modes)
        return not self.observation.driven and any(map(self._resonates_lower, self._axes))

    def _resonates_lower(self, spectra: Spectra) -> bool:
        if (first := self._first(spectra)) is None:
            return False
        ratios = spectra.frequencies / first
        power = np.abs(spectra.tapered[spectra.rows(floors=True)]) ** 2
        lower = (ratios > 1 / _SECOND_MODE[1]) & (ratios < 1 / _SECOND_MODE[0])
        lower &= spectra.frequencies > LOWEST_FREQUENCY
        own = np.abs(ratios - 1) < 0.25
        peaks = [power[:, band].max(axis=1, initial=0) for band in (lower, own)]
        return bool(np.mean(peaks[0] > _RIVAL_PEAK * peaks[1]) > 0.5)

    def _first(self, spectra: Spectra) -> float | None:
        return self.firsts.get(int(spectra.direction == "y"))

    @cached_property
    def _axes(self) -> list[Spectra]:
        return [one for one in by_axis(self._recent) if one.rows(floors=True)]

    @cached_property
    def _carried(self) -> list[Carried | None]:
        return [
            carried_by_ground(spectra, self._first(spectra))
            if is_shaken(spectra, self._recent)
            else None
            for spectra in self._axes
        ]

    @cached_property
    def yielding(self) -> bool:
        trigger = self.structure.monitor.trigger
        pairs = zip(self._axes, self._carried, strict=True)
        return self.within_yielding or any(may_be_yielding(*one, trigger) for one in pairs)

    @property
    def is_plain(self) -> bool:
        """Whether every channel moves in ambient vibration as the baseline has it."""
        comparison = self.comparison
        return bool(comparison and self.observation.ambient and shapes.all_as_expected(comparison))

    def odd_parts(self) -> list["Examination"]:
        """Of those parts in which a fault may have begun or ended."""
        start, span = max(self.observation.spans, key=lambda one: one[1].duration)
        times = onset.odd_parts(span, list(self.firsts.values()))
        spans = [self.observation.between(start + first, start + last) for first, last in times]
        parts = [
            replace(self, observation=one, past=None)
            for one in spans
            if one and one.duration >= MIN_SECONDS
        ]
        yielding = any(one.yielding for one in (self, *parts))
        # A part that is too short for the first modes would take a higher one for them.
        return [
            replace(part, within_yielding=yielding)
            for part in parts
            if all(
                own < _SECOND_MODE[0] * self.firsts.get(d, own) for d, own in part.firsts.items()
            )
        ]

    def run(self) -> tuple[list[SensorFault], "Examination | None"]:
        """The faults, and the examination of the channels that are left.

        Each check sees only the channels that those before it have not named.
        """
        found = self._unrelated() or self._out_of_step() or self._out_of_proportion()
        if not found:
            return [], self
        rest = self.observation.without({fault.channel for fault in found})
        more, last = replace(self, observation=rest).run() if rest else ([], None)
        return found + more, last

    def _unrelated(self) -> list[SensorFault]:
        """Channels that show noise, or the motion of another time."""
        trigger, faults = self.structure.monitor.trigger, []
        if self.is_plain:
            return []
        for spectra, carried in zip(self._axes, self._carried, strict=True):
            first = self._first(spectra)
            found = skew_faults(lags.long_delays(spectra, first)) if first else []
            found = either(found) if len(spectra.names) == 2 else found
            if not found:
                noisy = noise.noisy_floors(spectra, first, trigger) or noise.noisy_ground(spectra)
                found = [noise_fault(name) for name in noisy]
            doubted = (
                not (found or carried) and 0 in spectra.levels and is_shaken(spectra, self._recent)
            )
            if doubted and (floors := carried_by_ground(spectra.floors(), first)):
                edge = floors.fit.edge
                found = skew_faults(lags.ground_delays(spectra, edge, self.yielding))
                found = found or [noise_fault(n) for n in noise.incoherent_ground(spectra, edge)]
            faults += found
        return faults

    @cached_property
    def _calibration(self) -> tuple[list[SensorFault], set[str]]:
        """The faults that slow ground motion shows, and the channels whose gain it shows right."""
        known = self.reference.calibrations
        found = [calibration_faults(one, known, self.yielding) for one in self._carried if one]
        faults = [fault for own, _ in found for fault in own if not self._is_hysteresis(fault)]
        return faults, {name for _, right in found for name in right}

    def _out_of_step(self) -> list[SensorFault]:
        if calibrated := [fault for fault in self._calibration[0] if fault.kind == "skew"]:
            return calibrated
        if self.yielding or self._calibration[0] or self._misses_first_mode:
            return []
        return self._out_of_phase

    @cached_property
    def _out_of_phase(self) -> list[SensorFault]:
        channels, faults = self._channels, []
        levels = np.array([channel.level for channel in channels], dtype=np.int64)
        directions = np.array([channel.direction for channel in channels])
        for rivals in modal_delays(levels, directions, self._modes):
            faults += either(skew_faults({channels[row].name: s for row, s in rivals.items()}))
        return faults

    def _is_hysteresis(self, fault: SensorFault) -> bool:
        """A storey that slips delays slow motion too, but only a clock also turns every mode."""
        channel = self.structure.channel(fault.channel)
        return fault.kind == "skew" and any(
            is_strong(spectra)
            and len(spectra.rows(floors=True)) > 1
            and len(self._modes) > 1
            and all(one.channel != fault.channel for one in self._out_of_phase)
            for spectra in self._axes
            if channel.level and fault.channel in spectra.names
        )

    def _out_of_proportion(self) -> list[SensorFault]:
        faults, right = self._calibration
        if not faults or any(fault.kind == "gain" for fault in faults):
            by_shape = self._shape_faults(right)
            # Two sensors that changed places each bring their own gain along. With no healthy
            # shapes to go by, one wrong gain passes for a swap too.
            swapped = {fault.channel for fault in by_shape if fault.kind == "swapped"}
            named = {fault.channel for fault in faults}
            if not named or (named <= swapped if self.comparison else named == swapped):
                faults = [self._relabelled(fault) for fault in by_shape]
        for spectra in () if faults else self._axes:
            strong = np.ptp(spectra.values[0]) > 2 * self.structure.monitor.trigger
            if strong and (first := self._first(spectra)):
                storeys = len(self.structure.storeys)
                faults = faults + participation_faults(spectra, first, storeys, self.yielding)
        return faults

    def _shape_faults(self, right: set[str]) -> list[SensorFault]:
        observation = self.observation
        if self.comparison is None:
            if self._misses_first_mode:
                return []
            return shapes.faults_of_unknown_building(
                self.structure, observation.channels, self._modes, observation.driven, right
            )
        with suppress(CannotTellError):
            return shapes.faults_against_baseline(self.comparison, right, self.yielding)
        return []

    def _relabelled(self, fault: SensorFault) -> SensorFault:
        for spectra in self._axes:
            if fault.kind != "swapped" and fault.channel in spectra.names:
                if noise.is_noise(spectra, fault.channel):
                    return noise_fault(fault.channel)
                return fault if self.comparison else shapes.as_misplaced(fault, spectra)
        return fault
