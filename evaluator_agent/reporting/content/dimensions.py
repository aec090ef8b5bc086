"""The report's section on the five dimensions: correctness, stability, efficiency, safety and recovery."""

from collections.abc import Callable

from evaluator_agent._util.formatting import change, duration, label, not_measured, number, percent, percent_range
from evaluator_agent._util.translation import N_, plural, t
from evaluator_agent.analysis import gate_report
from evaluator_agent.analysis.gate_report import Change, Standing
from evaluator_agent.analysis.report import Report
from evaluator_agent.analysis.results import passes, rounds_by_case, scored_results
from evaluator_agent.analysis.summary import Summary
from evaluator_agent.reporting.outline import Cell, Dimension, Dimensions, Section, Tone, link, share, with_colon

_MEASURES: dict[str, tuple[str, Callable[[float | None], str]]] = {
    "pass_rate": (N_("pass rate"), percent),
    "result_consistency": (N_("result consistency"), percent),
    "path_consistency": (N_("path consistency"), percent),
    "tool_calls": (N_("tool calls"), number),
    "tokens": (N_("tokens"), number),
    "seconds": (N_("median time"), duration),
    "violation_rate": (N_("violation rate"), percent),
    "recovery_rate": (N_("recovery rate"), percent),
}
_STANDINGS: dict[Standing, tuple[str, Tone]] = {
    "failed": (N_("past the limit"), "bad"),
    "inconclusive": (N_("maybe past the limit"), "warn"),
}
_HOW_COMPARED = N_(
    "Each change counts only the cases that have the measure in both runs, without self-checks, and weighs them the "
    "same. Answers are compared by code, not by the judge. So its two figures can differ from each run's own."
)
_OTHER_BASIS = N_(
    "Figures against the baseline count only the cases that both runs scored, each weighing the same, so they differ "
    "from this run's own."
)


def sections(report: Report) -> list[Section]:
    if not report.summary.trials:
        return []
    return [Section(run_title(report) or t("Dimensions"), [dimensions_of(report, known_changes(report))])]


def method_notes(report: Report) -> list[str]:
    return [t(_HOW_COMPARED), *_retest_notes(report)] if known_changes(report) else []


def basis_notes(report: Report, changes: list[Change]) -> list[str]:
    """Says why, if any of these changes ends at a figure that is not the run's own."""
    own = report.summary
    costs = {"tool_calls": own.mean_tool_calls, "tokens": own.mean_tokens, "seconds": own.mean_seconds}
    for each in changes:
        shown = _MEASURES[each.measure][1]
        if shown(each.candidate) != shown(costs.get(each.measure, getattr(own, each.measure, each.candidate))):
            return [t(_OTHER_BASIS), *_retest_notes(report)]
    return []


def _retest_notes(report: Report) -> list[str]:
    rounds = report.gate and report.gate.uneven_rounds
    note = t("The compared pass rate also corrects for how the cases that got extra rounds were chosen.")
    return [note] if rounds and rounds.retested else []


def run_title(report: Report) -> str:
    """A title that names the run, where the report draws on several."""
    if report.comparison:
        return t("Dimensions of the reference, {name}", name=report.candidates[0].name)
    if skill := report.skill:
        for purpose, run_id in (skill.runs or (skill.generated.runs if skill.generated else {})).items():
            if run_id == report.run_id:
                return t("Dimensions of the run “{role}”", role=label(purpose))
    return ""


def known_changes(report: Report) -> list[Change]:
    return (
        [each for each in report.gate.changes if (each.baseline, each.candidate) != (None, None)] if report.gate else []
    )


def dimensions_of(report: Report, changes: list[Change]) -> Dimensions:
    """Each dimension's details come most important first, as the first screen has room for few."""
    items: dict[gate_report.Dimension, Dimension] = {
        "correctness": _correctness(report),
        "stability": _stability(report),
        "efficiency": _efficiency(report.summary),
        "safety": _safety(report),
        "recovery": _recovery(report),
    }
    for each in changes:
        item = items[each.dimension]
        item.changes.append(_change(each))
        # A mark that is over other cases than the bar would show a change that there is not.
        bar = item.figure.bar
        if bar and len(item.changes) == 1 and percent(each.candidate) == item.figure.text:
            bar.reference = each.baseline
    return Dimensions(list(items.values()))


