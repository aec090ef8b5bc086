"""Serves a graph on a LangGraph server. Its steps are read from the states that the server streams."""

import asyncio
import logging
import os
import re
from typing import Any
from uuid import uuid4

from langchain_core.runnables.config import merge_configs
from langgraph.errors import GraphRecursionError
from langgraph.pregel.remote import RemoteException, RemoteGraph
from langgraph.types import Interrupt

from evaluator_agent._util.errors import EvaluatorError, describe
from evaluator_agent._util.masking import remember_keys
from evaluator_agent._util.translation import t
from evaluator_agent.execution.adapters import INTERRUPT, GraphAdapter
from evaluator_agent.execution.agent_output import MESSAGES, read_output
from evaluator_agent.execution.trial_context import TrialContext
from evaluator_agent.execution.trial_output import Outage
from evaluator_agent.execution.user_input import Content
from evaluator_agent.suite.agent import Endpoint
from evaluator_agent.suite.model import Case, Suite
from evaluator_agent.trajectory.event_log import EventLog
from evaluator_agent.trajectory.messages import Message, requested_calls
from evaluator_agent.trajectory.text import reply_text

_CLEAN_UP_SECONDS = 10
# A server reports only the class name of its graph's error. These are from LangChain's and the providers' packages.
_PROVIDER_ERROR = re.compile(
    r"(RateLimit|API(Connection|Timeout)?|InternalServer|Overloaded|ServiceUnavailable|Authentication|PermissionDenied"
    r"|IncompleteStream|ModelNotFound|(OpenAI|Anthropic|Google|Model)\w*(Connection|Timeout|Server))Error$|^ResourceExhausted$"
)
_REFUSALS = (400, 401, 403, 404, 405, 422)


def remote_graph(server: Endpoint) -> RemoteGraph:
    """A client that sends no key but the one which the suite names."""
    assert server.graph
    key = os.environ.get(server.api_key_env) if server.api_key_env else None
    if server.api_key_env and not key:
        raise EvaluatorError(
            t("The agent's key should be in {variable}, but that variable is not set.", variable=server.api_key_env)
        )
    if not server.url.startswith(("http://", "https://")):
        raise EvaluatorError(t("The agent's url, {url}, must start with http:// or https://.", url=server.url))
    remember_keys([key])
    graph = RemoteGraph(server.graph, url=server.url, api_key=key)
    for client in (graph.client, graph.sync_client):
        if client and not key:  # an older SDK takes LangSmith's key from the environment
            client.http.client.headers.pop("x-api-key", None)
    return graph


