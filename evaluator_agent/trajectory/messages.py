"""Converts OpenAI-style chat messages to a trajectory's events, and back."""

from collections.abc import Iterable, Mapping
from typing import Any

import msgspec
from msgspec.structs import replace

from evaluator_agent._util.translation import t
from evaluator_agent.trajectory.events import CallStatus, Event, Trajectory
from evaluator_agent.trajectory.hosted import HostedCall, split_hosted
from evaluator_agent.trajectory.text import as_json, as_text, message_text, reply_text, whole_text

Message = Mapping[str, Any]
# Arguments that are not a JSON object are kept under this key.
RAW_ARGUMENTS = "__raw__"


def parse_arguments(arguments: Any) -> dict[str, Any]:
    if not arguments:
        return {}
    try:
        parsed = msgspec.json.decode(whole_text(arguments)) if isinstance(arguments, str) else as_json(arguments)
    except (msgspec.DecodeError, RecursionError):
        parsed = None
    return parsed if isinstance(parsed, dict) else {RAW_ARGUMENTS: whole_text(arguments)}


def requested_calls(message: Message) -> list[tuple[str | None, str, dict[str, Any]]]:
    """Id, tool and arguments of each call in an assistant message."""
    calls = []
    for call in message.get("tool_calls") or ():
        function = call.get("function") or call
        arguments = function.get("arguments", function.get("args"))
        calls.append((call.get("id"), as_text(function["name"]), parse_arguments(arguments)))
    return calls


def result_status(message: Message) -> CallStatus:
    return "error" if message.get("status") == "error" or message.get("is_error") or message.get("error") else "ok"


def call_text(tool: str, args: dict[str, Any]) -> str:
    return f"{tool}({msgspec.json.encode(args).decode()})"


def add_hosted_calls(events: list[Event], calls: Iterable[HostedCall], time: float | None, **fields: Any) -> None:
    """Appends each call with its result. They come before the reply that holds them, which draws on them."""
    for call in calls:
        step, args = len(events), parse_arguments(call.args)
        request = Event(step, "tool_call", call_text(call.tool, args), time, tool=call.tool, kind="hosted", **fields)
        events.append(replace(request, args=args, batch=step))
        if call.result is not None:
            status: CallStatus = "error" if call.failed else "ok"
            result = replace(request, step_index=step + 1, event_type="tool_result", content=call.result)
            events.append(replace(result, call_step=step, status=status))


def from_messages(messages: Iterable[Message]) -> Trajectory:
    """The trajectory of a recorded conversation. Raises ValueError at a message that is not one."""
    events: list[Event] = []
    return Trajectory(events, system_prompt=add_messages(events, enumerate(messages)))


def to_messages(trajectory: Trajectory) -> list[dict[str, Any]]:
    """The user's messages, the agent's replies, and its own calls with their results. A call's id holds its step."""
    replies = {event.step_index: event.content for event in trajectory.replies}
    own = {call.step for call in trajectory.own_calls}
    messages: list[dict[str, Any]] = []
    askers: dict[int | None, dict[str, Any]] = {}  # by batch: the message that holds those calls
    for event in trajectory.events:
        step = event.step_index
        if event.event_type == "user_input":
            messages.append({"role": "user", "content": event.content})
        elif step in replies:
            messages.append({"role": "assistant", "content": replies[step]})
        elif step in own:
            if (batch := step if event.batch is None else event.batch) not in askers:
                if step - 1 not in replies:  # words just before a call were sent with it
                    messages.append({"role": "assistant", "content": ""})
                askers[batch] = messages[-1]
            function = {"name": event.tool, "arguments": msgspec.json.encode(event.args or {}).decode()}
            call = {"id": f"call_{step}", "type": "function", "function": function}
            askers[batch].setdefault("tool_calls", []).append(call)
        elif event.call_step in own:
            call_id = f"call_{event.call_step}"
            messages.append({"role": "tool", "tool_call_id": call_id, "name": event.tool, "content": event.content})
    return messages


def add_messages(
    events: list[Event], messages: Iterable[tuple[int | None, Message]], turn: int = 1, time: float | None = None
) -> str:
    """Append the events of messages, each given with its index in a transcript. Returns their system prompt."""
    prompts: list[str] = []
    waiting: list[tuple[str | None, Event]] = []
    answered = False
    for index, message in messages:
        role, content = str(message.get("role")).lower(), message.get("content")
        if role in ("assistant", "ai"):
            name = message.get("name")
            answered, agent = True, None if name is None else as_text(name) or None
            content, hosted = split_hosted(content)
            if hosted := hosted or message.get("hosted_calls") or []:
                add_hosted_calls(events, hosted, time, turn=turn, message_index=index, agent=agent)
            if content is not None and (text := reply_text(content)):
                events.append(Event(len(events), "model_output", text, time, turn, message_index=index, agent=agent))
            batch = len(events)
            for call_id, tool, args in requested_calls(message):
                request = Event(len(events), "tool_call", call_text(tool, args), time, turn, tool, args, batch=batch)
                request.message_index, request.agent = index, agent
                events.append(request)
                waiting.append((call_id, request))
        elif role == "tool":
            call, text = _take_call(waiting, message), message_text(content) or as_text(message.get("error"))
            result = Event(len(events), "tool_result", text, time, turn)
            result.status, result.message_index = result_status(message), index
            result.tool, result.call_step = (call.tool, call.step_index) if call else (message.get("name"), None)
            result.agent = call.agent if call else None
            events.append(result)
        elif role in ("user", "human"):
            turn, answered = turn + answered, False
            events.append(Event(len(events), "user_input", message_text(content), time, turn, message_index=index))
        elif role in ("system", "developer"):
            prompts.append(message_text(content))
        else:
            raise unknown_role(role, index)
    return "\n\n".join(prompts)


def unknown_role(role: object, index: int | None) -> ValueError:
    if index is None:  # it is a running agent's, so the error goes into the trajectory
        return ValueError(f"a message has the role '{role}'; use system, user, assistant or tool")
    return ValueError(
        t("message {index} has the role '{role}'; use system, user, assistant or tool", index=index, role=role)
    )


def _take_call(waiting: list[tuple[str | None, Event]], result: Message) -> Event | None:
    """Pops the call that a result answers. Ids can be reused or missing, so the latest batch's first match wins."""
    call_id, name = result.get("tool_call_id"), result.get("name")
    found = None
    for place in range(len(waiting) - 1, -1, -1):
        waiting_id, call = waiting[place]
        if found is not None and call.batch != waiting[found][1].batch:
            break
        if waiting_id == call_id if call_id and waiting_id else name in (None, call.tool):
            found = place
    return None if found is None else waiting.pop(found)[1]
