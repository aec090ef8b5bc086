"""A snapshot of a run for the gate, and the checks that two snapshots are comparable."""

from collections import defaultdict
from collections.abc import Collection
from typing import Annotated

from msgspec import Meta, Struct, field
from msgspec.structs import replace
from pydantic import ValidationError

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.formatting import listed
from evaluator_agent._util.translation import t
from evaluator_agent.analysis.fingerprints import Provenance, differing, differing_settings, metadata_differs
from evaluator_agent.analysis.gate_report import ExcludedCases, UnevenRounds
from evaluator_agent.analysis.paired import pair_by_case
from evaluator_agent.analysis.results import Pair, Rounds, TrialResult, rounds_by_case
from evaluator_agent.scoring.verdict import Finding
from evaluator_agent.suite.model import TWIN_SUFFIX, GateLimits
from evaluator_agent.trajectory.events import ModelUse, Trajectory

SNAPSHOT_FORMAT = 1
PairsByCase = dict[str, Pair]  # by case id


class RunConditions(Struct, kw_only=True):
    """What a run is measured with. All of it is known before the first trial."""

    judge: str | None = None
    judge_fingerprint: str | None = None
    provenance: Provenance = field(default_factory=Provenance)
    settings: dict[str, str] = {}
    cases: dict[str, str] = {}  # id to digest, of the selected cases
    metadata: dict[str, str] = {}  # id to digest, of those whose metadata the user's code can read

    def same_case(self, other: "RunConditions", case_id: str) -> bool:
        same = self.cases.get(case_id) == other.cases.get(case_id)
        return same and not metadata_differs(self.metadata.get(case_id), other.metadata.get(case_id))


class Snapshot(Struct, kw_only=True):
    """What the gate needs to know of a run. A baseline is a snapshot with a name."""

    baseline_format: int = SNAPSHOT_FORMAT
    name: str
    run_id: Annotated[str, Meta(pattern=r"^\w{1,64}$")]  # it becomes part of a folder's name
    suite: str
    started: str
    limits: dict[str, float | None] = {}  # the suite's `gate`
    conditions: RunConditions
    partial: bool = False  # some core or dynamic cases did not run
    core_not_run: list[str] | None = None  # the suite's core cases that did not run; older snapshots do not say
    unread: int = 0  # records of the input that could not be read or checked
    stopped_early: bool = False
    uneven: UnevenRounds | None = None
    contention: float | None = None
    models: list[ModelUse] = []
    prompts: dict[str, list[str]] = {}  # case id to the `prompt_digests` of the system prompts that the agent used
    has_text: bool = True
    trials: list[TrialResult]
    retests: list[TrialResult] = []  # the extra trials, which count only for safety and the compared pass rate
    trajectories: dict[str, Trajectory] = {}  # by trial id; only in a file exported with its text

    def __post_init__(self) -> None:
        try:
            self.gate_limits()
        except ValidationError:
            raise ValueError(t("its `limits` are not valid")) from None

    @property
    def passed_early(self) -> bool:
        return bool(self.uneven and self.uneven.trials_not_run)

    def with_retests(self) -> "Snapshot":
        return replace(self, trials=[*self.trials, *self.retests], retests=[])

    def refuse_if_passed_early(self) -> None:
        if self.passed_early:
            raise EvaluatorError(
                t(
                    "Run {run} passed early, so it cannot be a baseline: it has few rounds, and it stopped "
                    "because they looked good. Run the suite without --early-stop, and use that run.",
                    run=self.run_id,
                )
            )

    def gate_limits(self) -> GateLimits:
        return GateLimits.model_validate(self.limits)

    def only(self, case_ids: Collection[str]) -> "Snapshot":
        """A copy that holds only these cases, as if the suite had no others."""
        cases = {case_id: digest for case_id, digest in self.conditions.cases.items() if case_id in case_ids}
        trials = [trial for trial in self.trials if trial.case_id in cases]
        return replace(self, conditions=replace(self.conditions, cases=cases), trials=trials, partial=False)

    def without_text(self) -> "Snapshot":
        """A copy with no answers, arguments or messages, which is safe to commit."""
        trials, retests = ([*map(_without_text, each)] for each in (self.trials, self.retests))
        return replace(self, has_text=False, trials=trials, retests=retests, trajectories={})


