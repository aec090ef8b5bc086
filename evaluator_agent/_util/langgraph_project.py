"""Reads a project's `langgraph.json`: its graphs, its environment and its store's index."""

import os
import re
from pathlib import Path
from typing import Any

import msgspec

from evaluator_agent._util.errors import EvaluatorError, did_you_mean, unreadable
from evaluator_agent._util.masking import remember_keys, remember_variables
from evaluator_agent._util.references import make_importable
from evaluator_agent._util.secret_detection import is_secret_setting
from evaluator_agent._util.translation import joined, t

PROJECT_FILE = "langgraph.json"
PROJECT_REFERENCE = re.compile(r"(?P<file>.+\.json)(?::(?P<graph>[^:]+))?")

_loaded: dict[str, str] = {}  # the variables that a project set, which the next one may replace


class _GraphEntry(msgspec.Struct):
    path: str


class _Store(msgspec.Struct):
    index: dict[str, Any] | None = None


class Settings(msgspec.Struct):
    """The keys that bear on a run. The others are for building and serving."""

    graphs: dict[str, str | _GraphEntry]
    dependencies: list[str] = []
    env: str | dict[str, Any] | None = None
    store: _Store | None = None


class Project:
    """A `langgraph.json`, and the graph in it that was asked for, if one was."""

    def __init__(self, path: Path, graph: str | None = None) -> None:
        self.path, self.folder, self._graph = path, path.absolute().parent, graph
        try:
            self.settings = msgspec.json.decode(path.read_text(encoding="utf-8-sig"), type=Settings)
        except OSError as error:
            raise unreadable(path, error) from None
        except (msgspec.DecodeError, UnicodeError) as error:
            raise EvaluatorError(t("{path} is not a valid langgraph.json: {error}.", path=path, error=error)) from None
        if not self.settings.graphs:
            raise EvaluatorError(t("{path} lists no graphs.", path=path))

    @property
    def graph_name(self) -> str:
        names = list(self.settings.graphs)
        if self._graph is None and len(names) > 1:
            raise EvaluatorError(
                t(
                    "{path} has several graphs: {graphs}. Name one, as in {example}.",
                    path=self.path,
                    graphs=joined(names),
                    example=f"{self.path.name}:{names[0]}",
                )
            )
        if self._graph not in (None, *names):
            message = t("{path} has no graph '{graph}'.", path=self.path, graph=self._graph)
            raise EvaluatorError(message + did_you_mean(str(self._graph), names))
        return self._graph or names[0]

    @property
    def graph_reference(self) -> str:
        """The graph or its factory, as `file.py:name` or `module:name`."""
        entry = self.settings.graphs[self.graph_name]
        written = entry if isinstance(entry, str) else entry.path
        if re.search(r"\.[cm]?[jt]s(:|$)", written):
            raise EvaluatorError(
                t(
                    "The graph '{graph}' is written in JavaScript. Serve it with `langgraph dev`, and name "
                    "the server: agent: {{url: ADDRESS, graph: {graph}}}",
                    graph=self.graph_name,
                )
            )
        return self.reference(written)

    def reference(self, written: str) -> str:
        """A reference in the file, with its path made absolute."""
        source, _, name = written.rpartition(":")
        return f"{(self.folder / source).resolve()}:{name}" if source.endswith(".py") else written

    def activate(self) -> None:
        """Set the project's variables and make its packages importable. A variable that the caller set wins."""
        for name, value in _loaded.items():
            if os.environ.get(name) == value:
                del os.environ[name]
        _loaded.clear()
        variables = self.variables()
        remember_variables(variables.items())
        remember_keys(value for name, value in variables.items() if is_secret_setting(name, value))
        os.environ.update(new := {name: value for name, value in variables.items() if name not in os.environ})
        _loaded.update(new)
        for dependency in (*self.settings.dependencies, "."):
            for folder in (self.folder / dependency / "src", self.folder / dependency):
                if os.path.isdir(folder):
                    make_importable(folder.resolve())

    def variables(self) -> dict[str, str]:
        from dotenv import dotenv_values

        env = self.settings.env or {}
        try:
            values = dotenv_values(self.folder / env, encoding="utf-8-sig") if isinstance(env, str) else env
        except (OSError, UnicodeError) as error:
            message = t("The env file of {path}, {env}, cannot be read: {error}.", path=self.path, env=env, error=error)
            raise EvaluatorError(message) from None
        return {name: str(value) for name, value in values.items() if value is not None}


def project_of(agent: Any) -> Project | None:
    """The project that `langgraph.json` or `langgraph.json:GRAPH` names. None for any other agent."""
    parts = PROJECT_REFERENCE.fullmatch(agent) if isinstance(agent, str) else None
    return Project(Path(parts["file"]), parts["graph"]) if parts else None


def code_reference(agent: Any) -> Any:
    """The reference to the agent's code, which for a project stands in its file."""
    project = project_of(agent)
    return project.graph_reference if project else agent
