"""Shadows a candidate on recorded files."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from evaluator_agent._util.loop import run_sync
from evaluator_agent.production.exchange import validate_share
from evaluator_agent.production.shadow.replay import Replay
from evaluator_agent.production.shadow.report import MIN_AGREEMENT, Comparison, ShadowReport, conclude
from evaluator_agent.production.shadow.turns import RecordedTurn, recorded_turns
from evaluator_agent.production.turn_checks import TurnChecker
from evaluator_agent.suite.loading import SuiteSource
from evaluator_agent.suite.options import DEFAULT_CONCURRENCY
from evaluator_agent.trajectory.events import Event, unique_id
from evaluator_agent.trajectory.readers import read_transcripts

_TURNS_IN_MEMORY = 2000
_PROBLEMS_LISTED = 20


def shadow_files(
    paths: str | Path | Sequence[str | Path],
    agent: Any,
    suite: SuiteSource | None = None,
    *,
    min_agreement: float = MIN_AGREEMENT,
    concurrency: int = DEFAULT_CONCURRENCY,
) -> ShadowReport:
    """Replay every recorded turn to the agent, executing none of its calls, and report how far it agrees."""
    validate_share("min_agreement", min_agreement)
    replay = Replay(agent, TurnChecker(suite))
    problems: list[str] = []
    comparisons: list[Comparison] = []
    turns = read_turns([paths] if isinstance(paths, str | Path) else paths, problems)
    while batch := list(islice(turns, _TURNS_IN_MEMORY)):
        run_sync(replay.compare_all(batch, concurrency, comparisons.append))
    comparisons.sort(key=lambda each: (each.conversation, each.turn))
    notes = [f"Skipped {problem}" for problem in problems[:_PROBLEMS_LISTED]]
    if unlisted := len(problems) - len(notes):
        notes.append(f"{unlisted:,} more were skipped.")
    return conclude(comparisons, min_agreement, notes)


def read_turns(paths: Sequence[str | Path], problems: list[str]) -> Iterator[RecordedTurn]:
    """The turns that a candidate would get. What is skipped is added to `problems`."""
    ids: dict[str, int] = {}
    endings: dict[int, str] = {}  # a conversation so far, to its id
    for path in dict.fromkeys(map(Path, paths)):
        for transcript in read_transcripts(path, problems.append):
            unique = unique_id(transcript.id, ids)
            if not (turns := recorded_turns(unique, transcript.trajectory)):
                problems.append(f"{transcript.origin}: it has no user message with a response")
            # An application that sends the whole history with no thread id records one chat once for each turn.
            events, start = transcript.trajectory.events, 0
            if len(turns) > 1 and (earlier := endings.pop(_digest(turns[-1].before), None)):
                unique, start = earlier, len(turns) - 1
            endings[_digest(events)] = unique
            yield from (replace(turn, conversation=unique) for turn in turns[start:])


def _digest(events: Sequence[Event]) -> int:
    return hash(tuple(event.content for event in events))
