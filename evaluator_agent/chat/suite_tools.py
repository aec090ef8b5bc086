"""The chat's tools that work on a suite. The model cannot grant real tools, a waiver or the holdout."""

import os
from hashlib import sha256
from pathlib import Path
from typing import Literal

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.loop import in_thread
from evaluator_agent._util.translation import plural, t
from evaluator_agent.api import aevaluate, ascore
from evaluator_agent.audit import auditing, drafting
from evaluator_agent.audit.agents import BEHAVIOURS
from evaluator_agent.chat.approval import ActionPlan
from evaluator_agent.chat.tool_support import (
    ChatSettings,
    ChatToolResult,
    JudgeSelection,
    PathText,
    PlannedAction,
    ProgressWriter,
    check_new_file,
    display_name,
    in_background_thread,
    report_result,
    sections_text,
    without_empty,
)
from evaluator_agent.graph.request import apply_options, validate_request
from evaluator_agent.reporting.outline import with_colon, with_commas
from evaluator_agent.store.baselines import find_baseline
from evaluator_agent.store.runs import find_run
from evaluator_agent.suite.agent import Endpoint
from evaluator_agent.suite.loading import load_suite
from evaluator_agent.suite.model import Suite
from evaluator_agent.suite.selection import select
from evaluator_agent.trajectory.readers import read_transcripts


def run_suite(
    settings: ChatSettings,
    suite: PathText,
    agent: PathText = "",
    rounds: int = 0,
    tag: str = "",
    scenario: str = "",
    difficulty: str = "",
    case_id: str = "",
    case_set: Literal["any", "core", "dynamic"] = "any",
    baseline: str = "",
) -> PlannedAction:
    """Run a suite file to test an agent. agent: file.py:name, in place of the suite's."""
    sets = "" if case_set == "any" else case_set
    selection = without_empty(tags=tag, scenarios=scenario, difficulties=difficulty, case_ids=case_id, sets=sets)
    options = selection | without_empty(rounds=rounds, baseline=baseline)
    loaded = load_suite(suite)
    if loaded.candidates:  # the plan that the user approves describes one agent
        options["candidates"] = next(iter(loaded.candidates))
    loaded = apply_options(loaded, validate_request(options), agent or None, None)
    if loaded.agent is None:
        raise EvaluatorError(t("{suite} names no agent. Say which to run, as file.py:name.", suite=suite))
    cases = [loaded.cases[index] for index in select(loaded, validate_request(selection))]
    # A judge that the baseline did not have would make the two runs incomparable.
    unjudged = bool(baseline) and find_baseline(settings.existing_store(), baseline).conditions.judge is None
    judge, trials = settings.select_judge(loaded, by_default=not unjudged), len(cases) * loaded.rounds
    notes = [with_colon(t("Agent"), agent_name(loaded)), *judge.notes]
    if turns := sum(case.user.max_turns for case in cases if case.user):
        notes.append(
            plural(
                turns * loaded.rounds,
                "A model plays the user, in up to {count} call.",
                "A model plays the user, in up to {count} calls.",
            )
        )
    options |= {"store": settings.store, "notes": judge.notes}
    action = t(
        "run {cases} of {suite} in {rounds}",
        cases=plural(len(cases), "{count} case", "{count} cases"),
        suite=suite,
        rounds=plural(loaded.rounds, "{count} round", "{count} rounds"),
    )
    plan = ActionPlan(
        action=with_commas([action, baseline and t("against the baseline {baseline}", baseline=baseline)]),
        trials=trials,
        model_calls=None,
        judge=judge.name,
        judge_calls=judge_calls(judge, trials),
        real_tools=real_tools(loaded),
        code=list(filter(None, [suite, agent])),
        writes=[settings.new_run],
        notes=notes,
        digest=suite_digest(loaded),
    )

    async def work(on_progress: ProgressWriter) -> ChatToolResult:
        report = await aevaluate(agent or None, suite, judge=judge.choice, on_progress=on_progress, **options)
        return await in_thread(report_result, report)

    return PlannedAction(plan, work)


