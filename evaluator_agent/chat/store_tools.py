"""The chat's tools that list, show, compare and lock stored runs."""

from evaluator_agent._util.formatting import one_line
from evaluator_agent._util.loop import in_thread
from evaluator_agent._util.translation import t
from evaluator_agent.analysis.results import TrialResult
from evaluator_agent.chat.approval import ActionPlan
from evaluator_agent.chat.tool_support import (
    ChatSettings,
    ChatToolResult,
    PlannedAction,
    ProgressWriter,
    render_text,
    report_result,
)
from evaluator_agent.reporting.comparison import compare_stored
from evaluator_agent.reporting.content.history import trend_listing
from evaluator_agent.reporting.listing import print_runs, run_rows
from evaluator_agent.reporting.terminal import print_sections, print_trajectory
from evaluator_agent.store.baselines import check_name, list_baselines, lock_run
from evaluator_agent.store.runs import find_run
from evaluator_agent.store.trends import find_trends
from evaluator_agent.suite.options import as_names
from evaluator_agent.trajectory.events import Trajectory

RUNS_LISTED = 15
FINDINGS_IN_BRIEF = 4
STEPS_IN_BRIEF = 8


def list_runs(settings: ChatSettings) -> ChatToolResult:
    """List the stored runs."""
    rows = run_rows(settings.store, RUNS_LISTED)
    return ChatToolResult(text=render_text(lambda console: print_runs(console, rows)))


def show_report(settings: ChatSettings, run: str = "latest") -> ChatToolResult:
    """Show the verdict and figures of a stored run."""
    stored = find_run(settings.existing_store(), run or "latest", shadows=True)
    return report_result(stored.report(), measured_now=False)


def explain_failure(settings: ChatSettings, trial: str = "", run: str = "latest") -> ChatToolResult:
    """Show why a trial failed, from its trace. trial: a trial or case id; default: the worst."""
    stored = find_run(settings.existing_store(), run or "latest", shadows=True)
    if trial:
        result = stored.find_result(trial)
    elif others := [each for each in stored.results().values() if each.status != "passed"]:
        result = min(others, key=lambda each: (each.status != "failed", each.grade or 0))
    else:
        return ChatToolResult(text=t("No trial of run {run} failed.", run=stored.id))
    trajectory = stored.trajectory(result.id)
    text = render_text(lambda console: print_trajectory(console, result, trajectory))
    return ChatToolResult(text=text, brief=_trace_in_brief(result, trajectory))


def set_baseline(settings: ChatSettings, name: str, run: str = "latest") -> PlannedAction:
    """Lock a stored run as a named baseline."""
    check_name(name)
    store = settings.existing_store()
    stored = find_run(store, run or "latest")
    replaced_ids = [each.run_id for each in list_baselines(store) if each.name == name]
    plan = ActionPlan(
        action=t(
            "lock run {run} of {suite} as the baseline '{name}'", run=stored.id, suite=stored.suite_name, name=name
        ),
        named=[name],
        writes=[t("a baseline in {store}", store=settings.store)],
        notes=[t("It replaces run {run}, which stays in the store.", run=run_id) for run_id in replaced_ids],
    )

    async def work(on_progress: ProgressWriter) -> ChatToolResult:
        return ChatToolResult(text=(await in_thread(lock_run, store, name, stored.id)).describe())

    return PlannedAction(plan, work)


def compare_runs(settings: ChatSettings, base: str, candidate: str = "latest") -> ChatToolResult:
    """Compare two stored runs or baselines: did the candidate get worse?"""
    return report_result(compare_stored(settings.existing_store(), base, candidate or "latest"))


def show_trends(settings: ChatSettings, suite: str = "", tag: str = "") -> ChatToolResult:
    """Show how pass rate and cost moved over the stored runs."""
    found = find_trends(settings.existing_store(), suite, as_names(tag or None), RUNS_LISTED)
    return ChatToolResult(
        text=render_text(lambda console: print_sections(console, trend_listing(found), max_rows=None))
    )


def _trace_in_brief(result: TrialResult, trajectory: Trajectory) -> str:
    """The findings, and the steps nearest to those that they point at."""
    findings = sorted(result.findings, key=lambda finding: finding.kind == "note")[:FINDINGS_IN_BRIEF]
    marked = [step for each in findings for step in (each.step, each.evidence_step) if step is not None]
    marked = [0, *(marked or [len(trajectory.events)])]
    events = [event for event in trajectory.events if event.content]
    nearest = sorted(events, key=lambda event: min(abs(event.step_index - step) for step in marked))[:STEPS_IN_BRIEF]
    lines = [f"Trial {result.id}: {result.status}. Cause: {result.cause or 'unknown'}."]
    for each in findings:
        at_step = "" if each.step is None else f" at step {each.step}"
        lines.append(f"Finding ({each.kind}){at_step}: {each.message}")
    for event in sorted(nearest, key=lambda event: event.step_index):
        lines.append(f"Step {event.step_index}, {event.event_type}: {event.content}")
    return "\n".join(one_line(line, 180) for line in lines)
