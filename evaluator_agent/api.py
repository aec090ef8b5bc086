"""`evaluate` and `score`: plain function calls that run the evaluator graph and return its report."""

from collections.abc import Sequence
from functools import partial
from os import PathLike, fspath
from pathlib import Path
from typing import Any, Unpack

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.language import use_language
from evaluator_agent._util.loop import in_thread, run_sync
from evaluator_agent._util.translation import t
from evaluator_agent.analysis.report import Report
from evaluator_agent.execution.executor import LoopBlocked
from evaluator_agent.graph.base import with_new_thread
from evaluator_agent.graph.builder import build_graph
from evaluator_agent.graph.candidate_runs import run_candidates
from evaluator_agent.graph.candidates import SeveralCandidates
from evaluator_agent.graph.request import validate_request
from evaluator_agent.graph.state import Context, EvaluatorInput, OnProgress
from evaluator_agent.store import Store
from evaluator_agent.suite.loading import SuiteSource
from evaluator_agent.suite.options import DEFAULT_STORE, Options, ScoreOptions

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
    """`evaluate` for async code. The agent runs on the caller's event loop."""
    return await run_graph(Context(agent, judge, suite, on_progress), store, dict(options))


def evaluate(
    agent: Any,
    suite: SuiteSource,
    *,
    judge: Any = None,
    store: str | Path = DEFAULT_STORE,
    on_progress: OnProgress | None = None,
    **options: Unpack[Options],
) -> Report:
    """Run a suite's cases on an agent, and return the report. It works from any thread, and in a notebook.

    If the suite has several candidates, it is the first one's report, with `candidates` and `comparison` added.

    Args:
        agent: A graph, Runnable or function, or a reference such as "agent.py:graph". None takes the suite's.
        suite: A path, a Suite, a mapping or a list of cases.
        judge: A model's name, a chat model, or a list of them for a panel. None takes the suite's, if it has one.
        store: The folder in which the run is kept.
        on_progress: Called several times a second with the run's counts.
        options: The options of the `run` command, such as `rounds`, `tags` and `baseline`, and `language`.

    Raises:
        EvaluatorError: For bad input. The message names the cause and the fix.
    """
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
    **options: Unpack[ScoreOptions],
) -> Report:
    """`score` for async code."""
    names = [fspath(recordings)] if isinstance(recordings, str | PathLike) else [fspath(each) for each in recordings]
    return await run_graph(Context(None, judge, suite, on_progress), store, {**options, "recordings": names})


def score(
    recordings: Recordings,
    suite: SuiteSource | None = None,
    *,
    judge: Any = None,
    store: str | Path = DEFAULT_STORE,
    on_progress: OnProgress | None = None,
    **options: Unpack[ScoreOptions],
) -> Report:
    """Score recorded conversations without running any agent, and return the report.

    Args:
        recordings: Transcript or trace files, or the id of a stored run.
        suite: Gives the checks of cases with matching ids, and the safety rules.
        options: Those of `evaluate`, and two that judge by batch files in place of calls. `batch_out` is a file for
            the judge's requests; alone, it stores no run, and the report is "not_measured" with no trials.
            `batch_in` is one or more files with the replies.

    The other arguments are those of `evaluate`.
    """
    return run_sync(ascore(recordings, suite, judge=judge, store=store, on_progress=on_progress, **options))


async def run_graph(context: Context, folder: str | Path, options: dict[str, Any]) -> Report:
    """Call the graph once, with its store in `folder`."""
    request = validate_request(options)
    with use_language(request.get("language")):
        if request.get("review"):
            raise EvaluatorError(
                t("Only a graph call can pause for review. Use build_graph(), or the `review` command.")
            )
        try:
            return await _run_graph(folder, context, request)
        except SeveralCandidates as several:
            asked = several
        store = await in_thread(Store, folder)
        return await run_candidates(partial(_run_graph, folder), context, request, store, asked)


async def _run_graph(folder: str | Path, context: Context, request: EvaluatorInput) -> Report:
    reports: list[Report] = []
    context.on_report = reports.append
    # Nobody knows this thread, and `resume` goes on from the stored trials, so one checkpoint is enough.
    await build_graph(store=folder).ainvoke(request, with_new_thread(None), context=context, durability="exit")
    return reports[0]
