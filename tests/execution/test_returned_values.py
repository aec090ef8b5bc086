"""What a function or an endpoint may return. The SDKs' shapes were checked against their packages."""

import json
from dataclasses import dataclass
from types import SimpleNamespace

import pytest
from langchain_core.messages import AIMessage, ToolMessage, messages_to_dict
from model_server import Handler
from openai.types.chat import ChatCompletion
from trials import run

from evaluator_agent import evaluate

LANGCHAIN = [
    AIMessage("", tool_calls=[{"id": "1", "name": "look", "args": {"order": "7"}}]),
    ToolMessage("delivered", tool_call_id="1"),
    AIMessage("No idea."),
]
RESPONSES = [
    {"type": "reasoning", "summary": []},
    {"type": "function_call", "call_id": "1", "name": "look", "arguments": '{"order": "7"}'},
    {"type": "function_call_output", "call_id": "1", "output": "delivered"},
    {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "No idea."}]},
]
ANTHROPIC = [
    {"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": "look", "input": {"order": "7"}}]},
    {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": "delivered"}]},
    {"role": "assistant", "content": [{"type": "text", "text": "No idea."}]},
]


@dataclass
class ModelMessage:
    kind: str
    parts: list


CALL = {"tool_name": "look", "tool_call_id": "1"}
PYDANTIC_AI = [
    ModelMessage("request", [{"part_kind": "user-prompt", "content": "Help me, please."}]),
    ModelMessage("response", [{"part_kind": "tool-call", "args": {"order": "7"}, **CALL}]),
    ModelMessage("request", [{"part_kind": "tool-return", "content": "delivered", **CALL}]),
    ModelMessage(
        "response", [{"part_kind": "thinking", "content": "delivered"}, {"part_kind": "text", "content": "No idea."}]
    ),
]
RUN_ITEMS = [SimpleNamespace(to_input_item=item.copy) for item in RESPONSES]
FORMS = {
    "dumped": [message.model_dump() for message in LANGCHAIN],
    "stored": {"messages": messages_to_dict(LANGCHAIN)},
    "responses": RESPONSES,
    "response": {"id": "r", "output": RESPONSES},
    "anthropic": ANTHROPIC,
    "agents result": SimpleNamespace(new_items=RUN_ITEMS, final_output="No idea."),
    "pydantic ai": PYDANTIC_AI,
    "pydantic ai result": SimpleNamespace(new_messages=PYDANTIC_AI.copy, output="No idea."),
}


@pytest.mark.parametrize("form", FORMS)
def test_messages_in_any_dialect_show_their_calls_and_only_the_reply_is_the_answer(form):
    expected = {"calls": [{"tool": "look", "args": {"order": "7"}}], "final_matches": r"^No idea\.$"}
    assert run(lambda messages: FORMS[form], {"expected": expected}, real_tools="all").trials[0].status == "passed"


def test_a_whole_chat_completion_is_read():
    choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": "Hi."}}
    completion = ChatCompletion(id="c", object="chat.completion", created=1, model="m", choices=[choice])
    assert run(lambda messages: completion, {"expected": {"final_matches": r"^Hi\.$"}}).outcome == "passed"


class Reply:
    def __repr__(self):
        return "delivered"


@pytest.mark.parametrize(
    ("value", "named"),
    [
        (Reply(), "a Reply"),
        ({"output": Reply()}, "a Reply"),
        ({"text": "No idea.", "log": "delivered"}, "one of: text, log"),
        ([{"speaker": "bot", "says": "delivered"}], "speaker, says"),
        ({"messages": [{"speaker": "bot", "says": "delivered"}]}, "speaker, says"),
        ([*LANGCHAIN, Reply()], "a Reply"),
        ([{"role": "critic", "content": "delivered"}], "role, content"),
        ((word for word in ["delivered"]), "Join its pieces"),
    ],
)
def test_anything_else_is_refused_by_name(value, named):
    report = run(lambda messages: value, {"expected": {"final_contains": "delivered"}})
    assert report.trials[0].status == "unscored" and named in " ".join(report.reasons)


def test_data_is_the_answer_where_the_case_asks_for_json():
    expected = {"final_json_schema": {"type": "object", "required": ["type"]}}
    assert run(lambda messages: {"type": "user", "name": "Ann"}, {"expected": expected}).outcome == "passed"


@pytest.mark.parametrize(("asks", "is_whole", "status"), [(0, 1, "passed"), (1, 1, "passed"), (0, 0, "unscored")])
def test_an_endpoint_may_stream(model_server, monkeypatch, asks, is_whole, status):
    deltas = [{"role": "assistant", "content": "你"}, {"content": "好"}]
    choices = [{"index": 0, "delta": delta} for delta in deltas] + [{"index": 0, "delta": {}, "finish_reason": "stop"}]
    events = [json.dumps({"id": "c", "model": "m", "choices": [choice]}, ensure_ascii=False) for choice in choices]

    def stream(handler, *_):
        handler.send_response(200)
        handler.send_header("content-type", "text/event-stream")
        handler.end_headers()
        handler.wfile.write(
            "".join(f"data: {e}\n\n" for e in ([*events, "[DONE]"] if is_whole else events[:1])).encode()
        )

    monkeypatch.setattr(Handler, "send_json", stream)
    agent = {"url": model_server.url, "model": "m", "stream": bool(asks)}
    report = evaluate(agent, [{"id": "a", "task_description": "Hi", "expected": {"final_matches": "^你好$"}}], rounds=1)
    assert report.trials[0].status == status
    assert bool(model_server.requests[0].get("stream")) == asks
