"""Codex's newer models call tools from a script, and its sub-agents' logs start with a copy of their parent's."""

from evaluator_agent.trajectory.readers.codex import CodexRollout


def rollout(*lines, **header):
    lines = [("session_meta", {"id": "s"} | header), *lines]
    return CodexRollout.read({"ordinal": n, "type": kind, "payload": line} for n, (kind, line) in enumerate(lines))


def command(call_id, text, status):
    item = {"type": "CommandExecution", "id": call_id, "command": ["bash", "-c", text], "status": status}
    return "event_msg", {"type": "item_completed", "item": item | {"aggregated_output": "out"}}


def says(text):
    return "response_item", {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}


def test_a_scripts_calls_are_steps_inside_it_and_a_direct_call_is_not_repeated():
    calls = rollout(
        ("response_item", {"type": "custom_tool_call", "call_id": "a", "name": "exec", "input": "..."}),
        command("exec-1", "ls nope", "failed"),
        ("response_item", {"type": "custom_tool_call_output", "call_id": "a", "output": "Script completed"}),
        ("response_item", {"type": "function_call", "call_id": "b", "name": "exec_command", "arguments": "{}"}),
        command("b", "ls", "completed"),
        ("response_item", {"type": "function_call_output", "call_id": "b", "output": "out"}),
    ).calls
    assert [(each.tool, each.status, each.request.parent) for each in calls] == [
        ("exec", "ok", None),
        ("exec_command", "error", 0),
        ("exec_command", "ok", None),
    ]
    assert calls[1].args == {"cmd": "ls nope"}


def test_a_sub_agent_has_only_its_own_steps():
    events = rollout(says("The parent's."), says("Its own."), subagent_history_start_ordinal=2).events
    assert [event.content for event in events] == ["Its own."]
