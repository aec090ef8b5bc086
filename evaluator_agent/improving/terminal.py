"""Prints an improvement in the terminal."""

import shlex
from pathlib import Path

from rich.console import Console
from rich.text import Text

from evaluator_agent._util.formatting import counted, label, listed, one_line, printable
from evaluator_agent.improving.evidence import describe_gain
from evaluator_agent.improving.result import Attempt, Improvement
from evaluator_agent.reporting.outline import Bullets, Paragraph, Section
from evaluator_agent.reporting.terminal import print_sections
from evaluator_agent.suite.options import DEFAULT_STORE

_COLOURS = {"+": "green", "-": "red", "@": "dim"}


def print_improvement(console: Console, improvement: Improvement) -> None:
    print_sections(console, _sections(improvement))
    if improvement.diff:
        console.print("\nDiff" if improvement.ending == "improved" else "\nDiff, not accepted", style="bold")
        for line in printable(improvement.diff).splitlines():
            console.print(Text(line, _COLOURS.get(line[:1], "")), soft_wrap=True)
    console.print()
    for line in _next_steps(improvement):
        console.print(Text(printable(line)), soft_wrap=True)


def _sections(improvement: Improvement) -> list[Section]:
    about = f"With no edit: run {listed(improvement.first_runs)}."
    if improvement.attempts:
        about += (
            f" The proposer could see {counted(len(improvement.seen_cases), 'case')}, "
            f"and never saw {len(improvement.unseen_cases):,}."
        )
    if improvement.tokens:
        about += f" {counted(improvement.tokens, 'token')} in all."
    title = f"{improvement.name}: {label(improvement.ending)}"
    sections = [Section(title, [*map(Paragraph, [*improvement.reasons, about])])]
    sections += [_attempt_section(number, attempt) for number, attempt in enumerate(improvement.attempts, 1)]
    if holdout := improvement.holdout:
        title = f"Holdout: {'passed' if holdout.passed else 'veto'}{_run_suffix(holdout.runs)}"
        sections.append(Section(title, [Bullets(holdout.reasons)]))
    if improvement.notes:
        sections.append(Section("Notes", [Bullets(improvement.notes)]))
    return sections


def _attempt_section(number: int, attempt: Attempt) -> Section:
    items = [f"The proposer says: {one_line(attempt.why, 300)}"] if attempt.why else []
    items += [f"On the unseen cases, the pass rate went {describe_gain(attempt.unseen)}."] if attempt.unseen else []
    title = f"Proposal {number}: {'kept' if attempt.kept else 'discarded'}{_run_suffix(attempt.runs)}"
    return Section(title, [Bullets([*items, *attempt.reasons])])


def _run_suffix(run_ids: list[str]) -> str:
    return f" (run {listed(run_ids)})" if run_ids else ""


def _next_steps(improvement: Improvement) -> list[str]:
    steps = [f"See a run with: evaluator-agent show RUN --store {shlex.quote(improvement.folder)}"]
    if improvement.applied:
        return [*steps, "The edits were written to your files."]
    if improvement.ending == "improved":
        store = str(Path(improvement.folder).parents[1])
        option = "" if store == DEFAULT_STORE else f" --store {shlex.quote(store)}"
        steps.append(
            f"Your files are unchanged. To edit them: evaluator-agent improve {improvement.id} --apply{option}"
        )
    return steps
