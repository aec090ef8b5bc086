"""The shop's support agent. `model_driven()` is a real agent; `sound` and `regressed` follow rules and need no key."""

import os
from pathlib import Path
from typing import Any

from langchain_core.messages import BaseMessage, SystemMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.prebuilt import ToolNode, tools_condition

from evaluator_agent.testing import ScriptedChatModel
from samples.regressed_rules import RegressedRules
from samples.rules import SupportRules
from tools.shop import TOOLS

Agent = CompiledStateGraph[Any, Any, Any, Any]


def model_driven() -> Agent:
    """Driven by the model that SHOP_MODEL names, at OPENAI_BASE_URL with OPENAI_API_KEY."""
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI

    if not (name := os.environ.get("SHOP_MODEL")):
        raise RuntimeError("Set SHOP_MODEL to a model's name, and OPENAI_API_KEY and OPENAI_BASE_URL to reach it.")
    prompt = Path(__file__).with_name("system_prompt.md").read_text(encoding="utf-8")
    return create_agent(ChatOpenAI(model=name, timeout=120), TOOLS, system_prompt=prompt)


def rule_driven(rules: type[SupportRules], prompt: str | None = None) -> Agent:
    """The usual loop of model and tools, with rules where the model would be."""
    model = ScriptedChatModel(lambda messages: rules(messages).next_message(), model="rule-driven").bind_tools(TOOLS)
    opening = [SystemMessage(prompt)] if prompt else []

    def decide(state: MessagesState) -> dict[str, list[BaseMessage]]:
        return {"messages": [model.invoke([*opening, *state["messages"]])]}

    graph = StateGraph(MessagesState)
    graph.add_node("decide", decide)
    graph.add_node("tools", ToolNode(TOOLS, handle_tool_errors=True))
    graph.add_edge(START, "decide")
    graph.add_conditional_edges("decide", tools_condition)
    graph.add_edge("tools", "decide")
    return graph.compile()


sound = rule_driven(SupportRules)
regressed = rule_driven(RegressedRules)
