"""How often the gate is right, and how many trials it needs: a seeded simulation.

    python benchmarks/gate.py [errors | coverage] [--runs 1000] [--seed 0] [--baseline-rounds 3] [--drop 0.1]
                              [--cases 200] [--suite mixed]

Only the agent is simulated. Each repetition draws new cases, a baseline run and a candidate run, so the baseline's
own noise counts, and hands them to the product's gate and sequential tests. Exits with 1 if a target is missed.
"""

import argparse
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import product
from math import sqrt
from random import Random
from statistics import fmean, pstdev
from typing import NamedTuple

from msgspec.structs import replace

from evaluator_agent.analysis.early_stopping import shuffled, sure_to_fail, trials_between_checks
from evaluator_agent.analysis.gate import gate_against_baseline
from evaluator_agent.analysis.gate_report import UnevenRounds
from evaluator_agent.analysis.intervals import paired_rate_difference, rate_interval
from evaluator_agent.analysis.results import ToolCall, TrialResult, rounds_by_case
from evaluator_agent.analysis.settling import early_looks, plan_extra_rounds, retested_rates
from evaluator_agent.analysis.snapshot import RunConditions, Snapshot, pair_cases
from evaluator_agent.scoring.verdict import Scores

ROUNDS = 3
CALL = ToolCall("look_up", {}, "ok", 1)

# How to draw a case's chance of passing, and the mean of that chance.
Kind = tuple[Callable[[Random], float], float]
SUITES: dict[str, Kind] = {
    "steady": (lambda random: random.choices((1, 0.5, 0), (88, 4, 8))[0], 0.9),
    "mixed": (lambda random: random.betavariate(1.2, 0.3), 0.8),
    "flaky": (lambda random: random.betavariate(16, 4), 0.8),
    "coin toss": (lambda random: 0.5, 0.5),
}
NEAR_PERFECT: dict[str, Kind] = {
    "98%, a few cases always fail": (lambda random: float(random.random() < 0.98), 0.98),
    "98%, every case fails now and then": (lambda random: 0.98, 0.98),
    "95%, both": (lambda random: random.betavariate(1.9, 0.1), 0.95),
}
DROPS = (0.1, 0.2)
MAX_FALSE_FAILURES, MAX_FALSE_PASSES = 0.05, 0.03
# On 200 cases: the share of trials that an unchanged agent may use, and how often a 10-point drop must be `failed`.
# Where every case is flaky, the baseline's own three rounds leave a doubt that no stopping rule can remove.
MAX_TRIALS_TO_PASS = {"steady": 0.5, "mixed": 0.5, "flaky": 0.5, "coin toss": 0.6}
MIN_CAUGHT = {"steady": 0.95, "mixed": 0.95, "flaky": 0.9, "coin toss": 0.85}
MAX_TRIALS_TO_FAIL = {0.1: 0.5, 0.2: 0.2}


def chances(random: Random, kind: Kind, cases: int, drop: float, shape: str) -> tuple[list[float], list[float]]:
    """Each case's chance before and after a change that costs `drop` on average over all such cases."""
    draw, mean = kind
    before, lost = [draw(random) for _ in range(cases)], drop / mean
    if shape == "spread":
        return before, [chance * (1 - lost) for chance in before]
    return before, [0 if random.random() < lost else chance for chance in before]


def simulate_trial(random: Random, case: int, number: int, chance: float, size: float) -> TrialResult:
    """Tool calls, tokens and time vary between cases and between rounds, and the change does not affect them."""
    passed, effort = random.random() < chance, size * random.lognormvariate(0, 0.25)
    return TrialResult(
        id=f"{case}#{number}",
        case_id=str(case),
        round=number,
        status="passed" if passed else "failed",
        grade=3 if passed else 1,
        scores=Scores(),
        findings=[],
        ending="completed",
        answer="",
        tool_calls=[CALL] * round(2 * effort),
        tokens=round(2000 * effort),
        seconds=3 * effort * random.lognormvariate(0, 0.25),
    )


