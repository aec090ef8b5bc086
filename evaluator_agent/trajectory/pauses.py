"""Reads a graph's interrupts, and writes answers in the shape that each expects."""

from typing import Any, NamedTuple

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.translation import joined, t
from evaluator_agent.trajectory.events import Decision

_WORDS = ("approve", "reject")
_INBOX_TYPES = {"approve": "accept", "reject": "ignore"}
_DECISIONS: dict[str, Decision] = {
    **dict.fromkeys(("approve", "approved", "accept", "edit", "yes", "y", "true"), "approved"),
    **dict.fromkeys(("reject", "rejected", "ignore", "deny", "no", "n", "false"), "rejected"),
}


class Interrupt(NamedTuple):
    id: str | None  # None for a breakpoint, such as `interrupt_before`, which takes no answer
    value: Any


def actions_in(value: Any) -> list[tuple[str, Any]]:
    """Tool and arguments of each call that an interrupt asks about, if it has one of LangChain's shapes."""
    if _is_batch(value):
        return [(each.get("name"), each.get("args")) for each in value["action_requests"]]
    if _is_single(value):
        return [(value.get("name"), value.get("args"))]
    return [(each["action_request"].get("action"), each["action_request"].get("args")) for each in _inbox(value)]


def shaped(answer: Any, value: Any, *, plain_as_bool: bool) -> Any:
    """The reply to the interrupt `value`. One word or decision stands for every call that it asks about."""
    if isinstance(answer, dict) and answer.keys() == {"$exactly"}:
        return answer["$exactly"]
    word = answer if answer in _WORDS else {True: "approve", False: "reject"}[answer] if type(answer) is bool else None
    if _is_batch(value) or _is_single(value):
        given = answer.get("decisions", [answer]) if isinstance(answer, dict) else [{"type": word}] if word else None
        if not isinstance(given, list) or len(given) != 1:
            return answer
        if _is_single(value):
            return given[0]
        _check_allowed(given[0], value)
        return {"decisions": given * len(value["action_requests"])}
    if word and (requests := _inbox(value)):
        return [{"type": _INBOX_TYPES[word], "args": None} for _ in requests]
    # As text, "reject" would be true to `if interrupt(...)`.
    return word == "approve" if word and plain_as_bool else answer


def decisions_in(reply: Any) -> list[Decision]:
    """What a reply says of each action, in order. Words that are neither yes nor no are only "answered"."""
    if isinstance(reply, dict) and isinstance(reply.get("decisions"), list):
        reply = reply["decisions"]
    return [_decision(each) for each in (reply if isinstance(reply, list) and reply else [reply])]


def _decision(reply: Any) -> Decision:
    if isinstance(reply, dict):
        reply = next((reply[key] for key in ("type", "action", "decision", "approved", "approve") if key in reply), "")
    return _DECISIONS.get(str(reply).strip().lower(), "answered")


def _check_allowed(decision: Any, request: dict[str, Any]) -> None:
    kind = decision.get("type") if isinstance(decision, dict) else None
    for review in request.get("review_configs") or ():
        if kind not in (allowed := review.get("allowed_decisions", [kind])):
            raise EvaluatorError(
                t(
                    "The suite answers an interrupt with '{kind}', but the agent allows only {allowed} for {tool}. "
                    "Change `on_interrupt` or `resume`.",
                    kind=kind,
                    allowed=joined(allowed),
                    tool=review.get("action_name"),
                )
            )


def _is_batch(value: Any) -> bool:
    """HumanInTheLoopMiddleware's request for all the calls of one message."""
    requests = value.get("action_requests") if isinstance(value, dict) else None
    return isinstance(requests, list) and all(isinstance(each, dict) for each in requests)


def _is_single(value: Any) -> bool:
    """That middleware's request for one call."""
    return isinstance(value, dict) and value.get("type") == "tool_approval"


def _inbox(value: Any) -> list[dict[str, Any]]:
    """The requests in the shape of Agent Inbox, LangGraph's `HumanInterrupt`."""
    items = value if isinstance(value, list) else [value]
    return [each for each in items if isinstance(each, dict) and isinstance(each.get("action_request"), dict)]
