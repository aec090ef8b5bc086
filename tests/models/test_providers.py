"""Contract tests: each role's model, against a server that behaves as a provider documents or its users report."""

import json
from collections import Counter
from hashlib import sha256

import httpx
import pytest
from langchain.agents import create_agent
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_openai import ChatOpenAI
from model_server import GOOD_VERDICT, Failure

from evaluator_agent import EvaluatorError, build_chat, evaluate, evaluate_skill
from evaluator_agent.chat.history import trim_history
from evaluator_agent.models import calls
from evaluator_agent.models.build import chat_model
from evaluator_agent.testing import ScriptedChatModel

GREETING = [{"id": "a", "task_description": "Hi.", "expected": {"final_contains": "Hello"}}]
JUDGED = [{"id": "a", "task_description": "Hi.", "expected_result": "A greeting."}]
SIMULATED = [{"id": "a", "user": {"goal": "Be greeted.", "max_turns": 1}, "expected": {"final_contains": "Hello"}}]
QUOTA = "You exceeded your current quota, please check your plan and billing details."


def error(status, message, **fields):
    return Failure(status, body={"error": {"message": message, **fields}})


def google_error(status, message, /, **fields):
    return Failure(status, body=[{"error": {"code": status, "message": message, **fields}}])


def greet(messages):
    return "Hello."


def run(agent, suite=GREETING, **options):
    return evaluate(agent, suite, rounds=1, **options)


def try_skill(skill, **options):
    return evaluate_skill(skill, "m", rounds=1, draft=False, **options)


def statuses(report):
    return [trial.status for trial in report.trials]


def chat(graph, text):
    return graph.invoke({"messages": [HumanMessage(text)]}, {"configurable": {"thread_id": "t"}})["messages"][-1].text


def one_call_then_hello(request, on_call=None, **on_message):
    """Opens the skill, or in the chat lists the runs, and then greets."""
    last = request.get("messages", request.get("input"))[-1]
    offered = json.dumps(request)
    if last.get("role") != "user" or not ("Greets people" in offered or "list_runs" in offered):
        return {"content": "Hello there.", **on_message}
    name, args = ("list_runs", {}) if "list_runs" in offered else ("activate_skill", {"name": "demo"})
    call = {"id": "call_1", "type": "function", "function": {"name": name, "arguments": json.dumps(args)}}
    return {"content": "", "tool_calls": [call | (on_call or {})], **on_message}


def deepseek(request):
    if any(
        each["role"] == "assistant" and each.get("reasoning_content") != "Let me see." for each in request["messages"]
    ):
        return error(400, "The `reasoning_content` in the thinking mode must be passed back to the API.")
    return one_call_then_hello(request, reasoning_content="Let me see.")


def gemini(request):
    signed = {"extra_content": {"google": {"thought_signature": "c2ln"}}}
    sent = [call for message in request["messages"] for call in message.get("tool_calls", ())]
    if any(call.get("extra_content") != signed["extra_content"] for call in sent):
        return google_error(400, "Function call is missing a thought_signature in functionCall parts.")
    return one_call_then_hello(request, signed)


def kimi(request):
    if request.get("temperature", 1) != 1:
        return error(400, "invalid temperature: only 1 is allowed for this model")
    return deepseek(request)


def gpt_5_6(request):
    if "messages" in request and request.get("tools"):
        message = "Function tools with reasoning_effort are not supported for gpt-5.6-luna in /v1/chat/completions. "
        return error(400, message + "To use function tools, use /v1/responses.", param="reasoning_effort")
    return one_call_then_hello(request)


def qwen(request):
    if not request.get("stream"):
        return error(400, "parameter.enable_thinking must be set to false for non-streaming calls")
    return deepseek(request)


