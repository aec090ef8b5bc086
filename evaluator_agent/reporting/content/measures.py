"""The report's sections on detailed measures: tool use, milestones, slots, stability, and splits by tag."""

from collections.abc import Mapping
from typing import TypeVar, get_args

from evaluator_agent._util.formatting import duration, figure, label, listed, number, percent, percent_range
from evaluator_agent._util.translation import N_, t
from evaluator_agent.analysis.measures import FlakyCase, Funnel, Measures, Split, SplitKind
from evaluator_agent.analysis.report import Report
from evaluator_agent.analysis.summary import Summary
from evaluator_agent.reporting.outline import (
    Block,
    Cell,
    Chart,
    Paragraph,
    Section,
    facts,
    link,
    out_of,
    row,
    share,
    step_link,
    table,
)

MAX_NAMED = 5
GRADES = {"3": N_("passed"), "2": N_("partly done"), "1": N_("fell short"), "0": N_("unsafe")}
# A split's section, its first column, and the line that names its weakest values.
_SPLITS = {
    "tag": (N_("By tag"), N_("Tag"), N_("Weakest by tag")),
    "scenario": (N_("By scenario"), N_("Scenario"), N_("Weakest by scenario")),
    "difficulty": (N_("By difficulty"), N_("Difficulty"), N_("Weakest by difficulty")),
}
_DIFFICULTIES = {"easy": N_("easy"), "medium": N_("medium"), "hard": N_("hard")}
Name = TypeVar("Name", bound=str)


def sections(report: Report) -> list[Section]:
    measures = report.measures
    if measures is None or not report.trials:
        return []
    funnels = sorted(measures.funnels, key=lambda funnel: funnel.layers[-1].reached - funnel.trials)
    splits = {by: _weakest_first(measures.splits, by) for by in get_args(SplitKind)}
    flaky = [row(Cell(case.case_id, link(case=case.case_id)), _rounds_passed(case)) for case in measures.flaky]
    return [
        Section(t("Measures"), _at_a_glance(measures, funnels, splits), wide=True),
        Section(t("Cases by rounds"), [Chart("rounds", "")], detail=True, wide=True),
        Section(t("Passing every round"), _pass_hat_k(report.summary), detail=True),
        Section(t("Flaky cases"), table([t("Case"), t("Rounds passed")], flaky), detail=True),
        Section(t("Milestone funnels"), _funnels(funnels), detail=True),
        Section(t("Unsafe and needless steps"), _rules(measures), detail=True),
        Section(t("Spread over trials"), _spread(report), detail=True),
        *(Section(t(_SPLITS[by][0]), _split_table(by, own), detail=True, wide=True) for by, own in splits.items()),
    ]


def _at_a_glance(measures: Measures, funnels: list[Funnel], splits: dict[str, list[Split]]) -> list[Block]:
    grades = [(t(GRADES[grade]), f"{count:,}") for grade, count in measures.grades.items() if count]
    blocks = [
        *facts(t("Tool use"), [(label(name), share(each.rate)) for name, each in measures.tool_use.items() if each.of]),
        *_counts(t("Needless calls"), {each.rule: each.findings for each in measures.waste}),
        *facts(t("Grades of the rated trials"), grades if any(measures.grades[grade] for grade in "20") else []),
        *_counts(t("Slots"), measures.slots),
        *_counts(t("Way out of a fault"), measures.ways_out),
        *facts(t("Flaky cases"), [(case.case_id, _rounds_passed(case)) for case in measures.flaky[:MAX_NAMED]]),
    ]
    for funnel in funnels[:1]:
        layers = [(layer.name, share(layer.reached / funnel.trials)) for layer in funnel.layers]
        blocks += facts(t("Milestones of {cases}", cases=listed(funnel.cases, 2)), layers)
    for by, own in splits.items():
        weak = [split for split in own if split.summary.pass_rate not in (None, 1)][:MAX_NAMED]
        rates = [(_name(split), Cell(percent(split.summary.pass_rate), link(**{by: split.value}))) for split in weak]
        blocks += facts(t(_SPLITS[by][2]), rates)
    return blocks


def _rounds_passed(case: FlakyCase) -> str:
    return f"{case.passed}/{case.scored}"


def _counts(title: str, counts: Mapping[Name, int]) -> list[Block]:
    return facts(title, [(label(name), f"{count:,}") for name, count in counts.items() if count])


