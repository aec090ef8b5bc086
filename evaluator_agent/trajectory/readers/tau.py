"""Reads the result files of tau-bench and tau2.

A task's reference actions do not become `expected`: they are one valid path, and the benchmarks grade the end state.
"""

from collections import Counter
from collections.abc import Iterator
from math import isclose
from typing import Any

from evaluator_agent._util.translation import t
from evaluator_agent.trajectory.events import Ending, Trajectory, Transcript
from evaluator_agent.trajectory.readers.assembly import assemble, end_with, epoch_seconds, model_use
from evaluator_agent.trajectory.readers.chat import conversation
from evaluator_agent.trajectory.readers.dialects import translate, unread_kinds
from evaluator_agent.trajectory.stop_reasons import STOP_REASONS
from evaluator_agent.trajectory.text import as_text
from evaluator_agent.trajectory.usage import total_tokens

_ENDINGS: dict[str, Ending] = {
    "max_steps": "step_limit",
    "too_many_errors": "step_limit",
    "timeout": "timeout",
    "agent_error": "crashed",
    "context_window_exceeded": "crashed",
}
_OUTAGES = ("user_error", "infrastructure_error")


def recognises_result(record: dict[str, Any]) -> bool:
    return "traj" in record and "task_id" in record


def read_result(record: dict[str, Any]) -> Iterator[Transcript]:
    """One entry of a tau-bench file."""
    unread: Counter[str] = Counter()
    trajectory = conversation(record["traj"], unread)
    if error := (record.get("info") or {}).get("error"):
        end_with(trajectory, "crashed", error)
    yield _transcript(record, trajectory, unread, record.get("reward"), as_text(record["task_id"]))


def recognises_simulation(record: dict[str, Any]) -> bool:
    return "termination_reason" in record and "task_id" in record


def simulations(results: dict[str, Any]) -> Iterator[Any]:
    """The simulations of a tau2 file, each with what the file says of them all."""
    for simulation in results["simulations"]:
        yield simulation | {"results_info": results.get("info")} if isinstance(simulation, dict) else simulation


def read_simulation(record: dict[str, Any]) -> Iterator[Transcript]:
    info = record.get("results_info") or {}
    environment, model = info.get("environment_info") or {}, (info.get("agent_info") or {}).get("llm")
    messages, uses = [], []
    for entry in record["messages"]:
        for item in entry.get("tool_messages") or [entry]:
            # The simulated user has tools of its own. The agent neither calls nor sees them.
            if item.get("requestor") == "user" or (item["role"] == "user" and item.get("tool_calls")):
                continue
            metadata: dict[str, Any] = {"timestamp": epoch_seconds(item.get("timestamp"))}
            if not (translated := translate(item)):
                raise ValueError(
                    t("a message has the role '{role}'; use system, user, assistant or tool", role=item["role"])
                )
            if translated[0]["role"] == "assistant":
                uses.append(model_use(model, item.get("usage")))
                metadata |= {"model": uses[-1].name, "tokens": total_tokens(uses[-1:])}
            messages += [message | metadata for message in translated]
    trajectory = assemble(messages, uses)
    trajectory.system_prompt = trajectory.system_prompt or as_text(record.get("policy") or environment.get("policy"))
    trajectory.tools = {name: as_text(tool.get("doc")) for name, tool in (environment.get("tool_defs") or {}).items()}
    trajectory.seconds = float(record.get("duration") or 0) or None
    reason = record["termination_reason"]
    if reason in _ENDINGS:
        end_with(trajectory, _ENDINGS[reason], STOP_REASONS["simulation_ended"].format(status=reason))
    elif reason in _OUTAGES:
        trajectory.outage = t(STOP_REASONS["simulation_ended"], status=reason)
    case_id = "/".join(filter(None, map(as_text, (environment.get("domain_name"), record["task_id"]))))
    yield _transcript(
        record, trajectory, unread_kinds(messages), (record.get("reward_info") or {}).get("reward"), case_id
    )


def _transcript(
    record: dict[str, Any], trajectory: Trajectory, unread: Counter[str], reward: Any, case_id: str
) -> Transcript:
    round_number = int(record.get("trial") or 0) + 1
    success = None if reward is None else isclose(float(reward), 1, abs_tol=1e-6)
    return Transcript(as_text(record.get("id")), trajectory, case_id, round_number, success=success, unread=unread)
