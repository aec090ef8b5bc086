"""Finds an agent's new messages in whatever it returned, and refuses what it cannot read."""

import inspect
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields, is_dataclass
from typing import Any

import msgspec
from langchain_core.messages import BaseMessage
from langchain_core.runnables import Runnable

from evaluator_agent._util.errors import EvaluatorError, did_you_mean
from evaluator_agent._util.translation import N_, joined, sentences, t
from evaluator_agent.trajectory.langchain import agent_messages, as_message
from evaluator_agent.trajectory.messages import Message, requested_calls
from evaluator_agent.trajectory.readers.chat import is_plain
from evaluator_agent.trajectory.readers.dialects import find_messages, join_calls, translate
from evaluator_agent.trajectory.text import as_json, whole_text

MESSAGES = "messages"

ANSWER_KEYS = (MESSAGES, "output", "answer")
_PAIR_ROLES = ("user", "human", "assistant", "ai", "system")
_REPLY_KEYS = ("choices", "candidates")  # of a provider's whole reply
# One of these tells a message from a record such as {"type": "user", "name": "Ann"}.
_MESSAGE_FIELDS = (
    *("content", "contents", "parts", "blocks", "text", "refusal", "tool_calls", "function_call", "kwargs", "data"),
    *("arguments", "args", "input", "output", "result", "function", "status", *_REPLY_KEYS),
)
_RETURN = N_("Return its answer as text, or its messages.")


def read_output(output: Any, said: Any, key: str | None, *, takes_data: bool) -> tuple[list[Message], bool]:
    """The messages that the agent added after the user `said` something, and whether they would show its calls.

    `key` is the suite's `output`. With `takes_data`, a mapping or list that holds no messages is the answer, as JSON.
    """
    if isinstance(output, str) or output is None:
        return [as_message(whole_text(output))], False
    if not key and (run := _messages_of_run(output, said)) is not None:
        return run, True
    if not key and _is_single(output) and (messages := _converted([output])) is not None:
        return agent_messages(messages, said), any(message.get("tool_calls") for message in messages)
    if (record := fields_of(output)) is not None:
        if key and key not in record:
            raise EvaluatorError(t("The agent's output has no key '{key}'.", key=key) + did_you_mean(key, record))
        if key := key or next((name for name in ANSWER_KEYS if _holds_answer(name, record, output)), None):
            return _under_key(record, key, said)
        if not takes_data or any(_echoes(value, said) or _holds_messages(value) for value in record.values()):
            # Checks would match the user's own words, or a tool's result, as if the agent had said them.
            raise EvaluatorError(
                t(
                    "The agent returned a {kind}. Name the key of its answer with `output:`; one of: {names}.",
                    kind=type(output).__name__,
                    names=joined(map(str, record)),
                )
            )
    elif isinstance(output, list | tuple) and (messages := read_messages(output, said)) is not None:
        return messages, True
    elif isinstance(output, list | tuple) and (not takes_data or _holds_messages(output)):
        odd = next(item for item in output if _converted([item]) is None)
        raise EvaluatorError(sentences([_describe_item(output, odd), t(_RETURN)]))
    return [as_message(_data_text(output))], False


def read_messages(items: Sequence[Any], said: Any) -> list[Message] | None:
    """The messages that the agent added after the user `said` something, or None if an item is no message."""
    messages = _converted(items)
    return None if messages is None else agent_messages(messages, said)


def fields_of(output: Any) -> Mapping[str, Any] | None:
    """The keys of a mapping, a pydantic model or a dataclass."""
    if isinstance(output, Mapping):
        return output
    if isinstance(output, type | Runnable | BaseMessage):
        return None
    if is_dataclass(output):
        return {field.name: getattr(output, field.name) for field in fields(output)}
    return vars(output) if hasattr(output, "model_fields_set") else None


def _echoes(value: Any, said: Any) -> bool:
    return isinstance(value, str) and value == said


def _holds_answer(name: str, record: Mapping[str, Any], output: Any) -> bool:
    """A model with a field `answer` is a structured reply, all of which counts, unless that holds messages."""
    return name in record and (record is output or name == MESSAGES or _holds_messages(record[name]))


def _under_key(record: Mapping[str, Any], key: str, said: Any) -> tuple[list[Message], bool]:
    value = record[key]
    # Under a key, data is the answer as it stands, even if it has a field called `answer`.
    if key != MESSAGES and not _holds_messages(value):
        return [as_message(_data_text(value))], False
    messages, reports_calls = read_output(value, said, None, takes_data=False)
    structured = record.get("structured_response")
    if structured is not None and key == MESSAGES and (not messages or messages[-1].get("role") == "tool"):
        messages.append(as_message(whole_text(structured)))
    return messages, reports_calls


