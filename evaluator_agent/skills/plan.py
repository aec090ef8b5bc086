"""Plans the runs of a skill's evaluation. Planning calls no model and writes nothing."""

import os
from pathlib import Path
from typing import Unpack

from msgspec import Struct, field, structs
from rapidfuzz import fuzz
from typing_extensions import TypedDict

from evaluator_agent._util.errors import EvaluatorError, refuse_unknown_options
from evaluator_agent._util.formatting import counted, listed
from evaluator_agent.analysis.skill_report import OLD_SKILL, WITHOUT_SKILL, LintProblem
from evaluator_agent.graph.request import check_rounds
from evaluator_agent.skills.cases import CaseFileContents, OwnedCase, SkillCase, names_skill, read_cases
from evaluator_agent.skills.drafting import DRAFTED_CASES, DRAFTED_REQUESTS, drafts_path
from evaluator_agent.skills.loading import Skill, read_skill, read_skills
from evaluator_agent.skills.sandbox import HOW_TO_INSTALL, Sandbox, find_sandbox
from evaluator_agent.suite.options import DEFAULT_STORE

DEFAULT_ROUNDS = 3
ENOUGH_CASES = 5
MAX_SIBLING_REQUESTS = 20
MAX_REQUESTS_PER_SIBLING = 6
MAX_LEAVE_ONE_OUT = 3


class SkillOptions(TypedDict, total=False):
    store: str | Path
    library: str | Path | None  # a folder of skills to load beside this one
    against: str | Path | None  # an older version, in place of no skill
    cases: str | Path | None  # an extra case file
    draft: bool  # with too few cases, have the judge draft more (the default)
    rounds: int
    concurrency: int
    timeout: float  # seconds for a trial


class CaseBatch(Struct):
    """The cases for each kind of run, taken either from the author's cases or from the generated ones."""

    tasks: list[OwnedCase] = []  # run with the skill; they also show whether it triggers
    paired: list[OwnedCase] = []  # the tasks that also run without it
    triggers: list[OwnedCase] = []  # the other requests, for the skill alone
    in_library: list[OwnedCase] = []  # every request, and some of the siblings' own

    @property
    def trials(self) -> int:
        """The number of trials in one round."""
        return len(self.tasks) + len(self.paired) + len(self.triggers) + len(self.in_library)


class SkillPlan(Struct, kw_only=True):
    skill: Skill
    rounds: int
    problems: list[LintProblem]
    old: Skill | None = None  # the version given as `against`
    siblings: list[Skill] = []  # the library's other skills
    withheld: list[Path] = []  # what no trial may see
    sandbox: Sandbox | None = None
    authored: CaseBatch = field(default_factory=CaseBatch)
    generated: CaseBatch = field(default_factory=CaseBatch)
    drafts: Path | None = None  # the file of generated cases
    will_draft: bool = False  # that file is still to be written
    not_run: dict[str, str] = {}  # case id -> reason
    out_of_lift: dict[str, str] = {}  # case id -> reason
    notes: list[str] = []

    @property
    def base_arm(self) -> str:
        return OLD_SKILL if self.old else WITHOUT_SKILL

    @property
    def needs_judge(self) -> bool:
        cases = [case for _, case in (*self.authored.tasks, *self.generated.tasks)]
        return any(case.expected_output or any(check.kind == "judge" for check in case.checks) for case in cases)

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
        """One call for each trial of a task, not counting retries."""
        judged = sum(len(batch.tasks) + len(batch.paired) for batch in (self.authored, self.generated))
        return self.rounds * (judged + self.will_draft * 2 * DRAFTED_CASES)

    def describe(self) -> str:
        if not self.skill.loads:
            return f"{self.skill.name} does not load, so nothing will run."
        text = f"{self.skill.name}: {counted(self.trials, 'trial')} in {counted(self.rounds, 'round')}"
        text += f", with at least {counted(self.min_model_calls, 'model call')}"
        text += f" and about {counted(self.judge_calls, 'judge call')}." if self.needs_judge or self.will_draft else "."
        if self.will_draft:
            text += f" It has too few cases, so more will be drafted into {self.drafts}."
        if self.siblings:
            text += f" If requests are lost in the library, up to {MAX_LEAVE_ONE_OUT} leave-one-out runs follow."
        return text


def plan_skill(folder: str | Path, **options: Unpack[SkillOptions]) -> SkillPlan:
    _validate_options(options)
    skill = read_skill(folder)
    plan = SkillPlan(skill=skill, rounds=options.get("rounds", DEFAULT_ROUNDS), problems=list(skill.problems))
    if not skill.loads:
        return plan
    store = Path(options.get("store", DEFAULT_STORE))
    extra_files = [Path(cases)] if (cases := options.get("cases")) else []
    drafts = drafts_path(folder, store) if options.get("draft", True) else None
    if drafts and drafts.exists():
        extra_files.append(drafts)
    contents = _read_cases_or_raise(skill, extra_files)
    plan.problems += contents.problems
    _add_other_skills(plan, options)
    others = [*plan.siblings, *filter(None, [plan.old])]
    plan.withheld = [store, *extra_files, skill.folder, *(other.folder for other in others)]
    plan.sandbox = find_sandbox(plan.withheld)
    if plan.sandbox is None:
        plan.notes.append(f"There is no working sandbox here, so no script or command ran. {HOW_TO_INSTALL}")
    plan.authored, plan.generated = (_plan_batch(plan, contents, generated) for generated in (False, True))
    if plan.authored.in_library:
        plan.authored.in_library += _sibling_requests(plan)
    # If none of the author's cases can run here, drafted ones would not run either.
    too_few = len(plan.authored.paired) + len(plan.not_run) < ENOUGH_CASES and (plan.authored.tasks or not plan.not_run)
    plan.will_draft = bool(drafts and too_few and not plan.generated.trials and not drafts.exists())
    plan.drafts = drafts if plan.will_draft or drafts in extra_files else None
    return plan


