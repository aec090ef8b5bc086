"""The tools for Agent Skills. Each docstring is all that a model is told of its tool."""

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.formatting import counted
from evaluator_agent._util.loop import in_thread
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
from evaluator_agent.skills import drafting
from evaluator_agent.skills.evaluation import aevaluate_skill
from evaluator_agent.skills.lint import describe, lint
from evaluator_agent.skills.plan import MAX_LEFT_OUT, plan_skill


def lint_skill(bench: ChatSettings, folder: PathText) -> ChatToolResult:
    """Check a skill's files for mistakes. Free."""
    found = lint(folder)
    return ChatToolResult(text=describe(found), outcome="passed" if found.loads else "failed")


def evaluate_skill(
    bench: ChatSettings, folder: PathText, library: PathText = "", against: PathText = "", rounds: int = 0
) -> PlannedAction | ChatToolResult:
    """Evaluate a skill: does it help, and get picked? library: a folder of other skills. against: an older version."""
    model, options = (
        bench.require_model(),
        without_empty(store=bench.store, library=library, against=against, rounds=rounds),
    )
    planned = plan_skill(folder, **options)
    if not planned.skill.loads:
        return lint_skill(bench, folder)
    notes = list(planned.notes)
    if planned.sandbox:
        notes.append(f"The skill's scripts run in a sandbox ({planned.sandbox.name}).")
    if planned.siblings:
        notes.append(f"If the library takes its requests, up to {MAX_LEFT_OUT} leave-one-out runs come on top.")
    compared = "".join([f", in the library {library}" * bool(library), f", against {against}" * bool(against)])
    plan = ActionPlan(
        action=f"evaluate the skill in {folder} on {display_name(model)}{compared}, in {counted(planned.rounds, 'round')}",
        named=[folder],
        trials=planned.trials,
        model_calls=planned.min_model_calls,
        judge=display_name(bench.judge or model),
        judge_calls=planned.judge_calls if bench.judge or planned.needs_judge or planned.will_draft else 0,
        writes=[f"new runs in {bench.store}", *[f"drafted cases in {planned.drafts}"] * planned.will_draft],
        notes=notes,
    )

    async def work(tell: ProgressWriter) -> ChatToolResult:
        def on_stage(text: str) -> None:
            if text != planned.describe():
                tell({"message": text})

        report = await aevaluate_skill(folder, model, judge=bench.judge, on_progress=tell, on_stage=on_stage, **options)
        return await in_thread(report_result, report)

    return PlannedAction(plan, work)


def draft_cases(bench: ChatSettings, folder: PathText) -> PlannedAction:
    """Write new test cases for a skill."""
    model, path = bench.judge or bench.require_model(), drafting.drafts_path(folder, bench.store)
    if path.exists():
        raise EvaluatorError(f"{path} holds drafted cases already. Edit it, or delete it to have new ones drafted.")

    async def work(tell: ProgressWriter) -> ChatToolResult:
        await drafting.draft_cases(folder, model, path)
        return ChatToolResult(text=f"Drafted cases into {path}. Edit them there; an evaluation reports them apart.")

    action = f"have {display_name(model)} draft cases for the skill in {folder}"
    return PlannedAction(ActionPlan(action=action, model_calls=1, named=[folder], writes=[str(path)]), work)
