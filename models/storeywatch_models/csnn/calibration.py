"""Learns a monitor's limits by streaming healthy records through it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from storeywatch_models.csnn.bank import ChannelNetworks
from storeywatch_models.csnn.monitor import TRACED, Monitor
from storeywatch_models.csnn.network import Network
from storeywatch_models.csnn.offsets import without_offsets
from storeywatch_models.csnn.stability import is_bounded
from storeywatch_models.csnn.training import Samples
from storeywatch_models.csnn.verdict import PERSISTENCE_SECONDS, Limits, Status
from storeywatch_models.signals.arrays import BoolArray, FloatArray

LEAST_TOLERANCE = 0.15
"""The floor, however well healthy data were predicted: real buildings vary this much."""
MARGIN = 1.5
"""On the largest normalised residual that healthy shaking left."""
REACH = {True: 6.0, False: 2.0}
"""Of a linear and a nonlinear network: times the strongest healthy input that it is trusted."""
_AMPLITUDE_ERROR = 0.15
"""Normalised residual that stronger shaking adds, since it does not change all modes alike."""
_LEAST_EVIDENCE_SECONDS = 3.0
"""Of explained shaking. With less there is nothing to learn a tolerance from."""
_BLOW_UP = 1e6
"""Times the largest healthy output. No earthquake exceeds ambient motion by so much."""
_SIGNIFICANT = 0.02
"""Share of the strongest mode's energy, or the output's, from which a mode matters."""
_ENOUGH_SAMPLES = 200_000
_UNLIMITED = 1e100


def calibrated(
    network: Network,
    records: Sequence[Samples],
    felt: FloatArray,
    *,
    band: float,
    gain_power: float,
    max_gap: float,
) -> Monitor:
    """The monitor that these healthy records, offsets and all, would not have alarmed.

    They should include data that the network was not fitted to. `felt`, (input,), is the RMS
    below which an input is never taken to drive the response; `Limits` explains the rest.
    If the records hold no explained shaking, all shaking will count as extrapolation.
    """
    if not is_bounded(network):
        raise ValueError("the network is not stable")
    period, decay = _time_scales(network, records)
    output_range = max((float(np.ptp(record.outputs)) for record in records), default=0.0)
    interval = max((float(np.median(np.diff(r.time))) for r in records), default=max_gap)
    ceiling = _BLOW_UP * max(output_range, float(felt.max()))
    limits = Limits(
        _UNLIMITED,
        0.0,
        1.0,
        _UNLIMITED,
        ceiling,
        period,
        decay,
        band,
        gain_power,
        interval,
        max_gap,
    )
    monitor = Monitor(network, felt, limits)
    (excitation, measured, _, residual, _), _, _ = _streamed(monitor, records)
    if len(residual):
        # Inputs that explained nothing at some level were noise, or shaken by the building.
        idle = excitation[residual > measured / 2]
        usual = np.quantile(idle, 0.75) if len(idle) > len(residual) / 5 else 0.0
        limits = limits._replace(
            noise=float(np.quantile(residual, 0.1)), shaking=max(1.0, 4 * float(usual))
        )
    (excitation, measured, peak, residual, allowance), judged, seconds = _streamed(
        replace(monitor, limits=limits), records
    )
    if seconds < _LEAST_EVIDENCE_SECONDS:
        return replace(monitor, limits=limits._replace(tolerance=1.0, strongest=limits.shaking))
    excess = ((residual - allowance) / peak)[judged].max()
    # What passes for noise in steady shaking may be model error, which grows with the shaking.
    typical = np.median((residual / measured)[judged & (measured >= np.median(measured[judged]))])
    limits = limits._replace(
        tolerance=max(LEAST_TOLERANCE, MARGIN * float(np.sqrt(max(excess, typical)))),
        strongest=REACH[network.is_linear] ** 2 * float(excitation[judged].max()),
    )
    return replace(monitor, limits=limits)


def with_measured_error(monitor: Monitor, tolerance: float) -> Monitor:
    """Lets a network that needs this tolerance in weak shaking judge stronger shaking too."""
    wide = float(np.hypot(tolerance, _AMPLITUDE_ERROR))
    return replace(monitor, limits=monitor.limits._replace(wide_tolerance=wide))


def with_simulated_error(monitor: Monitor, simulated: Sequence[Samples]) -> Monitor:
    """Lets a network judge its first earthquake, with a tolerance that these would not exceed."""
    trial = monitor.limits._replace(
        noise=0.0,
        shaking=1.0,
        strongest=1.0,
        ceiling=_UNLIMITED,
        wide_tolerance=_UNLIMITED,
        interval=max(float(np.diff(record.time).max()) for record in simulated),
    )
    levels = []
    for record in simulated:
        (_, _, peak, residual, allowance), judged, _ = _streamed(
            replace(monitor, limits=trial), [record]
        )
        # A briefer excess raises no alert.
        sustained = np.sort(((residual - allowance) / peak)[judged])[
            : -round(PERSISTENCE_SECONDS / trial.interval)
        ]
        levels += list(sustained[-1:])
    if not levels:
        return monitor
    wide = max(LEAST_TOLERANCE, MARGIN * float(np.sqrt(max(0.0, *levels))))
    return replace(monitor, limits=monitor.limits._replace(wide_tolerance=wide))


def _streamed(monitor: Monitor, records: Sequence[Samples]) -> tuple[FloatArray, BoolArray, float]:
    """The trace after warm-up, (5, sample); where it was judged; and for how many seconds."""
    traces, judged, seconds = [np.empty((0, len(TRACED)))], [np.empty(0, bool)], 0.0
    for record in records:
        trace = np.empty((len(record.time), len(TRACED)))
        networks = ChannelNetworks(monitor)
        status = networks.advance(networks.start(), *record, trace).status
        warm = status != Status.WARMING
        traces.append(trace[warm])
        verdicts = np.isin(status, (Status.OK, Status.EXTRAPOLATING))
        judged.append(verdicts[warm])
        seconds += np.diff(record.time)[verdicts[1:]].sum()
    return np.concatenate(traces).T, np.concatenate(judged), seconds


def _time_scales(network: Network, records: Sequence[Samples]) -> tuple[float, float]:
    """The longest period, s, and the slowest decay, 1/s, among the modes that matter."""
    state, count = network.state.at_rest, network.states
    poles, shapes = np.linalg.eig(state[:, :count])
    seen = np.abs(network.output.at_rest[0, :count] @ shapes)
    to_modes = np.linalg.pinv(shapes)
    if records:
        time, inputs, _ = max(records, key=lambda record: record.outputs.std())
        time, inputs = time[:_ENOUGH_SAMPLES], inputs[:_ENOUGH_SAMPLES]
        inputs = without_offsets(time, inputs)
        z = np.hstack([network.path(time, inputs), inputs]).T
        size, speed = (np.linalg.norm(to_modes @ part, axis=1) for part in (z[:count], state @ z))
        reached = np.minimum(size, speed / np.abs(poles))  # a quasi-static mode does not ring
        whole = np.sum((network.output.at_rest @ z) ** 2)  # less than modes that cancel
    else:  # as white noise would drive them
        reached = np.linalg.norm(to_modes @ state[:, count:], axis=1)
        reached, whole = reached / np.sqrt(-poles.real), np.inf
    energy = (seen * reached) ** 2
    poles = poles[energy >= _SIGNIFICANT * min(energy.max(), whole)]
    return float(2 * np.pi / np.abs(poles).min()), float(-poles.real.max())
