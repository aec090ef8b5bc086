"""Digests of a suite's cases, settings and code, which tell whether two runs or suite versions differ.

A digest is the same on every machine, and reveals no path and none of the suite's text.
"""

import ast
import inspect
import linecache
import subprocess
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from hashlib import sha256
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from pydantic import BaseModel

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.formatting import listed
from evaluator_agent._util.masking import untagged
from evaluator_agent._util.references import resolve, source_of
from evaluator_agent._util.translation import N_, t
from evaluator_agent.analysis.gate_report import SuiteVersion
from evaluator_agent.scoring.metric_functions import takes_case
from evaluator_agent.suite.assertions import HasAssertions
from evaluator_agent.suite.metrics import REFERENCE_KEY, RELEVANT_KEY
from evaluator_agent.suite.model import Case, Suite
from evaluator_agent.suite.tools import ToolSpec
from evaluator_agent.trajectory.text import as_json

# Fields that only label a case in reports, and do not change how it is run or scored.
_CASE_LABELS = {"name", "scenario", "ability_tags", "set", "source", "difficulty"}
# Checks are read through `checks()`, and a function's code or a file's bytes stand in the provenance, not its path.
_READ_ELSEWHERE = {"expected", "assertions", "function", "attachments", "files"}
_MOCK_FIELDS = {"returns", "replies"}
_SETTINGS = ("forbidden_tools", "max_steps", "model_params", "simulated_user", "input", "output", "context")
_BANS = N_("forbidden commands and paths")  # a key of stored digests, so it is translated only to be shown
_GIT_SECONDS = 5
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_DATA = (str, int, float, list, tuple, dict)


class Provenance(Struct, omit_defaults=True):
    """The commit and the digests of user code. They are read when a run starts, because files change afterwards."""

    commit: str | None = None
    mocks: dict[str, str] = {}  # by tool
    faults: str | None = None  # those that the suite injects into every case
    setup: str | None = None
    case_code: dict[str, str] = {}  # by id, for cases with mock functions, python checks or attachments
    metrics: dict[str, str] = {}  # by name
    metrics_take_case: bool = False  # so they can read any of its metadata


def read_provenance(suite: Suite, folder: Path) -> Provenance:
    """Digests the suite's mocks, setup and python checks, and reads the git commit of `folder`."""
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
        faults=digest(_canonical(suite.faults)) if suite.faults else None,
        setup=code(suite.setup) if suite.setup else None,
        metrics=metric_digests(suite),
        metrics_take_case=any(takes_case(resolve(each.function)) for each in suite.metrics.values() if each.function),
        case_code={
            case.id: digest([*map(code, functions), *attachment_digests(case)])
            for case in suite.cases
            if (functions := _functions(case)) or case.files or case.attached_files
        },
    )


def metric_digests(suite: Suite) -> dict[str, str]:
    """For each metric, a digest of what decides its values. Its limits and the cases that it applies to do not."""
    return {
        name: digest([metric.rubric, _canonical(metric.args), metric.outputs, _metric_code(metric.function)])
        for name, metric in suite.metrics.items()
    }


def _metric_code(reference: Any) -> str | None:
    """An evaluator that a library's factory made is told by the statement that made it, prompt and model included."""
    if reference is None:
        return None
    function = resolve(reference)
    if source := source_of(reference):
        module, name = ast.parse(source), reference.rpartition(":")[2]
        if made := [each for each in module.body if name in _defined_by(each)]:
            return digest(_with_dependencies(module, [*made]))
    return code_digest(function)


def case_digest(case: Case, provenance: Provenance) -> str:
    """A digest of everything in the case that affects how it runs or is scored, whatever the user's code does."""
    content = {key: value for key, value in _canonical(case).items() if key not in _CASE_LABELS and key != "timeout"}
    metadata = content.pop("metadata", {})
    content |= {key: metadata[key] for key in (REFERENCE_KEY, RELEVANT_KEY) if key in metadata}
    return digest([content, case.time_limit, provenance.case_code.get(case.id)])


def metadata_digest(case: Case, suite: Suite, provenance: Provenance) -> str | None:
    """A digest of the case's metadata, or None if no code of the user's is given the case to read it."""
    is_read = suite.setup or provenance.metrics_take_case or any(_functions(case))
    return digest(_canonical(case.metadata or {})) if is_read else None


def metadata_differs(old: str | None, new: str | None) -> bool:
    """Only if it could be read on both sides, so that a new metric does not make every case a changed one."""
    return bool(old and new and old != new)


