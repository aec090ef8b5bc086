"""Opens a new or resumed run, and builds what the nodes need for it. Bad input is refused here, before any trial."""

from contextlib import ExitStack
from dataclasses import dataclass
from datetime import UTC, datetime
from hashlib import sha256
from os import PathLike
from pathlib import Path
from typing import Any, cast

from langsmith.utils import tracing_is_enabled
from msgspec import json, to_builtins

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.langgraph_project import code_reference, project_of
from evaluator_agent._util.masking import Masker
from evaluator_agent._util.references import BadReference, forget_edited_modules, source_of
from evaluator_agent._util.translation import joined, t
from evaluator_agent.analysis.fingerprints import attachment_digests, metric_digests, read_provenance
from evaluator_agent.analysis.gate import check_waiver
from evaluator_agent.analysis.results import TrialResult
from evaluator_agent.analysis.snapshot import Snapshot, refuse_unless_comparable, same_cases
from evaluator_agent.analysis.summary import AgentObservations
from evaluator_agent.execution.child_process import ChildProcess
from evaluator_agent.execution.contention import CpuContention
from evaluator_agent.execution.executor import Executor, make_executor
from evaluator_agent.graph.batch_files import open_batch
from evaluator_agent.graph.candidates import only_candidate
from evaluator_agent.graph.custom import CustomRun, CustomTrials
from evaluator_agent.graph.metrics import MetricScoring
from evaluator_agent.graph.pool import TrialPool
from evaluator_agent.graph.recordings import RecordingImporter
from evaluator_agent.graph.request import apply_options, validate_request, with_faulted_twins
from evaluator_agent.graph.resuming import nothing_to_resume, read_agent_code, refuse_if_changed, run_to_resume
from evaluator_agent.graph.schedule import Schedule, trials_of
from evaluator_agent.graph.scoring import SuiteScoring, TrialScoring
from evaluator_agent.graph.scoring_process import ScoringProcess, start_scoring_child
from evaluator_agent.graph.state import Context, EvaluatorInput, State
from evaluator_agent.graph.tracing import TrialTraces
from evaluator_agent.graph.trial_results import ResultMaker
from evaluator_agent.models.params import with_params
from evaluator_agent.scoring.judge import make_judge
from evaluator_agent.scoring.judge.judge import Judge
from evaluator_agent.scoring.scorer import Scorer
from evaluator_agent.store import Store
from evaluator_agent.store.baselines import find_baseline
from evaluator_agent.store.judge_cache import SqliteJudgeCache
from evaluator_agent.store.runs import Run, RunHeader, create_run, find_run
from evaluator_agent.store.snapshots import conditions_of
from evaluator_agent.suite.agent import agent_label
from evaluator_agent.suite.documents import read_document
from evaluator_agent.suite.loading import load_suite, load_with_origin
from evaluator_agent.suite.model import Case, Suite, Trial
from evaluator_agent.suite.model_specs import ModelSpec
from evaluator_agent.suite.options import DEFAULT_CONCURRENCY, as_names
from evaluator_agent.suite.selection import select

# A resumed run keeps the options that it began with, except these.
_NOT_KEPT = ("suite", "resume", "max_tokens", "scheduler", "notes", "language")
_UNLOCK_SECONDS = 0.5  # a call that was just cancelled releases its run a moment later


@dataclass
class RunResources:
    """The live objects of one run. They can all be built again from the store."""

    run: Run
    options: EvaluatorInput
    schedule: Schedule
    baseline: Snapshot | None
    pool: TrialPool
    judge: Judge | None
    scoring: TrialScoring
    metrics: MetricScoring | None
    masker: Masker
    result_maker: ResultMaker
    results: dict[int, TrialResult]  # the stored results, by position
    observed: AgentObservations  # what the scored trials showed of the agent
    contention: CpuContention
    tracing: TrialTraces | None = None
    scoring_process: ScoringProcess | None = None

    def case_of(self, trial: Trial) -> Case:
        return self.scoring.cases[trial.case_index]

    def close(self) -> None:
        try:
            self.pool.close()
            self.end_scoring_process()
            if self.tracing:
                self.tracing.close()
        finally:
            self.run.unlock()

    def end_scoring_process(self) -> None:
        if process := self.scoring_process:
            self.scoring_process = None
            process.close()

    def load_results(self) -> None:
        """Read the results that are in the store, and what their trials showed of the agent."""
        self.results, self.observed = self.run.results(), AgentObservations()
        for trial, trajectory in self.run.trajectories() if self.results else ():
            if trial.position in self.results:
                self.observed.add(trajectory)


