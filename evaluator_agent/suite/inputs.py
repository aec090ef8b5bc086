"""What a case gives the agent besides the user's words: earlier messages, stored items, files and settings."""

from pathlib import PurePath, PurePosixPath
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, model_validator

from evaluator_agent._util.translation import t
from evaluator_agent.suite.fields import Data, FileModel, FilePath, Many, NonEmptyText, Pattern
from evaluator_agent.trajectory.messages import from_messages


def _valid_history(messages: tuple[dict[str, Any], ...]) -> tuple[dict[str, Any], ...]:
    for number, message in enumerate(messages, 1):
        if "role" not in message or not ("content" in message or message.get("tool_calls")):
            raise ValueError(
                t("Message {number} needs 'role' and 'content', as in {{role: user, content: Hi}}.", number=number)
            )
        if not isinstance(message.get("content"), str | list | None):
            raise ValueError(t("The content of message {number} must be text. Put it in quotes.", number=number))
        if message["role"] == "tool" and not isinstance(message.get("tool_call_id"), str):
            raise ValueError(
                t("Message {number} is a tool's result, so it needs 'tool_call_id', as text.", number=number)
            )
    try:
        calls = from_messages(messages).calls
    except (KeyError, AttributeError, TypeError):
        raise ValueError(t("Write each of a message's tool_calls as {{id: ..., name: ..., args: {{...}}}}.")) from None
    if unanswered := next((call.tool for call in calls if call.result is None), None):
        raise ValueError(
            t(
                "The call to {unanswered} has no result, and providers refuse such a history. Add one.",
                unanswered=unanswered,
            )
        )
    return messages


def _without_thread(config: dict[str, Any]) -> dict[str, Any]:
    if "thread_id" in config:
        raise ValueError(t("Each trial gets a thread of its own, so thread_id cannot be set."))
    if "configurable" in config:
        raise ValueError(t("This is the graph's `configurable` itself. Write its keys here, as in {{model: NAME}}."))
    return config


def _valid_namespace(labels: tuple[str, ...]) -> tuple[str, ...]:
    if not labels or any("." in label for label in labels):
        raise ValueError(t("A namespace is a list of labels without full stops, such as [memories, u1]."))
    return labels


History = Annotated[Many[dict[str, Data]], AfterValidator(_valid_history)]
Configurable = Annotated[dict[str, Data], AfterValidator(_without_thread)]


class StoreItem(FileModel):
    """An item that is in the agent's LangGraph store when a trial starts."""

    namespace: Annotated[Many[NonEmptyText], AfterValidator(_valid_namespace)]
    key: NonEmptyText
    value: dict[str, Data]


def escapes_folder(path: str) -> bool:
    """Whether a path that should be relative could lead out of its folder, on any system."""
    return (
        PurePosixPath(path).is_absolute() or ".." in PurePosixPath(path).parts or not {":", "\\", "\0"}.isdisjoint(path)
    )


def _inside_work_folder(path: str) -> str:
    if escapes_folder(path) or not PurePosixPath(path).name:
        raise ValueError(
            t("'{path}' would be written outside the work folder. Give a relative path, with slashes.", path=path)
        )
    return PurePosixPath(path).as_posix()


class InputFile(FileModel):
    """A file or folder that is in the work folder when a skill's trial starts."""

    short_for = "source"

    path: Annotated[NonEmptyText, AfterValidator(_inside_work_folder)] | None = None  # in the work folder
    source: FilePath | None = None  # to copy
    content: str | None = None
    command: NonEmptyText | None = None  # makes it, in the sandbox

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        if [self.source, self.content, self.command].count(None) != 2 or not (self.path or self.source):
            raise ValueError(t("Give a file's path, or 'path' with one of 'source', 'content' and 'command'."))
        return self

    @property
    def target(self) -> str:
        return self.path or PurePath(self.source or "").name


class ExpectedItem(FileModel):
    """An item that the store must hold. What is not listed may have any value."""

    namespace: Many[Pattern] | None = Field(default=None, min_length=1)
    key: Pattern = None
    value: Pattern = None
