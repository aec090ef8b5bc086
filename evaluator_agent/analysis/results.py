"""A trial's result as reports show it, and helpers that group results by case."""

from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from itertools import groupby
from statistics import fmean
from sys import intern
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict, astuple

from evaluator_agent.analysis.intervals import Count
from evaluator_agent.scoring.verdict import Detail, Tally, ToolUse, Verdict
from evaluator_agent.suite.model import Case, CaseSet, Difficulty, Source, Trial
from evaluator_agent.trajectory.events import CallStatus, Ending, Trajectory
from evaluator_agent.trajectory.text import MAX_CHARS, shorten


class ToolCall(Struct, gc=False):
    tool: str
    args: dict[str, Any]
    status: CallStatus
    step: int
    batch: int | None = None  # parallel calls share it
    turn: int | None = None  # None in a baseline that did not record it


class TrialResult(Verdict, kw_only=True):
    """A trial's verdict, with the facts about its case and trajectory that reports need."""

    id: str
    case_id: str
    round: int
    ending: Ending
    answer: str
    tokens: int | None
    seconds: float | None
    tool_calls: list[ToolCall]
    sees_tools: bool = True  # when false, an empty `tool_calls` means unknown
    recorded: bool | None = None  # the outcome that a transcript's file gave
    trace: str = ""
    outputs: tuple[str, ...] = ()  # the paths of the files that a skill's trial produced, in the store
    tags: tuple[str, ...] = ()
    scenario: str | None = None
    difficulty: Difficulty | None = None
    set: CaseSet = "core"
    source: Source | None = None

    def __post_init__(self) -> None:
        """A run holds all its results, so what repeats from trial to trial is held once."""
        for call in self.tool_calls:
            call.tool = intern(call.tool)
        if (detail := self.detail) and detail.tool_use and detail == (same := _only_tool_use(astuple(detail.tool_use))):
            self.detail = same

    def batches(self) -> list[list[ToolCall]]:
        """The tool calls in order, with parallel calls grouped together."""
        groups = groupby(self.tool_calls, key=lambda call: call.step if call.batch is None else call.batch)
        return [list(calls) for _, calls in groups]


@lru_cache(256)
def _only_tool_use(tallies: tuple[Tally, ...]) -> Detail:
    return Detail(tool_use=ToolUse(*tallies))


Rounds = list[TrialResult]  # the scored trials of one case
Pair = tuple[Rounds, Rounds]  # one case's trials in the baseline and in the candidate


def trial_result(trial: Trial, case: Case, trajectory: Trajectory, verdict: Verdict) -> TrialResult:
    return TrialResult(
        **asdict(verdict),
        id=trial.id,
        case_id=case.id,
        round=trial.round,
        ending=trajectory.ending,
        answer=shorten(trajectory.answer, MAX_CHARS),
        tokens=trajectory.tokens,
        seconds=trajectory.seconds,
        tool_calls=[
            ToolCall(c.tool, c.args, c.status, c.step, c.request.batch, c.request.turn) for c in trajectory.calls
        ],
        sees_tools=trajectory.sees_tools,
        recorded=trial.recorded,
        tags=case.ability_tags,
        scenario=case.scenario,
        difficulty=case.difficulty,
        set=case.set,
        source=case.source,
    )


def scored_results(results: Iterable[TrialResult]) -> list[TrialResult]:
    """The trials that count in rates. Self-check cases test the environment, not the agent."""
    return [result for result in results if result.rated and result.status != "unscored" and result.set != "selfcheck"]


def known_mean(values: Iterable[float | None]) -> float | None:
    """The mean of the values that are not None, or None if there are none."""
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


def rounds_by_case(results: Iterable[TrialResult]) -> dict[str, Rounds]:
    """The scored trials, by case id."""
    cases = defaultdict(list)
    for result in scored_results(results):
        cases[result.case_id].append(result)
    return dict(cases)


def passes(rounds: Rounds) -> Count:
    return sum(trial.status == "passed" for trial in rounds), len(rounds)


def pass_rate(rounds: Rounds) -> float:
    return passes(rounds)[0] / len(rounds)
