"""Reads the Agent Trajectory Interchange Format (ATIF), versions 1.x."""

from collections.abc import Iterator
from typing import Any

from evaluator_agent._util.translation import t
from evaluator_agent.trajectory.events import ModelUse, Transcript
from evaluator_agent.trajectory.readers.assembly import NO_CALL, assemble, epoch_seconds, has_counts, model_use
from evaluator_agent.trajectory.readers.dialects import Message, first, tool_descriptions, translate, unread_kinds
from evaluator_agent.trajectory.text import as_text, message_text
from evaluator_agent.trajectory.usage import total_tokens


def recognises(record: dict[str, Any]) -> bool:
    return "steps" in record and ("agent" in record or str(record.get("schema_version")).upper().startswith("ATIF"))


def read(record: dict[str, Any]) -> Iterator[Transcript]:
    agent, totals = record.get("agent") or {}, record.get("final_metrics") or {}
    uses: list[ModelUse] = []
    messages = list(_messages(record, uses, inside=None))
    if not messages:
        raise ValueError(t("an ATIF trajectory with no steps"))
    if not any(map(has_counts, uses)):
        usage = {key.removeprefix("total_"): count for key, count in totals.items()}
        uses.append(model_use(agent.get("model_name"), usage))
    trajectory = assemble(messages, uses)
    trajectory.tools = tool_descriptions(agent.get("tool_definitions"))
    for event in trajectory.events:
        event.message_index = messages[event.message_index or 0]["index"]
    yield Transcript(as_text(first(record, "trajectory_id", "session_id")), trajectory, unread=unread_kinds(messages))


def _messages(record: dict[str, Any], uses: list[ModelUse], inside: str | None) -> Iterator[Message]:
    subagents = {first(sub, "trajectory_id", "session_id"): sub for sub in record.get("subagent_trajectories") or ()}
    for index, step in enumerate(record["steps"]):
        if index == len(record["steps"]) - 1:
            for subagent in _unreferenced(subagents, step):
                yield from _messages(subagent, uses, inside=NO_CALL)
        metadata = {
            "timestamp": epoch_seconds(step.get("timestamp")),
            "inside": inside,
            "index": None if inside else index,
        }
        # What a sub-agent was told comes from the agent, not from the user.
        role = "system" if inside and step["source"] == "user" else step["source"]
        translated = translate({"role": role, "content": step.get("message"), "tool_calls": step.get("tool_calls")})
        if not translated:
            raise ValueError(
                t("step {number} has the source '{role}'; use system, user or agent", number=index + 1, role=role)
            )
        message: Message = translated[0] | metadata
        if message["role"] == "assistant" and not step.get("is_copied_context"):
            model = step.get("model_name") or (record.get("agent") or {}).get("model_name")
            uses.append(model_use(model, step.get("metrics")))
            message |= {"model": uses[-1].name, "tokens": total_tokens(uses[-1:])}
        for place, call in enumerate(message.get("tool_calls") or ()):
            call["id"] = call["id"] or f"{inside}/{index}/{place}"
        yield message
        for call_id, result in _results(step, [call["id"] for call in message.get("tool_calls") or ()]):
            for reference in result.get("subagent_trajectory_ref") or ():
                if subagent := subagents.pop(first(reference, "trajectory_id", "session_id"), None):
                    yield from _messages(subagent, uses, inside=call_id)
            role = "tool" if message["role"] == "assistant" else "system"
            yield {"role": role, "content": message_text(result.get("content")), "tool_call_id": call_id} | metadata


def _unreferenced(subagents: dict[Any, Any], last_step: dict[str, Any]) -> list[dict[str, Any]]:
    """Sub-agents that no result points to. Their work is placed before the last step."""
    results = (last_step.get("observation") or {}).get("results") or ()
    return [] if any(result.get("subagent_trajectory_ref") for result in results) else list(subagents.values())


def _results(step: dict[str, Any], call_ids: list[str]) -> list[tuple[str, dict[str, Any]]]:
    """Each result with its call. One that names no call, such as a terminal's screen, answers all that are left."""
    results = (step.get("observation") or {}).get("results") or ()
    paired = [(as_text(result["source_call_id"]), result) for result in results if result.get("source_call_id")]
    loose = [result for result in results if not result.get("source_call_id")]
    answered = {call_id for call_id, _ in paired}
    left = [call_id for call_id in call_ids if call_id not in answered]
    if len(loose) == 1 and left:
        loose *= len(left)
    return paired + list(zip(left + [NO_CALL] * len(loose), loose, strict=False))
