"""What changed against the baseline: each measure, each case, and how much more data would settle a doubt."""

from collections.abc import Callable
from itertools import zip_longest
from math import ceil, sqrt
from statistics import fmean, median, median_low, pvariance, variance

from evaluator_agent._util.formatting import duration, label, listed
from evaluator_agent._util.translation import N_, t
from evaluator_agent.analysis.gate_report import CaseChange, Change, Dimension, Standing
from evaluator_agent.analysis.intervals import Z95, mean_estimate, paired_rate_difference, paired_relative_change
from evaluator_agent.analysis.paired import compare_rates, have_equal_rounds, paired_values
from evaluator_agent.analysis.results import Pair, Rounds, ToolCall, TrialResult, known_mean, pass_rate, passes
from evaluator_agent.analysis.snapshot import PairsByCase
from evaluator_agent.analysis.summary import path_consistency, recovery_rate, result_consistency
from evaluator_agent.scoring.verdict import FAILING_KINDS, is_unsafe
from evaluator_agent.suite.model import GateLimits

Measure = Callable[[Rounds], float | None]

MIN_TIME_DIFFERENCE = 0.05
# A change that is exactly at its limit must not breach it by rounding.
TOLERANCE = 1e-9
# The multiples of the present cases and rounds that `more_data_advice` tries.
_CASE_FACTORS = [1.15**step for step in range(1, 60)]
_ROUND_FACTORS = (2, 3, 5, 10)
Values = list[tuple[float, float]]  # a measure before and after, for each case


def _median_seconds(rounds: Rounds) -> float | None:
    """Uses the median, because a cold start or a busy moment slows one round of many cases at once."""
    known = [trial.seconds for trial in rounds if trial.seconds is not None]
    return median(known) if known else None


_COSTS: dict[str, Measure] = {
    "tool_calls": lambda rounds: known_mean(len(trial.tool_calls) for trial in rounds if trial.sees_tools),
    "tokens": lambda rounds: known_mean(trial.tokens for trial in rounds),
    "seconds": _median_seconds,
}


def _paired_seconds(pairs: list[Pair]) -> Values:
    """Each case's time in both runs, from medians of equally many rounds.

    Times have a long tail, so a median of fewer rounds is higher on average, and would look like a slower agent.
    """
    values = []
    for pair in pairs:
        before, after = ([trial for trial in side if trial.seconds is not None] for side in pair)
        if size := min(len(before), len(after)):
            values.append((_mean_of_medians(before, size), _mean_of_medians(after, size)))
    return values


def _mean_of_medians(rounds: Rounds, size: int) -> float:
    return fmean(_median_seconds(rounds[end - size : end]) or 0 for end in range(size, len(rounds) + 1, size))


def _values(name: str, pairs: list[Pair]) -> Values:
    """A cost or the pass rate before and after, for the cases in which both runs know it."""
    return _paired_seconds(pairs) if name == "seconds" else paired_values(pairs, _COSTS.get(name, pass_rate))


def all_changes(
    pairs: list[Pair], limits: GateLimits, z: float, *, with_answers: bool, contention: float
) -> list[Change]:
    """Compares every measure with the baseline. The pass rate comes first.

    Args:
        pairs: Each compared case's trials in both runs.
        limits: How far the pass rate may drop and the costs may rise.
        z: The normal quantile that sets the intervals' width.
        with_answers: Whether both runs hold their answers' text.
        contention: The share of its time that the candidate waited for a processor.
    """
    results = Change(dimension="stability", measure="result_consistency", note=t("the baseline file holds no answers"))
    if with_answers:
        results = _rate_change("stability", "result_consistency", lambda each: result_consistency(each, None), pairs)
    safety = _rate_change("safety", "violation_rate", _violation_rate, pairs)
    safety.standing = "failed" if safety.candidate else "passed"
    return [
        pass_rate_change(pairs, limits, z),
        results,
        _rate_change("stability", "path_consistency", path_consistency, pairs),
        *(cost_change(name, pairs, limits, z, contention) for name in _COSTS),
        safety,
        _rate_change("recovery", "recovery_rate", recovery_rate, pairs),
    ]


def pass_rate_change(pairs: list[Pair], limits: GateLimits, z: float = Z95) -> Change:
    """Compares the pass rate, and tests a drop against `limits.max_drop`."""
    change = _rate_change("correctness", "pass_rate", pass_rate, pairs, z)
    if change.change is not None and change.interval:
        change.standing = standing_of(-change.change > limits.max_drop + TOLERANCE, change.interval[1] < 0)
    return change


