"""The CSNN kernel against eager torch, the live stream's cost, and the time to commission.

python -m benchmarks.csnn_speed
"""

import resource
import sys
import time

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.planar.buildings import shaken, shear_structure
from benchmarks.residual import samples_of
from storeywatch.commissioning.commission import commission
from storeywatch_models.csnn import Calculator, Network
from storeywatch_models.simulation.linear import synthetic_earthquake

RATE = 200


def seconds(work, repeats=5):
    """The least CPU time of several runs."""
    taken = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        taken.append(time.process_time() - start)
    return min(taken)


def random_network(size, rng):
    def layers(results):
        return rng.normal(size=(size, size + 1)), rng.normal(size=(results, size))

    state = Calculator(
        rng.normal(size=(size, size + 1)) - 10 * np.eye(size, size + 1), layers(size)
    )
    return Network(state, Calculator(rng.normal(size=(1, size + 1)), layers(1)), max_step=1.0)


def kernel_against_torch(size, rng):
    import torch  # only now, so that commissioning's memory does not include it

    from storeywatch_models.csnn.module import TorchCSNN

    torch.set_num_threads(1)
    network, count = random_network(size, rng), 500_000
    module = TorchCSNN.of(network)
    times, inputs = np.arange(count) / RATE, rng.normal(size=count)
    kernel = seconds(lambda: network.predict(times, inputs)) / count
    with torch.inference_mode():
        short = torch.tensor(times[:201])
        one, many = (torch.randn(201, n, 1, dtype=torch.float64) for n in (1, 1000))
        eager = seconds(lambda: module(short, one)) / 200
        batched = seconds(lambda: module(short, many)) / 200 / 1000
    print(
        f"{size} states and neurons: {kernel * 1e6:.3f} µs a step and its output, "
        f"{1e-6 / kernel:.1f} million a second (aim at 8: 5)\n"
        f"  eager torch {eager * 1e6:.0f} µs: {eager / kernel:.0f} times as long (target: 200)\n"
        f"  torch on 1,000 channels {batched * 1e6:.2f} µs each: {batched / kernel:.1f} times"
    )


def commission_twelve_channels(rng):
    ground = np.concatenate([synthetic_earthquake(RATE, 60, 1.0, rng) for _ in range(10)])
    record = shaken([0] * 11, ground, RATE, noise=0.05)
    start = time.process_time()
    baseline = commission(shear_structure(11), [record])
    taken = time.process_time() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        1e9 if sys.platform == "darwin" else 1e6
    )
    print(f"12 channels, 10 minutes at 200 Hz: {taken:.0f} s, {peak:.2f} GB (target: 180 s, 2 GB)")
    return baseline.predictors, record


def stream(predictors, record):
    frames = [slice(second * RATE, (second + 1) * RATE) for second in range(600)]

    def run(scale):
        for predictor in predictors:
            state, (times, inputs, measured) = predictor.start(), samples_of(predictor, record)
            inputs, measured = scale * inputs, scale * measured
            for frame in frames:
                predictor.advance(state, times[frame], inputs[frame], measured[frame])

    states = np.mean([predictor.monitor.network.states for predictor in predictors])
    for name, scale in (("at rest", 1e-3), ("in shaking", 1.0)):
        call = seconds(lambda scale=scale: run(scale), 3) / len(frames) / len(predictors)
        print(
            f"Its stream {name}, {states:.0f} states: {call * 1e6:.0f} µs a channel-second, "
            f"so 1,000 channels take {call * 1000:.0%} of a core"
        )


def main():
    rng = np.random.default_rng(0)
    with threadpool_limits(1):
        stream(*commission_twelve_channels(rng))
        for size in (3, 8):
            kernel_against_torch(size, rng)


if __name__ == "__main__":
    main()
