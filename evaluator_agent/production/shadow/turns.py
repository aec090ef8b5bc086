"""Splits recorded conversations into the turns that a candidate is given."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from evaluator_agent._util.translation import t
from evaluator_agent.production.exchange import RequestData
from evaluator_agent.production.free_text import is_free_text
from evaluator_agent.suite.matching import hashable
from evaluator_agent.trajectory.events import Call, Event, Trajectory, unique_id
from evaluator_agent.trajectory.readers import read_files
from evaluator_agent.trajectory.text import UNRECORDED


class RecordedTurn(Struct):
    """One user message and the response to it. Step numbers are those of the whole conversation."""

    conversation: str
    trajectory: Trajectory  # the whole conversation
    number: int
    user_text: str
    history: list[Event]
    calls: list[Call]
    replies: list[Event]
    request_data: RequestData | None = None  # of a live request


def recorded_turns(conversation: str, trajectory: Trajectory) -> list[RecordedTurn]:
    """The turns in which the user spoke and got a response."""
    inputs_by_turn: dict[int, list[Event]] = {}
    for event in trajectory.events:
        if event.event_type == "user_input" and event.content != UNRECORDED:
            inputs_by_turn.setdefault(event.turn, []).append(event)
    turns = (
        RecordedTurn(
            conversation,
            trajectory,
            number,
            "\n".join(event.content for event in inputs),
            trajectory.events[: inputs[0].step_index],
            [call for call in trajectory.own_calls if call.request.turn == number],
            [reply for reply in trajectory.replies if reply.turn == number and reply.content],
        )
        for number, inputs in inputs_by_turn.items()
    )
    return [turn for turn in turns if turn.calls or turn.replies]


def read_turns(paths: Sequence[str | Path], problems: list[str], unread: list[str]) -> Iterator[RecordedTurn]:
    """Read the turns of transcript files. Broken records are added to `unread`, other skipped ones to `problems`."""
    ids: dict[str, int] = {}
    id_by_content: dict[int, str] = {}
    for transcript in read_files(paths, unread.append, problems.append):
        conversation = unique_id(transcript.id, ids)
        if not (turns := recorded_turns(conversation, transcript.trajectory)):
            problems.append(t("{origin}: it has no user message with a response", origin=transcript.origin))
        # An application that sends the whole history with no thread id records one chat once for each turn.
        if len(turns) > 1 and (earlier := id_by_content.pop(_content_hash(turns[-1].history), None)):
            conversation, turns = earlier, [replace(turns[-1], conversation=earlier)]
        id_by_content[_content_hash(transcript.trajectory.events)] = conversation
        yield from turns


def _content_hash(events: Sequence[Event]) -> int:
    return hash(tuple(event.content for event in events))


def call_signature(tool: str, args: dict[str, Any], ignored: Callable[[str, Any], bool] = is_free_text) -> Hashable:
    """A key that is equal for calls that differ only in spacing, letter case, `ignored` arguments, or 7 for "7"."""

    def normalize(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: normalize(item) for name, item in value.items() if not (item is None or ignored(name, item))}
        if isinstance(value, list):
            return [normalize(item) for item in value]
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        return " ".join(str(value).casefold().split())

    return tool, hashable(normalize(args))
