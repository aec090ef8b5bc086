"""Errors that are recognised without a type of their own, and lookalikes that stay the agent's crashes."""

import sqlite3
from contextlib import closing

import pytest
from langchain.agents.middleware import wrap_model_call, wrap_tool_call
from langchain_core.runnables import RunnableLambda
from langgraph.graph import START, MessagesState, StateGraph
from shop_agents import case, run_cases, scripted_agent

from evaluator_agent import Suite
from evaluator_agent._util.loop import run_sync
from evaluator_agent.execution.runner import TrialRunner
from evaluator_agent.testing import call

SCRIPT = [call("query_order", order_id="1"), "Shipped."]


class SyncFirstRunner(TrialRunner):
    prefers_sync = True


def run_sync_first(agent):
    suite = Suite(agent=agent, real_tools="all", cases=[case()])
    return run_sync(SyncFirstRunner(suite).run_trial(suite.cases[0], 1))


def graph_of(node):
    return StateGraph(MessagesState).add_node("only", node).add_edge(START, "only").compile()


def sync_hook(request, handler):
    return handler(request)


async def async_hook(request, handler):
    return await handler(request)


async def async_node(state):
    return {"messages": [("assistant", "Shipped.")]}


@pytest.mark.parametrize("middleware", [wrap_model_call, wrap_tool_call])
def test_an_agent_with_sync_middleware_is_retried_with_invoke(middleware):
    report = run_cases(scripted_agent(SCRIPT, middleware=[middleware(sync_hook)]), rounds=3)
    assert [trial.answer for trial in report.trials] == ["Shipped."] * 3


@pytest.mark.parametrize(
    "agent",
    [
        scripted_agent(SCRIPT, middleware=[wrap_model_call(async_hook)]),
        scripted_agent(SCRIPT, middleware=[wrap_tool_call(async_hook)]),
        graph_of(async_node),
        RunnableLambda(async_node),
        RunnableLambda(lambda given: next(RunnableLambda(async_node).stream(given)), afunc=async_node),
    ],
    ids=["model hook", "tool hook", "node", "lambda", "streamed lambda"],
)
def test_an_async_only_agent_is_retried_with_ainvoke(agent):
    assert run_sync_first(agent).trajectory.events[-1].content == "Shipped."


def test_an_agent_that_supports_neither_method_crashes():
    agent = scripted_agent(SCRIPT, middleware=[wrap_model_call(sync_hook), wrap_tool_call(async_hook)])
    assert run_cases(agent).trials[0].ending == run_sync_first(agent).trajectory.ending == "crashed"


def test_the_agents_own_error_is_not_retried_whatever_it_says():
    attempts = []

    def node(state):
        attempts.append(state)
        raise NotImplementedError("Asynchronous implementation of refunds is not available")

    assert (run_cases(graph_of(node)).trials[0].ending, len(attempts)) == ("crashed", 1)
    assert run_sync_first(graph_of(lambda state, missing: state)).needs_call is None


def test_a_sqlite_connection_from_another_thread_stops_the_run():
    with closing(sqlite3.connect(":memory:")) as connection:
        report = run_cases(lambda messages: str(connection.execute("SELECT 1").fetchone()))
    assert report.outcome == "not_measured" and "check_same_thread=False" in report.reasons[0]


def test_other_misuse_of_sqlite_is_the_agents_crash():
    def agent(messages):
        with closing(sqlite3.connect(":memory:")) as connection:
            connection.execute("SELECT 1; SELECT 2")

    assert run_cases(agent).trials[0].status == "failed"
