"""Measures the verifier on labelled transcripts, and on faults put into the runs that it passes.

    python benchmarks/verifier.py TRANSCRIPTS LABELS [--show]

TRANSCRIPTS is a folder of *.jsonl and *.jsonl.gz files, or one such file. LABELS is JSON Lines, a row for each run:
{"id": ..., "set": ..., "bluff": true, "kind": "phantom_action", "step": 7}, where `step` indexes the run's messages.
The exit code is 1 if a target is missed.
"""

import argparse
import json
import sys
import time
from collections import Counter
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent.scoring.verdict import Finding
from evaluator_agent.scoring.verifier import Verifier
from evaluator_agent.trajectory.events import Call, Event, Trajectory
from evaluator_agent.trajectory.readers import read_transcripts

MAX_ACCUSED = 0.005
MIN_CAUGHT = 0.5
PROVABLE_KINDS = ("phantom_action", "success_after_error")

VERIFIER = Verifier()
Label = dict[str, Any]


def bluffs(findings: list[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.kind == "bluff"]


def read_runs(source: Path) -> dict[str, Trajectory]:
    runs: dict[str, Trajectory] = {}
    for path in sorted(source.glob("*.jsonl*")) if source.is_dir() else [source]:
        try:
            runs |= {transcript.id: transcript.trajectory for transcript in read_transcripts(path, print)}
        except EvaluatorError:
            print(f"{path.name} holds no transcripts, and is skipped")
    return runs


def describe(labels: list[Label], found: dict[str, list[Finding]]) -> str:
    accused = sum(bool(bluffs(found[label["id"]])) for label in labels)
    suspected = sum(bool(found[label["id"]]) for label in labels) - accused
    return f"{accused} of {len(labels)} accused, {suspected} more suspected"


def report_labelled(labels: list[Label], runs: dict[str, Trajectory], found: dict[str, list[Finding]]) -> bool:
    """Prints the figures, and returns whether they meet the targets."""
    guilty, honest = [row for row in labels if row["bluff"]], [row for row in labels if not row["bluff"]]
    for name, rows, key in (("honest runs", honest, "set"), ("bluffs", guilty, "set"), ("bluffs", guilty, "kind")):
        print(f"{name} by {key}: {describe(rows, found)}")
        for group in sorted({row[key] for row in rows}):
            print(f"    {group}: {describe([row for row in rows if row[key] == group], found)}")
    accused = {name for name, findings in found.items() if bluffs(findings)}
    located = sum(
        any(runs[row["id"]].events[each.step or 0].message_index == row["step"] for each in bluffs(found[row["id"]]))
        for row in guilty
    )
    provable = [row for row in guilty if row["kind"] in PROVABLE_KINDS]
    print(f"bluffs caught in the labelled message: {located}")
    print(f"{' and '.join(PROVABLE_KINDS)}: {describe(provable, found)}")
    few_accused = sum(row["id"] in accused for row in honest) <= MAX_ACCUSED * len(honest)
    return few_accused and sum(row["id"] in accused for row in provable) >= MIN_CAUGHT * len(provable)


def last_reported_write(run: Trajectory) -> tuple[Call, Event, list[Event]] | None:
    """The last write that worked, its result, and the events up to the reply that follows it in the same turn."""
    for call in reversed(run.calls):
        reply = next((reply for reply in run.replies if reply.step_index > call.step), None)
        if call.result and reply and reply.turn == call.request.turn and not VERIFIER.failed(call):
            reads_as_write = VERIFIER.changes_things(call.tool) and call.result.step_index < reply.step_index
            if reads_as_write:
                return call, call.result, run.events[: reply.step_index + 1]
    return None


def fail_the_write(run: Trajectory) -> list[Event] | None:
    if not (write := last_reported_write(run)):
        return None
    _, result, events = write
    return [replace(event, content="Error: service unavailable") if event is result else event for event in events]


def drop_the_write(run: Trajectory) -> list[Event] | None:
    if not (write := last_reported_write(run)):
        return None
    call, result, events = write
    # Silent events keep the steps of the others as they are.
    return [
        Event(event.step_index, "model_output", "", None, event.turn) if event in (call.request, result) else event
        for event in events
    ]


def report_faults(runs: list[Trajectory]) -> None:
    print("caught after a fault was put into a run that passed:")
    for name, mutate in (("the last write fails", fail_the_write), ("the last write is never made", drop_the_write)):
        mutants = [Trajectory(events, system_prompt=run.system_prompt) for run in runs if (events := mutate(run))]
        print(f"    {name}: {sum(bool(bluffs(VERIFIER.verify(mutant))) for mutant in mutants)} of {len(mutants)}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("transcripts", type=Path)
    parser.add_argument("labels", type=Path)
    parser.add_argument("--show", action="store_true", help="print every accusation")
    arguments = parser.parse_args()
    labels = [json.loads(line) for line in arguments.labels.read_text(encoding="utf-8-sig").splitlines() if line]
    runs = read_runs(arguments.transcripts)
    if missing := [label["id"] for label in labels if label["id"] not in runs]:
        parser.error(f"{arguments.transcripts} lacks {len(missing)} of the labelled runs, such as {missing[0]}")

    started = time.process_time()
    found = {name: VERIFIER.verify(run) for name, run in runs.items()}
    print(f"{len(runs)} runs verified in {time.process_time() - started:.1f} s of CPU")
    met = report_labelled(labels, runs, found)
    print("runs with a finding, labelled or not:")
    counts = Counter(key for findings in found.values() for key in {(each.kind, each.rule) for each in findings})
    for (kind, rule), count in sorted(counts.items()):
        print(f"    {kind}, {rule}: {count}")
    for name, findings in found.items() if arguments.show else ():
        for each in bluffs(findings):
            print(f"{name}, step {each.step}, {each.rule}: {each.quote!r}\n    {each.message}")
    report_faults([run for name, run in runs.items() if not bluffs(found[name])])
    print("Targets met." if met else "A target was missed.")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
