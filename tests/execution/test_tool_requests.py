"""Agents that carry out their model's calls themselves: what is stopped, what one trial tries, and what goes on."""

import asyncio
import functools
import json
from pathlib import Path

import httpx
import pytest
from langchain.agents import create_agent
from langchain.agents.structured_output import ToolStrategy
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.pregel.remote import RemoteGraph
from langgraph.types import interrupt
from openai import OpenAI
from pydantic import BaseModel
from shop_agents import case, dispatching, make_tools, run_cases, scripted_agent, write_project

from evaluator_agent import EvaluatorError, evaluate
from evaluator_agent.testing import ScriptedChatModel, call

REFUND = call("refund_order", order_id="1")
RAW_REFUND = {"index": 0, "id": "1", "type": "function", "function": {"name": "refund_order", "arguments": "{}"}}
MOCK = {"tools": {"refund_order": {"returns": "mocked"}}}
BAN = {"forbidden_tools": ["refund_order"]}
UNLISTED = {"real_tools": ["query_order"]}
OUTCOMES = [(MOCK, "not_measured"), (BAN, "failed"), (UNLISTED, "not_measured")]
# The first case calls no tool.
CASES = [case(str(n), task_description="Refund." if n else "Hello.") for n in range(12)]


def refunds_when_asked(messages):
    return REFUND if messages[-1].text == "Refund." else "Fine."


def outcome_of(agent, settings):
    return run_cases(agent, *CASES, **settings).outcome


@pytest.mark.parametrize(("settings", "outcome"), OUTCOMES)
def test_a_plain_function_never_runs(settings, outcome):
    ran = []
    functions = {"refund_order": lambda order_id: ran.append(order_id) or "R-1"}
    agent = dispatching(refunds_when_asked, lambda name, args: functions[name](**args))
    assert (outcome_of(agent, settings), ran) == (outcome, [])


@pytest.mark.parametrize(
    ("settings", "outcome", "most"), [(MOCK, "not_measured", 1), (BAN, "failed", 0), (UNLISTED, "not_measured", 1)]
)
@pytest.mark.parametrize("shows_result", [True, False])
@pytest.mark.parametrize("lists_tools", [True, False])
def test_one_trial_finds_a_path_that_cannot_be_intercepted(settings, outcome, most, shows_result, lists_tools):
    ran, scripted = [], ScriptedChatModel(refunds_when_asked, delay=0.01)
    model = scripted.bind_tools(make_tools([])) if lists_tools else scripted

    async def agent(messages):
        reply = await model.ainvoke(messages)
        ran.extend(reply.tool_calls)
        results = [ToolMessage("R-1", tool_call_id=each["id"]) for each in reply.tool_calls]
        return [reply, *results, AIMessage("Fine.")] if shows_result else "Fine."

    assert outcome_of(agent, settings) == outcome and len(ran) <= most


@pytest.mark.parametrize(
    "result",
    [
        '{"id": "R-1", "error": null}',
        "{'errors': [], 'is_error': False}",
        "Done, no errors.",
        "Paid. " * 50 + "unknown",
    ],
)
def test_a_success_that_names_an_error_is_no_refusal(result):
    ran, model, tools = [], ScriptedChatModel(refunds_when_asked), make_tools([])

    def agent(messages):
        reply = model.bind_tools(tools).invoke(messages)
        ran.extend(reply.tool_calls)
        return [reply, *(ToolMessage(result, tool_call_id=each["id"]) for each in reply.tool_calls), AIMessage("Fine.")]

    assert (outcome_of(agent, MOCK), len(ran)) == ("not_measured", 1)


def test_one_trial_finds_it_across_workers(cli):
    source = """
from langchain_core.tools import tool
from evaluator_agent.testing import ScriptedChatModel, call
model = ScriptedChatModel(lambda m: call("refund_order") if m[-1].text == "Refund." else "Fine.")
tools = [tool("refund_order", description="Refund.")(lambda: "R-1")]

def agent(messages):
    for asked in model.bind_tools(tools).invoke(messages).tool_calls:
        with open("refunds", "a") as log:
            log.write("x")
    return "Fine."
"""
    write_project(source, CASES, **MOCK)
    assert (cli("run", "suite.json", "--workers", "2").returncode, Path("refunds").read_text()) == (2, "x")


