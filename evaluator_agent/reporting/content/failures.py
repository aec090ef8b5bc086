"""The trials that failed or went unscored, with the rounds of a case folded together."""

from collections import defaultdict

from evaluator_agent._util.formatting import label, listed, one_line
from evaluator_agent.analysis.measures import CauseGroup
from evaluator_agent.analysis.results import TrialResult
from evaluator_agent.reporting.outline import (
    Cell,
    Failure,
    Failures,
    Point,
    Section,
    link,
    row,
    share,
    step_link,
    table,
)
from evaluator_agent.scoring.verdict import FAILING_KINDS, GRAVITY, Finding

MAX_FAILURES = 20
MAX_POINTS = 2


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


def telling_findings(trial: TrialResult) -> list[Finding]:
    """The gravest first. Notes and suspicions only where nothing else explains the status."""
    findings = sorted(trial.findings, key=lambda each: (GRAVITY[each.kind], each.step is None, each.step))
    return [finding for finding in findings if finding.kind in FAILING_KINDS] or findings


def _failures(trials: list[TrialResult]) -> Failures:
    alike: dict[tuple[str, str | None, int | None], list[TrialResult]] = defaultdict(list)
    for trial in trials:
        alike[trial.case_id, trial.cause, trial.grade].append(trial)
    # Unsafe trials lead. Then each cause takes its turn, so that a short list shows every kind of fault.
    seen: dict[str | None, int] = defaultdict(int)
    ranked = []
    for (_, cause, grade), rounds in alike.items():
        seen[cause] += 1
        ranked.append(((seen[cause], grade != 0, cause != "bluff"), rounds))
    ranked.sort(key=lambda item: item[0])
    return Failures([_failure(rounds) for _, rounds in ranked[:MAX_FAILURES]], len(ranked[MAX_FAILURES:]))


def _failure(rounds: list[TrialResult]) -> Failure:
    trial = rounds[0]
    parts = [label(trial.cause)] if trial.cause else []
    if len(rounds) > 1:
        parts.append(f"rounds {listed([str(each.round) for each in rounds])}")
    findings = telling_findings(trial)
    if len(findings) > MAX_POINTS:
        parts.append(f"{len(findings):,} findings")
    points = [_point(trial, finding) for finding in findings[:MAX_POINTS]]
    if trial.opinion and trial.opinion.whys:
        points.append(
            Point("why", Cell(""), one_line(f"In the judge's opinion: {' → '.join(trial.opinion.whys)}"), None)
        )
    return Failure(Cell(trial.id, link(trial=trial.id, step=trial.first_bad_step)), " · ".join(parts), points)


def _point(trial: TrialResult, finding: Finding) -> Point:
    place = Cell("" if finding.step is None else f"step {finding.step}", link(trial=trial.id, step=finding.step))
    return Point(finding.kind, place, one_line(finding.message), finding.quote and one_line(finding.quote, 240))