def open_run(store: Store, given: EvaluatorInput, context: Context, *, retry_unscored: bool = True) -> RunResources:
    """Start the run that the graph's input asks for, or resume it. It blocks while the agent and the judge load."""
    with ExitStack() as on_error:
        resources = _open_run(store, given, context, retry_unscored, on_error)
        on_error.pop_all()
    return resources


def _open_run(
    store: Store, given: EvaluatorInput, context: Context, retry_unscored: bool, on_error: ExitStack
) -> RunResources:
    request = validate_request(given)
    forget_edited_modules()
    source = request.get("suite", context.suite)
    if "recordings" in request:
        return _open_recordings(store, request, source, context)
    if source is None:
        raise EvaluatorError(t('No suite is named. Give one as {{"suite": "suite.yaml"}}.'))
    suite, references_in_columns = load_with_origin(source, columns=request.get("columns"))
    # Names are kept with the run, so that they need not be given again to resume it.
    for name, live in (("agent", context.agent), ("judge", context.judge)):
        if isinstance(live, str):
            request.setdefault(name, live)  # type: ignore[misc]
    path = str(Path(source).resolve()) if isinstance(source, str | PathLike) else None
    earlier = run_to_resume(store, request["resume"], suite.name, path) if request.get("resume") else None
    asked_for = cast(EvaluatorInput, earlier.header.options | dict(request)) if earlier else request
    if candidate := only_candidate(suite, asked_for, earlier, in_group=context.interleaving is not None):
        request["candidates"] = candidate
    if earlier:
        earlier.lock(_UNLOCK_SECONDS)
        on_error.callback(earlier.unlock)
        earlier.refresh()
        request = cast(EvaluatorInput, earlier.header.options | dict(request))

    judge_choice = request.get("judge", context.judge)
    suite = apply_options(suite, request, request.get("agent", context.agent), judge_choice)
    if project := project_of(suite.agent):
        project.activate()  # the judge may need a key from it, and the masker must know them all
    selected = select(suite, request)
    if request.get("faulted_twins"):
        suite, selected = with_faulted_twins(suite, selected)
    judged = judge_choice is not None or suite.judge is not None
    if scoring_child := start_scoring_child(suite, len(selected) * suite.rounds, judged=judged):
        on_error.callback(scoring_child.discard)
    masked, suite_json = Masker(suite.secrets).encode(suite)
    judge = _make_judge(store, suite, judge_choice, request)
    header = _new_header(request, judge, path)
    header.references_in_columns = references_in_columns
    digest = sha256(suite_json)
    digest.update(json.encode([selected, request.get("seed", 0), header.judge]))
    digest.update(source_of(code_reference(suite.agent)))
    for case in suite.cases:
        if case.files or case.attached_files:
            digest.update("".join(attachment_digests(case)).encode())
    header.suite_digest = digest.hexdigest()
    if earlier and earlier.header.suite_digest != header.suite_digest:
        raise EvaluatorError(
            t(
                "Run {run} cannot be resumed: its suite, agent, judge or selection has changed since it began, and "
                "old trials would be mixed with new ones. Undo the change, or run without --resume.",
                run=earlier.id,
            )
        )
    header = earlier.header if earlier else header
    folder = Path(path).parent if path else Path.cwd()
    header.agent, header.candidate = agent_label(masked.agent, folder), candidate
    header.group = context.interleaving.group if context.interleaving else None
    _record_provenance(masked, header, folder)
    schedule, baseline = _schedule(store, masked, header, request, trials_of(masked, selected))
    if earlier:
        refuse_if_changed(earlier, suite, folder)
        if retry_unscored and (reason := nothing_to_resume(earlier, len(schedule.order), "extra_trials" in request)):
            resources = _resources(
                earlier, suite, request, schedule, baseline, Scorer(masked), None, None, scoring_child
            )
            resources.pool.stop(reason)
            return resources
    header.agent_code = header.agent_code or read_agent_code(suite, folder)
    scorer = Scorer(masked)
    try:
        executor = make_executor(suite, selected, request, _user_model(suite, judge_choice))
    except BadReference as error:
        if path and "agent" not in request and error.reference == suite.agent:
            raise EvaluatorError(
                t("{place}: {problem}", place=read_document(Path(source)).place(("agent",)), problem=error)
            ) from error
        raise

    run = earlier or create_run(store, masked.name, suite_json, header, lock=True)
    on_error.callback(run.unlock)
    run.suite = masked
    if earlier:
        header.resumed = datetime.now(UTC).isoformat()
        run.save_header()
    if earlier and retry_unscored:
        run.reopen()
    return _resources(run, suite, request, schedule, baseline, scorer, judge, executor, scoring_child)


