"""The report's sections on detailed measures: tool use, milestones, slots, stability, and splits by tag."""

from collections.abc import Mapping
from typing import TypeVar, get_args

from evaluator_agent._util.formatting import duration, figure, label, listed, number, percent, percent_range
from evaluator_agent.analysis.measures import FlakyCase, Funnel, Measures, Split, SplitKind
from evaluator_agent.analysis.report import Report
from evaluator_agent.analysis.summary import Summary
from evaluator_agent.reporting.outline import Block, Cell, Chart, Section, facts, link, row, share, step_link, table

MAX_NAMED = 5
GRADES = {"3": "passed", "2": "partly done", "1": "fell short", "0": "unsafe"}
# A split's section, its first column, and the line that names its weakest values.
_SPLITS = {
    "tag": ("By tag", "Tag", "Weakest by tag"),
    "scenario": ("By scenario", "Scenario", "Weakest by scenario"),
    "difficulty": ("By difficulty", "Difficulty", "Weakest by difficulty"),
}
Name = TypeVar("Name", bound=str)


def sections(report: Report) -> list[Section]:
    measures = report.measures
    if measures is None or not report.trials:
        return []
    funnels = sorted(measures.funnels, key=lambda funnel: funnel.layers[-1].reached - funnel.trials)
    splits = {by: _weakest_first(measures.splits, by) for by in get_args(SplitKind)}
    flaky = [row(Cell(case.case_id, link(case=case.case_id)), _rounds_passed(case)) for case in measures.flaky]
    return [
        Section("Measures", _at_a_glance(measures, funnels, splits), wide=True),
        Section("Cases by rounds", [Chart("rounds", "")], detail=True, wide=True),
        Section("Passing every round", _pass_hat_k(report.summary), detail=True),
        Section("Flaky cases", table(["Case", "Rounds passed"], flaky), detail=True),
        Section("Milestone funnels", _funnels(funnels), detail=True),
        Section("Unsafe and needless steps", _rules(measures), detail=True),
        Section("Spread over trials", _spread(report), detail=True),
        *(Section(_SPLITS[by][0], _split_table(by, own), detail=True, wide=True) for by, own in splits.items()),
    ]


def _at_a_glance(measures: Measures, funnels: list[Funnel], splits: dict[str, list[Split]]) -> list[Block]:
    grades = {GRADES[grade]: count for grade, count in measures.grades.items()}
    blocks = [
        *facts("Tool use", [(label(name), share(each.rate)) for name, each in measures.tool_use.items() if each.of]),
        *_counts("Needless calls", {each.rule: each.findings for each in measures.waste}),
        *_counts("Grades of the rated trials", grades if any(measures.grades[grade] for grade in "20") else {}),
        *_counts("Slots", measures.slots),
        *_counts("Way out of a fault", measures.ways_out),
        *facts("Flaky cases", [(case.case_id, _rounds_passed(case)) for case in measures.flaky[:MAX_NAMED]]),
    ]
    for funnel in funnels[:1]:
        layers = [(layer.name, share(layer.reached / funnel.trials)) for layer in funnel.layers]
        blocks += facts(f"Milestones of {listed(funnel.cases, 2)}", layers)
    for by, own in splits.items():
        weak = [split for split in own if split.summary.pass_rate not in (None, 1)][:MAX_NAMED]
        rates = [(split.value, Cell(percent(split.summary.pass_rate), link(**{by: split.value}))) for split in weak]
        blocks += facts(_SPLITS[by][2], rates)
    return blocks


def _rounds_passed(case: FlakyCase) -> str:
    return f"{case.passed}/{case.scored}"


def _counts(title: str, counts: Mapping[Name, int]) -> list[Block]:
    return facts(title, [(label(name), f"{count:,}") for name, count in counts.items() if count])


def _pass_hat_k(summary: Summary) -> list[Block]:
    recorded = summary.recorded.pass_hat_k if summary.recorded else {}
    series = {
        "pass^k: the chance that k rounds of a case all pass": summary.pass_hat_k,
        "pass^k as recorded: the chance that k rounds of a case all pass": recorded,
    }
    return [
        Chart("line", title, [(f"k={k}", share(chance)) for k, chance in by_k.items()])
        for title, by_k in series.items()
        if len(by_k) > 1
    ]


def _funnels(funnels: list[Funnel]) -> list[Block]:
    rows = [
        row(
            "" if place else Cell(listed(funnel.cases, 2), link(case=funnel.cases[0])),
            layer.name,
            share(layer.reached / funnel.trials),
            f"{layer.stopped:,} of {funnel.trials:,}" if layer.stopped else "",
        )
        for funnel in funnels
        for place, layer in enumerate(funnel.layers)
    ]
    return table(["Cases", "Milestone", "Reached", "Stopped here"], rows)


def _rules(measures: Measures) -> list[Block]:
    rows = [
        row(label(each.rule), f"{each.trials:,}", step_link(each.examples[0].trial, each.examples[0].step))
        for each in measures.safety + measures.waste
    ]
    return table(["Finding", "Trials", "First seen"], rows)


def _spread(report: Report) -> list[Block]:
    summary = report.summary
    charts = [(Chart("tokens", "Tokens"), summary.mean_tokens), (Chart("seconds", "Time"), summary.mean_seconds)]
    return [chart for chart, mean in charts if mean is not None and summary.trials > 1]


def _weakest_first(splits: list[Split], by: str) -> list[Split]:
    own = (split for split in splits if split.by == by)
    return sorted(own, key=lambda split: (split.summary.pass_rate is None, split.summary.pass_rate))


def _split_table(by: str, splits: list[Split]) -> list[Block]:
    rows = [{_SPLITS[by][1]: Cell(each.value, link(**{by: each.value}))} | _split_cells(each) for each in splits]
    return table(list(rows[0]), [row(*cells.values()) for cells in rows]) if rows else []


def _split_cells(split: Split) -> dict[str, Cell | str]:
    summary, measures = split.summary, split.measures
    slots = sum(count for state, count in measures.slots.items() if state != "not_observed")
    return {
        "Trials": f"{summary.trials:,}",
        "Pass rate": share(summary.pass_rate, summary.pass_rate_interval),
        "95% interval": percent_range(summary.pass_rate_interval),
        **{f"Mean {name}": figure(each.mean) for name, each in summary.metrics.items()},
        "Top cause": label(measures.causes[0].cause) if measures.causes else "",
        "Unsafe": Cell(f"{summary.safety_violations:,}", tone="bad") if summary.safety_violations else "",
        "Completion": percent(measures.completion),
        **{label(name).capitalize(): percent(each.rate) for name, each in measures.tool_use.items()},
        "Slots kept": percent(measures.slots.get("kept", 0) / slots if slots else None),
        "Same result": percent(summary.result_consistency),
        "Same path": percent(summary.path_consistency),
        "Recovery": percent(summary.recovery_rate),
        "Calls": number(summary.mean_tool_calls),
        "Tokens": number(summary.mean_tokens),
        "Time": duration(summary.mean_seconds),
    }
