"""Validates and stores ratings, and calibrates the judge against them."""

import re
from collections.abc import Iterable, Mapping
from typing import Any
from unicodedata import normalize

from msgspec import Struct

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.formatting import label
from evaluator_agent._util.masking import Masker
from evaluator_agent._util.translation import t
from evaluator_agent.analysis.calibration import Calibration, DriftPoint, Rating, ReviewQueue, agreement, calibration
from evaluator_agent.reporting.files import save_report
from evaluator_agent.review.items import item_id
from evaluator_agent.scoring.verdict import Scores
from evaluator_agent.store.runs import Run, list_runs, load_ratings, save_ratings
from evaluator_agent.trajectory.text import as_text

NOT_RATED = ("", "-")


class Entry(Struct):
    """A rating as it was typed."""

    origin: str  # where, for messages
    item: str
    rater: str
    score: str  # for correctness
    note: str = ""
    process: str = ""
    efficiency: str = ""


def parse_score(text: str) -> int | None:
    """`4`, and what a spreadsheet or a Chinese keyboard makes of it: `4.0`, `4,00`, `４`."""
    found = re.fullmatch(r"([1-5])([.,]0{1,2})?", normalize("NFKC", text).strip())
    return int(found[1]) if found else None


class RatingRecorder:
    """Validates and stores the ratings of one run's review queue."""

    def __init__(self, run: Run, queue: ReviewQueue) -> None:
        self._run = run
        queued = set(queue.trials)
        self._results = {item_id(run, each.id): each for each in run.results().values() if each.id in queued}

    def record(self, entries: Iterable[Entry]) -> int:
        """Stores all the entries, or none if one is invalid. Returns how many were stored."""
        ratings: dict[tuple[str, str], Rating] = {}
        for entry in entries:
            rating = self._rating(entry)
            first = ratings.setdefault((rating.trial, rating.rater.casefold()), rating)
            if (first.score, first.process, first.efficiency) != (rating.score, rating.process, rating.efficiency):
                raise _invalid(
                    entry,
                    t(
                        "{rater} gives item {item} a second, different score. Keep one.",
                        rater=rating.rater,
                        item=entry.item,
                    ),
                )
        save_ratings(self._run, Masker().mask(list(ratings.values())))
        return len(ratings)

    def _rating(self, entry: Entry) -> Rating:
        result = self._results.get(entry.item.strip().lower())
        score, rater = parse_score(entry.score), " ".join(entry.rater.split())
        if result is None:
            raise _invalid(
                entry,
                t("run {run} has no item '{item}'. Name the run it came from.", run=self._run.id, item=entry.item[:40]),
            )
        if score is None:
            raise _invalid(entry, t("the score is '{text}'. Write a whole number from 1 to 5.", text=entry.score[:40]))
        if not rater:
            raise _invalid(entry, t("no rater is named. Fill in 'rater', or import the sheet with --rater NAME."))
        for name, text in (("process", entry.process), ("efficiency", entry.efficiency)):
            if text.strip() not in NOT_RATED and parse_score(text) is None:
                raise _invalid(
                    entry,
                    t(
                        "{dimension} is '{text}'. Write a whole number from 1 to 5, or leave it empty.",
                        dimension=label(name),
                        text=text[:40],
                    ),
                )
        judged = (result.opinion and result.opinion.scores) or Scores()
        passed = None if result.status == "unscored" else result.status == "passed"
        rating = Rating(result.id, rater, score, entry.note.strip(), judged.correctness, passed)
        rating.process, rating.judge_process = parse_score(entry.process), judged.process
        rating.efficiency, rating.judge_efficiency = parse_score(entry.efficiency), judged.efficiency
        return rating


def record_ratings(run: Run, queue: ReviewQueue, answer: Any) -> None:
    """Store the value that a graph was resumed with."""
    if isinstance(answer, Mapping) and answer:
        answer = answer.get("ratings", [answer])
    if not answer or answer is True or answer == "skip":
        return
    if not isinstance(answer, list | tuple) or not all(isinstance(each, Mapping) for each in answer):
        raise EvaluatorError(t('Resume a review with a list of {{"item", "rater", "score"}}, or with "skip".'))
    RatingRecorder(run, queue).record(
        Entry(t("Rating {number}", number=number), *(as_text(each.get(field)) for field in Entry.__struct_fields__[1:]))
        for number, each in enumerate(answer, 1)
    )


def _invalid(entry: Entry, problem: str) -> EvaluatorError:
    return EvaluatorError(t("{place}: {problem} No rating was stored.", place=entry.origin, problem=problem))


def calibrate(run: Run, queue: ReviewQueue) -> Calibration:
    """Compares the judge with the run's ratings, and with the suite's earlier reviews for drift."""
    drift = []
    for earlier in reversed(list_runs(run.store, run.suite_name)):
        if earlier.id == run.id:
            break
        if earlier.finished and load_ratings(earlier) and (earlier_queue := earlier.report(trials=False).review):
            drift.append(_drift_point(earlier, earlier_queue))
    return calibration(queue, load_ratings(run), [*drift, _drift_point(run, queue)])


def add_to_report(run: Run, calibration: Calibration) -> None:
    """Bring a finished run's report and its files up to date."""
    report = run.report()
    if report.review:
        report.review.calibration = calibration
    save_report(run, report)


def _drift_point(run: Run, queue: ReviewQueue) -> DriftPoint:
    return DriftPoint(run.id, run.started, run.header.judge, agreement(queue.sample, load_ratings(run)))
