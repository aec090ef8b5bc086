"""Simulates how often a comparison of candidates calls noise a difference, and how often it finds a real one."""

import argparse
from random import Random

from evaluator_agent.analysis.candidates import Entrant, compare_candidates
from evaluator_agent.analysis.results import TrialResult
from evaluator_agent.analysis.snapshot import RunConditions, Snapshot
from evaluator_agent.scoring.verdict import Scores

DROP = 0.2
SETTINGS = [(5, 1, 3), (20, 1, 3), (20, 3, 3), (20, 3, 8), (100, 3, 3)]  # cases, rounds, candidates


def entrant(name: str, chances: list[float], rounds: int, random: Random) -> Entrant:
    """Its trials have a metric from 0 to 1, a rare count, and skewed tokens, costs and times."""
    trials = [
        TrialResult(
            id=f"{case}#{number}",
            case_id=str(case),
            round=number,
            status="passed" if random.random() < chance else "failed",
            grade=None,
            scores=Scores(),
            findings=[],
            ending="completed",
            answer="",
            tool_calls=[],
            tokens=round(random.lognormvariate(6 + case % 3, 0.5)),
            seconds=random.lognormvariate(0, 1),
            metrics={"share": random.betavariate(5, 1 + case % 4), "count": int(random.expovariate(1))},
        )
        for case, chance in enumerate(chances)
        for number in range(1, rounds + 1)
    ]
    snapshot = Snapshot(name=name, run_id=name, suite="", started="", conditions=RunConditions(), trials=trials)
    return Entrant(name, snapshot, {trial.id: (trial.tokens or 0) * random.uniform(1, 2) / 1e6 for trial in trials})


def simulate(cases: int, rounds: int, candidates: int, drop: float, repetitions: int) -> float:
    """With no `drop`, the share of comparisons with any false alarm. With one, the share that find it."""
    random, hits = Random(0), 0
    for _ in range(repetitions):
        chances = [random.betavariate(1.2, 0.3) for _ in range(cases)]  # a mean of 0.8, as in the gate's mixed suite
        lowered = [chance * (1 - drop / 0.8) for chance in chances]
        entrants = [entrant(str(at), lowered if at == 1 else chances, rounds, random) for at in range(candidates)]
        clear = [each for each in compare_candidates(entrants, interleaved=True).differences if each.beyond_noise]
        hits += any(not drop or (each.candidate, each.kind) == ("1", "pass_rate") for each in clear)
    return hits / repetitions


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repetitions", type=int, default=1000)
    repetitions = parser.parse_args().repetitions
    print("| Cases | Rounds | Candidates | Any false alarm | A 20-point drop is found |\n|---|---|---|---|---|")
    for setting in SETTINGS:
        rates = (f"{simulate(*setting, drop, repetitions):.1%}" for drop in (0, DROP))
        print(f"| {' | '.join([*map(str, setting), *rates])} |", flush=True)


if __name__ == "__main__":
    main()
