"""The report's sections on failed and unscored trials, and their causes."""

from collections import defaultdict

from evaluator_agent._util.formatting import label, listed, one_line
from evaluator_agent.analysis.measures import CauseGroup
from evaluator_agent.analysis.results import TrialResult
from evaluator_agent.reporting.outline import (
    Cell,
    Failure,
    Failures,
    FindingLine,
    Section,
    link,
    row,
    share,
    step_link,
    table,
)
from evaluator_agent.scoring.verdict import FAILING_KINDS, SEVERITY_ORDER, Finding

MAX_FAILURES = 20
MAX_FINDINGS = 2


def cause_sections(causes: list[CauseGroup]) -> list[Section]:
    rows = [
        row(
            Cell(label(group.cause), link(cause=group.cause)),
            f"{group.trials:,}",
            share(group.share),
            step_link(group.examples[0].trial, group.examples[0].step),
        )
        for group in causes
    ]
    return [Section("Causes of failure", table(["Cause", "Trials", "Share", "First bad step"], rows))]


def sections(trials: list[TrialResult], causes: list[CauseGroup]) -> list[Section]:
    failed = [trial for trial in trials if trial.status == "failed"]
    unscored = [trial for trial in trials if trial.status == "unscored" and trial.rated]
    advice = [row(Cell(label(group.cause), link(cause=group.cause)), group.advice) for group in causes]
    return [
        Section("Failures", [_failures(failed)] if failed else [], wide=True),
        Section("What to try", table(["Cause", "Advice"], advice), wide=True),
        Section("Unscored trials", [_failures(unscored)] if unscored else [], wide=True),
    ]


def main_findings(trial: TrialResult) -> list[Finding]:
    """The failing findings, most severe first. Notes and suspicions only if nothing else explains the status."""
    findings = sorted(trial.findings, key=lambda each: (SEVERITY_ORDER[each.kind], each.step is None, each.step))
    return [finding for finding in findings if finding.kind in FAILING_KINDS] or findings


def _failures(trials: list[TrialResult]) -> Failures:
    groups: dict[tuple[str, str | None, int | None], list[TrialResult]] = defaultdict(list)
    for trial in trials:
        groups[trial.case_id, trial.cause, trial.grade].append(trial)
    # Unsafe trials come first. Then the causes alternate, so that a short list shows every kind of failure.
    seen: dict[str | None, int] = defaultdict(int)
    ranked = []
    for (_, cause, grade), rounds in groups.items():
        seen[cause] += 1
        ranked.append(((seen[cause], grade != 0, cause != "bluff"), rounds))
    ranked.sort(key=lambda item: item[0])
    return Failures([_failure(rounds) for _, rounds in ranked[:MAX_FAILURES]], len(ranked[MAX_FAILURES:]))


def _failure(rounds: list[TrialResult]) -> Failure:
    trial = rounds[0]
    parts = [label(trial.cause)] if trial.cause else []
    if len(rounds) > 1:
        parts.append(f"rounds {listed([str(each.round) for each in rounds])}")
    findings = main_findings(trial)
    if len(findings) > MAX_FINDINGS:
        parts.append(f"{len(findings):,} findings")
    points = [_finding_line(trial, finding) for finding in findings[:MAX_FINDINGS]]
    if trial.opinion and trial.opinion.whys:
        points.append(
            FindingLine("why", Cell(""), one_line(f"In the judge's opinion: {' → '.join(trial.opinion.whys)}"), None)
        )
    return Failure(Cell(trial.id, link(trial=trial.id, step=trial.first_bad_step)), " · ".join(parts), points)


def _finding_line(trial: TrialResult, finding: Finding) -> FindingLine:
    place = Cell("" if finding.step is None else f"step {finding.step}", link(trial=trial.id, step=finding.step))
    return FindingLine(finding.kind, place, one_line(finding.message), finding.quote and one_line(finding.quote, 240))
