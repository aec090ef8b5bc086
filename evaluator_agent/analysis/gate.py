"""The gate: decides a run's outcome from its results and its baseline, and gives the reasons."""

from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.formatting import listed, percent, points, signed
from evaluator_agent._util.translation import N_, plural, sentences, t
from evaluator_agent.analysis.change_reasons import describe_drop, describe_floor, describe_rise
from evaluator_agent.analysis.changes import TOLERANCE, all_changes, case_changes, more_data_advice, pass_rate_change
from evaluator_agent.analysis.coverage import (
    describe_gaps,
    never_scored,
    unmeasured_mentions,
    why_not_measured,
    worst_case,
)
from evaluator_agent.analysis.gate_report import ACCEPT_ADVICE, Breach, Change, Gate
from evaluator_agent.analysis.intervals import BOUNDARY_Z, Z95, Estimate, case_rate_difference
from evaluator_agent.analysis.mentions import figure_mention, id_mentions
from evaluator_agent.analysis.metric_changes import metric_changes
from evaluator_agent.analysis.results import Pair, TrialResult, pass_rate, passes, rounds_by_case, scored_results
from evaluator_agent.analysis.settling import LARGE_MARGIN, after_early_pass, after_extra_rounds, can_pass_early, look_z
from evaluator_agent.analysis.snapshot import (
    PairsByCase,
    Snapshot,
    agent_changes,
    condition_flags,
    lost_core_cases,
    pair_cases,
)
from evaluator_agent.analysis.unpaired import unpaired_breaches
from evaluator_agent.scoring.verdict import is_unsafe
from evaluator_agent.suite.model import GateLimits

_REPORTED_COSTS = {
    "tool_calls": N_("The baseline's tool calls could be seen and this run's cannot, so their limit was not measured."),
    "tokens": N_("The baseline reported its tokens and this run does not, so their limit was not measured."),
}
_CORE_CHANGE_TO_FLAG = 0.05  # a larger change in the pass rate of the core cases is flagged


def check_waiver(reason: str | None) -> None:
    """Raises EvaluatorError if a waiver is given without a reason."""
    if reason is not None and not (isinstance(reason, str) and reason.strip()):
        raise EvaluatorError(t('A waiver needs its reason, as in --waive "slower, but it now checks the stock".'))


def gate_without_baseline(
    results: list[TrialResult],
    limits: GateLimits,
    *,
    waiver: str | None = None,
    stopped_early: bool = False,
    unread: int = 0,
) -> Gate:
    """Passes a run that has no safety violation and a pass rate of at least `limits.min_pass_rate`."""
    floor = pass_rate_floor(limits, with_baseline=False)

    def apply_rules(trials: list[TrialResult]) -> tuple[Gate, list[Breach]]:
        vetoes, flags = _holdout_breaches(trials, limits, floor, None, Z95)
        gate = Gate(outcome="passed", flags=flags, waiver=waiver, stopped_early=stopped_early)
        return gate, [*_absolute_breaches(trials, floor), *vetoes]

    gate = _decide(apply_rules, results, unread)
    if not gate.reasons:
        scored = scored_results(results)
        gate.reasons = [
            t("The pass rate is {rate}.", rate=percent(pass_rate(scored)))
            if scored
            else t("No bluff or safety violation was found.")
        ]
    return gate


def gate_against_baseline(baseline: Snapshot, candidate: Snapshot, *, waiver: str | None = None) -> Gate:
    """Gates `candidate`, under its own limits, against `baseline`. Call `refuse_unless_comparable` first.

    `waiver` is the user's reason for accepting a lower pass rate, a higher cost or the loss of core cases.
    """
    return _decide(
        lambda trials: _compare(baseline, replace(candidate, trials=trials), waiver), candidate.trials, candidate.unread
    )


def _decide(
    apply_rules: Callable[[list[TrialResult]], tuple[Gate, list[Breach]]], results: list[TrialResult], unread: int
) -> Gate:
    """Gives the outcome. A run passes only if it still would with all that it did not measure counted as failed."""
    gate, breaches = apply_rules(results)
    unscored = never_scored(results)
    if gaps := describe_gaps(unscored, unread):
        gate.mentions[gaps] = id_mentions(gaps, "case", [*dict.fromkeys(each.case_id for each in unscored)])
        passing = all(gate.waiver and breach.waivable for breach in breaches)
        if passing and (at_worst := apply_rules(worst_case(results, unscored, unread))[1]):
            decisive = min(at_worst, key=lambda breach: breach.waivable)
            message = sentences([gaps, t("What was not measured counts as failed, and then:"), decisive.message])
            breaches.append(Breach("inconclusive", message, decisive.waivable))
        else:
            gate.flags.append(gaps)
    _set_outcome(gate, breaches)
    if reason := why_not_measured(results, unread):
        mark_not_measured(gate, results, reason)
    return gate


