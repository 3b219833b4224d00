"""Accuracy of the damage indices where a measured ground motion drives the response.

python -m benchmarks.pnode [paper] [cubic] [taller] [learnt] [measured] [intervals]

Each part returns its rows as (case, measured, target). All use the public
`commission` and `assess`.
"""

import sys
from functools import cache

import numpy as np

from benchmarks import DATA
from benchmarks.commissioning import commission_without_csnn as commission
from benchmarks.planar.buildings import STIFFNESS, shear_building
from benchmarks.planar.shake_table import (
    Shaking,
    accelerometers,
    as_in_the_paper,
    hardening,
    made_up,
    recorded,
    white_noise,
)
from storeywatch.assessment.assess import assess
from storeywatch.commissioning.commission import design_baseline
from storeywatch.domain.structure import Structure
from storeywatch.records import read_record
from storeywatch_models.pnode import fit_pnode

EARTHQUAKES = ("elcentro_1940", "hachinohe_1968", "kobe_1995", "northridge_1994")
SEEDS = range(10)
THIRTY = (0.3, 0, 0)


def ground(seed):
    """The four earthquakes and white noise in turn, 32 s each."""
    return recorded(DATA, EARTHQUAKES[seed % 5]) if seed % 5 < 4 else white_noise(seed)


def indices(assessment, count):
    """NaN unless all `count` were assessed."""
    found = [entry.index for entry in assessment.indices]
    return np.array(found if len(found) == count else [np.nan] * count)


def spread(errors):
    return f"{np.median(errors):.4f} (worst {np.max(errors):.4f})"


def error(structure, losses, baseline=None, grounds=ground, **options):
    """The worst storey's error: its median and its worst over the seeds."""
    baseline = baseline or design_baseline(structure, csnns=False)
    errors = []
    for seed in SEEDS:
        shaking = Shaking.of(shear_building(losses), grounds(seed))
        result = assess(structure, baseline, shaking.record(structure, seed=seed, **options))
        truth = [np.mean([losses[s - 1] for s in entry.storeys]) for entry in result.indices]
        count = len({channel.level for channel in structure.channels}) - 1
        errors.append(np.abs(indices(result, count) - (truth or 0)).max())
    return spread(errors)


def paper():
    measured, bare = as_in_the_paper(), accelerometers(3)
    yield "3 storeys, displacement and velocity, 5% noise", error(measured, THIRTY), "0.005"
    yield "The same, 10% noise", error(measured, THIRTY, noise=0.1), "0.01"
    for losses in (THIRTY, (0.1, 0, 0), (0.5, 0, 0), (0.3, 0.3, 0)):
        yield f"Accelerometers alone, losses {losses}", error(bare, losses), "0.01"
    irregular = error(bare, THIRTY, grounds=lambda _: ground(0), jitter=0.5)
    yield "El Centro, intervals that vary by ±50%", irregular, "0.02"


def cubic():
    structure, spring = as_in_the_paper(), cache(lambda kind: hardening(ground(kind)))
    baseline, healthy = design_baseline(structure, csnns=False), shear_building([0, 0, 0])
    errors, false, shares, silenced = [], 0, [], []
    for seed in SEEDS:
        shaking, truth = spring(seed % 5)
        peak = np.abs(shaking.response.displacement[:, 0]).max()
        shares.append(truth * peak**2 / (truth * peak**2 + STIFFNESS))
        result = assess(structure, baseline, shaking.record(structure, seed=seed))
        found = [entry.cubic for entry in result.indices] or [None]
        errors.append(abs((found[0] or 0) / truth - 1))
        false += sum(value is not None for value in found[1:])
        off = fit_pnode(
            healthy, shaking.motion(structure, seed=seed), [[0], [1], [2]], nonlinear=False
        )
        silenced.append(np.abs(off.indices).max())
    carried = f"{np.mean(shares):.0%}"
    yield f"Cubic spring ({carried} of the peak force): error of `cubic`", spread(errors), "0.05"
    yield "Other storeys given a `cubic`", str(false), "0"
    failure = f"no `cubic`; false index {np.median(silenced):.3f}"
    yield "The same with the tanh layers off", failure, "fails"


def taller():
    losses = np.eye(10)[3] * 0.2
    yield "10 storeys, 20% lost in storey 4, 5% noise", error(accelerometers(10), losses), "0.025"
    sparse = error(accelerometers(6, (2, 4, 6)), (0, 0, 0.2, 0.2, 0, 0))
    yield "6 storeys, sensors on floors 2, 4 and 6", sparse, ""
    yield "3 storeys, 80% lost in each", error(accelerometers(3), (0.8, 0.8, 0.8)), ""


def learnt():
    """With no masses or stiffnesses given, commissioned on one other earthquake."""
    structure = Structure(**accelerometers(3).model_dump() | {"storeys": [{"height": 3}] * 3})
    healthy = Shaking.of(shear_building([0, 0, 0]), made_up(99)).record(structure, seed=99)
    baseline = commission(structure, [healthy])
    yield "3 storeys, prior learnt from one earthquake", error(structure, THIRTY, baseline), "0.01"


def measured():
    channels = [
        {
            "name": f"floor{level}" if level else "ground",
            "level": level,
            "direction": "x",
            "unit": "m/s2",
        }
        for level in range(4)
    ]
    structure = Structure(id="xsens", storeys=[{"height": 0.3}] * 3, channels=channels)
    stiff, flexible = (
        read_record(DATA / "xsens" / f"{n}.csv", structure) for n in ("stiff", "flexible")
    )
    lost = indices(assess(structure, commission(structure, [stiff]), flexible), 3)
    yield "Measured: xsens, stiff to flexible", ", ".join(f"{x:.3f}" for x in lost), "0.65 to 0.92"
    baseline = commission(structure, [stiff.between(0, 45)])
    windows = [
        (start, start + length) for length in (30, 45, 60) for start in range(45, 106 - length, 5)
    ]
    results = [assess(structure, baseline, stiff.between(*window)) for window in windows]
    largest = max(np.abs(indices(result, 3)).max() for result in results)
    damaged = sum(entry.damaged for result in results for entry in result.indices)
    case = f"Measured: xsens, first 45 s against {len(windows)} later windows"
    yield case, f"largest index {largest:.3f}; {damaged} damaged", "none damaged"


def intervals(trials=200):
    """Random losses, noise and excitation, on the paper's three storeys."""
    structure, rng = accelerometers(3), np.random.default_rng(0)
    baseline = design_baseline(structure, csnns=False)
    inside, widths, cubics = [], [], 0
    for seed in range(trials):
        losses = rng.uniform(0, 0.5, 3) * (rng.random(3) < 0.5)
        shaking = Shaking.of(shear_building(losses), ground(seed) if seed % 2 else made_up(seed))
        record = shaking.record(structure, noise=rng.uniform(0.02, 0.1), seed=seed)
        for entry in assess(structure, baseline, record).indices:
            inside.append(entry.low <= losses[entry.storeys[0] - 1] <= entry.high)
            widths.append(entry.high - entry.low)
            cubics += entry.cubic is not None
    covered = f"{np.sum(inside) / (3 * trials):.1%}; median width {np.median(widths):.4f}"
    yield f"Intervals that hold the truth, {trials} trials", covered, "90 to 99%"
    yield "Linear storeys given a `cubic` in those trials", str(cubics), "0"


PARTS = (paper, cubic, taller, learnt, measured, intervals)

if __name__ == "__main__":
    print("| Case | Measured | Target |\n|---|---|---|")
    for part in PARTS:
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            for row in part():
                print("|", " | ".join(row), "|", flush=True)
