"""A trial that is begun again after a probe does not pay twice for its model's replies."""

import asyncio
import itertools
import json
import operator
from functools import reduce
from pathlib import Path

import pytest
from langchain_core.language_models import FakeMessagesListChatModel
from langchain_core.messages import AIMessage
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from shop_agents import case, make_tools, write_project

from evaluator_agent import evaluate
from evaluator_agent.production.shadow.evaluation import shadow_files
from evaluator_agent.testing import ScriptedChatModel, call

MOCKS = {"tools": {"query_order": {"returns": "shipped"}, "refund_order": {"returns": "mocked"}}}
CASES = [case(str(n), task_description=f"Refund {n}.") for n in range(6)]


def looks_up_then_refunds(request):
    results = sum(message["role"] == "tool" for message in request["messages"])
    if results == 2:
        return "Fine."
    function = {"name": list(MOCKS["tools"])[results], "arguments": '{"order_id": "1"}'}
    return {"content": None, "tool_calls": [{"id": str(results), "type": "function", "function": function}]}


def graph_of(ask, ran):
    """Its node reads the calls, so each mocked tool gets a probe."""

    def node(state):
        reply = ask(state["messages"])
        return {"messages": [reply if len(reply.tool_calls) < 5 else AIMessage("That is too much.")]}

    graph = StateGraph(MessagesState).add_node(node).add_node("tools", ToolNode(make_tools(ran)))
    graph.add_conditional_edges("node", tools_condition)
    return graph.add_edge(START, "node").add_edge("tools", "node").compile()


def run(agent, cases=CASES):
    return evaluate(agent, {**MOCKS, "cases": cases}, rounds=1, concurrency=6)


@pytest.mark.parametrize("method", ["invoke", "ainvoke", "stream", "astream"])
def test_no_call_is_made_twice_though_the_prompt_has_a_clock(model_server, method):
    model_server.reply, ran, ticks = looks_up_then_refunds, [], itertools.count()

    async def ask_async(model, prompt):
        if method == "ainvoke":
            return await model.ainvoke(prompt)
        return reduce(operator.add, [chunk async for chunk in model.astream(prompt)])

    def ask(messages):
        model = ChatOpenAI(model="m", stream_usage=True, default_headers={"Connection": "close"})
        model, prompt = (
            model.bind_tools(make_tools([]), model="n"),
            [("system", f"It is 09:30:00.{next(ticks)}."), *messages],
        )
        if method.startswith("a"):
            return asyncio.run_coroutine_threadsafe(ask_async(model, prompt), loop).result()
        return model.invoke(prompt) if method == "invoke" else reduce(operator.add, model.stream(prompt))

    async def agent(messages):
        nonlocal loop
        loop = asyncio.get_running_loop()
        return await graph.ainvoke({"messages": messages})

    loop, graph = None, graph_of(ask, ran)
    report = run(agent)
    assert (report.summary.passed, len(model_server.requests), ran) == (6, 18, [])
    assert report.summary.mean_tokens == 45 and "begun again used" not in " ".join(report.notes)


def test_nor_across_workers(cli, model_server):
    source = """
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
tools = {name: tool(name, description="Act.")(lambda order_id: 1 / 0) for name in ("query_order", "refund_order")}
model = ChatOpenAI(model="m").bind_tools(list(tools.values()))

def agent(messages):
    while (reply := model.invoke(messages)).tool_calls:
        messages = [*messages, reply, *(tools[each["name"]].invoke(each) for each in reply.tool_calls)]
    return reply.text
"""
    model_server.reply = lambda request: (
        "Fine." if request["messages"][0]["content"] == "Refund 0." else looks_up_then_refunds(request)
    )
    write_project(source, CASES, **MOCKS)
    done = cli("run", "suite.json", "--workers", "2", "--rounds", "1")
    assert (done.returncode, len(model_server.requests)) == (0, 16)


@pytest.mark.parametrize("system", ["The order is {}", "The time is 09:1{}"])
def test_a_reply_that_no_longer_fits_the_prompt_is_asked_for_again(system):
    ticks = itertools.count()
    model = ScriptedChatModel(lambda m: "Fine." if m[-1].type == "tool" else call("query_order", order_id=m[0].text))
    agent = graph_of(lambda messages: model.invoke([("system", system.format(next(ticks))), *messages]), [])
    (trial,) = run(agent, CASES[:1]).trials
    assert trial.tool_calls[0].args == {"order_id": system.format(1)}


def test_a_simulated_user_says_the_same_again():
    model = ScriptedChatModel([call("query_order", order_id="1"), "Fine."])
    user = ScriptedChatModel(lambda messages: f"Where is order {len(user.prompts)}? [DONE]")
    suite = {**MOCKS, "cases": [{"id": "a", "user": {"goal": "Find the order."}}]}
    evaluate(graph_of(model.invoke, []), suite, rounds=1, judge=user)
    played = [prompt for prompt in user.prompts if "Find the order." in prompt[0].text]
    assert (len(played), len(model.prompts)) == (1, 2)


def test_the_agents_changes_to_a_reply_are_made_once():
    model = ScriptedChatModel([call("query_order", order_id="1"), "Fine."])

    def ask(messages):
        reply = model.invoke(messages)
        reply.content += "!"
        return reply

    run(graph_of(ask, []), CASES[:1])
    assert [prompt[-2].text for prompt in model.prompts[1:]] == ["!"]


def test_a_fake_that_counts_its_calls_is_asked_again():
    def build():
        model = FakeMessagesListChatModel(responses=[call("query_order", order_id="1"), AIMessage("Fine.")])
        return graph_of(model.invoke, [])

    (trial,) = run(lambda messages: build().invoke({"messages": messages}), CASES[:1]).trials
    assert [each.tool for each in trial.tool_calls] == ["query_order"]


def test_a_shadow_makes_no_call_twice(model_server):
    model_server.reply, ran, lines = looks_up_then_refunds, [], []
    for number in range(6):
        messages = [{"role": "user", "content": f"Refund {number}."}]
        for step, mock in enumerate(MOCKS["tools"].values()):
            messages.append({"role": "assistant", **looks_up_then_refunds({"messages": messages})})
            messages.append({"role": "tool", "tool_call_id": str(step), "content": mock["returns"]})
        lines.append(json.dumps({"messages": [*messages, {"role": "assistant", "content": "Fine."}]}))
    Path("log.jsonl").write_text("\n".join(lines))
    report = shadow_files("log.jsonl", graph_of(ChatOpenAI(model="m").bind_tools(make_tools([])).invoke, ran))
    assert (len(model_server.requests), ran, report.disagreements) == (18, [], [])
