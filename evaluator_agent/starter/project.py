"""Drafts a suite for the graph of a LangGraph project."""

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, get_origin
from uuid import uuid4

import yaml
from langgraph.channels import LastValue
from langgraph.pregel import Pregel
from langgraph.store.memory import InMemoryStore

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.langgraph_project import Project
from evaluator_agent._util.loop import run_sync
from evaluator_agent._util.translation import N_, joined, t
from evaluator_agent.execution.agent_checks import input_keys, required_keys, schema_fields
from evaluator_agent.execution.agent_output import MESSAGES
from evaluator_agent.execution.factories import Build, Factory, check_factory
from evaluator_agent.execution.isolation import Graph
from evaluator_agent.execution.loading import load_agent
from evaluator_agent.starter.tools import find_tools
from evaluator_agent.suite.model import DEFAULT_SECONDS

# The usual names of the keys that take a request and hold the answer, the likeliest first.
_REQUEST_KEYS = ("question", "query", "input", "user_input", "request", "task", "prompt", "topic", "research_topic")
_ANSWER_KEYS = ("answer", "final_answer", "output", "response", "reply", "result", "final_report", "report", "summary")
_TO_REPLACE = N_("Replace this.")
_BLANKS: dict[type, Any] = {bool: False, str: _TO_REPLACE, int: 0, float: 0.0, Mapping: {}, Sequence: []}
_DESCRIPTION_CHARS = 70


def draft_suite(choices: Sequence[Project], suite_path: Path) -> str:
    """The text of a suite that runs as it stands, and calls no real tool. It imports graphs, or builds them."""
    project, graph = _likeliest(choices)
    agent = Path(os.path.relpath(project.path, suite_path.parent)).as_posix()
    keys, state = _keys_and_state(graph)
    takes_words = "input" in keys or _takes_messages(graph)
    check = "final_matches: '\\S'" if takes_words or keys else "final_state: {}"
    others = [name for name in project.settings.graphs if name != project.graph_name]
    remark = "   # " + t("others: {graphs}", graphs=joined(others)) if others else ""
    lines = [
        "# " + t("Run this with:  evaluator-agent run {suite}", suite=suite_path.name),
        f"name: {_written(project.graph_name)}",
        f"agent: {_written(f'{agent}:{project.graph_name}')}" + remark,
        *(f"{setting}: {_written(key)}" for setting, key in keys.items()),
        *_context(graph),
        "",
        "# "
        + t("A model can judge each trial too. It needs OPENAI_API_KEY, and OPENAI_BASE_URL for another provider."),
        "# judge: {model: gpt-4o-mini}",
        "",
        *_tools(graph),
        "",
        "cases:",
        "  - id: first",
        *(["    task_description: " + t("Hello. What can you do?")] if takes_words else []),
        *(["    state:"] if state else [] if takes_words else ["    state: {}"]),
        *(f"      {_written(key)}: {json.dumps(blank, ensure_ascii=False)}" for key, blank in state.items()),
        "    expected:",
        f"      {check}   # " + t("anything passes: replace this with final_contains, calls, final_state, ..."),
    ]
    return "\n".join(lines) + "\n"


def _likeliest(choices: Sequence[Project]) -> tuple[Project, Graph]:
    """The first graph that takes messages, or else the first. An indexer is often listed ahead of its agent."""
    first = _load_graph(choices[0])
    for project in () if _takes_messages(first) else choices[1:]:
        with suppress(EvaluatorError):  # a graph that was not asked for must not stop `init`
            if _takes_messages(graph := _load_graph(project)):
                return project, graph
    return choices[0], first


def _load_graph(project: Project) -> Graph:
    graph = load_agent(None, project)
    if isinstance(graph, Factory):
        check_factory(graph)
        graph = run_sync(_build(graph))
    if not isinstance(graph, Pregel):
        reference, kind = project.graph_reference, type(graph).__name__
        raise EvaluatorError(t("{reference} gives a {kind}, which is not a graph.", reference=reference, kind=kind))
    return graph