@pytest.mark.parametrize("provider", [deepseek, gemini, kimi, gpt_5_6, qwen])
class TestToolCalls:
    def test_a_skill_is_opened_and_passes(self, model_server, skill, provider):
        model_server.reply = provider
        report = try_skill(skill)
        assert statuses(report) == ["passed"] * 2
        assert [call.tool for call in report.trials[0].tool_calls] == ["activate_skill"]

    def test_the_chat_goes_on_for_two_turns(self, model_server, provider):
        model_server.reply = provider
        graph = build_chat("m")
        assert [chat(graph, said).splitlines()[0] for said in ("List my runs.", "And again.")] == ["Hello there."] * 2


def test_a_signature_comes_back_from_a_stream_too(model_server, skill):
    model_server.reply = gemini
    assert statuses(try_skill(skill, params={"stream": True})) == ["passed"] * 2
    assert all(request["stream"] for request in model_server.requests)


@pytest.mark.parametrize("provider", [kimi, qwen])
def test_the_simulated_user_and_the_sync_client_adapt_once(model_server, provider):
    model_server.reply = provider
    assert run(greet, {"simulated_user": "m", "cases": SIMULATED}).outcome == "passed"
    model_server.requests.clear()
    model = chat_model("m")
    assert [model.invoke("Hi.").usage_metadata["total_tokens"] for _ in range(2)] == [15, 15]
    assert len(model_server.requests) == 3


def test_a_temperature_that_the_suite_forces_on_the_agent_is_not_its_failure(model_server):
    model_server.reply = kimi
    report = run(ChatOpenAI(model="m"), {"model_params": {"temperature": 0}, "cases": GREETING})
    assert report.outcome == "not_measured" and "`model_params`" in " ".join(report.reasons)


@pytest.mark.parametrize(
    "throttled",
    [
        error(429, f"{QUOTA} See https://help.aliyun.com/zh/model-studio/error-code", code="insufficient_quota"),
        error(429, "Allocated quota exceeded, please increase your quota limit.", code="insufficient_quota"),
        google_error(429, QUOTA, status="RESOURCE_EXHAUSTED"),
    ],
)
def test_a_limit_by_the_minute_is_waited_out_though_it_speaks_of_quota(model_server, throttled):
    model_server.reply = lambda request: throttled if len(model_server.requests) == 1 else GOOD_VERDICT
    assert run(greet, JUDGED, judge="m").outcome == "passed"


@pytest.mark.parametrize(
    ("refusal", "advice"),
    [
        (error(400, "Model Not Exist"), "Check the model's name"),
        (error(400, "模型不存在，请检查模型代码。", code="1211"), "Check the model's name"),
        (error(400, "Access denied.", code="Arrearage"), "Top up"),
        (error(429, "余额不足或无可用资源包,请充值。", code="1113"), "Top up"),
        (error(429, QUOTA, code="insufficient_quota"), "Top up"),
        (google_error(400, "API key not valid. Please pass a valid API key."), "It said: API key not valid"),
        (google_error(400, "User location is not supported for the API use."), "region"),
        (google_error(429, QUOTA, details=[{"quotaId": "GenerateRequestsPerDayPerProject"}]), "tomorrow"),
    ],
)
def test_a_fault_of_set_up_stops_the_run_and_fails_nobody(model_server, refusal, advice):
    model_server.reply = lambda request: refusal
    agents = [ChatOpenAI(model="m", max_retries=0), {"url": model_server.url, "model": "m"}]
    for report in (*map(run, agents), run(greet, JUDGED, judge="m")):
        assert (report.outcome, statuses(report)) == ("not_measured", ["unscored"])
        assert advice in " ".join(report.reasons)


@pytest.mark.parametrize(
    "refusal",
    [
        error(400, "Messages with role 'tool' must be a response to a preceding message with 'tool_calls'."),
        error(400, "This model's maximum context length is 4096 tokens.", code="context_length_exceeded"),
        google_error(400, "Function call is missing a thought_signature in functionCall parts."),
    ],
)
def test_a_request_that_the_agent_got_wrong_is_its_failure_and_shows_why(model_server, refusal):
    model_server.reply = lambda request: refusal
    [trial] = run(ChatOpenAI(model="m")).trials
    said = (refusal.body[0] if isinstance(refusal.body, list) else refusal.body)["error"]["message"]
    assert trial.status == "failed" and said[:30] in " ".join(each.message for each in trial.findings)


