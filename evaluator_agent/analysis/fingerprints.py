"""What must be the same for two runs to be comparable, as digests that hold no path and none of the suite's text."""

import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct
from pydantic import BaseModel

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.references import resolve
from evaluator_agent.analysis.code_digest import code_digest, digest
from evaluator_agent.suite.assertions import Checked
from evaluator_agent.suite.model import Case, Suite, ToolSpec
from evaluator_agent.trajectory.text import as_json

# Fields that sort a case in reports, and do not change how it is played or scored.
_LABELS = {"name", "scenario", "ability_tags", "set", "source", "difficulty", "timeout"}
# Checks are read through `checks()`, and a function's code stands in the provenance instead of its path.
_READ_ELSEWHERE = {"expected", "assertions", "function"}
_MOCK_FIELDS = {"returns", "replies"}
_SETTINGS = ("forbidden_tools", "max_steps", "model_params", "simulated_user", "input", "output", "context")
_GIT_SECONDS = 5


class Provenance(Struct, omit_defaults=True):
    """What can only be read when a run starts, because files change afterwards."""

    commit: str | None = None
    mocks: dict[str, str] = {}  # by tool
    faults: str | None = None  # those that the suite injects into every case
    setup: str | None = None
    case_code: dict[str, str] = {}  # by id, for cases with mock functions or python checks of their own


def read_provenance(suite: Suite, folder: Path) -> Provenance:
    known: dict[str | int, str] = {}

    def code(reference: Any) -> str:
        key = reference if isinstance(reference, str) else id(reference)
        if key not in known:
            try:
                known[key] = code_digest(resolve(reference))
            except EvaluatorError:
                # If a selected case needs it, the run is refused with a message that names the case.
                known[key] = "missing"
        return known[key]

    return Provenance(
        commit=_git_commit(folder),
        mocks={name: _mock_digest(tool, code) for name, tool in suite.tools.items() if tool.mocked},
        faults=digest(_plain(suite.faults)) if suite.faults else None,
        setup=code(suite.setup) if suite.setup else None,
        case_code={case.id: digest(codes) for case in suite.cases if (codes := [*map(code, _functions(case))])},
    )


def case_digest(case: Case, provenance: Provenance) -> str:
    content = {name: value for name, value in _plain(case).items() if name not in _LABELS}
    return digest([content, case.time_limit, provenance.case_code.get(case.id)])


def setting_digests(suite: Suite, provenance: Provenance) -> dict[str, str]:
    """The settings, other than mocks and the judge, that bear on every case."""
    settings = {name: _plain(getattr(suite, name)) for name in _SETTINGS}
    facts = {
        name: {key: value for key, value in _plain(tool).items() if key not in _MOCK_FIELDS}
        for name, tool in suite.tools.items()
    }
    settings["tools"] = {name: stated for name, stated in facts.items() if stated}
    settings["secrets"] = len(suite.secrets)
    settings["setup"] = provenance.setup
    return {name: digest(value) for name, value in settings.items()}


def differing(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    """The keys that only one has, or whose values differ."""
    return [key for key in old | new if old.get(key) != new.get(key)]


def _mock_digest(tool: ToolSpec, code: Callable[[Any], str]) -> str:
    return digest([_plain(tool.returns), _plain(tool.replies), tool.function and code(tool.function)])


def _functions(case: Case) -> Iterator[Any]:
    for holder in case.holders:
        if holder.expected and holder.expected.python:
            yield holder.expected.python
        for assertion in holder.assertions:
            if assertion.type == "python":
                yield assertion.value
    if case.tools:
        yield from (tool.function for tool in case.tools.values() if tool.function)


def _plain(value: Any) -> Any:
    """JSON without defaults, so that a field added to the format changes no digest."""
    if isinstance(value, BaseModel):
        fields = type(value).model_fields
        plain = {
            name: _plain(getattr(value, name))
            for name in value.model_fields_set - _READ_ELSEWHERE
            if getattr(value, name) != fields[name].get_default(call_default_factory=True)
        }
        if isinstance(value, Checked):
            plain["checks"] = sorted(digest([kind, kind != "python" and _plain(arg)]) for kind, arg in value.checks())
        return plain
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else as_json(value)


def _git_commit(folder: Path) -> str | None:
    try:
        git = subprocess.run(
            ["git", "rev-parse", "--verify", "HEAD"], cwd=folder, capture_output=True, timeout=_GIT_SECONDS, check=True
        )
    except (OSError, subprocess.SubprocessError):
        return None
    return git.stdout.decode().strip()
