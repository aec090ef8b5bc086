"""Chooses the run to resume, and refuses to mix its trials with those of a changed agent."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path
from types import FunctionType

from msgspec import Struct, json

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.formatting import listed, short_timestamp
from evaluator_agent._util.references import file_of_module, reload_when_edited
from evaluator_agent._util.sources import imported_files, reference_files, users_code_in
from evaluator_agent._util.translation import N_, t
from evaluator_agent.analysis.fingerprints import code_digest, digest
from evaluator_agent.analysis.prompts import prompt_digests
from evaluator_agent.store import Store
from evaluator_agent.store.runs import AgentCode, Run, find_run, list_runs
from evaluator_agent.suite.agent import Endpoint
from evaluator_agent.suite.model import Suite
from evaluator_agent.trajectory.events import ModelUse
from evaluator_agent.trajectory.prompt_context import CLOCK

_CLOCK_TIME = re.compile(rf"{CLOCK.pattern}(?: ?[ap]m\b)?", re.IGNORECASE)
_CHANGED = {
    "prompt": N_(
        "The agent's system prompt has changed since run {run} began, so its trials measure two different agents. Run "
        "without --resume."
    ),
    "model": N_(
        "The agent's model has changed since run {run} began, so its trials measure two different agents. Run without "
        "--resume."
    ),
}


def run_to_resume(store: Store, reference: str | bool, suite_name: str, suite_path: str | None) -> Run:
    """The named run; or the suite's latest if it was not measured, else its latest unfinished one, else its latest."""
    if isinstance(reference, str):
        run = find_run(store, reference)
        if run.header.kind == "shadow":
            raise EvaluatorError(t("Run {run} is a shadow's, which cannot be resumed. Run `shadow` again.", run=run.id))
        if run.header.kind != "run":
            raise EvaluatorError(
                t("Run {run} only scored recorded trials. Run `score` again; no verdict is paid twice.", run=run.id)
            )
        return run
    runs = [
        run for run in list_runs(store, suite_name) if (run.header.kind, run.header.suite_path) == ("run", suite_path)
    ]
    if not runs:
        raise EvaluatorError(
            t("The store at {folder} holds no run of this suite to resume. Run without --resume.", folder=store.folder)
        )
    if runs[0].finished and runs[0].report(trials=False).outcome == "not_measured":
        return runs[0]
    return next((run for run in runs if not run.finished), runs[0])


def nothing_to_resume(run: Run, planned_trials: int, has_budget: bool) -> str | None:
    """If the run has nothing left to do, the sentence that keeps its old outcome from looking like a new one."""
    if not run.finished or (report := run.report()).outcome == "not_measured":
        return None
    if has_budget and report.outcome == "inconclusive" and not run.header.extra_trials:
        return None
    scored = sum(trial.status != "unscored" for trial in report.trials)
    if scored < planned_trials and not (report.gate and report.gate.stopped_early):
        return None
    return t(
        "No trial was run: run {run}, of {time} UTC, had already finished, and this is its stored report. To measure "
        "the agent now, run without --resume.",
        run=run.id,
        time=short_timestamp(run.started),
    )


def resumed_note(run: Run) -> str | None:
    if not run.header.resumed:
        return None
    counts = run.trials_by_start()
    earlier = sum(count for start, count in counts.items() if start != run.header.resumed)
    return t(
        "This run began at {time} UTC and was resumed: {earlier} of its {total} trials are from before that.",
        time=short_timestamp(run.started),
        earlier=f"{earlier:,}",
        total=f"{sum(counts.values()):,}",
    )


def read_agent_code(suite: Suite, folder: Path) -> AgentCode:
    """Digest the files and functions that the agent is made of. Files below `folder` are named relative to it."""
    files, functions = set[Path](), set[str]()
    # Of these files, only what the suite uses counts, and the run's provenance covers that.
    helpers = (suite.setup, *(tool.function for tool in suite.tools.values()))
    importers = {file for each in helpers if isinstance(each, str) for file in reference_files(each)}
    if isinstance(suite.agent, str):
        files.update(reference_files(suite.agent))
    elif not isinstance(suite.agent, Endpoint):
        found, modules = users_code_in(suite.agent)
        functions.update(map(_function_digest, found))
        # The script that calls `evaluate` is edited to resume, so only its imports and the agent's functions count.
        for module in (*modules, *(sys.modules.get(each.__globals__.get("__name__", "")) for each in found)):
            if file := file_of_module(module):
                (importers if module is sys.modules["__main__"] else files).add(file)
    files |= imported_files(files | importers) | {Path(each).resolve() for each in (*suite.tunable, *suite.lexicon)}
    if isinstance(suite.agent, str):
        reload_when_edited(files)
    names = (file.relative_to(folder) if file.is_relative_to(folder) else file for file in sorted(files))
    return AgentCode({name.as_posix(): _file_digest(folder / name) for name in names}, digest(sorted(functions)))


def refuse_if_changed(run: Run, suite: Suite, folder: Path) -> None:
    """Refuse to go on with a run whose agent is not the one that it began with."""
    if then := run.header.agent_code:
        edited = [name for name, old in then.files.items() if _file_digest(folder / name) != old]
        if edited:
            raise EvaluatorError(
                t(
                    "Run {run} cannot be resumed: {files} has changed since it began, and old trials would be mixed "
                    "with new ones. Undo the change, or run without --resume.",
                    run=run.id,
                    files=listed(edited),
                )
            )
        if then.functions != read_agent_code(suite, folder).functions:
            raise EvaluatorError(
                t(
                    "Run {run} cannot be resumed: the code of its agent has changed since it began, and old trials "
                    "would be mixed with new ones. Undo the change, or run without --resume.",
                    run=run.id,
                )
            )
    if reason := mixed_trials(run):
        raise EvaluatorError(reason)


def mixed_trials(run: Run) -> str | None:
    """Why the run is void, if its trials show one prompt or model before it was resumed, and another afterwards.

    The whole run is compared, and each case's rounds. A prompt that differs from trial to trial proves nothing.
    """
    if not run.header.resumed:
        return None
    groups: dict[tuple[str, str | None], dict[str, list[frozenset[str]]]] = defaultdict(lambda: defaultdict(list))
    for start, case_id, what, digests in _observations(run):
        for scope in (None, case_id):
            groups[what, scope][start].append(digests)
    for (what, _), by_start in groups.items():
        steady = [frozenset.intersection(*trials) for trials in by_start.values()]
        if max(map(len, by_start.values())) > 1 and all(steady) and not frozenset.intersection(*steady):
            return t(_CHANGED[what], run=run.id)
    return None


class _Observed(Struct):
    system_prompt: str = ""
    models: list[ModelUse] = []
    outage: str | None = None


def _observations(run: Run) -> Iterator[tuple[str, str, str, frozenset[str]]]:
    decode = json.Decoder(_Observed).decode
    for start, trial_id, stored in run.trajectory_json_by_start():
        seen, case_id = decode(stored), trial_id.rpartition("#")[0]
        if seen.models and not seen.outage:
            yield start, case_id, "prompt", prompt_digests(_CLOCK_TIME.sub("0:00", seen.system_prompt), start)
            yield start, case_id, "model", frozenset([digest([seen.models[0].name, seen.models[0].params])])


def _function_digest(function: FunctionType) -> str:
    if function.__globals__.get("__name__") == "__main__":
        return code_digest(function)
    return f"{function.__qualname__}:{function.__code__.co_firstlineno}"  # its whole file is digested


def _file_digest(path: Path) -> str:
    try:
        return sha256(path.read_bytes()).hexdigest()[:12]
    except OSError:
        return "missing"
