"""The ways in which a suite names its agent: a reference, a LangGraph project, or an address."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, PlainSerializer, PlainValidator, ValidationInfo, model_validator

from evaluator_agent._util.langgraph_project import PROJECT_REFERENCE
from evaluator_agent._util.translation import t
from evaluator_agent.suite.fields import Data, FileModel, NonEmptyText, absolute_reference, stored_reference


class Endpoint(FileModel):
    """An agent at an address: a `model` at an OpenAI-compatible endpoint, or a `graph` on a LangGraph server."""

    url: NonEmptyText
    model: NonEmptyText | None = None
    graph: NonEmptyText | None = None
    api_key_env: str | None = None
    params: dict[str, Data] = Field(default_factory=dict)
    stream: bool = False  # ask the endpoint for a stream

    @model_validator(mode="after")
    def _model_or_graph(self) -> Self:
        if (self.model is None) == (self.graph is None):
            raise ValueError(
                t(
                    "Give either 'model' or 'graph': {{url: ADDRESS, model: NAME}}, or for a LangGraph server {{url: "
                    "ADDRESS, graph: NAME}}."
                )
            )
        return self


def _agent(written: Any, info: ValidationInfo) -> Any:
    if isinstance(written, Mapping | Endpoint):
        return Endpoint.model_validate(written)
    if isinstance(written, str) and written.startswith(("http://", "https://")):
        raise ValueError(
            t(
                "For an endpoint, write {{url: ADDRESS, model: NAME}}, or for a LangGraph server {{url: ADDRESS, "
                "graph: NAME}}."
            )
        )
    if isinstance(written, str) and PROJECT_REFERENCE.fullmatch(written):
        return str((info.context / written).resolve()) if info.context else written
    return absolute_reference(written, info)


# A reference or an Endpoint; in Python, also the agent itself.
Agent = Annotated[
    Any,
    PlainValidator(_agent, json_schema_input_type=str | Endpoint),
    PlainSerializer(stored_reference, when_used="json"),
]


def agent_label(agent: Any, folder: Path) -> str | None:
    """A short name for listings. A path is relative to `folder`, and an address keeps only its host.

    Runs are compared by it, so it is the same in every language.
    """
    if isinstance(agent, Endpoint):
        # `urlsplit` would take the brackets of a masked password for an IPv6 address.
        host = re.split("[/?#]", agent.url.partition("//")[2])[0].rpartition("@")[2]
        return f"{agent.graph or agent.model} at {host}"
    if agent is None or isinstance(agent, str):
        return agent and agent.removeprefix(os.path.join(folder, ""))
    names = (getattr(getattr(agent, "build", agent), key, None) for key in ("__qualname__", "name"))
    return next((name for name in names if isinstance(name, str)), type(agent).__name__)
