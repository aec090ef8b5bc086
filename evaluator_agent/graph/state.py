"""The graph's input, checkpointed state, context and output. Trials themselves are in the store."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, cast

from typing_extensions import TypedDict

from evaluator_agent.suite.options import Names, ScoreOptions

Stage = Literal["dispatch", "execute", "judge", "verify", "report"]


class EvaluatorInput(ScoreOptions, total=False):
    suite: Any  # a path, a Suite, or a list of cases
    agent: Any  # a reference, or the agent itself
    judge: Any  # a model's name, or the model
    recordings: Names  # transcript files or a stored run, to be scored without running any agent


class EvaluatorOutput(TypedDict, total=False):
    run_id: str
    outcome: str | None
    reasons: list[str]
    summary: dict[str, Any]
    files: dict[str, str | None]


class State(EvaluatorInput, EvaluatorOutput, total=False):
    """Where the run stands. Any process can go on from this and the store."""

    dispatched: int  # the cursor: how many trials of the schedule have been handed to `execute`
    pending: int  # how many of those are still queued or running
    finished: list[int]  # positions of the trials that `judge` and `verify` work on next
    scored: int
    stop: str | None  # why the run was cut short; it can be resumed
    stopped_early: bool  # the gate is settled, so the other trials are skipped
    call_options: dict[str, Any]  # those that last through a pause, though `resume` drops them, such as `max_tokens`
    tokens_spent: int  # against `max_tokens`
    live_objects: list[str]  # the fields of the context that the run needs again after a pause
    answer_groups: dict[str, int]  # by trial id; rounds of a case whose answers mean the same share a number


class Progress(TypedDict):
    """What `on_progress` and the "custom" stream get."""

    run_id: str
    stage: Stage
    total: int
    executed: int
    scored: int
    failed: int


OnProgress = Callable[[Progress], object]
LIVE_OBJECTS = ("suite", "agent", "judge")


@dataclass
class Context:
    """The live objects that a caller may give as the graph's `context`. They never enter a checkpoint."""

    agent: Any = None
    judge: Any = None
    suite: Any = None
    on_progress: Any = None  # called with each Progress
    custom: Any = None  # a CustomRun, in place of a suite
    stop_rule: Any = None  # a StopRule, by which a failed trial may end the run
    rivals: Any = None  # Rivals: another run's trials, which the judge compares with this run's
    interleaving: Any = None  # shared by the calls that run a suite's candidates together
    on_report: Any = None  # called with the whole Report, of which the graph's output holds only a summary


def request_in(state: State) -> EvaluatorInput:
    """The graph's input, which the state holds for the first step only."""
    return cast(EvaluatorInput, {key: value for key, value in state.items() if key in EvaluatorInput.__annotations__})


def opens_run(state: State) -> bool:
    """Whether this is a run's first step. The thread may hold the state of an earlier run."""
    return bool(request_in(state) or state.get("outcome") or "run_id" not in state)


def language_in(state: State) -> str | None:
    """The language that the input asks for, or after the first step, the one that the run was opened in."""
    return state.get("language") if opens_run(state) else state.get("call_options", {}).get("language")


def pending_trials(state: State) -> int:
    """Until `execute` says otherwise, every dispatched trial is pending."""
    return state.get("pending", state["dispatched"])
