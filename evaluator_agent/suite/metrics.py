"""A suite's metrics: named numbers that a function or the judge gives each trial."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, PositiveFloat, model_validator

from evaluator_agent._util.errors import did_you_mean
from evaluator_agent._util.translation import t
from evaluator_agent.suite.fields import Data, FileModel, NonEmptyText, Reference, Texts

FAITHFULNESS, RETRIEVAL_RECALL = BUILT_IN = "faithfulness", "retrieval_recall"
REFERENCE_KEY, RELEVANT_KEY = "reference_outputs", "relevant_documents"  # in a case's metadata
OutputForm = Literal["answer", "messages", "json", "state"]

_FAITHFULNESS_RUBRIC = (
    "The share of the factual statements in the agent's last reply that are supported by the passages that it "
    "retrieved or was given: results of retrievers and tools, and passages in its prompt. What is true but not in "
    "them is unsupported. A reply that states no fact scores 1."
)


class Metric(FileModel):
    """With neither `function` nor `rubric`, it is the built-in metric of its name."""

    short_for = "function"

    function: Reference = None
    rubric: NonEmptyText | None = None  # the judge grades it from 0 to 1
    args: dict[str, Data] = Field(default_factory=dict)
    min: float | None = None
    max: float | None = None
    tags: Texts = ()  # it applies only to cases that have one of these
    outputs: OutputForm | None = None  # what a function's `outputs` parameter gets
    timeout: PositiveFloat = 120  # seconds for one call of the function

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.rubric and (self.function is not None or self.args or self.outputs):
            raise ValueError(t("A metric with a 'rubric' takes no 'function', 'args' or 'outputs'."))
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError(t("'min' is above 'max', so no trial could pass."))
        return self

    @property
    def has_limit(self) -> bool:
        return self.min is not None or self.max is not None


def is_messages(reference: Any) -> bool:
    """Whether it is a list of chat messages, alone or under `messages`."""
    if isinstance(reference, dict):
        return "messages" in reference
    items = reference if isinstance(reference, list) else []
    return bool(items) and all(isinstance(each, dict) and "role" in each for each in items)


def rubrics_of(metrics: dict[str, Metric]) -> dict[str, str]:
    """The metrics that the judge grades, each with its rubric."""
    return {
        name: metric.rubric or _FAITHFULNESS_RUBRIC
        for name, metric in metrics.items()
        if metric.rubric or (name == FAITHFULNESS and metric.function is None)
    }


def _as_mapping(written: Any) -> Any:
    """A name alone is a built-in metric, and in Python a function alone is a metric."""
    return {} if written is None else {"function": written} if callable(written) else written


def _have_sources(metrics: dict[str, Metric]) -> dict[str, Metric]:
    rubrics = rubrics_of(metrics)
    for name, metric in metrics.items():
        if metric.function is None and metric.rubric is None and name not in BUILT_IN:
            raise ValueError(
                t(
                    "The metric '{name}' needs a 'function' or a 'rubric'. Only faithfulness and retrieval_recall are "
                    "built in.",
                    name=name,
                )
                + did_you_mean(name, BUILT_IN)
            )
        if name in rubrics and not all(0 <= limit <= 1 for limit in (metric.min or 0, metric.max or 0)):
            raise ValueError(
                t("The judge grades the metric '{name}' from 0 to 1, so its limits must be in that range.", name=name)
            )
    return metrics


Metrics = Annotated[
    dict[NonEmptyText, Annotated[Metric, BeforeValidator(_as_mapping)]],
    AfterValidator(_have_sources),
]


def unknown_tag(metrics: dict[str, Metric], tags_of_cases: Iterable[Iterable[str]]) -> str | None:
    """The message for a metric's tag that no case has. A slip there would switch its limits off."""
    wanted = [(name, tag) for name, metric in metrics.items() for tag in metric.tags]
    known = {tag for tags in tags_of_cases for tag in tags} if wanted else set()
    for name, tag in wanted:
        if tag not in known:
            return t("No case has the tag '{tag}' of the metric '{name}'.", tag=tag, name=name) + did_you_mean(
                tag, known
            )
    return None