def _without_text(trial: TrialResult) -> TrialResult:
    """Lists the fields to keep, so that a field added to results later cannot leak."""
    return TrialResult(
        id=trial.id,
        case_id=trial.case_id,
        round=trial.round,
        set=trial.set,
        status=trial.status,
        rated=trial.rated,
        grade=trial.grade,
        scores=trial.scores,
        metrics=trial.metrics,
        ending=trial.ending,
        recovery=trial.recovery,
        answer="",
        tokens=trial.tokens,
        seconds=trial.seconds,
        sees_tools=trial.sees_tools,
        tool_calls=[replace(call, args={}) for call in trial.tool_calls],
        findings=[Finding(finding.kind, finding.rule, finding.rule, finding.step) for finding in trial.findings],
    )


def refuse_unless_comparable(baseline: Snapshot, candidate: RunConditions) -> None:
    """Raises EvaluatorError if the runs differ in judge or mocks, or have no case in common."""
    baseline.refuse_if_passed_early()
    name, old = baseline.name, baseline.conditions
    if old.judge_fingerprint != candidate.judge_fingerprint:
        judges = _then_and_now(old.judge or t("no judge"), candidate.judge or t("no judge"))
        if old.judge == candidate.judge:
            judges = t("{judge}, with another rubric, prompt or endpoint", judge=old.judge)
        option = f" --judge {candidate.judge}" if candidate.judge else ""
        raise EvaluatorError(
            t(
                "Baseline '{name}' was scored by a different judge ({judges}), so a difference would say nothing of "
                "the agent. Use the same judge, or score the baseline's run again with `{command}` in the store that "
                "holds it, and lock the result with `baseline NAME`.",
                name=name,
                judges=judges,
                command=f"score {baseline.run_id} --suite SUITE{option}",
            )
        )
    if changed := _changed_mocks(baseline, candidate):
        raise EvaluatorError(
            t(
                "Baseline '{name}' ran with different mocks ({mocks}), so a difference would say nothing of the "
                "agent. Run the baseline's agent again with today's mocks (`run SUITE --agent REF`), and lock the "
                "result with `baseline NAME`.",
                name=name,
                mocks=listed(changed),
            )
        )
    if not same_cases(baseline, candidate):
        raise EvaluatorError(
            t(
                "Baseline '{name}' (suite {suite}) has no scored case in common with this run: each is new, "
                "changed or not selected. Run the baseline's agent on these cases, and lock that with "
                "`baseline NAME`.",
                name=name,
                suite=baseline.suite,
            )
        )


def same_cases(baseline: Snapshot, candidate: RunConditions) -> dict[str, Rounds]:
    """The baseline's trials of the cases that the candidate runs unchanged."""
    by_case = rounds_by_case(baseline.trials)
    return {case: rounds for case, rounds in by_case.items() if baseline.conditions.same_case(candidate, case)}


def pair_cases(baseline: Snapshot, candidate: Snapshot) -> tuple[PairsByCase, list[ExcludedCases]]:
    """Pairs the cases that both runs scored unchanged, and lists the others by the reason for leaving them out."""
    before, after = same_cases(baseline, candidate.conditions), rounds_by_case(candidate.trials)
    pairs = pair_by_case(before, after)
    old, new = baseline.conditions.cases, candidate.conditions.cases
    ran = {trial.case_id for trial in candidate.trials}
    selfchecks = {trial.case_id for trial in (*baseline.trials, *candidate.trials) if trial.set == "selfcheck"}
    left_out = defaultdict(list)
    for case in old | new:
        if case in pairs or case in selfchecks:
            continue
        if case not in old:
            left_out[t("not in the baseline")].append(case)
        elif case in new and not baseline.conditions.same_case(candidate.conditions, case):
            left_out[t("changed since the baseline")].append(case)
        elif case not in ran:
            left_out[t("not in this run")].append(case)
        else:
            left_out[t("unscored in one of the runs")].append(case)
    return pairs, [ExcludedCases(reason, cases) for reason, cases in left_out.items()]


