"""The chat's tools that lint and evaluate Agent Skills, and draft cases for them."""

from pathlib import Path
from typing import Literal

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.loop import in_thread
from evaluator_agent._util.translation import plural, t
from evaluator_agent.chat.approval import ActionPlan
from evaluator_agent.chat.tool_support import (
    ChatSettings,
    ChatToolResult,
    PathText,
    PlannedAction,
    ProgressWriter,
    display_name,
    report_result,
    without_empty,
)
from evaluator_agent.reporting.outline import with_commas
from evaluator_agent.skills import drafting
from evaluator_agent.skills.environment.report import describe_need
from evaluator_agent.skills.evaluation import aevaluate_skill
from evaluator_agent.skills.lint import format_lint, lint
from evaluator_agent.skills.plan import MAX_LEAVE_ONE_OUT, MIN_CASES_FOR_VERDICT, SkillPlan, plan_skill


def lint_skill(settings: ChatSettings, folder: PathText) -> ChatToolResult:
    """Check a skill's files for mistakes. Free."""
    found = lint(folder)
    return ChatToolResult(text=format_lint(found), outcome="passed" if found.loads else "failed")


def evaluate_skill(
    settings: ChatSettings,
    folder: PathText,
    library: PathText = "",
    against: PathText = "",
    rounds: int = 0,
    draft: bool = True,
    host: Literal["builtin", "deepagents", "claude-code", "codex"] = "builtin",
) -> PlannedAction | ChatToolResult:
    """Evaluate a skill: does it help, and get picked? library: a folder of other skills. against: an older version.

    draft: false to use only the skill's own cases.
    """
    model = settings.require_model()
    options = without_empty(store=settings.store, library=library, against=against, rounds=rounds, host=host)
    options["draft"] = draft
    skill_plan = plan_skill(folder, **options)
    if not skill_plan.skill.loads:
        return lint_skill(settings, folder)
    notes = list(skill_plan.notes)
    where_options_go = t("Those options belong to the command `evaluator-agent skill {folder}`.", folder=folder)
    if missing := skill_plan.environment.missing if skill_plan.environment else []:
        notes += [*map(describe_need, missing), where_options_go]
    if skill_plan.sandbox:
        notes.append(t("The skill's scripts run in a sandbox ({name}).", name=skill_plan.sandbox.name))
    if skill_plan.siblings:
        notes.append(
            t(
                "If the library gets in its way, up to {count} leave-one-out runs come on top.",
                count=2 * MAX_LEAVE_ONE_OUT,
            )
        )
    action = [
        t("evaluate the skill in {folder} on {model}", folder=folder, model=display_name(model)),
        library and t("in the library {library}", library=library),
        against and t("against {version}", version=against),
        "" if host == "builtin" else t("with the host {host}", host=host),
        plural(skill_plan.rounds, "in {count} round", "in {count} rounds"),
    ]
    plan = ActionPlan(
        action=with_commas(action),
        warning=_too_few_cases(skill_plan),
        named=[folder],
        trials=skill_plan.trials,
        model_calls=skill_plan.min_model_calls,
        judge=display_name(settings.judge or model),
        judge_calls=skill_plan.judge_calls if settings.judge or skill_plan.needs_judge or skill_plan.will_draft else 0,
        writes=[
            t("new runs in {store}", store=settings.store),
            *[t("drafted cases in {drafts}", drafts=skill_plan.drafts)] * skill_plan.will_draft,
        ],
        notes=notes,
    )

    async def work(on_progress: ProgressWriter) -> ChatToolResult:
        def on_stage(text: str) -> None:
            if text != skill_plan.describe():
                on_progress({"message": text})

        report = await aevaluate_skill(
            folder, model, judge=settings.judge, on_progress=on_progress, on_stage=on_stage, **options
        )
        result = await in_thread(report_result, report)
        if result.detail and "--" in result.detail:  # a fix, such as --install
            result.detail += f"\n{where_options_go}"
        result.drafts_for = folder if await in_thread(_has_drafts, folder, settings.store) else None
        return result

    return PlannedAction(plan, work)


def _too_few_cases(plan: SkillPlan) -> str:
    if not plan.too_few_cases:
        return ""
    if plan.will_draft or plan.generated.paired:
        return t("The skill has too few cases to decide anything. With drafted ones, the verdict will be provisional.")
    return t(
        "The skill has too few cases to decide anything. A verdict takes {count} tasks or more.",
        count=MIN_CASES_FOR_VERDICT,
    )


def _has_drafts(folder: str, store: str | Path) -> bool:
    return drafting.drafts_path(folder, store).exists()


def draft_cases(settings: ChatSettings, folder: PathText) -> PlannedAction:
    """Write new test cases for a skill."""
    model, path = settings.judge or settings.require_model(), drafting.drafts_path(folder, settings.store)
    if path.exists():
        raise EvaluatorError(
            t("{path} holds drafted cases already. Edit it, or delete it to have new ones drafted.", path=path)
        )

    async def work(on_progress: ProgressWriter) -> ChatToolResult:
        await drafting.draft_cases(folder, model, path)
        return ChatToolResult(
            text=t("Drafted cases into {path}. Edit them there; an evaluation reports them apart.", path=path),
            drafts_for=folder,
        )

    action = t("have {model} draft cases for the skill in {folder}", model=display_name(model), folder=folder)
    return PlannedAction(ActionPlan(action=action, model_calls=1, named=[folder], writes=[str(path)]), work)
