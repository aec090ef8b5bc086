"""Picks trials for human review, and measures how well the judge agrees with the ratings."""

import random
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from math import ceil
from statistics import StatisticsError, correlation, median

from msgspec import Struct

from evaluator_agent._util.formatting import label
from evaluator_agent._util.translation import t
from evaluator_agent.analysis.results import TrialResult, known_mean
from evaluator_agent.scoring.verdict import PASS_MARK

SAMPLE_ONE_IN = 10
MAX_GAP = 1  # scores that differ by no more than this agree
MIN_CORRELATION = 0.7
MAX_DRIFT = 0.5
# Two points always lie on a line.
_MIN_POINTS_FOR_CORRELATION = 3


class Rating(Struct, omit_defaults=True):
    """One person's scores for a trial, beside what the run said of it."""

    trial: str
    rater: str
    score: int  # for correctness
    note: str = ""
    judge: int | None = None  # the judge's own correctness, before the checks and the verifier could overrule it
    passed: bool | None = None
    process: int | None = None
    efficiency: int | None = None
    judge_process: int | None = None
    judge_efficiency: int | None = None


class Agreement(Struct, kw_only=True):
    """How well judge and raters agree on one group of trials. An unknown figure is None."""

    trials: int
    rated: int  # by at least one person, and not disputed
    rated_twice: int
    raters_agree: float | None  # the share of those rated twice where the first two are within a point
    compared: int  # rated, and scored by the judge
    agreement: float | None  # the share of those where judge and people are within a point
    correlation: float | None  # Pearson's
    bias: float | None  # the judge's score minus people's, on average
    verdict_agreement: float | None  # the share of rated trials that people pass or fail as the run did


class Gap(Struct):
    """A trial where judge and people differ by more than a point."""

    trial: str
    judge: int
    people: float
    notes: list[str]
    dimension: str = "correctness"


class DriftPoint(Struct):
    """The agreement on the random sample of one reviewed run."""

    run_id: str
    started: str
    judge: str | None
    sample: Agreement


class Calibration(Struct, kw_only=True):
    raters: list[str]
    sample: Agreement
    suspicions: Agreement  # not random, so never mixed into the sample's figures
    gaps: list[Gap]
    disputed: list[str]  # trials that wait for a third rater
    drift: list[DriftPoint]  # the suite's reviewed runs up to this one, oldest first
    flags: list[str]
    # Over the random sample, where anyone scored them. The figures above are for correctness.
    process: Agreement | None = None
    efficiency: Agreement | None = None


class ReviewQueue(Struct):
    """The ids of the trials to review. A suspected trial that was drawn stays in the sample, to keep it random."""

    sample: list[str]
    suspicions: list[str]
    calibration: Calibration | None = None  # once people have rated

    @property
    def trials(self) -> list[str]:
        return self.sample + self.suspicions


def draw_review_queue(results: Sequence[TrialResult], seed: int) -> ReviewQueue:
    """Draws a tenth of the trials at random, rounded up, and adds every other trial that has a suspicion."""
    drawn = set(random.Random(seed).sample(range(len(results)), ceil(len(results) / SAMPLE_ONE_IN)))
    suspicions = [
        result.id
        for index, result in enumerate(results)
        if result.findings and index not in drawn and any(finding.kind == "suspicion" for finding in result.findings)
    ]
    return ReviewQueue([results[index].id for index in sorted(drawn)], suspicions)


def by_trial(ratings: Iterable[Rating]) -> defaultdict[str, list[Rating]]:
    grouped = defaultdict(list)
    for rating in ratings:
        grouped[rating.trial].append(rating)
    return grouped


def is_disputed(ratings: Sequence[Rating]) -> bool:
    """Whether a trial's two raters disagree, so that it needs a third."""
    return len(ratings) == 2 and not _first_two_agree(ratings)


def agreement(trials: Sequence[str], ratings: Iterable[Rating]) -> Agreement:
    """Compares the judge with the `ratings` of the trials with these ids."""
    grouped = by_trial(ratings)
    rated = _with_consensus(grouped[trial] for trial in trials)
    twice = [_first_two_agree(grouped[trial]) for trial in trials if len(grouped[trial]) > 1]
    pairs = [(each[0].judge, people) for each, people in rated if each[0].judge is not None]
    verdicts = [each[0].passed == (people >= PASS_MARK) for each, people in rated if each[0].passed is not None]
    return Agreement(
        trials=len(trials),
        rated=len(rated),
        rated_twice=len(twice),
        raters_agree=known_mean(twice),
        compared=len(pairs),
        agreement=known_mean([abs(judge - people) <= MAX_GAP for judge, people in pairs]),
        correlation=_correlation(pairs),
        bias=known_mean([judge - people for judge, people in pairs]),
        verdict_agreement=known_mean(verdicts),
    )


