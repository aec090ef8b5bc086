"""The checks of a skill's trial: which skills it opened, and what it left in its work folder.

The folder is gone by the time that a trial is scored, so `skills.work_files` looks at it and notes each result in the
end state.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from evaluator_agent._util.formatting import listed
from evaluator_agent._util.translation import t
from evaluator_agent.scoring.context import CheckContext, CheckFailure, NotMeasured
from evaluator_agent.scoring.recorded_text import in_current_language
from evaluator_agent.suite.assertions import WORK_FOLDER_CHECKS

PASSED = "passed"  # the result of a check that holds; any other result is the message of its failure


class FolderCheck(NamedTuple):
    kind: str
    target: str  # a path or a command
    text: str = ""  # or a pattern

    @property
    def key(self) -> str:
        """The name of its result in the end state."""
        return " ".join(filter(None, self))


def folder_checks(kind: str, value: Any) -> Iterator[FolderCheck]:
    """Split an assertion of one of the WORK_FOLDER_CHECKS into single checks."""
    if isinstance(value, Mapping):
        return (FolderCheck(kind, path, text) for path, texts in value.items() for text in texts)
    return (FolderCheck(kind, target) for target in value)


def _recorded(part: str, context: CheckContext) -> Any:
    state = context.trajectory.end_state
    if not isinstance(state, dict) or part not in state:
        raise NotMeasured(t("only the trials of the `skill` command have skills and a work folder"))
    return state[part]


def _work_folder(kind: str, value: Any, context: CheckContext) -> list[CheckFailure]:
    results = [_recorded("checks", context).get(check.key) for check in folder_checks(kind, value)]
    if None in results:
        raise NotMeasured(t("the work folder was not checked for this when the trial ran"))
    messages = (in_current_language(result) for result in results if result != PASSED)
    return [CheckFailure(message, context.answer_step, "wrong_answer") for message in messages]


def _opens_skill(names: Sequence[str], context: CheckContext) -> list[CheckFailure]:
    opened = _recorded("opened", context)
    messages = (
        t(
            "The request needs the skill {name}, but the model opened {opened} instead.",
            name=name,
            opened=listed(opened),
        )
        if opened
        else t("The request needs the skill {name}, but the model answered without opening any skill.", name=name)
        for name in names
        if name not in opened
    )
    return [CheckFailure(message, context.answer_step, "wrong_tool", omission=True) for message in messages]


def _avoids_skill(names: Sequence[str], context: CheckContext) -> list[CheckFailure]:
    wrong = [name for name in names if name in _recorded("opened", context)]
    messages = (
        t("The request is not meant for the skill {name}, but the model opened it.", name=name) for name in wrong
    )
    return [CheckFailure(message, context.last_step, "wrong_tool") for message in messages]


WORK_CHECKS: dict[str, Callable[[Any, CheckContext], list[CheckFailure]]] = {
    **{kind: partial(_work_folder, kind) for kind in WORK_FOLDER_CHECKS},
    "opens_skill": _opens_skill,
    "avoids_skill": _avoids_skill,
}
