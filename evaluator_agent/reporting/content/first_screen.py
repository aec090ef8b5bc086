"""Chooses what the terminal shows when a run ends. The rest is left to `show` and the page."""

from evaluator_agent._util.translation import plural, t
from evaluator_agent.analysis.gate_report import Change
from evaluator_agent.analysis.report import Report
from evaluator_agent.reporting.content import candidates, dimensions, failures, history, metrics, review, skill
from evaluator_agent.reporting.content.heading import with_heading
from evaluator_agent.reporting.outline import Outline, Section, bullets

_BREACHED = ("failed", "inconclusive")


def build_first_screen(report: Report) -> Outline:
    """The failures come last, so that the terminal can show as many as it has room for."""
    sections = [
        *skill.brief_sections(report.skill),
        *(candidates.brief_sections(report) or _figures(report)),
        Section(t("Notes"), bullets(_notes(report))),
        *review.brief_sections(report),
        *failures.brief_sections(report),
    ]
    return with_heading(report, sections, dated=False)


def _figures(report: Report) -> list[Section]:
    if not report.summary.trials:
        return []
    changes = list(filter(_is_news, dimensions.known_changes(report)))
    return [
        Section(dimensions.run_title(report), [dimensions.dimensions_of(report, changes)]),
        *metrics.metric_sections(report),
    ]


def _is_news(change: Change) -> bool:
    """Whether the pass rate moved, or another measure moved beyond noise. The reasons already give any breach."""
    if change.standing in _BREACHED or not change.change:
        return False
    return change.measure == "pass_rate" or bool(change.interval and not change.interval[0] <= 0 <= change.interval[1])


def _notes(report: Report) -> list[str]:
    """Every note that changes what the outcome means, however many there are, unless a reason already holds it."""
    minor = set(report.minor_notes)
    remarks = history.gate_remarks(report.gate) if report.gate else []
    said = [*report.reasons, *remarks]
    notes = [*remarks, *(note for note in report.notes if note not in minor and not any(note in each for each in said))]
    changes = [each for each in dimensions.known_changes(report) if _is_news(each) or each.standing in _BREACHED]
    notes += dimensions.basis_notes(report, changes)
    if report.skill and (problems := len(report.skill.problems)):
        notes.append(
            plural(problems, "The skill's files have {count} problem.", "The skill's files have {count} problems.")
        )
    return notes