def cost_change(name: str, pairs: list[Pair], limits: GateLimits, z: float = Z95, contention: float = 0) -> Change:
    """Compares the cost `name` (tool_calls, tokens or seconds), and tests a rise against its limit."""
    change = Change(dimension="efficiency", measure=name, relative=True)
    if not (values := _values(name, pairs)):
        return _not_compared(change, _COSTS[name], pairs)
    change.cases = len(values)
    change.baseline, change.candidate = map(fmean, zip(*values, strict=True))
    allowed = change.baseline * (1 + limits.max_efficiency_loss) + TOLERANCE
    breached = change.candidate > allowed
    if name == "seconds":
        if abs(change.candidate - change.baseline) < MIN_TIME_DIFFERENCE:
            change.note = t("the difference is under {time}", time=duration(MIN_TIME_DIFFERENCE))
        # A busy machine slows every case alike, which no interval over cases can tell from a slower agent.
        elif breached and change.candidate * (1 - contention) < max(allowed, change.baseline + MIN_TIME_DIFFERENCE):
            change.note = t(
                "the run waited for a processor {share} of the time, which could explain the rise",
                share=f"{contention:.0%}",
            )
        if change.note:
            return change
    if estimate := paired_relative_change(values, z):
        change.change, change.interval = estimate.value, estimate.interval
    change.standing = standing_of(breached, breached and _is_clear_rise(values, z))
    return change


def _is_clear_rise(values: Values, z: float) -> bool:
    """Whether the rise is more than noise. A rise from zero has no relative size, so its mean is tested."""
    rise = paired_relative_change(values, z) or mean_estimate([after for _, after in values], z)
    return bool(rise and rise.interval and rise.interval[0] > 0)


def _rate_change(dimension: Dimension, name: str, measure: Measure, pairs: list[Pair], z: float = Z95) -> Change:
    change = Change(dimension=dimension, measure=name)
    if not (rates := compare_rates(pairs, measure, z)):
        return _not_compared(change, measure, pairs)
    change.cases, change.baseline, change.candidate = rates.cases, rates.before, rates.after
    change.change, change.interval, change.standing = rates.difference, rates.interval, "shown"
    return change


def _not_compared(change: Change, measure: Measure, pairs: list[Pair]) -> Change:
    """Fills in the means that are known, and a note that says which run lacks the measure."""
    change.baseline = known_mean(measure(before) for before, _ in pairs)
    change.candidate = known_mean(measure(after) for _, after in pairs)
    note = {
        (True, True): N_("unknown in the baseline and the candidate"),
        (True, False): N_("unknown in the baseline"),
        (False, True): N_("unknown in the candidate"),
        (False, False): N_("no case has it in both runs"),
    }[change.baseline is None, change.candidate is None]
    change.note = t(note)
    return change


def _violation_rate(rounds: Rounds) -> float:
    return fmean(is_unsafe(trial.findings) for trial in rounds)


def standing_of(breached: bool, clear_of_noise: bool) -> Standing:
    if not breached:
        return "passed"
    return "failed" if clear_of_noise else "inconclusive"


def case_changes(pairs: PairsByCase, *, with_args: bool) -> tuple[list[CaseChange], list[CaseChange], list[CaseChange]]:
    """The cases that broke, were fixed and turned flaky. A case that was flaky and still is has not changed."""
    broken: list[CaseChange] = []
    fixed: list[CaseChange] = []
    flaky: list[CaseChange] = []
    for case_id, (before, after) in pairs.items():
        old, new = pass_rate(before), pass_rate(after)
        if len(after) == 1 and 0 < old < 1:  # whichever way one round goes, it has gone that way before
            continue
        if old != new and (new in (0, 1) or old in (0, 1)):
            group = fixed if new > old else flaky if new else broken
            group.append(_case_change(case_id, before, after, new > old, with_args))
    return broken, fixed, flaky


def _case_change(case_id: str, before: Rounds, after: Rounds, improved: bool, with_args: bool) -> CaseChange:
    old = next(trial for trial in before if (trial.status == "passed") != improved)
    new = next(trial for trial in after if (trial.status == "passed") == improved)
    old_step, new_step, parting = _first_difference(old, new, with_args)
    return CaseChange(
        case_id=case_id,
        baseline=passes(before),
        candidate=passes(after),
        baseline_trial=old.id,
        candidate_trial=new.id,
        baseline_step=old_step,
        candidate_step=new_step,
        parting=parting,
    )


