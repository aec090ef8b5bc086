"""What recording adds to a live request with two tool calls.

    python benchmarks/recording.py [--requests 500]

Requests with and without the recorder take turns. The time added is the difference between the median CPU times of the
request's own thread and its tool threads; the recorder's thread is timed apart. Exits with 1 if it is 1 ms or more.
"""

import argparse
import sys
import tempfile
import threading
from statistics import median
from time import clock_gettime, process_time, pthread_getcpuclockid
from typing import Any

from langchain.agents import create_agent
from langchain_core.tools import tool

from evaluator_agent import TrajectoryRecorder
from evaluator_agent._util.loop import THREAD_NAME
from evaluator_agent.testing import ScriptedChatModel, call

TARGET_MS = 1


@tool
def query_order(order_id: str) -> dict[str, str]:
    """Look up an order."""
    return {"order_id": order_id, "status": "delivered", "phone": "13912345678"}


@tool
def refund_order(order_id: str) -> dict[str, str]:
    """Refund an order."""
    return {"refund_id": "R-1001"}


def writer_seconds() -> float:
    writers = (thread.ident for thread in threading.enumerate() if thread.name == THREAD_NAME)
    return sum(clock_gettime(pthread_getcpuclockid(ident)) for ident in writers if ident)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=500)
    requests = parser.parse_args().requests
    script: list[Any] = [call("query_order", order_id="7"), call("refund_order", order_id="7"), "Refunded: R-1001."]
    agent: Any = create_agent(ScriptedChatModel(script), [query_order, refund_order])
    with tempfile.TemporaryDirectory() as store:
        recorder = TrajectoryRecorder(store=store)

        def serve(number: int, callbacks: list[TrajectoryRecorder]) -> float:
            config: Any = {"callbacks": callbacks, "configurable": {"thread_id": f"t{number}"}}
            started = process_time() - writer_seconds()
            agent.invoke({"messages": [("user", "Refund order 7")]}, config)
            recorder.flush()
            return (process_time() - writer_seconds() - started) * 1000

        serve(-1, [recorder])
        warm = writer_seconds()
        pairs = [(serve(number, []), serve(number, [recorder])) for number in range(requests)]
        writing = (writer_seconds() - warm) * 1000 / requests
    plain, recorded = map(median, zip(*pairs, strict=True))
    print(f"Request: {plain:.2f} ms. Recorded: {recorded:.2f} ms ({recorded / plain:.2f} times).")
    print(f"Added: {recorded - plain:.2f} ms. On the recorder's own thread: {writing:.2f} ms. Lost: {recorder.lost}.")
    return int(recorded - plain >= TARGET_MS)


if __name__ == "__main__":
    sys.exit(main())
