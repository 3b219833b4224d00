"""Gains, signs and swaps from mode shapes: a fault is named only where it beats every damage."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

import numpy as np

from storeywatch.assessment.comparison import Comparison
from storeywatch.assessment.modelling import model_of
from storeywatch.assessment.observation import CannotTellError
from storeywatch.assessment.sensors.wording import either, gain_fault, swap_faults, with_caveat
from storeywatch.domain.layout import SWAY, sketch_of
from storeywatch.domain.results import SensorFault
from storeywatch.domain.structure import Channel, Structure
from storeywatch.verdict.findings import CERTAIN
from storeywatch_models.building.fundamentals import find_fundamentals
from storeywatch_models.diagnosis.diagnose import Diagnosis
from storeywatch_models.diagnosis.miswiring import Miswiring, proposals
from storeywatch_models.diagnosis.starts import is_plain
from storeywatch_models.modal.modes import Mode
from storeywatch_models.modal.pairing import odds, pair, prominence
from storeywatch_models.sensors.spectra import Spectra
from storeywatch_models.signals.arrays import FloatArray, IntArray

_LEAST_GAIN = 1.1
"""The smallest factor that counts as a wrong gain. The diagnosis absorbs smaller ones."""
_GROSS_GAIN = 1.5
"""Beyond this factor, a gain is no small step from the healthy one."""
_UNKNOWN_GAIN = 2.0
"""The factor by which a first mode may differ from that of a building not yet measured."""
_CERTAIN = np.log(CERTAIN / (1 - CERTAIN))
"""Log odds."""
_TIE = np.log(3)
"""Faults whose log odds are this close cannot be told apart."""
_FIRM = 0.999
"""Below this probability, the fault's detail says that damage remains possible."""
_SAME_FLOOR = 0.1
"""Share of a channel's power by which another on its floor differs from it."""
_EVIDENCE = "in the building's modes"
_AMBIGUOUS = (
    "This record cannot firmly tell a gain error from damage in the storeys beside the sensor: "
    "check the sensor, and inspect them if it is sound."
)


def faults_against_baseline(
    comparison: Comparison, right: Collection[str], yielding: bool
) -> list[SensorFault]:
    """The channels in `right` are known to have the right gain. CannotTellError with no modes.

    While the building may be `yielding`, only gross faults count.
    """
    diagnosis, channels, modes = comparison.diagnosis, comparison.channels, comparison.modes
    if len(channels) < 2:
        return []
    faults = []

    def log_odds(fault: Miswiring) -> float:
        return comparison.refit(fault.undone(modes)).diagnosis.best.log_probability

    if not all_as_expected(comparison):
        expected, measured = _by_frequency(comparison)
        levels = comparison.expectation.dynamics.building.sensors.levels
        tried = proposals(measured, expected, levels, _GROSS_GAIN) if measured else []
        tried = [one for one in tried if all(channels[row].name not in right for row in one.gains)]
        faults = _likeliest(channels, tried, log_odds, diagnosis.best.log_probability)
    return faults if faults or yielding else _wrong_gains(diagnosis, channels, right)


def faults_of_unknown_building(
    structure: Structure,
    channels: Sequence[Channel],
    modes: Sequence[Mode],
    fixed_base: bool,
    right: Collection[str],
) -> list[SensorFault]:
    """In any building's first mode, the floors move the same way, and the higher ones further."""
    sketch = sketch_of(structure, channels)
    levels, tried = sketch.sensors.levels, []
    for direction, at in find_fundamentals(sketch, modes).items():
        rows = np.flatnonzero((sketch.sensors.directions == direction) & (levels > 0))
        if direction >= len(SWAY) or len(rows) < 3:  # Two floors may move in any proportion.
            continue
        own = modes[at].select(rows)
        for fault in proposals(
            [own], _profile(own, levels[rows])[None], levels[rows], _UNKNOWN_GAIN
        ):
            swap = fault.swap and (int(rows[fault.swap[0]]), int(rows[fault.swap[1]]))
            gains = {int(rows[row]): gain for row, gain in fault.gains.items()}
            # With no baseline, only the majority says how the building moves.
            if 2 * len(gains) < len(rows) and all(channels[r].name not in right for r in gains):
                tried.append(Miswiring(gains, swap))

    def log_odds(fault: Miswiring) -> float:
        undone, twists = fault.undone(modes), {False, bool(sketch.geometry.plan)}
        models = [model_of(structure, channels, undone, fixed_base, twist) for twist in twists]
        return max((one.updated.log_evidence() for one in models if one), default=-np.inf)

    return _likeliest(channels, tried, log_odds, log_odds(Miswiring())) if tried else []


def _profile(mode: Mode, levels: IntArray) -> FloatArray:
    """The power of height that fits most channels, from a soft storey's to a cantilever's."""
    profiles = (levels / levels.max()) ** np.linspace(0.25, 1.75, 7)[:, None]
    ratios = np.log(np.abs(mode.shape) / profiles + np.finfo(float).tiny)
    misfits = np.abs(ratios - np.median(ratios, axis=1, keepdims=True)).clip(max=0.5)
    return np.asarray(profiles[misfits.sum(axis=1).argmin()])


