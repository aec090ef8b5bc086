"""What LangChain injects into a tool is no argument of the call, though its older releases show it to callbacks."""

import json
from pathlib import Path
from typing import Annotated

import pytest
from langchain.agents import create_agent
from langchain.tools import InjectedState, ToolRuntime, tool
from shop_agents import run_cases, trace

from evaluator_agent import TrajectoryRecorder
from evaluator_agent.testing import ScriptedChatModel, call


@tool
def refund_order(order_id: str, runtime: ToolRuntime, state: Annotated[dict, InjectedState]) -> str:
    """Refund an order."""
    return f"Refunded in {len(state['messages'])} messages."


def agent():
    return create_agent(ScriptedChatModel([call("refund_order", order_id="1"), "Done."]), [refund_order])


@pytest.mark.parametrize(
    ("settings", "result"),
    [
        ({}, "Refunded in 2 messages."),
        ({"tools": {"refund_order": {"function": lambda **given: repr(given)}}}, "{'order_id': '1'}"),
    ],
)
def test_a_trial_and_its_mocks_get_only_the_models_arguments(settings, result):
    (trial,) = run_cases(agent(), **settings).trials
    requested, answered = (event for event in trace(trial) if event.get("tool"))
    assert (requested["args"], answered["content"]) == ({"order_id": "1"}, result)


def test_the_recorder_keeps_only_the_models_arguments():
    recorder = TrajectoryRecorder(store="recorded")
    agent().invoke({"messages": [("user", "Refund 1.")]}, {"callbacks": [recorder]})
    recorder.export("traffic.jsonl")
    (requested,) = json.loads(Path("traffic.jsonl").read_text())["messages"][1]["tool_calls"]
    assert json.loads(requested["function"]["arguments"]) == {"order_id": "1"}