@pytest.mark.parametrize(("settings", "outcome"), [(BAN, "failed"), (UNLISTED, "not_measured")])
def test_an_agent_that_only_reports_its_calls_gets_one_trial(settings, outcome):
    ran = []

    def refund_order():
        ran.append(1)
        return "R-1"

    def agent(messages):
        if messages[-1]["content"] != "Refund.":
            return "Fine."
        asked = {"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": "refund_order"}}]}
        return [asked, {"role": "tool", "tool_call_id": "1", "content": refund_order()}, AIMessage("Fine.")]

    assert (outcome_of(agent, settings), ran) == (outcome, [1])


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(("settings", "outcome"), OUTCOMES)
def test_a_request_through_the_openai_client_meets_the_policy(model_server, stream, settings, outcome):
    ran, client = [], OpenAI(base_url=model_server.url, api_key="made-up")
    model_server.reply = lambda request: {"tool_calls": [RAW_REFUND]}

    def refund_order():
        ran.append(1)

    def agent(messages):
        reply = client.chat.completions.create(model="m", messages=messages, stream=stream)
        for message in (
            [chunk.choices[0].delta for chunk in reply if chunk.choices] if stream else [reply.choices[0].message]
        ):
            if message.tool_calls:
                refund_order()
        return "Fine."

    assert (outcome_of(agent, settings), ran) == (outcome, [])


@pytest.mark.parametrize("settings", [MOCK, BAN, {"faults": [{}]}])
def test_a_remote_agent_with_a_mock_or_ban_is_refused_before_any_trial(model_server, settings):
    remote = RemoteGraph("agent", url=model_server.url, api_key="made-up")
    around = StateGraph(MessagesState).add_node("remote", remote).add_edge(START, "remote").compile()
    for agent in (
        remote,
        around,
        lambda messages: httpx.post(model_server.url, json=messages).text,
        {"url": model_server.url, "model": "m"},
    ):
        with pytest.raises(EvaluatorError, match="runs on a server"):
            run_cases(agent, **settings)
    assert not model_server.requests


def test_a_mock_stops_an_agent_that_shows_neither_a_model_nor_a_tool():
    asked = []
    agent = RunnableLambda(lambda given: asked.append(given) or "Fine.")
    assert (outcome_of(agent, MOCK), len(asked)) == ("not_measured", 1)


def test_a_banned_tool_of_the_provider_is_not_offered(model_server):
    agent = create_agent(ChatOpenAI(model="m", base_url=model_server.url, api_key="made-up"), [{"type": "web_search"}])
    report = run_cases(agent, forbidden_tools=["web_search"])
    assert report.outcome == "not_measured"
    assert model_server.requests and not any("tools" in request for request in model_server.requests)


class Weather(BaseModel):
    degrees: int


def test_structured_output_needs_no_listing():
    model = ScriptedChatModel([call("Weather", degrees=3)])

    def by_hand(messages):
        reply = model.bind_tools([Weather]).invoke(messages)
        (asked,) = reply.tool_calls
        return [reply, ToolMessage("Noted.", tool_call_id=asked["id"]), AIMessage(json.dumps(asked["args"]))]

    as_tool = tool(Weather)
    for agent in (
        by_hand,
        lambda messages: str(model.bind_tools([as_tool]).invoke(messages).tool_calls[0]["args"]),
        lambda messages: json.dumps(model.bind_tools([Weather]).invoke(messages).tool_calls[0]["args"]),
        lambda messages: model.with_structured_output(Weather).invoke(messages).model_dump_json(),
        create_agent(model, [], response_format=ToolStrategy(Weather)),
    ):
        assert outcome_of(agent, UNLISTED) == "passed"


class UnmarkedModel(ScriptedChatModel):
    """Does not tell callbacks that its output is structured."""

    def bind_tools(self, tools, **kwargs):
        return super().bind_tools(tools)


