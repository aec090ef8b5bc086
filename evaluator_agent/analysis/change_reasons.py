"""Words the gate's reasons about a figure that is past its limit."""

from evaluator_agent._util.formatting import duration, number, percent, points, signed
from evaluator_agent._util.translation import N_, plural, t
from evaluator_agent.analysis.gate_report import Change
from evaluator_agent.suite.model import GateLimits

# With an interval, and without: a rise from zero, or in a single case, has none.
_RISES = {
    "tool_calls": (
        N_("Tool calls per trial rose {size}, from {old} to {new} (interval {low}% to {high}%); the limit is {limit}."),
        N_("Tool calls per trial rose from {old} to {new}; the limit is {limit}."),
    ),
    "tokens": (
        N_("Tokens per trial rose {size}, from {old} to {new} (interval {low}% to {high}%); the limit is {limit}."),
        N_("Tokens per trial rose from {old} to {new}; the limit is {limit}."),
    ),
    "seconds": (
        N_(
            "Median time per trial rose {size}, from {old} to {new} (interval {low}% to {high}%); the limit is {limit}."
        ),
        N_("Median time per trial rose from {old} to {new}; the limit is {limit}."),
    ),
}


def describe_floor(rate: float, floor: float, *, holdout: bool) -> str:
    if holdout:
        return t(
            "The holdout pass rate, {rate}, is under gate.min_pass_rate, {floor}.",
            rate=percent(rate),
            floor=percent(floor),
        )
    return t("The pass rate, {rate}, is under gate.min_pass_rate, {floor}.", rate=percent(rate), floor=percent(floor))


def describe_drop(change: Change, limits: GateLimits, *, holdout: bool) -> str:
    assert change.change is not None and change.interval
    low, high = map(signed, change.interval)
    values = {
        "size": points(change.change),
        "old": percent(change.baseline),
        "new": percent(change.candidate),
        "low": low,
        "high": high,
        "limit": points(limits.max_drop),
    }
    if holdout:
        return plural(
            change.cases,
            "The holdout pass rate fell {size}, from {old} to {new} over {count} case (interval {low} to {high}); "
            "the limit is {limit}.",
            "The holdout pass rate fell {size}, from {old} to {new} over {count} cases (interval {low} to {high}); "
            "the limit is {limit}.",
            **values,
        )
    return plural(
        change.cases,
        "The pass rate fell {size}, from {old} to {new} over {count} case (interval {low} to {high}); "
        "the limit is {limit}.",
        "The pass rate fell {size}, from {old} to {new} over {count} cases (interval {low} to {high}); "
        "the limit is {limit}.",
        **values,
    )


def describe_rise(change: Change, limits: GateLimits) -> str:
    shown = duration if change.measure == "seconds" else number
    low, high = map(signed, change.interval or (0, 0))
    return t(
        _RISES[change.measure][not change.interval],
        size=percent(change.change),
        old=shown(change.baseline),
        new=shown(change.candidate),
        low=low,
        high=high,
        limit=percent(limits.max_efficiency_loss),
    )
