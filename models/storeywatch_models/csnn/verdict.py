"""Judges a channel's running residual, sample by sample. Parts of the monitor's kernel.

`now` is a record of `NOW`, and `limits` one of `LIMITS`.
"""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from storeywatch_models.compilation.kernels import inner

WARM_UP_SECONDS = (1.0, 8.0)
"""The shortest, for a start at rest, and the longest, for a start in motion."""
PERSISTENCE_SECONDS = 2.5
"""The residual must stay above its threshold this long."""
BACKGROUND_SECONDS = 60.0
"""How long motion that the inputs did not explain is expected to go on: gusts come and go."""
GUST_MARGIN = 4.0
"""On the power of that motion: the wind may double during an earthquake."""
NOISE_MARGIN = 2.0
"""On the power of sensor noise and of free vibration."""
PEAK_SECONDS = 20.0
"""Memory of the strongest motion, against which the residual is measured. A residual that is large
only against the weak motion after it comes from wind."""
COMPARABLE = 4.0
"""Lost stiffness changes the phase of a response, but seldom its power by more than this."""
SETTLED = 0.1
"""Share of the measured power under which free vibration no longer spoils a prediction."""
LATE = 1.6
"""An input that goes this many usual intervals without a new sample has lost one."""
_LOSS_MARGIN = 4.0
"""On the response's power that a gap in the input accounts for. A line through the gap errs by up
to twice the input's power, and the response's power changes twice as much as its size."""
TINY = 1e-150
"""Keeps a decaying power clear of slow subnormal numbers."""


class Status(IntEnum):
    WARMING = 0
    """No prediction: the stream has just begun or resumed, or an input is missing."""
    OK = 1
    UNEXPLAINED = 2
    """The inputs do not drive the response (quiet, wind, footfall, noise): no verdict."""
    EXTRAPOLATING = 3
    """Much stronger shaking than any in training: only a large residual would count."""
    EXCEEDED = 4
    """The residual has stayed above its threshold for `PERSISTENCE_SECONDS`."""


class Limits(NamedTuple):
    """What healthy data taught. Excitation is the running mean of (u / input_scale)²."""

    tolerance: float
    """Normalised residual that shaking may leave."""
    noise: float
    """Power of the residual that is always there, in the output's unit squared."""
    shaking: float
    """Least excitation at which the inputs drive the response."""
    strongest: float
    """Excitation beyond which the network extrapolates."""
    ceiling: float
    """A larger output, in its unit, is a blow-up."""
    period: float
    """s, of the slowest mode that matters."""
    decay: float
    """1/s, of the amplitude of free vibration."""
    band: float
    """Share by which all frequencies may move together."""
    gain_power: float
    """A shift multiplies the output by (1 + shift) to this power: −2 for m from m/s²."""
    interval: float
    """s, usual between samples."""
    max_gap: float
    """s. After a longer interval the channel starts again."""
    wide_tolerance: float = 0.0
    """Replaces `tolerance` while the network extrapolates; 0 if it then gives no verdict."""
    idle: float = 0.0
    """Excitation below which the network is not run, and predicts no motion."""


def numbers(*names: str) -> np.dtype[np.void]:
    """A record type through which a kernel reads part of a float64 vector by name."""
    return np.dtype([(name, np.float64) for name in names])


LIMITS = numbers(*Limits._fields)
NOW = numbers(
    *("count", "time", "age", "warm", "offset", "over", "extrapolated"),
    *("shift", "damping", "shift_variance", "damping_variance", "covariance"),
    # Powers: running means; then what may explain a residual, and the strongest recent motion.
    *("excitation", "measured", "predicted", "residual", "white"),
    *("background", "transient", "allowance", "peak"),
    *("last", "last_change", "last_curve"),
)


@inner
def _memory(limits: Any) -> float:
    """s, the running powers' time constant: two periods, but short enough to alert within 10 s."""
    return float(min(max(2 * limits.period, 1.5), 4.0))


@inner
def can_judge(now: Any, limits: Any) -> bool:
    return bool(limits.wide_tolerance > 0 or now.excitation <= limits.strongest)


