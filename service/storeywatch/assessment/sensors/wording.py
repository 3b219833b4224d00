"""The sentences for faults that more than one check can find."""

from collections.abc import Mapping

from storeywatch.domain.results import SensorFault
from storeywatch.domain.units import GRAVITY

_UNIT_SLIPS = {
    GRAVITY: "g and m/s²",
    10.0: "cm and mm",
    100.0: "m and cm",
    100 * GRAVITY: "g and cm/s²",
    1000.0: "m and mm",
}


def gain_fault(channel: str, gain: float, evidence: str) -> SensorFault:
    """For a channel that reads `gain` times what it should; `evidence` ends the sentence."""
    size = abs(gain)
    if gain < 0 and 0.75 < size < 1 / 0.75:
        detail = f"It moves against the other channels {evidence}."
        return SensorFault(channel=channel, kind="reversed", detail=detail)
    detail = f"It reads {gain:.3g} times what the other channels imply {evidence}."
    factor = max(size, 1 / size)
    for slip, units in _UNIT_SLIPS.items():
        if abs(factor / slip - 1) < 0.08:
            detail += f" That is the ratio between {units}: check its unit."
            break
    return SensorFault(channel=channel, kind="reversed" if gain < 0 else "gain", detail=detail)


def swap_faults(name: str, other: str) -> list[SensorFault]:
    detail = (
        "It moves as {!r} should, and that as this one should: the two seem to have changed places."
    )
    pairs = ((name, other), (other, name))
    return [SensorFault(channel=a, kind="swapped", detail=detail.format(b)) for a, b in pairs]


def skew_fault(channel: str, delay: float) -> SensorFault:
    """For a channel that shows the motion `delay` s after the others."""
    amount = f"{abs(delay) * 1000:.0f} ms" if abs(delay) < 1 else f"{abs(delay):.1f} s"
    when = "later" if delay > 0 else "earlier"
    detail = f"It shows the motion {amount} {when} than the other channels: check its clock."
    return SensorFault(channel=channel, kind="skew", detail=detail)


def skew_faults(delays: Mapping[str, float]) -> list[SensorFault]:
    return [skew_fault(channel, delay) for channel, delay in delays.items()]


def noise_fault(channel: str) -> SensorFault:
    detail = "It varies, but shows none of the motion that the other channels share."
    return SensorFault(channel=channel, kind="noise", detail=detail)


def either(faults: list[SensorFault]) -> list[SensorFault]:
    """The faults of rival explanations, of which one is true."""
    if len(faults) < 2:
        return faults
    names = " or ".join(repr(fault.channel) for fault in faults)
    caveat = f"The fault is in {names}; there are too few other channels to say which."
    return [with_caveat(fault, caveat) for fault in faults]


def with_caveat(fault: SensorFault, caveat: str) -> SensorFault:
    return fault.model_copy(update={"detail": f"{fault.detail} {caveat}"})
