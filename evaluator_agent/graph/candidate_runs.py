"""Runs several candidates at once, each through the graph as a run of its own, and reports on them together."""

import asyncio
from collections.abc import Callable, Coroutine
from dataclasses import replace
from typing import Any, cast

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.loop import in_thread
from evaluator_agent._util.translation import sentences, t
from evaluator_agent.analysis.report import Report
from evaluator_agent.graph.candidates import SeveralCandidates
from evaluator_agent.graph.interleaving import Interleaving
from evaluator_agent.graph.state import Context, EvaluatorInput, OnProgress, Progress
from evaluator_agent.reporting.comparison import report_on_group
from evaluator_agent.store import Store
from evaluator_agent.store.runs import Run, find_run, runs_of_group

RunOne = Callable[[Context, EvaluatorInput], Coroutine[Any, Any, Report]]


async def run_candidates(
    run_one: RunOne, context: Context, request: EvaluatorInput, store: Store, asked: SeveralCandidates
) -> Report:
    """`run_one` makes one call of the graph. Returns the reference's report, with the comparison added."""
    if request.get("early_stop") or request.get("extra_trials"):
        raise EvaluatorError(
            t(
                "--early-stop and --extra-trials would give the candidates different trials, and a comparison needs "
                "the same ones. Leave the option out, or run one candidate with --candidate NAME."
            )
        )
    names, interleaving = asked.group.candidates, Interleaving(asked.group)
    earlier = await in_thread(runs_of_group, store, asked.group) if asked.earlier else {}
    requests = await in_thread(_requests, request, store, asked, earlier)
    progress = _SharedProgress(names, context.on_progress)
    tasks: dict[str, asyncio.Task[Report]] = {}
    try:
        # One at a time, as loading is not thread-safe. The reference comes last, which makes it the latest run.
        for name in reversed(names):
            own = replace(context, interleaving=interleaving, on_progress=progress.of(name))
            task = tasks[name] = asyncio.create_task(run_one(own, requests[name]))
            try:
                await _until_ready(task, interleaving.ready[name])
            except EvaluatorError as error:
                await _cancel(tasks)
                for run in interleaving.runs.values():
                    if run.header.candidate not in earlier:
                        await in_thread(run.discard)
                raise EvaluatorError(
                    sentences([t("The candidate '{name}' cannot be run.", name=name), str(error)])
                ) from error
        interleaving.open()
        reports = await asyncio.gather(*(tasks[name] for name in names))
    finally:
        await _cancel(tasks)
    return await in_thread(report_on_group, [interleaving.runs[name] for name in names], reports)


def _requests(
    request: EvaluatorInput, store: Store, asked: SeveralCandidates, earlier: dict[str, Run]
) -> dict[str, EvaluatorInput]:
    names = asked.group.candidates
    shared: dict[str, Any] = {key: value for key, value in request.items() if key != "resume"}
    if asked.earlier:  # a candidate that has no run yet needs the options that the others began with
        shared = asked.earlier.header.options | shared
    if shared.get("baseline") == "latest":  # or each candidate would take the one before it
        shared["baseline"] = find_run(store).id
    if budget := shared.get("max_tokens"):
        shared["max_tokens"] = max(budget // len(names), 1)
    resumed = {name: {"resume": run.id} for name, run in earlier.items()}
    return {name: cast(EvaluatorInput, shared | {"candidates": name} | resumed.get(name, {})) for name in names}


async def _until_ready(task: asyncio.Task[Report], ready: asyncio.Event) -> None:
    """Wait until the candidate has a trial to run, or has ended without one. Raises what it raised."""
    task.add_done_callback(lambda _: ready.set())
    await ready.wait()
    if task.done():
        task.result()


async def _cancel(tasks: dict[str, asyncio.Task[Report]]) -> None:
    for task in tasks.values():
        task.cancel()
    await asyncio.gather(*tasks.values(), return_exceptions=True)


class _SharedProgress:
    """Adds up the candidates' counts, under the reference's run id."""

    def __init__(self, names: list[str], on_progress: OnProgress | None) -> None:
        self._reference, self._on_progress = names[0], on_progress
        self._latest: dict[str, Progress] = {}

    def of(self, name: str) -> OnProgress:
        def update(progress: Progress) -> None:
            self._latest[name] = progress
            if self._on_progress and self._reference in self._latest:
                parts = self._latest.values()
                self._on_progress(
                    Progress(
                        run_id=self._latest[self._reference]["run_id"],
                        stage=progress["stage"],
                        total=sum(each["total"] for each in parts),
                        executed=sum(each["executed"] for each in parts),
                        scored=sum(each["scored"] for each in parts),
                        failed=sum(each["failed"] for each in parts),
                    )
                )

        return update
