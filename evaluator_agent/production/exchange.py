"""`Exchange`, one live request with its response, and the functions that join exchanges into a conversation."""

from collections import OrderedDict
from collections.abc import Iterable, Mapping, Sequence
from hashlib import sha256
from threading import Lock
from typing import Any, Literal
from uuid import uuid4

from msgspec import Struct, json
from msgspec.structs import replace

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.translation import t
from evaluator_agent.trajectory.events import Event, Trajectory
from evaluator_agent.trajectory.messages import Message, from_messages

MAX_TURNS = 50
MAX_CONVERSATIONS = 1000  # that a process remembers
_THREAD_KEYS = ("thread_id", "session_id", "conversation_id")


class RequestData(Struct):
    """The plain data that came with a request: system messages, other input keys, `configurable` and context."""

    system: list[Message]
    state: dict[str, Any]
    configurable: dict[str, Any]
    context: dict[str, Any]


class Exchange(Struct):
    conversation: str
    trajectory: Trajectory  # of this request alone
    earlier_messages: list[Message]  # the messages before it, as far as its input or output shows them
    resumes_interrupt: bool
    # In a hand-written tool loop, every model or tool call is a request of its own. A model call that follows a tool
    # result holds the whole turn so far, so it replaces that turn.
    part: Literal["turn", "continued turn", "tool"] = "turn"
    request_data: RequestData | None = None


def find_thread_id(*settings: Mapping[str, Any] | None) -> Any:
    """The application's id for a conversation, from a config's `configurable` or `metadata`."""
    return next((each[key] for key in _THREAD_KEYS for each in settings if each and each.get(key) is not None), None)


def conversation_id(thread: Any) -> str:
    """Hash a thread id, which may be a user's name or address. A request with no thread gets a random id."""
    return sha256(str(uuid4() if thread is None else thread).encode(errors="replace")).hexdigest()[:20]


def is_sampled(conversation: str, name: str, share: float) -> bool:
    """Whether a conversation falls in a `share`. All processes agree, and each `name` samples independently."""
    return int.from_bytes(sha256(f"{name}/{conversation}".encode()).digest()[:6]) / 2**48 < share


def validate_share(setting: str, share: float) -> float:
    if not isinstance(share, int | float) or not 0 <= share <= 1:
        raise EvaluatorError(
            t(
                "{setting} is {share}; it must be a number from 0 to 1, such as 0.05 for 5%.",
                setting=setting,
                share=repr(share),
            )
        )
    return share


def _count_user_messages(trajectory: Trajectory) -> int:
    return sum(event.event_type == "user_input" for event in trajectory.events)


class RecentConversations:
    """The last turns of the conversations that this process has served lately."""

    def __init__(self) -> None:
        self._recent: OrderedDict[str, Trajectory] = OrderedDict()
        self._lock = Lock()

    def extend(self, exchange: Exchange) -> Trajectory:
        """Add an exchange to its conversation, and return the conversation so far."""
        with self._lock:
            before = self._recent.pop(exchange.conversation, None)
        turns_in_messages = sum(message.get("role") in ("user", "human") for message in exchange.earlier_messages)
        # If the request's messages hold more turns than we remember, another process served some.
        if before is None or _count_user_messages(before) < min(turns_in_messages, MAX_TURNS):
            before = from_messages(exchange.earlier_messages)
            exchange = replace(exchange, part="turn")
        whole = append_exchange(before, exchange)
        with self._lock:
            self._recent[exchange.conversation] = whole
            if len(self._recent) > MAX_CONVERSATIONS:
                self._recent.popitem(last=False)
        return whole


def append_exchange(before: Trajectory, exchange: Exchange, max_turns: int = MAX_TURNS) -> Trajectory:
    """Join an exchange to the last turns of a conversation. The result has the exchange's ending, time and tokens."""
    last = exchange.trajectory
    if exchange.part == "continued turn":
        before = replace(before, events=[event for event in before.events if event.turn < before.events[-1].turn])
    if not before.events:
        return replace(last, system_prompt=last.system_prompt or before.system_prompt)
    turn = before.events[-1].turn + 1
    # A call that waited for approval is recorded again when it runs, so drop the unanswered one.
    waiting = {call.step for call in before.calls if exchange.resumes_interrupt and call.status == "unanswered"}
    kept = [event for event in before.events if event.turn > turn - max_turns and event.step_index not in waiting]
    events = _renumber(kept, 0, -max(turn - max_turns, 0))
    turn = min(turn, max_turns)
    events += _renumber(last.events, len(events), turn - 1)
    waiting_tools = {call.tool for call in before.calls if call.step in waiting}
    for event in events[len(kept) :]:
        if event.event_type == "tool_call" and event.tool in waiting_tools:
            waiting_tools.discard(event.tool)
            event.turn = turn - 1
    prompt = last.system_prompt or before.system_prompt
    return replace(last, events=events, system_prompt=prompt, tools=before.tools | last.tools)


def join_events(pieces: Iterable[Sequence[Event]]) -> list[Event]:
    """Number the steps and turns of several stretches of a conversation as one."""
    events: list[Event] = []
    for piece in filter(None, pieces):
        events += _renumber(piece, len(events), (events[-1].turn if events else 0) + 1 - piece[0].turn)
    return events


def _renumber(events: Sequence[Event], first_step: int, turns: int) -> list[Event]:
    new_step: dict[int | None, int] = {event.step_index: step for step, event in enumerate(events, first_step)}
    return [
        replace(
            event,
            step_index=new_step[event.step_index],
            held_by=new_step.get(event.held_by),
            turn=event.turn + turns,
            call_step=new_step.get(event.call_step),
            batch=new_step.get(event.batch),
            parent=new_step.get(event.parent),
        )
        for event in events
    ]


def as_messages(events: Sequence[Event]) -> list[Message]:
    """Convert events to OpenAI-style messages, leaving out steps that are no part of the conversation."""
    messages: list[dict[str, Any]] = []
    batches: dict[int | None, dict[str, Any]] = {}
    for event in events:
        if event.parent is not None or event.internal or event.kind in ("retriever", "hosted"):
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
