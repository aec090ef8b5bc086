"""How often the gate is right, and how many trials early stopping needs: a seeded simulation.

    python benchmarks/gate.py [errors | coverage] [--runs 1000] [--seed 0] [--baseline-rounds 3] [--drop 0.1]

Only the agent is simulated. Each repetition draws new cases, a baseline run and a candidate run, so the baseline's
own noise counts, and hands them to the product's gate and sequential test. Exits with 1 if a target is missed.
"""

import argparse
import sys
from collections.abc import Callable, Iterator
from random import Random
from statistics import fmean

from msgspec.structs import replace

from evaluator_agent.analysis.early_stopping import shuffled, sure_to_fail, trials_between_checks
from evaluator_agent.analysis.gate import gate_against_baseline
from evaluator_agent.analysis.gate_report import Gate
from evaluator_agent.analysis.intervals import paired_rate_difference, rate_interval
from evaluator_agent.analysis.results import ToolCall, TrialResult, rounds_by_case
from evaluator_agent.analysis.snapshot import RunConditions, Snapshot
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
    "98%, every case slips": (lambda random: 0.98, 0.98),
    "95%, both": (lambda random: random.betavariate(1.9, 0.1), 0.95),
}
# The share of trials that a drop may use, on 200 cases.
TRIAL_TARGETS = {0.1: 0.5, 0.2: 0.2}


def chances(random: Random, kind: Kind, cases: int, drop: float, shape: str) -> tuple[list[float], list[float]]:
    """Each case's chance before and after a change that costs `drop` on average over all such cases."""
    draw, mean = kind
    before, lost = [draw(random) for _ in range(cases)], drop / mean
    if shape == "spread":
        return before, [chance * (1 - lost) for chance in before]
    return before, [0 if random.random() < lost else chance for chance in before]


def simulate_trials(
    random: Random, chance: list[float], size: list[float], order: list[int], rounds: int
) -> list[TrialResult]:
    """Tool calls, tokens and time vary between cases and between rounds, and the change does not affect them."""
    results = []
    for number in range(1, rounds + 1):
        for case in order:
            passed, effort = random.random() < chance[case], size[case] * random.lognormvariate(0, 0.25)
            result = TrialResult(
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
            results.append(result)
    return results


def snapshot(trials: list[TrialResult], cases: int, stopped_early: bool = False) -> Snapshot:
    conditions = RunConditions(cases=dict.fromkeys(map(str, range(cases)), ""))
    unnamed = Snapshot(name="", run_id="", suite="", started="", conditions=conditions, trials=trials)
    return replace(unnamed, has_text=False, stopped_early=stopped_early)


def release(
    random: Random, kind: Kind, cases: int, drop: float, shape: str, baseline_rounds: int = ROUNDS
) -> tuple[Gate, Gate, float]:
    """One candidate's gate when it runs to the end and with early stopping, and the share of trials that took."""
    before, after = chances(random, kind, cases, drop, shape)
    size = [random.lognormvariate(0, 0.5) for _ in range(cases)]
    baseline = snapshot(simulate_trials(random, before, size, list(range(cases)), baseline_rounds), cases)
    trials = simulate_trials(random, after, size, shuffled(range(cases), random.getrandbits(32)), ROUNDS)
    whole = gate_against_baseline(baseline, snapshot(trials, cases))
    known, step = rounds_by_case(baseline.trials), trials_between_checks(len(trials))
    for used in range(step, len(trials), step):
        if sure_to_fail(trials[:used], len(trials), baseline.gate_limits(), known):
            return whole, gate_against_baseline(baseline, snapshot(trials[:used], cases, True)), used / len(trials)
    return whole, whole, 1.0


def errors(runs: int, seed: int, baseline_rounds: int, only_drop: float | None) -> Iterator[bool]:
    print("| Suite | Cases | True drop | Failed | Inconclusive | Failed with --early-stop | Trials used | Target |")
    print("|---|---|---|---|---|---|---|---|")
    unchanged = [(cases, 0.0, "") for cases in (10, 50, 200)]
    dropped = [(200, drop, shape) for drop in TRIAL_TARGETS for shape in ("concentrated", "spread")]
    for cases, drop, shape in (row for row in unchanged + dropped if only_drop in (None, row[1])):
        for name, kind in SUITES.items():
            random = Random(f"{seed} {name} {cases} {drop} {shape}")
            releases = (release(random, kind, cases, drop, shape, baseline_rounds) for _ in range(runs))
            rows = [
                (whole.outcome == "failed", whole.outcome == "inconclusive", early.outcome == "failed", share)
                for whole, early, share in releases
            ]
            failed, unsettled, stopped, used = map(fmean, zip(*rows, strict=True))
            met = stopped >= 0.95 and used <= TRIAL_TARGETS[drop] if drop else stopped <= 0.05
            change = f"{drop * 100:.0f} points, {shape}" if drop else "none"
            figures = f"{failed:.1%} | {unsettled:.1%} | {stopped:.1%} | {used:.0%}"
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
    parser.add_argument("--drop", type=float, choices=(0, *TRIAL_TARGETS), help="only these rows of that table")
    arguments = parser.parse_args()
    met: list[bool] = []
    if arguments.table != "coverage":
        met += errors(arguments.runs, arguments.seed, arguments.baseline_rounds, arguments.drop)
        print()
    if arguments.table != "errors":
        met += coverage(arguments.runs, arguments.seed)
    print(f"\n{sum(met)} of {len(met)} targets met")
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
