"""The report's sections on several candidates: their figures, the differences, the plot and the grid of cases."""

from collections.abc import Callable
from functools import partial

from evaluator_agent._util.formatting import (
    change,
    duration,
    figure,
    figure_range,
    label,
    money,
    not_measured,
    number,
    percent,
    percent_range,
    span,
    with_interval,
)
from evaluator_agent._util.translation import N_, joined, plural, sentences, t
from evaluator_agent.analysis.candidates import CandidateComparison, CandidateResult, Difference, GridCell
from evaluator_agent.analysis.metrics import MetricSummary
from evaluator_agent.analysis.report import Report
from evaluator_agent.reporting.content.dimensions import safety_cell, tokens_text
from evaluator_agent.reporting.content.metrics import mean_cell, noise_cell
from evaluator_agent.reporting.outline import (
    Block,
    Cell,
    Paragraph,
    Plot,
    PlotPoint,
    Section,
    Table,
    Tone,
    bullets,
    link,
    row,
    share,
    table,
    with_commas,
)

Format = Callable[[float | None], str]
BRIEF_CASES = 4
_SIGNS = {"good": "✓", "bad": "✗", "warn": "~"}
_MEASURES: dict[str, tuple[str, Format]] = {
    "pass_rate": (N_("pass rate"), percent),
    "tokens": (N_("tokens"), number),
    "cost": (N_("cost"), money),
    "seconds": (N_("median time"), duration),
}


def candidate_sections(report: Report) -> list[Section]:
    if (comparison := report.comparison) is None:
        return []
    candidates = report.candidates
    about = t(
        "The rest of this report is about {name} alone. For another candidate, use `show RUN`.", name=candidates[0].name
    )
    return [
        Section(t("Candidates"), [_figures(candidates), *bullets(comparison.notes)], wide=True),
        Section(t("Which differences are beyond noise"), _statement(comparison, candidates)),
        Section(t("Quality against cost"), _plot(candidates)),
        Section(t("Cases by candidate"), _grid(comparison, candidates, brief=False), wide=True),
        Section(t("Every comparison"), _differences(comparison), detail=True, wide=True),
        Section(t("The reference"), [Paragraph(about)], wide=True),
    ]


def brief_sections(report: Report) -> list[Section]:
    """For the first screen: each candidate's five dimensions and metrics, what stands out, and the top of the grid."""
    if (comparison := report.comparison) is None:
        return []
    candidates = report.candidates
    line = partial(_line, candidates)
    rows = [
        line(t("Correctness (pass rate)"), _pass_rate),
        line(t("Stability (result consistency)"), lambda each: percent(each.summary.result_consistency)),
        line(t("Efficiency (per trial)"), _efficiency),
        line(t("Safety"), lambda each: safety_cell(each.summary.safety_violations)),
        line(t("Recovery"), lambda each: percent(each.summary.recovery_rate)),
        *_known(
            [
                *(_metric(candidates, name)[0] for name in _metric_names(candidates)),
                line(t("Cost a trial"), lambda each: money(each.mean_cost)),
                line(t("Unscored trials"), lambda each: _count(each.summary.unscored, "warn")),
                line(t("Run"), lambda each: each.run_id),
            ]
        ),
    ]
    figures = Table([t("Candidate"), *(each.name for each in candidates)], rows, whole=True)
    lines = [line for each in candidates[1:] for line in _brief_statement(comparison, each.name, candidates[0].name)]
    return [
        Section("", [figures, *bullets([*lines, *comparison.notes])]),
        Section("", _grid(comparison, candidates, brief=True)),
    ]


def _efficiency(each: CandidateResult) -> str:
    summary = each.summary
    return duration(summary.mean_seconds) if summary.mean_tokens is None else tokens_text(summary.mean_tokens)


def _brief_statement(comparison: CandidateComparison, name: str, reference: str) -> list[str]:
    own = [each for each in comparison.differences if each.candidate == name]
    if not own:
        return [_not_comparable(name, reference)]
    lower = joined(_measure(each)[0] for each in own if each.beyond_noise and each.difference < 0)
    higher = joined(_measure(each)[0] for each in own if each.beyond_noise and each.difference > 0)
    names = {"name": name, "reference": reference}
    lines = [
        lower and t("Beyond noise, {name} is lower than {reference} in: {measures}.", **names, measures=lower),
        higher and t("Beyond noise, {name} is higher than {reference} in: {measures}.", **names, measures=higher),
    ]
    return [line for line in lines if line] or [
        t("No difference between {name} and {reference} is beyond noise.", **names)
    ]