@inner
def accumulate(
    now: Any, limits: Any, interval: float, excitation: float, measured: float, predicted: float
) -> None:
    """Updates the running powers from one sample."""
    gain, error = max(1 / now.count, interval / _memory(limits)), measured - predicted
    # A third difference keeps little of a building's motion, and 20 times white noise's power.
    change = error - now.last
    curve = change - now.last_change
    white = (curve - now.last_curve) ** 2 / 20
    now.last, now.last_change, now.last_curve = error, change, curve
    now.excitation += gain * (excitation + TINY - now.excitation)
    now.measured += gain * (measured**2 + TINY - now.measured)
    now.predicted += gain * (predicted**2 + TINY - now.predicted)
    now.residual += gain * (error**2 + TINY - now.residual)
    now.white += gain * (white + TINY - now.white)
    now.peak = max(now.measured, now.peak * (1 - interval / PEAK_SECONDS))
    # s for which the wide tolerance still holds: the error of the strongest motion rings on.
    wide = limits.wide_tolerance > 0 and now.excitation > limits.strongest
    now.extrapolated = PEAK_SECONDS if wide else max(now.extrapolated - interval, 0.0)


@inner
def allow_for_lost_input(now: Any, limits: Any, seconds: float, jump: float) -> None:
    """A straight line stood in for an input, and missed part of what drove the building.

    `jump` is the square of the line's rise, as an excitation. Little is missed if the line is
    short against both the input's own swings and the building's period.
    """
    rough = jump / (2 * now.excitation + TINY)
    missed = max(min(rough, 1.0) * rough, min(4 * seconds / limits.period, 1.0) ** 4)
    renewal = max(limits.decay, 1 / _memory(limits)) * (seconds - limits.interval)
    power = max(now.predicted, now.measured)
    now.transient += min(_LOSS_MARGIN * missed * renewal, 1.0) * power


@inner
def update_allowance(now: Any, limits: Any, interval: float) -> None:
    """The residual power that free vibration, wind and noise account for."""
    # What the first period leaves is free vibration from before the start, which dies away.
    if now.age <= min(max(limits.period, 0.25), WARM_UP_SECONDS[1] / 2):
        now.transient = now.residual
    else:
        rate = min(2 * limits.decay, 0.7 / _memory(limits))
        now.transient += TINY - now.transient * interval * rate
    now.background += TINY - now.background * interval / BACKGROUND_SECONDS
    driven = now.excitation >= limits.shaking and can_judge(now, limits)
    other_load = now.age > WARM_UP_SECONDS[0] and now.residual > 2 * COMPARABLE * now.predicted
    if other_load or not driven:
        now.background = max(now.background, now.residual - now.white)
    steady = max(GUST_MARGIN * now.background, NOISE_MARGIN * max(now.white, limits.noise))
    now.allowance = steady + NOISE_MARGIN * now.transient


@inner
def allowed_power(now: Any, limits: Any) -> float:
    tolerance = limits.wide_tolerance if now.extrapolated else limits.tolerance
    return float(tolerance**2 * now.peak + now.allowance)


@inner
def judge(now: Any, limits: Any, interval: float) -> int:
    if not now.warm:
        settled = now.transient < SETTLED * now.measured or now.measured < 1e3 * TINY
        now.warm = now.age >= WARM_UP_SECONDS[0 if settled else 1]
    explained = (
        now.excitation >= limits.shaking
        and now.predicted > now.allowance
        and now.predicted / COMPARABLE < now.measured - now.white < now.predicted * COMPARABLE
    )
    high = explained and can_judge(now, limits) and now.residual > allowed_power(now, limits)
    now.over = min(max(now.over + (interval if high else -interval), 0.0), 2 * PERSISTENCE_SECONDS)
    if not now.warm:
        return Status.WARMING.value
    if explained and can_judge(now, limits) and now.over >= PERSISTENCE_SECONDS:
        return Status.EXCEEDED.value
    if now.excitation > limits.strongest:
        return Status.EXTRAPOLATING.value
    return Status.OK.value if explained else Status.UNEXPLAINED.value