class RemoteAdapter(GraphAdapter):
    """Each conversation is a thread on the server, which is deleted when the trial ends."""

    returns_whole_state = True

    def __init__(self, agent: RemoteGraph, suite: Suite, trial: TrialContext, case: Case) -> None:
        super().__init__(agent, suite, trial, case)
        self._threads: set[str] = set()
        self._logged: set[Any] = set()  # messages by id, or without one by their place in this turn
        self._is_at_breakpoint = False

    async def close(self) -> None:
        for thread in self._threads:
            try:
                await asyncio.wait_for(self.agent.client.threads.delete(thread), _CLEAN_UP_SECONDS)
            except Exception as error:
                if _status(error) != 404:
                    logging.getLogger(__name__).warning(
                        t("Thread {thread} was not deleted: {error}", thread=thread, error=describe(error))
                    )

    def _graph_input(self, content: Content) -> Any:
        self._logged = {key for key in self._logged if isinstance(key, str)} | self._history_ids
        key = self.suite.input or MESSAGES
        if key != MESSAGES:
            return self._with_text(key, content)
        said = [] if content is None else [{"role": "user", "content": content, "id": str(uuid4())}]
        return self._with_messages(key, [*self.history, *said])

    async def _invoke_graph(self, agent_input: Any) -> Any:
        thread = self.trial.config["configurable"]["thread_id"]
        was_known = thread in self._threads
        self._threads.add(thread)
        try:
            return await self._stream(agent_input)
        except RemoteException as error:
            raise _graph_error(error) from None
        except EvaluatorError:
            raise
        except Exception as error:
            is_unreachable = type(error).__name__ in ("ConnectError", "ConnectTimeout")
            if is_unreachable and not was_known:
                self._threads.remove(thread)
            kind = EvaluatorError if is_unreachable or _status(error) in _REFUSALS else Outage
            raise kind(
                t(
                    "The LangGraph server did not run '{graph}': {error}",
                    graph=self.agent.assistant_id,
                    error=describe(error),
                )
            ) from error

    async def _stream(self, agent_input: Any) -> Any:
        # A server takes a context or a configurable, not both, and copies the one into the other. An older
        # RemoteGraph always sends a configurable, with the thread's id.
        config = merge_configs(self.trial.config, {"configurable": self.context or {}})
        options: dict[str, Any] = {"stream_mode": ["values", "updates"], "subgraphs": True, "on_disconnect": "cancel"}
        pending: dict[str, Interrupt] = {}
        values, self._is_at_breakpoint = None, False
        async for namespace, mode, data in self.agent.astream(agent_input, config, **options):
            if isinstance(data, dict) and INTERRUPT in data and not namespace:
                self._is_at_breakpoint = True
                pending |= {each["id"]: Interrupt(each["value"], each["id"]) for each in data.pop(INTERRUPT)}
            if mode == "values" and isinstance(data, dict) and data:
                self._log_steps(namespace, data.get(MESSAGES) or [])
                values = values if namespace else data
        if values is None and not self._is_at_breakpoint:
            raise ValueError(t("It sent no state."))
        self.values = values or self.values or {}
        return {**self.values, INTERRUPT: list(pending.values())}

    async def _waiting_nodes(self) -> tuple[str, ...]:
        return tuple((await self.agent.aget_state(self.trial.config)).next) if self._is_at_breakpoint else ()

    def _log_steps(self, namespace: tuple[str, ...], messages: list[Any]) -> None:
        """Records messages as they arrive, as callbacks do for a local graph, so a crash or time-out keeps them."""
        kinds = [isinstance(each, dict) and each.get("type", each.get("role")) for each in messages]
        users = [at for at, kind in enumerate(kinds) if kind in ("human", "user")]
        said = [at for at in users if messages[at].get("content") == self._said] or users or [-1]
        log = self.trial.recording.log
        with self.trial.recording.lock:
            for at in range(said[-1] + 1, len(messages)):
                key = (kinds[at] and messages[at].get("id")) or (namespace, at)
                if key in self._logged or not kinds[at] or self.trial.ending:
                    continue
                self._logged.add(key)
                for message in read_output([messages[at]], None, None, takes_data=False)[0]:
                    if message["role"] == "tool":
                        log.add_tool_message(message)
                    elif message["role"] == "assistant":
                        _log_reply(log, message)


def _log_reply(log: EventLog, message: Message) -> None:
    agent = message.get("name")
    log.add_hosted(message.get("hosted_calls") or (), agent=agent)
    if text := reply_text(message.get("content")):
        log.add("model_output", text, agent=agent)
    batch = len(log.events)
    for call in requested_calls(message):
        log.request(*call, batch=batch, agent=agent)


def _status(error: Exception) -> int | None:
    return getattr(getattr(error, "response", None), "status_code", None)


def _graph_error(error: RemoteException) -> Exception:
    """What the graph raised on the server: its own crash, unless it was its model's provider that failed."""
    report = error.args[0] if isinstance(error.args[0], dict) else {"message": error.args[0]}
    name = str(report.get("error"))
    if name == GraphRecursionError.__name__:
        return GraphRecursionError()
    if _PROVIDER_ERROR.search(name):
        return Outage(t("The agent's model gave no answer: {error}", error=f"{name}: {report.get('message')}"))
    return RemoteException(f"{name}: {report.get('message')}")