def score(settings: ChatSettings, source: PathText, suite: PathText = "") -> PlannedAction:
    """Score a transcript file or a stored run, without running an agent."""
    if source.isalnum() and not os.path.exists(source):
        run = find_run(settings.existing_store(), source)
        source, loaded, trials = run.id, run.suite, len(run.trials())
    else:
        loaded, trials = Suite(), count_transcripts(source)
    loaded = load_suite(suite, to_run=False) if suite else loaded
    judge = settings.select_judge(loaded)
    plan = ActionPlan(
        action=t("score {source} against {suite}", source=source, suite=suite)
        if suite
        else t("score {source}", source=source),
        trials=trials,
        judge=judge.name,
        judge_calls=judge_calls(judge, trials),
        code=[suite] if suite else [],
        writes=[settings.new_run],
        notes=judge.notes,
        digest=suite_digest(loaded),
    )

    async def work(on_progress: ProgressWriter) -> ChatToolResult:
        report = await ascore(
            source, suite or None, judge=judge.choice, store=settings.store, on_progress=on_progress, notes=judge.notes
        )
        return await in_thread(report_result, report)

    return PlannedAction(plan, work)


def audit_suite(settings: ChatSettings, suite: PathText) -> PlannedAction:
    """Find the weak cases of a suite, which a useless agent passes."""
    loaded = load_suite(suite)
    judge, trials = settings.select_judge(loaded), len(BEHAVIOURS) * len(loaded.cases)
    plan = ActionPlan(
        action=t(
            "audit {suite} with {count} useless agents; its own agent does not run", suite=suite, count=len(BEHAVIOURS)
        ),
        trials=trials,
        judge=judge.name,
        judge_calls=judge_calls(judge, trials),
        code=[suite],
        notes=judge.notes,
        digest=suite_digest(loaded),
    )

    def work(on_progress: ProgressWriter) -> ChatToolResult:
        audit = auditing.audit_suite(suite, judge=judge.choice, store=settings.store)
        text = "\n".join([sections_text(auditing.audit_sections(audit)), *judge.notes])
        return ChatToolResult(text=text, outcome=audit.outcome)

    return PlannedAction(plan, in_background_thread(work))


def draft_agent_cases(settings: ChatSettings, suite: PathText, output: PathText, count: int = 8) -> PlannedAction:
    """Write new test cases for a suite's agent, to a new YAML file."""
    check_new_file(output)
    model, loaded, calls = settings.require_model(), load_suite(suite, to_run=False), drafting.model_calls(count)
    judge = settings.select_judge(loaded)
    plan = ActionPlan(
        action=plural(
            count,
            "have {model} draft {count} case for {suite}, in up to {calls} calls",
            "have {model} draft {count} cases for {suite}, in up to {calls} calls",
            model=display_name(model),
            suite=suite,
            calls=calls,
        ),
        model_calls=calls - 1,
        code=[suite],
        writes=[output],
        notes=[t("{judge} grades two useless agents on each draft that no check fails them on.", judge=judge.name)],
        digest=suite_digest(loaded),
    )

    def work(on_progress: ProgressWriter) -> ChatToolResult:
        drafts = drafting.draft(suite, model, output, count=count, judge=judge.choice, store=settings.store)
        return ChatToolResult(
            status="done" if drafts.cases else "error", text=sections_text(drafting.draft_sections(drafts))
        )

    return PlannedAction(plan, in_background_thread(work))


def judge_calls(judge: JudgeSelection, trials: int) -> int:
    return trials * len(judge.name.split(" + ")) if judge.name else 0


def real_tools(suite: Suite) -> list[str]:
    return [t("ALL that are not mocked or banned")] if suite.real_tools == "all" else list(suite.real_tools)


def agent_name(suite: Suite) -> str:
    agent = suite.agent
    if isinstance(agent, Endpoint):
        return t("{agent} at {url}", agent=agent.model or agent.graph, url=agent.url)
    return os.path.relpath(agent) if os.path.isabs(agent) else str(agent)


def count_transcripts(file: str) -> int:
    return sum(1 for _ in read_transcripts(Path(file), lambda problem: None))


def suite_digest(suite: Suite) -> str:
    return sha256(suite.model_dump_json().encode()).hexdigest()[:16]
