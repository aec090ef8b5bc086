"""Builds a trajectory from messages and their recorded times, token counts and nesting."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from evaluator_agent.trajectory.events import Ending, Event, ModelUse, Trajectory
from evaluator_agent.trajectory.messages import from_messages
from evaluator_agent.trajectory.readers.dialects import Message, first
from evaluator_agent.trajectory.text import as_text
from evaluator_agent.trajectory.usage import add_usage, total_tokens

# An id that no call has, for a result or a sub-agent whose call is not known.
NO_CALL = "no call"
# Any later time since the epoch is in thousandths of its unit: the year 5138 in seconds, 1973 in milliseconds.
_LAST_SECOND = 1e11
_INPUT_KEYS = ("input_tokens", "prompt_tokens", "promptTokens", "prompt_token_count", "promptTokenCount")
_OUTPUT_KEYS = (
    "output_tokens",
    "completion_tokens",
    "completionTokens",
    "candidates_token_count",
    "candidatesTokenCount",
)
_CACHED_KEYS = (
    *("cached_tokens", "cached_input_tokens", "input_cached_tokens", "cached_content_token_count", "cached"),
    *("cache_read", "cache_read_tokens", "cache_read_input_tokens", "cacheReadInputTokens", "input_cache_read"),
    "cachedContentTokenCount",
)
_DETAIL_KEYS = ("prompt_tokens_details", "input_tokens_details", "input_token_details", "prompt_token_details")
# Anthropic's API counts what it read from its cache, or wrote to it, apart from the other input.
ANTHROPIC_INPUT_KEYS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


def assemble(messages: list[Message], uses: Sequence[ModelUse] = ()) -> Trajectory:
    """Builds the trajectory of `messages`. `uses` holds the usage of each model call.

    A message may have `timestamp`, `seconds`, `tokens`, `model`, `agent`, `call_kind`, and `inside`: the id of the
    call that it happened in.
    """
    trajectory = from_messages(messages)
    call_steps: dict[Any, int] = {}
    previous, calls_seen = None, 0
    for event in trajectory.events:
        message = messages[event.message_index or 0]
        if message is not previous and (event.kind != "hosted" or not (message["content"] or message["tool_calls"])):
            previous, calls_seen = message, 0
            event.seconds, event.tokens, event.model = map(message.get, ("seconds", "tokens", "model"))
        event.kind, event.agent = event.kind or message.get("call_kind"), message.get("agent") or event.agent
        if event.event_type == "tool_call" and event.kind != "hosted":
            call_steps[message["tool_calls"][calls_seen]["id"]] = event.step_index
            calls_seen += 1
        event.timestamp = message.get("timestamp")
        event.parent = call_steps.get(message["inside"]) if message.get("inside") else None
        event.internal = event.event_type == "model_output" and bool(message.get("inside") or message.get("internal"))
    trajectory.models = _by_model(uses)
    trajectory.tokens = total_tokens(filter(has_counts, trajectory.models))
    if times := [event.timestamp for event in trajectory.events if event.timestamp is not None]:
        trajectory.seconds = max(times) - min(times) or None
    return trajectory


def end_with(trajectory: Trajectory, ending: Ending, error: str) -> None:
    """Appends an error event to the trajectory, and sets its ending."""
    events = trajectory.events
    events.append(Event(len(events), "system_error", as_text(error), None, events[-1].turn if events else 1))
    trajectory.ending = ending


def model_use(name: Any, usage: Any) -> ModelUse:
    """A model call's tokens, from a usage record in any dialect."""
    usage = usage if isinstance(usage, dict) else {}
    # Frameworks that give a total have added Anthropic's counts up.
    if usage.keys() >= {*ANTHROPIC_INPUT_KEYS} and "total_tokens" not in usage:
        return usage_sum(name, usage, ANTHROPIC_INPUT_KEYS, ("output_tokens",))
    counts = first(usage, *_INPUT_KEYS, "prompt", "input"), first(usage, *_OUTPUT_KEYS, "completion", "output")
    read, written = map(token_count, counts)
    cached = _cached(usage)
    if read is not None and cached and cached > read:  # then the input cannot include them
        read += cached
    return ModelUse(as_text(name) or None, {}, read, written, None if read is None else cached)


def _cached(usage: dict[str, Any]) -> int | None:
    holders = (holder for holder in (usage, *map(usage.get, _DETAIL_KEYS)) if isinstance(holder, dict))
    return next(filter(None, (token_count(holder.get(key)) for holder in holders for key in _CACHED_KEYS)), None)


def usage_sum(name: Any, usage: Any, input_keys: Sequence[str], output_keys: Sequence[str]) -> ModelUse:
    """A model call's tokens, from a record that counts cached or reasoning tokens apart from the others."""
    read, written = (
        sum(token_count((usage or {}).get(key)) or 0 for key in keys) for keys in (input_keys, output_keys)
    )
    counts = (read, written, _cached(usage)) if read or written else (None, None, None)
    return ModelUse(as_text(name) or None, {}, *counts)


def token_count(written: Any) -> int | None:
    """The count as an integer, or None: an export that went through a data frame has NaN or "n/a"."""
    try:
        return int(written)
    except (TypeError, ValueError, OverflowError):
        return None


def has_counts(use: ModelUse) -> bool:
    return use.input_tokens is not None or use.output_tokens is not None


def epoch_seconds(moment: Any) -> float | None:
    """Parses an ISO 8601 time (UTC by default), or a count of seconds or of any finer unit."""
    if not moment:
        return None
    if isinstance(moment, str) and not moment.isdigit():
        parsed = datetime.fromisoformat(moment)
        return parsed.replace(tzinfo=parsed.tzinfo or UTC).timestamp()
    count, unit = int(moment), 1
    while count > _LAST_SECOND * unit:
        unit *= 1000
    return float(moment) / unit


def _by_model(uses: Sequence[ModelUse]) -> list[ModelUse]:
    """Exports give no counts for messages that cost none, such as a scripted greeting, so those calls are skipped."""
    totals = {total.name: total for total in add_usage([], filter(has_counts, uses))}
    names = dict.fromkeys(use.name for use in uses if use.name or has_counts(use))
    return [totals.get(name, ModelUse(name)) for name in names]
