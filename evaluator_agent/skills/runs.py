"""The runs that one batch of a skill's cases takes. The host is the agent, and each run is an ordinary one."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import Any

from langchain_core.language_models import BaseChatModel

from evaluator_agent._util.loop import in_thread
from evaluator_agent.analysis.skill_report import WITH_SKILL, SkillMeasurements
from evaluator_agent.api import aevaluate
from evaluator_agent.graph.state import OnProgress
from evaluator_agent.skills import triggering
from evaluator_agent.skills.cases import OwnedCase
from evaluator_agent.skills.catalog import open_catalog
from evaluator_agent.skills.host import TOOLS, HostAgent
from evaluator_agent.skills.lift import measure_lift
from evaluator_agent.skills.loading import Skill
from evaluator_agent.skills.plan import MAX_LEFT_OUT, CaseBatch, SkillOptions, SkillPlan, trigger_testing_tasks
from evaluator_agent.skills.results import FinishedRun, failures, load_finished_run
from evaluator_agent.skills.suites import task_case, trigger_case
from evaluator_agent.store import Store
from evaluator_agent.suite.options import DEFAULT_CONCURRENCY

Model = str | BaseChatModel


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


class _NothingMeasured(Exception):
    """The model or the judge gave no answer in a whole run, so further runs would only waste calls."""


class BatchRunner:
    def __init__(self, conditions: SkillRunSettings, batch: CaseBatch) -> None:
        self._conditions, self._plan, self._batch = conditions, conditions.plan, batch
        self.played: dict[str, FinishedRun] = {}  # by role, in order
        self.evidence = SkillMeasurements()

    async def measure(self) -> None:
        """The run with the skill comes last, so that `latest` is the run that holds the report."""
        with suppress(_NothingMeasured):
            if self._batch.in_library:
                await self._measure_library()
            await self._measure_alone()

    async def _measure_library(self) -> None:
        name, library = self._plan.skill.name, [self._plan.skill, *self._plan.siblings]
        before = await self._trigger_test("library", library, self._batch.in_library)
        self.evidence.library = triggering.measure_triggering(name, before)
        for taker, contested in list(triggering.takers(name, before).items())[:MAX_LEFT_OUT]:
            role = f"library without {taker}"
            after = await self._trigger_test(role, [each for each in library if each.name != taker], contested)
            effect = triggering.effect_of_leaving_out(taker, self.evidence.runs[role], before, after)
            self.evidence.leave_one_out.append(effect)
        self.evidence.leave_one_out.sort(key=lambda effect: -(effect.difference or 0))

    async def _measure_alone(self) -> None:
        plan, batch, evidence = self._plan, self._batch, self.evidence
        choices = await self._trigger_test("triggering", [plan.skill], batch.triggers) if batch.triggers else []
        base = await self._play(plan.base_arm, [plan.old] if plan.old else [], batch.paired) if batch.paired else None
        if batch.tasks:
            main = await self._play(WITH_SKILL, [plan.skill], batch.tasks)
            choices += triggering.choices(trigger_testing_tasks(batch.tasks), main)
            evidence.lift = measure_lift(main.report, base.report, plan.base_arm) if base else None
            evidence.failures = await in_thread(failures, plan.skill, batch.tasks, main)
        evidence.triggering = triggering.measure_triggering(plan.skill.name, choices)

    async def _trigger_test(
        self, role: str, skills: list[Skill], requests: list[OwnedCase]
    ) -> list[triggering.SkillChoice]:
        return triggering.choices(requests, await self._play(role, skills, requests, trigger_test=True))

    async def _play(
        self, role: str, skills: list[Skill], requests: list[OwnedCase], trigger_test: bool = False
    ) -> FinishedRun:
        plan, conditions = self._plan, self._conditions
        name = f"{plan.skill.name} ({'generated, ' if self._batch is plan.generated else ''}{role})"
        conditions.on_stage(f"Running {name}")
        as_case = trigger_case if trigger_test else task_case
        with ExitStack() as stack:
            shelf = await in_thread(stack.enter_context, open_catalog(skills, plan.withheld))
            host = await in_thread(HostAgent, shelf, plan.sandbox, requests, trigger_test)
            suite: dict[str, Any] = {
                "name": name,
                "rounds": plan.rounds,
                "real_tools": [tool.name for tool in TOOLS],
                # Otherwise the verifier takes opening a skill for a deed that could back any claim.
                "tools": {"activate_skill": {"side_effect": False}},
                "setup": host.setup,
                "setup_overlaps": True,
                "cases": [as_case(case) | {"timeout": conditions.options.get("timeout")} for _, case in requests],
            }
            report = await aevaluate(
                host.agent(conditions.model),
                suite,
                judge=None if trigger_test else conditions.judge,
                store=conditions.store.folder,
                on_progress=conditions.on_progress,
                concurrency=conditions.options.get("concurrency", DEFAULT_CONCURRENCY),
            )
            await in_thread(stack.close)
        played = self.played[role] = await in_thread(load_finished_run, conditions.store, report)
        self.evidence.runs[role] = report.run_id
        if all(trial.status == "unscored" and trial.ending != "timeout" for trial in report.trials):
            raise _NothingMeasured
        return played
