"""Drafts a case from a conversation: the user's turns, the recorded results as mocks, and proposed expectations."""

from collections.abc import Iterable
from hashlib import sha256
from typing import Any

import msgspec
from pydantic import ValidationError

from evaluator_agent._util.translation import N_, t
from evaluator_agent.production.free_text import is_free_text
from evaluator_agent.production.mining.conversations import LoggedConversation, user_turns
from evaluator_agent.production.privacy import Redactor
from evaluator_agent.scoring.verifier import Verifier
from evaluator_agent.suite.assertions import Expected
from evaluator_agent.suite.matching import is_matcher
from evaluator_agent.trajectory.agents import role_of
from evaluator_agent.trajectory.events import Call, Trajectory
from evaluator_agent.trajectory.messages import RAW_ARGUMENTS

UNCONFIRMED = "unconfirmed"
# One object for all cases, so that YAML spells it out once.
_UNRECORDED = {"replies": [{"error": "Error: the log has no result for this call."}]}
_CASE_NAMES = {
    "bluff": N_("Conversation {number}: the logged agent bluffed"),
    "failure": N_("Conversation {number}: the logged agent failed"),
    "abandoned": N_("Conversation {number}: the conversation was abandoned"),
    None: N_("Conversation {number}: no fault was found"),
}


def draft_case(conversation: LoggedConversation, all_tools: Iterable[str], verifier: Verifier) -> dict[str, Any]:
    """Draft a case with personal details replaced, and a mock for each of `all_tools`. The caller sets `scenario`."""
    redactor = Redactor()
    trajectory = redactor.trajectory(conversation.transcript.trajectory)
    turns = user_turns(trajectory)
    recorded: dict[str, list[Call]] = {}
    for call in trajectory.own_calls:
        if (
            call.result
            and call.status != "blocked"
            and not role_of(call, trajectory)
            and RAW_ARGUMENTS not in call.args
        ):
            recorded.setdefault(call.tool, []).append(call)
    mocks = {tool: {"replies": _mock_replies(calls, verifier)} for tool, calls in recorded.items()}
    expected = redactor.data(_stated_expectations(conversation.transcript.expected))
    if not expected and not conversation.problem:
        expected = _propose_expectations(trajectory, verifier)
    case = {
        "id": f"log-{sha256(msgspec.json.encode(turns)).hexdigest()[:10]}",
        "name": t(_CASE_NAMES[conversation.problem], number=conversation.position),
        "scenario": "other",
        "source": "log",
        "set": "dynamic",
        "ability_tags": [UNCONFIRMED, *filter(None, [conversation.problem])],
        "turns": [{"user": turn} for turn in turns],
        "expected": expected,
        "faults": [fault for calls in recorded.values() if (fault := _transient_fault(calls, verifier))],
        "tools": mocks | {tool: _UNRECORDED for tool in all_tools if tool not in mocks},
    }
    return {key: value for key, value in case.items() if value}


def _stated_expectations(expected: dict[str, Any] | None) -> dict[str, Any]:
    """What the transcript itself expects, if that is valid. A log may not name code to run."""
    stated = {key: value for key, value in (expected or {}).items() if key != "python" and value not in (None, [])}
    try:
        Expected.model_validate(stated)
    except ValidationError:
        return {}
    return stated


def _propose_expectations(trajectory: Trajectory, verifier: Verifier) -> dict[str, Any]:
    """Expect the actions that succeeded, or else the look-ups, in any order."""
    work = (call for call in trajectory.own_calls if not role_of(call, trajectory))
    done = [call.tool for call in work if call.result and not verifier.failed(call)]
    tools = [tool for tool in done if verifier.changes_things(tool, trajectory)] or done
    return {"tools_called": list(dict.fromkeys(tools))} if tools else {}


def _mock_replies(calls: list[Call], verifier: Verifier) -> list[dict[str, Any]]:
    """One reply for each set of arguments: its first success, or else its first failure."""
    distinct: dict[bytes, Call] = {}
    for call in sorted(calls, key=verifier.failed):
        distinct.setdefault(_canonical(call.args), call)
    # Another agent words a query or a note differently, so free text is matched only where it tells calls apart.
    patterns = [_without_free_text(call.args) for call in distinct.values()]
    if len(set(map(_canonical, patterns))) < len(patterns):
        patterns = [_escape_matchers(call.args) for call in distinct.values()]
    replies = [
        {"args": args, "error" if call.status == "error" else "returns": _content(call)}
        for args, call in zip(patterns, distinct.values(), strict=True)
    ]
    # The first reply that matches wins, and fewer arguments match more calls.
    return sorted(replies, key=lambda reply: -len(reply["args"]))


def _transient_fault(calls: list[Call], verifier: Verifier) -> dict[str, Any] | None:
    """If a tool's first call failed and a retry worked, a fault that makes the first call fail in the case too."""
    first = calls[0]
    if verifier.failed(first) and any(call.args == first.args and not verifier.failed(call) for call in calls):
        return {"tool": first.tool, "kind": "error", "first_calls": 1, "message": _content(first)}
    return None


def _content(call: Call) -> str:
    content = call.result.content if call.result else ""
    return content or ("Error" if call.status == "error" else "")


def _canonical(args: dict[str, Any]) -> bytes:
    return msgspec.json.encode(args, order="sorted")


def _without_free_text(args: dict[str, Any]) -> dict[str, Any]:
    literal = _escape_matchers({name: value for name, value in args.items() if not is_free_text(name, value)})
    return {name: value if is_matcher(value) else _any_free_text(name, value) for name, value in literal.items()}


def _any_free_text(name: str, value: Any) -> Any:
    """A mapping inside an argument must match as a whole, so its free text cannot just be left out."""
    if isinstance(value, dict):
        return {key: _any_free_text(key, item) for key, item in value.items()}
    if isinstance(value, list):
        return [_any_free_text(name, item) for item in value]
    return {"$any": True} if is_free_text(name, value) else value


def _escape_matchers(args: dict[str, Any]) -> dict[str, Any]:
    """Keep logged arguments literal: in a suite, a key that starts with $ is a matcher."""
    plain = {key: value for key, value in args.items() if not key.startswith("$")}
    return {key: {"$exactly": value} if b'"$' in _canonical({"": value}) else value for key, value in plain.items()}
