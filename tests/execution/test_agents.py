import socket
from pathlib import Path
from typing import TypedDict

import pytest
from langchain.agents import create_agent
from langchain_core.language_models.fake_chat_models import FakeListChatModel
from langchain_core.messages import AIMessage
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import RunnableLambda
from langchain_openai import ChatOpenAI
from langgraph.graph import START, StateGraph
from model_server import Failure
from shop_agents import calls, case, make_tools, run_cases, scripted_agent, stored_bytes, trace

from evaluator_agent import EvaluatorError, evaluate
from evaluator_agent.testing import ScriptedChatModel, call

TWO_TURNS = case(turns=[{"user": "你好"}, {"user": "再见"}])


def echo_model():
    return ScriptedChatModel(lambda messages: "+".join(m.text for m in messages if m.type == "human"))


def echo(messages):
    return "+".join(message["content"] for message in messages if message["role"] == "user")


async def async_echo(messages):
    return [{"role": "assistant", "content": echo(messages)}]


def graph_of(state, node):
    return StateGraph(state).add_node("only", node).add_edge(START, "only").compile()


class NoReducer(TypedDict):
    messages: list


class Questions(TypedDict):
    question: str
    reply: str


@pytest.mark.parametrize(
    "agent",
    [
        echo,
        async_echo,
        lambda messages: [*messages, {"role": "assistant", "content": echo(messages)}],
        echo_model(),
        echo_model() | StrOutputParser(),
        ChatPromptTemplate([("system", "Be brief."), ("placeholder", "{messages}")]) | echo_model(),
        RunnableLambda(lambda given: echo(given["messages"])),
        create_agent(echo_model(), []),
        create_agent(echo_model(), []).with_retry(),
        graph_of(NoReducer, lambda state: {"messages": [*state["messages"], echo_model().invoke(state["messages"])]}),
    ],
    ids=lambda agent: type(agent).__name__,
)
def test_every_kind_of_agent_holds_a_conversation(agent):
    (trial,) = run_cases(agent, TWO_TURNS).trials
    assert [event["content"] for event in trace(trial)] == ["你好", "你好", "再见", "你好+再见"]


def test_a_graph_with_other_keys():
    graph = graph_of(Questions, lambda state: {"reply": state["question"].upper()})
    assert run_cases(graph, input="question", output="reply").trials[0].answer == "WHERE IS ORDER 1?"
    with pytest.raises(EvaluatorError, match=r"no key 'messages'.*question, reply"):
        run_cases(graph)


def test_a_function_around_langchain_tools_counts_each_call_once():
    graph = scripted_agent([call("query_order", order_id="1"), "Shipped."])
    query = make_tools([])[0]

    def reports_its_call(messages):
        request = {"id": "1", "function": {"name": "query_order", "arguments": '{"order_id": "1"}'}}
        return [
            {"role": "assistant", "tool_calls": [request]},
            {"role": "tool", "tool_call_id": "1", "content": query.invoke({"order_id": "1"})},
            AIMessage("Shipped."),
        ]

    for agent in (reports_its_call, lambda messages: graph.invoke({"messages": messages})["messages"]):
        assert calls(run_cases(agent).trials[0]) == [("query_order", "ok")]


def test_a_function_around_a_graph_with_tools_is_verified_though_it_calls_none():
    class UnreportedToolsModel(FakeListChatModel):
        def bind_tools(self, tools, **options):
            return self

    graph = create_agent(UnreportedToolsModel(responses=["I have refunded your order."]), make_tools([]))
    refund = case(task_description="Refund order 7.", expected={"tools_called": ["refund_order"]})
    suite = {"cases": [refund], "tools": {"refund_order": {"returns": "ok"}}, "rounds": 1}
    report = evaluate(lambda messages: graph.invoke({"messages": messages})["messages"][-1].content, suite)
    assert (report.outcome, report.summary.bluffs) == ("failed", 1)


def test_an_agent_that_gives_only_text_is_not_charged_with_a_bluff():
    report = run_cases(lambda messages: "I have refunded order 1.")
    assert (report.summary.bluffs, report.summary.mean_tool_calls) == (0, None)
    assert any("only text" in note for note in report.notes)


def test_files_are_imported_once_under_their_own_names():
    Path("project").mkdir()
    Path("project/ledger.py").write_text("built = []\ndef setup():\n    yield lambda: {'built': len(built)}\n")
    Path("project/bot.py").write_text(
        "import ledger\ndef build():\n    ledger.built.append(1)\n    return lambda messages: str(len(ledger.built))\n"
    )
    Path("project/suite.yaml").write_text(
        "agent: bot.py:build()\nsetup: ledger.py:setup\ncases:\n"
        "- {id: a, task_description: hi, expected: {end_state: {built: {$at_least: 1}}}}\n"
    )
    report = evaluate(None, "project/suite.yaml")
    assert (report.outcome, [trial.answer for trial in report.trials]) == ("passed", ["1", "2", "3"])


def test_an_edit_is_picked_up_by_the_next_run():
    Path("bot.py").write_text("import words\ndef agent(messages):\n    return words.REPLY\n")
    for reply in ("old", "newer"):
        Path("words.py").write_text(f"REPLY = {reply!r}\n")
        assert run_cases("bot.py:agent").trials[0].answer == reply


