"""Writes a first suite, for `init`: one for the LangGraph project at hand, or a sample with its agent."""

import ast
import os
from pathlib import Path

from evaluator_agent._util.errors import EvaluatorError, os_reason
from evaluator_agent._util.langgraph_project import PROJECT_FILE, Project
from evaluator_agent._util.translation import t
from evaluator_agent.starter.sample import sample_file

SUITE = "suite.yaml"
FILES = (SUITE, "agent.py")
_OUR_BUILDERS = ("build_graph", "build_chat")


def write_starter(folder: Path, graph: str | None = None, *, sample: bool = False) -> list[Path]:
    """Write a suite for the project in `folder` or in the working folder, or else the sample.

    `graph` names one of the project's graphs, in place of the likeliest. With `sample`, any project is ignored.
    """
    found = next((path for path in (folder / PROJECT_FILE, Path(PROJECT_FILE)) if os.path.isfile(path)), None)
    if graph and (sample or not found):
        raise EvaluatorError(
            t("--graph needs a langgraph.json in {folder} or the working folder, and no --sample.", folder=folder)
        )
    projects = _choices(found, graph) if found and not sample else []
    if not projects:
        _refuse_existing([folder / name for name in FILES])
        return _write(folder, {name: sample_file(name).encode() for name in FILES})
    from evaluator_agent.starter.project import draft_suite

    _refuse_existing([folder / SUITE])
    return _write(folder, {SUITE: draft_suite(projects, folder / SUITE).encode()})


def _choices(path: Path, graph: str | None) -> list[Project]:
    if graph:
        return [Project(path, graph)]
    projects = (Project(path, name) for name in Project(path).settings.graphs)
    return [project for project in projects if not _is_evaluator(project)]


def _is_evaluator(project: Project) -> bool:
    """Whether this package builds the graph, which is then no agent to evaluate. Importing the chat needs a model."""
    try:
        file, _, name = project.graph_reference.rpartition(":")
        statements = ast.parse(Path(file).read_bytes()).body
    except (EvaluatorError, OSError, SyntaxError, ValueError):  # loading it will say what is wrong
        return False
    imports = (each for each in statements if isinstance(each, ast.ImportFrom))
    ours = (each for each in imports if str(each.module).partition(".")[0] == "evaluator_agent")
    builders = {alias.asname or alias.name for each in ours for alias in each.names if alias.name in _OUR_BUILDERS}
    return any(ast.unparse(each).startswith(f"{name} = {builder}(") for each in statements for builder in builders)


def _refuse_existing(paths: list[Path]) -> None:
    """All files are written or none, because the sample suite would be wrong for the user's own agent.py."""
    for path in paths:
        if os.path.lexists(path):
            raise EvaluatorError(
                t("{path} exists already, so nothing was written. Name another folder: init evals", path=path)
            )


def _write(folder: Path, contents: dict[str, bytes]) -> list[Path]:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in contents.items():
            with (folder / name).open("xb") as file:
                file.write(content)
    except OSError as error:
        message = t(
            "{folder} cannot be written to: {reason}. Name another folder.", folder=folder, reason=os_reason(error)
        )
        raise EvaluatorError(message) from None
    return [folder / name for name in contents]
