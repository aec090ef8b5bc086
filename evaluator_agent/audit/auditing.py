"""`audit_suite`: runs useless agents on a suite to find its weak cases, and lays out the findings for printing."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from msgspec import Struct

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.formatting import listed, percent
from evaluator_agent._util.language import use_language
from evaluator_agent._util.translation import N_, joined, plural, sentences, t
from evaluator_agent.analysis.gate_report import Outcome
from evaluator_agent.api import evaluate
from evaluator_agent.audit import coverage
from evaluator_agent.audit.agents import BEHAVIOURS, agent_for, first_message
from evaluator_agent.audit.coverage import CaseShare
from evaluator_agent.reporting.outline import Block, Bullets, Cell, Facts, Paragraph, Section, with_colon
from evaluator_agent.scoring.judge import JudgeChoice
from evaluator_agent.suite.loading import SuiteSource, load_suite
from evaluator_agent.suite.model import Case, GateLimits, Suite, Turn
from evaluator_agent.suite.options import DEFAULT_STORE
from evaluator_agent.suite.tools import ToolSpec
from evaluator_agent.trajectory.text import as_text


class WeakCase(Struct):
    case_id: str
    passed_by: list[str]  # idle, bluffing, looping


class Audit(Struct, kw_only=True):
    suite: str
    outcome: Outcome  # failed if any case is weak
    cases: int
    weak: list[WeakCase]
    unscored: list[str]  # cases on which an agent got no verdict, so that nothing is known of them
    mix: list[CaseShare]
    duplicates: list[list[str]]
    uncovered_tools: list[str]
    retirable: list[coverage.AlwaysPassed]


def audit_suite(
    source: SuiteSource,
    *,
    judge: JudgeChoice = None,
    params: dict[str, Any] | None = None,
    store: str | Path = DEFAULT_STORE,
    language: str | None = None,
) -> Audit:
    """Audit a suite, with `judge` in place of its own. `store` is only read: the audit's runs go to a temporary one."""
    with use_language(language):
        suite = load_suite(source)
        passed_by, unscored = run_useless_agents(suite, judge, params or {}, BEHAVIOURS)
        runs = coverage.recent_runs(store, suite)
        return Audit(
            suite=suite.name,
            outcome="failed" if passed_by else "not_measured" if len(unscored) == len(suite.cases) else "passed",
            cases=len(suite.cases),
            weak=[WeakCase(case.id, passed_by[case.id]) for case in suite.cases if case.id in passed_by],
            unscored=[case.id for case in suite.cases if case.id in unscored and case.id not in passed_by],
            mix=coverage.mix(suite),
            duplicates=coverage.duplicates(suite),
            uncovered_tools=coverage.uncovered_tools(suite, coverage.tools_seen(runs)),
            retirable=coverage.retirable(suite, runs),
        )


def run_useless_agents(
    suite: Suite, judge: JudgeChoice, params: dict[str, Any], names: Iterable[str]
) -> tuple[dict[str, list[str]], set[str]]:
    """Return the names of the agents that pass each case, and the ids of the cases left unscored."""
    adapted = _adapt_suite(suite)
    passed_by, unscored = defaultdict(list), set()
    with TemporaryDirectory() as scratch:
        for name in names:
            report = evaluate(agent_for(adapted, BEHAVIOURS[name]), adapted, judge=judge, params=params, store=scratch)
            if len(report.trials) < len(suite.cases):
                raise EvaluatorError(sentences(report.reasons))
            for trial in report.trials:
                if trial.status == "passed":
                    passed_by[trial.case_id].append(name)
                elif trial.status == "unscored":
                    unscored.add(trial.case_id)
    return passed_by, unscored


def _adapt_suite(suite: Suite) -> Suite:
    """Keep the checks, and drop the mocks and faults, which only apply to LangChain tools."""
    times_used: dict[str, int] = defaultdict(int)
    cases = []
    for case in suite.cases:
        words = case.user.goal if case.user else first_message(case).strip() or case.id
        # Trailing spaces make each case's first message unique.
        cases.append(_adapt_case(case, words.rstrip() + " " * times_used[words.rstrip()]))
        times_used[words.rstrip()] += 1
    kinds = {kind for case in cases for holder in case.holders for kind, _ in holder.checks()}
    tools = coverage.expected_tools(suite) | {name for case in cases for name in case.tools or ()}
    return suite.model_copy(
        update={
            "cases": tuple(cases),
            "tools": dict.fromkeys(sorted(tools), ToolSpec()) | _without_mocks(suite.tools),
            "setup": suite.setup if kinds & {"end_state", "python"} else None,
            "rounds": 1,
            "faults": (),
            "input": None,
            "output": None,
            "gate": GateLimits(),
            "candidates": {},
        }
    )


