"""One live request, and how requests add up to a conversation."""

from collections import OrderedDict
from collections.abc import Mapping, Sequence
from hashlib import sha256
from threading import Lock
from typing import Any, Literal
from uuid import uuid4

from msgspec import Struct, json
from msgspec.structs import replace

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent.trajectory.events import Event, Trajectory
from evaluator_agent.trajectory.messages import Message, from_messages

MAX_TURNS = 50
_REMEMBERED = 1000
_THREAD_KEYS = ("thread_id", "session_id", "conversation_id")


class Setting(Struct):
    """What a request brought besides the conversation, as far as it is plain data."""

    system: list[Message]
    state: dict[str, Any]
    configurable: dict[str, Any]
    context: dict[str, Any]


class Exchange(Struct):
    conversation: str
    trajectory: Trajectory  # of this request alone
    earlier: list[Message]  # the messages before it, as far as its input or output shows them
    resumes: bool  # it answers an interrupt
    # In a tool loop written by hand, each call is a request. A later model call holds the whole turn so far.
    part: Literal["turn", "longer turn", "tool"] = "turn"
    setting: Setting | None = None


def thread_in(*settings: Mapping[str, Any] | None) -> Any:
    """The application's id for a conversation, from a config's `configurable` or `metadata`."""
    return next((each[key] for key in _THREAD_KEYS for each in settings if each and each.get(key) is not None), None)


def conversation_id(thread: Any) -> str:
    """A digest, as a thread may be named after its user. A request with no thread is a conversation of its own."""
    return sha256(str(uuid4() if thread is None else thread).encode(errors="replace")).hexdigest()[:20]


def is_drawn(conversation: str, name: str, share: float) -> bool:
    """The same in every process. The name keeps one draw independent of another."""
    return int.from_bytes(sha256(f"{name}/{conversation}".encode()).digest()[:6]) / 2**48 < share


def checked_share(setting: str, share: float) -> float:
    if not isinstance(share, int | float) or not 0 <= share <= 1:
        raise EvaluatorError(f"{setting} is {share!r}; it must be a number from 0 to 1, such as 0.05 for 5%.")
    return share


def user_messages(trajectory: Trajectory) -> int:
    return sum(event.event_type == "user_input" for event in trajectory.events)


class Conversations:
    """The last turns of the conversations that this process has served lately."""

    def __init__(self) -> None:
        self._recent: OrderedDict[str, Trajectory] = OrderedDict()
        self._lock = Lock()

    def extend(self, exchange: Exchange) -> Trajectory:
        """The conversation up to the end of this request, which is its last turn."""
        with self._lock:
            before = self._recent.pop(exchange.conversation, None)
        shown = sum(message.get("role") in ("user", "human") for message in exchange.earlier)
        # Where the messages show more, another process served some turns.
        if before is None or user_messages(before) < min(shown, MAX_TURNS):
            before = from_messages(exchange.earlier)
            exchange = replace(exchange, part="turn")
        whole = joined(before, exchange)
        with self._lock:
            self._recent[exchange.conversation] = whole
            if len(self._recent) > _REMEMBERED:
                self._recent.popitem(last=False)
        return whole


def joined(before: Trajectory, exchange: Exchange) -> Trajectory:
    """Its ending, time and tokens are the request's."""
    last = exchange.trajectory
    if exchange.part == "longer turn":
        before = replace(before, events=[event for event in before.events if event.turn < before.events[-1].turn])
    if not before.events:
        return replace(last, system_prompt=last.system_prompt or before.system_prompt)
    turn = before.events[-1].turn + 1
    # A call that waited for approval stands once: where it ran, or nowhere if it was turned down.
    waiting = {call.step for call in before.calls if exchange.resumes and call.status == "unanswered"}
    kept = [event for event in before.events if event.turn > turn - MAX_TURNS and event.step_index not in waiting]
    events = _moved(kept, 0, -max(turn - MAX_TURNS, 0))
    turn = min(turn, MAX_TURNS)
    events += _moved(last.events, len(events), turn - 1)
    held = {call.tool for call in before.calls if call.step in waiting}
    for event in events[len(kept) :]:
        if event.event_type == "tool_call" and event.tool in held:
            held.discard(event.tool)
            event.turn = turn - 1
    prompt = last.system_prompt or before.system_prompt
    return replace(last, events=events, system_prompt=prompt, tools=before.tools | last.tools)


def _moved(events: Sequence[Event], first_step: int, turns: int) -> list[Event]:
    place: dict[int | None, int] = {event.step_index: step for step, event in enumerate(events, first_step)}
    return [
        replace(
            event,
            step_index=place[event.step_index],
            turn=event.turn + turns,
            call_step=place.get(event.call_step),
            batch=place.get(event.batch),
            parent=place.get(event.parent),
        )
        for event in events
    ]


def as_messages(events: Sequence[Event]) -> list[Message]:
    """OpenAI-style messages: what was said, and the calls that the agent made itself."""
    messages: list[dict[str, Any]] = []
    batches: dict[int | None, dict[str, Any]] = {}
    for event in events:
        if event.parent is not None or event.internal:
            continue
        if event.event_type == "user_input":
            messages.append({"role": "user", "content": event.content})
        elif event.event_type == "model_output" and event.content:
            messages.append({"role": "assistant", "content": event.content})
        elif event.event_type == "tool_call":
            if event.batch is None or event.batch not in batches:
                if not messages or messages[-1]["role"] != "assistant" or "tool_calls" in messages[-1]:
                    messages.append({"role": "assistant", "content": ""})
                batches[event.batch] = messages[-1]
            function = {"name": event.tool, "arguments": json.encode(event.args or {}).decode()}
            call = {"id": f"call_{event.step_index}", "type": "function", "function": function}
            batches[event.batch].setdefault("tool_calls", []).append(call)
        elif event.event_type == "tool_result":
            result = {"role": "tool", "tool_call_id": f"call_{event.call_step}", "content": event.content}
            messages.append(result if event.status == "ok" else result | {"status": "error"})
    return list(messages)
