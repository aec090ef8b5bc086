"""Reads a suite's trend from its stored reports, each of which holds its own run's point and any new suite version."""

import os
from collections import defaultdict
from collections.abc import Sequence

from msgspec import Struct, json
from msgspec.structs import replace

from evaluator_agent._util.errors import EvaluatorError, did_you_mean
from evaluator_agent._util.translation import t
from evaluator_agent.analysis.fingerprints import next_version
from evaluator_agent.analysis.gate_report import SuiteVersion, Trend, TrendPoint
from evaluator_agent.analysis.report import Report
from evaluator_agent.analysis.results import TrialResult, pass_rate, scored_results
from evaluator_agent.store.database import Store
from evaluator_agent.store.runs import Run, find_run, list_runs
from evaluator_agent.store.snapshots import is_partial, provenance_of
from evaluator_agent.suite.model import TWIN_TAG, Suite
from evaluator_agent.trajectory.events import ModelUse
from evaluator_agent.trajectory.usage import model_names


class _ReportTrend(Struct):
    trend: Trend | None = None
    models: list[ModelUse] = []


def read_trend(store: Store, suite_name: str, limit: int, *, before: Run | None = None) -> Trend:
    """The trend over the suite's last `limit` finished runs.

    With `before`, only the runs count that are older than that one, and are not another candidate's.
    """
    rows = store.query(
        "SELECT report FROM runs WHERE suite_name = ?1 AND report IS NOT NULL"
        " AND rowid < coalesce((SELECT rowid FROM runs WHERE id = ?2), rowid + 1)"
        " AND (?2 IS NULL OR coalesce(json_extract(CAST(header AS TEXT), '$.candidate'), ?3) IS ?3)"
        " AND json_extract(CAST(header AS TEXT), '$.kind') = 'run' ORDER BY rowid DESC LIMIT ?4",
        [suite_name, before and before.id, before and before.header.candidate, limit],
    )
    history = Trend(suite=suite_name, points=[])
    for (report,) in reversed(rows):
        stored = json.decode(report, type=_ReportTrend)
        if trend := stored.trend:
            history.points.append(point := _as_measured(trend.points[-1], stored.models))
            history.versions += [version for version in trend.versions if version.run_id == point.run_id]
    return history


def _as_measured(point: TrendPoint, models: list[ModelUse]) -> TrendPoint:
    """The point with its models. If its run was not measured, the few trials that were scored give it no rate."""
    if point.outcome == "not_measured" and point.pass_rate is not None:
        point = replace(point, pass_rate=None, pass_rate_interval=None, tags={}, metrics={})
    return replace(point, models=model_names(models))


def suite_names(store: Store) -> list[str]:
    """The names of the suites in the store, the most recently run first."""
    return [name for (name,) in store.query("SELECT suite_name FROM runs GROUP BY suite_name ORDER BY max(rowid) DESC")]


def suite_named(store: Store, reference: str) -> str:
    """The stored name of a suite that is given by its name or by the path of its file."""
    if reference in (names := suite_names(store)):
        return reference
    for run in list_runs(store):
        if run.header.suite_path and os.path.abspath(run.header.suite_path) == os.path.abspath(reference):
            return run.suite_name
    raise EvaluatorError(
        t("No suite '{name}' has run in {folder}.", name=reference, folder=store.folder)
        + did_you_mean(reference, names)
    )


def same_stored_suite(one: Run, other: Run) -> bool:
    sql = "SELECT (SELECT suite FROM runs WHERE id = ?) = (SELECT suite FROM runs WHERE id = ?)"
    return bool(one.store.query(sql, [one.id, other.id])[0][0])


def find_trends(store: Store, suite: str | None, tags: Sequence[str], last: int) -> list[Trend]:
    """The trend of one suite, or of each if none is named, narrowed to `tags` if there are any."""
    names = [suite_named(store, suite)] if suite else suite_names(store)
    found = [trend for name in names if (trend := read_trend(store, name, last)).points]
    if not found and suite:
        raise EvaluatorError(
            t("The store at {folder} holds no finished run of {suite}.", folder=store.folder, suite=suite)
        )
    if not found:
        raise EvaluatorError(t("The store at {folder} holds no finished run of a suite.", folder=store.folder))
    if tags:
        found = _by_tags(found, tags)
    return found


def _by_tags(found: list[Trend], tags: Sequence[str]) -> list[Trend]:
    known = {tag for trend in found for point in trend.points for tag in point.tags}
    for tag in tags:
        if tag not in known:
            raise EvaluatorError(t("No case in these runs has the tag '{tag}'.", tag=tag) + did_you_mean(tag, known))
    for trend in found:
        for point in trend.points:
            point.tags = {tag: rate for tag, rate in point.tags.items() if tag in tags}
        trend.points = [point for point in trend.points if point.tags]
    return [trend for trend in found if trend.points]


RUNS_IN_REPORT = 20


def trend_including(run: Run, report: Report) -> Trend:
    """The suite's recent history, ending with this run."""
    trend = read_trend(run.store, run.suite_name, RUNS_IN_REPORT - 1, before=run)
    version = trend.points[-1].suite_version if trend.points else 0
    if new := _new_version(run, find_run(run.store, trend.points[-1].run_id) if trend.points else None, version + 1):
        trend.versions.append(new)
        version = new.version
    summary = report.summary
    point = TrendPoint(
        run_id=run.id,
        started=run.started,
        outcome=report.outcome,
        suite_version=version,
        commit=run.header.provenance.get("commit"),
        partial=is_partial(run.suite, {trial.case_id for trial in report.trials}),
        trials=summary.trials,
        pass_rate=summary.pass_rate,
        pass_rate_interval=summary.pass_rate_interval,
        safety_violations=summary.safety_violations,
        mean_tool_calls=summary.mean_tool_calls,
        mean_tokens=summary.mean_tokens,
        mean_seconds=summary.mean_seconds,
        metrics={name: each.mean for name, each in summary.metrics.items()},
        candidate=run.header.candidate,
        agent=run.header.agent,
        tags=_pass_rate_by_tag(report.trials),
    )
    trend.points.append(_as_measured(point, report.models))
    return trend


def _new_version(run: Run, previous: Run | None, version: int) -> SuiteVersion | None:
    if previous is None:
        return SuiteVersion(version=version, run_id=run.id, started=run.started)
    old, new = (replace(provenance_of(each.header), commit=None) for each in (previous, run))
    if old == new and same_stored_suite(previous, run):
        return None
    return next_version(
        (_without_twins(previous.suite), old), (_without_twins(run.suite), new), version, run.id, run.started
    )


def _without_twins(suite: Suite) -> Suite:
    return suite.model_copy(update={"cases": tuple(case for case in suite.cases if TWIN_TAG not in case.ability_tags)})


def _pass_rate_by_tag(results: list[TrialResult]) -> dict[str, float]:
    by_tag = defaultdict(list)
    for result in scored_results(results):
        for tag in result.tags:
            by_tag[tag].append(result)
    return {tag: pass_rate(trials) for tag, trials in sorted(by_tag.items())}
