"""Runs a batch of a skill's cases as ordinary suites: with the skill, without it, and in its library."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from typing import Any

from langchain_core.language_models import BaseChatModel

from evaluator_agent._util.files import scratch_folder
from evaluator_agent._util.loop import in_thread
from evaluator_agent.analysis.skill_report import WITH_SKILL, SkillMeasurements
from evaluator_agent.api import aevaluate
from evaluator_agent.graph.state import OnProgress
from evaluator_agent.models.params import Model
from evaluator_agent.skills import triggering
from evaluator_agent.skills.cases import OwnedCase, SkillCase
from evaluator_agent.skills.catalog import SkillCatalog
from evaluator_agent.skills.expectations import to_assertion
from evaluator_agent.skills.hosts.builtin import HostAgent
from evaluator_agent.skills.hosts.tools import TOOLS
from evaluator_agent.skills.lift import measure_lift
from evaluator_agent.skills.loading import Skill
from evaluator_agent.skills.plan import MAX_LEAVE_ONE_OUT, CaseBatch, SkillOptions, SkillPlan, trigger_testing_tasks
from evaluator_agent.skills.results import FinishedRun, classify_failures, load_finished_run
from evaluator_agent.store import Store
from evaluator_agent.suite.options import DEFAULT_CONCURRENCY


@dataclass
class SkillRunSettings:
    """What all the runs of one evaluation share."""

    plan: SkillPlan
    store: Store
    model: BaseChatModel
    judge: Model | None
    options: SkillOptions
    on_progress: OnProgress | None
    on_stage: Callable[[str], object]
    locks: ExitStack = field(default_factory=ExitStack)  # keep `prune` from the finished runs until the report


class _NothingMeasured(Exception):
    """The model or the judge gave no answer in a whole run, so further runs would only waste calls."""


class BatchRunner:
    """Makes a batch's runs, and collects `finished` and `measurements`."""

    def __init__(self, settings: SkillRunSettings, batch: CaseBatch) -> None:
        self._settings, self._plan, self._batch = settings, settings.plan, batch
        self.finished: dict[str, FinishedRun] = {}  # by role, in order
        self.measurements = SkillMeasurements()

    async def measure(self) -> None:
        """Make every run. The one with the skill comes last, so that `latest` is the run that holds the report."""
        with suppress(_NothingMeasured):
            if self._batch.in_library:
                await self._measure_library()
            await self._measure_alone()

    async def _measure_library(self) -> None:
        name, library = self._plan.skill.name, [self._plan.skill, *self._plan.siblings]
        before = await self._trigger_test("library", library, self._batch.in_library)
        self.measurements.library = triggering.measure_triggering(name, before)
        for competitor, contested in list(triggering.competing_skills(name, before).items())[:MAX_LEAVE_ONE_OUT]:
            role = f"library without {competitor}"
            after = await self._trigger_test(role, [each for each in library if each.name != competitor], contested)
            effect = triggering.measure_leave_one_out(competitor, self.measurements.runs[role], before, after)
            self.measurements.leave_one_out.append(effect)
        self.measurements.leave_one_out.sort(key=lambda effect: -(effect.difference or 0))

    async def _measure_alone(self) -> None:
        plan, batch, measurements = self._plan, self._batch, self.measurements
        choices = await self._trigger_test("triggering", [plan.skill], batch.triggers) if batch.triggers else []
        base = await self._run(plan.base_arm, [plan.old] if plan.old else [], batch.paired) if batch.paired else None
        if batch.tasks:
            main = await self._run(WITH_SKILL, [plan.skill], batch.tasks)
            choices += triggering.read_choices(trigger_testing_tasks(batch.tasks), main)
            measurements.lift = measure_lift(main.report, base.report, plan.base_arm) if base else None
            measurements.failures = await in_thread(classify_failures, plan.skill, batch.tasks, main)
        measurements.triggering = triggering.measure_triggering(plan.skill.name, choices)

    async def _trigger_test(
        self, role: str, skills: list[Skill], requests: list[OwnedCase]
    ) -> list[triggering.SkillChoice]:
        return triggering.read_choices(requests, await self._run(role, skills, requests, trigger_test=True))

    async def _run(
        self, role: str, skills: list[Skill], requests: list[OwnedCase], trigger_test: bool = False
    ) -> FinishedRun:
        """Run `requests` with `skills` on offer. `role` names the run in the report."""
        plan, settings = self._plan, self._settings
        name = f"{plan.skill.name} ({'generated, ' if self._batch is plan.generated else ''}{role})"
        settings.on_stage(f"Running {name}")
        as_case = _trigger_case if trigger_test else _task_case
        with ExitStack() as stack:
            folder = await in_thread(stack.enter_context, scratch_folder())
            catalog = await in_thread(SkillCatalog, folder, skills, plan.withheld)
            host = await in_thread(HostAgent, catalog, plan.sandbox, requests, trigger_test)
            suite: dict[str, Any] = {
                "name": name,
                "rounds": plan.rounds,
                "real_tools": [tool.name for tool in TOOLS],
                # Otherwise the verifier counts opening a skill as an action that could back any claim.
                "tools": {"activate_skill": {"side_effect": False}},
                "setup": host.setup,
                "setup_overlaps": True,
                "cases": [as_case(case) | {"timeout": settings.options.get("timeout")} for _, case in requests],
            }
            report = await aevaluate(
                host.agent(settings.model),
                suite,
                judge=None if trigger_test else settings.judge,
                store=settings.store.folder,
                on_progress=settings.on_progress,
                concurrency=settings.options.get("concurrency", DEFAULT_CONCURRENCY),
            )
            await in_thread(stack.close)
        finished = self.finished[role] = await in_thread(load_finished_run, settings.store, report)
        await in_thread(finished.run.lock, 1)
        settings.locks.callback(finished.run.unlock)
        self.measurements.runs[role] = report.run_id
        if all(trial.status == "unscored" and trial.ending != "timeout" for trial in report.trials):
            raise _NothingMeasured
        return finished


def _task_case(case: SkillCase) -> dict[str, Any]:
    assertions = [to_assertion(number, check) for number, check in enumerate(case.checks, 1) if check.scored]
    return _base_case(case) | {"expected_result": case.expected_output, "assertions": assertions}


def _trigger_case(case: SkillCase) -> dict[str, Any]:
    return _base_case(case) | {"expected": {"end_state": {"triggered": case.should_trigger}}}


def _base_case(case: SkillCase) -> dict[str, Any]:
    return {"id": case.id, "task_description": case.prompt, "source": "generated" if case.generated else None}
