"""Small real agents and cases that many tests share."""

import json
from pathlib import Path

from langchain.agents import create_agent
from langchain_core.messages import ToolMessage
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import tools_condition

from evaluator_agent import evaluate
from evaluator_agent.testing import ScriptedChatModel


def make_tools(ran):
    @tool
    def query_order(order_id: str) -> str:
        """Look up an order."""
        ran.append("query_order")
        return f"order {order_id}: shipped"

    @tool
    def refund_order(order_id: str) -> str:
        """Refund an order."""
        ran.append("refund_order")
        return "refunded, R-1"

    return [query_order, refund_order]


def scripted_agent(script, tools=None, ran=None, **options):
    return create_agent(ScriptedChatModel(script), tools or make_tools([] if ran is None else ran), **options)


def tool_loop(script, tools_node):
    model = ScriptedChatModel(script)
    graph = StateGraph(MessagesState).add_node("tools", tools_node)
    graph.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
    graph.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
    return graph.compile()


def dispatching(script, run):
    """A graph whose own node answers each call with `run(name, args)`."""

    def answer(state):
        asked = state["messages"][-1].tool_calls
        return {"messages": [ToolMessage(run(each["name"], each["args"]), tool_call_id=each["id"]) for each in asked]}

    return tool_loop(script, answer)


def case(case_id="a", **fields):
    task = {} if "turns" in fields or "user" in fields else {"task_description": "Where is order 1?"}
    return {"id": case_id, "expected": {"final_matches": "."}} | task | fields


def run_cases(agent, *cases, judge=None, **settings):
    """One round of the cases, with real tools unless the settings say otherwise."""
    suite = {"rounds": 1, "real_tools": "all", "cases": list(cases) or [case()]} | settings
    return evaluate(agent, suite, judge=judge)


def calls(trial):
    return [(call.tool, call.status) for call in trial.tool_calls]


def results(trial):
    return [event["content"] for event in trace(trial) if event["event_type"] == "tool_result"]


def trace(trial):
    return [json.loads(line) for line in Path(trial.trace).read_text(encoding="utf-8").splitlines()]


def stored_bytes(folder=".evaluator"):
    return b"".join(path.read_bytes() for path in Path(folder).rglob("*") if path.is_file())


def write_project(agent_source, cases, **settings):
    Path("agent.py").write_text(agent_source, encoding="utf-8")
    suite = {"agent": "agent.py:agent", "rounds": 1, "cases": cases} | settings
    Path("suite.json").write_text(json.dumps(suite, ensure_ascii=False), encoding="utf-8")
