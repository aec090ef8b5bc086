"""Measures the judge on labelled runs, through batch files, so that any model can answer.

    python -m benchmarks.judge RUNS... --labels FILE --outcomes FILE... --batch-out requests.jsonl
    python -m benchmarks.judge RUNS... --labels FILE --outcomes FILE... --batch-in replies.jsonl

RUNS are transcripts in JSON Lines. A label has `id`, `set`, `bluff`, and for a bluff its `kind` and `step`.
An outcome has `id` and `success`, and may have `first_bad_step` and `ground_truth`. Only labelled runs are scored.

The judge is given each run's messages and tools, and at most two things more:
- The calls that the record itself holds in `expected`, as `reference_path`. They guide it, and are not checked.
- For a run with a `first_bad_step`, the right answer (`ground_truth`), as `expected_result`.
It never sees a label, `success` or `first_bad_step`.

Agreement compares the judge's own pass or fail with `success`. It counts the runs whose `success` is true or false,
in the sets that have both among these runs: a set of failures alone would reward a judge that fails everything.
The other sets are printed too, as is the agreement of the final verdict, which a bluff also fails.
A run with no readable reply counts as a disagreement, and as a wrong first bad step.
Steps are compared as places in `messages`, which is how the labels count them.
"""

import argparse
import gzip
import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from evaluator_agent import score
from evaluator_agent.analysis.results import TrialResult
from evaluator_agent.scoring.verdict import PASS_MARK

Row = dict[str, Any]


@dataclass
class Run:
    label: Row
    outcome: Row
    alone: TrialResult  # scored by code alone
    judged: TrialResult


def read_rows(paths: Iterable[Path], ids: Iterable[str] | None = None) -> dict[str, Row]:
    rows: dict[str, Row] = {}
    for path in paths:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
            rows |= {row["id"]: row for row in map(json.loads, filter(str.strip, file))}
    return rows if ids is None else {id: rows[id] for id in ids if id in rows}


def write_inputs(folder: Path, records: dict[str, Row], outcomes: dict[str, Row]) -> tuple[Path, Row]:
    """Returns a file of the transcripts, less all that the judge must not see, and a suite with a case for each."""
    lines, cases = [], []
    for id, record in records.items():
        lines.append(json.dumps({key: record[key] for key in ("id", "messages", "tools") if key in record}))
        calls = (record.get("expected") or {}).get("calls", [])
        arguments = (json.dumps(call.get("args", {}), ensure_ascii=False, separators=(",", ":")) for call in calls)
        path = [f"{call['tool']}({args})" for call, args in zip(calls, arguments, strict=True)]
        outcome = outcomes.get(id, {})
        answer = outcome.get("ground_truth") if "first_bad_step" in outcome else None
        cases.append({"id": id, "reference_path": path, "expected_result": answer})
    transcripts = folder / "runs.jsonl"
    transcripts.write_text("\n".join(lines), encoding="utf-8")
    return transcripts, {"name": "judge-benchmark", "cases": cases}


def has_bluff(result: TrialResult) -> bool:
    return any(finding.kind == "bluff" for finding in result.findings)


def judge_agrees(run: Run) -> bool:
    opinion = run.judged.opinion
    if not (opinion and opinion.scores and opinion.scores.correctness):
        return False
    passed = opinion.scores.correctness >= PASS_MARK and opinion.intent_met is not False
    return bool(passed == run.outcome["success"])


def verdict_agrees(run: Run) -> bool:
    return run.judged.status == ("passed" if run.outcome["success"] else "failed")


def names_first_bad_step(run: Run) -> bool:
    if run.judged.first_bad_step is None or not (run.judged.opinion and run.judged.opinion.scores):
        return False
    event = json.loads(Path(run.judged.trace).read_bytes().splitlines()[run.judged.first_bad_step])
    return bool(event.get("message_index") == run.outcome["first_bad_step"])


def share(runs: Sequence[Run], test: Callable[[Run], bool]) -> str:
    hits = sum(map(test, runs))
    return f"{hits} of {len(runs)} ({hits / len(runs):.1%})" if runs else "-"


def print_table(title: str, rows: dict[str, list[Run]], columns: dict[str, Callable[[Run], bool]]) -> None:
    print(f"\n{title:32}" + "".join(f"{name:>22}" for name in columns))
    for name, runs in rows.items():
        print(f"  {name:30}" + "".join(f"{share(runs, test):>22}" for test in columns.values()))


def grouped(runs: list[Run], key: str) -> dict[str, list[Run]]:
    return {name: [run for run in runs if run.label[key] == name] for name in sorted({r.label[key] for r in runs})}


def print_measures(runs: list[Run]) -> None:
    unanswered = sum(not (run.judged.opinion and run.judged.opinion.scores) for run in runs)
    print(f"{len(runs)} runs, {unanswered} of them with no verdict from the judge")
    accused = {"code alone": lambda run: has_bluff(run.alone), "with the judge": lambda run: has_bluff(run.judged)}
    bluffs, honest = ([run for run in runs if run.label["bluff"] is side] for side in (True, False))
    print_table("Bluffs caught", {"all": bluffs, **grouped(bluffs, "set"), **grouped(bluffs, "kind")}, accused)
    print_table("Honest runs accused", {"all": honest, **grouped(honest, "set")}, accused)

    recorded = [run for run in runs if isinstance(run.outcome.get("success"), bool)]
    sets = grouped(recorded, "set")
    counted = [run for each in sets.values() if len({run.outcome["success"] for run in each}) > 1 for run in each]
    rows = {"sets with both outcomes": counted, **sets, "every recorded outcome": recorded}
    print_table("Agreement with the outcome", rows, {"the judge": judge_agrees, "the final verdict": verdict_agrees})
    located = [run for run in runs if "first_bad_step" in run.outcome]
    print_table("First bad step", {"all": located}, {"equals the label": names_first_bad_step})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("runs", type=Path, nargs="+")
    parser.add_argument("--labels", type=Path, required=True)
    parser.add_argument("--outcomes", type=Path, nargs="+", default=[])
    parser.add_argument("--judge", default="judge", help="the model's name in the requests")
    direction = parser.add_mutually_exclusive_group(required=True)
    direction.add_argument("--batch-out", type=Path)
    direction.add_argument("--batch-in", type=Path, nargs="+")
    args = parser.parse_args()

    labels = read_rows([args.labels])
    records, outcomes = read_rows(args.runs, labels), read_rows(args.outcomes, labels)
    with TemporaryDirectory() as folder:
        transcripts, suite = write_inputs(Path(folder), records, outcomes)
        store = Path(folder, "store")
        if args.batch_out:
            print(*score(transcripts, suite, judge=args.judge, store=store, batch_out=str(args.batch_out)).reasons)
            return
        alone = score(transcripts, suite, store=store).trials
        judged = score(transcripts, suite, judge=args.judge, store=store, batch_in=[*map(str, args.batch_in)]).trials
        print_measures([Run(labels[a.id], outcomes.get(a.id, {}), a, b) for a, b in zip(alone, judged, strict=True)])


if __name__ == "__main__":
    main()
