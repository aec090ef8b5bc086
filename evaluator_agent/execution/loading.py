"""Loads the agent that a suite names, and builds the adapter that drives it."""

from typing import Any

from langchain_core.runnables import Runnable
from langgraph.pregel import Pregel

from evaluator_agent._util.langgraph_project import Project
from evaluator_agent._util.references import resolve
from evaluator_agent.execution.adapters import AgentAdapter, GraphAdapter, RunnableAdapter
from evaluator_agent.execution.agent_checks import is_remote_graph
from evaluator_agent.execution.endpoint import reading_streams
from evaluator_agent.execution.factories import Factory, compiled, is_factory
from evaluator_agent.models.build import endpoint_model
from evaluator_agent.suite.agent import Endpoint


def load_agent(named: Any, project: Project | None) -> Any:
    """The agent, or a Factory for it. `project` is the one that `named` refers to, if any. Importing blocks."""
    if project:
        project.activate()
        graph = compiled(resolve(project.graph_reference))
        return Factory(graph) if callable(graph) and not isinstance(graph, Runnable) else graph
    if isinstance(named, Endpoint) and named.graph:
        from evaluator_agent.execution.remote import remote_graph

        return remote_graph(named)
    if isinstance(named, Endpoint):
        return reading_streams(endpoint_model(named))
    agent = resolve(named)
    return Factory(agent) if (isinstance(named, str) and named.endswith("()")) or is_factory(agent) else agent


def adapter_class(agent: Any) -> type[AgentAdapter]:
    if not isinstance(agent, Runnable):
        return AgentAdapter
    if is_remote_graph(agent):
        from evaluator_agent.execution.remote import RemoteAdapter

        return RemoteAdapter
    return GraphAdapter if isinstance(agent, Pregel) else RunnableAdapter
