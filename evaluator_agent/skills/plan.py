"""Plans the runs of a skill's evaluation. Planning calls no model and writes nothing."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Unpack, cast

from msgspec import Struct, field
from rapidfuzz import fuzz

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.formatting import listed
from evaluator_agent._util.translation import plural, sentences, t
from evaluator_agent.analysis.skill_report import OLD_SKILL, WITHOUT_SKILL, LintProblem, Need
from evaluator_agent.graph.request import with_faulted_twins
from evaluator_agent.skills.case_set import (
    CaseSet,
    is_draft,
    is_trigger_request,
    names_skill,
    needs_opening,
    request_text,
    should_trigger,
)
from evaluator_agent.skills.cases import OwnedCase, read_cases
from evaluator_agent.skills.drafting import DRAFTED_CASES, DRAFTED_REQUESTS, drafts_path
from evaluator_agent.skills.environment.check import SkillEnvironment
from evaluator_agent.skills.loading import Skill, read_skill, read_skills
from evaluator_agent.skills.options import (
    SELECTIONS,
    SkillOptions,
    extra_case_files,
    is_agent_reference,
    picked,
    validate_options,
)
from evaluator_agent.skills.outside_tools import listed_tools, unmocked_tools
from evaluator_agent.skills.sandbox import Sandbox, find_sandbox, how_to_install
from evaluator_agent.skills.suites import is_open_ended
from evaluator_agent.skills.trust import names_code, refuse_to_work_inside
from evaluator_agent.suite.metrics import rubrics_of
from evaluator_agent.suite.model import TWIN_TAG, Case, Suite
from evaluator_agent.suite.model_specs import JudgeSpec
from evaluator_agent.suite.options import DEFAULT_STORE, Options
from evaluator_agent.suite.selection import select

MIN_CASES_FOR_VERDICT = 4  # with fewer, the lift's interval always includes zero
ENOUGH_CASES = 5
MAX_SIBLING_REQUESTS = 20
MAX_REQUESTS_PER_SIBLING = 6
MAX_LEAVE_ONE_OUT = 3


class CaseBatch(Struct):
    """The cases for each kind of run, taken either from the author's cases or from the generated ones."""

    tasks: list[OwnedCase] = []  # run with the skill; they also show whether it triggers
    paired: list[OwnedCase] = []  # the tasks that also run without it
    triggers: list[OwnedCase] = []  # the other requests, for the skill alone
    library_tasks: list[OwnedCase] = []  # the tasks that run again with the library loaded
    in_library: list[OwnedCase] = []  # the other requests, and some of the siblings' own

    @property
    def trials(self) -> int:
        """The number of trials in one round."""
        return sum(map(len, (self.tasks, self.paired, self.triggers, self.library_tasks, self.in_library)))


