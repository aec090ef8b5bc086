"""The report's section on the suite's metrics."""

from evaluator_agent._util.formatting import figure, figure_range, with_interval
from evaluator_agent._util.translation import plural, sentences, t
from evaluator_agent.analysis.gate_report import MetricChange
from evaluator_agent.analysis.metrics import MetricSummary
from evaluator_agent.analysis.report import Report
from evaluator_agent.reporting.outline import Bar, Cell, Section, row, table


def metric_sections(report: Report) -> list[Section]:
    changes = {each.name: each for each in report.gate.metrics} if report.gate else {}
    rows = [
        row(
            name,
            mean_cell(each),
            figure_range(each.interval),
            f"{each.trials:,}",
            Cell(f"{each.missing:,}", tone="warn") if each.missing else "",
            _change(changes[name]) if name in changes else "",
        )
        for name, each in report.summary.metrics.items()
    ]
    columns = [t("Metric"), t("Mean"), t("95% interval"), t("Trials"), t("No value"), t("Against the baseline")]
    return [Section(t("Metrics"), table(columns, rows, whole=True), wide=bool(changes))]


def mean_cell(summary: MetricSummary) -> Cell:
    """The mean, with a bar if the metric lies between 0 and 1."""
    mean, interval = summary.mean, summary.interval
    is_share = mean is not None and interval is not None and 0 <= interval[0] < interval[1] <= 1
    return Cell(figure(mean), bar=Bar(mean or 0, interval) if is_share else None)


def _change(each: MetricChange) -> Cell:
    if each.change is None:
        return Cell(sentences([t("Not compared."), each.note or ""]))
    moved = plural(
        each.cases,
        "{old} → {new} over {count} case",
        "{old} → {new} over {count} cases",
        old=figure(each.baseline),
        new=figure(each.candidate),
    )
    size = figure(each.change, signed=True)
    size = with_interval(size, figure_range(each.interval, signed=True)) if each.interval else size
    verdict = noise_cell(each.beyond_noise)
    return Cell(" · ".join([moved, size, verdict.text]), tone=verdict.tone)


def noise_cell(beyond_noise: bool) -> Cell:
    return Cell(t("beyond noise"), tone="warn") if beyond_noise else Cell(t("within noise"))