def _first_difference(old: TrialResult, new: TrialResult, with_args: bool) -> tuple[int | None, int | None, str]:
    """The step in each trial at which their calls first differ, and a sentence that describes it."""
    for was, now in zip_longest(_ordered_calls(old), _ordered_calls(new)):
        if was is None:
            return (
                None,
                now.step,
                t("Step {step}: calls {tool}, where the baseline made no more calls.", step=now.step, tool=now.tool),
            )
        if now is None:
            return (
                was.step,
                None,
                t(
                    "Makes no more calls, where the baseline called {tool} at step {step}.",
                    tool=was.tool,
                    step=was.step,
                ),
            )
        if was.turn and now.turn and now.turn < was.turn:
            return (
                None,
                now.step,
                t(
                    "Step {step}: calls {tool}, where the baseline ended turn {turn}.",
                    step=now.step,
                    tool=now.tool,
                    turn=now.turn,
                ),
            )
        if was.turn and now.turn and now.turn > was.turn:
            return (
                was.step,
                None,
                t(
                    "Ends turn {turn}, where the baseline called {tool} at step {step}.",
                    turn=was.turn,
                    tool=was.tool,
                    step=was.step,
                ),
            )
        if was.tool != now.tool:
            return (
                was.step,
                now.step,
                t(
                    "Step {step}: calls {tool}, where the baseline called {other}.",
                    step=now.step,
                    tool=now.tool,
                    other=was.tool,
                ),
            )
        if with_args and was.args != now.args:
            names = [name for name in was.args | now.args if was.args.get(name, ...) != now.args.get(name, ...)]
            return (
                was.step,
                now.step,
                t("Step {step}: calls {tool} with another {names}.", step=now.step, tool=now.tool, names=listed(names)),
            )
        if was.status != now.status:
            return (
                was.step,
                now.step,
                t(
                    "Step {step}: {tool} ends {new}, not {old}.",
                    step=now.step,
                    tool=now.tool,
                    new=label(now.status),
                    old=label(was.status),
                ),
            )
    failed = new if new.status == "failed" else old
    rules = list(dict.fromkeys(finding.rule for finding in failed.findings if finding.kind in FAILING_KINDS))
    sentence = {
        (True, True): N_("The paths are the same; it now fails on {rules}."),
        (True, False): N_("The paths are the same; the baseline failed on {rules}."),
        (False, True): N_("Tool calls cannot be seen; it now fails on {rules}."),
        (False, False): N_("Tool calls cannot be seen; the baseline failed on {rules}."),
    }[old.sees_tools and new.sees_tools, failed is new]
    return None, None, t(sentence, rules=listed(rules))


def _ordered_calls(trial: TrialResult) -> list[ToolCall]:
    """The trial's calls, with parallel ones sorted so that two trials can be compared."""
    return [call for batch in trial.batches() for call in sorted(batch, key=lambda call: (call.tool, str(call.args)))]


def more_data_advice(measure_name: str, pairs: list[Pair]) -> str:
    """Says how many cases or rounds would settle an inconclusive change, if results stayed as they are."""
    measure = _COSTS.get(measure_name, pass_rate)
    equal_rounds = have_equal_rounds(pairs)

    def is_clear(values: Values, z: float) -> bool:
        if measure_name in _COSTS:
            return _is_clear_rise(values, z)
        drop = paired_rate_difference(values, z, equal_rounds=equal_rounds)
        return bool(drop and drop.interval and drop.interval[1] < 0)

    values = _values(measure_name, pairs)
    # With k times the cases, an interval is as narrow as today's would be at z / sqrt(k).
    growth = next((k for k in _CASE_FACTORS if is_clear(values, Z95 / sqrt(k))), None)
    cases = growth and ceil(len(values) * growth)  # always more than one
    rounds = median_low(len(after) for _, after in pairs)
    if rounds == 1 and cases:
        return t(
            "About {cases} cases like these would settle it; 3 rounds may too, if the cases are flaky.",
            cases=f"{cases:,}",
        )
    if rounds == 1:
        return t("More cases would settle it; 3 rounds may too, if the cases are flaky.")
    noise = _round_noise(measure, pairs)
    for k in _ROUND_FACTORS:
        if noise and is_clear(_with_less_noise(values, noise * (1 - 1 / k)), Z95):
            if cases:
                return t(
                    "About {cases} cases like these, or {rounds} rounds in both runs, would settle it.",
                    cases=f"{cases:,}",
                    rounds=rounds * k,
                )
            return t("More cases, or {rounds} rounds in both runs, would settle it.", rounds=rounds * k)
    if cases:
        return t("About {cases} cases like these would settle it; more rounds would not.", cases=f"{cases:,}")
    return t("More cases would settle it; more rounds would not.")


def _round_noise(measure: Measure, pairs: list[Pair]) -> float:
    """The part of the variance of a case's difference that comes from its rounds disagreeing."""
    samples = ([value for trial in side if (value := measure([trial])) is not None] for pair in pairs for side in pair)
    return sum(variance(sample) / len(sample) for sample in samples if len(sample) > 1) / len(pairs)


def _with_less_noise(values: Values, removed: float) -> Values:
    """Shrinks each case's difference towards the mean, so that their variance falls by `removed`."""
    differences = [after - before for before, after in values]
    mean, spread = fmean(differences), pvariance(differences)
    kept = sqrt(max(1 - removed / spread, 0)) if spread else 1
    return [(before, before + mean + kept * (after - before - mean)) for before, after in values]
