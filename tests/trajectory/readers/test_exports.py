import json
from pathlib import Path

import pytest
from langchain.agents import create_agent
from langchain_core.language_models.fake_chat_models import FakeMessagesListChatModel
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langchain_core.tracers.run_collector import RunCollectorCallbackHandler

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent.trajectory.readers import read_transcripts
from evaluator_agent.trajectory.text import as_json

REFUND = [
    ("user_input", "Refund 7"),
    ("tool_call", 'refund({"order":"7"})'),
    ("tool_result", "R-1"),
    ("model_output", "Refunded."),
]
ARGS = '{"order": "7"}'
USER = {"role": "user", "content": "Refund 7"}
ASK = {"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": "refund", "arguments": ARGS}}]}
RESULT = {"role": "tool", "tool_call_id": "c", "content": "R-1"}
REPLY = {"role": "assistant", "content": "Refunded."}
USAGE = {"gen_ai.request.model": "m", "gen_ai.usage.input_tokens": 10, "gen_ai.usage.output_tokens": 5}


def read_all(*records, indent=None):
    text = "\n".join(json.dumps(record, indent=indent, default=str) for record in records)
    Path("export").write_text(text, encoding="utf-8")
    return list(read_transcripts("export", pytest.fail))


def read(*records, **options):
    [transcript] = read_all(*records, **options)
    return transcript.trajectory


def steps_of(trajectory):
    return [(event.event_type, event.content) for event in trajectory.events]


def typed(attributes):
    def value(item):
        if isinstance(item, int):
            return {"intValue": str(item)}
        return {"stringValue": item if isinstance(item, str) else json.dumps(item)}

    return [{"key": key, "value": value(item)} for key, item in attributes.items()]


def span(number, attributes, parent=0, trace="t", events=(), **fields):
    start = (1_700_000_000 + number) * 10**9
    return {
        "traceId": trace,
        "spanId": f"s{number}",
        "parentSpanId": f"s{parent}",
        "attributes": typed(attributes),
        "startTimeUnixNano": str(start),
        "endTimeUnixNano": str(start + 10**9),
        **fields,
        "events": [{"name": name, "attributes": typed(body)} for name, body in events],
    }


def otlp(*spans):
    return {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}


def chat(number, prompt, reply, **fields):
    messages = {"gen_ai.input.messages": prompt, "gen_ai.output.messages": [reply]}
    return span(number, {"gen_ai.operation.name": "chat", **messages, **USAGE}, **fields)


def run_tool(number, result="R-1", name="refund", **fields):
    attributes = {"gen_ai.tool.name": name, "gen_ai.tool.call.arguments": ARGS, "gen_ai.tool.call.result": result}
    return span(number, {"gen_ai.operation.name": "execute_tool", **attributes}, **fields)


def current_convention():
    user = {"role": "user", "parts": [{"type": "text", "content": "Refund 7"}]}
    call = {"type": "tool_call", "id": "c", "name": "refund", "arguments": {"order": "7"}}
    ask = {"role": "assistant", "parts": [{"type": "reasoning", "content": "Hm."}, call]}
    result = {"role": "tool", "parts": [{"type": "tool_call_response", "id": "c", "response": "R-1"}]}
    reply = {"role": "assistant", "parts": [{"type": "text", "content": "Refunded."}]}
    return chat(1, [user], ask), chat(3, [user, ask, result], reply)


def span_events():
    user = ("gen_ai.user.message", {"content": "Refund 7"})
    history = [user, ("gen_ai.assistant.message", ASK), ("gen_ai.tool.message", {"id": "c", "content": "R-1"})]
    return (
        span(1, USAGE, events=[user, ("gen_ai.choice", {"message": ASK})]),
        span(3, USAGE, events=[*history, ("gen_ai.choice", {"message": "Refunded."})]),
    )