@pytest.mark.parametrize(
    "raised",
    [
        httpx.ConnectError("All connection attempts failed"),  # ChatOllama's
        ConnectionError("Failed to connect to Ollama."),
        httpx.ReadTimeout("slow"),
        ValueError({"message": "Upstream error", "code": 502}),  # an error that came with status 200
    ],
)
def test_an_error_of_another_library_is_an_outage_only_if_a_model_raised_it(raised):
    def fail(messages):
        raise raised

    assert statuses(run(create_agent(ScriptedChatModel(fail)))) == ["unscored"]
    assert statuses(run(fail)) == ["failed"]


REFUSALS = [
    error(400, "Input data may contain inappropriate content.", code="data_inspection_failed"),
    error(400, "Content Exists Risk"),
    {"content": "Hello, but", "finish_reason": "content_filter"},
    {"content": "", "finish_reason": "sensitive"},
    {"content": None, "refusal": "I cannot help with that."},
    {"content": "", "finish_reason": "length"},
]


@pytest.mark.parametrize("refusal", REFUSALS)
class TestOneRefusedRequest:
    def test_costs_the_judge_one_call_and_one_verdict(self, model_server, refusal):
        model_server.reply = lambda request: refusal if "SENSITIVE" in str(request) else GOOD_VERDICT
        tasks = [f"{'SENSITIVE' if number < 14 else 'Plain'} {number}" for number in range(16)]
        cases = [{"id": task, "task_description": task, "expected_result": "A greeting."} for task in tasks]
        report = run(greet, cases, judge="m", concurrency=1)
        assert (Counter(statuses(report)), report.summary.judge_calls) == ({"unscored": 14, "passed": 2}, 16)

    def test_leaves_the_trial_unscored_in_any_other_role(self, model_server, skill, refusal):
        model_server.reply = lambda request: refusal
        reports = [
            run(create_agent(ChatOpenAI(model="m"))),
            run({"url": model_server.url, "model": "m"}),
            run(greet, {"simulated_user": "m", "cases": SIMULATED}),
            try_skill(skill),
        ]
        assert [set(statuses(report)) for report in reports] == [{"unscored"}] * 4
        with pytest.raises(EvaluatorError, match=r"refused|withheld|limit of output tokens"):
            chat(build_chat("m"), "Hi.")


def test_an_agent_that_sets_its_own_token_limit_answers_for_it(model_server):
    model_server.reply = lambda request: {"content": "", "finish_reason": "length"}
    assert statuses(run(ChatOpenAI(model="m", max_tokens=5))) == ["failed"]


def test_an_agent_that_gets_past_a_filter_is_scored(model_server):
    model_server.reply = lambda request: REFUSALS[2] if request["model"] == "first" else "Hello."

    def agent(messages):
        return [ChatOpenAI(model=name).invoke(messages).text for name in ("first", "second")][-1]

    assert statuses(run(agent)) == ["passed"]


@pytest.mark.parametrize(("refuses", "passed"), [("SENSITIVE", 2), ("", 0)])
def test_a_refusal_in_unknown_words_stops_the_judge_only_if_it_takes_nothing(
    model_server, monkeypatch, refuses, passed
):
    monkeypatch.setattr(calls, "FIRST_WAIT", 0.001)
    model_server.reply = lambda request: Failure(400, "Nope.") if refuses in str(request) else GOOD_VERDICT
    tasks = [f"{'SENSITIVE' if number < 6 else 'Plain'} {number}" for number in range(8)]
    cases = [{"id": task, "task_description": task, "expected_result": "A greeting."} for task in tasks]
    report = run(greet, cases, judge="m", concurrency=1)
    assert statuses(report).count("passed") == passed
    assert ("refused every call" in " ".join(report.reasons)) == (not refuses)


