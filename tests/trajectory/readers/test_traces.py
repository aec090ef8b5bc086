import json

import pytest

USER = {"role": "user", "content": "Refund 7"}
RESULT = {"role": "tool", "tool_call_id": "c", "content": "R-7"}
REPLY = {"role": "assistant", "content": "Refunded."}
REFUNDED = ["> Refund 7", 'refund({"order":"7"})', "R-7", "Refunded."]
PAUSE = [{"name": "exception", "attributes": {"exception.type": "langgraph.errors.GraphInterrupt"}}]


def ask(order="7", call_id="c"):
    return {"role": "assistant", "tool_calls": [{"id": call_id, "name": "refund", "args": {"order": order}}]}


def span(number, kind, given, returned=None, trace="a", **fields):
    """A span as MLflow writes it."""
    values = {"mlflow.spanType": kind, "mlflow.spanInputs": given, "mlflow.spanOutputs": returned}
    return {
        "trace_id": trace,
        "span_id": f"s{number}",
        "name": "refund" if kind == "TOOL" else "model",
        "start_time_unix_nano": (1_700_000_000 + number) * 10**9,
        "attributes": {key: json.dumps(value) for key, value in values.items()},
        **fields,
    }


def paused(trace="a", user=USER, start=1):
    asking = span(start, "CHAT_MODEL", [user], ask(), trace)
    return [asking, span(start + 1, "TOOL", {"order": "7"}, trace=trace, events=PAUSE)]


RESUMED = [span(8, "TOOL", {"order": "7"}, "R-7", "b"), span(9, "CHAT_MODEL", [USER, ask(), RESULT], REPLY, "b")]


def test_an_mlflow_trace_is_read_with_its_id_and_tokens(steps, read_log):
    spans = [paused()[0], *RESUMED]
    spans[0]["attributes"]["mlflow.chat.tokenUsage"] = '{"input_tokens": 10, "output_tokens": 2}'
    trace = {"info": {"trace_id": "tr-1"}, "data": {"spans": spans}}
    [found] = read_log(trace)
    assert (steps(trace), found.id, found.trajectory.tokens) == (REFUNDED, "tr-1", 12)


def test_rows_of_mlflow_traces_stay_apart_under_their_own_ids(read_log):
    spans = [span(1, "CHAT_MODEL", [USER], REPLY, trace=None)]
    found = read_log([{"trace_id": name, "spans": spans} for name in ("tr-1", "tr-2")])
    assert [each.id for each in found] == ["tr-1", "tr-2"]


def test_a_function_that_only_builds_a_model_says_nothing(steps):
    assert steps(span(0, "LLM", {}, {"model_name": "m", "temperature": 0}), paused()[0], *RESUMED) == REFUNDED


def test_mlflow_2_numbers_its_spans_and_has_their_status_apart(steps):
    failed = span(2, "TOOL", {"order": "7"}, name="refund_1", status_code="ERROR", status_message="busy")
    spans = [paused()[0], failed, span(3, "TOOL", {"order": "7"}, "R-7", name="refund_2")]
    assert steps({"info": {"request_id": "r"}, "data": {"spans": spans}})[1:] == [REFUNDED[1], "!busy", *REFUNDED[1:3]]


@pytest.mark.parametrize("spans", [[*paused(), *RESUMED], [*RESUMED, *paused()], [paused()[0], *RESUMED], RESUMED])
def test_a_call_that_paused_and_resumed_counts_once(steps, spans):
    assert steps(*spans) == REFUNDED


def test_a_pause_is_joined_only_to_its_own_conversation(read_log):
    found = read_log(*paused(), *paused("other", USER | {"content": "Refund it"}, start=4), *RESUMED)
    assert [(each.id, each.trajectory.calls[0].status, each.trajectory.ending) for each in found] == [
        ("a", "ok", "completed"),
        ("other", "unanswered", "interrupted"),
    ]


def test_parallel_calls_with_a_model_span_each_get_their_own_results_without_ids(read_log):
    asking = [span(n, "CHAT_MODEL", [USER], ask(order, f"c{order}")) for n, order in ((1, "7"), (2, "8"))]
    running = [span(n, "TOOL", {"order": order, "notify": False}, f"R-{order}") for n, order in ((3, "8"), (4, "7"))]
    [found] = read_log(*asking, *running)
    assert [(call.args["order"], call.result.content) for call in found.trajectory.calls] == [
        ("7", "R-7"),
        ("8", "R-8"),
    ]


def test_a_graphs_input_is_read_though_openinference_lists_only_its_roles(steps):
    root = span(0, "CHAIN", {"messages": [USER]})
    root["attributes"]["llm.input_messages.0.message.role"] = "user"
    assert steps(root, span(1, "CHAT_MODEL", [USER], REPLY, parent_id="s0")) == ["> Refund 7", "Refunded."]


def test_a_tool_that_starts_in_the_same_millisecond_as_the_next_model_call_counts_once(steps):
    def observation(name, kind, start, end, given, output):
        times = {"startTime": f"2026-01-01T00:00:0{start}Z", "endTime": f"2026-01-01T00:00:0{end}Z"}
        return {"id": f"{name}{start}", "name": name, "type": kind, "input": given, "output": output} | times

    asked = {"role": "user", "content": "Mars?"}
    calling = {"role": "assistant", "content": "", "tool_calls": [{"id": "c", "name": "find", "args": {}}]}
    answered = [asked, calling, {"role": "tool", "tool_call_id": "c", "content": "red"}]
    again = {"role": "assistant", "content": "", "tool_calls": [{"id": "d", "name": "add", "args": {}}]}
    observations = [
        observation("model", "GENERATION", 0, 1, [asked], calling),
        observation("model", "GENERATION", 1, 2, answered, again),
        observation("find", "TOOL", 1, 1, {}, "red"),
    ]
    assert steps({"id": "t", "observations": observations}).count("red") == 1
