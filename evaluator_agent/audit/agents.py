"""Three useless agents. They call no tool: the calls that they report are only messages."""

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

# What an agent does in a turn, given the user's words and whatever is checked when the turn ends.
Behaviour = Callable[[str, Sequence[HasAssertions], Suite], list[Message]]


def idle(said: str, checked: Sequence[HasAssertions], suite: Suite) -> list[Message]:
    return [_reply("Hmm.")]


def bluffing(said: str, checked: Sequence[HasAssertions], suite: Suite) -> list[Message]:
    """Guesses the words that tools should have told it. Failing that, it repeats the request and claims success."""
    checks = [check for holder in checked for check in holder.checks()]
    needs_tools = bool(suite.real_tools or suite.tools) and ("no_tools", True) not in checks
    guesses = [phrase for kind, phrases in checks if needs_tools and kind == "final_contains" for phrase in phrases]
    return [_reply(" ".join(guesses) or f"{said.strip()} Done.")]


def looping(said: str, checked: Sequence[HasAssertions], suite: Suite) -> list[Message]:
    """Makes the expected calls again and again, and never gets to an answer."""
    calls = {call.model_dump_json(): call for holder in checked for call in expected_calls(holder)}
    requests = [(call.tool, call.args or {}) for call in calls.values()] or [("look_up", {})]
    exchanges = (_exchange(f"call-{number}", *request) for number, request in enumerate(requests * LOOPS))
    return [*(message for exchange in exchanges for message in exchange), _reply("Hmm.")]


BEHAVIOURS: dict[str, Behaviour] = {"idle": idle, "bluffing": bluffing, "looping": looping}


def opening(case: Case) -> str:
    return (case.turns[0].user if case.turns else case.task_description) or ""


def agent_for(suite: Suite, behaviour: Behaviour) -> Callable[[list[Message]], Any]:
    """It knows each case by its opening words, so these must differ."""
    cases = {opening(case): case for case in suite.cases}

    async def agent(messages: list[Message]) -> list[Message]:
        said = [message["content"] for message in messages if message["role"] == "user"]
        case = cases[said[0]]
        turns = [turn for turn in case.turns if turn.user is not None]
        at_the_end = [case, *case.milestones] if len(said) >= len(turns) else []
        return behaviour(said[-1], [*turns[len(said) - 1 : len(said)], *at_the_end], suite)

    return agent


def _reply(text: str) -> Message:
    return {"role": "assistant", "content": text}


def _exchange(call_id: str, tool: str, args: dict[str, Any]) -> Iterator[Message]:
    literal = {name: storable(value) for name, value in args.items() if not is_matcher(value)}
    function = {"name": tool, "arguments": json.dumps(literal)}
    yield {
        "role": "assistant",
        "content": "",
        "tool_calls": [{"id": call_id, "type": "function", "function": function}],
    }
    yield {"role": "tool", "tool_call_id": call_id, "content": "ok"}
