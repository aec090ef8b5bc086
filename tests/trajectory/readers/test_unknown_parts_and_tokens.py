import json

import pytest

ASKED = {"role": "user", "content": "Hi"}
ODD_REPLY = {"role": "assistant", "content": [{"type": "hologram", "beam": 1}, {"type": "text", "text": "Hello"}]}
REPLY = {"role": "assistant", "content": "Hello"}
CLAUDE_ASKED = {"type": "user", "uuid": "u", "message": ASKED}
HANDS_ASKED = {"kind": "MessageEvent", "id": "1", "source": "user", "llm_message": ASKED}


def run(prompt, outputs, number=1, **more):
    ids = {"id": f"r{number}", "trace_id": "t", "start_time": 1700000000 + number}
    return {"run_type": "llm", "inputs": {"messages": prompt}, "outputs": outputs} | ids | more


def span(attributes):
    said = {"gen_ai.input.messages": json.dumps([ASKED]), "gen_ai.output.messages": json.dumps([REPLY])}
    return {"traceId": "t", "spanId": "s", "attributes": {"gen_ai.operation.name": "chat"} | said | attributes}


@pytest.mark.parametrize(
    "records",
    [
        [run([ASKED], {"messages": [ODD_REPLY]}), run([ASKED, ODD_REPLY, ASKED], {"messages": [REPLY]}, 2)],
        [run([ASKED], {"output": [{"type": "hologram"}, {"type": "reasoning"}, REPLY]})],
        [{"task_id": 1, "traj": [ASKED, ODD_REPLY]}],
        [{"task_id": 1, "termination_reason": "user_stop", "messages": [ASKED, ODD_REPLY]}],
        [{"agent": {}, "steps": [{"source": "agent", "message": ODD_REPLY["content"]}]}],
        [{"messages": [ASKED, {"kind": "response", "parts": [{"part_kind": "hologram", "content": "Beam"}]}]}],
        [CLAUDE_ASKED, {"type": "hologram"}, {"type": "progress"}],
        [{"type": "hologram"}, CLAUDE_ASKED, CLAUDE_ASKED],
        [HANDS_ASKED, {"kind": "hologram", "id": "2"}, {"kind": "TokenEvent", "id": "3"}],
        [{"type": "response_item", "payload": ASKED}, {"type": "hologram", "payload": {}}],
    ],
)
def test_what_is_not_understood_is_named_once(read_log, notes, records):
    [transcript] = read_log(*records)
    assert not any("beam" in event.content.lower() for event in transcript.trajectory.events)
    assert notes == ["log: parts of these unknown kinds were left out: hologram (1)"]


ANTHROPIC = {"input_tokens": 30, "cache_read_input_tokens": 60, "cache_creation_input_tokens": 10, "output_tokens": 5}
OPENAI = {"prompt_tokens": 100, "completion_tokens": 5, "prompt_tokens_details": {"cached_tokens": 60}}
LANGCHAIN = {"input_tokens": 100, "output_tokens": 5, "input_token_details": {"cache_read": 60}}
OTEL = {"gen_ai.usage.input_tokens": 100, "gen_ai.usage.output_tokens": 5}
LANGFUSE = {"input": 40, "input_cache_read": 60, "output": 5, "total": 105}
OPENCODE = {"input": 30, "output": 5, "cache": {"read": 60, "write": 10}}
CODEX = {"input_tokens": 100, "cached_input_tokens": 60, "output_tokens": 5}


@pytest.mark.parametrize(
    "records",
    [
        [CLAUDE_ASKED, {"type": "assistant", "message": REPLY | {"usage": ANTHROPIC}}],
        [{"request": {"messages": [ASKED]}, "response": REPLY | {"usage": ANTHROPIC}}],
        [{"request": {"messages": [ASKED]}, "response": {"choices": [{"message": REPLY}], "usage": OPENAI}}],
        [run([ASKED], {"messages": [REPLY], "usage_metadata": LANGCHAIN}, prompt_tokens=100, completion_tokens=5)],
        [span(OTEL | {"gen_ai.usage.cache_read.input_tokens": 60})],
        [span(OTEL | {"gen_ai.usage.cache_read_input_tokens": 60, "gen_ai.usage.cache_creation_input_tokens": 10})],
        [{"id": "g", "type": "GENERATION", "traceId": "t", "startTime": 1, "output": REPLY, "usageDetails": LANGFUSE}],
        [{"info": {"role": "assistant", "tokens": OPENCODE}, "parts": [{"type": "text", "text": "Hello"}]}],
        [
            {"type": "item.completed", "item": {"type": "agent_message", "text": "Hello"}},
            {"type": "turn.completed", "usage": CODEX},
        ],
        [{"id": "1", "type": "gemini", "content": "Hello", "tokens": {"input": 100, "cached": 60, "output": 5}}],
    ],
)
def test_cached_tokens_are_a_part_of_the_input(read_log, records):
    [transcript] = read_log(*records)
    [use] = transcript.trajectory.models
    assert (use.input_tokens, use.cached_tokens, use.output_tokens) == (100, 60, 5)