class SkillPlan(Struct, kw_only=True):
    skill: Skill
    contents: CaseSet = field(default_factory=CaseSet)
    rounds: int
    problems: list[LintProblem]
    old: Skill | None = None  # the version given as `against`
    siblings: list[Skill] = []  # the library's other skills, the most similar first
    withheld: list[Path] = []  # what no trial may see
    environment: SkillEnvironment | None = None  # None: the skill does not load
    authored: CaseBatch = field(default_factory=CaseBatch)
    generated: CaseBatch = field(default_factory=CaseBatch)
    unselected: list[OwnedCase] = []  # the author's tasks that the options leave out
    drafts: Path | None = None  # the file of generated cases
    will_draft: bool = False  # that file is still to be written
    not_run: dict[str, str] = {}  # case id -> reason
    out_of_lift: dict[str, str] = {}  # case id -> reason
    notes: list[str] = []

    @property
    def sandbox(self) -> Sandbox | None:
        return self.environment.sandbox if self.environment else None

    @property
    def unmet_needs(self) -> list[Need]:
        """What the skill declares and does not have. With any, nothing runs, unless only triggering is tested."""
        missing = self.environment.missing if self.environment else []
        has_tasks = self.authored.tasks or self.generated.tasks or self.will_draft
        return [need for need in missing if need.level == "declared" and has_tasks]

    @property
    def base_arm(self) -> str:
        return OLD_SKILL if self.old else WITHOUT_SKILL

    @property
    def needs_judge(self) -> bool:
        cases = [case for _, case in (*self.authored.tasks, *self.generated.tasks)]
        if (cases and rubrics_of(self.contents.settings.metrics)) or any(case.open_ended for case in cases):
            return True
        plays_user = not self.contents.settings.simulated_user
        return any(case.expected_result or case.has_check("rubric") or (case.user and plays_user) for case in cases)

    @property
    def open_ended(self) -> set[str]:
        """The ids of the tasks on which a judge, if there is one, compares the two arms."""
        return {task.case.id for task in (*self.authored.paired, *self.generated.paired) if is_open_ended(task)}

    @property
    def too_few_cases(self) -> bool:
        """Whether the author's tasks cannot give a verdict, whatever their results."""
        return len(self.authored.paired) < MIN_CASES_FOR_VERDICT

    @property
    def unmocked_tools(self) -> list[str]:
        specs = (each for case in self.contents.tasks for each in self.contents.settings.tools_for(case).items())
        mocked = {name for name, spec in (*self.contents.settings.tools.items(), *specs) if spec.mocked}
        return unmocked_tools(self.skill, mocked)

    @property
    def needed_skills(self) -> list[Skill]:
        """The siblings that some task needs. They are loaded in both arms."""
        names = {name for _, case in (*self.authored.tasks, *self.generated.tasks) for name in case.skills}
        return [each for each in self.siblings if each.name in names]

    @property
    def trials(self) -> int:
        """The number of trials, including those of cases yet to be drafted, and excluding leave-one-out runs."""
        drafted = (2 + bool(self.siblings)) * DRAFTED_CASES + (1 + bool(self.siblings)) * DRAFTED_REQUESTS
        return self.rounds * (self.authored.trials + self.generated.trials + self.will_draft * drafted)

    @property
    def min_model_calls(self) -> int:
        """One call for each trial, and one for drafting. Each round of tool calls adds another."""
        return self.trials + self.will_draft

    @property
    def judge_calls(self) -> int:
        """One call for each trial of a task, and two for each comparison, not counting retries."""
        judged = sum(len(batch.tasks + batch.paired + batch.library_tasks) for batch in (self.authored, self.generated))
        judged += 2 * len(self.open_ended)
        return self.rounds * (judged + self.will_draft * (2 + bool(self.siblings)) * DRAFTED_CASES)

    def describe(self) -> str:
        if not self.skill.loads:
            return t("{skill} does not load, so nothing will run.", skill=self.skill.name)
        if self.unmet_needs:
            return t("{skill} lacks what it declares, so nothing will run.", skill=self.skill.name)
        return sentences(self._description())

    def _description(self) -> Iterator[str]:
        size = {
            "skill": self.skill.name,
            "trials": plural(self.trials, "{count} trial", "{count} trials"),
            "rounds": plural(self.rounds, "{count} round", "{count} rounds"),
            "calls": plural(self.min_model_calls, "{count} model call", "{count} model calls"),
        }
        if self.needs_judge or self.will_draft:
            size["judge_calls"] = plural(self.judge_calls, "{count} judge call", "{count} judge calls")
            yield t("{skill}: {trials} in {rounds}, with at least {calls} and about {judge_calls}.", **size)
        else:
            yield t("{skill}: {trials} in {rounds}, with at least {calls}.", **size)
        if self.will_draft:
            yield t(
                "It has too few cases, so more will be drafted into {drafts}, for a provisional verdict.",
                drafts=self.drafts,
            )
        elif self.authored.paired and self.too_few_cases and not self.generated.paired:
            yield t(
                "A verdict takes {count} tasks or more, so these can only be inconclusive. Add tasks, or run with "
                "neither --no-draft nor a selection of cases to have some drafted.",
                count=MIN_CASES_FOR_VERDICT,
            )
        if self.unmocked_tools:
            yield t(
                "It seems to count on {tools}, for which there is no mock under `tools`.",
                tools=listed_tools(self.unmocked_tools),
            )
        if self.siblings:
            yield t(
                "If the library gets in its way, up to {count} leave-one-out runs follow.",
                count=2 * MAX_LEAVE_ONE_OUT,
            )


