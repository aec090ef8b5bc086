"""What a suite says of the agent's tools: their mocks, facts about them, and the faults to inject."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, NonNegativeFloat, PositiveInt, model_validator

from evaluator_agent._util.translation import t
from evaluator_agent.suite.fields import Data, FileModel, Many, Patterns, Reference, ToolName, lowercase

FaultKind = Literal["error", "timeout", "malformed", "empty", "raise", "latency"]
ANY_TOOL = "*"


class MockReply(FileModel):
    """What a mock answers to the calls whose arguments match `args`."""

    args: Patterns = Field(default_factory=dict)
    returns: Data = None
    error: str | None = None


class ToolSpec(FileModel):
    """A tool's mock, and facts about the tool."""

    returns: Data = None
    replies: Many[MockReply] = ()
    function: Reference = None
    description: str | None = None
    parameters: dict[str, Data] | None = None  # a JSON Schema, for a mock that a skill's host offers as a new tool
    confirm: bool = False
    side_effect: bool | None = None
    allowed_args: Patterns | None = None

    @model_validator(mode="after")
    def _one_mock(self) -> Self:
        if self.function is not None and self.returns is not None:
            raise ValueError(t("A mock has 'returns' or 'function', not both."))
        return self

    @property
    def mocked(self) -> bool:
        return "returns" in self.model_fields_set or bool(self.replies) or self.function is not None

    def without_mock(self) -> "ToolSpec":
        facts = self.model_fields_set - {"returns", "replies", "function"}
        return ToolSpec(**{key: getattr(self, key) for key in facts})


class Fault(FileModel):
    """With neither `first_calls` nor `probability`, every call to the tool is hit."""

    tool: ToolName = ANY_TOOL
    kind: Annotated[FaultKind, BeforeValidator(lowercase)] = "error"
    first_calls: PositiveInt | None = None
    probability: float | None = Field(default=None, ge=0, le=1)
    seconds: NonNegativeFloat = 1.0
    message: str | None = None
