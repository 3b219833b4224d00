"""Truth against verdict on three-dimensional OpenSees buildings drawn at random.

python -m benchmarks.survey [--first SEED] [--count N] [--jobs J] [--seconds S] [--verbose]
    [--earthquakes]

A seed fixes a building, its sensors, its damage and its records. It is commissioned on 20 minutes
of ambient vibration, then assessed on 10 minutes or `--seconds`, once healthy and once damaged,
each time in other weather. `--earthquakes` adds an earthquake of 0.02 to 0.1 g in each state.
"""

import argparse
import time
import traceback
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.buildings.drawn import LAYOUTS, draw_building, draw_damage, layout_of
from benchmarks.commissioning import commission_without_csnn
from storeywatch.assessment.assess import assess
from storeywatch.domain.errors import BadInputError
from storeywatch.domain.results import QUIET, Assessment

VERDICTS = ("changed", "cannot_tell", "partly_checked", "no_change_seen")
TRUTHS = ("healthy", "lost under 10%", "lost 10 to 20%", "lost 20% or more")
"""By the worst storey's loss to damage."""
DAMAGED = 0.05
"""The loss from which a storey counts as damaged."""
ABOVE_ROOF, EVERY_FLOOR = "more than the roof", "frame, every floor"
WEATHER = 0.07
"""The greatest share by which weather moves all stiffness from that at commissioning."""
SOFTENING = 0.15
"""The greatest share of all stiffness that is lost, harmlessly, at the peak of 0.1 g."""
NO_BASELINE = Assessment(status="cannot_tell", reason="no baseline")


@dataclass(frozen=True)
class Trial:
    """One assessment, judged against the truth."""

    excitation: str
    truth: str
    verdict: str
    covered: tuple[bool, ...]
    """For each storey and direction, whether its interval holds the truth."""
    damaged: tuple[bool, ...]
    """The same, for those that were damaged."""
    named: bool
    """Whether a storey that was damaged is called changed."""
    failures: tuple[str, ...]
    account: str


@dataclass
class Outcome:
    """All that came of one seed."""

    seed: int
    layout: str
    system: str
    description: str
    trials: list[Trial] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    """Those of commissioning, and exceptions."""
    seconds: Counter = field(default_factory=Counter)

    def timed(self, name, function, *arguments):
        began = time.process_time()
        try:
            return function(*arguments)
        finally:
            self.seconds[name] += time.process_time() - began


def judge(excitation, state, found):
    losses = {direction: state.losses(direction) for direction in "xy"}
    worst = max(loss.max() for loss in losses.values())
    truth = TRUTHS[1 + (worst >= 0.1) + (worst >= 0.2) if state.damage else 0]
    failures, covered, damaged, named, lines = set(), [], [], False, []
    if state.damage is None and found.verdict == "changed":
        failures.add("healthy, but changed")
    if worst >= 0.2 and found.verdict == "no_change_seen":
        failures.add("20% lost, but cleared")
    if found.sensor_faults:
        failures.add("sound sensor blamed")
    for one in found.by_storey:
        loss = losses[one.direction][one.storey - 1]
        index = 1 - (1 - state.weather) * (1 - loss)
        covered.append(one.low <= index <= one.high)
        damaged += covered[-1:] if loss >= DAMAGED else []
        if loss >= 0.2 and one.finding == "no_change_seen":
            failures.add("20% lost, but cleared")
        if state.damage and one.finding == "changed":
            # A storey beside the damage may lose a little too, through the joints that they share.
            struck = loss >= min(0.02, worst)
            named |= struck
            failures |= set() if struck else {"wrong storey named"}
        if not covered[-1] or one.finding == "changed" or loss >= DAMAGED:
            lines.append(
                f"    {one.direction} {one.storey}: truth {index:+.3f}, found "
                f"{one.index:+.3f} ({one.low:+.3f} to {one.high:+.3f}), {one.finding}"
            )
    lines += [f"    {one.probability:.2f} {one.detail}" for one in found.explanations[:2]]
    lines += [f"    {fault.channel}: {fault.kind}" for fault in found.sensor_faults]
    heading = (
        f"  {excitation}, {truth}, weather {state.weather:+.3f}: {found.verdict}"
        f"{f' ({found.reason})' if found.reason else ''}; "
        f"{sum(covered)} of {len(covered)} intervals cover\n"
        f"    modes: truth {_hertz(state.modes.frequencies)}; "
        f"found {_hertz([mode.frequency for mode in found.modes])}"
    )
    account = "\n".join([heading, *lines])
    hits = tuple(covered), tuple(damaged)
    return Trial(excitation, truth, found.verdict, *hits, named, tuple(failures), account)


def _hertz(frequencies):
    return " ".join(f"{frequency:.3f}" for frequency in frequencies[:6]) or "none"


def records(building, damage, seed, earthquakes, seconds):
    """Yields the excitation, the true state and the record of each trial."""
    for number, harm in enumerate([None, damage]):
        rng = np.random.default_rng([seed, 1, number])
        weather, strength = rng.uniform(-WEATHER, WEATHER), 2 ** rng.uniform(-1, 1.5)
        weather += 0.005 * np.log2(strength)  # stronger wind softens a building too
        tremor = rng.uniform(0.05, 0.7)
        record = building.ambient(seconds, rng, harm, weather, tremor=tremor, strength=strength)
        yield "ambient", building.state(harm, weather), record
        if earthquakes:
            peak, weather = rng.uniform(0.02, 0.1), rng.uniform(-WEATHER, WEATHER)
            softening = SOFTENING * rng.random() * (peak / 0.1) ** 0.5
            quake = building.earthquake(peak, rng, harm, weather, softening=softening)
            yield "earthquake", quake.state, quake.record


