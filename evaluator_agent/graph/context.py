"""Starts a run, or picks one up again. Everything that can be refused is refused here, before a trial is spent."""

from hashlib import sha256
from os import PathLike
from pathlib import Path
from typing import Any, cast

from msgspec import json

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.masking import Masker
from evaluator_agent._util.references import forget_edited_modules, source_of
from evaluator_agent.execution.executor import make_executor
from evaluator_agent.graph.recordings import RecordingImporter
from evaluator_agent.graph.request import apply_options, validate_request, with_faulted_twins
from evaluator_agent.graph.schedule import Schedule, trials_of
from evaluator_agent.graph.session import Session
from evaluator_agent.graph.state import Context, EvaluatorInput
from evaluator_agent.scoring.judge import make_judge
from evaluator_agent.scoring.judge.judge import Judge
from evaluator_agent.scoring.scorer import Scorer
from evaluator_agent.store import Store
from evaluator_agent.store.judge_cache import SqliteJudgeCache
from evaluator_agent.store.runs import Run, RunHeader, create_run, find_run, list_runs
from evaluator_agent.suite.documents import read_document
from evaluator_agent.suite.loading import load_suite
from evaluator_agent.suite.model import ModelSpec, Suite
from evaluator_agent.suite.options import DEFAULT_CONCURRENCY, as_names
from evaluator_agent.suite.selection import select

# A resumed run takes up the options that it began with, except these.
_FOR_ONE_SITTING = ("suite", "resume", "max_tokens", "scheduler")


def open_session(store: Store, given: EvaluatorInput, context: Context) -> Session:
    """Blocks."""
    request = validate_request(given)
    forget_edited_modules()
    source = request.get("suite", context.suite)
    if "recordings" in request:
        return _open_recorded(store, request, source, context)
    if source is None:
        raise EvaluatorError('No suite is named. Give one as {"suite": "suite.yaml"}.')
    suite = load_suite(source)
    # Names are kept with the run, so that they need not be given again to resume it.
    for name, live in (("agent", context.agent), ("judge", context.judge)):
        if isinstance(live, str):
            request.setdefault(name, live)  # type: ignore[misc]
    path = str(Path(source).resolve()) if isinstance(source, str | PathLike) else None
    earlier = _run_to_resume(store, request["resume"], suite.name, path) if request.get("resume") else None
    if earlier:
        request = cast(EvaluatorInput, earlier.header.options | dict(request))

    judge_choice = request.get("judge", context.judge)
    suite = apply_options(suite, request, request.get("agent", context.agent), judge_choice)
    selected = select(suite, request)
    if request.get("faulted_twins"):
        suite, selected = with_faulted_twins(suite, selected)
    masked, suite_json = Masker(suite.secrets).encode(suite)
    judge = _judge(store, suite, judge_choice, request)
    header = _header(request, judge, path)
    asked = json.encode([selected, request.get("seed", 0), header.judge])
    header.suite_digest = sha256(suite_json + asked + source_of(suite.agent)).hexdigest()
    if earlier and earlier.header.suite_digest != header.suite_digest:
        raise EvaluatorError(
            f"Run {earlier.id} cannot be resumed: its suite, agent, judge or selection has changed since it began, "
            "and old trials would be mixed with new ones. Undo the change, or run without --resume."
        )
    plan = Schedule(store, masked, earlier.header if earlier else header, request, trials_of(masked, selected))
    scorer = Scorer(masked)
    try:
        performer = make_executor(suite, selected, request, _user_model(suite, judge_choice))
    except EvaluatorError as error:
        named_there = isinstance(suite.agent, str) and "agent" not in request
        if path and named_there and str(error).startswith(suite.agent.rpartition(":")[0]):
            raise EvaluatorError(f"{read_document(Path(source)).place(('agent',))}: {error}") from error
        raise
    run = earlier or create_run(store, masked.name, suite_json, header)
    run.suite = masked
    return Session(run, request, plan, scorer, judge, performer, suite, resumed=earlier is not None)


