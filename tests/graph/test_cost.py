"""What a run is said to cost, against what its model was really asked."""

import pytest
from langchain_core.messages import AIMessage
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from shop_agents import case, make_tools

from evaluator_agent import evaluate
from evaluator_agent.testing import ScriptedChatModel, call

USAGE = {"usage_metadata": {"input_tokens": 100, "output_tokens": 0, "total_tokens": 100}}
SUITE = {
    "rounds": 1,
    "tools": {"query_order": {"returns": "shipped"}},
    "prices": {"scripted": {"input": 10_000, "output": 0}},  # 1 for a call
    "cases": [case(str(number)) for number in range(8)],
}


def probed_agent(same_prompt=False):
    """Its node reads the calls, so the trials that reach a mocked tool are begun again after a probe."""
    script = [call("query_order", order_id="1").model_copy(update=USAGE), AIMessage("Shipped.", **USAGE)]
    model = ScriptedChatModel(script, delay=0.01)

    async def ask(state):
        system = "Help." if same_prompt else f"This is call {len(model.prompts)}."
        reply = await model.ainvoke([("system", system), *state["messages"]])
        return {"messages": [reply if len(reply.tool_calls) < 5 else AIMessage("That is too much.")]}

    graph = StateGraph(MessagesState).add_node(ask).add_node("tools", ToolNode(make_tools([])))
    graph.add_conditional_edges("ask", lambda state: "tools" if state["messages"][-1].tool_calls else END)
    return graph.add_edge(START, "ask").add_edge("tools", "ask").compile(), model


def test_attempts_that_were_begun_again_count_in_the_cost_but_in_no_trial():
    agent, model = probed_agent()
    report = evaluate(agent, SUITE)
    discarded = len(model.prompts) - 16
    assert discarded > 0
    assert (report.summary.cost, report.summary.mean_tokens) == (pytest.approx(len(model.prompts)), 200)
    assert f"begun again used {100 * discarded} tokens" in " ".join(report.notes)


def test_a_reply_that_is_used_again_counts_once():
    agent, model = probed_agent(same_prompt=True)
    report = evaluate(agent, SUITE)
    assert (len(model.prompts), report.summary.cost, report.summary.mean_tokens) == (16, pytest.approx(16), 200)
    assert "begun again" not in " ".join(report.notes)


def test_they_count_in_the_budget():
    agent, model = probed_agent()
    report = evaluate(agent, SUITE, concurrency=1, max_tokens=300)
    assert (report.summary.trials, len(model.prompts)) == (1, 3)
