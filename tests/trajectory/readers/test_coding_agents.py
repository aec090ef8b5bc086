import json
from pathlib import Path

import pytest

from evaluator_agent import score
from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent.production.mining import mine_cases
from evaluator_agent.production.shadow.turns import read_turns
from evaluator_agent.trajectory.readers.claude_code import ClaudeCodeLog
from evaluator_agent.trajectory.readers.codex import CodexExec

ARGS = {"parcel": "4471"}
CALL = 'track({"parcel":"4471"})'
TRACKED = ["> Where is it?", CALL, "at the depot", "At the depot."]


def text(words, kind="text"):
    return {"type": kind, "text": words}


def use(call_id="t1", name="track", args=ARGS):
    return {"type": "tool_use", "id": call_id, "name": name, "input": args}


def result(content="at the depot", call_id="t1", **fields):
    return {"type": "tool_result", "tool_use_id": call_id, "content": content, **fields}


def user(content, **fields):
    return {"type": "user", "sessionId": "s", "message": {"role": "user", "content": content}, **fields}


def reply(block, reply_id="m1", written=5, **fields):
    usage = {"input_tokens": 1, "cache_read_input_tokens": 9, "output_tokens": written}
    message = {"role": "assistant", "id": reply_id, "model": "m", "content": [block], "usage": usage}
    return {"type": "assistant", "sessionId": "s", "message": message, **fields}


CLAUDE = [user("Where is it?"), reply(use()), user([result()]), reply(text("At the depot."), "m2")]


def test_claude_code_lines_make_one_conversation(steps):
    assert steps({"type": "of-next-year"}, {"type": "summary", "leafUuid": "u"}, *CLAUDE, {"type": "x"}) == TRACKED


def test_the_blocks_of_a_claude_reply_are_one_batch_whose_tokens_count_once(read_log):
    thought = {"type": "thinking", "thinking": "Hm"}
    lines = [reply(thought, written=1), reply(text("One moment.")), reply(use("a")), reply(use("b"), written=20)]
    [found] = read_log(CLAUDE[0], *lines, user([result("no", "b", is_error=True)]), user([result("yes", "a")]))
    trajectory = found.trajectory
    assert [(c.result.content, c.status, c.request.batch) for c in trajectory.calls] == [
        ("yes", "ok", 2),
        ("no", "error", 2),
    ]
    assert (found.id, trajectory.tokens, trajectory.answer) == ("s", 30, "One moment.")


def test_what_claude_code_writes_in_the_users_name_is_not_the_users(steps, read_log):
    lines = [
        user("Caveat: local commands follow.", isMeta=True),
        user("<command-name>/clear</command-name><command-args></command-args>"),
        user("<local-command-stdout></local-command-stdout>"),
        user([text("<ide_opened_file>a.py</ide_opened_file>"), text("What is a <system-reminder>?")]),
        reply(text("A note.")),
        user("<command-message>x</command-message><command-name>/review</command-name><command-args>7</command-args>"),
        user("Review the change.", isMeta=True),
        reply(text("Fine."), "m2"),
        user([text("[Request interrupted by user]")]),
    ]
    said = ["> What is a <system-reminder>?", "A note.", "> /review 7", "Fine.", "# [Request interrupted by user]"]
    assert steps(*lines) == said
    assert "Review the change." in read_log(*lines)[0].trajectory.system_prompt


def test_an_api_error_is_no_reply_and_ends_only_a_session_that_stops_there(read_log):
    failed = reply(text("API Error: 529"), "e", isApiErrorMessage=True)
    [stopped], [retried] = read_log(CLAUDE[0], failed), read_log(CLAUDE[0], failed, *CLAUDE[1:])
    assert (stopped.trajectory.answer, stopped.trajectory.ending, retried.trajectory.ending) == (
        "",
        "crashed",
        "completed",
    )


def test_a_resumed_claude_session_counts_its_copied_lines_once(steps):
    lines = [line | {"uuid": f"u{n}", "parentUuid": f"u{n - 1}"} for n, line in enumerate(CLAUDE)]
    assert steps(*lines[:2], *lines[:2], *(line | {"sessionId": "new"} for line in lines[2:])) == TRACKED


