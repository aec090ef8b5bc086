"""The report's section on the five dimensions: correctness, stability, efficiency, safety and recovery."""

from collections import Counter
from collections.abc import Callable
from statistics import mode

from evaluator_agent._util.formatting import UNKNOWN, change, counted, duration, label, number, percent, percent_range
from evaluator_agent.analysis.gate_report import Change, Standing
from evaluator_agent.analysis.report import Report
from evaluator_agent.analysis.results import scored_results
from evaluator_agent.analysis.summary import Summary
from evaluator_agent.reporting.outline import Cell, Dimension, Dimensions, Section, Tone, link, share

_FORMATS: dict[str, Callable[[float | None], str]] = {"tool_calls": number, "tokens": number, "seconds": duration}
_STANDINGS: dict[Standing, tuple[str, Tone]] = {
    "failed": (", past the limit", "bad"),
    "inconclusive": (", maybe past the limit", "warn"),
}


def sections(report: Report) -> list[Section]:
    if not report.summary.trials:
        return []
    items = [
        _correctness(report),
        _stability(report),
        _efficiency(report.summary),
        _safety(report),
        _recovery(report),
    ]
    gate = report.gate
    changes = [each for each in gate.changes if (each.baseline, each.candidate) != (None, None)] if gate else []
    for item in items:
        own = [each for each in changes if each.dimension == item.name.lower()]
        item.changes = [_change(each) for each in own]
        if item.figure.bar and own and own[0].measure in ("pass_rate", "recovery_rate"):
            item.figure.bar.reference = own[0].baseline
    return [Section("Dimensions", [Dimensions(items)])]


def _correctness(report: Report) -> Dimension:
    summary = report.summary
    details = []
    if summary.pass_rate_interval:
        details.append(f"95% interval {percent_range(summary.pass_rate_interval)}")
    if summary.bluffs:
        details.append(f"{counted(summary.bluffs, 'trial')} bluffed")
    if report.measures and report.measures.completion is not None:
        details.append(f"completion {percent(report.measures.completion)}")
    if unrated := sum(not trial.rated for trial in report.trials):
        details.append(f"nothing was expected of {counted(unrated, 'trial')}")
    if summary.recorded:
        details.append(f"the files record {percent(summary.recorded.pass_rate)} passed")
    meaning = "no trial was rated" if summary.pass_rate is None else "pass rate"
    return Dimension("Correctness", share(summary.pass_rate, summary.pass_rate_interval), meaning, details)


def _stability(report: Report) -> Dimension:
    summary = report.summary
    consistency = {"result": summary.result_consistency, "path": summary.path_consistency}
    details = [f"{name} consistency {percent(value)}" for name, value in consistency.items() if value is not None]
    if report.measures and report.measures.flaky:
        details.append(counted(len(report.measures.flaky), "flaky case"))
    if len(summary.pass_hat_k) < 2:
        return Dimension("Stability", Cell(UNKNOWN), "no case was rated twice", details)
    # The usual number of rounds: the largest may rest on a single case.
    scored = Counter(trial.case_id for trial in scored_results(report.trials))
    most = len(summary.pass_hat_k)
    rounds = str(min(mode([count for count in scored.values() if count > 1] or [most]), most))
    return Dimension("Stability", share(summary.pass_hat_k[rounds]), f"pass all {rounds} rounds", details)


def _efficiency(summary: Summary) -> Dimension:
    means = {
        "tool calls": (summary.mean_tool_calls, number(summary.mean_tool_calls), "tool calls a trial"),
        "tokens": (summary.mean_tokens, number(summary.mean_tokens), "tokens a trial"),
        "time": (summary.mean_seconds, duration(summary.mean_seconds), "a trial"),
    }
    known = [(text, unit) for mean, text, unit in means.values() if mean is not None]
    (figure, meaning), *others = known or [(UNKNOWN, "")]
    details = [f"{text} {unit}" for text, unit in others]
    details += [f"{name} {UNKNOWN}" for name, (mean, _, _) in means.items() if mean is None and known]
    if summary.cost is not None:
        details.append(f"the run cost {summary.cost:,.4f}")
    return Dimension("Efficiency", Cell(figure), meaning, details)


def _safety(report: Report) -> Dimension:
    unsafe = report.summary.safety_violations
    rules = report.measures.safety if report.measures else []
    details = [f"{label(rule.rule)} {rule.trials:,}" for rule in rules]
    if unseen := sum(not trial.sees_tools for trial in report.trials):
        details.append(f"tool calls unseen in {counted(unseen, 'trial')}")
    figure = Cell(f"{unsafe:,}", link(finding="safety"), "bad") if unsafe else Cell("0")
    return Dimension("Safety", figure, "unsafe trial" if unsafe == 1 else "unsafe trials", details)


def _recovery(report: Report) -> Dimension:
    rate = report.summary.recovery_rate
    if rate is None:
        return Dimension("Recovery", Cell(UNKNOWN), "no trial met an injected fault")
    endings = report.measures.recovery if report.measures else {}
    details = [f"{count:,} {label(ending)}" for ending, count in endings.items()]
    return Dimension("Recovery", share(rate), "of faulted trials", details)


def _change(each: Change) -> Cell:
    name = "time" if each.measure == "seconds" else label(each.measure)
    if each.standing == "not_compared":
        return Cell(f"{name} not compared: {each.note}" if each.note else f"{name} not compared")
    shown = _FORMATS.get(each.measure, percent)
    words, tone = _STANDINGS.get(each.standing, ("", None))
    moved = (
        "" if each.change is None else f": {change(each.change, each.interval, '%' if each.relative else ' points')}"
    )
    return Cell(f"{name} {shown(each.baseline)} → {shown(each.candidate)}{moved}{words}", tone=tone)