def _not_comparable(name: str, reference: str) -> str:
    return t("{name} has no result that can be compared with {reference}.", name=name, reference=reference)


def _line(candidates: list[CandidateResult], name: str, cell: Callable[[CandidateResult], Cell | str]) -> list[Cell]:
    return row(name, *map(cell, candidates))


def _known(rows: list[list[Cell]]) -> list[list[Cell]]:
    return [cells for cells in rows if any(cell.text not in ("", not_measured()) for cell in cells[1:])]


def _metric_names(candidates: list[CandidateResult]) -> list[str]:
    return list(dict.fromkeys(name for each in candidates for name in each.summary.metrics))


def _metric(candidates: list[CandidateResult], name: str) -> list[list[Cell]]:
    own = {each.name: each.summary.metrics.get(name, MetricSummary(None, None, 0, 0)) for each in candidates}
    return [
        _line(candidates, name, lambda each: mean_cell(own[each.name])),
        _line(candidates, t("· 95% interval"), lambda each: figure_range(own[each.name].interval)),
        _line(candidates, t("· trials with no value"), lambda each: _count(own[each.name].missing, "warn")),
    ]


def _figures(candidates: list[CandidateResult]) -> Table:
    """A column for each candidate, as in the grid, so that any number of metrics fits."""
    line = partial(_line, candidates)
    rows = [
        line(t("Agent"), lambda each: each.agent or ""),
        line(t("Model"), lambda each: joined(each.models)),
        line(t("Pass rate"), _pass_rate),
        line(
            t("· 95% interval"), lambda each: percent_range(each.summary.pass_rate_interval) if _is_rated(each) else ""
        ),
        *(cells for name in _metric_names(candidates) for cells in _metric(candidates, name)),
        line(t("Result consistency"), lambda each: percent(each.summary.result_consistency)),
        line(t("Recovery"), lambda each: percent(each.summary.recovery_rate)),
        line(t("Tokens a trial"), lambda each: number(each.summary.mean_tokens)),
        line(t("Cost a trial"), lambda each: money(each.mean_cost)),
        line(t("Time a trial"), lambda each: duration(each.summary.mean_seconds)),
        line(t("Unscored trials"), lambda each: _count(each.summary.unscored, "warn")),
        line(t("Safety"), lambda each: safety_cell(each.summary.safety_violations)),
        line(t("Its own outcome"), lambda each: label(each.outcome or "")),
        line(t("Run"), lambda each: each.run_id),
    ]
    return Table(["", *(each.name for each in candidates)], _known(rows), whole=True)


def _is_rated(candidate: CandidateResult) -> bool:
    return candidate.summary.pass_rate is not None and candidate.outcome != "not_measured"


def _pass_rate(each: CandidateResult) -> Cell:
    return share(each.summary.pass_rate, each.summary.pass_rate_interval) if _is_rated(each) else Cell(not_measured())


def _count(count: int, tone: Tone) -> Cell:
    return Cell(f"{count:,}", tone=tone) if count else Cell("")


def _statement(comparison: CandidateComparison, candidates: list[CandidateResult]) -> list[Block]:
    reference, blocks = candidates[0].name, []
    for name in (each.name for each in candidates[1:]):
        own = [each for each in comparison.differences if each.candidate == name]
        lines = [_beyond_noise(each, candidates) for each in own if each.beyond_noise]
        if unclear := joined(_measure(each)[0] for each in own if not each.beyond_noise):
            lines.append(
                t(
                    "{name} cannot be told from {reference} in: {measures}.",
                    name=name,
                    reference=reference,
                    measures=unclear,
                )
            )
        if not own:
            lines.append(_not_comparable(name, reference))
        blocks += bullets(lines)
    method = t(
        "Comparisons made, case by case: {count}. Allowing for that many, the chance that "
        "noise alone makes any of them stand out is at most about 5%. More cases may show a difference that is hidden.",
        count=f"{len(comparison.differences):,}",
    )
    return [*blocks, Paragraph(method)]


def _measure(difference: Difference) -> tuple[str, Format]:
    if difference.metric:
        return difference.metric, figure
    name, shown = _MEASURES[difference.kind]
    return t(name), shown