def plan_skill(folder: str | Path, **options: Unpack[SkillOptions]) -> SkillPlan:
    """Work out what `evaluate_skill` would run with these options."""
    validate_options(options)
    skill = read_skill(folder)
    plan = SkillPlan(skill=skill, rounds=options.get("rounds", Suite().rounds), problems=list(skill.problems))
    if not skill.loads:
        return plan
    store = Path(options.get("store", DEFAULT_STORE))
    drafts = drafts_path(folder, store) if options.get("draft", True) else None
    plan.drafts = drafts if drafts and drafts.exists() else None
    _add_other_skills(plan, options)
    others, extra_files = [*plan.siblings, *filter(None, [plan.old])], extra_case_files(options)
    plan.contents = read_cases(skill, extra_files, others, options.get("columns"), plan.drafts)
    for problem in plan.contents.problems:
        if problem.level == "error":
            raise EvaluatorError(
                t("{place}: {problem}", place=problem.place(os.path.relpath(skill.folder)), problem=problem.message)
            )
    plan.problems += plan.contents.problems
    if is_agent_reference(options.get("host")) or any(
        map(names_code, (plan.contents.settings, *plan.contents.by_id.values()))
    ):
        refuse_to_work_inside([skill, *others])
    if options.get("judge_images"):
        judge = (plan.contents.settings.judge or JudgeSpec()).model_copy(update={"images": True})
        plan.contents.settings = plan.contents.settings.model_copy(update={"judge": judge})
    plan.rounds = options.get("rounds", plan.contents.settings.rounds)
    plan.withheld = [store, *extra_files, skill.folder, *(other.folder for other in others)]
    needed = {name for case in plan.contents.tasks for name in case.skills}
    running = [skill, *(other for other in others if other is plan.old or other.name in needed)]
    declared = plan.contents.settings.environment
    plan.environment = SkillEnvironment(running, declared, find_sandbox(plan.withheld), options)
    if plan.sandbox is None:
        plan.notes.append(
            sentences([t("There is no working sandbox here, so no script or command ran."), how_to_install()])
        )
    chosen = _chosen_cases(plan.contents, options)
    plan.authored = _plan_batch(plan, [case for case in chosen if not is_draft(case)])
    plan.generated = _plan_batch(plan, [case for case in chosen if is_draft(case)])
    left_out = plan.contents.by_id.keys() - {case.id for case in chosen} - plan.contents.not_run.keys()
    plan.unselected = [
        OwnedCase(skill, case) for case in plan.contents.tasks if case.id in left_out and not is_draft(case)
    ]
    if options.get("resume"):
        plan.notes.append(t("This evaluation was resumed, so the trials that had finished were not run again."))
    if picked(options, *SELECTIONS):
        return plan
    if plan.authored.in_library or plan.authored.library_tasks:
        plan.authored.in_library += _sibling_requests(plan)
    # If none of the author's cases can run here, drafted ones would not run either.
    too_few = len(plan.authored.paired) + len(plan.not_run) < ENOUGH_CASES and (plan.authored.tasks or not plan.not_run)
    if drafts and too_few and not plan.generated.trials and not plan.drafts:
        plan.will_draft, plan.drafts = True, drafts
    return plan


def _chosen_cases(contents: CaseSet, options: SkillOptions) -> list[Case]:
    """The cases that the options select, as `run` would, with their twins and their time limit."""
    suite = contents.settings.model_copy(update={"cases": tuple(contents.by_id.values())})
    if not suite.cases:
        return []
    selected = select(suite, cast(Options, picked(options, *SELECTIONS, "release")))
    if options.get("faulted_twins"):
        tasks = [i for i in selected if suite.cases[i] in contents.tasks and suite.cases[i].id not in contents.not_run]
        suite, with_twins = with_faulted_twins(suite, tasks)
        selected += with_twins[len(tasks) :]
        contents.by_id = {case.id: case for case in suite.cases}
    return [suite.cases[index].model_copy(update=picked(options, "timeout")) for index in selected]


