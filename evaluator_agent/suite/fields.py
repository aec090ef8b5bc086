"""The field types that suite models share."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    GetPydanticSchema,
    PlainSerializer,
    ValidationInfo,
    WithJsonSchema,
    model_validator,
)
from pydantic_core import PydanticCustomError, core_schema

from evaluator_agent._util.errors import did_you_mean
from evaluator_agent._util.translation import N_, t
from evaluator_agent.suite import matching
from evaluator_agent.suite.values import as_recorded, name_of, plain_copy, storable

T = TypeVar("T")

_REFERENCE = re.compile(r"(?P<source>.+):(?P<name>[\w.]+(\(\))?)")


class FileModel(BaseModel):
    """The base of every model that is written in a suite file. It refuses unknown keys.

    The validation context is the folder of the file that is being read, or None.
    """

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        defer_build=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
        hide_input_in_errors=True,
    )
    # The field that bare text stands for, as in `judge: gpt-4o`.
    short_for: ClassVar[str | None] = None

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, written: Any) -> Any:
        if type(written) is not dict and not isinstance(written, Mapping):
            return {cls.short_for: written} if cls.short_for and isinstance(written, str | int | float) else written
        if written.keys() <= cls.__pydantic_fields__.keys():
            return written
        key = next(str(key) for key in written if key not in cls.__pydantic_fields__)
        message = t("Unknown key '{key}'.", key=key) + cls.hint_for(key)
        raise PydanticCustomError("unknown_key", "{message}", {"key": key, "message": message})

    @classmethod
    def hint_for(cls, unknown_key: str) -> str:
        return did_you_mean(unknown_key, cls.model_fields)


def as_list(value: Any) -> Any:
    """One item stands for a list of one."""
    if type(value) is list or value is None or isinstance(value, list | tuple):
        return value
    return sorted(value, key=str) if isinstance(value, set | frozenset) else [value]


def lowercase(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _text_like(pattern: str, otherwise: str) -> GetPydanticSchema:
    """A schema is built once, so `otherwise` is translated when the error is explained."""
    text = core_schema.str_schema(pattern=pattern, coerce_numbers_to_str=True)
    return GetPydanticSchema(lambda *_: core_schema.custom_error_schema(text, "text", custom_error_message=otherwise))


def _absolute_path(path: str, info: ValidationInfo) -> str:
    return str((info.context / path).resolve()) if info.context else path


def absolute_reference(reference: Any, info: ValidationInfo) -> Any:
    """Validates a `file.py:name` or `module:name` reference, and makes its path absolute."""
    if not info.context or not isinstance(reference, str | int | float | list | dict):
        return reference
    if not (parts := isinstance(reference, str) and _REFERENCE.fullmatch(reference)):
        raise ValueError(
            t(
                "{value} is not a reference. Write file.py:name or module:name.",
                value=matching.shown(plain_copy(reference)),
            )
        )
    if parts["source"].endswith(".py"):
        return f"{_absolute_path(parts['source'], info)}:{parts['name']}"
    return reference


def stored_reference(reference: Any) -> Any:
    return reference if reference is None or isinstance(reference, str | FileModel) else name_of(reference)


def _valid_pattern(value: Any) -> Any:
    matching.validate(value)
    return as_recorded(value)


def _path_text(path: Any) -> Any:
    return str(path) if isinstance(path, Path) else path


NonEmptyText = Annotated[str, _text_like(r"\S", N_("This takes text that is not empty."))]
# `forbidden_tools: a, b` would otherwise ban one tool that does not exist.
ToolName = Annotated[
    str, _text_like(r"^[^,;，；、]+$", N_("This takes a tool's name. Write several as a list: [first, second]."))
]
FilePath = Annotated[str, BeforeValidator(_path_text), AfterValidator(_absolute_path)]

Many = Annotated[tuple[T, ...], BeforeValidator(as_list)]
Texts = Many[NonEmptyText]
ToolNames = Many[ToolName]

Data = Annotated[Any, AfterValidator(plain_copy), PlainSerializer(storable, when_used="json")]
# An expected value, which may hold matchers such as {$near: ...}.
Pattern = Annotated[Data, AfterValidator(_valid_pattern)]
Patterns = Annotated[dict[str, Data], AfterValidator(_valid_pattern)]
# `file.py:name` (made absolute on loading) or `module:name`; in Python, also the object itself.
Reference = Annotated[
    Any,
    AfterValidator(absolute_reference),
    PlainSerializer(stored_reference, when_used="json"),
    WithJsonSchema({"type": "string"}),
]