def reopen_session(store: Store, run_id: str, context: Context) -> Session:
    """For a graph that goes on from a checkpoint, perhaps in another process."""
    run = find_run(store, run_id)
    if run.header.kind == "score":
        request = cast(EvaluatorInput, run.header.options)
        return _scoring_session(run, request, _judge(store, run.suite, context.judge, request))
    if context.suite is None and run.header.suite_path is None:
        return open_session(store, {"suite": run.suite, "resume": run_id, "faulted_twins": False}, context)
    return open_session(store, {"suite": run.header.suite_path, "resume": run_id}, context)


def _open_recorded(store: Store, request: EvaluatorInput, source: Any, context: Context) -> Session:
    names = as_names(request["recordings"])
    is_run = len(names) == 1 and (names[0] == "latest" or names[0].isalnum()) and not Path(names[0]).exists()
    earlier = find_run(store, names[0]) if is_run else None
    if source is not None:
        suite = load_suite(source, to_run=False)
    else:
        suite = earlier.suite if earlier else Suite(name=Path(names[0]).name.partition(".")[0] or "transcripts")
    judge_choice = request.get("judge", context.judge)
    suite = apply_options(suite, {}, None, judge_choice)
    masker = Masker(suite.secrets)
    judge = _judge(store, suite, judge_choice, request)
    header = _header(request, judge, None)
    header.kind, header.transcripts = "score", earlier.header.transcripts if earlier else True
    if earlier:
        header.provenance = earlier.header.provenance
    run = create_run(store, suite.name, b"{}", header)
    try:
        importer = RecordingImporter(run, suite)
        run.suite, suite_json = masker.encode(importer.from_run(earlier) if earlier else importer.from_files(names))
        run.save_suite(suite_json)
        return _scoring_session(run, request, judge)
    except BaseException:
        run.discard()
        raise


def _scoring_session(run: Run, request: EvaluatorInput, judge: Judge | None) -> Session:
    plan = Schedule(run.store, run.suite, run.header, request, run.trials())
    run.save_header()
    return Session(run, request, plan, Scorer(run.suite), judge, None, run.suite, resumed=True)


def _judge(store: Store, suite: Suite, choice: Any, request: EvaluatorInput) -> Judge | None:
    return make_judge(suite, choice, SqliteJudgeCache(store), request.get("concurrency", DEFAULT_CONCURRENCY))


def _header(request: EvaluatorInput, judge: Judge | None, suite_path: str | None) -> RunHeader:
    return RunHeader(
        options={name: value for name, value in request.items() if name not in _FOR_ONE_SITTING},
        suite_path=suite_path,
        judge=judge.name if judge else None,
        judge_fingerprint=judge.fingerprint if judge else None,
    )


def _run_to_resume(store: Store, reference: str | bool, suite_name: str, suite_path: str | None) -> Run:
    if isinstance(reference, str):
        run = find_run(store, reference)
        if run.header.kind != "run":
            raise EvaluatorError(
                f"Run {run.id} only scored recorded trials. Run `score` again; no verdict is paid twice."
            )
        return run
    runs = [
        run for run in list_runs(store, suite_name) if (run.header.kind, run.header.suite_path) == ("run", suite_path)
    ]
    if not runs:
        raise EvaluatorError(f"The store at {store.folder} holds no run of this suite to resume. Run without --resume.")
    open_runs = (run for run in runs[:1] if not run.finished or run.report(trials=False).outcome == "not_measured")
    return next(open_runs, None) or next((run for run in runs if not run.finished), runs[0])


def _user_model(suite: Suite, judge_choice: Any) -> Any:
    """The judge's model plays the user when the suite names no other."""
    if judge_choice is not None and not isinstance(judge_choice, str | list | tuple):
        return judge_choice
    if suite.judge and suite.judge.model:
        return ModelSpec(model=suite.judge.model, base_url=suite.judge.base_url, api_key_env=suite.judge.api_key_env)
    return None
