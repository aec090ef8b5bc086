"""Plays useless agents through a suite, and gathers everything else that an audit says."""

from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import Struct

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent.analysis.gate_report import Outcome
from evaluator_agent.api import evaluate
from evaluator_agent.audit import coverage, history
from evaluator_agent.audit.agents import BEHAVIOURS, agent_for, opening
from evaluator_agent.scoring.judge import JudgeChoice
from evaluator_agent.suite.loading import SuiteSource, load_suite
from evaluator_agent.suite.model import Case, GateLimits, Suite, ToolSpec
from evaluator_agent.suite.options import DEFAULT_STORE


class WeakCase(Struct):
    case_id: str
    passed_by: list[str]  # idle, bluffing, looping


class Audit(Struct, kw_only=True):
    suite: str
    outcome: Outcome  # failed if any case is weak
    cases: int
    weak: list[WeakCase]
    unscored: list[str]  # cases on which an agent got no verdict, so that nothing is known of them
    mix: list[coverage.Share]
    duplicates: list[list[str]]
    uncovered_tools: list[str]
    retirable: list[history.AlwaysPassed]


def audit_suite(source: SuiteSource, *, judge: JudgeChoice = None, store: str | Path = DEFAULT_STORE) -> Audit:
    """The store is only read. The audit's own runs go to a temporary one."""
    suite = load_suite(source)
    passed_by, unscored = _play(suite, judge)
    runs = history.recent_runs(store, suite)
    return Audit(
        suite=suite.name,
        outcome="failed" if passed_by else "not_measured" if len(unscored) == len(suite.cases) else "passed",
        cases=len(suite.cases),
        weak=[WeakCase(case.id, passed_by[case.id]) for case in suite.cases if case.id in passed_by],
        unscored=[case.id for case in suite.cases if case.id in unscored and case.id not in passed_by],
        mix=coverage.mix(suite),
        duplicates=coverage.duplicates(suite),
        uncovered_tools=coverage.uncovered_tools(suite, history.tools_seen(runs)),
        retirable=history.retirable(suite, runs),
    )


def _play(suite: Suite, judge: JudgeChoice) -> tuple[dict[str, list[str]], set[str]]:
    """The agents that pass each case, and the cases that were left unscored."""
    playable = _for_useless_agents(suite)
    passed_by, unscored = defaultdict(list), set()
    with TemporaryDirectory() as scratch:
        for name, behaviour in BEHAVIOURS.items():
            report = evaluate(agent_for(playable, behaviour), playable, judge=judge, store=scratch)
            if len(report.trials) < len(suite.cases):
                raise EvaluatorError(" ".join(report.reasons))
            for trial in report.trials:
                if trial.status == "passed":
                    passed_by[trial.case_id].append(name)
                elif trial.status == "unscored":
                    unscored.add(trial.case_id)
    return passed_by, unscored


def _for_useless_agents(suite: Suite) -> Suite:
    """The same checks, without the mocks and faults that only LangChain tools can meet."""
    openings: dict[str, int] = defaultdict(int)
    cases = []
    for case in suite.cases:
        words = case.user.goal if case.user else opening(case)
        # Trailing spaces tell apart the cases that open alike.
        cases.append(_opening_with(case, words.rstrip() + " " * openings[words.rstrip()]))
        openings[words.rstrip()] += 1
    kinds = {kind for case in cases for holder in case.holders for kind, _ in holder.checks()}
    tools = coverage.expected_tools(suite) | {name for case in cases for name in case.tools or ()}
    return suite.model_copy(
        update={
            "cases": tuple(cases),
            "tools": dict.fromkeys(sorted(tools), ToolSpec()) | _facts(suite.tools),
            "setup": suite.setup if kinds & {"end_state", "python"} else None,
            "rounds": 1,
            "faults": (),
            "input": None,
            "output": None,
            "gate": GateLimits(),
        }
    )


def _opening_with(case: Case, words: str) -> Case:
    update = {"set": "core", "user": None, "faults": (), "tools": _facts(case.tools or {})}
    if not case.turns:
        return case.model_copy(update=update | {"task_description": words})
    first, *rest = case.turns
    return case.model_copy(update=update | {"turns": (first.model_copy(update={"user": words}), *rest)})


def _facts(tools: dict[str, ToolSpec]) -> dict[str, ToolSpec]:
    return {name: tool.without_mock() for name, tool in tools.items()}