def reopen_run(store: Store, state: State, context: Context) -> RunResources:
    """For a graph that goes on from a checkpoint, perhaps in another process."""
    run, this_call = find_run(store, state["run_id"]), state.get("call_options", {})
    _refuse_without_live_objects(run, state, context)
    if run.header.kind == "score":
        request = cast(EvaluatorInput, run.header.options | this_call)
        if isinstance(context.suite, Suite) and len(context.suite.cases) == len(run.suite.cases):
            run.suite = Masker(context.suite.secrets).mask(context.suite)  # it may hold functions as checks
        judge = _make_judge(store, run.suite, request.get("judge", context.judge), request)
        run.lock()
        try:
            return _scoring_resources(run, request, judge)
        except BaseException:
            run.unlock()
            raise
    request = cast(EvaluatorInput, {"suite": run.header.suite_path, "resume": run.id, **this_call})
    if context.suite is None and run.header.suite_path is None:
        request |= {"suite": run.suite, "faulted_twins": False}  # the stored suite has its twins already
    return open_run(store, request, context, retry_unscored=False)


def _refuse_without_live_objects(run: Run, state: State, context: Context) -> None:
    """The store holds neither objects nor secrets, so a run that began with them cannot go on from it alone."""
    needed = list(state.get("live_objects", ()))
    if "suite" in needed and (run.header.kind == "score" or not run.suite.secrets):
        needed.remove("suite")  # the stored copy will do
    if missing := [name for name in needed if getattr(context, name) is None]:
        given = ", ".join(f'"{name}": ...' for name in missing)
        raise EvaluatorError(
            t(
                "Run {run} was given its {names} as objects, which no checkpoint holds. Give them again: invoke(None, "
                "config, context={{{given}}}).",
                run=run.id,
                names=joined(missing),
                given=given,
            )
        )


def open_custom_run(custom: CustomRun, given: EvaluatorInput) -> RunResources:
    """Prepare to add the caller's trials to its run."""
    run, request, added = custom.run, validate_request(given), custom.trials
    trials = [Trial(position, case.id, position, 1) for position, case in added.cases.items()] if added else []
    schedule = Schedule(run.suite, trials, request, None, live=False)
    judge = added.judge if added else None
    return _resources(run, run.suite, request, schedule, None, Scorer(run.suite), judge, added, custom=added)


def _open_recordings(store: Store, request: EvaluatorInput, source: Any, context: Context) -> RunResources:
    names = as_names(request["recordings"])
    is_run = len(names) == 1 and (names[0] == "latest" or names[0].isalnum()) and not Path(names[0]).exists()
    earlier = find_run(store, names[0]) if is_run else None
    if earlier and earlier.header.kind == "shadow":
        raise EvaluatorError(
            t("Run {run} holds a shadow's single turns, which cannot be scored. Score the logs.", run=earlier.id)
        )
    if source is not None:
        suite = load_suite(source, to_run=False, columns=request.get("columns"))
    else:
        suite = earlier.suite if earlier else Suite(name=Path(names[0]).name.partition(".")[0] or "transcripts")
    judge_choice = request.get("judge", context.judge)
    suite = apply_options(suite, {"params": request.get("params", {})}, None, judge_choice)
    judge = _make_judge(store, suite, judge_choice, request)
    header = _new_header(request, judge, None)
    header.kind, header.transcripts = "score", earlier.header.transcripts if earlier else True
    if earlier:
        header.provenance, header.agent = earlier.header.provenance, earlier.header.agent
        header.candidate = earlier.header.candidate
    if suite.metrics:
        header.provenance = header.provenance | {"metrics": metric_digests(suite)}
    run = create_run(store, suite.name, b"{}", header, lock=True)
    try:
        importer = RecordingImporter(run, suite)
        with_cases = importer.from_run(earlier) if earlier else importer.from_files(names)
        run.suite, suite_json = Masker(suite.secrets).encode(with_cases)
        run.save_suite(suite_json)
        return _scoring_resources(run, request, judge)
    except BaseException:
        run.discard()
        raise


def _scoring_resources(run: Run, request: EvaluatorInput, judge: Judge | None) -> RunResources:
    schedule, baseline = _schedule(run.store, run.suite, run.header, request, run.trials())
    run.save_header()
    scorer = Scorer(run.suite)
    with ExitStack() as on_error:
        if scoring_child := start_scoring_child(run.suite, len(schedule.order), judged=judge is not None):
            on_error.callback(scoring_child.discard)
        resources = _resources(run, run.suite, request, schedule, baseline, scorer, judge, None, scoring_child)
        on_error.pop_all()
    return resources


