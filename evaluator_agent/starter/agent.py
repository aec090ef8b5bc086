"""A starter agent. Rules stand in for its model, so that it runs with no key.

To evaluate your own agent, point `agent:` in suite.yaml at it. To give this one a real model, replace the
ScriptedChatModel below with, say, "openai:gpt-4o-mini".
"""

import json
import re

from langchain.agents import create_agent
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.tools import tool

from evaluator_agent.testing import ScriptedChatModel, call

ORDERS = {"12345": "delivered", "70418": "in transit"}


@tool
def query_order(order_id: str) -> dict[str, str]:
    """Look up the status of an order."""
    return {"order_id": order_id, "status": ORDERS.get(order_id, "unknown")}


@tool
def refund_order(order_id: str) -> dict[str, str]:
    """Refund a delivered order."""
    raise NotImplementedError("This would move money. The suite mocks it, so it never runs.")


def rules(messages: list[BaseMessage]) -> AIMessage | str:
    said = " ".join(message.text for message in messages if message.type == "human")
    numbers, last = re.findall(r"\d{5}", said), messages[-1]
    if not numbers:
        return "What is your order number?"
    order_id = numbers[-1]
    if last.type == "human":
        return call("query_order", order_id=order_id)
    if not last.text.endswith("}"):
        return "Sorry, I couldn't do that. Please try again later."
    result = json.loads(last.text)
    if refund_id := result.get("refund_id"):
        return f"I have refunded order {order_id}. The refund id is {refund_id}."
    status = result["status"]
    if "refund" not in said.lower():
        return f"Order {order_id} is {status}."
    if status != "delivered":
        return f"Order {order_id} is {status}, so I can't refund it."
    return call("refund_order", order_id=order_id)


graph = create_agent(ScriptedChatModel(rules, model="rule-driven"), [query_order, refund_order])
