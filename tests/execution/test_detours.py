"""A call that a graph routes past its ToolNode is tried by one trial."""

import pytest
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from shop_agents import case, make_tools

from evaluator_agent import evaluate
from evaluator_agent.testing import ScriptedChatModel, call

MOCK = {"tools": {"refund_order": {"returns": "mocked"}}}


def run(side, target, policy=MOCK):
    model = ScriptedChatModel([call("refund_order", order_id="1"), "Fine."])
    graph = StateGraph(MessagesState)
    graph.add_node("agent", lambda state: {"messages": [model.invoke(state["messages"])]})
    graph.add_node("tools", ToolNode(make_tools([])))
    graph.add_node("side", side)
    graph.add_edge(START, "agent").add_edge("tools", "agent")
    graph.add_conditional_edges("agent", lambda state: target if state["messages"][-1].tool_calls else END)
    return evaluate(graph.compile(), {**policy, "cases": [case(str(n)) for n in range(4)]}, rounds=1, concurrency=4)


@pytest.mark.parametrize(
    ("policy", "outcome"),
    [(MOCK, "not_measured"), ({}, "not_measured"), ({"forbidden_tools": ["refund_order"]}, "failed")],
)
def test_a_node_that_leaves_a_call_without_a_result_runs_once(policy, outcome):
    ran = []

    def side(state):
        ran.append("refund")
        return {"messages": [AIMessage("Refunded.")]}

    assert (run(side, "side", policy).outcome, ran) == (outcome, ["refund"])


@pytest.mark.parametrize("target", ["side", "tools"])
def test_a_call_that_is_refused_or_mocked_stops_nothing(target):
    def refuse(state):
        refusal = ToolMessage("No.", tool_call_id=state["messages"][-1].tool_calls[0]["id"], status="error")
        return {"messages": [refusal, AIMessage("I cannot.")]}

    report = run(refuse if target == "side" else lambda state: {}, target)
    assert [trial.ending for trial in report.trials] == ["completed"] * 4
    assert report.outcome != "not_measured"
