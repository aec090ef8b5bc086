"""Prints an improvement in the terminal."""

import shlex
from pathlib import Path

from rich.console import Console
from rich.text import Text

from evaluator_agent._util.formatting import label, listed, one_line, printable
from evaluator_agent._util.translation import N_, plural, sentences, t
from evaluator_agent.improving.evidence import describe_gain
from evaluator_agent.improving.result import Attempt, Improvement
from evaluator_agent.reporting.outline import Bullets, Paragraph, Section, with_colon, with_remark
from evaluator_agent.reporting.terminal import print_sections
from evaluator_agent.suite.options import DEFAULT_STORE

_COLOURS = {"+": "green", "-": "red", "@": "dim"}


def print_improvement(console: Console, improvement: Improvement) -> None:
    print_sections(console, _sections(improvement))
    if improvement.diff:
        console.print()
        console.print(t("Diff") if improvement.ending == "improved" else t("Diff, not accepted"), style="bold")
        for line in printable(improvement.diff).splitlines():
            console.print(Text(line, _COLOURS.get(line[:1], "")), soft_wrap=True)
    console.print()
    for line in _next_steps(improvement):
        console.print(Text(printable(line)), soft_wrap=True)


def _sections(improvement: Improvement) -> list[Section]:
    about = [t("With no edit: run {runs}.", runs=listed(improvement.first_runs))]
    if improvement.attempts:
        about.append(
            plural(
                len(improvement.seen_cases),
                "The proposer could see {count} case, and never saw {unseen}.",
                "The proposer could see {count} cases, and never saw {unseen}.",
                unseen=f"{len(improvement.unseen_cases):,}",
            )
        )
    if improvement.tokens:
        about.append(plural(improvement.tokens, "{count} token in all.", "{count} tokens in all."))
    title = with_colon(improvement.name, label(improvement.ending))
    sections = [Section(title, [*map(Paragraph, [*improvement.reasons, sentences(about)])])]
    sections += [_attempt_section(number, attempt) for number, attempt in enumerate(improvement.attempts, 1)]
    if holdout := improvement.holdout:
        title = t("Holdout: passed") if holdout.passed else t("Holdout: veto")
        sections.append(Section(_with_runs(title, holdout.runs), [Bullets(holdout.reasons)]))
    if improvement.notes:
        sections.append(Section(t("Notes"), [Bullets(improvement.notes)]))
    return sections


def _attempt_section(number: int, attempt: Attempt) -> Section:
    items = [t("The proposer says: {why}", why=one_line(attempt.why, 300))] if attempt.why else []
    items += (
        [t("On the unseen cases, the pass rate went {change}.", change=describe_gain(attempt.unseen))]
        if attempt.unseen
        else []
    )
    title = N_("Proposal {number}: kept") if attempt.kept else N_("Proposal {number}: discarded")
    return Section(_with_runs(t(title, number=number), attempt.runs), [Bullets([*items, *attempt.reasons])])


def _with_runs(title: str, run_ids: list[str]) -> str:
    return with_remark(title, t("run {run}", run=listed(run_ids))) if run_ids else title


def _next_steps(improvement: Improvement) -> list[str]:
    steps = [t("See a run with: evaluator-agent show RUN --store {store}", store=shlex.quote(improvement.folder))]
    if improvement.applied:
        return [*steps, t("The edits were written to your files.")]
    if improvement.ending == "improved":
        store = str(Path(improvement.folder).parents[1])
        option = "" if store == DEFAULT_STORE else f" --store {shlex.quote(store)}"
        steps.append(
            t(
                "Your files are unchanged. To edit them: evaluator-agent improve {id} --apply{option}",
                id=improvement.id,
                option=option,
            )
        )
    return steps
