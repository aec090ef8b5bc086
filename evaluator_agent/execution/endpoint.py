"""An agent that answers at an OpenAI-compatible endpoint."""

import os

from langchain_core.language_models import BaseChatModel
from pydantic import SecretStr

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent.models.build import OPENAI_URL
from evaluator_agent.suite.model import Endpoint


def connect(endpoint: Endpoint) -> BaseChatModel:
    from langchain_openai import ChatOpenAI

    url = endpoint.url.rstrip("/").removesuffix("/chat/completions")
    if endpoint.api_key_env and endpoint.api_key_env not in os.environ:
        raise EvaluatorError(f"The agent's api_key_env names {endpoint.api_key_env}, which is not set. Export it.")
    # OPENAI_API_KEY goes only to the address that it was set for.
    own_address = os.environ.get("OPENAI_BASE_URL", OPENAI_URL).rstrip("/")
    key = os.environ.get(endpoint.api_key_env or ("OPENAI_API_KEY" if url == own_address else ""), "none")
    # A second try could repeat what the agent did behind the endpoint.
    return ChatOpenAI(
        model=endpoint.model, base_url=url, api_key=SecretStr(key), max_retries=0, use_responses_api=False
    )
