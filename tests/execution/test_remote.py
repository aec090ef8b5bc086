"""Agents on a real LangGraph server."""

import socket

import pytest
from langgraph.pregel.remote import RemoteGraph
from langgraph_server import serving
from trials import found, run

from evaluator_agent import EvaluatorError, evaluate
from evaluator_agent.execution.remote import remote_graph
from evaluator_agent.suite.agent import Endpoint

GRAPHS = """
from dataclasses import dataclass
from typing import TypedDict
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langgraph.graph import START, MessagesState, StateGraph
from evaluator_agent.testing import ScriptedChatModel, call

class RateLimitError(Exception):
    pass

def query_order(order_id: str):
    "Look an order up."
    return "delivered"

def refund_order(order_id: str):
    "Refund an order."
    return "R-1"

def reply(messages):
    last = messages[-1]
    if last.type == "tool":
        if "crash" in messages[0].text:
            raise KeyError("lost")
        return f"Seen {sum(m.type == 'human' for m in messages)}."
    if "busy" in last.text:
        raise RateLimitError("slow down")
    return call("refund_order" if "Refund" in last.text else "query_order", order_id=last.text.split()[-1])

review = HumanInTheLoopMiddleware({"refund_order": True})
shop = create_agent(ScriptedChatModel(reply), [query_order, refund_order], middleware=[review])

async def delegate(state):
    return {"messages": (await shop.ainvoke(state))["messages"][-1:]}

team = StateGraph(MessagesState).add_node(delegate).add_edge(START, "delegate").compile()

class Mail(TypedDict):
    subject: str
    label: str

@dataclass
class Context:
    level: dict

def label_it(state, config, runtime):
    return {"label": f"{config['configurable']['team']} {runtime.context.level['names'][0]}"}

builder = StateGraph(Mail, context_schema=Context).add_node(label_it).add_edge(START, "label_it")
triage = builder.compile(interrupt_before=["label_it"])
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    (folder / "served.py").write_text(GRAPHS)
    with serving({name: f"./served.py:{name}" for name in ("shop", "team", "triage")}, folder) as client:
        yield client


def trials(server, graph, **cases):
    agent = {"url": str(server.base_url), "graph": graph}
    report = evaluate(agent, [{"id": id, **case} for id, case in cases.items()], rounds=1, real_tools="all")
    assert server.post("/threads/search", json={}).json() == []
    return {trial.case_id: trial for trial in report.trials}


LOOKS_UP = {"calls": [{"tool": "query_order", "args": {"order_id": "7"}}]}


def test_calls_turns_and_interrupts_are_seen_and_the_threads_are_deleted(server):
    def seen(count):
        return {"final_matches": rf"^Seen {count}\.$", "max_tool_calls": 1}

    history = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    turns = [{"user": "Order 7", "expected": seen(count), "new_thread": count == 1} for count in (2, 3, 1)]
    result = trials(
        server,
        "shop",
        turns={"history": history, "turns": turns, "expected": LOOKS_UP},
        approved={
            "turns": [{"user": "Refund 7", "resume": "approve"}],
            "expected": {"pauses_before": "refund_order", "tools_called": "refund_order", **seen(1)},
        },
        wrong_order={"task_description": "Order 8", "expected": LOOKS_UP},
        result_is_no_answer={"task_description": "Order 7", "expected": {"final_contains": "delivered"}},
        crash={"task_description": "crash 7", "expected": LOOKS_UP},
    )
    assert {id: found(trial, "check") for id, trial in result.items() if trial.status != "passed"} == {
        "wrong_order": [("calls", 1)],
        "result_is_no_answer": [("final_contains", 3)],
        "crash": [("crashed", 3)],
    }


def test_a_subgraphs_calls_are_seen_through_a_remote_graph(server):
    graph = RemoteGraph("team", url=str(server.base_url), api_key=None)
    case = {"task_description": "Order 7", "expected": LOOKS_UP | {"final_matches": r"^Seen 1\.$"}}
    assert run(graph, case, real_tools="all").outcome == "passed"


def test_state_config_context_and_a_breakpoint(server):
    case = {"state": {"subject": "Invoice"}, "config": {"team": "billing"}, "context": {"level": {"names": ["two"]}}}
    case |= {"on_interrupt": "approve", "expected": {"final_state": {"label": "billing two"}}}
    assert trials(server, "triage", a=case)["a"].status == "passed"


def test_the_agent_is_not_blamed_for_its_provider_or_for_a_wrong_address(server):
    case = {"task_description": "busy", "expected": LOOKS_UP}
    assert trials(server, "shop", a=case)["a"].status == "unscored"
    assert trials(server, "missing", a=case)["a"].status == "unscored"
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        report = run({"url": f"http://127.0.0.1:{closed.getsockname()[1]}", "graph": "shop"}, case)
    assert report.outcome == "not_measured" and "did not run 'shop'" in " ".join(report.reasons)


def test_a_servers_store_is_not_touched(server):
    with pytest.raises(EvaluatorError, match="share one"):
        trials(server, "shop", a={"task_description": "Hi", "store": [{"namespace": "a", "key": "k", "value": {}}]})


def test_a_server_gets_no_key_but_the_one_that_the_suite_names(monkeypatch):
    monkeypatch.setenv("LANGSMITH_API_KEY", "made-up")
    for variable, sent in ((None, None), ("LANGSMITH_API_KEY", "made-up")):
        graph = remote_graph(Endpoint(url="http://127.0.0.1:2024", graph="shop", api_key_env=variable))
        assert graph.client.http.client.headers.get("x-api-key") == sent