def _validate_options(options: SkillOptions) -> None:
    refuse_unknown_options(options, SkillOptions.__annotations__)
    for name, value in options.items():
        if name in ("rounds", "concurrency", "timeout") and not (isinstance(value, int | float) and value > 0):
            raise EvaluatorError(f"{name} takes a number above 0, not {value!r}.")
    check_rounds(options.get("rounds", DEFAULT_ROUNDS))


def _read_cases_or_raise(skill: Skill, extra_files: list[Path]) -> CaseFileContents:
    contents = read_cases(skill, extra_files)
    for problem in contents.problems:
        if problem.level == "error":
            raise EvaluatorError(f"{problem.place(os.path.relpath(skill.folder))}: {problem.message}")
    return contents


def _add_other_skills(plan: SkillPlan, options: SkillOptions) -> None:
    versions = [plan.skill]
    if against := options.get("against"):
        plan.old = read_skill(against)
        if not plan.old.loads:
            raise EvaluatorError(f"The older version in {against} does not load: {plan.old.problems[-1].message}")
        versions.append(plan.old)
    if not (library := options.get("library")):
        return
    names, folders = {each.name for each in versions}, {each.folder.resolve() for each in versions}
    found = [each for each in read_skills(library) if each.name not in names and each.folder.resolve() not in folders]
    plan.siblings = list({each.name: each for each in reversed(found) if each.loads and not each.manual_only}.values())
    if broken := [each.folder.name for each in found if not each.loads]:
        plan.notes.append(f"These skills of the library do not load, and were left out: {listed(broken)}.")
    if not plan.siblings:
        plan.notes.append(f"{library} holds no other skill that a model may open, so interference was not measured.")


def _plan_batch(plan: SkillPlan, contents: CaseFileContents, generated: bool) -> CaseBatch:
    def runnable(cases: list[SkillCase]) -> list[OwnedCase]:
        chosen = [case for case in cases if case.generated == generated]
        plan.not_run |= {case.id: why for case in chosen if (why := _reason_not_to_run(case, plan.sandbox))}
        return [OwnedCase(plan.skill, case) for case in chosen if case.id not in plan.not_run]

    tasks = runnable(contents.cases)
    plan.out_of_lift |= {case.id: why for _, case in tasks if (why := _reason_for_bias(case, plan.old))}
    batch = CaseBatch(tasks, [request for request in tasks if request.case.id not in plan.out_of_lift])
    if not plan.skill.manual_only:
        prompts = {case.prompt for _, case in tasks}
        batch.triggers = [request for request in runnable(contents.triggers) if request.case.prompt not in prompts]
        batch.in_library = [*trigger_testing_tasks(tasks), *batch.triggers] if plan.siblings else []
    return batch


def trigger_testing_tasks(tasks: list[OwnedCase]) -> list[OwnedCase]:
    """The tasks that also test triggering: those that leave the choice of skill to the model."""
    return [request for request in tasks if not request.case.names_skill and not request.skill.manual_only]


def _reason_not_to_run(case: SkillCase, sandbox: Sandbox | None) -> str | None:
    needs_sandbox = sandbox is None and any(check.kind == "command" for check in case.checks)
    return case.cannot_run or ("it has a command assertion, and there is no sandbox" if needs_sandbox else None)


def _reason_for_bias(case: SkillCase, old: Skill | None) -> str | None:
    # Where both arms have a skill of that name, naming it favours neither.
    if case.names_skill and not (old and names_skill(case.prompt, old.name)):
        return "its prompt names the skill"
    return None if case.should_trigger else "the skill is not meant for it"


def _sibling_requests(plan: SkillPlan) -> list[OwnedCase]:
    """Take requests from the siblings whose descriptions are most similar, to see whether this skill takes theirs."""
    description = plan.skill.description or ""
    asked = {case.prompt for _, case in plan.authored.in_library if case.should_trigger}
    borrowed: list[OwnedCase] = []
    for sibling in sorted(plan.siblings, key=lambda each: -fuzz.token_set_ratio(description, each.description or "")):
        contents = read_cases(sibling)
        cases = [
            case for case in (*contents.triggers, *contents.cases) if case.should_trigger and case.prompt not in asked
        ]
        for case in [c for c in cases if not (c.cannot_run or c.names_skill or c.generated)][:MAX_REQUESTS_PER_SIBLING]:
            borrowed.append(OwnedCase(sibling, structs.replace(case, id=f"{sibling.name}:{case.id}")))
            asked.add(case.prompt)
        if len(borrowed) >= MAX_SIBLING_REQUESTS:
            break
    return borrowed[:MAX_SIBLING_REQUESTS]
