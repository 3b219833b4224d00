"""Judges each window against the building's own last hour, and holds on to a sudden loss."""

from collections.abc import Callable, Mapping
from datetime import UTC, datetime

import numpy as np
from msgspec import Struct

from storeywatch.assessment.weather import softening_by_motion
from storeywatch.domain.results import Assessment, MeasuredMode
from storeywatch_models.building.losses import as_index, as_softening
from storeywatch_models.history import sudden
from storeywatch_models.history.sudden import HOUR, Softening
from storeywatch_models.signals.arrays import FloatArray

_SLOT = 300.0
"""s. Windows look back further than this, so one of them stands for each such span."""
_OLDEST = 6 * HOUR
"""s after which weather alone could have done what the default threshold calls damage."""
_LASTING = 180.0
"""s for which a loss must show: longer than a gust, a lift's run or a passing train."""
_FIRST_LOOK = HOUR / 4
"""s after shaking from which its softening is compared, at four times that age, with itself."""
_SHAKEN = 72 * HOUR
"""s after shaking in which a softening may still pass."""
_INTERVAL = 1.96


class Sample(Struct, array_like=True):
    end: float
    softenings: dict[str, float]
    """Of each mode, since 1 Hz."""
    motion: float


class Step(Struct):
    time: float
    direction: str
    before: list[Sample]
    loss: tuple[float, float, float]
    """The share of stiffness, and its interval."""

    @property
    def sentence(self) -> str:
        (loss, low, high), moment = self.loss, datetime.fromtimestamp(self.time, UTC)
        where = "" if self.direction == "mixed" else f" in {self.direction}"
        return (
            f"it suddenly lost {loss:.0%} of its stiffness{where} ({low:.0%} to {high:.0%}) "
            f"at about {moment:%Y-%m-%d %H:%M} UTC, against the hour before"
        )


class Recent(Struct):
    samples: list[Sample] = []
    end: float = -np.inf
    shaken: float = -np.inf
    """The end of the last window with shaking."""
    suspected: float | None = None
    """Since when every window has shown a loss."""
    since_shaking: list[tuple[float, float]] = []
    """The age and the size of that loss, at ages that double."""
    step: Step | None = None

    def judge(
        self,
        assessment: Assessment,
        modes: Mapping[str, MeasuredMode],
        threshold: float,
        answered: bool,
    ) -> None:
        """Takes the next calm window. `answered` if no damage alert is firing."""
        end, least = assessment.end or 0.0, as_softening(threshold)
        self.end = end
        self.samples = [one for one in self.samples if end - one.end < _OLDEST]
        earlier = [one for one in self.samples if one.end <= (assessment.start or end)]
        found = _softenings(earlier, modes)
        weather = sudden.by_weather(end - _mean([one.end for one in earlier], end))
        if self.step:
            gained = any(one.size < -least / 2 - weather for one in found.values())
            self._follow(self.step, modes, least, gained or answered)
        motion = assessment.motion or 0.0
        by_motion = softening_by_motion(motion, _mean([one.motion for one in earlier], motion))
        harmless = weather + max(by_motion, 0.0)
        way, worst = max(found.items(), key=lambda pair: pair[1].least, default=("", None))
        if self.step or worst is None or worst.size < max(least / 2, harmless):
            self.suspected, self.since_shaking = None, []
            self._remember(Sample(end, {n: _softening(mode) for n, mode in modes.items()}, motion))
        elif worst.size - max(by_motion, 0.0) < least:  # in doubt, so not taken for healthy
            self.suspected = None
        else:
            self.suspected = since = self.suspected or end
            if self._lasts(worst, since, least) and worst.least > harmless:
                reach = _INTERVAL * worst.error
                loss, low, high = (as_index(worst.size + k * reach) for k in (0, -1, 1))
                self.step, self.samples = Step(since, way, earlier, (loss, low, high)), []

    def _lasts(self, found: Softening, since: float, least: float) -> bool:
        age = self.end - self.shaken
        if age > _OLDEST:
            return self.end - since >= _LASTING
        if age >= max([_FIRST_LOOK, *(2 * then for then, _ in self.since_shaking)]):
            self.since_shaking.append((age, found.size))
        looks = [look for look in self.since_shaking if age >= 4 * look[0]]
        return bool(looks) and sudden.lasting(found, age, looks[-1][1], looks[-1][0]) >= least

    def _follow(
        self, step: Step, modes: Mapping[str, MeasuredMode], least: float, explained: bool
    ) -> None:
        """A loss that fades slowly has been masked by the weather, and is not gone."""
        left = _softenings(step.before, modes).get(step.direction)
        may_pass = _SHAKEN if abs(step.time - self.shaken) < _OLDEST else HOUR
        if left and left.size < least / 2 and (explained or self.end - step.time < may_pass):
            self.step, self.samples = None, []

    def _remember(self, sample: Sample) -> None:
        if not self.samples or sample.end - self.samples[-1].end >= _SLOT:
            self.samples = [*(one for one in self.samples if sample.end - one.end <= HOUR), sample]


def _mean(values: list[float], default: float) -> float:
    return sum(values) / len(values) if values else default


def _softening(mode: MeasuredMode) -> float:
    return -2 * float(np.log(mode.frequency))


def _softenings(earlier: list[Sample], modes: Mapping[str, MeasuredMode]) -> dict[str, Softening]:
    """Since the `earlier` samples, for the modes of each direction."""
    if not earlier:
        return {}
    past = np.array([[one.softenings.get(name, np.nan) for name in modes] for one in earlier])
    middle, scatter = sudden.reference_of(past)
    now = np.array([_softening(mode) for mode in modes.values()])
    return _by_direction(
        modes, now - middle, scatter, np.sqrt(1 + 1 / len(earlier)), sudden.least_in_a_storey
    )


def from_baseline(modes: Mapping[str, MeasuredMode]) -> dict[str, Softening]:
    """For the modes of each direction."""
    softenings = np.array([-2 * np.log1p(mode.change or 0.0) for mode in modes.values()])
    return _by_direction(modes, softenings, np.zeros(len(modes)), 1.0, sudden.shared)


def _by_direction(
    modes: Mapping[str, MeasuredMode],
    softenings: FloatArray,
    scatter: FloatArray,
    times: float,
    measure: Callable[[FloatArray, FloatArray], Softening | None],
) -> dict[str, Softening]:
    """Each error is the mode's own or its `scatter`, whichever is greater, `times` a factor."""
    stated = np.array([2 * mode.frequency_error / mode.frequency for mode in modes.values()])
    errors = times * np.fmax(stated, scatter)
    ways = np.array([mode.direction for mode in modes.values()])
    found = {str(w): measure(softenings[ways == w], errors[ways == w]) for w in set(ways)}
    return {way: one for way, one in found.items() if one}
