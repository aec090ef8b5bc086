"""Reads a stored run into a Snapshot, which is what the gate compares."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from msgspec import Struct, convert, json

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.translation import sentences, t
from evaluator_agent.analysis.fingerprints import Provenance, case_digest, digest, metadata_digest, setting_digests
from evaluator_agent.analysis.gate import gate_against_baseline
from evaluator_agent.analysis.gate_report import Gate
from evaluator_agent.analysis.prompts import prompt_digests
from evaluator_agent.analysis.results import TrialResult
from evaluator_agent.analysis.snapshot import RunConditions, Snapshot, refuse_unless_comparable
from evaluator_agent.store.runs import Run, RunHeader
from evaluator_agent.suite.model import Case, Suite
from evaluator_agent.suite.options import DEFAULT_CONCURRENCY
from evaluator_agent.trajectory.events import ModelUse


class _AgentFields(Struct):
    """The fields of a trajectory that tell what the agent was made of."""

    system_prompt: str = ""
    models: list[ModelUse] = []


def provenance_of(header: RunHeader) -> Provenance:
    return convert(header.provenance, Provenance)


def conditions_of(suite: Suite, header: RunHeader, selected: Iterable[Case]) -> RunConditions:
    provenance, cases = provenance_of(header), list(selected)
    # These bear on how long a trial takes.
    timing = {"concurrency": DEFAULT_CONCURRENCY, "workers": 1}
    timing_digests = {f"--{name}": digest(header.options.get(name, default)) for name, default in timing.items()}
    return RunConditions(
        judge=header.judge,
        judge_fingerprint=header.judge_fingerprint,
        provenance=provenance,
        settings=setting_digests(suite, provenance) | timing_digests,
        cases={case.id: case_digest(case, provenance) for case in cases},
        metadata={case.id: found for case in cases if (found := metadata_digest(case, suite, provenance))},
    )


def is_partial(suite: Suite, case_ids_run: Collection[str]) -> bool:
    return any(case.set in ("core", "dynamic") and case.id not in case_ids_run for case in suite.cases)


def take_snapshot(run: Run, results: list[TrialResult], *, stopped_early: bool, contention: float | None) -> Snapshot:
    case_ids = {result.id: result.case_id for result in results}
    case_ids_run = set(case_ids.values())
    prompts: dict[str, set[str]] = defaultdict(set)
    models: dict[str, ModelUse] = {}
    decode = json.Decoder(_AgentFields).decode
    for trial_id, stored in run.trajectory_json():
        agent = decode(stored)
        # A trial that ended before any model call says nothing of the prompt.
        if trial_id in case_ids and (agent.system_prompt or agent.models):
            prompts[case_ids[trial_id]].update(prompt_digests(agent.system_prompt, run.started))
            models |= {digest([use.name, use.params]): ModelUse(use.name, use.params) for use in agent.models}
    uneven, retests = run.header.uneven, []
    if uneven and uneven.extra_trials:
        retests = [each for each in results if each.round > uneven.planned]
        results = [each for each in results if each.round <= uneven.planned]
    return Snapshot(
        name=run.id,
        run_id=run.id,
        suite=run.suite_name,
        started=run.started,
        limits=run.suite.gate.model_dump(),
        conditions=conditions_of(run.suite, run.header, (case for case in run.suite.cases if case.id in case_ids_run)),
        partial=is_partial(run.suite, case_ids_run),
        core_not_run=[case.id for case in run.suite.cases if case.set == "core" and case.id not in case_ids_run],
        unread=run.header.unread,
        stopped_early=stopped_early or bool(uneven and uneven.trials_not_run),
        uneven=uneven,
        contention=contention,
        models=list(models.values()),
        prompts={case_id: sorted(seen) for case_id, seen in prompts.items()},
        trials=results,
        retests=retests,
    )


def measured_snapshot(run: Run) -> Snapshot:
    """The snapshot of a finished run. A run that was not measured is refused."""
    report = run.report()
    if report.outcome == "not_measured" or report.summary.pass_rate is None:
        problem = t("Run {run} was not measured, so it cannot be locked or compared.", run=run.id)
        why = report.reasons if report.outcome == "not_measured" else [t("None of its trials was scored.")]
        raise EvaluatorError(sentences([problem, *why]))
    gate = report.gate or Gate(outcome=report.outcome)
    return take_snapshot(run, report.trials, stopped_early=gate.stopped_early, contention=gate.contention)


def compare_runs(base: Run, candidate: Run, case_ids: Collection[str] | None = None) -> Gate:
    """The gate on two finished runs. With `case_ids`, as if the suite held only those cases."""
    old, new = measured_snapshot(base), measured_snapshot(candidate)
    if case_ids is not None:
        old, new = old.only(set(case_ids)), new.only(set(case_ids))
    refuse_unless_comparable(old, new.conditions)
    gate = gate_against_baseline(old, new)
    gate.baseline_run_id = base.id
    return gate