def indexed(prompt="gen_ai.prompt.{}.", completion="gen_ai.completion.0.", call="tool_calls.0."):
    def under(prefix, fields):
        return {prefix + key: value for key, value in fields.items()}

    ask = {"role": "assistant"} | under(call, {"id": "c", "name": "refund", "arguments": ARGS})
    first = under(prompt.format(0), USER) | USAGE
    history = under(prompt.format(1), ask) | under(prompt.format(2), RESULT)
    return span(1, first | under(completion, ask)), span(3, first | history | under(completion, REPLY))


def openinference():
    return indexed("llm.input_messages.{}.message.", "llm.output_messages.0.message.", "tool_calls.0.tool_call.")


@pytest.mark.parametrize("convention", [current_convention, span_events, indexed, openinference])
@pytest.mark.parametrize("tool_spans", [[], [run_tool(2)]], ids=["prompts only", "with a tool span"])
def test_each_convention_gives_the_call_once(convention, tool_spans):
    root = span(0, {"gen_ai.operation.name": "invoke_agent", "gen_ai.usage.input_tokens": 20}, parent="")
    trajectory = read(otlp(root, *tool_spans, *reversed(convention())))
    assert steps_of(trajectory) == REFUND
    assert (trajectory.calls[0].status, trajectory.tokens, trajectory.seconds) == ("ok", 30, 4)
    assert trajectory.events[-1].timestamp == 1_700_000_004


def test_traces_spread_over_lines_are_kept_apart_and_other_traffic_is_skipped():
    health_check = span(1, {"http.method": "GET"}, trace="h")
    found = read_all(
        otlp(chat(1, [USER], ASK, trace="a"), health_check),
        otlp(chat(1, [USER], REPLY, trace="b")),
        otlp(chat(3, [USER, ASK, RESULT], REPLY, trace="a")),
    )
    assert {each.id: len(each.trajectory.events) for each in found} == {"a": 4, "b": 2}
    with pytest.raises(EvaluatorError, match="no model or tool"):
        read(otlp(health_check))


def test_the_sdks_console_dump_is_read():
    def dumped(number, prompt, reply):
        attributes = {"gen_ai.input.messages": json.dumps(prompt), "gen_ai.output.messages": json.dumps([reply])}
        context = {"trace_id": "0xab", "span_id": f"0x0{number}"}
        return {"context": context, "start_time": f"2025-01-01T00:00:0{number}Z", "attributes": attributes | USAGE}

    assert steps_of(read(dumped(1, [USER], ASK), dumped(2, [USER, ASK, RESULT], REPLY), indent=4)) == REFUND


def test_jaegers_download_is_read():
    def tagged(number, prompt, reply):
        attributes = {"gen_ai.input.messages": json.dumps(prompt), "gen_ai.output.messages": json.dumps([reply])}
        tags = [{"key": key, "value": value} for key, value in (attributes | USAGE).items()]
        return {"traceID": "t", "spanID": str(number), "startTime": (1_700_000_000 + number) * 10**6, "tags": tags}

    spans = [tagged(2, [USER, ASK, RESULT], REPLY), tagged(1, [USER], ASK)]
    trajectory = read({"data": [{"traceID": "t", "spans": spans}]})
    assert (steps_of(trajectory), trajectory.seconds) == (REFUND, 1)


def test_a_frameworks_printed_objects_are_not_messages():
    printed = {"input.value": "StartEvent(text='Refund 7')", "output.value": "StopEvent(result='Refunded.')"}
    assert steps_of(read(otlp(span(0, printed, parent=""), chat(1, [USER], REPLY)))) == [REFUND[0], REFUND[-1]]


def test_a_model_call_that_two_layers_recorded_counts_once():
    trajectory = read(otlp(chat(1, [USER], REPLY), span(2, USAGE, parent=1)))
    assert (len(trajectory.events), trajectory.tokens) == (2, 15)


