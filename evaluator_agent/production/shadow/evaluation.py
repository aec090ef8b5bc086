"""Sends recorded turns through the evaluator graph as a stored run, and `shadow_files`, which does so for files."""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.formatting import SHADOW_OF, listed
from evaluator_agent._util.language import use_language
from evaluator_agent._util.loop import run_sync
from evaluator_agent._util.translation import N_, t
from evaluator_agent.analysis.report import Report
from evaluator_agent.execution.patches import sync_only
from evaluator_agent.graph.builder import EvaluatorGraph, build_graph
from evaluator_agent.graph.custom import CustomRun
from evaluator_agent.graph.state import Context, EvaluatorInput
from evaluator_agent.production.exchange import validate_share
from evaluator_agent.production.privacy import Redactor
from evaluator_agent.production.shadow.interceptability import CandidateStopped
from evaluator_agent.production.shadow.replay import ReplayRunner
from evaluator_agent.production.shadow.report import MIN_AGREEMENT, ShadowReport, TurnComparison, summarize_turns
from evaluator_agent.production.shadow.trials import ShadowTrials, number_cases
from evaluator_agent.production.shadow.turns import RecordedTurn, read_turns
from evaluator_agent.production.turn_checks import TurnChecker
from evaluator_agent.scoring.judge import JudgeChoice, make_judge
from evaluator_agent.scoring.judge.models import build_judge_models
from evaluator_agent.store import Store
from evaluator_agent.store.judge_cache import SqliteJudgeCache
from evaluator_agent.store.runs import Run, RunHeader, create_run, find_run
from evaluator_agent.suite.loading import SuiteSource
from evaluator_agent.suite.model import Case, Suite
from evaluator_agent.suite.model_specs import JudgeSpec
from evaluator_agent.suite.options import DEFAULT_CONCURRENCY, DEFAULT_STORE
from evaluator_agent.trajectory.usage import add_usage

_TURNS_IN_MEMORY = 2000
_PROBLEMS_LISTED = 20
_ABOUT_TRIALS = N_(
    "Each trial is one turn, and passes if it agrees with the recording. The outcome counts conversations."
)


class ShadowEvaluator:
    """A candidate, with the suite and the judge that it is compared under. Making one imports the candidate."""

    def __init__(self, candidate: Any, suite: SuiteSource | None, judge: JudgeChoice, concurrency: int) -> None:
        if concurrency < 1:
            raise EvaluatorError(t("concurrency is {concurrency}; it must be 1 or more.", concurrency=concurrency))
        self.checker, self._concurrency = TurnChecker(suite), concurrency
        loaded = self.checker.suite
        self._runner = ReplayRunner(loaded if candidate is None else loaded.model_copy(update={"agent": candidate}))
        # The suite's `judge` gives an endpoint and limits, but no model is paid for unless it is named for the shadow.
        spec = (loaded.judge or JudgeSpec()).model_copy(update={"rubric": None})
        self._judge_models = (
            [] if judge is None else [sync_only(each.model) for each in build_judge_models(spec, judge)]
        )
        self._judge_suite = Suite().model_copy(update={"judge": spec})

    def new_run(self, store: Store, name: str) -> Run:
        suite_json = self.checker.masker.encode(Suite(name=name, prices=self.checker.suite.prices))[1]
        return create_run(store, name, suite_json, RunHeader(kind="shadow"))

    def add_turns(
        self,
        run: Run,
        turns: Sequence[RecordedTurn],
        add_cases: Callable[[list[Case]], int],
        on_comparison: Callable[[TurnComparison], object],
    ) -> str | None:
        """Replay and score the turns as further trials of the run. The callbacks are those of `ShadowTrials`.

        Returns why it stopped short, if the judge cannot be used. Raises CandidateStopped if the candidate cannot.
        """
        judge = make_judge(self._judge_suite, self._judge_models, SqliteJudgeCache(run.store), self._concurrency)
        trials = ShadowTrials(turns, self._runner, self.checker, judge, add_cases, on_comparison)
        run.suite = Suite(name=run.suite_name)  # spares loading the cases of earlier batches
        request, context = EvaluatorInput(concurrency=self._concurrency), Context(custom=CustomRun(run, trials))
        stop: Any = run_sync(
            _graph().ainvoke(request, context=context, interrupt_before=["report"], output_keys="stop")
        )
        if judge:
            with run.store.transaction():
                run.header = header = find_run(run.store, run.id).header  # other processes add to it too
                header.judge, header.judge_calls = judge.name, header.judge_calls + judge.calls
                header.judge_usage = add_usage(header.judge_usage, judge.usage)
                run.save_header()
        if trials.candidate_stopped:
            raise CandidateStopped(trials.candidate_stopped)
        if stop:
            trials.report_unfinished(stop)
        return stop or None