def all_as_expected(comparison: Comparison) -> bool:
    """Whether every channel moves in the modes as everyday causes would have it."""
    try:
        best = comparison.diagnosis.best
    except CannotTellError:
        return False
    commissioned = len(comparison.rows) == len(comparison.observation.channels)
    return commissioned and comparison.model.located and is_plain(best)


def _by_frequency(comparison: Comparison) -> tuple[FloatArray, list[Mode]]:
    """The expected shapes and their measured modes, paired with little regard to the shapes and
    none to their signs."""
    expected, modes = comparison.expectation, comparison.modes
    change = comparison.diagnosis.best.posterior.change.copy()
    change[expected.dynamics.building.places.gains] = 0.0
    predicted = expected.after(change, comparison.observation.driven)
    shifts = np.exp(np.linspace(-0.2, 0.2, 41))[:, None]
    found, unsigned = [], [replace(mode, shape=np.abs(mode.shape)) for mode in modes]
    for one in (expected, predicted):
        table = odds(one.frequencies * shifts, np.abs(one.shapes), unsigned, 0.015, 0.5)
        table += prominence(expected.modes, modes)
        pairs, score = pair(table[table.clip(0).max(axis=2).sum(axis=1).argmax()])
        found.append((score + _TIE * (one is expected), pairs, one.shapes))
    _, pairs, shapes = max(found, key=lambda one: one[0])
    # A mode that the model lacks may be a slab's or a bracket's, whose shape is new each time.
    pairs = [(row, at) for row, at in pairs if expected.numbers[row] >= 0]
    return shapes[[row for row, _ in pairs]], [modes[at] for _, at in pairs]


def _likeliest(
    channels: Sequence[Channel],
    tried: Sequence[Miswiring],
    log_odds: Callable[[Miswiring], float],
    as_wired: float,
) -> list[SensorFault]:
    scores = np.array([log_odds(one) + one.log_prior(len(channels)) for one in tried])
    if not tried or scores.max() < as_wired + _CERTAIN:
        return []
    best = tried[int(scores.argmax())]
    if best.swap:
        return swap_faults(*(channels[row].name for row in best.swap))
    faults = [gain_fault(channels[row].name, gain, _EVIDENCE) for row, gain in best.gains.items()]
    rivals = [
        gain_fault(channels[row].name, gain, _EVIDENCE)
        for one, score in zip(tried, scores, strict=True)
        for row, gain in one.gains.items()
        if score > scores.max() - _TIE and len(one.gains) == 1 and row not in best.gains
    ]
    return either(faults + rivals) if rivals else faults


def _wrong_gains(
    diagnosis: Diagnosis, channels: Sequence[Channel], right: Collection[str]
) -> list[SensorFault]:
    """Those that the accounts of the building call for, beside every damage that could stand in."""
    rare, chances = diagnosis.causes.rare, np.zeros(len(channels))
    gains: dict[int, float] = {}
    suspected = everyday = 0.0
    for account, chance in zip(diagnosis.accounts, diagnosis.probabilities, strict=True):
        own = {
            rare[at].channel: value
            for at, value in account.causes.items()
            if rare[at].kind == "sensor"
        }
        own = {row: value for row, value in own.items() if abs(value) > np.log(_LEAST_GAIN)}
        chances[list(own)] += chance
        gains = own | gains
        suspected += chance * bool(own)
        everyday += chance * (not account.causes)
    if suspected < 0.5 or everyday > 1 - CERTAIN:
        return []
    rows = [
        row for row in gains if chances[row] > suspected / 4 and channels[row].name not in right
    ]
    faults = [gain_fault(channels[row].name, float(np.exp(gains[row])), _EVIDENCE) for row in rows]
    faults = either(faults) if chances[rows].sum() < 1.5 * suspected else faults
    return faults if suspected > _FIRM else [with_caveat(fault, _AMBIGUOUS) for fault in faults]


def as_misplaced(fault: SensorFault, spectra: Spectra) -> SensorFault:
    """A channel that is out of proportion because it moves just as those of a far level do."""
    row, levels = spectra.names.index(fault.channel), spectra.levels
    apart = np.sum(np.abs(spectra.tapered - spectra.tapered[row]) ** 2, axis=1)
    apart[row] = np.inf
    level = levels[apart.argmin()]
    alike = apart.min() < _SAME_FLOOR * np.sum(np.abs(spectra.tapered[row]) ** 2)
    if fault.kind != "gain" or not alike or abs(level - levels[row]) < max(2, levels.max() / 3):
        return fault
    detail = (
        f"It moves like the channels of level {level}, not as its own should: check where it is."
    )
    return SensorFault(channel=fault.channel, kind="swapped", detail=detail)