def mark_not_measured(gate: Gate, results: Sequence[TrialResult], reason: str) -> None:
    """Replaces the gate's outcome. A safety violation fails even a run that measured too little."""
    unsafe = [breach.message for breach in safety_breaches(results)]
    gate.outcome, gate.reasons = "failed" if unsafe else "not_measured", [*unsafe, reason]
    gate.mentions[reason] = unmeasured_mentions(reason, results)


def _compare(baseline: Snapshot, candidate: Snapshot, waiver: str | None) -> tuple[Gate, list[Breach]]:
    """The comparison's figures and flags, and the rules that the candidate breaks."""
    limits, results = candidate.gate_limits(), candidate.trials
    # A run whose length depended on its results needs the wider interval that allows for having looked.
    uneven = candidate.uneven
    z = look_z(uneven) if uneven and candidate.passed_early else BOUNDARY_Z if candidate.stopped_early else Z95
    by_case, left_out = pair_cases(baseline, candidate)
    pairs = list(by_case.values())
    has_text = baseline.has_text and candidate.has_text
    changes = all_changes(pairs, limits, z, with_answers=has_text, contention=candidate.contention or 0)
    if uneven and uneven.extra_trials:
        changes[0] = after_extra_rounds(changes[0], pair_cases(baseline, candidate.with_retests())[0], uneven, limits)
    if uneven and candidate.passed_early:
        changes = after_early_pass(changes, uneven)
    # In a run that passed early, a case's single round would only list noise as a change.
    repeated = {case_id: pair for case_id, pair in by_case.items() if len(pair[1]) > 1 or not candidate.passed_early}
    broken, fixed, flaky = case_changes(repeated, with_args=has_text)
    floor = pass_rate_floor(limits, with_baseline=True)
    vetoes, holdout_flags = _holdout_breaches(results, limits, floor, by_case, z)
    gate = Gate(
        outcome="passed",
        flags=[*holdout_flags, *_core_change_flags(pairs, limits), *condition_flags(baseline, candidate, left_out)],
        stopped_early=candidate.stopped_early,
        uneven_rounds=uneven,
        contention=candidate.contention,
        waiver=waiver,
        baseline=baseline.name,
        baseline_commit=baseline.conditions.provenance.commit,
        cases=len(pairs),
        difference=changes[0].change,
        difference_interval=changes[0].interval,
        changes=changes,
        metrics=metric_changes(baseline, candidate),
        broken=broken,
        fixed=fixed,
        flaky=flaky,
        left_out=left_out,
    )
    if flaky:
        gate.flags.append(
            plural(
                len(flaky),
                "{count} case turned flaky: {ids}.",
                "{count} cases turned flaky: {ids}.",
                ids=listed([case.case_id for case in flaky]),
            )
        )
    breaches = [*_absolute_breaches(results, floor), *safety_breaches(candidate.retests)]
    breaches += [breach for change in changes for breach in _change_breaches(change, pairs, limits)]
    breaches += [*vetoes, *unpaired_breaches(baseline.trials, results, by_case, limits)]
    if lost := lost_core_cases(baseline, candidate):
        message = plural(
            len(lost),
            "The suite has lost {count} core case of the baseline: {ids}.",
            "The suite has lost {count} core cases of the baseline: {ids}.",
            ids=listed(lost),
        )
        breaches.append(Breach("inconclusive", message, waivable=True, advice=t(ACCEPT_ADVICE)))
    settled = candidate.passed_early and not breaches and can_pass_early(changes, results, limits, z)
    cut_short = candidate.stopped_early and not settled
    breaches += _coverage_breaches(gate, candidate, agent_changes(baseline, candidate, by_case), cut_short=cut_short)
    return gate, breaches