def _add_other_skills(plan: SkillPlan, options: SkillOptions) -> None:
    versions = [plan.skill]
    if against := options.get("against"):
        plan.old = read_skill(against)
        if not plan.old.loads:
            raise EvaluatorError(
                t(
                    "The older version in {against} does not load: {message}",
                    against=against,
                    message=plan.old.problems[-1].message,
                )
            )
        versions.append(plan.old)
    if not (library := options.get("library")):
        return
    names, folders = {each.name for each in versions}, {each.folder.resolve() for each in versions}
    found = [each for each in read_skills(library) if each.name not in names and each.folder.resolve() not in folders]
    plan.siblings = list({each.name: each for each in reversed(found) if each.loads and not each.manual_only}.values())
    plan.siblings.sort(key=lambda each: -fuzz.token_set_ratio(plan.skill.description or "", each.description or ""))
    if broken := [each.folder.name for each in found if not each.loads]:
        plan.notes.append(
            t("These skills of the library do not load, and were left out: {names}.", names=listed(broken))
        )
    if not plan.siblings:
        plan.notes.append(
            t(
                "{library} holds no other skill that a model may open, so interference was not measured.",
                library=library,
            )
        )


def _plan_batch(plan: SkillPlan, cases: list[Case]) -> CaseBatch:
    plan.not_run |= {case.id: why for case in cases if (why := _reason_not_to_run(plan, case))}
    runnable = [OwnedCase(plan.skill, case) for case in cases if case.id not in plan.not_run]
    tasks = [request for request in runnable if not is_trigger_request(request.case)]
    plan.out_of_lift |= {case.id: why for _, case in tasks if (why := _reason_for_bias(plan, case))}
    batch = CaseBatch(tasks, [request for request in tasks if request.case.id not in plan.out_of_lift])
    batch.library_tasks = list(tasks) if plan.siblings else []
    if not plan.skill.manual_only:
        prompts = {request_text(case) for _, case in tasks}
        batch.triggers = [each for each in runnable if request_text(each.case) not in prompts]
        batch.in_library = list(batch.triggers) if plan.siblings else []
    return batch


def trigger_testing_tasks(tasks: list[OwnedCase]) -> list[OwnedCase]:
    """The tasks that also test triggering: those that leave the choice of skill to the model."""
    free = [each for each in tasks if not names_skill(each.case, each.skill.name) and not each.skill.manual_only]
    return [each for each in free if TWIN_TAG not in each.case.ability_tags]


def _reason_not_to_run(plan: SkillPlan, case: Case) -> str | None:
    if why := plan.contents.not_run.get(case.id):
        return why
    if absent := sorted(set(case.skills) - {each.name for each in (plan.skill, *plan.siblings)}):
        return t("it also needs the skill {skill}; name a folder that holds it with --library", skill=absent[0])
    if plan.sandbox is None and (case.has_check("command_succeeds") or any(file.command for file in case.files)):
        return t("it has a command assertion or input, and there is no sandbox")
    return None


def _reason_for_bias(plan: SkillPlan, case: Case) -> str | None:
    # Where both arms have a skill of that name, naming it favours neither.
    if names_skill(case, plan.skill.name) and not (plan.old and names_skill(case, plan.old.name)):
        return t("its prompt names the skill")
    if TWIN_TAG in case.ability_tags:
        return t("its fault also hits the opening of the skill")
    if needs_opening(case) and not (plan.old and plan.old.name == plan.skill.name):
        return t("it checks that a skill was opened")
    return None if should_trigger(case) else t("the skill is not meant for it")


def _sibling_requests(plan: SkillPlan) -> list[OwnedCase]:
    """Take requests from the siblings whose descriptions are most similar, to see whether this skill takes theirs."""
    own = (*plan.authored.library_tasks, *plan.authored.in_library)
    asked = {request_text(case) for _, case in own if should_trigger(case)}
    borrowed: list[OwnedCase] = []
    for sibling in plan.siblings:
        contents = read_cases(sibling)
        cases = [
            case
            for case in (*contents.triggers, *contents.tasks)
            if should_trigger(case) and request_text(case) not in asked and case.id not in contents.not_run
            if not (names_skill(case, sibling.name) or is_draft(case) or case.user or case.set == "holdout")
        ]
        for case in cases[:MAX_REQUESTS_PER_SIBLING]:
            borrowed.append(OwnedCase(sibling, case.model_copy(update={"id": f"{sibling.name}:{case.id}"})))
            asked.add(request_text(case))
        if len(borrowed) >= MAX_SIBLING_REQUESTS:
            break
    return [] if plan.skill.manual_only else borrowed[:MAX_SIBLING_REQUESTS]
