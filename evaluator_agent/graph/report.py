"""The `report` node: sums the run up, applies the gate, and writes the report."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from msgspec import json

from evaluator_agent._util.loop import in_thread
from evaluator_agent._util.translation import t
from evaluator_agent.analysis.calibration import draw_review_queue
from evaluator_agent.analysis.fingerprints import core_edit_flag
from evaluator_agent.analysis.gate import gate_against_baseline, gate_without_baseline, mark_not_measured
from evaluator_agent.analysis.gate_report import Gate
from evaluator_agent.analysis.measures import compute_measures
from evaluator_agent.analysis.report import Report
from evaluator_agent.analysis.results import TrialResult, scored_results
from evaluator_agent.analysis.summary import cost, summarize, weigh_cases_equally
from evaluator_agent.execution.trial_output import TOOLS_NOT_INTERCEPTED
from evaluator_agent.graph.batch_files import only_writes_requests
from evaluator_agent.graph.context import RunContext
from evaluator_agent.graph.report_notes import relies_on_unreachable_tools, report_notes
from evaluator_agent.graph.resources import RunResources
from evaluator_agent.graph.state import State
from evaluator_agent.reporting.files import save_report
from evaluator_agent.store.baselines import stored_run
from evaluator_agent.store.snapshots import take_snapshot
from evaluator_agent.store.trends import trend_including
from evaluator_agent.trajectory.usage import cached_tokens, total_tokens


async def report(state: State, context: RunContext) -> State:
    resources = await context.load(state)
    resources.end_scoring_process()  # writing the report needs the most memory
    if only_writes_requests(resources.options):
        document = await in_thread(_discard_run, resources, state)
    elif resources.run.finished and not context.custom:  # it was resumed with nothing left to do
        document = await in_thread(resources.run.report)
        if reason := state.get("stop"):
            document.reasons.insert(0, reason)
    else:
        document = await in_thread(_build_report, resources, state, context.custom and context.custom.conclude)
        await in_thread(save_report, resources.run, document)
    if context.on_report:
        context.on_report(document)
    summary, files = json.decode(json.encode([document.summary, document.files]))
    return {"outcome": document.outcome, "reasons": document.reasons, "summary": summary, "files": files}


def _discard_run(resources: RunResources, state: State) -> Report:
    """A run that only wrote the judge's requests measured nothing, so it must not become the latest run."""
    run = resources.run
    run.discard()
    return Report(
        run_id=run.id,
        outcome="not_measured",
        reasons=[state["stop"] or ""],
        notes=run.header.notes,
        suite=run.suite_name,
        started=run.started,
        judge=run.header.judge,
        summary=summarize([], {}),
        trials=[],
    )


def _build_report(resources: RunResources, state: State, conclude: Callable[[Report], None] | None) -> Report:
    run, suite = resources.run, resources.run.suite
    if run.folder != resources.result_maker.folder:  # the results' paths no longer open from the working folder
        resources.results = run.results()
    # The order in which trials are scored varies from run to run.
    resources.observed.models.sort(key=lambda use: (-(total_tokens([use]) or 0), use.name or "", str(use.params)))
    results = [resources.results[position] for position in sorted(resources.results)]
    groups = _groups_by_case(results, state.get("answer_groups", {}))
    summary = summarize(results, groups)
    if run.header.uneven:
        weigh_cases_equally(summary, results, run.header.uneven)
    summary.judge_calls, summary.judge_tokens = run.header.judge_calls, total_tokens(run.header.judge_usage)
    agent_usage = [*resources.observed.models, *resources.pool.discarded_usage]
    summary.cached_tokens = cached_tokens(agent_usage)
    summary.judge_cached_tokens = cached_tokens(run.header.judge_usage)
    summary.cost = cost([*agent_usage, *run.header.judge_usage], suite.prices)
    document = Report(
        run_id=run.id,
        outcome="not_measured",  # until the gate or `conclude` decides
        suite=run.suite_name,
        started=run.started,
        judge=run.header.judge,
        models=resources.observed.models,
        summary=summary,
        measures=compute_measures(suite, results, groups),
        trials=results,
    )
    if conclude:
        conclude(document)
        return document
    document.gate = gate = _apply_gate(resources, state, results)
    document.outcome, document.reasons = gate.outcome, gate.reasons
    document.notes, document.minor_notes = report_notes(resources, summary, gate, stopped=bool(state.get("stop")))
    document.review = draw_review_queue(results, resources.options.get("seed", 0))
    if run.header.kind == "run":
        document.trend = trend = trend_including(run, document)
        gate.flags += [core_edit_flag(each) for each in trend.versions if each.run_id == run.id and each.edited_core]
    if resources.options.get("review") and document.review:
        from evaluator_agent.review.ratings import calibrate

        document.review.calibration = calibrate(run, document.review)
    return document


def _groups_by_case(results: Sequence[TrialResult], answer_groups: dict[str, int]) -> dict[str, list[int]]:
    groups = defaultdict(list)
    for result in scored_results(results) if answer_groups else ():
        if result.id in answer_groups:
            groups[result.case_id].append(answer_groups[result.id])
    return groups


def _apply_gate(resources: RunResources, state: State, results: list[TrialResult]) -> Gate:
    run, baseline, waiver = resources.run, resources.baseline, resources.options.get("waive")
    stopped_early = state.get("stopped_early", False)
    contention = resources.contention.share() if run.header.kind == "run" else None
    if baseline:
        candidate = take_snapshot(run, results, stopped_early=stopped_early, contention=contention)
        gate = gate_against_baseline(baseline, candidate, waiver=waiver)
        gate.baseline_run_id = baseline.run_id if stored_run(run.store, baseline) else None
    else:
        gate = gate_without_baseline(
            results, run.suite.gate, waiver=waiver, stopped_early=stopped_early, unread=run.header.unread
        )
    gate.contention = contention
    if stop := state.get("stop"):
        mark_not_measured(gate, results, stop)
    elif relies_on_unreachable_tools(resources):
        mark_not_measured(gate, results, t(TOOLS_NOT_INTERCEPTED))
    return gate
