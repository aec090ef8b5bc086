"""What the graph takes, keeps and gives. The state is small and JSON-safe; trials are in the store."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from typing_extensions import TypedDict

from evaluator_agent.suite.options import Names, Options

Stage = Literal["dispatch", "execute", "judge", "verify", "report"]


class EvaluatorInput(Options, total=False):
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
    dispatched: int
    scored: int
    next: Literal["dispatch", "review", "report"]  # where verify leads


class Progress(TypedDict):
    """What `on_progress` and the "custom" stream get."""

    run_id: str
    stage: Stage
    total: int
    executed: int
    scored: int
    failed: int


@dataclass
class Context:
    """Live objects, which never enter a checkpoint."""

    agent: Any = None
    judge: Any = None
    suite: Any = None
    on_progress: Any = None  # a function of a Progress


OnProgress = Callable[[Progress], object]
