import gzip
import json
from pathlib import Path

import pytest

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent.trajectory.readers import read_transcripts, records

HELLO = [{"role": "user", "content": "你好"}, {"role": "assistant", "content": "Hello"}]


def line(name, messages=HELLO, **fields):
    return json.dumps({"id": name, "messages": messages, **fields}, ensure_ascii=False).encode() + b"\n"


def read(content):
    Path("log").write_bytes(content if isinstance(content, bytes) else json.dumps(content, indent=1).encode())
    problems = []
    return list(read_transcripts("log", problems.append)), problems


def test_every_field_of_a_line_is_read():
    tools = [{"type": "function", "function": {"name": "refund", "description": "Refund an order."}}]
    fields = {"case_id": 7, "round": 2, "model": "m", "expected": {"no_tools": True}, "success": 1.0, "tools": tools}
    [found], _ = read(line("a", **fields))
    assert (found.id, found.case_id, found.round, found.success) == ("a", "7", 2, True)
    assert found.expected == {"no_tools": True}
    assert (found.trajectory.models[0].name, found.trajectory.tools) == ("m", {"refund": "Refund an order."})


@pytest.mark.parametrize(
    "saved",
    [
        gzip.compress,
        lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n\r\n"),
        lambda text: [json.loads(each) for each in text.splitlines()],
        lambda text: b"\n".join(json.dumps(json.loads(each), indent=2).encode() for each in text.splitlines()),
        lambda text: b"[" + b",\n".join(text.splitlines()) + b"]",
        lambda text: text.replace(b"\n", b""),
        lambda text: text.replace(b'": ', b'":\n'),
        lambda text: text.replace(b", ", b"\n, "),
        lambda text: text.replace(b"[{", b"[\n{").replace(b"}]", b"}\n]"),
        lambda text: b"[" + b"\n,".join(text.splitlines()) + b"\n]",
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(saved):
    found, problems = read(saved(line("a") + line("b")))
    assert [(each.id, each.trajectory.events[0].content) for each in found] == [("a", "你好"), ("b", "你好")]
    assert problems == []


@pytest.mark.parametrize(
    ("broken", "cause"),
    [
        (b'{"id": "x", "messages": [{"role": "user",\n', "not valid JSON"),
        (b'{"id": "x", "messages": [\n', "not valid JSON"),
        (b'{"id": "\xff"}\n', "not UTF-8"),
        (b"42\n", "not a JSON object"),
        (b'{"id": "x"}\n', "no 'messages'"),
        (b"[" * 100_000 + b"1\n", "nested too deeply"),
        (line("x", "hello"), "messages"),
        (line("x", round="first"), "round"),
        (line("x", [{"role": "narrator", "content": "hm"}]), "narrator"),
        (line("x", [{"role": "assistant", "tool_calls": [{"id": "1"}]}]), "name"),
    ],
    ids=lambda value: value[:12],
)
@pytest.mark.parametrize("place", [1, 2])
def test_a_broken_line_is_reported_by_number_and_the_rest_are_read(broken, cause, place):
    lines = [line("a"), line("b")]
    lines.insert(place - 1, broken)
    found, [problem] = read(b"".join(lines))
    assert [each.id for each in found] == ["a", "b"]
    assert problem.startswith(f"log, line {place}:") and cause in problem


def test_a_cut_off_gzip_file_gives_what_it_has():
    found, [problem] = read(gzip.compress(b"".join(line(str(n**5)) for n in range(3000)))[:-2000])
    assert 2000 < len(found) < 3000
    assert f"line {len(found) + 1}: the gzip data is cut off" in problem


def test_an_error_in_a_document_names_its_line():
    with pytest.raises(EvaluatorError, match="line 5: not valid JSON"):
        read(b'\n{\n\n "id": "a",\n oops\n}')


@pytest.mark.parametrize("content", [b"", b"a,b\n1,2\n", b'{"hello": 1}', line("a").decode().encode("utf-16")])
def test_an_unknown_format_gets_one_message_that_lists_the_known_ones(content):
    with pytest.raises(EvaluatorError, match=r"tau2.*OpenTelemetry.*LangSmith.*Langfuse.*ATIF"):
        read(content)


def test_a_missing_file_and_one_past_the_limit_are_refused(monkeypatch):
    with pytest.raises(EvaluatorError, match=r"Cannot read nowhere\.jsonl"):
        next(read_transcripts("nowhere.jsonl", pytest.fail))
    monkeypatch.setattr(records, "MAX_DOCUMENT_BYTES", 20)
    with pytest.raises(EvaluatorError, match="over 1 GiB"):
        read(line("a"))


@pytest.mark.parametrize(
    ("call", "result"),
    [
        (
            {"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": "pay", "input": {"n": 1}}]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": "paid"}]},
        ),
        (
            {"role": "model", "parts": [{"functionCall": {"name": "pay", "args": {"n": 1}}}]},
            {"role": "user", "parts": [{"functionResponse": {"name": "pay", "response": "paid"}}]},
        ),
        (
            {"type": "function_call", "id": "fc", "call_id": "1", "name": "pay", "arguments": '{"n": 1}'},
            {"type": "function_call_output", "call_id": "1", "output": "paid"},
        ),
        (
            {"role": "assistant", "function_call": {"name": "pay", "arguments": '{"n": 1}'}},
            {"role": "function", "name": "pay", "content": "paid"},
        ),
        (
            {"type": "ai", "data": {"content": "", "tool_calls": [{"id": "1", "name": "pay", "args": {"n": 1}}]}},
            {"type": "tool", "data": {"content": [{"type": "text", "text": "paid"}], "tool_call_id": "1"}},
        ),
    ],
)
def test_other_providers_messages_are_understood(call, result):
    [found], _ = read(line("a", [HELLO[0], call, result]))
    [paid] = found.trajectory.calls
    assert (paid.tool, paid.args, paid.result.content, paid.result.message_index) == ("pay", {"n": 1}, "paid", 2)
    assert len(found.trajectory.events) == 3


def test_tau_bench_rewards_become_recorded_outcomes():
    task = {"actions": [{"name": "refund", "kwargs": {}}]}
    found, _ = read([{"task_id": 3, "trial": n, "reward": n, "info": {"task": task}, "traj": HELLO} for n in (0, 1)])
    assert [(each.case_id, each.round, each.success, each.expected) for each in found] == [
        ("log/3", 1, False, None),
        ("log/3", 2, True, None),
    ]


def test_a_tau_bench_run_that_crashed_still_counts():
    [found], _ = read([{"task_id": 3, "trial": 0, "reward": 0.0, "info": {"error": "boom"}, "traj": []}])
    assert (found.success, found.trajectory.ending) == (False, "crashed")


@pytest.mark.parametrize("padding", [0, 2**20])
def test_tau2_leaves_out_the_simulated_users_calls_and_tokens(padding):
    usage = {"prompt_tokens": 10, "completion_tokens": 2}
    messages = [
        {"role": "user", "content": "No signal", "usage": usage},
        {"role": "user", "content": None, "tool_calls": [{"id": "u", "name": "reboot", "arguments": {}}]},
        {"role": "tool", "id": "u", "content": "rebooted", "requestor": "user"},
        {"role": "assistant", "tool_calls": [{"id": "a", "name": "reset", "arguments": {}}], "usage": usage},
        {"role": "tool", "id": "a", "content": "locked", "requestor": "assistant", "error": True},
    ]
    simulation = {"id": "s", "task_id": "9", "trial": 1, "termination_reason": "max_steps", "messages": messages}
    info = {"environment_info": {"domain_name": "telecom", "policy": "Be kind."}, "notes": " " * padding}
    [found], _ = read({"simulations": [simulation | {"reward_info": {"reward": 0.0}}], "info": info})
    trajectory = found.trajectory
    assert (found.case_id, found.round, found.success) == ("telecom/9", 2, False)
    assert [(call.tool, call.status) for call in trajectory.calls] == [("reset", "error")]
    assert (trajectory.tokens, trajectory.system_prompt, trajectory.ending) == (12, "Be kind.", "step_limit")
    assert "rebooted" not in repr(trajectory)


def simulation(role):
    asking = {
        "role": role,
        "tool_calls": [{"id": "a", "name": "reset"}],
        "usage": {"prompt_tokens": 7, "completion_tokens": 3},
    }
    return {"id": role, "task_id": "9", "termination_reason": "user_stop", "messages": [HELLO[0], asking]}


def test_a_tau2_role_may_have_any_letter_case_and_an_unknown_one_is_named():
    [found], [problem] = read({"simulations": [simulation("Assistant"), simulation("bot")]})
    assert (found.trajectory.calls[0].tool, found.trajectory.tokens) == ("reset", 10)
    assert "the role 'bot'" in problem


def test_a_call_with_no_name_is_reported_in_a_tau_bench_file():
    nameless = [{"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": None}}]}]
    [_], [problem] = read([{"task_id": 1, "traj": HELLO}, {"task_id": 2, "traj": nameless}])
    assert "item 2: a tool call has no name" in problem


@pytest.mark.parametrize("count", [float("nan"), float("inf"), "n/a"])
def test_an_unreadable_count_of_tokens_is_unknown_and_costs_no_step(count):
    run = {"id": "r", "run_type": "llm", "inputs": {"messages": HELLO[:1]}, "outputs": {"messages": HELLO[1:]}}
    [found], problems = read(run | {"prompt_tokens": count, "completion_tokens": count})
    assert (found.trajectory.answer, found.trajectory.tokens, problems) == ("Hello", None, [])
