"""Chooses the size of one output's network on held-out data, and trains it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from storeywatch_models.csnn.averaging import averaged
from storeywatch_models.csnn.growth import nonlinear_gain, whitened, with_neurons
from storeywatch_models.csnn.linear import LinearFit, refined, with_poles
from storeywatch_models.csnn.network import MAX_LAYERS, STEP_ANGLE, Network
from storeywatch_models.csnn.nonlinear import Candidate, Descent
from storeywatch_models.csnn.orders import rising_orders
from storeywatch_models.csnn.training import Samples, Training, strongest

MAX_STATES = 32
MAX_NEURONS = 32
MAX_WEIGHTS = 2000
_SIZES = (((4,), ()), ((8,), ()), ((8,), (4,)))
"""Tanh layers of the state and the output calculator that are tried."""
_MODE_GAIN = 0.005
_NEURON_GAIN = 0.02
"""Shares of the validation error that a larger model must remove."""
_LEAST_AVERAGED_SHARE = 1 / 3
"""The linear model's least share in a mean: it then has twice the other's squared error."""
_PATIENCE = 2
_STALLED = 8
"""Orders, and iterations, without progress after which no more are tried."""
_ROUNDS = (12, 30, 70)
"""Iterations that a network has had by the end of each round, at most."""
_FEWEST_ITERATIONS = 4
_BUDGET = 2e11
"""Of `Descent.cost`, for one output at an effort of 1: about 25 s of one core."""
_FOR_SEARCH = 0.75
"""Share of the budget; the rest trains the winner on all the data."""


@dataclass(frozen=True, kw_only=True)
class Options:
    """Sizes left as None are chosen on held-out data."""

    states: int | None = None
    state_neurons: tuple[int, ...] | None = None
    """The width of each tanh layer of the state calculator; () for none."""
    output_neurons: tuple[int, ...] | None = None
    seed: int = 0
    effort: float = 1.0
    """Multiplies the work spent on nonlinear layers."""
    tolerance: float = 0.003
    """A normalised RMS error that is good enough."""
    max_samples: int = 100_000
    """For two inputs; fewer for more. Of longer records, the parts that move most are used."""
    refit: bool = True
    """Whether the chosen model finally trains on the held-out data too."""

    def __post_init__(self) -> None:
        if self.states is not None and not 1 <= self.states <= MAX_STATES:
            raise ValueError(f"the number of states must lie within 1 to {MAX_STATES}")
        for widths in (self.state_neurons or (), self.output_neurons or ()):
            if len(widths) > MAX_LAYERS or not all(1 <= width <= MAX_NEURONS for width in widths):
                raise ValueError(f"give at most {MAX_LAYERS} layers of 1 to {MAX_NEURONS} neurons")
        if not (0 < self.effort <= 1000 and self.tolerance > 0 and self.seed >= 0):
            raise ValueError(
                "effort (up to 1000) and tolerance must be positive, the seed 0 or more"
            )
        if self.max_samples < 1000:
            raise ValueError("max_samples must be 1000 or more")

    @property
    def has_neurons(self) -> bool:
        return bool(self.state_neurons or self.output_neurons)


@dataclass(frozen=True)
class Found:
    network: Network
    error: float
    """Normalised RMS error on the held-out data, before any refit."""
    linear_error: float
    """The same for the best linear model."""
    linear: Network | None = None
    """That model, if `network` is another."""


def search(
    records: Sequence[Samples], options: Options, progress: Callable[[float], None]
) -> Found:
    """The best network for records of one output; `progress` gets the share done."""
    pairs_of_inputs = (records[0].inputs.shape[1] + 1) // 2
    training = Training.of(strongest(records, max(options.max_samples // pairs_of_inputs, 1000)))
    fits, linear = _linear_fits(training, options)
    error, linear_network = linear.check_error, _finished(training, linear, options)
    if candidates := _candidates(training, linear, fits[0], options):
        winner = _successive_halving(candidates, options, progress)
        if options.has_neurons or winner.best.check_error < (1 - _NEURON_GAIN) * error:
            network, least = _with_linear_average(winner, linear, linear_network, options)
            return Found(
                training.unscaled(network), least, error, training.unscaled(linear_network)
            )
    return Found(training.unscaled(linear_network), error, error)


def _finished(training: Training, fit: LinearFit, options: Options) -> Network:
    if options.refit:
        training = training.whole()
        fit = refined(training, with_poles(training, fit.modes.poles, fit.train_error))
    return _with_step_size(training, fit, options)


def _with_linear_average(
    winner: Descent, fit: LinearFit, linear: Network, options: Options
) -> tuple[Network, float]:
    """The winner or, after a narrow win, its mean with the linear model; and the held-out error.

    A narrow win leaves most of the error unexplained, and part of what the neurons learnt is then
    peculiar to the records. The held-out data chose the winner, so they flatter it, and cannot set
    the weights by regression. Each model counts by the inverse of its squared error instead.
    """
    best = winner.best
    network = _refitted(winner, options) if options.refit else best.network
    share = best.check_error**2 / (best.check_error**2 + fit.check_error**2 or 1.0)
    if share < _LEAST_AVERAGED_SHARE or options.states or options.has_neurons:
        return network, best.check_error
    pairs = zip(best.residuals, fit.residuals, strict=True)
    _, error = winner.training.errors([(1 - share) * own + share * other for own, other in pairs])
    return averaged(network, linear, share), error


def _linear_fits(training: Training, options: Options) -> tuple[list[LinearFit], LinearFit]:
    """Fits of rising order, and the one to keep."""
    orders = rising_orders(training, options.states or MAX_STATES, options.states is not None)
    if options.states:
        fits = list(orders)
        return fits, fits[-1]
    fits, best = [next(orders)], 0
    while len(fits) - 1 - best < _PATIENCE and fits[best].check_error > options.tolerance:
        if (fit := next(orders, None)) is None:
            break
        fits.append(fit)
        needed = max(_MODE_GAIN * fits[best].check_error, options.tolerance / 4)
        if fit.check_error < fits[best].check_error - needed:
            best = len(fits) - 1
    return fits, fits[best]


def _sizes(options: Options) -> list[tuple[tuple[int, ...], tuple[int, ...]]]:
    if options.state_neurons == () and options.output_neurons is None:
        return [((), (4,))]
    sizes = (
        (
            state if options.state_neurons is None else options.state_neurons,
            output if options.output_neurons is None else options.output_neurons,
        )
        for state, output in _SIZES
    )
    return [size for size in dict.fromkeys(sizes) if any(size)]


def _candidates(
    training: Training, best: LinearFit, smallest: LinearFit, options: Options
) -> list[Descent]:
    """The nonlinear networks that are worth training, and that the budget can train."""
    rng, sizes = np.random.default_rng(options.seed), _sizes(options)
    if not options.has_neurons and (
        not sizes
        or best.check_error <= options.tolerance
        or nonlinear_gain(training, best, rng) <= _NEURON_GAIN
    ):
        return []
    # A linear fit may need several modes for one nonlinear mode, so the smallest is tried too.
    bases = [best] if options.states or best is smallest else [best, smallest]
    starts = [whitened(training, base)[:2] for base in bases]
    descents = [
        Descent(training, with_neurons(network, state, output, rng), initial)
        for (state, output), (network, initial) in product(sizes, starts)
    ]
    candidates, left = [], _FOR_SEARCH * _BUDGET * options.effort / _FEWEST_ITERATIONS
    for descent in descents:
        if descent.cost <= left:
            candidates.append(descent)
            left -= descent.cost
    if candidates or not options.has_neurons:
        return candidates
    cheapest = min(descents, key=lambda descent: descent.cost)
    if cheapest.weights > MAX_WEIGHTS:
        raise ValueError(f"these sizes make {cheapest.weights} weights; the limit is {MAX_WEIGHTS}")
    for _ in range(_FEWEST_ITERATIONS):
        cheapest.iterate()
    return [cheapest]


def _successive_halving(
    descents: list[Descent], options: Options, progress: Callable[[float], None]
) -> Descent:
    """Successive halving: after each round, only the better half trains on."""
    left = _FOR_SEARCH * _BUDGET * options.effort
    for number, most in enumerate(_ROUNDS):
        reserved = left * (1 - 1 / (len(_ROUNDS) - number))
        while left > reserved and (
            running := [
                descent
                for descent in descents
                if descent.iterations < min(most, descent.progressed + _STALLED)
                and descent.best.check_error > options.tolerance
            ]
        ):
            for descent in running:
                left -= descent.cost
                descent.iterate()
        descents = sorted(descents, key=lambda descent: descent.best.check_error)
        descents = descents[: max(len(descents) // 2, 1)]
        progress((number + 1) / (len(_ROUNDS) + 1))
    return descents[0]


def _refitted(winner: Descent, options: Options) -> Network:
    """Trains on all the data. With none held out to stop it, it runs a third as long."""
    descent = Descent(winner.training.whole(), winner.best.network, winner.best.initial)
    affordable = (1 - _FOR_SEARCH) * _BUDGET * options.effort // descent.cost
    for _ in range(min(max(winner.progressed // 3, _PATIENCE), int(affordable))):
        descent.iterate()
    return descent.best.network


def _with_step_size(training: Training, fit: LinearFit, options: Options) -> Network:
    """The fit's network, with the longest RK4 step that nearly matches the exact solution."""
    network, initial = fit.modes.network(STEP_ANGLE), fit.modes.as_states(fit.initial)
    allowed = 1.02 * fit.train_error + options.tolerance / 2
    for _ in range(2):
        if Candidate.scored(training, network, initial).train_error <= allowed:
            break
        network = replace(network, max_step=network.max_step / 2)
    return network