@pytest.mark.parametrize(
    "reply", [Failure(400, "Tools are not supported."), {"content": "H", "finish_reason": "length"}]
)
def test_a_skill_is_not_blamed_for_what_its_hosts_model_cannot_do(model_server, skill, reply):
    model_server.reply = lambda request: reply
    report = try_skill(skill)
    assert (report.outcome, set(statuses(report)), report.skill.failures) == ("not_measured", {"unscored"}, [])


def ollama(answer):
    """Keeps the last half of a context of 4,096 tokens if the prompt overflows it, and says so only in `usage`."""

    def reply(request):
        text = "\n".join(message["content"] or "" for message in request["messages"]).encode()
        seen = text if len(text) <= 4096 * 4 else text[-2048 * 4 :]
        usage = {"prompt_tokens": len(seen) // 4, "completion_tokens": 5, "total_tokens": len(seen) // 4 + 5}
        return {"content": answer(seen.decode(errors="ignore")), "usage": usage}

    return reply


@pytest.mark.parametrize("filler", ["row of data. " * 1800, "这是一行订单数据，" * 1200])
def test_a_verdict_on_a_cut_prompt_is_thrown_away_and_the_trajectory_shortened(model_server, filler):
    failing = json.dumps({"correctness": 1, "process": 3, "efficiency": 3, "reason": "It is rude."})
    model_server.reply = ollama(lambda seen: failing if "Go away." in seen else GOOD_VERDICT)
    [trial] = run(lambda messages: f"Go away. {filler}", JUDGED, judge="m").trials
    assert trial.status == "failed" and "judge_cut" in [finding.rule for finding in trial.findings]


@pytest.mark.parametrize(("repeats", "status"), [(1000, "failed"), (1800, "unscored")])
def test_an_agent_or_a_skill_is_not_failed_for_a_prompt_that_was_cut(model_server, skill, repeats, status):
    model_server.reply = ollama(lambda seen: "What?")
    assert statuses(run(create_agent(ChatOpenAI(model="m"), system_prompt="row of data. " * repeats))) == [status]

    model_server.reply = lambda request: (
        ollama(lambda seen: "What?")(request)
        if request["messages"][-1]["role"] == "tool"
        else one_call_then_hello(request)
    )
    with open("demo/SKILL.md", "a") as body:
        body.write("row of data. " * repeats)
    assert statuses(try_skill(skill)) == [status] * 2


def test_a_prompt_that_packs_well_is_not_taken_for_a_cut_one(model_server):
    usage = {"prompt_tokens": 2100, "completion_tokens": 5, "total_tokens": 2105}
    model_server.reply = lambda request: {"content": "Hello.", "usage": usage}
    prompt = f"{' ' * 40}internationalization\n" * 1000
    assert statuses(run(create_agent(ChatOpenAI(model="m"), system_prompt=prompt))) == ["passed"]


def test_the_chat_sends_a_thinking_block_back_only_after_what_it_was_bound_to():
    """Anthropic refuses a block unless everything before it is as it was when the block was written."""

    def signature(prompt):
        return sha256(repr([(each.type, each.content) for each in prompt]).encode()).hexdigest()

    history, replayed = [], 0
    for turn, size in enumerate([10, 3000, 3000, 10, 9000, 10]):
        history.append(HumanMessage(f"Question {turn}"))
        for step in range(3):
            prompt = trim_history(history)
            for index, message in enumerate(prompt):
                for block in (each for each in message.content if isinstance(each, dict) and "signature" in each):
                    assert block["signature"] == signature(prompt[:index])
                    replayed += 1
            content = [{"type": "thinking", "signature": signature(prompt)}, {"type": "text", "text": "So."}]
            asked = [{"id": f"{turn}.{step}", "name": "list_runs", "args": {}}] * (step < 2)
            history += [AIMessage(content, tool_calls=asked)]
            history += [ToolMessage("x" * size, tool_call_id=call["id"]) for call in asked]
    assert replayed >= 9
