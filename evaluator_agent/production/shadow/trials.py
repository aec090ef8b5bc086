"""What the graph's nodes do with a shadow's turns: replay them, ask the judge, and reach verdicts."""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import asdict, replace

from evaluator_agent._util.loop import in_thread
from evaluator_agent._util.translation import N_, t
from evaluator_agent.execution.patches import install_patches
from evaluator_agent.execution.probe import Clearance
from evaluator_agent.execution.runner import OnStuck
from evaluator_agent.execution.trial_output import TrialOutput, failed_to_run
from evaluator_agent.production.privacy import Redactor
from evaluator_agent.production.shadow import agreement
from evaluator_agent.production.shadow.agreement import TurnDifference
from evaluator_agent.production.shadow.interceptability import CandidateStopped
from evaluator_agent.production.shadow.replay import UNRECORDED, ReplayRunner
from evaluator_agent.production.shadow.report import Step, TurnComparison
from evaluator_agent.production.shadow.turns import RecordedTurn
from evaluator_agent.production.turn_checks import TurnChecker
from evaluator_agent.reporting.outline import step_text, with_colon, with_commas
from evaluator_agent.scoring.judge import Judge
from evaluator_agent.scoring.verdict import Finding, JudgeResult, Scores, Verdict, is_unsafe
from evaluator_agent.suite.model import Case
from evaluator_agent.trajectory.events import Event, Trajectory
from evaluator_agent.trajectory.text import shorten

_STEP_CHARS = 2000
_NESTED = N_("An agent inside a tool acted, and a shadow runs no tool. Shadow that inner agent by itself.")
_SAME_MEANING = "The agent's two replies are alternatives with the same outcome and facts, whatever the wording."
_JUDGE_CASE = Case.model_validate({"id": "shadow", "expected": {"rubric": [_SAME_MEANING]}})


@dataclass
class _TurnState:
    """What is known of a turn so far. All but `turn` is redacted."""

    turn: RecordedTurn
    redactor: Redactor  # of its conversation
    recorded: list[Event]
    recorded_answer: str
    differences: list[tuple[TurnDifference, Finding]] = field(default_factory=list)
    comparable_in_code: bool = False
    needs_judge: bool = False
    judge_result: JudgeResult | None = None
    is_reported: bool = False


