"""What the tools share. A tool is a blocking function of a Bench that gives a result at once, or a Job to agree to."""

import os
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from langchain_core.language_models import BaseChatModel
from pydantic import AfterValidator

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.loop import in_thread
from evaluator_agent.chat.approval import Plan
from evaluator_agent.chat.results import Result
from evaluator_agent.models.build import model_name
from evaluator_agent.store import Store
from evaluator_agent.suite.model import Suite

Model = str | BaseChatModel


def _path(text: str) -> str:
    if "\0" in text or any(len(part.encode(errors="replace")) > 255 for part in text.split("/")):
        raise ValueError("no file can have this name")
    return os.path.expanduser(text)  # no shell stands between the person and a tool


PathText = Annotated[str, AfterValidator(_path)]
Tell = Callable[[Any], object]  # takes a Progress, or {"message": text}
Work = Callable[[Tell], Coroutine[Any, Any, Result]]


@dataclass
class Job:
    plan: Plan
    work: Work


@dataclass
class Judging:
    choice: Model | None  # None leaves it to the suite
    name: str | None  # None: nobody judges
    is_default: bool = False

    @property
    def notes(self) -> list[str]:
        return [f"No judge was named, so it defaults to the chat's model, {self.name}."] * self.is_default


@dataclass
class Bench:
    """What the program chose, and no tool argument can change."""

    model: Model | None
    judge: Model | None
    store: str | Path

    def named_model(self) -> Model:
        if self.model is None:
            raise EvaluatorError("This needs a model, and none is named. Name one with evaluator_tools(model).")
        return self.model

    def existing_store(self) -> Store:
        return Store(self.store, create=False)

    @property
    def new_run(self) -> str:
        return f"a new run in {self.store}"

    def judging(self, suite: Suite, *, by_default: bool = True) -> Judging:
        """The judge that was named, else the suite's own, else the chat's model."""
        if self.judge is not None:
            return Judging(self.judge, name_of(self.judge))
        own = [suite.judge.model, *(member.model for member in suite.judge.panel)] if suite.judge else []
        if any(own):
            return Judging(None, " + ".join(filter(None, own)))
        if self.model is None or not by_default:
            return Judging(None, None)
        return Judging(self.model, name_of(self.model), is_default=True)


def blocking(work: Callable[[Tell], Result]) -> Work:
    """A thread cannot be cancelled, so the listener is told that only the end of the process stops this work."""

    async def in_background(tell: Tell) -> Result:
        tell({"message": "Started.", "unstoppable": True})
        return await in_thread(work, tell)

    return in_background


def name_of(model: Model) -> str:
    return model if isinstance(model, str) else model_name(model)


def given(**options: Any) -> dict[str, Any]:
    """The arguments that were set. Optional ones default to empty values, which keeps a tool's schema short."""
    return {name: value for name, value in options.items() if value}


def check_new_file(path: str) -> None:
    if os.path.lexists(path):
        raise EvaluatorError(f"{path} exists, and the chat never replaces a file. Name another.")
    if not Path(path).resolve().is_relative_to(Path.cwd().resolve()):
        raise EvaluatorError(f"{path} is outside the working folder, where the chat writes nothing. Name another.")