def _messages_of_run(result: Any, said: Any) -> list[Message] | None:
    """The messages in the result of a run of the OpenAI Agents SDK or of Pydantic AI."""
    if hasattr(result, "new_items") and hasattr(result, "final_output"):
        items, answer = result.new_items, result.final_output
    elif hasattr(result, "new_messages") and hasattr(result, "output"):
        items, answer = result.new_messages(), result.output
    else:
        return None
    messages = read_output(list(items), said, None, takes_data=False)[0]
    if messages and messages[-1].get("role") == "tool" and answer is not None:  # a tool gave the answer
        if str(messages[-1].get("name")).startswith("final_result") and len(messages[-2].get("tool_calls") or ()) == 1:
            del messages[-2:]  # how Pydantic AI asks for structured output, and no real call
        messages.append(as_message(_data_text(answer)))
    return messages


def _is_single(output: Any) -> bool:
    if isinstance(output, list | tuple):
        return _is_pair(output)
    return not (isinstance(output, Mapping) and MESSAGES in output)


def _is_pair(item: Any) -> bool:
    return isinstance(item, tuple) and len(item) == 2 and item[0] in _PAIR_ROLES


def _holds_messages(value: Any) -> bool:
    items = value if isinstance(value, list | tuple) and not _is_pair(value) else [value]
    return any(_converted([item]) for item in items)


def _converted(items: Any) -> list[Message] | None:
    """OpenAI-style messages, or None if an item is a message in no known dialect."""
    messages: list[Any] = []
    for item in items:
        if isinstance(item, dict) and is_plain(item):
            messages.append(dict(item))
        elif isinstance(item, BaseMessage) or _is_pair(item):
            messages.append(as_message(item))
        elif (found := _translated(item)) is None:
            return None
        else:
            messages += found
    return list(join_calls(messages))


def _translated(item: Any) -> list[dict[str, Any]] | None:
    data = item.to_input_item() if hasattr(item, "to_input_item") else item
    if (record := fields_of(data)) is None or record.keys().isdisjoint(("role", "type", "kind", *_REPLY_KEYS)):
        return None
    data = as_json(record)
    try:
        found = translate(data) or find_messages([data.get(key) for key in _REPLY_KEYS])
    except (ValueError, TypeError, AttributeError, KeyError) as error:
        raise EvaluatorError(t("The agent returned a message that cannot be read: {error}.", error=error)) from None
    if not found or data.keys().isdisjoint(_MESSAGE_FIELDS):
        return [] if data.get("type") == "reasoning" else None
    # A function gets these back on the next turn, and is promised OpenAI's format.
    return [each | {"tool_calls": [*_openai_calls(each)]} if each.get("tool_calls") else each for each in found]


def _openai_calls(message: Message) -> Iterator[dict[str, Any]]:
    for call_id, tool, args in requested_calls(message):
        function = {"name": tool, "arguments": msgspec.json.encode(args).decode()}
        yield {"id": call_id, "type": "function", "function": function}


def _data_text(value: Any) -> str:
    """Text, or data as JSON. An object's repr is never an answer."""

    def known(part: Any) -> Any:
        if hasattr(part, "model_fields_set") and not isinstance(part, type | Runnable):
            return part.model_dump(mode="json")
        if isinstance(part, str | Mapping):
            return str(part) if isinstance(part, str) else dict(part)
        if hasattr(part, "tolist"):  # NumPy's numbers and arrays
            return part.tolist()
        raise EvaluatorError(sentences([t("The agent returned a {kind}.", kind=type(part).__name__), _advice(part)]))

    return whole_text(value if isinstance(value, str | bytes) else msgspec.to_builtins(value, enc_hook=known))


def _describe_item(output: Any, item: Any) -> str:
    outer, inner = type(output).__name__, type(item).__name__
    if isinstance(item, Mapping):
        return t(
            "The agent returned a {outer} with a {inner} that is no message (its keys: {keys}) in it.",
            outer=outer,
            inner=inner,
            keys=joined(map(str, item)),
        )
    return t("The agent returned a {outer} with a {inner} in it.", outer=outer, inner=inner)


def _advice(value: Any) -> str:
    if inspect.isgenerator(value) or inspect.isasyncgen(value):
        return t("Join its pieces, and return the whole answer.")
    if isinstance(value, Runnable) or hasattr(value, "add_node") or hasattr(value, "__aenter__"):
        return t(
            "To name a function that builds the agent, add brackets, as in agent.py:build(), or use Factory(build)."
        )
    return t(_RETURN)