def test_a_failed_call_and_its_retry_are_two_calls():
    failed = run_tool(2, status={"code": 2, "message": "busy"})
    trajectory = read(otlp(chat(1, [USER], ASK), failed, run_tool(3), chat(4, [USER, ASK, RESULT], REPLY)))
    assert [(call.status, call.result.content) for call in trajectory.calls] == [("error", "busy"), ("ok", "R-1")]
    assert trajectory.ending == "completed"


def test_a_sub_agents_work_is_nested_in_its_call():
    order, report = {"role": "user", "content": "Check 7"}, {"role": "assistant", "content": "Fine."}
    inner = run_tool(3, "ok", name="check", parent=2), chat(4, [order], report, parent=2)
    trajectory = read(otlp(chat(1, [USER], ASK), run_tool(2), *inner, chat(5, [USER, ASK, RESULT], REPLY)))
    assert [(call.tool, call.request.parent) for call in trajectory.calls] == [("refund", None), ("check", 1)]
    assert [reply.content for reply in trajectory.replies] == ["Refunded."]
    assert (trajectory.events[-1].turn, trajectory.tokens) == (1, 45)


def test_earlier_turns_come_from_the_prompt_and_later_ones_are_added():
    history, again = [USER, ASK, RESULT, REPLY], {"role": "user", "content": "Sure?"}
    yes = {"role": "assistant", "content": "Yes."}
    trajectory = read(otlp(chat(1, [*history, again], yes), chat(2, [*history, again, yes, again], yes)))
    assert steps_of(trajectory) == REFUND + [("user_input", "Sure?"), ("model_output", "Yes.")] * 2


def test_an_error_of_the_whole_trace_is_a_crash():
    root = span(0, {}, parent="", status={"code": "STATUS_CODE_ERROR", "message": "out of memory"})
    trajectory = read(otlp(root, chat(1, [USER], ASK)))
    assert (trajectory.ending, trajectory.events[-1].content) == ("crashed", "out of memory")


def langsmith_runs():
    """The run tree that LangChain's own tracer makes of a real agent."""

    class Model(FakeMessagesListChatModel):
        def bind_tools(self, tools, **options):
            return self

    @tool
    def refund(order: str) -> str:
        """Refund an order."""
        return "R-1"

    usage = {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15}
    ask = AIMessage("", tool_calls=[{"id": "c", "name": "refund", "args": {"order": "7"}}], usage_metadata=usage)
    collector = RunCollectorCallbackHandler()
    agent = create_agent(Model(responses=[ask, AIMessage("Refunded.", usage_metadata=usage)]), [refund])
    agent.invoke({"messages": [USER]}, {"callbacks": [collector]})

    def exported(run, parent=None):
        plain = ("id", "name", "run_type", "start_time", "end_time", "trace_id")
        content = {key: as_json(getattr(run, key)) for key in ("inputs", "outputs", "extra")}
        family = {"parent_run_id": parent, "child_runs": [exported(child, run.id) for child in run.child_runs]}
        return {key: getattr(run, key) for key in plain} | content | family

    return exported(collector.traced_runs[0])


def flat(run, *dropped):
    own = {key: value for key, value in run.items() if key not in ("child_runs", *dropped)}
    return [*(each for child in run["child_runs"] for each in flat(child, *dropped)), own]


@pytest.mark.parametrize("layout", [lambda root: [root], flat, lambda root: [{"runs": flat(root, "trace_id")}]])
def test_langsmith_runs_nested_or_flat(layout):
    trajectory = read(*layout(langsmith_runs()))
    assert (steps_of(trajectory), trajectory.tokens) == (REFUND, 30)


def observation(number, kind, given, made, **fields):
    times = {"startTime": f"2025-01-01T00:00:0{number}.000Z"}
    return {"id": f"o{number}", "traceId": "t", "type": kind, "input": given, "output": made, **times, **fields}


