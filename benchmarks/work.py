"""The two agents that every harness evaluates. Each calls two tools, then answers."""

import json
from typing import Any

from wording import answer, order_in, record

TOOLS = ["find_order", "track_parcel"]
NEEDLE = "shipped"
Message = dict[str, Any]


async def find_order(order: str) -> str:
    """Look up an order."""
    return "order {order}: {items} items, paid, parcel P-{order}".format_map(record(order))


async def track_parcel(order: str) -> str:
    """Track the parcel of an order."""
    return "parcel P-{order}: shipped with {carrier}, arrives {day}".format_map(record(order))


async def plain_agent(messages: list[Message]) -> list[Message]:
    """An agent with no model, so that all the time measured is the harness's."""
    order = order_in(messages[-1]["content"])
    replies: list[Message] = []
    for tool in (find_order, track_parcel):
        name = tool.__name__
        function = {"name": name, "arguments": json.dumps({"order": order})}
        replies += [
            {
                "role": "assistant",
                "content": None,
                "tool_calls": [{"id": name, "type": "function", "function": function}],
            },
            {"role": "tool", "tool_call_id": name, "content": await tool(order)},
        ]
    return [*replies, {"role": "assistant", "content": answer(order)}]


def model_agent() -> Any:
    """A LangChain agent whose model is the stub."""
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI

    return create_agent(ChatOpenAI(model="agent"), [find_order, track_parcel], system_prompt="You are a support agent.")