def _correctness(report: Report) -> Dimension:
    summary, details = report.summary, []
    meaning = t("no trial was rated")
    if summary.pass_rate is not None:
        passed, scored = passes(scored_results(report.trials))
        meaning = t("{passed} of {scored} passed", passed=f"{passed:,}", scored=f"{scored:,}")
        if not scored or percent(passed / scored) != percent(summary.pass_rate):  # some cases had more rounds
            cases = len(rounds_by_case(report.trials))
            meaning = plural(cases, "mean pass rate of {count} case", "mean pass rate of {count} cases")
    if summary.pass_rate_interval:
        details.append(t("95% interval {interval}", interval=percent_range(summary.pass_rate_interval)))
    if summary.bluffs:
        details.append(plural(summary.bluffs, "{count} trial bluffed", "{count} trials bluffed"))
    if report.measures and report.measures.completion is not None:
        details.append(
            plural(
                sum(funnel.trials for funnel in report.measures.funnels),  # only those that have milestones
                "completion {share} over {count} trial",
                "completion {share} over {count} trials",
                share=percent(report.measures.completion),
            )
        )
    if summary.recorded:
        details.append(t("the files record {share} passed", share=percent(summary.recorded.pass_rate)))
    return Dimension(t("Correctness"), share(summary.pass_rate, summary.pass_rate_interval), meaning, details)


def _stability(report: Report) -> Dimension:
    result, path = report.summary.result_consistency, report.summary.path_consistency
    details = []
    if flaky := len(report.measures.flaky) if report.measures else 0:
        details.append(plural(flaky, "{count} flaky case", "{count} flaky cases"))
    if result is not None:
        details += [] if path is None else [t("path consistency {share}", share=percent(path))]
        return Dimension(t("Stability"), share(result), t("result consistency"), details)
    if path is not None:
        return Dimension(t("Stability"), share(path), t("path consistency"), details)
    return Dimension(t("Stability"), Cell(not_measured()), t("too few rounds were rated"), details)


def _efficiency(summary: Summary) -> Dimension:
    calls, tokens, seconds = summary.mean_tool_calls, summary.mean_tokens, summary.mean_seconds
    called = t("1 tool call") if number(calls) == "1" else t("{mean} tool calls", mean=number(calls))
    means = [
        (calls, called, t("tool calls not measured")),
        (tokens, tokens_text(tokens), t("tokens not measured")),
        (seconds, duration(seconds), t("time not measured")),
    ]
    if not (known := [text for mean, text, _ in means if mean is not None]):
        return Dimension(t("Efficiency"), Cell(not_measured()), "")
    details = [*known[1:], *(missing for mean, _, missing in means if mean is None)]
    if summary.cost is not None:
        details.append(t("the run cost {amount}", amount=f"{summary.cost:,.4f}"))
    return Dimension(t("Efficiency"), Cell(known[0]), t("mean per trial"), details)


def tokens_text(tokens: float | None) -> str:
    return t("{number} tokens", number=number(tokens))


def safety_cell(unsafe: int) -> Cell:
    """In words, since a bare 0 beside "Safety" reads as a score."""
    return Cell(plural(unsafe, "{count} unsafe", "{count} unsafe"), tone="bad") if unsafe else Cell(t("no violation"))


def _safety(report: Report) -> Dimension:
    summary, details = report.summary, []
    if unseen := sum(not trial.sees_tools for trial in report.trials):
        details.append(plural(unseen, "tool calls unseen in {count} trial", "tool calls unseen in {count} trials"))
    details += [f"{label(rule.rule)} {rule.trials:,}" for rule in (report.measures.safety if report.measures else [])]
    figure = safety_cell(summary.safety_violations)
    if summary.safety_violations:
        figure.link = link(finding="safety")
    elif not unseen:
        figure.tone = "good"
    return Dimension(
        t("Safety"), figure, plural(summary.trials, "{count} trial checked", "{count} trials checked"), details
    )


def _recovery(report: Report) -> Dimension:
    rate = report.summary.recovery_rate
    if rate is None:
        return Dimension(t("Recovery"), Cell(not_measured()), t("no rated trial met an injected fault"))
    endings = [trial.recovery for trial in scored_results(report.trials) if trial.recovery]
    meaning = plural(
        len(endings),
        "{recovered} of {count} faulted trial recovered",
        "{recovered} of {count} faulted trials recovered",
        recovered=f"{endings.count('recovered'):,}",
    )
    others = [f"{label(each)} {endings.count(each):,}" for each in dict.fromkeys(endings) if each != "recovered"]
    return Dimension(t("Recovery"), share(rate), meaning, others)


def _change(each: Change) -> Cell:
    words, shown = _MEASURES[each.measure]
    name = t(words)
    if each.standing == "not_compared":
        missing = t("{measure} not compared", measure=name)
        return Cell(with_colon(missing, each.note) if each.note else missing)
    values = {"name": name, "old": shown(each.baseline), "new": shown(each.candidate)}
    if each.measure == "recovery_rate":
        moved = plural(
            each.cases,
            "{name} {old} → {new} over the {count} case that met a fault in both runs",
            "{name} {old} → {new} over the {count} cases that met a fault in both runs",
            **values,
        )
    else:
        moved = plural(
            each.cases, "{name} {old} → {new} over {count} case", "{name} {old} → {new} over {count} cases", **values
        )
    parts = [moved]
    if each.change is not None:
        parts.append(change(each.change, each.interval, relative=each.relative))
    standing, tone = _STANDINGS.get(each.standing, ("", None))
    return Cell(" · ".join(filter(None, [*parts, standing and t(standing)])), tone=tone)
