"""The CSNN paper's three examples: accuracy, training time against its recipe, and robustness.

python -m benchmarks.csnn
"""

import argparse
import time
from dataclasses import dataclass

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from benchmarks import DATA
from storeywatch_models.csnn import Options, fit
from storeywatch_models.csnn.module import TorchCSNN


@dataclass(frozen=True)
class Example:
    name: str
    train: list[str]
    test: list[str]
    target: str
    paper_sizes: tuple
    """States, and the neurons of both calculators (Tables 2 and 4)."""
    paper_passes: int

    def load(self, cases):
        tables = (
            np.loadtxt(DATA / self.name / f"{c}.csv", delimiter=",", skiprows=1) for c in cases
        )
        return [tuple(table.T) for table in tables]

    def published(self):
        table = np.loadtxt(DATA / self.name / "published.csv", delimiter=",", skiprows=1)
        return table[-len(self.test) :, 1]


def cases(first, last, digits=2):
    return [f"case{number:0{digits}}" for number in range(first, last + 1)]


EXAMPLES = (
    Example("zener", ["train"], cases(1, 9, 1), "worst 0.9999", (2, (2, 2), (1,)), 6000),
    Example("duffing", cases(1, 10), cases(11, 99), "0.995, 0.999", (2, (2, 2), (1,)), 3000),
    Example("hotel", cases(1, 15), cases(16, 21), "mean 0.94", (3, (3,), (1,)), 10_000),
)


def scores(model, records):
    """Pearson's r and the normalised RMS error, each (record,)."""
    pairs = [(model.predict(t, u)[:, 0], y) for t, u, y in records]
    r = [np.corrcoef(predicted, y)[0, 1] for predicted, y in pairs]
    return np.array(r), np.array([np.linalg.norm(p - y) / np.linalg.norm(y) for p, y in pairs])


def paper_pass_seconds(example, records, passes=3):
    """The paper's Algorithm 2: Adam on an eager rollout of all the records as one batch."""
    torch.manual_seed(0)
    module = TorchCSNN(1, *example.paper_sizes)
    optimiser = torch.optim.Adam(module.parameters())
    times, inputs, outputs = (torch.tensor(np.stack(c, axis=1)) for c in zip(*records, strict=True))
    seconds = []
    for _ in range(passes):
        start = time.process_time()
        optimiser.zero_grad()
        torch.mean((module(times[:, 0], inputs[..., None]) - outputs) ** 2).backward()
        optimiser.step()
        seconds.append(time.process_time() - start)
    return min(seconds)


def day_long(model, records):
    """The peak over 24 hours of the training inputs, and what is left 10 minutes after them."""
    interval, [network] = np.diff(records[0][0]).mean(), model.networks
    hour = np.resize(np.concatenate([u for _, u, _ in records]), round(3600 / interval))
    times, state = np.arange(len(hour)) * interval, np.zeros(network.states)
    peak = max(np.abs(network.predict(times, hour, state)).max() for _ in range(24))
    left = network.predict(times[: len(hour) // 6], np.zeros(len(hour) // 6), state)[-1]
    return peak / max(np.abs(y).max() for _, _, y in records), abs(left) / peak


def cost_of_dropping(model, records):
    rng, thinned = np.random.default_rng(0), []
    for record in records:
        kept = rng.random(len(record[0])) >= 0.3
        thinned.append([column[kept] for column in record])
    return (scores(model, records)[0] - scores(model, thinned)[0]).max()


def report(example, seed):
    train, test, paper = (
        example.load(example.train),
        example.load(example.test),
        example.published(),
    )
    start = time.process_time()
    found = fit(train, Options(seed=seed))
    seconds = time.process_time() - start
    linear = fit(train, Options(state_neurons=(), output_neurons=())).model
    [network] = found.model.networks
    print(
        f"{example.name}: {network.states} states, neurons {network.state.neurons} and "
        f"{network.output.neurons}, nonlinear ratio {found.nonlinear_ratio[0]:.0%}"
    )
    print(f"  paper   r worst {paper.min():.6f} mean {paper.mean():.6f} (target: {example.target})")
    for name, model in (("linear", linear), ("ours", found.model)):
        r, error = scores(model, test)
        print(
            f"  {name:7} r worst {r.min():.6f} mean {r.mean():.6f}, "
            f"normalised RMS error worst {error.max():.2g} mean {error.mean():.2g}"
        )
    below = [f"{example.test[i]} {r[i]:.4f} < {paper[i]:.4f}" for i in np.flatnonzero(r < paper)]
    print(f"  below the paper: {', '.join(below) or 'none'} (target: none)")
    eager = paper_pass_seconds(example, train) * example.paper_passes
    print(
        f"  fit {seconds:.2f} s (target: 60); the paper's {example.paper_passes} passes "
        f"{eager:.0f} s: {eager / seconds:.0f} times as long (target: 300)"
    )
    peak, left = day_long(found.model, train)
    print(f"  24 hours: peak {peak:.2f} of the training data's; {left:.1g} of it left at rest")
    if example.name == "zener":
        cost = cost_of_dropping(found.model, test[1:5])
        print(f"  30% of cases 2-5 dropped: r falls by {cost:.1g} (target: under 0.001)")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    seed = parser.parse_args().seed
    torch.set_num_threads(1)
    with threadpool_limits(1):
        start = time.process_time()
        fit(EXAMPLES[0].load(["train"]), Options(state_neurons=(2,), tolerance=1e-12, effort=0.01))
        print(f"Compiling or loading the kernels: {time.process_time() - start:.1f} s")
        for example in EXAMPLES:
            report(example, seed)


if __name__ == "__main__":
    main()
