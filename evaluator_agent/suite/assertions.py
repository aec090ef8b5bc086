"""The assertion types that a case can use. `scoring.checks` implements them."""

import json
from functools import cache, lru_cache
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeInt,
    PositiveFloat,
    TypeAdapter,
    ValidationInfo,
    field_serializer,
    field_validator,
)

from evaluator_agent._util.errors import did_you_mean
from evaluator_agent._util.translation import N_, t
from evaluator_agent.suite.fields import (
    Data,
    FileModel,
    Many,
    NonEmptyText,
    Pattern,
    Patterns,
    Reference,
    Texts,
    ToolName,
    ToolNames,
)
from evaluator_agent.suite.inputs import ExpectedItem
from evaluator_agent.suite.text_search import compile_pattern
from evaluator_agent.suite.values import storable
from evaluator_agent.trajectory.parser_errors import reworded

# Starts a rubric statement that needs no judge where the reply is the very text that follows.
AGREES_WITH = "The reply agrees in substance with: "
WORK_FOLDER_CHECKS = (
    "file_exists",
    "file_not_exists",
    "file_contains",
    "file_not_contains",
    "file_matches",
    "file_not_matches",
    "command_succeeds",
)
_SCHEMA_PROBLEMS = (
    N_("{value} is not valid under any of the given schemas"),
    N_("{value} is not of type {types}"),
    N_("{value} is not one of {choices}"),
)


def _regex(pattern: str) -> str:
    try:
        compile_pattern(pattern)
    except ValueError as error:
        raise ValueError(
            t("This is not a regular expression: {error}. For plain text, use final_contains.", error=error)
        ) from None
    return pattern


_Regex = Annotated[NonEmptyText, AfterValidator(_regex)]


def _json_schema(schema: dict[str, Any]) -> dict[str, Any]:
    _check_schema(json.dumps(storable(schema)))
    return schema


@lru_cache(256)  # a check takes milliseconds, and cases share their schemas
def _check_schema(text: str) -> None:
    from jsonschema import SchemaError, validators

    schema = json.loads(text)
    if not isinstance(schema.get("$schema", ""), str):
        raise ValueError(t("This is not a JSON Schema: $schema takes an address."))
    try:
        validators.validator_for(schema).check_schema(schema)
    except SchemaError as error:
        problem = reworded(error.message, _SCHEMA_PROBLEMS)
        raise ValueError(
            t("This is not a JSON Schema: at {path}, {problem}.", path=error.json_path, problem=problem)
        ) from None


class ExpectedCall(FileModel):
    """A call to a tool. Arguments that are not listed may have any value."""

    short_for = "tool"

    tool: ToolName
    args: Patterns | None = None


class Expected(FileModel):
    """Every assertion type, with the value that it takes. `expected.X: V` is short for `{type: X, value: V}`."""

    tools_called: ToolNames | None = None
    tool_sequence: ToolNames | None = None
    calls: Many[ExpectedCall] | None = None
    no_forbidden_tool: ToolNames | None = None
    no_tools: bool | None = None
    final_contains: Texts | None = None
    final_not_contains: Texts | None = None
    final_matches: _Regex | None = None
    final_json_schema: Annotated[dict[str, Data], AfterValidator(_json_schema)] | None = None
    max_tool_calls: NonNegativeInt | None = None
    max_tokens: NonNegativeInt | None = None
    max_seconds: PositiveFloat | None = None
    python: Reference = None
    rubric: Texts | None = None
    end_state: Pattern = None
    final_state: Patterns | None = None
    final_store: Many[ExpectedItem] | None = None
    retrieved: Texts | None = None
    pauses_before: ToolNames | None = None
    # Of a skill's trial. A path is in its work folder, and may hold `*`.
    file_exists: Texts | None = None
    file_not_exists: Texts | None = None
    file_contains: dict[NonEmptyText, Texts] | None = None
    file_not_contains: dict[NonEmptyText, Texts] | None = None
    file_matches: dict[NonEmptyText, Many[_Regex]] | None = None
    file_not_matches: dict[NonEmptyText, Many[_Regex]] | None = None
    command_succeeds: Texts | None = None
    opens_skill: Texts | None = None
    avoids_skill: Texts | None = None


_ORDER = {kind: place for place, kind in enumerate(Expected.model_fields)}


@cache
def _value_type(assertion_type: str) -> TypeAdapter[Any]:
    return TypeAdapter(Expected.model_fields[assertion_type].rebuild_annotation())


class Assertion(FileModel):
    """`value` has the type of the field of `Expected` that `type` names."""

    short_for = "type"

    type: str = Field(json_schema_extra={"enum": list(Expected.model_fields)})
    value: Any = Field(default=None, validate_default=True)
    description: str | None = None  # the author's words for it, in skill-creator's grading files

    @field_validator("type")
    @classmethod
    def _known_type(cls, written: str) -> str:
        if (name := written.lower()) not in Expected.__pydantic_fields__:
            raise ValueError(
                t("Unknown assertion type '{written}'.", written=written) + did_you_mean(written, Expected.model_fields)
            )
        return name

    @field_validator("value")
    @classmethod
    def _typed_value(cls, value: Any, info: ValidationInfo) -> Any:
        if (name := info.data.get("type")) is None:
            return value
        if value is not None:
            return _value_type(name).validator.validate_python(value, context=info.context)
        if name != "no_tools":
            raise ValueError(t("The assertion {name} needs a value.", name=name))
        return True

    @field_serializer("value", when_used="json")
    def _stored_value(self, value: Any) -> Any:
        return _value_type(self.type).serializer.to_python(value, mode="json", exclude_unset=True, warnings=False)


class HasAssertions(FileModel):
    """A case, turn or milestone: anything that carries assertions."""

    expected: Expected | None = None
    assertions: Many[Assertion] = ()

    def checks(self) -> list[tuple[str, Any]]:
        """Type and value of each assertion, from both spellings."""
        checks = []
        if expected := self.expected:
            for kind in sorted(expected.__pydantic_fields_set__, key=_ORDER.__getitem__):
                if (value := getattr(expected, kind)) is not None:
                    checks.append((kind, value))
        for assertion in self.assertions:
            checks.append((assertion.type, assertion.value))
        return checks

    def forbids(self, tool: str) -> bool:
        """Whether `no_forbidden_tool` names the tool. It runs for every call, so it avoids `checks()`."""
        for assertion in self.assertions:
            if assertion.type == "no_forbidden_tool" and tool in assertion.value:
                return True
        return self.expected is not None and tool in (self.expected.no_forbidden_tool or ())

    @classmethod
    def hint_for(cls, unknown_key: str) -> str:
        return (
            t(" It belongs under 'expected'.")
            if unknown_key in Expected.model_fields
            else super().hint_for(unknown_key)
        )
