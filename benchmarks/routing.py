"""What `Shadow` and `Canary` add to a live request with two tool calls.

    python benchmarks/routing.py [--requests 100]

The bare agent and the two wrappers take turns, on new conversations and on ones with a long history. The delay is the
median CPU time until the request returns, less the bare agent's. What is left for other threads is timed apart.
"""

import argparse
import tempfile
from statistics import median
from time import process_time
from typing import Any

from langchain.agents import create_agent
from langchain_core.messages import BaseMessage
from recording import query_order, refund_order

from evaluator_agent import Canary, Shadow
from evaluator_agent.testing import Reply, ScriptedChatModel, call

EARLIER_TURNS = (0, 20, 200)


def rules(messages: list[BaseMessage]) -> Reply:
    order = next(message.text for message in reversed(messages) if message.type == "human").split()[-1]
    if messages[-1].type == "human":
        return call("query_order", order_id=order)
    return call("refund_order", order_id=order) if messages[-1].name == "query_order" else f"Refunded {order}: R-1001."


def serve(server: Any, number: int, turns: int) -> tuple[float, float]:
    """The milliseconds until the request returns, and those after it."""
    messages = []
    for order in range(number * turns, (number + 1) * turns):
        messages += [("user", f"Where is order {order}?"), ("assistant", f"Order {order} is on its way to you.")]
    started = process_time()
    server.invoke(
        {"messages": [*messages, ("user", f"Refund order {number}")]},
        {"configurable": {"thread_id": f"{turns}-{number}"}},
    )
    returned = process_time()
    if isinstance(server, Shadow | Canary):
        server.flush()
    return (returned - started) * 1000, (process_time() - returned) * 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=100)
    requests = parser.parse_args().requests
    live, candidate = (create_agent(ScriptedChatModel(rules), [query_order, refund_order]) for _ in range(2))
    print(
        "| Earlier turns | Bare request | `Shadow` adds | Afterwards | `Canary` adds | Afterwards |\n"
        + "|---" * 6
        + "|"
    )
    with tempfile.TemporaryDirectory() as store:
        servers = [live, Shadow(live, candidate, store=store), Canary(live, candidate, share=0.5, store=store)]
        for turns in EARLIER_TURNS:
            rows = [[serve(server, number, turns) for server in servers] for number in range(requests)]
            (bare, _), *wrapped = ([*map(median, zip(*column, strict=True))] for column in zip(*rows, strict=True))
            cells = [bare, *(each for delay, later in wrapped for each in (delay - bare, later))]
            print(f"| {turns} | {' | '.join(f'{each:.1f} ms' for each in cells)} |", flush=True)


if __name__ == "__main__":
    main()
