"""Writes a first suite, for `init`: one for the LangGraph project at hand, or a sample with its agent."""

import os
from importlib.resources import files
from pathlib import Path

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.langgraph_project import PROJECT_FILE, Project

SUITE = "suite.yaml"
FILES = (SUITE, "agent.py")


def write_starter(folder: Path, graph: str | None = None, *, sample: bool = False) -> list[Path]:
    """Write a suite for the project in `folder` or in the working folder, or else the sample.

    `graph` names one of the project's graphs, in place of the first. With `sample`, any project is ignored.
    """
    found = next((path for path in (folder / PROJECT_FILE, Path(PROJECT_FILE)) if os.path.isfile(path)), None)
    if graph and (sample or not found):
        raise EvaluatorError(f"--graph needs a {PROJECT_FILE} in {folder} or the working folder, and no --sample.")
    if sample or not found:
        _refuse_existing([folder / name for name in FILES])
        return _write(folder, {name: files(__name__).joinpath(name).read_bytes() for name in FILES})
    from evaluator_agent.starter.project import draft_suite

    _refuse_existing([folder / SUITE])
    project = Project(found, graph or next(iter(Project(found).settings.graphs)))
    return _write(folder, {SUITE: draft_suite(project, folder / SUITE).encode()})


def _refuse_existing(paths: list[Path]) -> None:
    """All files are written or none, because the sample suite would be wrong for the user's own agent.py."""
    for path in paths:
        if os.path.lexists(path):
            raise EvaluatorError(f"{path} exists already, so nothing was written. Name another folder: init evals")


def _write(folder: Path, contents: dict[str, bytes]) -> list[Path]:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in contents.items():
            with (folder / name).open("xb") as file:
                file.write(content)
    except OSError as error:
        raise EvaluatorError(f"{folder} cannot be written to: {error.strerror}. Name another folder.") from None
    return [folder / name for name in contents]
