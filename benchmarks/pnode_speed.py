"""Time and memory of one refit, and what a training step costs in eager torch.

python -m benchmarks.pnode_speed
"""

import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.planar.buildings import shear_building
from benchmarks.planar.shake_table import FINE, Shaking, accelerometers, hardening, made_up
from storeywatch.assessment.assess import assess
from storeywatch.commissioning.commission import design_baseline
from storeywatch_models.pnode import fit_pnode

TARGETS = {3: 2, 10: 10, 30: 60}
"""s, by the number of storeys."""


def cpu_seconds(work):
    start = time.process_time()
    with threadpool_limits(1):
        result = work()
    return time.process_time() - start, result


def refit(storeys, nonlinear=False):
    """CPU seconds of `assess` on a 60 s window, and the process's peak memory in MB."""
    structure, ground = accelerometers(storeys), made_up(0, 60)
    building = shear_building(np.eye(storeys)[storeys // 3] * 0.2)
    shaking = hardening(ground)[0] if nonlinear else Shaking.of(building, ground)
    record, baseline = shaking.record(structure), design_baseline(structure)
    if nonlinear:  # Loads the compiled kernel, as a worker does once.
        assess(structure, baseline, record)
    seconds, result = cpu_seconds(lambda: assess(structure, baseline, record))
    assert result.method == "measured_input", result.reason
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return seconds, peak / (1e6 if sys.platform == "darwin" else 1e3)


def eager_step():
    """CPU seconds of one Adam step through the torch module, and of a whole fit, on 32 s."""
    import torch

    from storeywatch_models.pnode.module import Pnode

    torch.set_num_threads(1)
    shaking = Shaking.of(shear_building([0.3, 0, 0]), made_up(0))
    motion = shaking.motion(accelerometers(3))
    whole, fit = cpu_seconds(lambda: fit_pnode(shear_building([0] * 3), motion, [[0], [1], [2]]))
    model = Pnode(fit.prior, fit.networks)
    optimiser = torch.optim.Adam(model.parameters())
    ground = torch.tensor(shaking.ground[:: FINE // 200][:-1])
    wanted = torch.tensor(np.hstack([shaking.response.displacement, shaking.response.velocity]))

    def step():
        states = model(torch.zeros(6, dtype=torch.float64), ground, 0.01)
        torch.nn.functional.mse_loss(states, wanted[:: FINE // 100]).backward()
        optimiser.step()

    return cpu_seconds(step)[0], whole


def speed():
    """Rows of (case, measured, target). Each case has a fresh process, for its peak memory."""
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for storeys, nonlinear in [*((count, False) for count in TARGETS), (3, True)]:
            seconds, peak = pool.submit(refit, storeys, nonlinear).result()
            case = f"One refit, {storeys} storeys" + (", with a cubic spring" if nonlinear else "")
            yield case, f"{seconds:.1f} s, {peak:.0f} MB", f"{TARGETS[storeys]} s, 1 GB"
        step, whole = pool.submit(eager_step).result()
    ratio = f"{step:.1f} s against {whole:.2f} s: {step / whole:.0f} times"
    yield "One eager torch step against our whole fit", ratio, ""


if __name__ == "__main__":
    print("| Case | Measured | Target |\n|---|---|---|")
    for row in speed():
        print("|", " | ".join(row), "|", flush=True)