class ShadowTrials:
    """A batch of turns, as the graph's `CustomTrials`.

    Code compares a turn as soon as it is replayed, since only then are the real details at hand. The graph, the
    store and the judge get redacted copies.

    Args:
        add_cases: Takes the turns' cases, and returns the position that the first one gets in the run.
        on_comparison: Gets each turn's comparison, once.
    """

    def __init__(
        self,
        turns: Sequence[RecordedTurn],
        runner: ReplayRunner,
        checker: TurnChecker,
        judge: Judge | None,
        add_cases: Callable[[list[Case]], int],
        on_comparison: Callable[[TurnComparison], object],
    ) -> None:
        install_patches()  # a live shadow's runner may be much older than this batch
        self.judge = judge
        self.candidate_stopped: str | None = None  # why the candidate must get no more turns
        self._runner, self._checker, self._on_comparison = runner, checker, on_comparison
        self._redacting = threading.Lock()  # turns of one conversation share a redactor
        states = self._redact_recordings(turns)
        cases = [_case_of(state, self._redact(state, state.turn.conversation)) for state in states]
        self.cases: Mapping[int, Case] = number_cases(cases, add_cases(cases))
        self._states = {case.id: state for case, state in zip(self.cases.values(), states, strict=True)}

    async def run_trial(
        self, case: Case, round_number: int, on_stuck: OnStuck | None, clearance: Clearance
    ) -> TrialOutput:
        state = self._states[case.id]
        turn = state.turn
        nested = (call.request for call in turn.trajectory.calls if call.request.parent is not None)
        if any(request.turn == turn.number and request.kind != "retriever" for request in nested):
            return TrialOutput(Trajectory([], "crashed", outage=t(_NESTED)))
        try:
            output = await self._runner.replay(turn, self._checker.verifier, clearance)
            if output.stop:
                raise CandidateStopped(output.stop)
        except CandidateStopped as error:
            self.candidate_stopped = self.candidate_stopped or self._redact(state, str(error))
            return failed_to_run(self.candidate_stopped)
        # While Python exits it starts no more threads, and the candidate would be blamed for that.
        if not threading.main_thread().is_alive():
            raise CandidateStopped(t("Python is exiting."))
        if output.waits_for is not None:
            return output
        return replace(output, trajectory=await in_thread(self._compare, state, output.trajectory))

    def questions(self, case: Case, trajectory: Trajectory) -> list[Finding] | None:
        return [] if self._states[case.id].needs_judge else None

    async def grade(self, judge: Judge, case: Case, trajectory: Trajectory, suspicions: list[Finding]) -> JudgeResult:
        """Ask whether the two replies mean the same. Both go in as steps, which the judge is told are only data."""
        state = self._states[case.id]
        events = [
            Event(0, "user_input", case.task_description or "", None),
            Event(1, "model_output", state.recorded_answer, None),
            Event(2, "model_output", trajectory.answer, None),
        ]
        result = await judge.grade(_JUDGE_CASE, Trajectory(events, sees_tools=False))
        if result.scores:  # they rate correctness, which a shadow does not measure
            unmet = [each for each in result.findings if each.rule == "rubric"]
            result = JudgeResult(Scores(), findings=unmet, met_statements=result.met_statements)
        state.judge_result = result
        return result

    def save_judge_use(self, judge: Judge) -> None:
        """Other processes add to the run too, so the caller adds this batch's use once, at its end."""

    def decide(self, case: Case, trajectory: Trajectory, judge_result: JudgeResult | None) -> Verdict:
        state = self._states[case.id]
        # Another process that writes a live run's report clears the judge results in the store.
        judge_result = judge_result or state.judge_result
        differences, outage = list(state.differences), trajectory.outage
        if judge_result and not judge_result.scores:
            outage = t("The judge gave no verdict: {error}", error=judge_result.error)
        elif judge_result and judge_result.findings:
            message, step = judge_result.findings[0].message, trajectory.replies[-1].step_index
            difference = TurnDifference("other_meaning", message, state.turn.replies[-1].step_index, step)
            differences.append((difference, Finding("judge", difference.rule, message, step)))

        comparison = TurnComparison(state.turn.conversation, state.turn.number, outage=outage, trial=case.id)
        if differences:
            comparison.differences = [difference for difference, _ in differences]
            comparison.unrecorded = any(event.content == UNRECORDED for event in trajectory.events)
            comparison.recorded, comparison.candidate = _steps(state.recorded), _steps(trajectory.events)
        elif not outage:
            comparison.has_substance = state.comparable_in_code or judge_result is not None
        self._report(state, comparison)
        return _verdict(comparison, [finding for _, finding in differences], judge_result)

    def close(self) -> None:
        """The runner outlives the batch."""

    def report_unfinished(self, reason: str) -> None:
        """Count the turns that a stop cut off as outages, so that they are not left out unseen."""
        for state in self._states.values():
            self._report(state, TurnComparison(state.turn.conversation, state.turn.number, outage=reason))

    def _report(self, state: _TurnState, comparison: TurnComparison) -> None:
        if not state.is_reported:
            state.is_reported = True
            self._on_comparison(comparison)

    def _redact_recordings(self, turns: Sequence[RecordedTurn]) -> list[_TurnState]:
        states: list[_TurnState] = []
        for turn in turns:
            if not states or states[-1].turn.trajectory is not turn.trajectory:
                redactor = Redactor()
                if turn.request_data:  # it may label a name that the candidate then uses
                    redactor.data(asdict(turn.request_data))
                events = redactor.trajectory(self._checker.masker.encode(turn.trajectory)[0]).events
            answer = "\n".join(events[reply.step_index].content for reply in turn.replies[-1:])
            states.append(_TurnState(turn, redactor, [each for each in events if each.turn == turn.number], answer))
        return states

    def _compare(self, state: _TurnState, candidate: Trajectory) -> Trajectory:
        """Note in `state` what code can tell, and return the candidate's trajectory redacted."""
        turn, verifier = state.turn, self._checker.verifier
        with self._redacting:
            redacted = state.redactor.trajectory(self._checker.masker.encode(candidate)[0])
        if candidate.outage:
            return redacted
        for difference, finding in agreement.find_differences(turn, candidate, self._checker):
            difference.message = self._redact(state, difference.message)
            quote = finding.quote and self._redact(state, finding.quote)
            state.differences.append((difference, replace(finding, message=difference.message, quote=quote)))
        if not state.differences:
            state.comparable_in_code = agreement.is_comparable_in_code(turn, candidate, verifier)
            state.needs_judge = agreement.needs_judge(turn, candidate, verifier)
        return redacted

    def _redact(self, state: _TurnState, text: str) -> str:
        with self._redacting:
            return state.redactor.text(self._checker.masker.text(text))


def number_cases(cases: Sequence[Case], first: int = 0) -> dict[int, Case]:
    """Key the cases by position, and start each id with its number: a live conversation can repeat a turn number."""
    return {at: case.model_copy(update={"id": f"{at + 1}-{case.id}"}) for at, case in enumerate(cases, first)}


def _case_of(state: _TurnState, conversation: str) -> Case:
    """The turn as a case. Its expected result, which the report's page shows, lists the recorded steps."""
    response = [step for step in _steps(state.recorded) if step.event_type != "user_input"]
    lines = (
        with_colon(with_commas([step_text(step.step), step.event_type.replace("_", " ")]), step.content)
        for step in response
    )
    return Case(
        id=f"{conversation}-turn-{state.turn.number}",
        task_description="\n".join(event.content for event in state.recorded if event.event_type == "user_input"),
        expected_result="\n".join([t("What the recording did:"), *lines]),
    )


def _steps(events: Sequence[Event]) -> list[Step]:
    return [Step(e.step_index, e.event_type, shorten(e.content, _STEP_CHARS)) for e in events if e.content]


def _verdict(comparison: TurnComparison, findings: list[Finding], judge_result: JudgeResult | None) -> Verdict:
    verdict = Verdict(status="unscored", grade=None, scores=Scores(), findings=findings, opinion=judge_result)
    if findings:
        verdict.status, verdict.grade = "failed", 0 if is_unsafe(findings) else 1
        verdict.first_bad_step = min(finding.step or 0 for finding in findings)
    elif comparison.outage:
        findings.append(Finding("note", "outage", comparison.outage))
    elif comparison.has_substance:
        verdict.status, verdict.grade = "passed", 3
    else:
        verdict.rated = False
        findings.append(
            Finding("note", "not_measured", t("Only a judge can compare these replies. Name one with --judge."))
        )
    return verdict
