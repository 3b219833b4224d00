"""The drift ratio at which a storey should be inspected.

The defaults are the median drifts for slight damage in Hazus 5.1, as NHERI SimCenter's Damage and
Loss Model Library gives them. They are medians of a population: an engineer's own limit is better.
"""

from collections.abc import Sequence

from storeywatch.domain.structure import BuildingType, Structure

_SLIGHT_DAMAGE: dict[BuildingType, tuple[float, float]] = {
    # Built to any seismic code, and before there was one.
    "wood": (0.004, 0.0032),
    "steel_moment_frame": (0.006, 0.0048),
    "braced_steel": (0.005, 0.004),
    "concrete_frame": (0.005, 0.004),
    "concrete_wall": (0.004, 0.0032),
    "infill": (0.003, 0.0024),
    "unreinforced_masonry": (0.003, 0.0024),
}
_ASSUMED_TYPE: BuildingType = "concrete_frame"
"""In the middle of the table. With no limit at all, a storey that yields would go unreported."""


def drift_limit(structure: Structure, storeys: Sequence[int]) -> float:
    """The lowest limit among `storeys`, numbered from 1."""
    default = structure.drift_limit or _hazus(structure)
    return min(structure.storeys[number - 1].drift_limit or default for number in storeys)


def origin_of_limits(structure: Structure) -> str:
    """Whose limits they are, as a sentence."""
    own = [bool(storey.drift_limit or structure.drift_limit) for storey in structure.storeys]
    if all(own):
        return "The drift limits are those given for this structure."
    subject = "For storeys without their own, the drift limit" if any(own) else "The drift limit"
    kind = (structure.building_type or _ASSUMED_TYPE).replace("_", " ")
    origin = f"{subject} of {_hazus(structure):.2%} is the HAZUS median for slight damage ({kind})"
    if structure.building_type:
        return f"{origin}."
    return f"{origin}, assumed because the structure has no building_type or drift_limit."


def _hazus(structure: Structure) -> float:
    with_code, before_code = _SLIGHT_DAMAGE[structure.building_type or _ASSUMED_TYPE]
    return before_code if structure.code_level == "pre" else with_code
