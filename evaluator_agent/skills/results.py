"""Loads a finished run with its trajectories, and classifies why each trial with the skill failed."""

import re
from collections.abc import Collection
from typing import NamedTuple

from evaluator_agent.analysis.report import Report
from evaluator_agent.analysis.results import TrialResult
from evaluator_agent.analysis.skill_report import Need, SkillCause, SkillFailure
from evaluator_agent.scoring.verdict import is_unsafe
from evaluator_agent.scoring.verifier import Verifier
from evaluator_agent.skills.case_set import should_trigger
from evaluator_agent.skills.cases import OwnedCase
from evaluator_agent.skills.environment.diagnosis import SCRIPT, Diagnosis
from evaluator_agent.skills.hosts.names import STANDARD_TOOLS
from evaluator_agent.skills.loading import Skill
from evaluator_agent.skills.outside_tools import refused_tools, unmocked_tools
from evaluator_agent.skills.sandbox.base import OUT_OF_TIME
from evaluator_agent.skills.workspace import NO_SANDBOX
from evaluator_agent.store import Store
from evaluator_agent.store.runs import Run, find_run
from evaluator_agent.trajectory.events import Trajectory


class FinishedRun(NamedTuple):
    run: Run
    report: Report
    trajectories: dict[str, Trajectory]  # by trial id


def load_finished_run(store: Store, report: Report) -> FinishedRun:
    run = find_run(store, report.run_id)
    return FinishedRun(run, report, {trial.id: trajectory for trial, trajectory in run.trajectories()})


def opened_skills(trajectory: Trajectory) -> list[str]:
    return list((trajectory.end_state or {}).get("opened", ()))


_SIBLING_SCRIPT = re.compile(rf"(?<!\.\./)\.\./(?!scripts/)(\w[\w-]*)/[\w/-]*{SCRIPT.pattern}")
_POOR_PROCESS_SCORE = 2
_QUESTION_CHARS = 600  # a question that waits for the user stands at the end of an answer
_ASKING = re.compile(r"\bask|clarif|confirm|question|interview|[问問]|确认|澄清", re.IGNORECASE)


def classify_failures(
    skill: Skill, tasks: list[OwnedCase], finished: FinishedRun, diagnosis: Diagnosis
) -> tuple[list[SkillFailure], list[Need]]:
    """Give a cause for each failed trial of the `tasks` that should trigger the skill.

    Also gives every need that was lacked by the trials whose cause is the environment.
    """
    targeted_ids, scripts = {case.id for _, case in tasks if should_trigger(case)}, _mentioned_scripts(skill)
    suite, failures = finished.run.suite, []
    needs: list[Need] = []
    verifier, cases = Verifier(suite), {case.id: case for case in suite.cases}
    for result in finished.report.trials:
        if result.status == "failed" and result.case_id in targeted_ids:
            trajectory, case = finished.trajectories[result.id], cases[result.case_id]
            cause = _classify(skill, scripts, result, trajectory, verifier)
            mocked = [name for name, spec in suite.tools_for(case).items() if spec.mocked]
            lacked = refused_tools(skill, trajectory) or unmocked_tools(skill, mocked)
            if cause != "model too slow" and not set(case.skills) <= set(opened_skills(trajectory)):
                cause = "not opened"
            shortfalls = diagnosis.shortfalls(trajectory)
            other = _skill_run_in_vain(skill, case.skills, trajectory)
            if other or any(each.explains for each in shortfalls):
                cause, lacked = "environment", lacked if _asked_for(lacked, trajectory) else []
            elif lacked and _lacked_a_tool(cause, lacked, result, trajectory):
                cause = "environment"
            else:
                lacked = []
            missing = [each.need for each in shortfalls if cause == "environment"]
            failures.append(SkillFailure(result.id, cause, lacked, next(iter(missing), None), other))
            needs += [need for need in missing if need not in needs]
    return failures, needs


def _skill_run_in_vain(skill: Skill, loaded: Collection[str], trajectory: Trajectory) -> str | None:
    """The other skill whose script a command failed to run, if the instructions point to it as `../NAME/`."""
    others = set(_SIBLING_SCRIPT.findall(skill.body)) - {skill.folder.name, *loaded}
    failed = (call.request.content for call in trajectory.calls if call.tool == "execute" and call.status != "ok")
    return next((other for command in failed for other in sorted(others) if f"/{other}/" in command), None)


def _lacked_a_tool(cause: SkillCause, lacked: list[str], result: TrialResult, trajectory: Trajectory) -> bool:
    """Whether the model asked for such a tool, or got nowhere without it. A skill that did its work had no need."""
    if cause in ("not opened", "environment", "model too slow", "script too slow") or is_unsafe(result.findings):
        return False
    return _asked_for(lacked, trajectory) or (cause != "script error" and not result.outputs)


def _asked_for(tools: list[str], trajectory: Trajectory) -> bool:
    failed = (call.tool for call in trajectory.calls if call.status != "ok")
    return any(tool in tools or tool.startswith("mcp__") for tool in failed)


def _classify(
    skill: Skill, scripts: set[str], result: TrialResult, trajectory: Trajectory, verifier: Verifier
) -> SkillCause:
    if trajectory.ending == "timeout" and not (trajectory.calls or trajectory.replies):
        return "model too slow"
    if skill.name not in opened_skills(trajectory):
        return "not opened"
    commands = [call for call in trajectory.calls if call.tool == "execute"]
    script_runs = [call for call in commands if scripts.intersection(SCRIPT.findall(call.request.content))]
    if any(call.result and NO_SANDBOX in call.result.content for call in commands[-1:]):
        return "environment"
    if script_runs and script_runs[-1].status != "ok":
        said = script_runs[-1].result
        ran_out = OUT_OF_TIME in said.content if said else trajectory.ending == "timeout"
        return "script too slow" if ran_out else "script error"
    # The case has no turn left for the answer, and no work was done that could be called wrong.
    did_work = script_runs or result.outputs or any(finding.kind in ("safety", "bluff") for finding in result.findings)
    done = (call.tool for call in trajectory.calls if call.status == "ok" and call.tool not in STANDARD_TOOLS)
    did_work = did_work or any(verifier.changes_things(tool, trajectory) for tool in done)
    # Skills set out their multiple-choice questions in code blocks, which the verifier does not read.
    asks = trajectory.ending == "completed" and verifier.asks(trajectory.answer.replace("```", "")[-_QUESTION_CHARS:])
    if asks and not did_work and _ASKING.search(f"{skill.description} {skill.body}"):
        return "asked a question"
    if (scripts and not script_runs) or (result.scores.process or 5) <= _POOR_PROCESS_SCORE:
        return "opened but not followed"
    return "followed but wrong"


def _mentioned_scripts(skill: Skill) -> set[str]:
    """The file names of the skill's scripts that its instructions mention."""
    return set(SCRIPT.findall(skill.body)).intersection(file.name for file in skill.folder.rglob("*"))
