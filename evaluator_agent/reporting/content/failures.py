"""The report's sections on failed and unscored trials, and their causes."""

from collections import Counter, defaultdict
from collections.abc import Hashable

from evaluator_agent._util.formatting import has_chinese, label, listed, one_line
from evaluator_agent._util.translation import current_language, plural, t
from evaluator_agent.analysis.measures import CauseGroup
from evaluator_agent.analysis.report import Report
from evaluator_agent.analysis.results import TrialResult
from evaluator_agent.reporting.outline import (
    Cell,
    Failure,
    Failures,
    FindingLine,
    Paragraph,
    Section,
    link,
    row,
    share,
    step_link,
    step_text,
    table,
)
from evaluator_agent.scoring.verdict import FAILING_KINDS, SEVERITY_ORDER, Finding

MAX_FAILURES = 20
MAX_FINDINGS = 2
MAX_OTHER_CASES = 8


def cause_sections(report: Report, causes: list[CauseGroup]) -> list[Section]:
    rows = [
        row(
            Cell(label(group.cause), link(cause=group.cause)),
            f"{group.trials:,}",
            share(group.share),
            step_link(group.examples[0].trial, group.examples[0].step),
        )
        for group in causes
    ]
    blocks = table([t("Cause"), t("Trials"), t("Share"), t("First bad step")], rows)
    if causes and report.summary.bluffs != sum(group.trials for group in causes if group.cause == "bluff"):
        blocks.append(Paragraph(t("A trial counts under one cause, so some that bluffed are under another.")))
    return [Section(t("Causes of failure"), blocks)]


def sections(report: Report, causes: list[CauseGroup]) -> list[Section]:
    failed, unscored = _trial_sections(report)
    advice = [row(Cell(label(group.cause), link(cause=group.cause)), group.advice) for group in causes]
    return [failed, Section(t("What to try"), table([t("Cause"), t("Advice")], advice), wide=True), unscored]


def brief_sections(report: Report) -> list[Section]:
    """The failures, or if there is none, the unscored trials."""
    shown = [section for section in _trial_sections(report) if section.blocks][:1]
    # The first screen has no table of the cases that broke, so their failures say where the paths part.
    partings = {case.candidate_trial: case.parting for case in report.gate.broken} if report.gate else {}
    for block in (block for section in shown for block in section.blocks if isinstance(block, Failures)):
        for failure in block.items:
            if parting := partings.get(failure.trial.text):
                failure.points.append(FindingLine("baseline", Cell(""), parting, None))
    return shown


def _trial_sections(report: Report) -> list[Section]:
    gate = report.gate
    regressed = {case.case_id for case in (*gate.broken, *gate.flaky)} if gate else set()
    lists = {
        t("Failures"): [trial for trial in report.trials if trial.status == "failed"],
        t("Unscored trials"): [trial for trial in report.trials if trial.status == "unscored" and trial.rated],
    }
    return [Section(title, [_failures(own, regressed)] if own else [], wide=True) for title, own in lists.items()]


def main_findings(trial: TrialResult) -> list[Finding]:
    """The failing findings, most severe first. Notes and suspicions only if nothing else explains the status."""
    findings = sorted(
        trial.findings,
        key=lambda each: (SEVERITY_ORDER[each.kind], each.step is None, each.step != trial.first_bad_step, each.step),
    )
    return [finding for finding in findings if finding.kind in FAILING_KINDS] or findings


def _signature(trial: TrialResult) -> Hashable:
    """What trials that went wrong in the same way share, in whatever case and whatever words."""
    lead = next(((finding.kind, finding.rule) for finding in main_findings(trial)), None)
    milestones = trial.detail.milestones if trial.detail and lead == ("check", "milestone") else ()
    missed = next((each.name for each in milestones if not each.reached), None)
    return trial.set == "selfcheck", trial.cause, trial.cause_tool, lead, missed


def _failures(trials: list[TrialResult], regressed: set[str]) -> Failures:
    """Folds the trials into failures. `regressed` holds the cases that did better in the baseline."""
    groups: dict[Hashable, list[TrialResult]] = defaultdict(list)
    for trial in sorted(trials, key=lambda trial: trial.case_id not in regressed):
        groups[_signature(trial)].append(trial)
    # What decided the outcome comes first. Then the causes alternate, so that a short list shows every kind.
    seen: Counter[str | None] = Counter()
    ranked = []
    for alike in sorted(groups.values(), key=lambda alike: (alike[0].case_id not in regressed, -len(alike))):
        first = alike[0]
        seen[first.cause] += 1
        unsafe = first.grade == 0
        decisive = unsafe or first.case_id in regressed
        rank = first.set != "selfcheck", not decisive, seen[first.cause], not unsafe, first.cause != "bluff"
        ranked.append((rank, alike))
    ranked.sort(key=lambda item: item[0])
    return Failures([_failure(alike, regressed) for _, alike in ranked[:MAX_FAILURES]], len(ranked[MAX_FAILURES:]))


def _quotes_another_language(trial: TrialResult) -> bool:
    quotes = (finding.quote for finding in main_findings(trial)[:1] if finding.quote)
    return any(has_chinese(quote) != (current_language() == "zh") for quote in quotes)


def _failure(alike: list[TrialResult], regressed: set[str]) -> Failure:
    """One trial stands for them all: if there is a choice, one whose quoted words the reader can read."""
    trial = min(alike, key=lambda each: (each.case_id not in regressed, _quotes_another_language(each)))
    first_of_case = {trial.case_id: trial}
    for each in alike:
        first_of_case.setdefault(each.case_id, each)
    findings = main_findings(trial)[:MAX_FINDINGS]
    parts = [label(trial.cause or (findings[0].rule if findings else "")), trial.cause_tool]
    if len(first_of_case) > 1:
        parts.append(t("{trials} trials in {cases} cases", trials=f"{len(alike):,}", cases=f"{len(first_of_case):,}"))
    elif len(alike) > 1:
        parts.append(t("rounds {numbers}", numbers=listed([str(each.round) for each in alike])))
    points = [_finding_line(trial, finding) for finding in findings]
    if trial.opinion and trial.opinion.whys:
        whys = one_line(t("In the judge's opinion: {whys}", whys=" → ".join(trial.opinion.whys)))
        points.append(FindingLine("why", Cell(""), whys, None))
    others = list(first_of_case.values())[1:]
    also = [_trial_cell(each) for each in others[:MAX_OTHER_CASES]]
    if more := len(others) - len(also):
        also.append(Cell(plural(more, "{count} more case", "{count} more cases")))
    return Failure(_trial_cell(trial), " · ".join(filter(None, parts)), points, also)


def _trial_cell(trial: TrialResult) -> Cell:
    return Cell(trial.id, link(trial=trial.id, step=trial.first_bad_step))


def _finding_line(trial: TrialResult, finding: Finding) -> FindingLine:
    place = Cell(step_text(finding.step), link(trial=trial.id, step=finding.step))
    return FindingLine(finding.kind, place, one_line(finding.message), finding.quote and one_line(finding.quote, 240))
