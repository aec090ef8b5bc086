"""Words the gate's reasons about a figure that is past its limit."""

from evaluator_agent._util.formatting import duration, number, percent, points, signed
from evaluator_agent._util.translation import plural
from evaluator_agent.analysis.gate_report import Change
from evaluator_agent.suite.model import GateLimits

_DROP = (
    "The pass rate fell {size}, from {old} to {new} over {count} case (interval {low} to {high}); "
    "the limit is {limit}.",
    "The pass rate fell {size}, from {old} to {new} over {count} cases (interval {low} to {high}); "
    "the limit is {limit}.",
)
_HOLDOUT_DROP = (
    "The holdout pass rate fell {size}, from {old} to {new} over {count} case (interval {low} to {high}); "
    "the limit is {limit}.",
    "The holdout pass rate fell {size}, from {old} to {new} over {count} cases (interval {low} to {high}); "
    "the limit is {limit}.",
)
# With an interval, and without: a rise from zero, or in a single case, has none.
_RISES = {
    "tool_calls": (
        "Tool calls per trial rose {size}, from {old} to {new} (interval {low}% to {high}%); the limit is {limit}.",
        "Tool calls per trial rose from {old} to {new}; the limit is {limit}.",
    ),
    "tokens": (
        "Tokens per trial rose {size}, from {old} to {new} (interval {low}% to {high}%); the limit is {limit}.",
        "Tokens per trial rose from {old} to {new}; the limit is {limit}.",
    ),
    "seconds": (
        "Median time per trial rose {size}, from {old} to {new} (interval {low}% to {high}%); the limit is {limit}.",
        "Median time per trial rose from {old} to {new}; the limit is {limit}.",
    ),
}


def describe_floor(rate: float, floor: float, *, holdout: bool) -> str:
    if holdout:
        return f"The holdout pass rate, {percent(rate)}, is under gate.min_pass_rate, {percent(floor)}."
    return f"The pass rate, {percent(rate)}, is under gate.min_pass_rate, {percent(floor)}."


def describe_drop(change: Change, limits: GateLimits, *, holdout: bool) -> str:
    assert change.change is not None and change.interval
    low, high = map(signed, change.interval)
    old, new, size, limit = (
        percent(change.baseline),
        percent(change.candidate),
        points(change.change),
        points(limits.max_drop),
    )
    forms = _HOLDOUT_DROP if holdout else _DROP
    return plural(change.cases, *forms, size=size, old=old, new=new, low=low, high=high, limit=limit)


def describe_rise(change: Change, limits: GateLimits) -> str:
    shown = duration if change.measure == "seconds" else number
    low, high = map(signed, change.interval or (0, 0))
    return _RISES[change.measure][not change.interval].format(
        size=percent(change.change),
        old=shown(change.baseline),
        new=shown(change.candidate),
        low=low,
        high=high,
        limit=percent(limits.max_efficiency_loss),
    )
