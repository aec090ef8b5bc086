"""The base of `Shadow` and `Canary`: a Runnable that passes each live request to an agent and records it."""

from abc import abstractmethod
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any, NamedTuple

from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.runnables.config import ensure_config, merge_configs

from evaluator_agent._util.language import use_language
from evaluator_agent.production.exchange import Exchange, conversation_id, find_thread_id
from evaluator_agent.production.listener import RequestListener

Agent = Runnable[Any, Any]
Route = tuple[Agent, Callable[[Exchange], object] | None]

_STATE_METHODS = ("get_state", "aget_state", "update_state", "aupdate_state", "get_state_history", "aget_state_history")


class LiveRequest(NamedTuple):
    input: Any
    configurable: dict[str, Any]
    context: Any


class RoutingRunnable(Agent):
    """Passes each request, once and unchanged, to the agent that `_route` picks. Batches go request by request."""

    _language: str  # of our own messages; the agent runs outside it

    @abstractmethod
    def _route(self, conversation: str, request: LiveRequest) -> Route:
        """Pick the agent that answers, and a callback for the exchange, or None to record nothing. Must not raise."""

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        agent, config = self._prepare(input, config, kwargs)
        return agent.invoke(input, config, **kwargs)

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        agent, config = self._prepare(input, config, kwargs)
        return await agent.ainvoke(input, config, **kwargs)

    def stream(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Iterator[Any]:
        agent, config = self._prepare(input, config, kwargs)
        return agent.stream(input, config, **kwargs)

    def astream(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> AsyncIterator[Any]:
        agent, config = self._prepare(input, config, kwargs)
        return agent.astream(input, config, **kwargs)

    def __getattr__(self, name: str) -> Any:
        """Forward `get_state` and the like to the graph that serves the thread."""
        if name not in _STATE_METHODS:
            raise AttributeError(f"'{type(self).__name__}' object has no attribute '{name}'")

        def forward(config: RunnableConfig, *args: Any, **kwargs: Any) -> Any:
            return getattr(self._prepare(None, config, {})[0], name)(config, *args, **kwargs)

        return forward

    def _prepare(
        self, input: Any, config: RunnableConfig | None, options: dict[str, Any]
    ) -> tuple[Agent, RunnableConfig | None]:
        full = ensure_config(config)
        conversation = conversation_id(find_thread_id(full.get("configurable"), full.get("metadata")))
        with use_language(self._language):
            agent, on_exchange = self._route(
                conversation, LiveRequest(input, full.get("configurable", {}), options.get("context"))
            )
        if on_exchange is None:
            return agent, config
        # Only the callbacks change: a default that was filled in here would override the agent's own setting.
        callbacks = merge_configs(
            {"callbacks": full.get("callbacks")},
            {"callbacks": [RequestListener(on_exchange, conversation, self._language)]},
        )
        return agent, {**(config or {}), "callbacks": callbacks["callbacks"]}