def write_report(
    run: Run, cases: Sequence[Case], summary: ShadowReport, notes: Sequence[str] = (), minor: Sequence[str] = ()
) -> None:
    """Write the run's report files with the outcome of `summary`, and note the run and its files in `summary`."""

    def conclude(report: Report) -> None:
        report.outcome, report.reasons = summary.outcome, summary.reasons
        report.notes = [t(_ABOUT_TRIALS), *notes, *summary.notes]
        report.minor_notes = list(minor)

    def note_files(report: Report) -> None:
        summary.run_id, summary.files = report.run_id, report.files

    run = find_run(run.store, run.id)
    run.suite = run.suite.model_copy(update={"cases": tuple(number_cases(cases).values())})
    run.save_suite(run.suite.model_dump_json(exclude_unset=True).encode())
    run_sync(_graph().ainvoke({}, context=Context(custom=CustomRun(run, conclude=conclude), on_report=note_files)))


def shadow_files(
    paths: str | Path | Sequence[str | Path],
    agent: Any,
    suite: SuiteSource | None = None,
    *,
    judge: JudgeChoice = None,
    store: str | Path = DEFAULT_STORE,
    min_agreement: float = MIN_AGREEMENT,
    concurrency: int = DEFAULT_CONCURRENCY,
    language: str | None = None,
) -> ShadowReport:
    """Replay every recorded turn to a candidate, executing none of its calls, and report how far it agrees.

    Args:
        paths: Transcript or trace files.
        agent: The candidate, or a reference to it. None takes the suite's agent.
        suite: Gives safety rules and facts about tools.
        judge: A model that compares the meaning of replies. With None, no judge is called, not even the suite's.
        store: The folder in which the run is kept.
        min_agreement: The share of conversations that must agree.
        concurrency: How many turns are replayed at once.
        language: As for `evaluate`.
    """
    with use_language(language):
        validate_share("min_agreement", min_agreement)
        evaluator = ShadowEvaluator(agent, suite, judge, concurrency)
        return _replay_files(evaluator, [paths] if isinstance(paths, str | Path) else paths, store, min_agreement)


def _replay_files(
    evaluator: ShadowEvaluator, paths: Sequence[str | Path], store: str | Path, min_agreement: float
) -> ShadowReport:
    problems: list[str] = []
    unread: list[str] = []
    comparisons: list[TurnComparison] = []
    cases: list[Case] = []

    def add_cases(new: list[Case]) -> int:
        cases.extend(new)
        return len(cases) - len(new)

    def redact(text: str) -> str:
        return Redactor().text(evaluator.checker.masker.text(text))

    def finish(stop: str | None) -> ShadowReport:
        comparisons.sort(key=lambda each: (each.conversation, each.turn))
        notes = [redact(t("Skipped {problem}", problem=each)) for each in (unread + problems)[:_PROBLEMS_LISTED]]
        if unlisted := len(unread) + len(problems) - len(notes):
            notes.append(t("{count} more were skipped.", count=f"{unlisted:,}"))
        summary = summarize_turns(comparisons, min_agreement, notes, stop, len(unread))
        write_report(run, cases, summary, minor=notes[1:])
        return summary

    turns = read_turns(paths, problems, unread)
    batch = list(islice(turns, _TURNS_IN_MEMORY))  # a file that cannot be read leaves no run
    with use_language("en"):  # runs are grouped by this name
        name = SHADOW_OF.format(files=listed([Path(each).name for each in paths]))
    run, stop = evaluator.new_run(Store(store), name), None
    run.lock()  # keeps `prune` away
    try:
        while batch and not (stop := evaluator.add_turns(run, batch, add_cases, comparisons.append)):
            batch = list(islice(turns, _TURNS_IN_MEMORY))
    except EvaluatorError as error:
        finish(redact(str(error)))
        raise
    else:
        return finish(stop)
    finally:
        run.unlock()


@cache
def _graph() -> EvaluatorGraph:
    """It has no checkpoints, since a shadow is never resumed and a live one would leave some for each request."""
    return build_graph(checkpointer=False)
