"""The evaluator as plain function calls. Each goes through the graph."""

from collections.abc import Sequence
from functools import cache
from os import PathLike, fspath
from pathlib import Path
from typing import Any, Unpack

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.loop import run_sync
from evaluator_agent.analysis.report import Report
from evaluator_agent.execution.executor import LoopBlocked
from evaluator_agent.graph.base import with_new_thread
from evaluator_agent.graph.builder import wire
from evaluator_agent.graph.nodes import Nodes
from evaluator_agent.graph.request import validate_request
from evaluator_agent.graph.state import Context, OnProgress
from evaluator_agent.store import Store
from evaluator_agent.suite.loading import SuiteSource
from evaluator_agent.suite.options import DEFAULT_STORE, Options

Recordings = str | PathLike[str] | Sequence[str | PathLike[str]]


async def aevaluate(
    agent: Any,
    suite: SuiteSource,
    *,
    judge: Any = None,
    store: str | Path = DEFAULT_STORE,
    on_progress: OnProgress | None = None,
    **options: Unpack[Options],
) -> Report:
    """Run the suite's cases on the agent, which may be None if the suite names one.

    The agent runs on the caller's event loop. Bad input raises EvaluatorError.
    """
    return await _run(Context(agent, judge, suite, on_progress), store, dict(options))


def evaluate(
    agent: Any,
    suite: SuiteSource,
    *,
    judge: Any = None,
    store: str | Path = DEFAULT_STORE,
    on_progress: OnProgress | None = None,
    **options: Unpack[Options],
) -> Report:
    """`aevaluate` for synchronous code. It also works in a notebook, and from any thread."""
    while True:
        try:
            return run_sync(aevaluate(agent, suite, judge=judge, store=store, on_progress=on_progress, **options))
        except LoopBlocked as blocked:
            options["resume"] = blocked.run_id
            if blocked.can_use_workers:  # the agent's HTTP clients are tied to the loop that was left behind
                options["workers"] = 1


async def ascore(
    recordings: Recordings,
    suite: SuiteSource | None = None,
    *,
    judge: Any = None,
    store: str | Path = DEFAULT_STORE,
    on_progress: OnProgress | None = None,
    **options: Unpack[Options],
) -> Report:
    """Score transcript files, or a stored run, without running any agent."""
    names = [fspath(recordings)] if isinstance(recordings, str | PathLike) else [fspath(each) for each in recordings]
    if not names:
        raise EvaluatorError("There is nothing to score. Name transcript files or a stored run.")
    return await _run(Context(None, judge, suite, on_progress), store, {**options, "recordings": names})


def score(
    recordings: Recordings,
    suite: SuiteSource | None = None,
    *,
    judge: Any = None,
    store: str | Path = DEFAULT_STORE,
    on_progress: OnProgress | None = None,
    **options: Unpack[Options],
) -> Report:
    """`ascore` for synchronous code."""
    return run_sync(ascore(recordings, suite, judge=judge, store=store, on_progress=on_progress, **options))


async def _run(context: Context, folder: str | Path, options: dict[str, Any]) -> Report:
    request = validate_request(options)
    if request.get("review"):
        raise EvaluatorError("Only a graph call can pause for review. Use build_graph(), or the `review` command.")
    store = cache(lambda: Store(folder))
    nodes, reports = Nodes(store, context), list[Report]()
    nodes.on_report = reports.append
    try:
        await wire(nodes, store).ainvoke(request, with_new_thread(None))
    finally:
        nodes.close()
    return reports[0]
