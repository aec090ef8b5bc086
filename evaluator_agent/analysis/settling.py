"""Settles a run on fewer or more trials than were planned: the test for passing early, and extra rounds.

Each further look at the results spends a fixed share of the error. The shares are added, which holds however the
looks depend on each other.
"""

from collections.abc import Sequence
from itertools import islice
from math import comb
from statistics import NormalDist, fmean

from msgspec.structs import replace

from evaluator_agent._util.translation import t
from evaluator_agent.analysis.changes import TOLERANCE, standing_of
from evaluator_agent.analysis.gate_report import Change, UnevenRounds
from evaluator_agent.analysis.intervals import mean_estimate, paired_rate_difference, rate_interval
from evaluator_agent.analysis.results import Rounds, TrialResult, pass_rate, passes, rounds_by_case
from evaluator_agent.analysis.snapshot import PairsByCase
from evaluator_agent.suite.model import GateLimits

# A change that is this far past its limit is large: under the default limit, a drop of 10 points.
LARGE_MARGIN = 0.07
# The chance of passing a large drop early, over all looks.
_EARLY_ERROR = 0.025
# What the one look after extra rounds adds to the chance of a false failure, and to that of passing a large drop.
_EXTRA_ERROR = 0.01
# Past this multiple of its planned rounds, a case's doubt is nearly all in the baseline.
_MAX_RETEST_FACTOR = 4


def early_looks(planned_rounds: int) -> list[int]:
    """The rounds after which a run may pass early: 1, 2, 4 and so on."""
    return [2**power for power in range((planned_rounds - 1).bit_length())]


def look_z(rounds: UnevenRounds) -> float:
    """The normal quantile for this look. Each early look spends half of the error that is left."""
    error = _EARLY_ERROR / (2 * rounds.shared) if rounds.trials_not_run else _EXTRA_ERROR
    return NormalDist().inv_cdf(1 - error)


def can_pass_early(changes: Sequence[Change], results: Sequence[TrialResult], limits: GateLimits, z: float) -> bool:
    """Whether a large drop, a large rise in a cost and a pass rate under `min_pass_rate` are all ruled out."""
    drop, *others = changes
    if not drop.interval or drop.interval[0] <= -(limits.max_drop + LARGE_MARGIN):
        return False
    rises = (each.interval[1] for each in others if each.dimension == "efficiency" and each.interval)
    if any(rise >= limits.max_efficiency_loss + LARGE_MARGIN for rise in rises):
        return False
    if not limits.min_pass_rate:
        return True
    rate = rate_interval([(pass_rate(rounds), 1) for rounds in rounds_by_case(results).values()], z)
    return rate is not None and rate[0] >= limits.min_pass_rate


def after_early_pass(changes: list[Change], rounds: UnevenRounds) -> list[Change]:
    """The changes, with stability left out after one round: the few cases that ran again cannot speak for the rest."""
    return [
        Change(dimension=each.dimension, measure=each.measure, note=t("the run passed after one round"))
        if each.dimension == "stability" and rounds.shared < 2
        else each
        for each in changes
    ]


def plan_extra_rounds(
    pairs: PairsByCase, case_ids: Sequence[str], planned_rounds: int, budget: int
) -> tuple[int, list[tuple[str, int]]]:
    """Spends at most `budget` trials. Returns the rounds that every case will have had, and each new case and round.

    Up to half goes on whole rounds, since a case whose few rounds all agree may still be flaky. The rest goes to the
    cases that decide the result. Nothing is spent if no case's rounds differ, as more of them would say the same.
    """
    if planned_rounds > 1 and all(pass_rate(side) in (0, 1) for pair in pairs.values() for side in pair):
        return planned_rounds, []
    last = _MAX_RETEST_FACTOR * planned_rounds
    shared = min(planned_rounds + budget // 2 // len(case_ids), last)
    whole = [(case_id, number) for number in range(planned_rounds + 1, shared + 1) for case_id in case_ids]
    deciding = [case_id for case_id, (before, after) in pairs.items() if _decides(before, *passes(after))]
    retests = ((case_id, number) for number in range(shared + 1, last + 1) for case_id in deciding)
    return shared, [*whole, *islice(retests, budget - len(whole))]


def _decides(baseline: Rounds, passed: int, scored: int) -> bool:
    """Whether the case's trials, over both runs, hold both a pass and a failure."""
    old_passed, old_scored = passes(baseline)
    return 0 < old_passed + passed < old_scored + scored


def retested_rates(pairs: PairsByCase, rounds: UnevenRounds) -> dict[str, float]:
    """The pass rate of each case that got more rounds than the others, corrected for how it was chosen.

    A plain mean would be biased upwards: the unlucky cases get another chance, and the lucky ones keep their luck.
    So the rate is what the shared rounds would show on average, over every order of the case's trials under which it
    would have been chosen (Rao-Blackwell). That has the shared rounds' expectation, and less variance.
    """
    rates = {}
    for case_id, (before, after) in pairs.items():
        first_passed, first = passes([trial for trial in after if trial.round <= rounds.planned])
        shared, (passed, scored) = sum(trial.round <= rounds.shared for trial in after), passes(after)
        if scored > shared > 0 and _decides(before, first_passed, first):
            later, chosen = scored - first, (k for k in range(min(first, passed) + 1) if _decides(before, k, first))
            orders = {k: comb(first, k) * comb(later, passed - k) for k in chosen}
            in_first = sum(k * count for k, count in orders.items()) / sum(orders.values())
            rates[case_id] = (in_first + (passed - in_first) * (shared - first) / later) / shared
    return rates


def after_extra_rounds(change: Change, pairs: PairsByCase, rounds: UnevenRounds, limits: GateLimits) -> Change:
    """The change in the pass rate with the retests counted. A second chance to pass must also rule out a large drop."""
    z = look_z(rounds)
    rates = [
        (pass_rate(old), rounds.retested.get(case_id, pass_rate(shared)))
        for case_id, (old, new) in pairs.items()
        if (shared := [trial for trial in new if trial.round <= rounds.shared])
    ]
    # These cases' own spread is the test, since the first look has already answered for cases that the suite lacks.
    drop, spread = paired_rate_difference(rates, z), mean_estimate([new - old for old, new in rates], z)
    if not (drop and drop.interval and spread):
        return change
    may_be_large = not spread.interval or spread.interval[0] <= -(limits.max_drop + LARGE_MARGIN)
    breached = -drop.value > limits.max_drop + TOLERANCE
    standing = standing_of(breached or may_be_large, breached and drop.interval[1] < 0)
    candidate = fmean(new for _, new in rates)
    return replace(change, candidate=candidate, change=drop.value, interval=drop.interval, standing=standing)
