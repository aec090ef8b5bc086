"""The `review` command: people rate a sample of trials, to calibrate the judge."""

from getpass import getuser
from pathlib import Path
from typing import TYPE_CHECKING

import click

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.formatting import printable
from evaluator_agent._util.translation import N_, plural, t
from evaluator_agent.cli.command import PATH, Invocation, command

if TYPE_CHECKING:
    from evaluator_agent.analysis.calibration import ReviewQueue
    from evaluator_agent.store.runs import Run


@command(N_("Rate a sample of a run blind, then see how well the judge agrees."))
@click.argument("reference", metavar="[RUN]", default="latest")
@click.option("--rater", metavar="NAME", help=N_("Who is rating. In the terminal, the default is your login name."))
@click.option("--export", type=PATH, metavar="FILE", help=N_("Write the items that wait to an .xlsx or .csv sheet."))
@click.option("--import", "sheets", type=PATH, multiple=True, metavar="FILE", help=N_("Read a filled-in sheet."))
@click.option("--status", is_flag=True, help=N_("Print the calibration, and ask for nothing."))
def review(
    invocation: Invocation,
    reference: str,
    rater: str | None,
    export: Path | None,
    sheets: tuple[Path, ...],
    status: bool,
) -> int:
    from evaluator_agent.review.ratings import RatingRecorder
    from evaluator_agent.review.sheet import read_sheet
    from evaluator_agent.store.runs import find_run

    if sum(map(bool, (export, sheets, status))) > 1:
        raise EvaluatorError(t("Give only one of --export, --import and --status."))
    run = find_run(invocation.existing_store(), reference)
    queue = run.report(trials=False).review
    if not queue or not queue.trials:
        raise EvaluatorError(t("Run {run} has no trial to review.", run=run.id))
    rater = " ".join((rater or "").split())
    if export:
        _export(invocation, run, queue, export, rater)
        return 0
    unrated = []
    if sheets:
        stored = RatingRecorder(run, queue).record([entry for sheet in sheets for entry in read_sheet(sheet, rater)])
        invocation.say(t("Ratings stored: {count}.", count=stored))
    elif not status:
        unrated = _rate(invocation, run, queue, rater or getuser())
    _show_calibration(invocation, run, queue, unrated)
    return 0


def _export(invocation: Invocation, run: "Run", queue: "ReviewQueue", path: Path, rater: str) -> None:
    from evaluator_agent.reporting.wrapping import print_prose
    from evaluator_agent.review.items import SCALE, blind_items, trials_awaiting_rating
    from evaluator_agent.review.sheet import write_sheet

    trials = trials_awaiting_rating(run, queue, rater)
    if not trials and rater:
        raise EvaluatorError(
            t("No trial of run {run} waits for {rater}. See: review {run} --status", run=run.id, rater=rater)
        )
    if not trials:
        raise EvaluatorError(t("No trial of run {run} waits for a rater. See: review {run} --status", run=run.id))
    write_sheet(path, blind_items(run, trials), rater)
    wrote = plural(len(trials), "Wrote {count} item to {path}.", "Wrote {count} items to {path}.", path=path)
    text = "\n".join([wrote, t(SCALE), t("Then: review {run} --import {path}", run=run.id, path=path)])
    invocation.result({"file": str(path), "items": len(trials)}, lambda console: print_prose(console, printable(text)))


def _rate(invocation: Invocation, run: "Run", queue: "ReviewQueue", rater: str) -> list[str]:
    """Ask for ratings in the terminal, and return the ids of the trials that this rater has yet to rate."""
    from evaluator_agent.review.items import blind_items, trials_awaiting_rating
    from evaluator_agent.review.ratings import RatingRecorder
    from evaluator_agent.review.terminal import ask_for_ratings

    if trials := trials_awaiting_rating(run, queue, rater):
        console = invocation.console(messages=True)
        ask_for_ratings(console, RatingRecorder(run, queue), blind_items(run, trials), len(trials), rater)
    if left := trials_awaiting_rating(run, queue, rater):
        invocation.say(
            t("Still to be scored by {rater}: {count}. The same command carries on.", rater=rater, count=len(left))
        )
    return left


def _show_calibration(invocation: Invocation, run: "Run", queue: "ReviewQueue", unrated: list[str]) -> None:
    from evaluator_agent.reporting.content.review import calibration_blocks
    from evaluator_agent.reporting.outline import Section
    from evaluator_agent.reporting.terminal import print_sections
    from evaluator_agent.review.ratings import add_to_report, calibrate

    calibration = calibrate(run, queue)
    if calibration.raters and calibration != queue.calibration:
        add_to_report(run, calibration)
    # A gap would show this rater the judge's score for a trial that they have yet to rate.
    calibration.gaps = [gap for gap in calibration.gaps if gap.trial not in unrated]
    section = Section(t("The judge against people, run {run}", run=run.id), calibration_blocks(calibration))
    invocation.result(calibration, lambda console: print_sections(console, [section]))