def _resources(
    run: Run,
    unmasked: Suite,
    request: EvaluatorInput,
    schedule: Schedule,
    baseline: Snapshot | None,
    scorer: Scorer,
    judge: Judge | None,
    executor: Executor | None,
    scoring_child: ChildProcess | None = None,
    custom: CustomTrials | None = None,
) -> RunResources:
    masker = Masker(unmasked.secrets)
    result_maker = ResultMaker(run, masker)
    cases = custom.cases if custom else None
    pool = TrialPool(
        run, unmasked, cases, request, executor, scorer, len(schedule.order), lambda: (judge and judge.tokens) or 0
    )
    resources = RunResources(
        run=run,
        options=request,
        schedule=schedule,
        baseline=baseline,
        pool=pool,
        judge=judge,
        scoring=custom or SuiteScoring(run, scorer),
        metrics=MetricScoring(run, scorer, scorer.metrics, request) if scorer.metrics and not custom else None,
        masker=masker,
        result_maker=result_maker,
        results={},
        observed=AgentObservations(),
        contention=CpuContention(),
    )
    if executor and not custom and tracing_is_enabled() is True:
        resources.tracing = TrialTraces(run)
        pool.wrap_trials(resources.tracing.run_trial)
    if not custom:  # adding trials must cost no more as a custom run grows
        resources.load_results()
    if scoring_child:
        resources.scoring_process = ScoringProcess(scoring_child, run, scorer, schedule.order, unmasked.secrets)
        schedule.lengthen_waves()
    return resources


def _schedule(
    store: Store, suite: Suite, header: RunHeader, request: EvaluatorInput, trials: list[Trial]
) -> tuple[Schedule, Snapshot | None]:
    """The run's schedule, and its baseline, which is refused if the two cannot be compared."""
    check_waiver(request.get("waive"))
    baseline = comparable = None
    if "baseline" in request:
        baseline = find_baseline(store, str(request["baseline"]))
        if request["baseline"] == "latest":  # by the time that it is resumed, the latest run is this one
            header.options["baseline"] = baseline.run_id
        selected = (suite.cases[index] for index in dict.fromkeys(trial.case_index for trial in trials))
        conditions = conditions_of(suite, header, selected)
        refuse_unless_comparable(baseline, conditions)
        comparable = same_cases(baseline, conditions)
    live, extra = header.kind == "run", header.extra_trials
    if "extra_trials" in request and not (live and baseline):
        raise EvaluatorError(
            t("--extra-trials settles a comparison by running the agent, so it needs `run --baseline`.")
        )
    return Schedule(suite, trials, request, comparable, live=live, judged=bool(header.judge), extra=extra), baseline


def _record_provenance(suite: Suite, header: RunHeader, folder: Path) -> None:
    """Note the git commit and the code of mocks and checks. A resumed run keeps the commit that it began at."""
    provenance = to_builtins(read_provenance(suite, folder))
    if header.provenance and header.provenance | {"commit": None} != provenance | {"commit": None}:
        raise EvaluatorError(
            t(
                "The run cannot be resumed: the code of a mock, a python check, a metric or the setup has changed "
                "since it began. Undo the change, or run without --resume."
            )
        )
    header.provenance = header.provenance or provenance


def _make_judge(store: Store, suite: Suite, choice: Any, request: EvaluatorInput) -> Judge | None:
    batch, choice = open_batch(request), choice and with_params(choice, request.get("params"))
    judge = make_judge(suite, choice, SqliteJudgeCache(store), request.get("concurrency", DEFAULT_CONCURRENCY), batch)
    if batch and judge is None:
        raise EvaluatorError(t("Batch files need a judge. Name its model with --judge, or in the suite."))
    return judge


def _new_header(request: EvaluatorInput, judge: Judge | None, suite_path: str | None) -> RunHeader:
    return RunHeader(
        options={name: value for name, value in request.items() if name not in _NOT_KEPT},
        suite_path=suite_path,
        judge=judge.name if judge else None,
        judge_fingerprint=judge.fingerprint if judge else None,
        notes=list(as_names(request.get("notes"))),
    )


def _user_model(suite: Suite, judge_choice: Any) -> Any:
    """The judge's model, which simulates the user when the suite names no other."""
    if judge_choice is not None and not isinstance(judge_choice, str | list | tuple):
        return judge_choice
    if suite.judge and suite.judge.model:
        return ModelSpec(**suite.judge.model_dump(include=set(ModelSpec.model_fields)))
    return None
