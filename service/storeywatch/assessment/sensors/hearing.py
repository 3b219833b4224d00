"""The checks that compare the channels of one span, from the plainest evidence to the subtlest."""

from dataclasses import replace

import numpy as np

from storeywatch.assessment.sensors.calibration import (
    GROSS,
    SURE,
    calibration_faults,
    carried_by_ground,
)
from storeywatch.assessment.sensors.clocks import skew_faults
from storeywatch.assessment.sensors.lags import displaced_floors, displaced_ground
from storeywatch.assessment.sensors.motion import Motion
from storeywatch.assessment.sensors.noise import as_noise, deaf_floors, deaf_ground, ground_sits_out
from storeywatch.assessment.sensors.participation import participation_faults
from storeywatch.assessment.sensors.reference import SensorReference, expected_modes
from storeywatch.assessment.sensors.resonances import (
    SURELY_A_MODE,
    find_resonances,
    lowest_mode,
    twists,
)
from storeywatch.assessment.sensors.shapes import misplaced_faults, real_peaks, shape_faults
from storeywatch.assessment.sensors.yielding import may_be_yielding, still_strong
from storeywatch.domain.results import SensorFault
from storeywatch.domain.structure import Structure


class Hearing:
    """Each check sees only the channels that those before it have not named."""

    def __init__(
        self,
        structure: Structure,
        reference: SensorReference,
        motion: Motion,
        whole: "Hearing | None" = None,
    ) -> None:
        """`whole` has been run on the span that `motion` is a part of, and saw more of it."""
        still = np.ptp(motion.values, axis=1) == 0
        self._structure, self._reference = structure, reference
        self._motion = motion.without(np.array(motion.names)[still].tolist())
        self._resonances = find_resonances(self._motion)
        self._faults: list[SensorFault] = []
        self._span = motion
        self._yielding: bool = bool(whole and whole._yielding and still_strong(motion, whole._span))
        self._twisting: bool = bool(whole and whole._twisting) or twists(
            self._motion, self._resonances
        )

    def run(self) -> list[SensorFault]:
        trigger = self._structure.monitor.trigger
        self._name(deaf_floors(self._motion, self._resonances, trigger))
        self._name(ground_sits_out(self._motion))
        right = self._calibrate()
        if not self._yielding:
            self._name(skew_faults(self._motion, self._resonances))
        self._name(self._shape_faults(right))
        motion, first = self._motion, lowest_mode(self._resonances)
        if first and first.prominence > SURELY_A_MODE and np.ptp(motion.values[0]) > 2 * trigger:
            storeys = len(self._structure.storeys)
            self._name(participation_faults(motion, first, storeys, self._yielding))
        return self._faults

    def _name(self, faults: list[SensorFault]) -> bool:
        if faults:
            self._faults += faults
            self._motion = self._motion.without([fault.channel for fault in faults])
            self._resonances = find_resonances(self._motion)
        return bool(faults)

    def _calibrate(self) -> set[str]:
        """Returns the channels whose gain is shown to be right."""
        motion, first = self._motion, lowest_mode(self._resonances)
        carried = carried_by_ground(motion, first)
        yielding = may_be_yielding(motion, carried, self._structure.monitor.trigger)
        unmeasured = carried and carried.fit.log_gain.errors.max() > 3 * SURE
        if first and (yielding or unmeasured) and self._name(displaced_floors(motion, first)):
            return self._calibrate()
        if not carried and 0 in motion.levels:
            carried = carried_by_ground(motion.floors(), first)
            if carried and (
                self._name(displaced_ground(motion, carried.fit.edge, yielding))
                or self._name(deaf_ground(motion, carried.fit.edge))
            ):
                return self._calibrate()
        self._yielding |= yielding
        if not carried:
            return set()
        faults, right = calibration_faults(carried, self._reference.calibrations, self._yielding)
        if any(fault.kind == "gain" for fault in faults):
            # Two sensors that changed places each bring their own gain along.
            swaps = [fault for fault in self._shape_faults(set()) if fault.kind == "swapped"]
            swapped = {swap.channel for swap in swaps}
            if {fault.channel for fault in faults} <= swapped <= set(motion.floors().names):
                faults = swaps
        self._name(faults)
        return right

    def _shape_faults(self, right: set[str]) -> list[SensorFault]:
        motion, first = self._motion, lowest_mode(self._resonances)
        if first is None or max(peak.prominence for peak in self._resonances) < SURELY_A_MODE:
            return []
        known = self._reference.directions.get(motion.channels[0].direction or "x")
        # Two floors of an unknown building may move in any proportion.
        if np.count_nonzero(motion.levels) < (2 if known else 3):
            return []
        faults = []
        if (known and known.source == "records") or not self._twisting:
            modes = expected_modes(self._structure, motion.channels, known)
            if self._yielding:
                modes = replace(modes, trust=replace(modes.trust, gain=GROSS, apart=2))
            peaks = real_peaks(self._resonances)
            faults = shape_faults(motion.names, modes, peaks, first.frequency, right)
        if any(fault.kind == "swapped" for fault in faults):
            return faults
        faults = [as_noise(fault, motion, self._resonances) for fault in faults]
        return misplaced_faults(motion, first) or faults
