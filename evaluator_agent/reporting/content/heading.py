"""A report's heading: its title, outcome and reasons, and the line that counts its trials."""

from collections import Counter
from collections.abc import Callable

from evaluator_agent._util.formatting import label, short_timestamp, suite_title
from evaluator_agent._util.translation import plural, t
from evaluator_agent.analysis.report import Report
from evaluator_agent.analysis.results import TrialResult
from evaluator_agent.reporting.content import skill
from evaluator_agent.reporting.outline import Outline, Section

# Only the first two kinds count in the pass rate, so the others are counted apart.
_COUNTS: dict[tuple[str, str], Callable[[int], str]] = {
    ("rated", "passed"): lambda count: plural(count, "{count} passed", "{count} passed"),
    ("rated", "failed"): lambda count: plural(count, "{count} failed", "{count} failed"),
    ("rated", "unscored"): lambda count: plural(count, "{count} unscored", "{count} unscored"),
    ("unrated", "failed"): lambda count: plural(
        count, "{count} failed with nothing expected", "{count} failed with nothing expected"
    ),
    ("unrated", "passed"): lambda count: plural(
        count, "{count} passed with nothing expected", "{count} passed with nothing expected"
    ),
    ("unrated", "unscored"): lambda count: plural(
        count, "{count} unscored with nothing expected", "{count} unscored with nothing expected"
    ),
    ("selfcheck", "passed"): lambda count: plural(count, "{count} self-check passed", "{count} self-checks passed"),
    ("selfcheck", "failed"): lambda count: plural(count, "{count} self-check failed", "{count} self-checks failed"),
    ("selfcheck", "unscored"): lambda count: plural(
        count, "{count} self-check unscored", "{count} self-checks unscored"
    ),
}


def with_heading(report: Report, sections: list[Section], *, dated: bool = True) -> Outline:
    """The outline of those of the sections that hold anything."""
    return Outline(
        title=skill.title(report.skill) if report.skill else suite_title(report.suite),
        outcome=report.outcome,
        verdict=label(report.outcome).capitalize(),
        reasons=report.reasons,
        about=_about(report, dated),
        sections=[section for section in sections if section.blocks],
    )


def _about(report: Report, dated: bool) -> str:
    counts = Counter((_kind(trial), str(trial.status)) for trial in report.trials)
    parts = [
        report.comparison and t("reference {name}", name=report.candidates[0].name),
        counts and plural(counts.total(), "{count} trial", "{count} trials"),
        *(words(counts[key]) for key, words in _COUNTS.items() if counts[key]),
        report.gate and report.gate.stopped_early and t("stopped early"),
        report.judge and t("judged by {judge}", judge=report.judge),
        report.run_id and t("run {run}", run=report.run_id),
        dated and f"{short_timestamp(report.started)} UTC",
    ]
    return " · ".join(part for part in parts if part)


def _kind(trial: TrialResult) -> str:
    return "selfcheck" if trial.set == "selfcheck" else "rated" if trial.rated else "unrated"
