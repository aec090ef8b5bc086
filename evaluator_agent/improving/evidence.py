"""Decides whether an edit is a real improvement, and worth keeping."""

from collections.abc import Collection, Iterable
from math import sqrt
from random import Random

from msgspec.structs import replace

from evaluator_agent._util.formatting import change, percent
from evaluator_agent._util.translation import plural, t
from evaluator_agent.analysis.gate import safety_breaches
from evaluator_agent.analysis.intervals import Z95, Count
from evaluator_agent.analysis.paired import compare_rates, pair_by_case
from evaluator_agent.analysis.results import pass_rate, passes, rounds_by_case
from evaluator_agent.improving.candidates import Revision
from evaluator_agent.improving.result import Gain
from evaluator_agent.store.snapshots import compare_runs, provenance_of


def split_cases(candidate: Revision, seed: int) -> tuple[list[str], list[str]]:
    """Splits the case ids into those that the proposer may see and those it may not, evenly by cause of failure."""
    causes = {
        case_id: next((trial.cause or "failed" for trial in rounds if trial.status == "failed"), "")
        for case_id, rounds in rounds_by_case(candidate.trials).items()
    }
    order = sorted(causes)
    Random(seed).shuffle(order)
    order.sort(key=causes.__getitem__, reverse=True)
    return sorted(order[::2]), sorted(order[1::2])


def failing_cases(candidate: Revision) -> set[str]:
    return {case_id for case_id, rounds in rounds_by_case(candidate.trials).items() if pass_rate(rounds) < 1}


def gain_on(case_ids: Iterable[str], before: Revision, after: Revision) -> Gain | None:
    """The change in pass rate on these cases. None if both candidates scored none of them."""
    by_case = pair_by_case(rounds_by_case(before.trials), rounds_by_case(after.trials))
    pairs = [by_case[case_id] for case_id in case_ids if case_id in by_case]
    if not (rates := compare_rates(pairs, pass_rate)):
        return None
    clear = rates.after > rates.before and is_beyond_noise((passes(old), passes(new)) for old, new in pairs)
    return Gain(rates.cases, rates.before, rates.after, rates.interval, clear)


def is_beyond_noise(cases: Iterable[tuple[Count, Count]]) -> bool:
    """Whether these very cases pass more often than chance explains (Cochran-Mantel-Haenszel test).

    `cases` gives the passes and trials of each case, before and after.
    """
    excess = variance = 0.0
    for (old_passed, old_trials), (new_passed, new_trials) in cases:
        passed, trials = old_passed + new_passed, old_trials + new_trials
        excess += new_passed - passed * new_trials / trials
        variance += old_trials * new_trials * passed * (trials - passed) / (trials**2 * (trials - 1))
    return excess > Z95 * sqrt(variance)


def objections(before: Revision, after: Revision, seen: list[str], unseen: list[str]) -> list[str]:
    """The reasons why `after` is no improvement on `before`, or an empty list if it is one.

    `seen` and `unseen` are the ids of the cases that the proposer did and did not see.
    """
    if found := _disqualifications(before, after) or gate_objections(before, after, unseen):
        return found
    gain, overall = gain_on(unseen, before, after), gain_on([*seen, *unseen], before, after)
    if not gain or not overall or gain.after <= gain.before:
        return [t("It gains nothing on the cases that the proposer did not see.")]
    if not gain.beyond_noise:
        return [t("Its gain on the unseen cases could be noise between rounds. More rounds or cases would tell.")]
    if overall.after <= overall.before:
        return [
            t(
                "It loses as much on the other cases. Over all, the pass rate went {change}.",
                change=describe_gain(overall),
            )
        ]
    return []


def gate_objections(before: Revision, after: Revision, case_ids: Collection[str]) -> list[str]:
    """The gate's reasons against `after` on these cases, with `before` as the baseline."""
    found = []
    for old, new in zip(before.runs, after.runs, strict=True):
        if any(trial.case_id in case_ids for trial in old.report.trials):
            gate = compare_runs(old.run, new.run, case_ids)
            if gate.outcome != "passed":
                unsure = gate.outcome == "inconclusive"
                found += [t("The gate is not sure.") if unsure else t("The gate is against it."), *gate.reasons]
            if any(each.relative and each.standing in ("failed", "inconclusive") for each in gate.changes):
                found.append(t("A suite can allow more with gate.max_efficiency_loss."))
    return found


def describe_gain(gain: Gain) -> str:
    moved = change(gain.after - gain.before, gain.interval)
    return plural(
        gain.cases,
        "from {before} to {after} over {count} case: {change}",
        "from {before} to {after} over {count} cases: {change}",
        before=percent(gain.before),
        after=percent(gain.after),
        change=moved,
    )


def _disqualifications(before: Revision, after: Revision) -> list[str]:
    """The reasons to reject `after` whatever it gains: it is unsafe, unmeasured, or changes the checks."""
    if unsafe := [breach.message for breach in safety_breaches(after.trials)]:
        return unsafe
    if after.unmeasured_reasons:
        return [t("The retest measured too little."), *after.unmeasured_reasons]
    old, new = (replace(provenance_of(each.runs[0].run.header), commit=None) for each in (before, after))
    return [] if old == new else [t("It changes a check, a mock or the setup, and so what is measured.")]