async def _build(factory: Factory) -> Any:
    build = Build(factory, DEFAULT_SECONDS, is_served=True)
    try:
        return await build.agent({"configurable": {"thread_id": str(uuid4())}}, {}, InMemoryStore)
    finally:
        await build.close()


def _takes_messages(graph: Graph) -> bool:
    return MESSAGES in input_keys(graph)


def _keys_and_state(graph: Graph) -> tuple[dict[str, str], dict[str, Any]]:
    """The suite's `input` and `output`, where they are needed and plain, and blanks for the rest of the input."""
    inputs = input_keys(graph)
    outputs = [] if isinstance(graph.output_channels, str) else list(graph.output_channels)
    blanks = {key: _blank(channel.ValueType) for key in inputs if type(channel := graph.channels[key]) is LastValue}
    needed = {key: blanks[key] for key in required_keys(graph) if key != MESSAGES}
    answer = outputs[0] if len(outputs) == 1 else next((key for key in _ANSWER_KEYS if key in outputs), None)
    if MESSAGES in inputs:
        return ({"output": answer} if answer and MESSAGES not in outputs else {}), needed
    answer = answer or (MESSAGES if MESSAGES in outputs else None)
    wanted = needed or {key: blank for key, blank in blanks.items() if key != answer} or blanks
    texts = [key for key, blank in wanted.items() if isinstance(blank, str)]
    request = next((key for key in _REQUEST_KEYS if key in texts), texts[0] if len(wanted) == len(texts) == 1 else None)
    if not (request and answer):
        return ({"output": answer} if answer else {}), wanted
    # Without an input schema of its own, a graph takes every key, though most are its nodes' to fill.
    rest = needed if set(inputs) == set(outputs) else wanted
    return {"input": request, "output": answer}, {key: blank for key, blank in rest.items() if key != request}


def _blank(annotation: Any) -> Any:
    kind = get_origin(annotation) or annotation
    if schema_fields(kind):
        return {}
    blank = next((blank for base, blank in _BLANKS.items() if isinstance(kind, type) and issubclass(kind, base)), None)
    return t(blank) if isinstance(blank, str) else blank


def _context(graph: Graph) -> Iterator[str]:
    """Only names are listed, because a default may be a key that was read from the environment."""
    fields = schema_fields(graph.context_schema)
    if needed := [name for name, is_needed in fields.items() if is_needed]:
        yield f"context: {{{', '.join(f'{name}: {t(_TO_REPLACE)}' for name in needed)}}}"
    if optional := [name for name in fields if name not in needed]:
        yield "# " + t("The graph's settings go under `context` or `config`: {names}", names=joined(optional))


def _tools(graph: Graph) -> Iterator[str]:
    tools = find_tools(graph)
    yield "# " + t(
        "A tool really runs only if it is in real_tools. Any other must be mocked, as under `tools`, or banned."
    )
    yield "# " + t("A node's own code always runs, with any search client, retriever or database that it uses.")
    if tools.handled_in_code:
        yield "# " + t(
            "The graph's own code answers these calls, so they cannot be mocked. If that is safe, allow them:"
        )
        yield f"# real_tools: [{', '.join(map(_written, tools.handled_in_code))}]"
    elif tools.mockable:
        yield f"# real_tools: [{', '.join(map(_written, tools.mockable))}]   # " + t("and remove their mocks")
    yield "tools:" if tools.mockable else "# tools: {NAME: {returns: " + t("What the tool gives back.") + "}}"
    for name, description in tools.mockable.items():
        remark = re.split(r"(?<=\.)\s|(?<=。)|\n", description.strip())[0][:_DESCRIPTION_CHARS]
        yield f"  {_written(name)}:" + (f"   # {' '.join(remark.split())}" if remark else "")
        yield "    returns: " + t("Replace this with what the tool gives back.")


def _written(text: str) -> str:
    """The text as a YAML scalar."""
    is_plain = re.fullmatch(r"[\w./][\w./:-]*\w", text) and yaml.safe_load(text) == text
    return text if is_plain else json.dumps(text, ensure_ascii=False)
