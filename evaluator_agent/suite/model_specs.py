"""The chat models that a suite names: its judge and its simulated user, and what models cost."""

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from evaluator_agent.suite.fields import Data, FileModel, Many, NonEmptyText


class ModelSpec(FileModel):
    """A chat model: a name at an OpenAI-compatible endpoint, or `provider:model`."""

    short_for = "model"

    model: NonEmptyText
    base_url: str | None = None
    api_key_env: str | None = None
    params: dict[str, Data] = Field(default_factory=dict)


class JudgeSpec(FileModel):
    """The model that judges, or a panel of them."""

    short_for = "model"

    model: NonEmptyText | None = None
    base_url: str | None = None
    api_key_env: str | None = None
    params: dict[str, Data] = Field(default_factory=dict)
    rubric: str | None = None
    panel: Many[ModelSpec] = ()
    max_chars: PositiveInt | None = None
    images: bool | None = None  # whether it is shown a trial's output images; by default, if its profile says it sees
    timeout: PositiveFloat | None = None  # seconds for one call


class Price(FileModel):
    """Money per million tokens."""

    input: NonNegativeFloat
    output: NonNegativeFloat
    cached_input: NonNegativeFloat | None = None  # unset, cached tokens cost as much as other input
