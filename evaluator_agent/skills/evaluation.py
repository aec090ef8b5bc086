"""`evaluate_skill`: plans a skill's runs, runs them, and combines their measurements into one report."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Unpack

from msgspec import structs

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.loop import in_thread, run_sync
from evaluator_agent._util.masking import Masker
from evaluator_agent.analysis.report import Report
from evaluator_agent.analysis.skill_report import WITH_SKILL, SkillReport
from evaluator_agent.analysis.summary import summarize
from evaluator_agent.graph.state import OnProgress
from evaluator_agent.models.build import chat_model, model_and_judge, model_name
from evaluator_agent.models.params import Model, Params
from evaluator_agent.reporting.files import save_report
from evaluator_agent.skills.drafting import draft_cases
from evaluator_agent.skills.grading_files import write_grading
from evaluator_agent.skills.plan import SkillOptions, SkillPlan, plan_skill
from evaluator_agent.skills.results import FinishedRun
from evaluator_agent.skills.runs import BatchRunner, SkillRunSettings
from evaluator_agent.skills.verdict import conclude, report_notes
from evaluator_agent.store import Store
from evaluator_agent.store.runs import RunHeader, create_run
from evaluator_agent.suite.model import Suite
from evaluator_agent.suite.options import DEFAULT_STORE


def evaluate_skill(
    folder: str | Path,
    model: Model,
    *,
    judge: Model | None = None,
    params: Params | None = None,
    on_progress: OnProgress | None = None,
    on_stage: Callable[[str], object] | None = None,
    **options: Unpack[SkillOptions],
) -> Report:
    """Measure whether a skill loads, helps and gets picked. The results are in the report's `skill`.

    Args:
        folder: The folder that holds SKILL.md.
        model: The model to try the skill on, as a name or a chat model.
        judge: Grades free-text expectations and drafts cases. Defaults to `model`.
        params: Settings for `model`, and for a judge that is named at the same provider.
        on_progress: Called with each run's progress.
        on_stage: Called with a description of the plan, and then of each run as it starts.
        options: See `SkillOptions`.
    """
    return run_sync(
        aevaluate_skill(
            folder, model, judge=judge, params=params, on_progress=on_progress, on_stage=on_stage, **options
        )
    )


async def aevaluate_skill(
    folder: str | Path,
    model: Model,
    *,
    judge: Model | None = None,
    params: Params | None = None,
    on_progress: OnProgress | None = None,
    on_stage: Callable[[str], object] | None = None,
    **options: Unpack[SkillOptions],
) -> Report:
    """`evaluate_skill`, for async callers."""
    model, judge = await in_thread(model_and_judge, model, judge, params)
    plan = await in_thread(plan_skill, folder, **options)
    host_model = await in_thread(chat_model, model, pinned=False)
    store = await in_thread(Store, options.get("store", DEFAULT_STORE))
    on_stage = on_stage or (lambda text: None)
    on_stage(plan.describe())
    if plan.will_draft and plan.drafts:
        try:
            await draft_cases(folder, judge or model, plan.drafts)
            plan = await in_thread(plan_skill, folder, **options)
        except EvaluatorError as error:
            plan.drafts = None
            plan.notes.append(f"The skill has few cases. {error}")
    if judge is None and plan.needs_judge:
        judge = model
        plan.notes.append(f"The judge defaults to the model, so {model_name(host_model)} judged its own work.")
    settings = SkillRunSettings(plan, store, host_model, judge, options, on_progress, on_stage)
    generated, authored = BatchRunner(settings, plan.generated), BatchRunner(settings, plan.authored)
    with settings.locks:
        await generated.measure()
        await authored.measure()
        return await in_thread(_build_report, plan, store, authored, generated)


def _build_report(plan: SkillPlan, store: Store, authored: BatchRunner, generated: BatchRunner) -> Report:
    """Save the last run's report again, with the skill's measurements and outcome in place of the run's own."""
    finished = authored.finished or generated.finished
    run, report, _ = list(finished.values())[-1] if finished else _empty_run(plan, store)
    skill = SkillReport(
        **structs.asdict(authored.measurements),
        name=plan.skill.name,
        folder=os.path.relpath(plan.skill.folder),
        verdict="not measured",
        problems=plan.problems,
        sandbox=plan.sandbox.name if plan.sandbox else None,
        not_run=plan.not_run,
        out_of_lift=plan.out_of_lift,
        generated=generated.measurements if generated.finished else None,
        drafts=str(plan.drafts) if plan.drafts else None,
    )
    for arm in authored.finished.keys() & {WITH_SKILL, plan.base_arm}:
        skill.grading = str(run.folder / "grading")
        with store.translate_errors():
            write_grading(Path(skill.grading), arm, plan.authored.tasks, authored.finished[arm])
    skill.verdict, report.outcome, reasons = conclude(
        plan, skill, {role: each.report for role, each in finished.items()}
    )
    masker = Masker()
    report.skill, report.reasons = masker.mask(skill), masker.mask(reasons)
    # The gate, and advice on a suite's settings or an agent's tools, do not apply to a skill.
    report.notes = [note for note in report.notes if "`model_params" not in note]
    report.notes += masker.mask(list(report_notes(plan, skill)))
    report.gate = None
    if report.measures:
        report.measures.causes = []
    save_report(run, report)
    return report


def _empty_run(plan: SkillPlan, store: Store) -> FinishedRun:
    """A stored run with no trials, to hold the report when nothing could run."""
    run = create_run(store, plan.skill.name, Suite(name=plan.skill.name).model_dump_json().encode(), RunHeader())
    report = Report(
        run_id=run.id,
        outcome="not_measured",
        suite=run.suite_name,
        started=run.started,
        summary=summarize([]),
        trials=[],
    )
    return FinishedRun(run, report, {})