def survey(seed, earthquakes=False, seconds=600):
    rng, began = np.random.default_rng(seed), time.process_time()
    building = draw_building(rng)
    damage, structure = draw_damage(rng, building.design), building.structure()
    outcome = Outcome(seed, layout_of(building), building.design.system, f"{building}\n  {damage}")
    healthy = building.ambient(1200, rng, tremor=rng.uniform(0.05, 0.7))

    def attempt(name, function, *arguments):
        """None if it fails: one building's exception must not end the survey."""
        try:
            return outcome.timed(name, function, *arguments)
        except BadInputError as error:
            outcome.failures.append(f"{name} refused")
            outcome.description += f"\n  {error}"
        except Exception:
            outcome.failures.append(f"{name} crashed")
            outcome.description += f"\n{traceback.format_exc()}"

    with threadpool_limits(1):
        baseline = attempt("commission", commission_without_csnn, structure, [healthy])
        if baseline and baseline.sensor_faults:
            outcome.failures.append("sound sensor blamed at commissioning")
        for excitation, state, record in records(building, damage, seed, earthquakes, seconds):
            found = baseline and attempt("assess", assess, structure, baseline, record)
            outcome.trials.append(judge(excitation, state, found or NO_BASELINE))
    outcome.seconds["simulate"] = time.process_time() - began - outcome.seconds.total()
    return outcome


def _share(hits):
    return f"{sum(hits)} of {len(hits)} ({np.mean(hits):.1%})" if hits else "none"


def _table(header, rows):
    print()
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(map(str, row)), "|")


def _scores(trials):
    healthy = [trial.verdict for trial in trials if trial.truth == TRUTHS[0]]
    severe = [trial for trial in trials if trial.truth == TRUTHS[-1]]
    return (
        _share([verdict == "changed" for verdict in healthy]),
        _share([verdict in QUIET for verdict in healthy]),
        _share([verdict == "no_change_seen" for verdict in healthy]),
        _share(["20% lost, but cleared" in trial.failures for trial in severe]),
        _share([trial.verdict == "changed" for trial in severe]),
        _share([trial.named for trial in severe]),
        _share([hit for trial in trials for hit in trial.covered]),
        _share([hit for trial in trials for hit in trial.damaged]),
    )


def summarise(outcomes):
    groups, seeds = defaultdict(list), defaultdict(set)
    for outcome in outcomes:
        for failure in outcome.failures:
            seeds[failure].add(outcome.seed)
        for trial in outcome.trials:
            layouts = [outcome.layout, f"{outcome.system}, {outcome.layout}"]
            layouts += [ABOVE_ROOF] * (outcome.layout != "roof")
            for group in ("all", trial.excitation, outcome.system, *layouts):
                groups[group].append(trial)
            for failure in trial.failures:
                seeds[f"{failure}, {trial.excitation}"].add(outcome.seed)
            if (trial.truth, trial.verdict) == (TRUTHS[0], "cannot_tell"):
                seeds[f"healthy, but cannot tell, {trial.excitation}"].add(outcome.seed)
            if trial.covered and np.mean(trial.covered) < 0.75:
                seeds[f"under 75% of intervals cover, {trial.excitation}"].add(outcome.seed)

    counts = Counter((trial.excitation, trial.truth, trial.verdict) for trial in groups["all"])
    excitations = [name for name in ("ambient", "earthquake") if name in groups]
    _table(
        ["Excitation", "Truth", *VERDICTS],
        [
            [excitation, truth, *(counts[excitation, truth, verdict] for verdict in VERDICTS)]
            for excitation in excitations
            for truth in TRUTHS
        ],
    )
    names = ["all", *excitations, *LAYOUTS, ABOVE_ROOF, "frame", "dual", "wall", EVERY_FLOOR]
    healthy = [f"Healthy: {one}" for one in ("changed", "quiet", "no change seen")]
    severe = [f"20% lost: {one}" for one in ("cleared", "changed", "named")]
    _table(
        ["", *healthy, *severe, "Intervals cover", "Of damaged storeys"],
        [[name, *_scores(groups[name])] for name in names if name in groups],
    )
    print()
    for failure, where in sorted(seeds.items()):
        print(f"{failure}: seeds", *sorted(where))
    seconds = sum((outcome.seconds for outcome in outcomes), Counter())
    spent = ", ".join(f"{name} {total / len(outcomes):.1f} s" for name, total in seconds.items())
    print(f"Processor time for each building: {spent}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--first", type=int, default=0, metavar="SEED")
    parser.add_argument("--count", type=int, default=300)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--seconds", type=int, default=600, help="of each ambient record")
    parser.add_argument("--verbose", action="store_true", help="print every building and result")
    parser.add_argument("--earthquakes", action="store_true")
    options = parser.parse_args()
    seeds, outcomes = range(options.first, options.first + options.count), []
    each = partial(survey, earthquakes=options.earthquakes, seconds=options.seconds)
    with ProcessPoolExecutor(options.jobs) as pool:
        for outcome in pool.map(each, seeds):
            outcomes.append(outcome)
            if options.verbose:
                print(f"seed {outcome.seed}: {outcome.description}")
                print(*(trial.account for trial in outcome.trials), sep="\n", flush=True)
    summarise(outcomes)


if __name__ == "__main__":
    main()