def test_interleaved_sessions_stay_apart(read_log):
    lines = [line | {"sessionId": name} for line in CLAUDE for name in "ab"]
    assert [(each.id, len(each.trajectory.events)) for each in read_log(*lines)] == [("a", 4), ("b", 4)]


@pytest.mark.parametrize("mark", [{"parent_tool_use_id": "task"}, {"isSidechain": True}])
def test_a_claude_sub_agent_is_nested_under_its_call(read_log, mark):
    inner = [line | mark | {"uuid": f"u{n}", "parentUuid": f"u{n - 1}"} for n, line in enumerate(CLAUDE)]
    task = reply(use("task", "Task", {"prompt": "Where is it?"}), "m0")
    [found] = read_log(user("Find it"), task, *inner, user([result("found", "task")]), reply(text("Found."), "m3"))
    trajectory = found.trajectory
    assert [(call.tool, call.request.parent) for call in trajectory.calls] == [("Task", None), ("track", 1)]
    assert ([each.content for each in trajectory.replies], trajectory.events[-1].turn) == (["Found."], 1)


def test_a_claude_stream_gives_its_tools_totals_and_ending():
    totals = {"m": {"inputTokens": 3, "cacheReadInputTokens": 4, "outputTokens": 50}}
    ended = {"type": "result", "subtype": "error_max_turns", "is_error": True, "modelUsage": totals}
    events = [{"type": "system", "subtype": "init", "tools": ["track"]}, {"type": "stream_event"}, *CLAUDE[1:3], ended]
    trajectory = ClaudeCodeLog.read(events, "Where is it?")
    assert (trajectory.events[0].content, trajectory.tools) == ("Where is it?", {"track": ""})
    assert (trajectory.tokens, trajectory.ending) == (57, "step_limit")


def test_a_request_that_a_stream_leaves_out_is_no_ground_for_a_bluff_a_case_or_a_replay(read_log):
    lines = [reply(text("<tool_response>shipped yesterday</tool_response>"))]
    read_log(CLAUDE[0], *lines)
    assert score("log").summary.bluffs == 1
    transcripts = read_log(*lines)
    assert score("log").summary.bluffs == 0
    assert list(read_turns(["log"], [], [])) == []
    with pytest.raises(EvaluatorError, match="message from the user"):
        mine_cases(transcripts)


def test_sessions_with_no_conversation_are_passed_over_only_among_other_sessions(read_log):
    Path("empty").touch()
    Path("titles").write_text('{"type": "summary", "leafUuid": "u"}', encoding="utf-8")
    read_log(*CLAUDE)
    report = score(["empty", "log", "titles"])
    assert len(report.trials) == 1 and any("2 files with no conversation" in note for note in report.notes)
    read_log({"messages": [{"role": "user", "content": "Hi"}]})
    with pytest.raises(EvaluatorError, match="empty"):
        score(["log", "empty"])


def codex_items(output="at the depot"):
    context = [text("<environment_context>\n<cwd>/</cwd>\n</environment_context>", "input_text")]
    return [
        {"type": "message", "role": "user", "content": context},
        {"type": "message", "role": "user", "content": [text("Where is it?", "input_text")]},
        {"type": "reasoning", "summary": [text("Hm", "summary_text")]},
        {"type": "function_call", "name": "track", "arguments": json.dumps(ARGS), "call_id": "c"},
        {"type": "function_call_output", "call_id": "c", "output": output},
        {"type": "message", "role": "assistant", "content": [text("At the depot.", "output_text")]},
    ]


def rollout(items):
    return [{"type": "session_meta", "payload": {"id": "s"}}, *({"type": "response_item", "payload": i} for i in items)]


def test_a_codex_rollout_says_everything_once(steps, read_log):
    usage = {"input_tokens": 10, "output_tokens": 2}
    counted = {"type": "token_count", "info": {"total_token_usage": usage, "last_token_usage": usage}}
    notices = [{"type": "agent_message", "message": "At the depot."}, counted, counted]
    lines = [*rollout(codex_items()), *({"type": "event_msg", "payload": notice} for notice in notices)]
    assert (steps(*lines), read_log(*lines)[0].trajectory.tokens) == (TRACKED, 12)