def lost_core_cases(baseline: Snapshot, candidate: Snapshot) -> list[str]:
    """The baseline's core cases that were deleted, or moved to a set that was not measured."""
    if candidate.partial and candidate.core_not_run is None:
        return []
    kept = {*(candidate.core_not_run or ()), *(trial.case_id for trial in candidate.trials if trial.set != "selfcheck")}
    # A faulted twin belongs to one run, and not to the suite.
    core = (each.case_id for each in baseline.trials if each.set == "core" and each.rated)
    return [case_id for case_id in dict.fromkeys(core) if case_id not in kept and not case_id.endswith(TWIN_SUFFIX)]


def agent_changes(baseline: Snapshot, candidate: Snapshot, pairs: PairsByCase) -> list[str]:
    """Describes changes of prompt or model. They can affect any case, so a partial run cannot pass after one."""
    changes = []
    prompts = ((baseline.prompts.get(case), candidate.prompts.get(case)) for case in pairs)
    if any(old and new and set(old).isdisjoint(new) for old, new in prompts):
        changes.append(t("Since the baseline, the system prompt changed."))
    old_models, new_models = (sorted({use.name for use in run.models if use.name}) for run in (baseline, candidate))
    if old_models and not set(new_models) <= set(old_models):
        changes.append(
            t(
                "Since the baseline, the model changed from {old} to {new}.",
                old=listed(old_models),
                new=listed(new_models),
            )
        )
    return changes


def condition_flags(baseline: Snapshot, candidate: Snapshot, left_out: list[ExcludedCases]) -> list[str]:
    """Warnings about differences between the runs that do not prevent a comparison."""
    flags = []
    if parameters := _changed_parameters(baseline.models, candidate.models):
        flags.append(t("Model parameters differ from the baseline's: {parameters}.", parameters=listed(parameters)))
    if settings := differing_settings(baseline.conditions.settings, candidate.conditions.settings):
        flags.append(t("Settings differ from the baseline's: {settings}.", settings=listed(settings)))
    core = {trial.case_id for trial in baseline.trials if trial.set == "core"}
    old, new = baseline.conditions, candidate.conditions
    in_both = (case for group in left_out for case in group.case_ids if case in old.cases and case in new.cases)
    if edited := [case for case in in_both if case in core and not old.same_case(new, case)]:
        flags.append(t("Core cases were edited since the baseline, and so not compared: {ids}.", ids=listed(edited)))
    if baseline.stopped_early:
        flags.append(t("The baseline's run stopped early, so it holds only some of its trials."))
    return flags


def _changed_mocks(baseline: Snapshot, candidate: RunConditions) -> list[str]:
    """The mocks that differ. Adding or dropping the mock of a tool that the baseline never called is allowed."""
    old, new = baseline.conditions.provenance, candidate.provenance
    called = {call.tool for trial in baseline.trials for call in trial.tool_calls}
    relevant = called | (old.mocks.keys() & new.mocks.keys())
    changed = [tool for tool in differing(old.mocks, new.mocks) if tool in relevant]
    return changed + ([t("the suite's faults")] if old.faults != new.faults else [])


def _changed_parameters(old: list[ModelUse], new: list[ModelUse]) -> list[str]:
    before, after = _parameters(old), _parameters(new)
    if not old or not new:
        return []
    unset = t("unset")
    return [
        f"{name} {_then_and_now(before.get(name, unset), after.get(name, unset))}" for name in differing(before, after)
    ]


def _then_and_now(old: str, new: str) -> str:
    return t("{old} then, {new} now", old=old, new=new)


def _parameters(uses: list[ModelUse]) -> dict[str, str]:
    values = defaultdict(set)
    for use in uses:
        for name, value in use.params.items():
            values[name].add(f"{value:g}" if isinstance(value, float) else str(value))
    return {name: t(" or ").join(sorted(seen)) for name, seen in values.items()}