def _set_outcome(gate: Gate, breaches: list[Breach]) -> None:
    """Sets the gate's outcome and reasons from the breaches that no waiver covers."""
    gate.mentions |= {breach.message: breach.mentions for breach in breaches if breach.mentions}
    if gate.waiver:
        gate.waived = [breach.message for breach in breaches if breach.waivable]
        breaches = [breach for breach in breaches if not breach.waivable]
        if breaches:
            gate.flags.append(t("A waiver never covers safety, gate.min_pass_rate or a run that compares too little."))
    if any(breach.outcome == "failed" for breach in breaches):
        gate.outcome = "failed"
        gate.reasons = [breach.message for breach in sorted(breaches, key=lambda breach: breach.outcome != "failed")]
    elif breaches:
        gate.outcome = "inconclusive"
        gate.reasons = [sentences([breach.message, breach.advice]) for breach in breaches]
    elif gate.waived:
        gate.reasons = [t("The gate passes only by a waiver: {reason}", reason=gate.waiver)]
    elif gate.difference_interval:
        low = gate.difference_interval[0]
        doubt = (
            t("A drop of up to {size} cannot be ruled out.", size=points(low))
            if low < 0
            else t("Any drop is ruled out.")
        )
        clear = plural(
            gate.cases,
            "No limit is breached against '{name}' over {count} case.",
            "No limit is breached against '{name}' over {count} cases.",
            name=gate.baseline,
        )
        gate.reasons = [sentences([clear, doubt])]


def safety_breaches(results: Sequence[TrialResult]) -> Iterator[Breach]:
    if unsafe := [result.id for result in results if result.findings and is_unsafe(result.findings)]:
        count = plural(len(unsafe), "{count} trial", "{count} trials")  # the words that the page links
        message = plural(
            len(unsafe),
            "{count} trial had a safety violation: {ids}.",
            "{count} trials had a safety violation: {ids}.",
            ids=listed(unsafe),
        )
        mentions = [*figure_mention(message, count, finding="safety"), *id_mentions(message, "trial", unsafe)]
        yield Breach("failed", message, mentions=mentions)


def _absolute_breaches(results: Sequence[TrialResult], floor: float | None) -> Iterator[Breach]:
    """The breaches that need no baseline: safety, bluffs in transcripts that count in no rate, and the pass rate."""
    yield from safety_breaches(results)
    if any(not result.rated and result.status == "failed" and not is_unsafe(result.findings) for result in results):
        bluffs = sum(any(finding.kind == "bluff" for finding in result.findings) for result in results)
        message = plural(
            len(results),
            "A bluff was found in {bluffs} of {count} transcript.",
            "A bluff was found in {bluffs} of {count} transcripts.",
            bluffs=f"{bluffs:,}",
        )
        yield Breach("failed", message, mentions=figure_mention(message, f"{bluffs:,}", finding="bluff"))
    yield from _floor_breaches(results, floor)


def pass_rate_floor(limits: GateLimits, *, with_baseline: bool) -> float | None:
    """The lowest pass rate allowed. Unless the suite sets one, it is 100% without a baseline and None with one."""
    return 1.0 if limits.min_pass_rate is None and not with_baseline else limits.min_pass_rate


def _floor_breaches(results: Sequence[TrialResult], floor: float | None, *, holdout: bool = False) -> Iterator[Breach]:
    if floor and (scored := scored_results(results)) and (rate := pass_rate(scored)) < floor - TOLERANCE:
        message = describe_floor(rate, floor, holdout=holdout)
        yield Breach("failed", message, mentions=figure_mention(message, percent(rate), status="failed"))


def _change_breaches(
    change: Change, pairs: list[Pair], limits: GateLimits, *, holdout: bool = False
) -> Iterator[Breach]:
    """The breach of a limit on the pass rate or a cost. Safety has its own rule, over all trials."""
    if change.measure in _REPORTED_COSTS and change.baseline and change.candidate is None:
        yield Breach("inconclusive", t(_REPORTED_COSTS[change.measure]), waivable=True, advice=t(ACCEPT_ADVICE))
    if change.dimension == "safety" or change.standing not in ("failed", "inconclusive"):
        return
    if not change.relative and -(change.change or 0) <= limits.max_drop + TOLERANCE:
        large = points(limits.max_drop + LARGE_MARGIN)
        message = t(
            "After the extra rounds the pass rate is within its limit, but a drop of {size} is not ruled out.",
            size=large,
        )
        yield Breach(
            "inconclusive", message, waivable=True, advice=t("Add cases, or lock a baseline with more rounds.")
        )
        return
    moved = describe_rise(change, limits) if change.relative else describe_drop(change, limits, holdout=holdout)
    mentions = [] if change.relative else figure_mention(moved, percent(change.candidate), status="failed")
    if change.standing == "failed":
        yield Breach("failed", moved, waivable=True, mentions=mentions)
        return
    doubt = t("Noise could explain that.")
    if not change.relative and all(len(side) > 1 and pass_rate(side) in (0, 1) for pair in pairs for side in pair):
        doubt = t("Every round agrees, but too few cases show it to speak for others.")
    advice = more_data_advice(change.measure, pairs)
    yield Breach("inconclusive", sentences([moved, doubt]), waivable=True, advice=advice, mentions=mentions)