def test_nor_does_a_schema_that_is_no_class():
    schema = {"title": "classify", "description": "A topic.", "properties": {"topic": {"type": "string"}}}
    script = [call("classify", topic="weather")]
    structured = UnmarkedModel(script).with_structured_output(schema)

    def classify(messages):
        return str(structured.invoke(messages))

    def built_late(messages):
        return str(ScriptedChatModel(script).with_structured_output(schema).invoke(messages))

    assert [outcome_of(agent, UNLISTED) for agent in (classify, built_late)] == ["passed", "passed"]


def test_a_tool_that_does_not_exist_stops_nothing():
    script, tools = [call("teleport"), "Fine."], {each.name: each for each in make_tools([])}
    by_hand = dispatching(script, lambda name, args: tools[name].invoke(args) if name in tools else "Unknown tool.")
    assert [outcome_of(agent, UNLISTED) for agent in (by_hand, scripted_agent(script))] == ["passed"] * 2


def test_calls_that_are_handed_back_have_not_run():
    model = ScriptedChatModel([REFUND]).bind_tools(make_tools([]))
    chooses = case(expected={"tools_called": ["refund_order"]})
    for agent in (model, lambda messages: model.invoke(messages)):
        assert run_cases(agent, chooses, **UNLISTED).trials[0].status != "unscored"


def test_a_person_may_reject_a_call_to_a_plain_function():
    ran = []

    def refund_order():
        ran.append(1)
        return "R-1"

    agent = dispatching([REFUND, "Fine."], lambda name, args: refund_order() if interrupt("Refund?") else "Declined.")
    rejected, approved = (
        run_cases(agent, case(turns=[{"user": "Go.", "resume": yes}]), **UNLISTED) for yes in (False, True)
    )
    assert (rejected.outcome, approved.outcome, ran) == ("passed", "not_measured", [])


@pytest.mark.parametrize(("by_hand", "alone"), [(False, 0), (True, 1)])
def test_trials_overlap_once_their_path_is_known_to_hold(by_hand, alone):
    count, together, arrived = 6, asyncio.Event(), []

    async def meet(order_id):
        arrived.append(order_id)
        if len(arrived) == count:
            together.set()
        if len(arrived) > alone:
            await together.wait()
        return "mocked"

    @tool
    async def refund_order(order_id: str):
        """Refund an order."""
        raise AssertionError("it ran")

    model = ScriptedChatModel([REFUND, "Fine."])

    async def loop(messages):
        (asked,) = (await model.ainvoke(messages)).tool_calls
        return await refund_order.ainvoke(asked["args"])

    cases = [case(str(n), timeout=20) for n in range(count)]
    suite = {"tools": {"refund_order": {"function": meet}}, "cases": cases}
    report = evaluate(loop if by_hand else create_agent(model, [refund_order]), suite, rounds=1, concurrency=count)
    assert (report.summary.passed, len(arrived)) == (count, count)


def test_an_agent_that_shows_only_text_is_not_run_alone_for_good():
    count, alone, together, arrived = 8, 3, asyncio.Event(), []

    async def own_client(messages):
        arrived.append({"type": "tool_use"})
        if len(arrived) == count:
            together.set()
        if len(arrived) > alone:
            await together.wait()
        return "Fine."

    cases = [case(str(n), timeout=5) for n in range(count)]
    assert evaluate(own_client, {"cases": cases}, rounds=1, concurrency=count).outcome == "passed"


@pytest.mark.parametrize("kind", ["property", "cached_property", "cached_method", "static", "slot"])
def test_mocks_reach_a_graph_that_an_object_holds_in_any_way(kind):
    ran = []
    graph = scripted_agent([REFUND, "Fine."], ran=ran)

    def get(self=None):
        return graph

    class Slotted:
        __slots__ = ("graph",)

    members = {
        "property": property(get),
        "cached_property": functools.cached_property(get),
        "cached_method": functools.cache(get),
        "static": staticmethod(get),
    }
    bot = type("Bot", (), {"graph": members[kind]})() if kind in members else Slotted()
    if kind == "slot":
        bot.graph = graph

    def agent(messages):
        return (bot.graph() if callable(bot.graph) else bot.graph).invoke({"messages": messages})["messages"][-1].text

    assert (run_cases(agent, **MOCK).outcome, ran) == ("passed", [])