def test_an_early_codex_rollout_has_bare_items(steps):
    header = {"id": "s", "timestamp": "2025-08-01T00:00:00Z", "instructions": None}
    assert steps(header, {"record_type": "state"}, *codex_items([text("at the depot", "input_text")])) == TRACKED


@pytest.mark.parametrize(
    ("output", "failed"),
    [
        ('{"output": "no", "metadata": {"exit_code": 2}}', True),
        ("Exit code: 1\nWall time: 0 seconds\nOutput:\nno", True),
        ("Chunk ID: 5f\nWall time: 0.1 seconds\nProcess exited with code 2\nOutput:\nno", True),
        ("Exit code: 0\nOutput:\nExit code: 1", False),
    ],
)
def test_a_codex_command_fails_by_its_exit_code(steps, output, failed):
    assert steps(*rollout(codex_items(output)))[2].startswith("!") is failed


def test_codex_exec_items_count_once_though_each_run_reuses_their_ids(notes, read_log):
    command = {"id": "item_0", "type": "command_execution", "command": "ls", "aggregated_output": ""}
    mcp = {"id": "item_0", "type": "mcp_tool_call", "tool": "track", "arguments": ARGS, "status": "completed"}
    opening = [{"type": "thread.started", "thread_id": "t"}, {"type": "turn.started"}]
    done = [mcp | {"result": {"content": [text("at the depot")]}}, {"type": "hologram", "text": "?"}]
    events = [
        *opening,
        {"type": "item.started", "item": command},
        {"type": "item.completed", "item": command | {"aggregated_output": "no", "exit_code": 2, "status": "failed"}},
        {"type": "error", "message": "Reconnecting"},
        *opening,
        *({"type": "item.completed", "item": item} for item in (*done, text("Done.", "agent_message"))),
        {"type": "turn.completed", "usage": {"input_tokens": 7, "output_tokens": 1}},
    ]
    [found] = read_log(*events)
    calls = [(call.tool, call.status, call.result.content) for call in found.trajectory.calls]
    assert calls == [("command_execution", "error", "no"), ("track", "ok", "at the depot")]
    assert (found.trajectory.answer, found.trajectory.tokens, found.trajectory.ending) == ("Done.", 8, "completed")
    assert "hologram (1)" in notes[0]
    assert CodexExec.read([*opening, {"type": "turn.failed", "error": {"message": "x"}}], "Go").ending == "crashed"


RESPONSE = {"functionResponse": {"id": "c", "name": "track", "response": {"output": "at the depot"}}}
GEMINI = [
    {"id": "0", "type": "info", "content": "Update available"},
    {"id": "1", "type": "user", "content": [{"text": "Where is it?"}]},
    {
        "id": "2",
        "type": "gemini",
        "content": "",
        "toolCalls": [{"id": "c", "name": "track", "args": ARGS, "result": [RESPONSE]}],
    },
    {"id": "3", "type": "gemini", "content": "At the depot.", "thoughts": [{"subject": "Hm"}]},
]


def test_a_gemini_session_reads_the_same_as_a_document_and_as_lines(steps):
    header = {"sessionId": "s", "projectHash": "h"}
    context = {"$set": {"messages": [{"id": "x", "type": "user", "content": "<session_context>a</session_context>"}]}}
    early, repeated = GEMINI[2] | {"toolCalls": []}, {"id": "r", "type": "user", "content": [RESPONSE]}
    error = {"id": "e", "type": "error", "content": "Quota"}
    assert steps(header | {"messages": [*GEMINI, error]}) == TRACKED
    assert steps(header | {"messages": [*GEMINI[:3], error]})[-1] == "# Quota"
    assert steps(header, context, *GEMINI[:2], early, GEMINI[2], repeated, GEMINI[3]) == TRACKED


def test_a_gemini_stream_joins_the_pieces_of_a_reply(steps):
    events = [
        {"type": "init", "session_id": "s"},
        {"type": "message", "role": "user", "content": "Where is it?"},
        {"type": "tool_use", "tool_name": "track", "tool_id": "c", "parameters": ARGS},
        {"type": "tool_result", "tool_id": "c", "status": "success", "output": "at the depot"},
        *({"type": "message", "role": "assistant", "content": piece, "delta": True} for piece in ("At the", " depot.")),
        {"type": "result", "status": "success"},
    ]
    assert steps(*events) == TRACKED