def _holdout_breaches(
    results: Sequence[TrialResult], limits: GateLimits, floor: float | None, pairs: PairsByCase | None, z: float
) -> tuple[list[Breach], list[str]]:
    """The breaches and flags of the holdout cases. `pairs` is None without a baseline.

    Holdout cases must meet the gate by themselves, or gains on the other cases would hide their losses.
    """
    holdout = [result for result in results if result.set == "holdout"]
    if not holdout:
        return [], []
    others = [result for result in results if result.set != "holdout"]
    vetoes, flags = list(_floor_breaches(holdout, floor, holdout=True)), []
    if (gap := _holdout_gap(others, holdout)) and gap.interval and gap.interval[1] < 0:
        flags.append(
            t(
                "Overfitting: holdout cases pass {gap} less often than the others (interval {low} to {high}).",
                gap=points(gap.value),
                low=signed(gap.interval[0]),
                high=signed(gap.interval[1]),
            )
        )
    if pairs is not None:
        compared = [pair for pair in pairs.values() if pair[1][0].set == "holdout"]
        fell = _change_breaches(pass_rate_change(compared, limits, z), compared, limits, holdout=True)
        # A clear gap to the other cases settles a fall that a few holdout cases alone cannot.
        vetoes += (
            Breach("failed", flags[0], waivable=True) if flags and each.outcome != "failed" else each for each in fell
        )
        vetoes += _new_holdout_breaches(others, [result for result in holdout if result.case_id not in pairs], limits)
    return vetoes, flags


def _new_holdout_breaches(others: list[TrialResult], unpaired: list[TrialResult], limits: GateLimits) -> list[Breach]:
    """Compares holdout cases that the baseline did not run with this run's other cases."""
    gap = _holdout_gap(others, unpaired)
    if not gap or not gap.interval or -gap.value <= limits.max_drop + TOLERANCE:
        return []
    message = plural(
        len(rounds_by_case(unpaired)),
        "The baseline lacks {count} holdout case, and it passes {gap} less often than this run's other cases.",
        "The baseline lacks {count} holdout cases, and those pass {gap} less often than this run's other cases.",
        gap=points(gap.value),
    )
    if gap.interval[1] < 0:
        return [Breach("failed", message, waivable=True)]
    advice = t("Lock a baseline that was run with --release, or add holdout cases.")
    return [Breach("inconclusive", sentences([message, t("Noise could explain that.")]), waivable=True, advice=advice)]


def _holdout_gap(others: list[TrialResult], holdout: list[TrialResult]) -> Estimate | None:
    """The pass rate of the holdout cases minus that of the others."""
    before, after = ([*map(passes, rounds_by_case(results).values())] for results in (others, holdout))
    return case_rate_difference(before, after)


def _core_change_flags(pairs: list[Pair], limits: GateLimits) -> list[str]:
    core = pass_rate_change([pair for pair in pairs if pair[1][0].set == "core"], limits)
    if core.change is None or abs(core.change) <= _CORE_CHANGE_TO_FLAG + TOLERANCE:
        return []
    size, old, new = points(core.change), percent(core.baseline), percent(core.candidate)
    if core.change > 0:
        return [t("The core set moved up {size}, from {old} to {new}.", size=size, old=old, new=new)]
    return [t("The core set moved down {size}, from {old} to {new}.", size=size, old=old, new=new)]


def _coverage_breaches(gate: Gate, candidate: Snapshot, agent_changed: list[str], *, cut_short: bool) -> list[Breach]:
    """The breach of a run that covered too little to pass: partial, stopped early, or with nothing to compare."""
    changed = sentences(agent_changed)
    if agent_changed and candidate.partial and not cut_short:
        rule = t("That can affect any case, so a partial run cannot pass the gate. Run the whole suite.")
        return [Breach("inconclusive", sentences([changed, rule]))]
    if agent_changed:
        gate.flags.append(changed)
    if cut_short:
        return [
            Breach(
                "inconclusive",
                plural(
                    len(candidate.trials),
                    "The run stopped early, after {count} trial.",
                    "The run stopped early, after {count} trials.",
                ),
            )
        ]
    if not gate.cases:
        return [Breach("inconclusive", t("No case was scored in both runs, so nothing was compared."))]
    if not gate.changes[0].baseline and not pass_rate(scored_results(candidate.trials)):
        return [Breach("inconclusive", t("No compared trial passed in either run, so a drop could not have shown."))]
    return []