def test_two_files_with_one_name_stay_apart():
    for name in ("old", "new"):
        Path(name).mkdir()
        Path(name, "bot.py").write_text(f"def agent(messages):\n    return {name!r}\n")
    assert [run_cases(f"{name}/bot.py:agent").trials[0].answer for name in ("old", "new", "old")] == [
        "old",
        "new",
        "old",
    ]


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        (None, "No agent is named"),
        ("bot.py", "not a reference"),
        ("bots.py:agent", "does not exist.*bot.py"),
        ("bot.py:agnt", "Did you mean 'agent'"),
        ("bot.py:number", "is a int"),
        ("bot.py:build", r"write build\(\)"),
        ("broken.py:agent", "broken.py:2 could not be imported: KeyError"),
        ("no_such_module:agent", "No module named"),
    ],
)
def test_a_bad_agent_gets_a_clear_message(reference, message):
    Path("bot.py").write_text("number = 1\ndef agent(messages): ...\ndef build(): ...\n")
    Path("broken.py").write_text("import os\nos.environ['NOT_SET']\n")
    with pytest.raises(EvaluatorError, match=message):
        run_cases(reference)


def test_an_endpoint_is_an_agent(model_server):
    model_server.reply = lambda request: echo(request["messages"])
    endpoint = {"url": model_server.url, "model": "bot"}
    report = run_cases(endpoint, TWO_TURNS)
    assert (report.trials[0].answer, report.trials[0].tokens) == ("你好+再见", 30)
    with pytest.raises(EvaluatorError, match="mocks"):
        run_cases(endpoint, tools={"refund": {"returns": "ok"}})
    model_server.reply = lambda request: Failure(500)
    assert run_cases(endpoint).trials[0].status == "failed"


def test_a_crash_fails_only_its_own_case():
    def agent(messages):
        return str(1 // int(messages[-1]["content"]))

    report = run_cases(agent, *(case(str(n), task_description=text) for n, text in enumerate("101")))
    assert [(trial.status, trial.ending) for trial in report.trials][:2] == [
        ("passed", "completed"),
        ("failed", "crashed"),
    ]
    assert "ZeroDivisionError" in report.trials[1].findings[0].message
    assert report.summary.pass_rate == pytest.approx(2 / 3)


@pytest.mark.parametrize(("status", "verdict"), [(503, "unscored"), (429, "unscored"), (400, "failed")])
def test_a_providers_outage_is_not_the_agents_failure(model_server, status, verdict):
    model_server.reply = lambda request: Failure(status)
    assert run_cases(create_agent(ChatOpenAI(model="m", max_retries=0), [])).trials[0].status == verdict


def test_a_refused_key_stops_the_run_and_is_never_written(model_server):
    key = "written-in-the-source-1234"
    model_server.reply = lambda request: Failure(401, f"Incorrect API key provided: {key}")
    agent = create_agent(ChatOpenAI(model="m", api_key=key), [])
    report = evaluate(agent, [case(str(n)) for n in range(20)], concurrency=1)
    assert (report.outcome, len(model_server.requests)) == ("not_measured", 1)
    assert key.encode() not in stored_bytes()


def test_an_unreachable_model_stops_the_run():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/v1"
        report = evaluate({"url": url, "model": "m"}, [case(str(n)) for n in range(20)], concurrency=1)
    assert (report.outcome, len(report.trials)) == ("not_measured", 1)


def test_a_model_simulates_the_user_and_its_failure_leaves_the_trial_unscored(model_server):
    replies = iter(["I want a refund.", "Order 1.", "[DONE]"])
    model_server.reply = lambda request: next(replies, Failure(400))
    simulated = case(user={"goal": "Get order 1 refunded", "persona": "terse"})

    (trial,) = run_cases(echo, simulated, simulated_user={"model": "user"}).trials
    assert (trial.answer, trial.tokens) == ("I want a refund.+Order 1.", None)
    assert run_cases(echo, simulated, simulated_user={"model": "user"}).trials[0].status == "unscored"
    with pytest.raises(EvaluatorError, match="simulated_user"):
        run_cases(echo, simulated)


def test_credentials_in_an_address_or_a_header_are_never_written(model_server):
    model_server.reply = lambda request: Failure(401, "Bad key: from-a-header-123")
    evaluate(
        ChatOpenAI(model="m", default_headers={"X-Api-Key": "from-a-header-123"}),
        [case(expected={"final_contains": "ok"})],
    )
    evaluate(
        {"url": model_server.url.replace("//", "//bob:hunter2@"), "model": "m"},
        [case(expected={"final_contains": "ok"})],
    )
    assert b"hunter2" not in stored_bytes() and b"from-a-header" not in stored_bytes()


def test_a_missing_agent_is_named_at_its_line_of_the_suite():
    Path("suite.yaml").write_text("rounds: 1\nagent: gone.py:graph\ncases: [{id: a, task_description: hi}]\n")
    with pytest.raises(EvaluatorError, match=r"suite\.yaml:2: .*gone\.py does not exist"):
        evaluate(None, "suite.yaml")