@pytest.mark.parametrize("tool_type", ["TOOL", "SPAN"])
def test_a_langfuse_trace(tool_type):
    listed = {"role": "tool", "content": {"type": "function", "function": {"name": "refund", "description": "Pays."}}}
    usage = {"usageDetails": {"input": 6, "input_cache_read": 4, "output": 5, "total": 15}}
    observations = [
        observation(1, "GENERATION", json.dumps([USER, listed]), {"choices": [{"message": ASK}]}, **usage),
        observation(2, tool_type, ARGS, "R-1", name="refund"),
        observation(3, "GENERATION", [USER, ASK, RESULT, listed], "Refunded.", **usage),
    ]
    trace = {"id": "t", "input": '"Refund 7"', "output": '"Refunded."'}
    for layout in ({"trace": trace, "observations": observations}, {"data": observations}):
        trajectory = read(layout)
        assert (steps_of(trajectory), trajectory.tokens, trajectory.tools) == (REFUND, 30, {"refund": "Pays."})


def test_parallel_calls_filed_as_tool_messages_count_once_each():
    asks = [{"role": "tool", "content": [{"type": "function", "id": n, "function": {"name": n}}]} for n in "ab"]
    results = [{"role": "tool", "content": n.upper()} for n in "ab"]
    trajectory = read(
        observation(1, "GENERATION", [USER], asks),
        *(observation(2 + place, "TOOL", {}, n.upper(), name=n) for place, n in enumerate("ba")),
        observation(4, "GENERATION", [USER, asks[0], results[0], asks[1], results[1]], [REPLY]),
    )
    assert [(call.tool, call.result.content) for call in trajectory.calls] == [("a", "A"), ("b", "B")]
    assert len(trajectory.events) == 6


def test_retrieved_text_in_a_prompt_is_evidence_but_not_the_users_words():
    generation = observation(1, "GENERATION", [{"role": "user", "content": "Fee: $5. Question: Fee?"}], "It is $5.")
    trajectory = read({"id": "t", "input": {"question": "Fee?"}, "observations": [generation]})
    assert steps_of(trajectory) == [("user_input", "Fee?"), ("model_output", "It is $5.")]
    assert "Fee: $5" in trajectory.system_prompt


def atif_step(calls, results):
    listed = [{"tool_call_id": name, "function_name": name, "arguments": {"order": "7"}} for name in calls]
    metrics = {"prompt_tokens": 10, "cached_tokens": 4, "completion_tokens": 5}
    return {"source": "agent", "tool_calls": listed, "observation": {"results": results}, "metrics": metrics}


def atif(*steps, **fields):
    return {"schema_version": "ATIF-v1.7", "session_id": "s", "agent": {"model_name": "m"}, "steps": steps, **fields}


def test_an_atif_trajectory():
    user = {"source": "user", "message": [{"type": "text", "text": "Refund 7"}]}
    call = atif_step(["refund"], [{"source_call_id": "refund", "content": "R-1"}])
    totals = {"total_prompt_tokens": 10, "total_completion_tokens": 5}
    trajectory = read(atif(user, call, {"source": "agent", "message": "Refunded."}, final_metrics=totals))
    assert (steps_of(trajectory), trajectory.tokens) == (REFUND, 15)


def test_an_atif_observation_that_names_no_call_answers_all_of_them():
    trajectory = read(atif(atif_step(["cd", "ls"], [{"content": "a.txt"}])))
    assert [call.result.content for call in trajectory.calls] == ["a.txt", "a.txt"]


def test_an_embedded_atif_sub_agent_is_nested():
    helper = atif({"source": "user", "message": "Check"}, atif_step(["check"], [{"content": "ok"}]), trajectory_id="h")
    result = {"source_call_id": "delegate", "content": "done", "subagent_trajectory_ref": [{"trajectory_id": "h"}]}
    trajectory = read(atif(atif_step(["delegate"], [result]), subagent_trajectories=[helper]))
    assert [(call.tool, call.request.parent) for call in trajectory.calls] == [("delegate", None), ("check", 0)]
    assert trajectory.tokens == 30