def setting_digests(suite: Suite, provenance: Provenance) -> dict[str, str]:
    """A digest of each setting, other than mocks and the judge, that affects every case."""
    settings = {name: _canonical(getattr(suite, name)) for name in _SETTINGS}
    facts = {
        name: {key: value for key, value in _canonical(tool).items() if key not in _MOCK_FIELDS}
        for name, tool in suite.tools.items()
    }
    settings["tools"] = {name: stated for name, stated in facts.items() if stated}
    settings["secrets"] = len(suite.secrets)
    settings["setup"] = provenance.setup
    if suite.verifier:  # left out when unset, so that baselines which lack it still match
        settings["verifier"] = suite.verifier
    if limits := {name: [each.min, each.max, each.tags] for name, each in suite.metrics.items() if each.has_limit}:
        settings["metrics"] = [limits, [provenance.metrics.get(name) for name in sorted(limits)]]
    if suite.forbidden_commands or suite.forbidden_paths:
        settings[_BANS] = [suite.forbidden_commands, suite.forbidden_paths]
    if suite.config:
        settings["config"] = _canonical(suite.config)
    if suite.on_interrupt is not None:
        settings["on_interrupt"] = _canonical(suite.on_interrupt)
    return {name: digest(value) for name, value in settings.items()}


def attachment_digests(case: Case) -> Iterator[str]:
    """A digest of each attached file, with its name and the turn that sends it, and of each input file."""
    for file in case.files:
        yield digest([file.target, file.content, file.command, file.source and tree_digest(Path(file.source))])
    for turn, paths in enumerate((case.attachments, *(turn.attachments for turn in case.turns))):
        for path in map(Path, paths):
            yield digest([turn, path.name, path.is_file() and sha256(path.read_bytes()).hexdigest()])


def tree_digest(path: Path) -> str:
    """A digest of a file, or of the names and bytes of the files below a folder."""
    files = sorted(file for file in (path, *path.rglob("*")) if file.is_file() and not file.is_symlink())
    return digest([[file.relative_to(path).as_posix(), sha256(file.read_bytes()).hexdigest()] for file in files])


