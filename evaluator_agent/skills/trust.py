"""What a skill's own case files may hold. A skill may be downloaded, so they are data, and reach nothing outside it.

The keys are an allow-list. One that suites gain later is refused until it is added here, and may be added only if it
cannot run code, name an endpoint or a variable to use, or read a file that `check_input_file` has not seen.
"""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.translation import t
from evaluator_agent.skills.front_matter import LoadError
from evaluator_agent.skills.loading import EVALS_FOLDER, PRIVATE_FILES, Skill
from evaluator_agent.suite import model
from evaluator_agent.suite.assertions import Assertion, Expected, ExpectedCall
from evaluator_agent.suite.environment import Environment
from evaluator_agent.suite.inputs import InputFile
from evaluator_agent.suite.metrics import Metric
from evaluator_agent.suite.model_specs import JudgeSpec, Price
from evaluator_agent.suite.tools import Fault, MockReply, ToolSpec

_KEYS: dict[type[BaseModel], str] = {
    model.Suite: (
        "name cases rounds max_steps judge tools forbidden_tools secrets faults gate prices verifier metrics "
        "environment forbidden_commands forbidden_paths"
    ),
    Environment: "pip npm programs env hosts",  # it only asks: the user's options grant
    Metric: "rubric min max tags",
    model.Case: (
        "id name task_description turns user history attachments metadata expected assertions expected_result "
        "reference_path milestones scenario difficulty ability_tags set source timeout allowed_tools tools faults "
        "injection verifier files should_trigger skills may_change forbidden_commands forbidden_paths open_ended "
        "grade_answer"
    ),
    Expected: (
        "tools_called tool_sequence calls no_forbidden_tool no_tools final_contains final_not_contains final_matches "
        "final_json_schema max_tool_calls max_tokens max_seconds rubric end_state file_exists file_not_exists "
        "file_contains file_not_contains file_matches file_not_matches command_succeeds opens_skill avoids_skill"
    ),
    Assertion: "type value description",
    ExpectedCall: "tool args",
    InputFile: "path source content command",
    model.Turn: "user attachments new_thread slots confirms cancels expected assertions",
    model.SimulatedUser: "goal persona max_turns",
    model.Milestone: "name weight expected assertions",
    model.Injection: "calls says",
    ToolSpec: "returns replies description parameters confirm side_effect allowed_args",
    MockReply: "args returns error",
    Fault: "tool kind first_calls probability seconds message",
    JudgeSpec: "rubric",
    model.GateLimits: "min_pass_rate max_drop max_efficiency_loss",
    Price: "input output",
}
_ALLOWED = {kind: frozenset(keys.split()) for kind, keys in _KEYS.items()}


def allowed_keys(kind: type[BaseModel]) -> frozenset[str]:
    return _ALLOWED.get(kind, frozenset())


def refuse_untrusted_keys(written: BaseModel) -> None:
    """Raise LoadError at the first key of this suite or case that a skill's own file may not hold."""
    if key := next(_untrusted_keys(written, ""), None):
        raise LoadError(
            "key-not-trusted",
            t(
                "A skill's own file may not hold '{key}', as a skill is not trusted with code, models or files "
                "outside the sandbox. If you trust it, move it to a file outside the skill, and name that with "
                "--cases.",
                key=key,
            ),
            None,
        )


def names_code(written: BaseModel) -> bool:
    """Whether this suite or case has a `python` check, or a mock or metric with a `function`."""
    return any(key.rpartition(".")[2] in ("python", "function") for key in _untrusted_keys(written, ""))


def refuse_to_work_inside(skills: Iterable[Skill]) -> None:
    """Call it before the user's code is loaded, which puts the working folder first on Python's import path."""
    if skill := next((each for each in skills if Path.cwd().is_relative_to(each.folder.resolve())), None):
        raise EvaluatorError(
            t(
                "Loading your agent or your Python checks here would let the modules of {skill} run outside the "
                "sandbox. Give the command from another folder than the skill's.",
                skill=skill.name,
            )
        )


def _untrusted_keys(value: Any, at: str) -> Iterator[str]:
    if isinstance(value, BaseModel):
        prefix = f"{at}." if at else ""
        for key in sorted(value.model_fields_set):
            if key in allowed_keys(type(value)):
                yield from _untrusted_keys(getattr(value, key), prefix + key)
            else:
                yield prefix + key
        if isinstance(value, Assertion) and value.type not in allowed_keys(Expected):
            yield prefix + value.type
        # A model's client may fetch the address, or open the file, that a content block names.
        if isinstance(value, model.Case) and any(isinstance(each.get("content"), list) for each in value.history):
            yield f"{prefix}history.content[]"
    elif isinstance(value, Mapping):
        for key, item in value.items():
            yield from _untrusted_keys(item, f"{at}.{key}")
    elif isinstance(value, list | tuple):
        for index, item in enumerate(value):
            yield from _untrusted_keys(item, f"{at}[{index}]")


def check_input_file(path: Path, author: Skill | None, answers: Sequence[Path]) -> None:
    """Raise LoadError unless a case may give the agent this file or folder.

    `author` is the skill whose own file names it, or None for a file of the user's.
    """
    real = Path(os.path.realpath(path))
    shown = os.path.relpath(path, author.folder.resolve()) if author else str(path)
    if author and not real.is_relative_to(author.folder.resolve()):
        raise LoadError(
            "file-outside-skill",
            t("'{path}' lies outside the skill; copy it into {folder}/files", path=shown, folder=EVALS_FOLDER),
        )
    if not (os.path.isfile(real) or os.path.isdir(real)):
        raise LoadError("file-missing", t("'{path}' does not exist", path=shown))
    if any(file.resolve().is_relative_to(real) for file in answers):
        raise LoadError("file-leaks", t("'{path}' would hand the skill or the answers to the agent", path=shown))
    # The user may have put a key in the skill's folder. What is under evals/ came with it.
    parts = real.relative_to(author.folder.resolve()).parts if author else ()
    if parts[:1] != (EVALS_FOLDER,) and any(map(PRIVATE_FILES.fullmatch, parts)):
        raise LoadError(
            "file-leaks",
            t("'{path}' may hold credentials; put made-up ones in {folder}/files", path=shown, folder=EVALS_FOLDER),
        )