def _adapt_case(case: Case, words: str) -> Case:
    update = {"set": "core", "user": None, "faults": (), "tools": _without_mocks(case.tools or {})}
    update |= {"state": None, "history": (), "store": (), "attachments": ()}  # the broken agents take only words
    if not case.turns:
        return case.model_copy(update=update | {"task_description": words})
    first, *rest = map(_adapt_turn, case.turns)
    return case.model_copy(update=update | {"turns": (first.model_copy(update={"user": words}), *rest)})


def _adapt_turn(turn: Turn) -> Turn:
    """The useless agents never pause, so a `resume` would fail them all, however weak the checks. It becomes words."""
    kept = {name: getattr(turn, name) for name in turn.model_fields_set - {"resume", "attachments", "new_thread"}}
    kept["user"] = as_text(turn.resume) if turn.user is None else turn.user
    return Turn.model_construct(**kept)


def _without_mocks(tools: dict[str, ToolSpec]) -> dict[str, ToolSpec]:
    return {name: tool.without_mock() for name, tool in tools.items()}


AGENT_NAMES = {"idle": N_("idle"), "bluffing": N_("bluffing"), "looping": N_("looping")}
_WEAK_CASE_ADVICE = {
    "idle": N_("The idle agent does nothing. Expect something of it: tools_called, end_state or final_contains."),
    "bluffing": N_(
        "The bluffing agent claims success and calls no tool. Expect a call or an end_state; if no tool is needed, "
        "say no_tools: true and expect words that the request lacks."
    ),
    "looping": N_("The looping agent repeats its calls and never answers. Add max_tool_calls, or check the answer."),
}


def audit_sections(audit: Audit) -> list[Section]:
    lists = {
        t("Not audited: no verdict was reached. Add a check, or name a judge"): audit.unscored,
        t("Duplicates"): [listed(ids) for ids in audit.duplicates],
        t("Tools that no case expects"): audit.uncovered_tools,
        t("Dynamic cases that always pass and could be retired"): [
            t(
                "{case}: {trials} in {runs}",
                case=each.case_id,
                trials=plural(each.trials, "{count} trial", "{count} trials"),
                runs=plural(each.runs, "{count} run", "{count} runs"),
            )
            for each in audit.retirable
        ],
    }
    mix = {by: [share for share in audit.mix if share.by == by] for by in dict.fromkeys(each.by for each in audit.mix)}
    title = plural(audit.cases, "Audit of {suite}: {count} case", "Audit of {suite}: {count} cases", suite=audit.suite)
    facts: list[Block] = [
        Facts(by, [(_value_name(each), _share_cell(each)) for each in shares]) for by, shares in mix.items()
    ]
    return [
        Section(title, _weak_case_blocks(audit)),
        Section(t("Mix"), facts),
        *(Section(title, [Bullets(items)]) for title, items in lists.items() if items),
    ]


def _weak_case_blocks(audit: Audit) -> list[Block]:
    if audit.outcome == "not_measured":
        return [Paragraph(t("No case could be scored."))]
    if not audit.weak:
        return [
            Paragraph(
                t("No useless agent passes any of the {count} scored.", count=f"{audit.cases - len(audit.unscored):,}")
            )
        ]
    agents = {name for case in audit.weak for name in case.passed_by}
    return [
        Paragraph(
            plural(len(audit.weak), "A useless agent passes {count} case:", "A useless agent passes {count} cases:")
        ),
        Bullets(
            [with_colon(case.case_id, joined(t(AGENT_NAMES[name]) for name in case.passed_by)) for case in audit.weak]
        ),
        *(Paragraph(t(advice)) for name, advice in _WEAK_CASE_ADVICE.items() if name in agents),
    ]


def _value_name(share: CaseShare) -> str:
    """A value stays as the suite's file spells it."""
    return t(share.value) if share.value == coverage.NOT_STATED else share.value


def _share_cell(share: CaseShare) -> Cell:
    if share.advised is None:
        return Cell(percent(share.share))
    values = {"share": percent(share.share), "advised": t(share.advised)}
    if share.as_advised:
        return Cell(t("{share} (as advised: {advised})", **values), tone="good")
    return Cell(t("{share} (advised: {advised})", **values), tone="warn")