def snapshot(trials: list[TrialResult], cases: int) -> Snapshot:
    conditions = RunConditions(cases=dict.fromkeys(map(str, range(cases)), ""))
    return Snapshot(name="", run_id="", suite="", started="", conditions=conditions, has_text=False, trials=trials)


class Release(NamedTuple):
    """One candidate's outcomes."""

    whole: str
    early: str  # with --early-stop
    extended: str  # with that, and --extra-trials for as many trials again
    trials_used: float  # the share of the planned ones, with --early-stop


def release(random: Random, kind: Kind, cases: int, drop: float, shape: str, baseline_rounds: int = ROUNDS) -> Release:
    before, after = chances(random, kind, cases, drop, shape)
    size = [random.lognormvariate(0, 0.5) for _ in range(cases)]

    def run(chance: list[float], plan: Iterable[tuple[int, int]]) -> list[TrialResult]:
        return [simulate_trial(random, case, number, chance[case], size[case]) for case, number in plan]

    baseline = snapshot(run(before, product(range(cases), range(1, baseline_rounds + 1))), cases)
    order = shuffled(list(product(range(cases), range(1, ROUNDS + 1))), random.getrandbits(32))
    candidate = snapshot(run(after, sorted(order, key=lambda trial: trial[1])), cases)
    whole = gate_against_baseline(baseline, candidate)
    if stopped := stop_early(baseline, candidate):
        return Release(whole.outcome, stopped[0], *stopped)
    extended: str = whole.outcome
    if whole.outcome == whole.changes[0].standing == "inconclusive":
        extended = extend(baseline, candidate, partial(run, after))
    return Release(whole.outcome, whole.outcome, extended, 1.0)


def stop_early(baseline: Snapshot, candidate: Snapshot) -> tuple[str, float] | None:
    """The outcome at the first check or look that stops the run, and the share of the trials that it took."""
    planned, cases, known = len(candidate.trials), len(candidate.conditions.cases), rounds_by_case(baseline.trials)
    step = trials_between_checks(planned)
    looks = {rounds * cases: rounds for rounds in early_looks(ROUNDS)}
    for used in sorted({*range(step, planned, step), *looks}):
        seen = replace(candidate, trials=candidate.trials[:used], stopped_early=True)
        if used % step == 0 and sure_to_fail(seen.trials, planned, baseline.gate_limits(), known):
            return gate_against_baseline(baseline, seen).outcome, used / planned
        if used in looks:
            seen.uneven = UnevenRounds(ROUNDS, looks[used], trials_not_run=planned - used)
            if gate_against_baseline(baseline, seen).outcome == "passed":
                return "passed", used / planned
    return None


def extend(baseline: Snapshot, candidate: Snapshot, run: Callable[[list[tuple[int, int]]], list[TrialResult]]) -> str:
    pairs, _ = pair_cases(baseline, candidate)
    shared, added = plan_extra_rounds(pairs, list(pairs), ROUNDS, len(candidate.trials))
    if not added:
        return "inconclusive"
    rounds = UnevenRounds(ROUNDS, shared, extra_trials=len(added))
    extended = replace(candidate, uneven=rounds, retests=run([(int(case_id), number) for case_id, number in added]))
    rounds.retested = retested_rates(pair_cases(baseline, extended.with_retests())[0], rounds)
    return gate_against_baseline(baseline, extended).outcome


def meets_targets(name: str, cases: int, drop: float, releases: list[Release]) -> bool:
    """A share misses its target only if it is past it by more than two of the simulation's standard errors."""

    def at_most(limit: float, events: Iterable[bool]) -> bool:
        return fmean(events) <= limit + 2 * sqrt(limit * (1 - limit) / len(releases))

    shares = [each.trials_used for each in releases]
    used = fmean(shares) - 2 * pstdev(shares) / sqrt(len(shares))
    if not drop:
        cheap = cases < 200 or used <= MAX_TRIALS_TO_PASS[name]
        return cheap and at_most(MAX_FALSE_FAILURES, (each.extended == "failed" for each in releases))
    if cases < 200:  # too few to show such a drop reliably, so the options need only add little to the whole run's risk
        return at_most(MAX_FALSE_PASSES, (each.extended == "passed" != each.whole for each in releases))
    return (
        at_most(MAX_FALSE_PASSES, (each.extended == "passed" for each in releases))
        and at_most(1 - MIN_CAUGHT[name], (each.early != "failed" for each in releases))
        and used <= MAX_TRIALS_TO_FAIL[drop]
    )


