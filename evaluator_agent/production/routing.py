"""A Runnable that stands where the application called its agent."""

from abc import abstractmethod
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any, NamedTuple

from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.runnables.config import ensure_config, merge_configs

from evaluator_agent.production.exchange import Exchange, conversation_id, thread_in
from evaluator_agent.production.listener import RequestListener

Agent = Runnable[Any, Any]
Route = tuple[Agent, Callable[[Exchange], object] | None]


_STATE_METHODS = ("get_state", "aget_state", "update_state", "aupdate_state", "get_state_history", "aget_state_history")


class LiveRequest(NamedTuple):
    given: Any
    configurable: dict[str, Any]
    context: Any


class RoutingRunnable(Agent):
    """Passes each request, once and unchanged, to the agent that `_route` picks. Batches go request by request."""

    @abstractmethod
    def _route(self, conversation: str, request: LiveRequest) -> Route:
        """The agent that answers, and what to tell when it has. It must not raise."""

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
        """A thread's state is with the graph that serves it."""
        if name not in _STATE_METHODS:
            raise AttributeError(f"'{type(self).__name__}' object has no attribute '{name}'")

        def on_that_graph(config: RunnableConfig, *args: Any, **kwargs: Any) -> Any:
            return getattr(self._prepare(None, config, {})[0], name)(config, *args, **kwargs)

        return on_that_graph

    def _prepare(
        self, given: Any, config: RunnableConfig | None, options: dict[str, Any]
    ) -> tuple[Agent, RunnableConfig | None]:
        full = ensure_config(config)
        conversation = conversation_id(thread_in(full.get("configurable"), full.get("metadata")))
        agent, on_exchange = self._route(
            conversation, LiveRequest(given, full.get("configurable", {}), options.get("context"))
        )
        if on_exchange is None:
            return agent, config
        # Only the callbacks change: a default that was filled in here would override the agent's own setting.
        callbacks = merge_configs(
            {"callbacks": full.get("callbacks")}, {"callbacks": [RequestListener(on_exchange, conversation)]}
        )
        return agent, {**(config or {}), "callbacks": callbacks["callbacks"]}
