"""Compares `expected.calls` with tau2's own `action_checks`, expected call by expected call.

    python -m benchmarks.action_checks FOLDER

FOLDER holds tau.jsonl.gz and tau.outcomes.jsonl. Exits with 1 if a disagreement is of no known kind.
"""

import argparse
import sys
from collections import Counter
from pathlib import Path

from benchmarks.tau_runs import scored_runs
from evaluator_agent.scoring.verdict import StepRow
from evaluator_agent.suite.matching import matches

AGREE = "agree"
UNEXPLAINED = "unexplained"


def kind_of(row: StepRow, rows: list[StepRow], tau_matched: bool) -> str:
    if (row.outcome == "matched") == tau_matched:
        return AGREE
    if tau_matched and row.outcome == "out_of_order":
        return "made out of order; tau2 ignores order"
    if tau_matched and row.outcome == "failed":
        return "made, but the tool refused it; tau2 counts the attempt"
    taken = (other for other in rows if other.outcome in ("matched", "out_of_order") and other is not row)
    if tau_matched and any(o.tool == row.expected_tool and matches(row.expected_args or {}, o.args) for o in taken):
        return "expected again but not made again; tau2 lets one call serve for both"
    return UNEXPLAINED


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    kinds: Counter[str] = Counter()
    runs = runs_agreed = 0
    for result, _, outcome in scored_runs(parser.parse_args().folder, "action_checks"):
        rows = [row for row in result.detail.steps if row.expected_tool] if result.detail else []
        theirs = {place: check["match"] for place, check in enumerate(outcome["action_checks"], 1)}
        runs += 1
        runs_agreed += all(f.rule != "calls" for f in result.findings) == all(theirs.values())
        for row in rows:
            kind = kind_of(row, rows, theirs[row.place or 0])
            kinds[kind] += 1
            if kind == UNEXPLAINED:
                print(f"{result.id}: {row}")
    print(f"Runs with the same outcome: {runs_agreed} of {runs}\nExpected calls: {kinds.total()}")
    for kind, count in kinds.most_common():
        print(f"{count:6}  {kind}")
    return int(UNEXPLAINED in kinds)


if __name__ == "__main__":
    sys.exit(main())
