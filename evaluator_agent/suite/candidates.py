"""A suite's candidates: other agents, models or prompts to try on the same cases."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field, PositiveInt

from evaluator_agent.suite.agent import Agent
from evaluator_agent.suite.fields import Data, FileModel, NonEmptyText, ToolNames
from evaluator_agent.suite.inputs import Configurable


class Candidate(FileModel):
    """The suite's settings that describe the agent. Mappings are merged key by key, and `real_tools` are added."""

    short_for = "agent"

    agent: Agent = None
    config: Configurable | None = None
    context: dict[str, Data] | None = None
    model_params: dict[str, Data] = Field(default_factory=dict)
    input: str | None = None
    output: str | None = None
    max_steps: PositiveInt | None = None
    real_tools: ToolNames = ()

    def overrides(self, suite: Any) -> dict[str, Any]:
        """The settings of `suite` that change, with their new values."""
        changes = {}
        for name in self.model_fields_set:
            own, shared = getattr(self, name), getattr(suite, name)
            if name == "real_tools":
                changes[name] = shared if shared == "all" else (*shared, *own)
            elif isinstance(own, dict):
                changes[name] = (shared or {}) | own
            elif own is not None:
                changes[name] = own
        return changes


Candidates = dict[NonEmptyText, Annotated[Candidate, BeforeValidator(lambda written: written or {})]]
