"""Runs a batch of a skill's cases as ordinary suites: with the skill, without it, and in its library."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from evaluator_agent._util.files import scratch_folder
from evaluator_agent._util.formatting import label
from evaluator_agent._util.loop import in_thread
from evaluator_agent._util.masking import Masker
from evaluator_agent._util.translation import N_, t
from evaluator_agent.analysis.report import Report
from evaluator_agent.analysis.skill_report import IN_LIBRARY, WITH_SKILL, Need, SkillMeasurements
from evaluator_agent.api import run_graph
from evaluator_agent.graph.pool import StopRule
from evaluator_agent.graph.state import Context, OnProgress, Progress
from evaluator_agent.models.params import Model
from evaluator_agent.scoring.judge.comparison import Rivals
from evaluator_agent.skills import interference, triggering
from evaluator_agent.skills.cases import OwnedCase
from evaluator_agent.skills.catalog import SkillCatalog
from evaluator_agent.skills.environment.diagnosis import Diagnosis
from evaluator_agent.skills.hosts.base import Host, HostModel
from evaluator_agent.skills.hosts.trials import HostedTrials
from evaluator_agent.skills.lift import measure_lift
from evaluator_agent.skills.loading import Skill
from evaluator_agent.skills.options import FOR_EVERY_RUN, FOR_THE_GATE, SkillOptions, picked
from evaluator_agent.skills.plan import MAX_LEAVE_ONE_OUT, CaseBatch, SkillPlan, trigger_testing_tasks
from evaluator_agent.skills.preference import rivals_of
from evaluator_agent.skills.results import FinishedRun, classify_failures, load_finished_run
from evaluator_agent.skills.resuming import EvaluationRecord
from evaluator_agent.skills.suites import task_suite, trigger_suite
from evaluator_agent.store import Store
from evaluator_agent.store.runs import find_run, has_run
from evaluator_agent.trajectory.usage import total_tokens


@dataclass
class SkillRunSettings:
    """What all the runs of one evaluation share."""

    plan: SkillPlan
    store: Store
    host: Host[Any]
    model: HostModel[Any]
    judge: Model | None
    options: SkillOptions
    on_progress: OnProgress | None
    on_stage: Callable[[str], object]
    record: EvaluationRecord | None = None  # with one, the evaluation can be resumed
    locks: ExitStack = field(default_factory=ExitStack)  # keep `prune` from the finished runs until the report
    tokens: int = 0  # spent by this call
    out_of_budget: bool = False  # some trials were not run for that
    lacking: list[Need] = field(default_factory=list)  # trials failed for want of these, so no more ran

    @cached_property
    def diagnosis(self) -> Diagnosis:
        assert self.plan.environment
        return Diagnosis(self.plan.environment)


class _Stop(Exception):
    """No further run is worth making: a need is missing, the budget is spent, or a run got no answer or stopped."""


class BatchRunner:
    """Makes a batch's runs, and collects `finished` and `measurements`."""

    def __init__(self, settings: SkillRunSettings, batch: CaseBatch) -> None:
        self._settings, self._plan, self._batch = settings, settings.plan, batch
        self.finished: dict[str, FinishedRun] = {}  # by role, in order
        self.measurements = SkillMeasurements()
        self.lacked: list[Need] = []  # by the trials that failed for their environment
        self.stopped = False

    async def measure(self) -> None:
        """Make every run. The one with the skill comes first, as it shows soonest what cannot work."""
        self.stopped = True
        with suppress(_Stop):
            await self._measure_alone()
            await self._measure_library()
            self.stopped = False

    async def _measure_alone(self) -> None:
        plan, batch, measurements = self._plan, self._batch, self.measurements
        choices = []
        if batch.tasks:
            main = await self._run(WITH_SKILL, [plan.skill, *plan.needed_skills], batch.tasks)
            choices += triggering.read_choices(trigger_testing_tasks(batch.tasks), main)
        if batch.paired:
            others = [*filter(None, [plan.old]), *plan.needed_skills]
            names, masker = [each.name for each in (plan.skill, *others)], Masker(plan.contents.settings.secrets)
            rivals = await in_thread(rivals_of, main, plan.open_ended, names, masker)
            base = await self._run(plan.base_arm, others, batch.paired, rivals=rivals)
            measurements.lift = measure_lift(main.report, base.report, plan.base_arm, open_ended=plan.open_ended)
        choices += await self._trigger_test("triggering", [plan.skill], batch.triggers)
        measurements.triggering = triggering.measure_triggering(plan.skill.name, choices)

    async def _measure_library(self) -> None:
        plan, batch, measurements = self._plan, self._batch, self.measurements
        name, before = plan.skill.name, await self._trigger_test("library", self._library(), batch.in_library)
        if batch.library_tasks:
            loaded, alone = await self._run(IN_LIBRARY, self._library(), batch.library_tasks), self.finished[WITH_SKILL]
            before += triggering.read_choices(trigger_testing_tasks(batch.library_tasks), loaded)
            measurements.library_lift = measure_lift(loaded.report, alone.report, WITH_SKILL, IN_LIBRARY)
        measurements.library = triggering.measure_triggering(name, before)
        for competitor, contested in list(triggering.competing_skills(name, before).items())[:MAX_LEAVE_ONE_OUT]:
            role, requests = f"library without {competitor}", [each for each in contested if not each.case.user]
            if after := await self._trigger_test(role, self._library(without=competitor), requests):
                effect = triggering.measure_leave_one_out(competitor, measurements.runs[role], before, after)
                measurements.leave_one_out.append(effect)
        suspects = interference.suspects(plan, loaded, alone) if batch.library_tasks else []
        for suspect in suspects[:MAX_LEAVE_ONE_OUT]:
            # Every task runs again: running only the failed ones would make any removal look like a gain.
            if tasks := [each for each in batch.library_tasks if suspect not in each.case.skills]:
                rest = await self._run(f"tasks in the library without {suspect}", self._library(suspect), tasks)
                measurements.leave_one_out.append(interference.measure_removal(suspect, loaded.report, rest.report))
                if measurements.leave_one_out[-1].drags and measurements.leave_one_out[-1].after == 1:
                    break
        measurements.leave_one_out.sort(key=lambda effect: -(effect.difference or 0))

    def _library(self, without: str | None = None) -> list[Skill]:
        return [each for each in (self._plan.skill, *self._plan.siblings) if each.name != without]

    async def _trigger_test(
        self, role: str, skills: list[Skill], requests: list[OwnedCase]
    ) -> list[triggering.SkillChoice]:
        if not requests:
            return []
        return triggering.read_choices(requests, await self._run(role, skills, requests, trigger_test=True))

    async def _run(
        self,
        role: str,
        skills: list[Skill],
        requests: list[OwnedCase],
        trigger_test: bool = False,
        rivals: Rivals | None = None,
    ) -> FinishedRun:
        """Run `requests` with `skills` on offer. `role` names the run in the report."""
        plan, settings = self._plan, self._settings
        is_generated = self._batch is plan.generated
        # Baselines and --resume find a run by this name, so it is the same in every language.
        name = f"{plan.skill.name} ({'generated, ' if is_generated else ''}{role})"
        options, spent_before = await in_thread(self._run_options, name, role)
        stage = N_("Running {skill} (generated, {role})") if is_generated else N_("Running {skill} ({role})")
        settings.on_stage(t(stage, skill=plan.skill.name, role=label(role)))
        cases = requests
        if self._is_gated(role) and plan.unselected:  # or the gate would take them for deleted
            cases, options["case_ids"] = requests + plan.unselected, [case.id for _, case in requests]
        suite = settings.host.adapt((trigger_suite if trigger_test else task_suite)(plan.contents.settings, cases))

        def on_progress(progress: Progress) -> None:
            self._note_run(name, progress["run_id"])
            if settings.on_progress:
                settings.on_progress(progress)

        with ExitStack() as stack:
            folder = await in_thread(stack.enter_context, scratch_folder())
            catalog = await in_thread(SkillCatalog, folder, skills, plan.withheld)
            trials = HostedTrials(settings.host, settings.model, catalog, plan.sandbox, requests, trigger_test)
            hosting = {
                "name": name,
                "rounds": plan.rounds,
                "real_tools": "all",
                "setup": trials.setup,
                "setup_overlaps": True,
            }
            context = Context(
                agent=await in_thread(settings.host.agent, settings.model.client, catalog, suite),
                judge=None if trigger_test else settings.judge,
                suite=suite.model_copy(update=hosting),
                on_progress=on_progress,
                rivals=rivals,
                stop_rule=await in_thread(self._stop_rule) if role == WITH_SKILL else None,
            )
            report = await run_graph(context, settings.store.folder, options)
            await in_thread(stack.close)
        await in_thread(self._note_run, name, report.run_id)
        finished = self.finished[role] = await in_thread(load_finished_run, settings.store, report)
        await in_thread(finished.run.lock, 1)
        settings.locks.callback(finished.run.unlock)
        self.measurements.runs[role] = report.run_id
        settings.tokens += _tokens(report) - spent_before
        if role == WITH_SKILL:
            await in_thread(self._note_failures, finished)
        # A run that passes its gate early has tried every case, which is enough for a lift.
        passed_early = bool(report.gate and report.gate.uneven_rounds)
        cut_short = len(report.trials) < len(requests) * plan.rounds and not passed_early
        settings.out_of_budget = cut_short and self._tokens_left() == 0
        unanswered = all(trial.status == "unscored" and trial.ending != "timeout" for trial in report.trials)
        if settings.lacking or cut_short or unanswered:
            raise _Stop
        return finished

    def _stop_rule(self) -> StopRule:
        """End the run at the first trial that fails for want of something. If one is likely to, it goes alone."""
        environment = self._plan.environment
        return StopRule(self._settings.diagnosis.stop_reason, first_alone=bool(environment and environment.missing))

    def _note_failures(self, finished: FinishedRun) -> None:
        diagnosis, lacking = self._settings.diagnosis, self._settings.lacking
        failures, self.lacked = classify_failures(self._plan.skill, self._batch.tasks, finished, diagnosis)
        self.measurements.failures = failures
        for trial in finished.report.trials:
            shortfalls = diagnosis.shortfalls(finished.trajectories[trial.id]) if trial.status == "failed" else []
            lacking += [each.need for each in shortfalls if each.decisive and each.need not in lacking]

    def _run_options(self, name: str, role: str) -> tuple[dict[str, Any], int]:
        """The options for `evaluate`, and the tokens that the run had used if it is resumed."""
        settings, store = self._settings, self._settings.store
        options = picked(settings.options, *FOR_EVERY_RUN, *(FOR_THE_GATE if self._is_gated(role) else ()))
        if (left := self._tokens_left()) is not None:
            if settings.out_of_budget or left == 0:
                settings.out_of_budget = True
                raise _Stop
            options["max_tokens"] = left
        if not (settings.record and has_run(store, earlier := settings.record.runs.get(name, ""))):
            return options, 0
        options.pop("baseline", None)  # the run has kept it, and `latest` means another by now
        run = find_run(store, earlier)
        spent = sum(each.tokens or 0 for each in run.results().values()) + (total_tokens(run.header.judge_usage) or 0)
        return options | {"resume": earlier}, spent

    def _is_gated(self, role: str) -> bool:
        return role == WITH_SKILL and self._batch is not self._plan.generated

    def _tokens_left(self) -> int | None:
        budget = self._settings.options.get("max_tokens")
        return None if budget is None else max(0, budget - self._settings.tokens)

    def _note_run(self, name: str, run_id: str) -> None:
        if record := self._settings.record:
            record.add(self._settings.store, name, run_id)


def _tokens(report: Report) -> int:
    return sum(trial.tokens or 0 for trial in report.trials) + (report.summary.judge_tokens or 0)