def differing(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    """The keys that only one has, or whose values differ."""
    return [key for key in old | new if old.get(key) != new.get(key)]


def differing_settings(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    """The names of the settings that differ, for a person to read."""
    return [t(_BANS) if name == _BANS else name for name in differing(old, new)]


def _mock_digest(tool: ToolSpec, code: Callable[[Any], str]) -> str:
    return digest([_canonical(tool.returns), _canonical(tool.replies), tool.function and code(tool.function)])


def _functions(case: Case) -> list[Any]:
    functions = []
    for holder in case.holders:
        if holder.expected and holder.expected.python:
            functions.append(holder.expected.python)
        for assertion in holder.assertions:
            if assertion.type == "python":
                functions.append(assertion.value)
    if case.tools:
        functions += (tool.function for tool in case.tools.values() if tool.function)
    return functions


def _canonical(value: Any) -> Any:
    """The value as JSON without defaults, so that a field added to the format changes no digest."""
    if isinstance(value, BaseModel):
        fields = type(value).model_fields
        plain = {
            name: _canonical(getattr(value, name))
            for name in value.model_fields_set - _READ_ELSEWHERE
            if getattr(value, name) != fields[name].get_default(call_default_factory=True)
        }
        if isinstance(value, HasAssertions):
            plain["checks"] = sorted(
                digest([kind, kind != "python" and _canonical(arg)]) for kind, arg in value.checks()
            )
        return plain
    if isinstance(value, dict):
        return {str(key): _canonical(item) for key, item in value.items()}
    return [_canonical(item) for item in value] if isinstance(value, list | tuple) else as_json(value)


def _git_commit(folder: Path) -> str | None:
    try:
        git = subprocess.run(
            ["git", "rev-parse", "--verify", "HEAD"], cwd=folder, capture_output=True, timeout=_GIT_SECONDS, check=True
        )
    except (OSError, subprocess.SubprocessError):
        return None
    return git.stdout.decode().strip()


def digest(value: Any) -> str:
    """A short hash of JSON data. The order of keys makes no difference."""
    return sha256(untagged(msgspec.json.encode(value, order="sorted"))).hexdigest()[:12]


def code_digest(function: Any) -> str:
    """A digest of the function and of what it uses from its own file. Comments and layout do not count."""
    if isinstance(function, partial):
        bound = [value for value in (*function.args, *function.keywords.values()) if isinstance(value, _DATA)]
        return digest([code_digest(function.func), as_json(bound)])
    function = inspect.unwrap(function)
    code = getattr(function, "__code__", None) or getattr(type(function).__call__, "__code__", None)
    if code is None:
        return digest(getattr(function, "__qualname__", type(function).__qualname__))
    linecache.checkcache(code.co_filename)
    # Code typed at a prompt has no source. Its compiled form is at least the same within one Python version.
    compiled = [code.co_code.hex(), code.co_names, [repr(c) for c in code.co_consts if not inspect.iscode(c)]]
    return digest(_source_used_at("".join(linecache.getlines(code.co_filename)), code.co_firstlineno) or compiled)


@lru_cache(maxsize=256)
def _source_used_at(source: str, line: int) -> list[str]:
    """The function that starts on this line, then the module's statements that it depends on."""
    try:
        module = ast.parse(source)
    except SyntaxError:
        return []
    return _with_dependencies(module, [node for node in ast.walk(module) if _first_line(node) == line])


def _with_dependencies(module: ast.Module, reached: list[ast.AST]) -> list[str]:
    defining = defaultdict(list)
    for statement in module.body:
        for name in _defined_by(statement):
            defining[name].append(statement)
    for node in reached:
        for name in _names(node):
            reached += [statement for statement in defining.pop(name, ()) if statement not in reached]
    return [ast.unparse(node) for node in reached]


def _first_line(node: ast.AST) -> int | None:
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        return node.decorator_list[0].lineno if node.decorator_list else node.lineno
    return node.lineno if isinstance(node, ast.Lambda) else None


def _defined_by(statement: ast.stmt) -> list[str]:
    if isinstance(statement, _DEFINITIONS):
        return [statement.name]
    if isinstance(statement, ast.Assign):
        return [name for target in statement.targets for name in _names(target)]
    return _names(statement.target) if isinstance(statement, ast.AnnAssign | ast.AugAssign) else []


def _names(node: ast.AST) -> list[str]:
    return [each.id for each in ast.walk(node) if isinstance(each, ast.Name)]


SuiteState = tuple[Suite, Provenance]


def next_version(old: SuiteState, new: SuiteState, version: int, run_id: str, started: str) -> SuiteVersion | None:
    """What changed between two states of a suite. None if only the agent, the judge or a run option did."""
    before, after = ({case.id: case for case in suite.cases} for suite, _ in (old, new))

    def relabelled(case: Case) -> bool:
        return any(getattr(case, name) != getattr(before[case.id], name) for name in _CASE_LABELS)

    def rewritten(case: Case) -> bool:
        earlier = before[case.id]
        if metadata_differs(metadata_digest(earlier, *old), metadata_digest(case, *new)):
            return True
        return case_digest(earlier, old[1]) != case_digest(case, new[1])

    recoded = set(differing(old[1].case_code, new[1].case_code))
    touched = [case for case in after.values() if case.id in before and (case != before[case.id] or case.id in recoded)]
    edited = [case for case in touched if rewritten(case) or relabelled(case)]
    removed = [case_id for case_id in before if case_id not in after]
    weakened = [case.id for case in edited if rewritten(case) or case.set != "core"]
    # With no case in common, this is another suite that happens to bear the same name.
    lost = removed if len(removed) < len(before) else []
    changes = SuiteVersion(
        version=version,
        run_id=run_id,
        started=started,
        added=[case_id for case_id in after if case_id not in before],
        removed=removed,
        edited=[case.id for case in edited],
        edited_core=[case_id for case_id in weakened + lost if before[case_id].set == "core"],
        settings=differing_settings(_settings(*old), _settings(*new)),
    )
    return changes if changes.added or changes.removed or changes.edited or changes.settings else None


def core_edit_flag(version: SuiteVersion) -> str:
    return t(
        "Suite version {version} edits, removes or moves core cases: {ids}.",
        version=version.version,
        ids=listed(version.edited_core),
    )


def _settings(suite: Suite, provenance: Provenance) -> dict[str, object]:
    mocks = {t("mock of {tool}", tool=tool): digest for tool, digest in provenance.mocks.items()}
    metrics = {t("metric {name}", name=name): digest for name, digest in provenance.metrics.items()}
    return {
        **setting_digests(suite, provenance),
        **mocks,
        **metrics,
        "faults": provenance.faults,
        "gate": suite.gate.model_dump(),
    }
