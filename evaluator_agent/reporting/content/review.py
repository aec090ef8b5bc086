"""The report's section on human review: how well the judge agrees with the raters."""

from evaluator_agent._util.formatting import listed, not_measured, number, percent
from evaluator_agent._util.translation import plural
from evaluator_agent.analysis.calibration import Agreement, Calibration
from evaluator_agent.analysis.report import Report
from evaluator_agent.reporting.outline import Block, Bullets, Cell, Paragraph, Section, Table, bullets, row

_FIGURES = ["Within a point", "Correlation", "Judge minus people"]


def calibration_blocks(calibration: Calibration) -> list[Block]:
    groups = {
        "Random sample": calibration.sample,
        "Suspicions": calibration.suspicions,
        "Process, in the sample": calibration.process,
        "Efficiency, in the sample": calibration.efficiency,
    }
    columns = ["Trials", "Rated", "Twice", "Raters agree", *_FIGURES, "Same verdict"]
    blocks: list[Block] = [
        Paragraph(f"Rated by {listed(calibration.raters)}." if calibration.raters else "Nobody has rated this run."),
        Table(columns, [_group(name, group) for name, group in groups.items() if group and group.trials]),
    ]
    if calibration.flags:
        blocks.append(Bullets(calibration.flags))
    if calibration.disputed:
        disputed = plural(
            len(calibration.disputed),
            "Two raters differ by more than a point on {count} trial: a third is needed.",
            "Two raters differ by more than a point on {count} trials: a third is needed.",
        )
        blocks.append(Paragraph(disputed))
    if calibration.gaps:
        gaps = [
            " ".join([f"{gap.trial}, {gap.dimension}: judge {gap.judge}, people {number(gap.people)}.", *gap.notes])
            for gap in calibration.gaps
        ]
        blocks += [Paragraph("Gaps of more than a point:"), Bullets(gaps)]
    if len(calibration.drift) > 1:
        points = [
            row(point.run_id, point.started[:10], point.judge or "none", *_figures(point.sample))
            for point in reversed(calibration.drift)
        ]
        blocks += [Paragraph("Drift, over the random samples:"), Table(["Run", "Date", "Judge", *_FIGURES], points)]
    return blocks


def _group(name: str, group: Agreement) -> list[Cell]:
    counts = f"{group.rated} of {group.trials}", str(group.rated_twice)
    return row(name, *counts, percent(group.raters_agree), *_figures(group), percent(group.verdict_agreement))


def _figures(group: Agreement) -> list[str]:
    return [
        percent(group.agreement),
        not_measured() if group.correlation is None else f"{group.correlation:.2f}",
        not_measured() if group.bias is None else f"{group.bias:+.1f}",
    ]


def review_sections(report: Report) -> list[Section]:
    queue = report.review
    if queue and queue.calibration:
        return [Section("People's check of the judge", calibration_blocks(queue.calibration), wide=True)]
    if not (queue and queue.trials and (report.judge or queue.suspicions)):
        return []
    waiting = plural(
        len(queue.sample),
        "Nobody has checked this run. `review {run}` shows {count} trial drawn at random, and {more:,} more with a "
        "suspicion.",
        "Nobody has checked this run. `review {run}` shows {count} trials drawn at random, and {more:,} more with a "
        "suspicion.",
        run=report.run_id,
        more=len(queue.suspicions),
    )
    return [Section("Review", [Paragraph(waiting)], detail=not queue.suspicions)]


def brief_sections(report: Report) -> list[Section]:
    """Only the warnings, since a judge that people disagree with changes what the outcome means."""
    calibration = report.review and report.review.calibration
    return [Section("People's check of the judge", bullets(calibration.flags))] if calibration else []
