"""Reads SWE-agent's `.traj` files. Before it used function calls, an action was a command written in the reply."""

from collections.abc import Iterator

from evaluator_agent.trajectory.events import Transcript
from evaluator_agent.trajectory.readers.assembly import usage_sum
from evaluator_agent.trajectory.readers.sessions import Record, Session
from evaluator_agent.trajectory.stop_reasons import STOP_REASONS
from evaluator_agent.trajectory.text import as_text

_LIMITS = ("exit_cost", "exit_context", "exit_total_execution_time")


def recognises(record: Record) -> bool:
    history = record.get("history")
    if not (isinstance(history, list) and history and isinstance(history[0], dict)):
        return False
    return "role" in history[0] and ("trajectory" in record or "agent" in history[0])


def read(record: Record) -> Iterator[Transcript]:
    session, info = Session(), record.get("info") or {}
    waiting: list[str] = []  # the calls of the latest reply
    for number, message in enumerate(each for each in record["history"] if not each.get("is_demo")):
        if message["role"] == "assistant":
            calls = message.get("tool_calls") or []
            if not calls and (command := as_text(message.get("action")).strip()):
                calls = [{"id": str(number), "name": "bash", "args": {"command": command}}]
                message = message | {"content": as_text(message.get("thought")).strip()}
            session.add_item(message | {"tool_calls": calls})
            waiting = [call["id"] for call in calls]
        elif waiting and message["role"] in ("user", "tool"):
            session.add_result((message.get("tool_call_ids") or waiting)[0], message.get("content"))
            waiting = waiting[1:]
        else:
            session.add_item(message)
    # The history stops before the last observation, which the model never saw.
    if waiting and (steps := record.get("trajectory")):
        session.add_result(waiting[0], steps[-1].get("observation"))
    session.uses[None] = usage_sum(None, info.get("model_stats"), ("tokens_sent",), ("tokens_received",))
    if "exit_" in (status := as_text(info.get("exit_status"))) and status != "exit_command":
        limited = any(limit in status for limit in _LIMITS)
        session.stop = "step_limit" if limited else "crashed", STOP_REASONS["run_ended"].format(status=status)
    yield session.transcript()
