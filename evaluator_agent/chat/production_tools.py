"""The chat's tools for mining logs, shadowing a candidate, and improving a prompt or skill."""

from pathlib import Path

from evaluator_agent import improving
from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.formatting import listed
from evaluator_agent._util.translation import joined, plural, t
from evaluator_agent.chat.approval import ActionPlan
from evaluator_agent.chat.suite_tools import agent_name, count_transcripts, judge_calls, real_tools, suite_digest
from evaluator_agent.chat.tool_support import (
    ChatSettings,
    ChatToolResult,
    PathText,
    PlannedAction,
    ProgressWriter,
    check_new_file,
    display_name,
    in_background_thread,
    render_text,
    sections_text,
    without_empty,
)
from evaluator_agent.improving.terminal import print_improvement
from evaluator_agent.production.mining import mine_cases
from evaluator_agent.production.mining.output import print_mined, write_mined
from evaluator_agent.production.shadow.evaluation import shadow_files
from evaluator_agent.production.shadow.report import shadow_sections
from evaluator_agent.production.shadow.turns import read_turns
from evaluator_agent.reporting.outline import with_colon
from evaluator_agent.suite.model import Suite
from evaluator_agent.suite.model_specs import ModelSpec
from evaluator_agent.trajectory.readers import read_transcripts

MAX_CASES = 100
CASE_FILE_SUFFIXES = (".yaml", ".yml", ".json", ".jsonl")


def mine_logs(settings: ChatSettings, logs: PathText, output: PathText = "mined.yaml") -> PlannedAction:
    """Turn a log file of real conversations into a new file of cases."""
    path = Path(output)
    if path.suffix.lower() not in CASE_FILE_SUFFIXES:
        raise EvaluatorError(
            t(
                "'{output}' is no name for a file of cases. End it with {suffixes}.",
                output=output,
                suffixes=joined(CASE_FILE_SUFFIXES),
            )
        )
    check_new_file(output)
    action = plural(
        count_transcripts(logs),
        "mine up to {most} cases from the {count} conversation in {logs}",
        "mine up to {most} cases from the {count} conversations in {logs}",
        most=MAX_CASES,
        logs=logs,
    )

    def work(write_progress: ProgressWriter) -> ChatToolResult:
        problems: list[str] = []
        mined = mine_cases(read_transcripts(Path(logs), problems.append, problems.append), MAX_CASES)
        check_new_file(output)
        write_mined(mined.cases, path)
        text = render_text(lambda console: print_mined(console, mined, path))
        return ChatToolResult(
            text=text + ("\n" + t("Skipped: {problems}", problems=listed(problems)) if problems else "")
        )

    return PlannedAction(ActionPlan(action=action, named=[logs], writes=[output]), in_background_thread(work))


def shadow(settings: ChatSettings, logs: PathText, agent: PathText, suite: PathText = "") -> PlannedAction:
    """Replay a log file to a candidate agent (file.py:name), running none of its tools."""
    conversations = count_transcripts(logs)
    plan = ActionPlan(
        action=plural(
            conversations,
            "replay every turn of the {count} conversation in {logs} to {agent}",
            "replay every turn of the {count} conversations in {logs} to {agent}",
            logs=logs,
            agent=agent,
        ),
        model_calls=None,
        code=list(filter(None, [agent, suite])),
        trials=sum(1 for _ in read_turns([logs], [], [])),
        writes=[settings.new_run],
    )
    if settings.judge is not None:  # neither the chat's model nor the suite's judge stands in
        plan.judge, plan.judge_calls = display_name(settings.judge), plan.trials

    def work(write_progress: ProgressWriter) -> ChatToolResult:
        report = shadow_files(logs, agent, suite or None, judge=settings.judge, store=settings.store)
        text = sections_text(shadow_sections(report))
        return ChatToolResult(text=text, outcome=report.outcome)

    return PlannedAction(plan, in_background_thread(work))


def improve(settings: ChatSettings, target: PathText, attempts: int = 0) -> PlannedAction:
    """Propose and retest edits to a suite's prompt or to a skill. Changes no file."""
    model, options = settings.require_model(), without_empty(store=settings.store, attempts=attempts)
    planned, judge = improving.plan_improvement(target, **options), settings.judge
    plan = ActionPlan(
        action=t("have {model} improve {plan}", model=display_name(model), plan=planned.describe()),
        named=[target],
        trials=planned.trials,
        writes=[t("an improvement in {store}", store=settings.store)],
        notes=[t("Your files are not changed.")],
    )
    if isinstance(suite := planned.subject, Suite):
        # A suite is retested in another process, which a model object cannot reach.
        judging = settings.select_judge(suite, by_default=isinstance(model, str | ModelSpec))
        judge, plan.judge, plan.judge_calls = judging.choice, judging.name, judge_calls(judging, plan.trials)
        plan.model_calls, plan.code, plan.real_tools, plan.digest = (
            None,
            [target],
            real_tools(suite),
            suite_digest(suite),
        )
        plan.notes += [with_colon(t("Agent"), agent_name(suite)), *judging.notes]
    else:
        plan.model_calls, plan.judge = planned.rounds * planned.cases, display_name(judge or model)
        plan.judge_calls = plan.trials if judge or suite.needs_judge else 0

    def work(write_progress: ProgressWriter) -> ChatToolResult:
        result = improving.improve(
            target, model, judge=judge, on_stage=lambda text: write_progress({"message": text}), **options
        )
        return ChatToolResult(
            text=render_text(lambda console: print_improvement(console, result)), outcome=result.outcome
        )

    return PlannedAction(plan, in_background_thread(work))
