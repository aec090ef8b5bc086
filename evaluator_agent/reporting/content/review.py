"""The report's section on human review: how well the judge agrees with the raters."""

from evaluator_agent._util.formatting import label, listed, not_measured, number, percent
from evaluator_agent._util.translation import plural, sentences, t
from evaluator_agent.analysis.calibration import Agreement, Calibration, Gap
from evaluator_agent.analysis.report import Report
from evaluator_agent.reporting.outline import Block, Bullets, Cell, Paragraph, Section, Table, bullets, out_of, row


def calibration_blocks(calibration: Calibration) -> list[Block]:
    groups = {
        t("Random sample"): calibration.sample,
        t("Suspicions"): calibration.suspicions,
        t("Process, in the sample"): calibration.process,
        t("Efficiency, in the sample"): calibration.efficiency,
    }
    figures = [t("Within a point"), t("Correlation"), t("Judge minus people")]
    columns = [t("Trials"), t("Rated"), t("Twice"), t("Raters agree"), *figures, t("Same verdict")]
    raters = listed(calibration.raters)
    blocks: list[Block] = [
        Paragraph(t("Rated by {raters}.", raters=raters) if raters else t("Nobody has rated this run.")),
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
        blocks += [Paragraph(t("Gaps of more than a point:")), Bullets([_gap(gap) for gap in calibration.gaps])]
    if len(calibration.drift) > 1:
        points = [
            row(point.run_id, point.started[:10], point.judge or label("none"), *_figures(point.sample))
            for point in reversed(calibration.drift)
        ]
        blocks += [
            Paragraph(t("Drift, over the random samples:")),
            Table([t("Run"), t("Date"), t("Judge"), *figures], points),
        ]
    return blocks


def _gap(gap: Gap) -> str:
    scores = t(
        "{trial}, {dimension}: judge {judge}, people {people}.",
        trial=gap.trial,
        dimension=label(gap.dimension),
        judge=gap.judge,
        people=number(gap.people),
    )
    return sentences([scores, *gap.notes])


def _group(name: str, group: Agreement) -> list[Cell]:
    counts = out_of(group.rated, group.trials), str(group.rated_twice)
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
        return [Section(t("People's check of the judge"), calibration_blocks(queue.calibration), wide=True)]
    if not (queue and queue.trials and (report.judge or queue.suspicions)):
        return []
    waiting = plural(
        len(queue.sample),
        "Nobody has checked this run. `review {run}` shows {count} trial drawn at random, and {more} more with a "
        "suspicion.",
        "Nobody has checked this run. `review {run}` shows {count} trials drawn at random, and {more} more with a "
        "suspicion.",
        run=report.run_id,
        more=f"{len(queue.suspicions):,}",
    )
    return [Section(t("Review"), [Paragraph(waiting)], detail=not queue.suspicions)]


def brief_sections(report: Report) -> list[Section]:
    """Only the warnings, since a judge that people disagree with changes what the outcome means."""
    calibration = report.review and report.review.calibration
    return [Section(t("People's check of the judge"), bullets(calibration.flags))] if calibration else []