def _pass_hat_k(summary: Summary) -> list[Block]:
    recorded = summary.recorded.pass_hat_k if summary.recorded else {}
    series = {
        t("pass^k: the chance that k rounds of a case all pass"): summary.pass_hat_k,
        t("pass^k as recorded: the chance that k rounds of a case all pass"): recorded,
    }
    blocks: list[Block] = [
        Chart("line", title, [(f"k={k}", share(chance)) for k, chance in by_k.items()])
        for title, by_k in series.items()
        if len(by_k) > 1
    ]
    if len(summary.pass_hat_k) > 1 and percent(summary.pass_hat_k["1"]) != percent(summary.pass_rate):
        why = t(
            "k=1 differs from the pass rate, {rate}: cases have unequal numbers of rounds, "
            "and here each case weighs the same.",
            rate=percent(summary.pass_rate),
        )
        blocks.append(Paragraph(why))
    return blocks


def _funnels(funnels: list[Funnel]) -> list[Block]:
    rows = [
        row(
            "" if place else Cell(listed(funnel.cases, 2), link(case=funnel.cases[0])),
            layer.name,
            share(layer.reached / funnel.trials),
            out_of(layer.stopped, funnel.trials) if layer.stopped else "",
        )
        for funnel in funnels
        for place, layer in enumerate(funnel.layers)
    ]
    return table([t("Cases"), t("Milestone"), t("Reached"), t("Stopped here")], rows)


def _rules(measures: Measures) -> list[Block]:
    rows = [
        row(label(each.rule), f"{each.trials:,}", step_link(each.examples[0].trial, each.examples[0].step))
        for each in measures.safety + measures.waste
    ]
    return table([t("Finding"), t("Trials"), t("First seen")], rows)


def _spread(report: Report) -> list[Block]:
    summary = report.summary
    charts = [(Chart("tokens", t("Tokens")), summary.mean_tokens), (Chart("seconds", t("Time")), summary.mean_seconds)]
    return [chart for chart, mean in charts if mean is not None and summary.trials > 1]


def _weakest_first(splits: list[Split], by: str) -> list[Split]:
    own = (split for split in splits if split.by == by)
    return sorted(own, key=lambda split: (split.summary.pass_rate is None, split.summary.pass_rate))


def _name(split: Split) -> str:
    """Tags and scenarios are the user's own words."""
    return t(_DIFFICULTIES[split.value]) if split.by == "difficulty" else split.value


def _split_table(by: str, splits: list[Split]) -> list[Block]:
    rows = [{t(_SPLITS[by][1]): Cell(_name(each), link(**{by: each.value}))} | _split_cells(each) for each in splits]
    blocks = table(list(rows[0]), [row(*cells.values()) for cells in rows]) if rows else []
    if any(0 < sum(each.measures.grades.values()) < each.summary.trials for each in splits):
        blocks.append(Paragraph(t("The trials include some that the pass rate leaves out, such as self-checks.")))
    return blocks


def _split_cells(split: Split) -> dict[str, Cell | str]:
    summary, measures = split.summary, split.measures
    slots = sum(count for state, count in measures.slots.items() if state != "not_observed")
    return {
        t("Trials"): f"{summary.trials:,}",
        t("Pass rate"): share(summary.pass_rate, summary.pass_rate_interval),
        t("95% interval"): percent_range(summary.pass_rate_interval),
        **{t("Mean {metric}", metric=name): figure(each.mean) for name, each in summary.metrics.items()},
        t("Top cause"): label(measures.causes[0].cause) if measures.causes else "",
        t("Unsafe"): Cell(f"{summary.safety_violations:,}", tone="bad") if summary.safety_violations else "",
        t("Completion"): percent(measures.completion),
        **{label(name).capitalize(): percent(each.rate) for name, each in measures.tool_use.items()},
        t("Slots kept"): percent(measures.slots.get("kept", 0) / slots if slots else None),
        t("Same result"): percent(summary.result_consistency),
        t("Same path"): percent(summary.path_consistency),
        t("Recovery"): percent(summary.recovery_rate),
        t("Calls"): number(summary.mean_tool_calls),
        t("Tokens"): number(summary.mean_tokens),
        t("Time"): duration(summary.mean_seconds),
    }
