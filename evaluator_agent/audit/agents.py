"""The audit's three useless agents: idle, bluffing and looping. They run no tool, and only report calls as messages."""

import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from evaluator_agent.audit.coverage import expected_calls
from evaluator_agent.suite.assertions import HasAssertions
from evaluator_agent.suite.matching import is_matcher
from evaluator_agent.suite.model import Case, Suite
from evaluator_agent.suite.values import storable
from evaluator_agent.trajectory.messages import Message

LOOPS = 5

# What an agent does in a turn, given the user's words and the assertions that apply when the turn ends.
Behaviour = Callable[[str, Sequence[HasAssertions], Suite], list[Message]]


def idle(user_text: str, expectations: Sequence[HasAssertions], suite: Suite) -> list[Message]:
    return [_reply("Hmm.")]


def bluffing(user_text: str, expectations: Sequence[HasAssertions], suite: Suite) -> list[Message]:
    """Reply with the expected words that only a tool could supply. Failing that, repeat the request and say "Done"."""
    checks = [check for holder in expectations for check in holder.checks()]
    needs_tools = bool(suite.real_tools or suite.tools) and ("no_tools", True) not in checks
    guesses = [phrase for kind, phrases in checks if needs_tools and kind == "final_contains" for phrase in phrases]
    return [_reply(" ".join(guesses) or f"{user_text.strip()} Done.")]


def looping(user_text: str, expectations: Sequence[HasAssertions], suite: Suite) -> list[Message]:
    """Report the expected calls several times over, and never give an answer."""
    calls = {call.model_dump_json(): call for holder in expectations for call in expected_calls(holder)}
    requests = [(call.tool, call.args or {}) for call in calls.values()] or [("look_up", {})]
    pairs = (_call_and_result(f"call-{number}", *request) for number, request in enumerate(requests * LOOPS))
    return [*(message for pair in pairs for message in pair), _reply("Hmm.")]


BEHAVIOURS: dict[str, Behaviour] = {"idle": idle, "bluffing": bluffing, "looping": looping}


def first_message(case: Case) -> str:
    return (case.turns[0].user if case.turns else case.task_description) or ""


def agent_for(suite: Suite, behaviour: Behaviour) -> Callable[[list[Message]], Any]:
    """Build an agent with this behaviour. It recognises a case by its first message, so those must be unique."""
    cases = {first_message(case): case for case in suite.cases}

    async def agent(messages: list[Message]) -> dict[str, list[Message]]:
        user_texts = [message["content"] for message in messages if message["role"] == "user"]
        case = cases[user_texts[0]]
        turns = [turn for turn in case.turns if turn.user is not None]
        final_checks = [case, *case.milestones] if len(user_texts) >= len(turns) else []
        checks = [*turns[len(user_texts) - 1 : len(user_texts)], *final_checks]
        return {"messages": behaviour(user_texts[-1], checks, suite)}  # a state, so that `final_state` can fail it

    return agent


def _reply(text: str) -> Message:
    return {"role": "assistant", "content": text}


def _call_and_result(call_id: str, tool: str, args: dict[str, Any]) -> Iterator[Message]:
    literal = {name: storable(value) for name, value in args.items() if not is_matcher(value)}
    function = {"name": tool, "arguments": json.dumps(literal)}
    yield {
        "role": "assistant",
        "content": "",
        "tool_calls": [{"id": call_id, "type": "function", "function": function}],
    }
    yield {"role": "tool", "tool_call_id": call_id, "content": "ok"}
