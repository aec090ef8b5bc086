"""`evaluate_skill`: plans a skill's runs, runs them, and combines their measurements into one report."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Unpack

from msgspec import structs

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.language import use_language
from evaluator_agent._util.loop import in_thread, run_sync
from evaluator_agent._util.masking import Masker
from evaluator_agent._util.translation import sentences, t
from evaluator_agent.analysis.report import Report
from evaluator_agent.analysis.skill_report import WITH_SKILL, SkillReport
from evaluator_agent.analysis.summary import summarize
from evaluator_agent.graph.state import OnProgress
from evaluator_agent.models.build import model_and_judge
from evaluator_agent.models.params import Model, Params
from evaluator_agent.reporting.files import save_report
from evaluator_agent.skills.drafting import accept_drafts, draft_cases
from evaluator_agent.skills.grading_files import write_grading
from evaluator_agent.skills.hosts.choice import find_host, fit_to_host
from evaluator_agent.skills.notes import report_notes
from evaluator_agent.skills.options import SkillOptions
from evaluator_agent.skills.plan import SkillPlan, plan_skill
from evaluator_agent.skills.reasons import violation_mentions
from evaluator_agent.skills.results import FinishedRun
from evaluator_agent.skills.resuming import recall_options
from evaluator_agent.skills.runs import BatchRunner, SkillRunSettings
from evaluator_agent.skills.verdict import SkillConclusion, cannot_run, conclude, is_gated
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
    language: str | None = None,
    **options: Unpack[SkillOptions],
) -> Report:
    """Measure whether a skill loads, helps and gets picked. The results are in the report's `skill`.

    Args:
        folder: The folder that holds SKILL.md.
        model: The model to try the skill on, as a name or a chat model.
        judge: Grades the trials and drafts cases. Without it, `model` drafts, and grades only if a case needs a judge
            and the suite names none.
        params: Settings for `model`, and for a judge that is named at the same provider.
        on_progress: Called with each run's progress.
        on_stage: Called with a description of the plan, and then of each run as it starts.
        language: Of the messages and the report, `en` or `zh`. Defaults to EVALUATOR_LANG, or else the locale's.
        options: See `SkillOptions`.
    """
    return run_sync(
        aevaluate_skill(
            folder,
            model,
            judge=judge,
            params=params,
            on_progress=on_progress,
            on_stage=on_stage,
            language=language,
            **options,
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
    language: str | None = None,
    **options: Unpack[SkillOptions],
) -> Report:
    """`evaluate_skill`, for async callers."""
    with use_language(language):
        model, judge = await in_thread(model_and_judge, model, judge, params)
        return await _evaluate(folder, model, judge, on_progress, on_stage, options)


async def _evaluate(
    folder: str | Path,
    model: Model,
    judge: Model | None,
    on_progress: OnProgress | None,
    on_stage: Callable[[str], object] | None,
    options: SkillOptions,
) -> Report:
    options, record = await in_thread(recall_options, folder, options)
    plan = await in_thread(plan_skill, folder, **options)
    host = await in_thread(find_host, options.get("host", "builtin"))
    host_model = await in_thread(host.connect, model)
    host_notes = await in_thread(fit_to_host, plan, host, host_model.name)
    store = await in_thread(Store, options.get("store", DEFAULT_STORE))
    on_stage = on_stage or (lambda text: None)
    if plan.environment and options.get("install"):
        await in_thread(plan.environment.install, on_stage)
    on_stage(sentences([plan.describe(), *host_notes]))
    for note in plan.environment.notes if plan.environment else ():
        on_stage(note)
    if not plan.unmet_needs:
        plan = await _with_drafts(plan, judge or host_model.as_judge, options)
    plan.notes += host_notes
    own_judge = plan.contents.settings.judge
    if judge is None and plan.needs_judge and not (own_judge and (own_judge.model or own_judge.panel)):
        judge = host_model.as_judge
        plan.notes.append(t("The judge defaults to the model, so {model} judged its own work.", model=host_model.name))
    await in_thread(record.require_same, plan, f"{host_model.name} in {host.name}")
    settings = SkillRunSettings(plan, store, host, host_model, judge, options, on_progress, on_stage, record)
    authored, generated = BatchRunner(settings, plan.authored), BatchRunner(settings, plan.generated)
    with settings.locks:
        if not plan.unmet_needs:
            await authored.measure()
        if not (plan.unmet_needs or authored.stopped):
            await generated.measure()
        return await in_thread(_build_report, settings, authored, generated)


async def _with_drafts(plan: SkillPlan, drafter: Model, options: SkillOptions) -> SkillPlan:
    """Draft cases if the plan says so, accept the drafts if the options do, and plan again."""
    folder, notes = plan.skill.folder, []
    if plan.will_draft and plan.drafts:
        try:
            await draft_cases(folder, drafter, plan.drafts)
        except EvaluatorError as error:
            plan.drafts = None
            plan.notes.append(sentences([t("The skill has few cases."), str(error)]))
            if plan.authored.paired and plan.too_few_cases:
                plan.authored.paired = []
                plan.notes.append(t("So few tasks cannot show a lift, so they were not run without the skill."))
            return plan
    if options.get("accept_drafts") and plan.drafts:
        saved = await in_thread(accept_drafts, folder, options.get("store", DEFAULT_STORE))
        notes.append(t("The drafted cases were accepted, and are now in {path}.", path=os.path.relpath(saved)))
        options = options | {"draft": False}
    elif not plan.will_draft:
        return plan
    environment, plan = plan.environment, await in_thread(plan_skill, folder, **options)
    plan.environment = environment  # it knows why a package could not be installed
    plan.notes += notes
    return plan


def _build_report(settings: SkillRunSettings, authored: BatchRunner, generated: BatchRunner) -> Report:
    """Save the first run's report again, with the skill's measurements and outcome in place of the run's own."""
    plan, store = settings.plan, settings.store
    holders = [*authored.finished.values(), *generated.finished.values()]
    holder = authored.finished.get(WITH_SKILL) or generated.finished.get(WITH_SKILL) or next(iter(holders), None)
    run, report, _ = holder or _empty_run(plan, store)
    skill = SkillReport(
        **structs.asdict(authored.measurements),
        name=plan.skill.name,
        folder=os.path.relpath(plan.skill.folder),
        verdict="not measured",
        host=settings.host.name,
        problems=plan.problems,
        sandbox=plan.sandbox.name if plan.sandbox else None,
        needs=plan.environment.needs if plan.environment else [],
        not_run=plan.not_run,
        out_of_lift=plan.out_of_lift,
        generated=generated.measurements if generated.finished else None,
        drafts=str(plan.drafts) if plan.drafts and plan.drafts.exists() else None,
    )
    for runner in (authored, generated):
        for arm in runner.finished.keys() & {WITH_SKILL, plan.base_arm}:
            skill.grading = str(run.folder / "grading")
            with store.translate_errors():
                write_grading(Path(skill.grading), arm, plan.contents, runner.finished[arm])
    own, drafted = ({role: each.report for role, each in runner.finished.items()} for runner in (authored, generated))
    lacked = authored.lacked + [need for need in generated.lacked if need not in authored.lacked]
    if lacking := plan.unmet_needs or settings.lacking:
        lacking = lacking + [need for need in lacked if need not in lacking]
        conclusion = cannot_run(plan, lacking, skill.failures + generated.measurements.failures, own or drafted)
    elif settings.out_of_budget:
        reason = t("The budget of tokens is spent, with trials left to run. Carry on with --resume {run}.", run=run.id)
        conclusion = SkillConclusion("not measured", "not_measured", [reason])
    else:
        conclusion = conclude(plan, skill, own, drafted, lacked)
    masker = Masker(plan.contents.settings.secrets)
    skill.verdict, report.outcome, skill.provisional = conclusion.verdict, conclusion.outcome, conclusion.provisional
    report.skill, report.reasons = masker.mask(skill), masker.mask(conclusion.reasons)
    report.mentions = {masker.text(reason): each for reason, each in violation_mentions(own, drafted).items()}
    report.notes = list(dict.fromkeys([*report.notes, *masker.mask(list(report_notes(plan, skill, authored.lacked)))]))
    # The lift decides, so a minimum pass rate applies only if the suite sets one. Nor does advice on an agent's tools.
    report.gate = report.gate if is_gated(plan, report) else None
    if report.measures:
        report.measures.causes = []
    save_report(run, report)
    run.make_latest()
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
