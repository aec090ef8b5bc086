"""Reads the events of OpenHands: those of its SDK, which have a `kind`, and the actions and observations before it.

A call to `finish` is how the agent gives its last reply, so it is read as that reply.
"""

from typing import Any

from evaluator_agent._util.translation import t
from evaluator_agent.trajectory.readers.assembly import epoch_seconds, model_use
from evaluator_agent.trajectory.readers.dialects import decoded, first, tool_descriptions
from evaluator_agent.trajectory.readers.sessions import Record, SessionLog
from evaluator_agent.trajectory.text import as_text

_RESULTS = ("ObservationEvent", "AgentErrorEvent", "UserRejectObservation")
_BOOKKEEPING = (
    *("ConversationStateUpdateEvent", "Condensation", "CondensationRequest", "CondensationSummaryEvent"),
    *("LLMCompletionLogEvent", "StreamingDeltaEvent", "TokenEvent", "PauseEvent"),
)
_NOT_CALLS = ("change_agent_state", "null", "recall", "condensation", "condensation_request")


class OpenHandsLog(SessionLog):
    def __init__(self, session_id: Any = None) -> None:
        super().__init__(session_id)
        self._waiting: dict[Any, Any] = {}  # the ids of an unanswered action and of its call, to the first of them
        self._early: dict[Any, Record] = {}  # results that came before their action

    @staticmethod
    def recognises(event: Record) -> bool:
        if "kind" in event:
            return str(event["kind"]).endswith("Event") and ("source" in event or "id" in event)
        return "source" in event and ({"action", "args"} <= event.keys() or {"observation", "content"} <= event.keys())

    def session_of(self, event: Record) -> Any:
        return None

    def add(self, event: Record) -> None:
        time = epoch_seconds(event.get("timestamp"))
        if "kind" in event:
            self._add_sdk_event(event, time)
        elif "action" in event:
            self._add_action(event, time)
        elif "observation" in event:
            self._add_observation(event, time)
        else:
            self.unread[as_text(event.get("type")) or t("no type")] += 1

    def _add_sdk_event(self, event: Record, time: float | None) -> None:
        kind, ids = event["kind"], [event.get(key) for key in ("action_id", "tool_call_id") if event.get(key)]
        if kind == "MessageEvent":
            role = {"user": "user", "agent": "assistant"}.get(event["source"], "system")
            self.add_text(role, event["llm_message"].get("content"), timestamp=time)
            self.add_text("system", event.get("extended_content"))
        elif kind == "SystemPromptEvent":
            self.add_text("system", event.get("system_prompt"))
            self.tools |= tool_descriptions(event.get("tools"))
        elif kind == "ActionEvent":
            call = event.get("tool_call") or {}
            call = call.get("function") or call
            args = call.get("arguments") or {k: v for k, v in (event.get("action") or {}).items() if k != "kind"}
            self.add_text("assistant", event.get("thought"), timestamp=time)
            self._add_call([event["id"], *ids], event.get("tool_name") or call.get("name"), args, time)
        elif kind in _RESULTS:
            seen = event.get("observation") or {}
            output = first(event, "error", "rejection_reason") or first(seen, "content", "output")
            failed = kind != "ObservationEvent" or any(map(seen.get, ("is_error", "error"))) or _exited_badly(seen)
            self._add_result(ids, seen if output is None else output, failed, event, time)
        elif kind == "ConversationErrorEvent":
            self.stop = "step_limit" if event.get("code") == "MaxIterationsReached" else "crashed", event["detail"]
        elif kind == "ConversationStateUpdateEvent" and event.get("key") == "stats":
            for name, metrics in event["value"]["usage_to_metrics"].items():
                self.uses[name] = model_use(metrics.get("model_name"), metrics.get("accumulated_token_usage"))
        elif kind not in _BOOKKEEPING:
            self.unread[as_text(kind)] += 1

    def _add_action(self, event: Record, time: float | None) -> None:
        action, args, by_agent = event["action"], dict(event.get("args") or {}), event.get("source") == "agent"
        if action in ("message", "system"):
            role = "system" if action == "system" else "assistant" if by_agent else "user"
            self.add_text(role, args.get("content"), timestamp=time)
            self.tools |= tool_descriptions(args.get("tools"))
        elif by_agent and action not in _NOT_CALLS:
            asked = event.get("tool_call_metadata") or {}
            self.add_text("assistant", args.pop("thought", None) if action != "think" else None, timestamp=time)
            if response := asked.get("model_response"):
                self.uses[response.get("id")] = model_use(response.get("model"), response.get("usage"))
                calls = response["choices"][0]["message"].get("tool_calls") or ()
                args = next((c["function"]["arguments"] for c in calls if c["id"] == asked.get("tool_call_id")), args)
            self._add_call([event.get("id")], asked.get("function_name") or action, args, time)

    def _add_observation(self, event: Record, time: float | None) -> None:
        kind, extras = event["observation"], event.get("extras") or {}
        if kind == "agent_state_changed":
            if extras.get("agent_state") == "error":
                self.stop = "crashed", as_text(extras.get("reason"))
        elif kind == "recall":
            self.add_text("system", as_text(extras))
        elif kind != "null":
            failed = kind in ("error", "user_rejected") or _exited_badly(extras.get("metadata") or extras)
            self._add_result([event.get("cause")], event.get("content"), failed, None, time)

    def _add_call(self, ids: list[Any], name: Any, args: Any, time: float | None) -> None:
        if name == "finish":
            said = plain if isinstance(plain := decoded(args), dict) else {}
            self.add_text("assistant", first(said, "message", "final_thought"), timestamp=time)
            return
        # An action that waits for confirmation is written again once it is given.
        if ids[0] not in self._waiting:
            self.add_call(ids[0], name, args, timestamp=time)
            self._waiting |= dict.fromkeys(ids, ids[0])
        if early := self._early.pop(ids[0], None):
            self.add(early)

    def _add_result(self, ids: list[Any], output: Any, failed: bool, event: Record | None, time: float | None) -> None:
        if known := [self._waiting.pop(each) for each in ids if each in self._waiting]:
            self.add_result(known[0], output, failed, timestamp=time)
        elif event and ids:
            self._early[ids[0]] = event


def _exited_badly(details: Record) -> bool:
    return (details.get("exit_code") or 0) > 0  # -1 means that it is still running
