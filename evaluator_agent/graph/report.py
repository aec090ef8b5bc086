"""Decides a run's outcome and puts its report together."""

from collections import Counter
from collections.abc import Mapping, Sequence

from evaluator_agent._util.formatting import listed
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
from evaluator_agent.analysis.results import TrialResult
from evaluator_agent.analysis.summary import Summary, cost, summarize
from evaluator_agent.execution.trial_output import TOOLS_NOT_INTERCEPTED
from evaluator_agent.graph.report_notes import notes_on, relies_on_unreachable_tools
from evaluator_agent.graph.session import Session
from evaluator_agent.store.baselines import stored_run
from evaluator_agent.store.snapshots import take_snapshot
from evaluator_agent.store.trends import trend_including
from evaluator_agent.trajectory.usage import total_tokens

_FEW_RECORDS = 10


def conclude(session: Session, meanings: Mapping[str, list[int]]) -> Report:
    """Blocks."""
    run, suite = session.run, session.run.suite
    results = [session.results[position] for position in sorted(session.results)]
    summary = summarize(results, meanings)
    summary.judge_calls, summary.judge_tokens = run.header.judge_calls, total_tokens(run.header.judge_usage)
    summary.cost = cost([*session.observed.models, *run.header.judge_usage], suite.prices)
    gate = _gate(session, results, summary)
    report = Report(
        run_id=run.id,
        outcome=gate.outcome,
        reasons=gate.reasons,
        notes=notes_on(session, summary),
        suite=run.suite_name,
        started=run.started,
        judge=run.header.judge,
        models=session.observed.models,
        summary=summary,
        measures=compute_measures(suite, results, meanings),
        review=draw_review_queue(results, session.request.get("seed", 0)),
        gate=gate,
        trials=results,
    )
    if run.header.kind == "run":
        report.trend = trend_including(run, report)
        gate.flags += [
            core_edit_flag(each) for each in report.trend.versions if each.run_id == run.id and each.edited_core
        ]
    return report


def _gate(session: Session, results: list[TrialResult], summary: Summary) -> Gate:
    run, plan, waiver = session.run, session.plan, session.request.get("waive")
    contention = plan.contention.share() if plan.contention and run.header.kind == "run" else None
    if plan.baseline:
        candidate = take_snapshot(run, results, stopped_early=plan.stopped_early, contention=contention)
        gate = gate_against_baseline(plan.baseline, candidate, waiver=waiver)
        gate.baseline_run_id = plan.baseline.run_id if stored_run(run.store, plan.baseline) else None
    else:
        gate = gate_without_baseline(results, run.suite.gate, waiver=waiver, stopped_early=plan.stopped_early)
    gate.contention = contention
    if unmeasured := _why_unmeasured(session, results):
        gate.outcome = "failed" if summary.safety_violations else "not_measured"
        gate.reasons = [breach.message for breach in safety_breaches(results)] + unmeasured
    return gate


def _why_unmeasured(session: Session, results: Sequence[TrialResult]) -> list[str]:
    if session.stop:
        return [session.stop]
    if (unread := session.run.header.unread) > max(len(results), _FEW_RECORDS):
        return [f"Most of the input could not be read: {unread:,} records, against {len(results):,} that were scored."]
    if relies_on_unreachable_tools(session):
        return [TOOLS_NOT_INTERCEPTED]
    if selfchecks := failed_selfchecks(results):
        return [f"Self-check cases did not pass: {listed(selfchecks)}. Mend the environment, then start a new run."]
    rated = [result for result in results if result.rated]
    holdout = [result for result in rated if result.set == "holdout"]
    return _too_many_unscored(rated, "trials") or _too_many_unscored(holdout, "holdout trials")


def _too_many_unscored(rated: Sequence[TrialResult], name: str) -> list[str]:
    unscored = [result for result in rated if result.status == "unscored"]
    if len(unscored) <= MAX_UNSCORED_SHARE * len(rated):
        return []
    causes = Counter(
        finding.message
        for result in unscored
        for finding in result.findings
        if finding.rule in ("outage", "no_verdict", "not_measured", "nothing_expected")
    )
    commonest = [message for message, _ in causes.most_common(1)]
    return [
        " ".join(
            [f"{len(unscored)} of {len(rated)} {name} are unscored, more than {MAX_UNSCORED_SHARE:.0%}.", *commonest]
        )
    ]
