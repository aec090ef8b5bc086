"""Renders `junit.xml`, with one test for each trial. It is streamed, as a tree of 20,000 elements costs far more."""

from collections.abc import Iterator
from html import escape

from evaluator_agent._util.formatting import label, one_line, printable
from evaluator_agent._util.translation import sentences, t
from evaluator_agent.analysis.report import Report
from evaluator_agent.analysis.results import TrialResult
from evaluator_agent.reporting.content.failures import main_findings
from evaluator_agent.reporting.outline import step_text, with_colon, with_commas
from evaluator_agent.scoring.verdict import Finding

MAX_FINDINGS = 20


def render_junit(report: Report) -> Iterator[str]:
    summary, suite = report.summary, _xml(report.suite)
    # A run can fail with no failed trial, on cost say. It must not show green then.
    unexplained = report.outcome != "passed" and not summary.failed
    problem = "failure" if report.outcome == "failed" else "error"
    # Nor must it show red for failures that the gate let through.
    tolerated = summary.failed if report.outcome == "passed" else 0
    totals = (
        f'name="{suite}" tests="{len(report.trials) + unexplained}" skipped="{summary.unscored + tolerated}"'
        f' failures="{summary.failed - tolerated + (unexplained and problem == "failure")}"'
        f' errors="{int(unexplained and problem == "error")}"'
        f' time="{sum(trial.seconds or 0 for trial in report.trials):.3f}"'
    )
    yield f'<?xml version="1.0" encoding="utf-8"?>\n<testsuites {totals}>\n'
    yield f'<testsuite {totals} timestamp="{report.started[:19]}">\n<properties>'
    for name, value in (("run_id", report.run_id), ("outcome", report.outcome), ("reasons", sentences(report.reasons))):
        yield f'<property name="{name}" value="{_xml(value)}"/>'
    yield "</properties>\n"
    for trial in report.trials:
        start = f'<testcase classname="{suite}" name="{_xml(trial.id)}" time="{trial.seconds or 0:.3f}"'
        yield (
            f"{start}/>\n"
            if trial.status == "passed"
            else f"{start}>{_failure_or_skip(trial, bool(tolerated))}</testcase>\n"
        )
    if unexplained:
        reasons = _element(problem, report.outcome, report.reasons)
        # CI follows a test by its name, so this one is the same in every language.
        yield f'<testcase classname="{suite}" name="outcome of the run" time="0">{reasons}</testcase>\n'
    yield "</testsuite>\n</testsuites>\n"


def _failure_or_skip(trial: TrialResult, tolerated: bool) -> str:
    lines = [_finding(finding) for finding in main_findings(trial)[:MAX_FINDINGS]] or [label(trial.status)]
    if trial.status == "unscored" or tolerated:
        opening = t("Failed, within the gate's limits.") if trial.status == "failed" else ""
        return f'<skipped message="{_xml(sentences([opening, one_line(lines[0])]))}"/>'
    return _element("failure", trial.cause or trial.ending, [*lines, t("Trace: {path}", path=trial.trace)])


def _finding(finding: Finding) -> str:
    quote = f" “{one_line(finding.quote)}”" if finding.quote else ""
    return with_colon(with_commas([label(finding.kind), step_text(finding.step)]), one_line(finding.message) + quote)


def _element(name: str, kind: str, lines: list[str]) -> str:
    body = "\n".join(lines)
    return f'<{name} type="{_xml(kind)}" message="{_xml(one_line("".join(lines[:1])))}">{_xml(body)}</{name}>'


def _xml(text: str) -> str:
    return escape(printable(text))
