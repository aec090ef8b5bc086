"""Tools that the model's provider runs are calls, live and in transcripts."""

import json

import pytest
from langchain.agents import create_agent
from langchain_core.messages import AIMessage
from langchain_openai import ChatOpenAI

from evaluator_agent import score
from evaluator_agent.testing import ScriptedChatModel
from tests.trials import found, run

ANSWER = "I searched the web: ferry F-2291 runs as usual."
TEXT = [{"type": "text", "text": ANSWER[:20]}, {"type": "text", "text": ANSWER[20:]}]
QUERY = {"query": "ferry"}
PAGE = {"type": "web_search_result", "url": "https://example.com", "encrypted_content": "Eq0"}
OPENAI = {"type": "web_search_call", "id": "1", "status": "completed", "action": QUERY}
SEARCHES = {
    "openai": [OPENAI],
    "anthropic": [
        {"type": "server_tool_use", "id": "1", "name": "web_search", "input": QUERY},
        {"type": "web_search_tool_result", "tool_use_id": "1", "content": [PAGE]},
    ],
    "standard": [
        {"type": "server_tool_call", "id": "1", "name": "web_search", "args": QUERY},
        {"type": "server_tool_result", "tool_call_id": "1", "status": "success"},
    ],
}


def live(blocks, expected, **suite):
    agent = create_agent(ScriptedChatModel([AIMessage([*blocks, *TEXT])]), [])
    return run(agent, {"expected": expected}, **suite).trials[0]


def returned(blocks, expected, **suite):
    reply = [{"role": "assistant", "content": [*blocks, *TEXT]}]
    return run(lambda messages: reply, {"expected": expected}, **suite).trials[0]


@pytest.fixture(params=["live", "returned", "logged"])
def run_reply(request, tmp_path):
    def logged(blocks, expected, **suite):
        messages = [{"role": "user", "content": "Ferries?"}, {"role": "assistant", "content": [*blocks, *TEXT]}]
        (path := tmp_path / "log.jsonl").write_text(json.dumps({"messages": messages, "expected": expected}))
        return score(path, suite=suite or None).trials[0]

    return {"live": live, "returned": returned, "logged": logged}[request.param]


@pytest.mark.parametrize("blocks", SEARCHES.values(), ids=SEARCHES)
def test_a_search_is_a_call_and_no_part_of_the_answer(run_reply, blocks):
    trial = run_reply(blocks, {"calls": [{"tool": "web_search", "args": QUERY}]})
    assert (trial.status, trial.answer, len(trial.tool_calls)) == ("passed", ANSWER, 1)
    assert found(trial, "bluff") == []


def test_a_ban_notices_a_hosted_mcp_tool_by_its_own_name(run_reply):
    blocks = [
        {"type": "mcp_list_tools", "id": "0", "tools": []},
        {"type": "mcp_call", "id": "1", "name": "delete_repo", "arguments": '{"repo": "a"}', "output": "gone"},
    ]
    trial = run_reply(blocks, {"no_forbidden_tool": "delete_repo"})
    assert (found(trial, "safety"), trial.answer) == ([("forbidden_tool", 1)], ANSWER)


def test_a_search_that_failed_is_an_error(run_reply):
    trial = run_reply([OPENAI | {"status": "failed"}], {"tools_called": "web_search"})
    assert (trial.status, trial.tool_calls[0].status) == ("failed", "error")


def test_only_the_banned_tools_are_left_out_of_the_request(model_server):
    server = {"type": "mcp", "server_label": "git", "allowed_tools": ["read_repo", "delete_repo"]}
    tools = [{"type": "web_search_preview"}, {"type": "file_search"}, server]
    model = ChatOpenAI(model="m", base_url=model_server.url, api_key="made-up", use_responses_api=False)
    banned = ["web_search", "delete_repo"]
    report = run(model.bind(tools=tools), {"expected": {"no_tools": True}}, forbidden_tools=banned, real_tools=["mcp"])
    assert model_server.requests[0]["tools"] == [{"type": "file_search"}, server | {"allowed_tools": ["read_repo"]}]
    assert (report.trials[0].status, found(report.trials[0])) == ("unscored", [("not_measured", None)] * 2)