def calibration(queue: ReviewQueue, ratings: Sequence[Rating], drift: list[DriftPoint]) -> Calibration:
    """Compares the judge with the `ratings` of one run. `drift` covers the reviewed runs up to this one."""
    grouped = by_trial(ratings)
    sample = agreement(queue.sample, ratings)
    found = Calibration(
        raters=list({rating.rater.casefold(): rating.rater for rating in ratings}.values()),
        sample=sample,
        suspicions=agreement(queue.suspicions, ratings),
        gaps=_gaps(ratings, "correctness"),
        disputed=[trial for trial in queue.trials if is_disputed(grouped[trial])],
        drift=drift,
        flags=[*_agreement_flags(sample, "correctness"), *_drift_flags(sample, drift)],
    )
    for dimension in ("process", "efficiency"):
        if scored := _ratings_of(dimension, ratings):
            setattr(found, dimension, figures := agreement(queue.sample, scored))
            found.gaps += _gaps(scored, dimension)
            found.flags += _agreement_flags(figures, dimension)
    return found


def _ratings_of(dimension: str, ratings: Iterable[Rating]) -> list[Rating]:
    """The ratings that score process or efficiency, with that score in the place of correctness."""
    return [
        Rating(each.trial, each.rater, score, each.note, getattr(each, f"judge_{dimension}"))
        for each in ratings
        if (score := getattr(each, dimension)) is not None
    ]


def _gaps(ratings: Iterable[Rating], dimension: str) -> list[Gap]:
    gaps = [
        Gap(
            each[0].trial,
            judge,
            people,
            [t("{name}: {text}", name=one.rater, text=one.note) for one in each if one.note],
            dimension,
        )
        for each, people in _with_consensus(by_trial(ratings).values())
        if (judge := each[0].judge) is not None and abs(judge - people) > MAX_GAP
    ]
    return sorted(gaps, key=lambda gap: (-abs(gap.judge - gap.people), gap.trial))


def _first_two_agree(ratings: Sequence[Rating]) -> bool:
    return abs(ratings[0].score - ratings[1].score) <= MAX_GAP


def _with_consensus(trials: Iterable[list[Rating]]) -> list[tuple[list[Rating], float]]:
    """The ratings of each trial that is rated and not disputed, with their median."""
    return [(each, median(rating.score for rating in each)) for each in trials if each and not is_disputed(each)]


def _correlation(pairs: Sequence[tuple[int, float]]) -> float | None:
    try:
        judge, people = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
        return correlation(judge, people) if len(pairs) >= _MIN_POINTS_FOR_CORRELATION else None
    except StatisticsError:  # one side gave every trial the same score
        return None


def _agreement_flags(sample: Agreement, dimension: str) -> Iterator[str]:
    if sample.correlation is not None and sample.correlation < MIN_CORRELATION:
        yield (
            t(
                "For {dimension}, the judge's correlation with people is {correlation}, under "
                "{least}. Read the gaps, then sharpen the rubric or choose another judge.",
                dimension=label(dimension),
                correlation=f"{sample.correlation:.2f}",
                least=MIN_CORRELATION,
            )
        )
    elif sample.correlation is None and sample.agreement is not None and sample.agreement < MIN_CORRELATION:
        yield t(
            "For {dimension}, the judge is within a point of people on only {share} of the sample.",
            dimension=label(dimension),
            share=f"{sample.agreement:.0%}",
        )


def _drift_flags(sample: Agreement, drift: Sequence[DriftPoint]) -> Iterator[str]:
    earlier = known_mean([point.sample.bias for point in drift[:-1]])
    if sample.bias is not None and earlier is not None and abs(sample.bias - earlier) > MAX_DRIFT:
        yield t(
            "The judge has drifted: it scores {now} against people, and scored {before} before.",
            now=f"{sample.bias:+.1f}",
            before=f"{earlier:+.1f}",
        )