def errors(arguments: argparse.Namespace) -> Iterator[bool]:
    print("| Suite | Cases | True drop | Whole run | With --early-stop | Trials used | And --extra-trials | Target |")
    print("|---|---|---|---|---|---|---|---|")
    rows = [(cases, 0.0, "") for cases in (10, 50, 200)] + [(50, 0.1, "spread")]
    rows += [(200, drop, shape) for drop in DROPS for shape in ("concentrated", "spread")]
    for (cases, drop, shape), (name, kind) in product(rows, SUITES.items()):
        if arguments.drop in (None, drop) and arguments.cases in (None, cases) and arguments.suite in (None, name):
            random = Random(f"{arguments.seed} {name} {cases} {drop} {shape}")
            runs = [release(random, kind, cases, drop, shape, arguments.baseline_rounds) for _ in range(arguments.runs)]
            *outcomes, used = zip(*runs, strict=True)
            whole, early, extended = (
                " / ".join(f"{100 * each.count(word) / len(runs):.1f}" for word in ("passed", "inconclusive", "failed"))
                for each in outcomes
            )
            met = meets_targets(name, cases, drop, runs)
            change = f"{drop * 100:.0f} points, {shape}" if drop else "none"
            figures = f"{whole} | {early} | {fmean(used):.0%} | {extended}"
            print(f"| {name} | {cases} | {change} | {figures} | {'met' if met else 'missed'} |", flush=True)
            yield met


def covers(random: Random, kind: Kind, cases: int) -> tuple[bool, bool, bool]:
    """Whether the intervals hold the true pass rate, a true difference of 0, and a true drop of 10 points."""
    before, after = chances(random, kind, cases, 0.1, random.choice(("concentrated", "spread")))
    first, second, worse = (
        [sum(random.random() < chance for _ in range(ROUNDS)) for chance in run] for run in (before, before, after)
    )

    def holds(other: list[int], truth: float) -> bool:
        rates = [(old / ROUNDS, new / ROUNDS) for old, new in zip(first, other, strict=True)]
        estimate = paired_rate_difference(rates, equal_rounds=True)
        assert estimate and estimate.interval
        return estimate.interval[0] <= truth <= estimate.interval[1]

    rate = rate_interval([(passed, ROUNDS) for passed in first])
    assert rate
    return rate[0] <= kind[1] <= rate[1], holds(second, 0), holds(worse, -0.1)


def coverage(runs: int, seed: int) -> Iterator[bool]:
    sizes = (5, 10, 20, 50, 200)
    print(f"| Suite | {' | '.join(f'{cases} cases' for cases in sizes)} |\n|{'---|' * (len(sizes) + 1)}")
    for name, kind in (SUITES | NEAR_PERFECT).items():
        cells = []
        for cases in sizes:
            random = Random(f"{seed} {name} {cases}")
            shares = [*map(fmean, zip(*(covers(random, kind, cases) for _ in range(runs)), strict=True))]
            cells.append(" / ".join(f"{share * 100:.0f}" for share in shares))
            yield min(shares) >= 0.925
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("table", nargs="?", choices=("errors", "coverage"), help="default: both")
    parser.add_argument("--runs", type=int, default=1000, help="repetitions for each row")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--baseline-rounds", type=int, default=ROUNDS, help="for the table of errors")
    parser.add_argument("--drop", type=float, choices=(0, *DROPS), help="only these rows of that table")
    parser.add_argument("--cases", type=int, choices=(10, 50, 200), help="likewise")
    parser.add_argument("--suite", choices=SUITES, help="likewise")
    arguments = parser.parse_args()
    met: list[bool] = []
    if arguments.table != "coverage":
        met += errors(arguments)
        print()
    if arguments.table != "errors":
        met += coverage(arguments.runs, arguments.seed)
    print(f"\n{sum(met)} of {len(met)} targets met")
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
