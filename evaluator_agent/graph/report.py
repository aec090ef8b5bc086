"""The `report` node: sums the run up, applies the gate, and writes the report."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

from msgspec import json

from evaluator_agent._util.formatting import listed
from evaluator_agent._util.loop import in_thread
from evaluator_agent.analysis.calibration import draw_review_queue
from evaluator_agent.analysis.fingerprints import core_edit_flag
from evaluator_agent.analysis.gate import (
    failed_selfchecks,
    gate_against_baseline,
    gate_without_baseline,
    safety_breaches,
)
from evaluator_agent.analysis.gate_report import MAX_UNSCORED_SHARE, Gate
from evaluator_agent.analysis.measures import compute_measures
from evaluator_agent.analysis.report import Report
from evaluator_agent.analysis.results import TrialResult, scored_results
from evaluator_agent.analysis.summary import Summary, cost, summarize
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
from evaluator_agent.trajectory.usage import total_tokens

_FEW_RECORDS = 10


async def report(state: State, context: RunContext) -> State:
    resources = await context.load(state)
    if resources.custom:  # earlier calls may have added trials too
        await in_thread(resources.load_results)
    if only_writes_requests(resources.options):
        document = await in_thread(_discard_run, resources, state)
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
    results = [resources.results[position] for position in sorted(resources.results)]
    groups = _groups_by_case(results, state.get("answer_groups", {}))
    summary = summarize(results, groups)
    summary.judge_calls, summary.judge_tokens = run.header.judge_calls, total_tokens(run.header.judge_usage)
    summary.cost = cost([*resources.observed.models, *run.header.judge_usage], suite.prices)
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
    document.gate = gate = _apply_gate(resources, state, results, summary)
    document.outcome, document.reasons = gate.outcome, gate.reasons
    document.notes = report_notes(resources, summary, stopped=bool(state.get("stop")))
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


def _apply_gate(resources: RunResources, state: State, results: list[TrialResult], summary: Summary) -> Gate:
    run, baseline, waiver = resources.run, resources.baseline, resources.options.get("waive")
    stopped_early = state.get("stopped_early", False)
    contention = resources.contention.share() if run.header.kind == "run" else None
    if baseline:
        candidate = take_snapshot(run, results, stopped_early=stopped_early, contention=contention)
        gate = gate_against_baseline(baseline, candidate, waiver=waiver)
        gate.baseline_run_id = baseline.run_id if stored_run(run.store, baseline) else None
    else:
        gate = gate_without_baseline(results, run.suite.gate, waiver=waiver, stopped_early=stopped_early)
    gate.contention = contention
    if reason := state.get("stop") or _why_not_measured(resources, results):
        gate.outcome = "failed" if summary.safety_violations else "not_measured"
        gate.reasons = [*(breach.message for breach in safety_breaches(results)), reason]
    return gate


def _why_not_measured(resources: RunResources, results: Sequence[TrialResult]) -> str | None:
    if (unread := resources.run.header.unread) > max(len(results), _FEW_RECORDS):
        return f"Most of the input could not be read: {unread:,} records, against {len(results):,} that were scored."
    if relies_on_unreachable_tools(resources):
        return TOOLS_NOT_INTERCEPTED
    if selfchecks := failed_selfchecks(results):
        return f"Self-check cases did not pass: {listed(selfchecks)}. Mend the environment, then start a new run."
    rated = [result for result in results if result.rated]
    holdout = [result for result in rated if result.set == "holdout"]
    return _too_many_unscored(rated, "trials") or _too_many_unscored(holdout, "holdout trials")


def _too_many_unscored(rated: Sequence[TrialResult], name: str) -> str | None:
    unscored = [result for result in rated if result.status == "unscored"]
    if len(unscored) <= MAX_UNSCORED_SHARE * len(rated):
        return None
    causes = Counter(
        finding.message
        for result in unscored
        for finding in result.findings
        if finding.rule in ("outage", "no_verdict", "not_measured", "nothing_expected")
    )
    commonest = [message for message, _ in causes.most_common(1)]
    return " ".join(
        [f"{len(unscored)} of {len(rated)} {name} are unscored, more than {MAX_UNSCORED_SHARE:.0%}.", *commonest]
    )
