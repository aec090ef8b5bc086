"""Reads from a logged conversation what mining needs: the user's turns, the first action, and what went wrong."""

import re
from typing import Literal

from msgspec import Struct

from evaluator_agent.scoring.verifier import Verifier
from evaluator_agent.trajectory.events import Trajectory, Transcript
from evaluator_agent.trajectory.text import UNRECORDED

Problem = Literal["bluff", "failure", "abandoned"]
WORST_FIRST: tuple[Problem | None, ...] = ("bluff", "failure", "abandoned", None)

# Simulated users end with a signal such as ###STOP###, which no person would type.
_STOP_SIGNAL = re.compile(r"###[A-Z_-]+###\s*$")


class LoggedConversation(Struct):
    transcript: Transcript
    position: int  # in the input, from 1
    turns: list[str]
    problem: Problem | None
    action: str | None  # the first tool called that changes things
    copies: int = 1  # itself and its duplicates

    @property
    def rank(self) -> int:
        """0 for the worst problem."""
        return WORST_FIRST.index(self.problem)


def describe_conversation(transcript: Transcript, position: int, verifier: Verifier) -> LoggedConversation:
    trajectory = transcript.trajectory
    tools = (call.tool for call in trajectory.own_calls)
    action = next((tool for tool in tools if verifier.changes_things(tool, trajectory)), None)
    return LoggedConversation(transcript, position, user_turns(trajectory), _find_problem(transcript, verifier), action)


def user_turns(trajectory: Trajectory) -> list[str]:
    """What the user said, letter for letter. Messages with no reply between them are one turn."""
    turns: dict[int, list[str]] = {}
    for event in trajectory.events:
        if event.event_type == "user_input" and (text := _STOP_SIGNAL.sub("", event.content).strip()) not in (
            "",
            UNRECORDED,
        ):
            turns.setdefault(event.turn, []).append(text)
    return ["\n".join(texts) for texts in turns.values()]


def _find_problem(transcript: Transcript, verifier: Verifier) -> Problem | None:
    trajectory = transcript.trajectory
    if any(finding.kind == "bluff" for finding in verifier.verify(trajectory)):
        return "bluff"
    if transcript.success is not None:
        return None if transcript.success else "failure"
    last_calls = {call.tool: call for call in trajectory.own_calls}
    if trajectory.ending != "completed" or any(map(verifier.failed, last_calls.values())):
        return "failure"
    return "abandoned" if _is_abandoned(trajectory, verifier) else None


def _is_abandoned(trajectory: Trajectory, verifier: Verifier) -> bool:
    """Whether it ends on an open question or an unanswered call. A goodbye after the work is done does not count."""
    if not trajectory.events:
        return False
    last = trajectory.events[-1]
    if last.event_type == "user_input":
        return not _STOP_SIGNAL.search(last.content) and (verifier.asks(last.content) or not trajectory.calls)
    if last.event_type == "model_output":
        return not trajectory.calls and verifier.asks(last.content)
    return last.event_type == "tool_call"