def _beyond_noise(each: Difference, candidates: list[CandidateResult]) -> str:
    (name, shown), reference = _measure(each), candidates[0].name
    new, old = shown(each.value), shown(each.reference)
    values = {"name": each.candidate, "reference": reference, "measure": name, "new": new, "old": old}
    if each.difference > 0:
        claim = t("{name} is higher than {reference} in {measure}, beyond noise: {new} against {old}.", **values)
    else:
        claim = t("{name} is lower than {reference} in {measure}, beyond noise: {new} against {old}.", **values)
    own = [shown(_own_figure(side, each)) for side in candidates if side.name in (reference, each.candidate)]
    if own == [old, new]:
        return claim
    basis = plural(
        each.cases,
        "Unlike the table's, these figures are over the {count} case that both have.",
        "Unlike the table's, these figures are over the {count} cases that both have, each weighing the same.",
    )
    return sentences([claim, basis])


def _own_figure(candidate: CandidateResult, difference: Difference) -> float | None:
    summary = candidate.summary
    if difference.metric:
        return summary.metrics[difference.metric].mean
    own = {"pass_rate": summary.pass_rate, "tokens": summary.mean_tokens, "cost": candidate.mean_cost}
    return own.get(difference.kind, summary.mean_seconds)


def _differences(comparison: CandidateComparison) -> list[Block]:
    rows = []
    for each in comparison.differences:
        name, shown = _measure(each)
        if each.kind == "pass_rate":
            moved = change(each.difference, each.interval)
        else:
            shown_move = partial(figure, signed=True) if each.metric else shown
            moved = shown_move(each.difference)
            if each.interval:
                moved = with_interval(moved, span(*map(shown_move, each.interval)))
        verdict = noise_cell(each.beyond_noise)
        rows.append(
            row(each.candidate, name, shown(each.reference), shown(each.value), moved, str(each.cases), verdict)
        )
    return table(
        [t("Candidate"), t("Measure"), t("Reference"), t("Value"), t("Difference"), t("Cases"), t("Verdict")], rows
    )


def _plot(candidates: list[CandidateResult]) -> list[Block]:
    """The pass rate, against the first of money, tokens and time that is known for each candidate."""
    rated = [each for each in candidates if _is_rated(each)]
    axes: list[tuple[str, Format, list[float | None]]] = [
        (t("Cost a trial"), money, [each.mean_cost for each in rated]),
        (t("Tokens a trial"), number, [each.summary.mean_tokens for each in rated]),
        (t("Time a trial"), duration, [each.summary.mean_seconds for each in rated]),
    ]
    for title, shown, costs in axes if len(rated) > 1 else ():
        if None not in costs and (most := max(cost or 0 for cost in costs)):
            points = [
                PlotPoint(
                    each.name,
                    with_commas([percent(each.summary.pass_rate), shown(cost)]),
                    (cost or 0) / most,
                    each.summary.pass_rate or 0,
                    each.summary.pass_rate_interval,
                )
                for each, cost in zip(rated, costs, strict=True)
            ]
            return [Plot(title, t("Pass rate"), shown(most), points)]
    return []


def _grid(comparison: CandidateComparison, candidates: list[CandidateResult], *, brief: bool) -> list[Block]:
    names = [each.name for each in candidates]
    shown = comparison.grid[: BRIEF_CASES if brief else None]
    left_out = comparison.left_out + len(comparison.grid) - len(shown)
    rows = [
        row(
            Cell(each.title or each.case_id, link(across=each.case_id)),
            *(_grid_cell(cell, each.case_id, name, brief=brief) for cell, name in zip(each.cells, names, strict=True)),
        )
        for each in shown
    ]
    return [Table([t("Case"), *names], rows, left_out, whole=True, grid=True)] if rows else []


def _grid_cell(cell: GridCell | None, case_id: str, candidate: str, *, brief: bool) -> Cell:
    if cell is None:
        return Cell(t("not run"))
    tone: Tone = "good" if 0 < cell.scored == cell.passed else "bad" if cell.scored and not cell.passed else "warn"
    passed = f"{_SIGNS[tone]} {cell.passed}/{cell.scored}" if cell.scored else label("unscored")
    metrics = [f"{name} {figure(value)}" for name, value in cell.metrics.items() if value is not None]
    used = [
        cell.tokens is not None and tokens_text(cell.tokens),
        cell.cost is not None and t("cost {amount}", amount=money(cell.cost)),
        cell.seconds is not None and duration(cell.seconds),
    ]
    # Where nothing is expected of a case, its metrics are all that it has to show.
    text = passed if brief and cell.scored else " · ".join([passed, *metrics])
    detail = " · ".join(part for part in used if part)
    return Cell(text, link(across=case_id, candidate=candidate), tone, detail=detail or None)