def opencode_parts(**state):
    tool = {"type": "tool", "tool": "track", "callID": "c", "state": {"input": ARGS, **state}}
    return [{"type": "step-start"}, text("Hm", "reasoning"), tool, text("?", "hologram"), text("At the depot.")]


def test_opencode_is_read_from_an_export_a_list_and_a_stream(steps, notes):
    parts = opencode_parts(status="completed", output="at the depot")
    asked = {"info": {"role": "user"}, "parts": [text("Where is it?"), text("a file") | {"synthetic": True}]}
    messages = [asked, {"info": {"role": "assistant"}, "parts": parts}]
    assert steps({"info": {"id": "s"}, "messages": messages}) == steps(messages) == TRACKED
    assert "hologram (1)" in notes[0]
    events = [{"sessionID": "s", "part": part} for part in opencode_parts(status="error", error="denied")]
    assert steps(*events)[1:] == [CALL, "!denied", "At the depot."]


def test_openhands_events_pair_by_id_and_finish_is_the_reply(steps):
    asked = {"kind": "MessageEvent", "source": "user", "llm_message": {"content": [text("Where is it?")]}}
    action = {"kind": "ActionEvent", "id": "a", "tool_name": "track", "tool_call_id": "c", "action": ARGS}
    seen = {"kind": "ObservationEvent", "id": "o", "action_id": "a", "observation": {"content": [text("at the depot")]}}
    finish = {"kind": "ActionEvent", "id": "f", "tool_name": "finish", "action": {"message": "At the depot."}}
    assert steps([asked, action, seen, finish, seen | {"action_id": "f"}]) == TRACKED
    assert steps({"items": [asked, seen, action, finish]}) == TRACKED
    rejected = {"kind": "UserRejectObservation", "tool_call_id": "c", "rejection_reason": "No"}
    assert steps(asked, action, rejected)[-1] == "!No"


def test_earlier_openhands_histories_are_one_conversation_each(steps, read_log):
    history = [
        {"id": 0, "source": "user", "action": "message", "args": {"content": "Where is it?"}},
        {"id": 1, "source": "environment", "action": "change_agent_state", "args": {}},
        {"id": 2, "source": "agent", "action": "track", "args": ARGS | {"thought": ""}},
        {"id": 3, "source": "agent", "observation": "track", "cause": 2, "content": "at the depot"},
        {"id": 4, "source": "agent", "action": "finish", "args": {"final_thought": "At the depot."}},
    ]
    assert steps(history) == steps({"history": [history[:2], history[2:4], history[4:]]}) == TRACKED
    assert [each.id for each in read_log(*({"instance_id": name, "history": history} for name in "ab"))] == ["a", "b"]


def test_swe_agent_is_read_with_function_calls_and_with_commands_in_its_replies(steps):
    opening = [
        {"role": "user", "content": "A demonstration", "is_demo": True},
        {"role": "user", "content": "Where is it?"},
    ]
    calling = [
        {
            "role": "assistant",
            "content": "",
            "tool_calls": [{"id": "c", "function": {"name": "track", "arguments": ARGS}}],
        },
        {"role": "tool", "tool_call_ids": ["c"], "content": "at the depot"},
        {"role": "assistant", "content": "At the depot."},
    ]
    assert steps({"trajectory": [], "history": [*opening, *calling]}) == TRACKED
    writing = [
        {"role": "assistant", "content": "Look.\n```\nls\n```", "thought": "Look.\n", "action": "ls\n"},
        {"role": "user", "content": "a.py"},
        {"role": "assistant", "content": "```\nsubmit\n```", "thought": "", "action": "submit"},
    ]
    run = {
        "trajectory": [{"observation": "diff"}],
        "history": [*opening, *writing],
        "info": {"exit_status": "exit_cost"},
    }
    acted = ['bash({"command":"ls"})', "a.py", 'bash({"command":"submit"})', "diff"]
    assert steps(run) == ["> Where is it?", "Look.", *acted, "# The run ended with exit_cost."]
