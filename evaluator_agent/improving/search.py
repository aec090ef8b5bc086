"""`improve`: measures the original, retests each proposed edit, and checks the kept ones on the holdout."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Unpack

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.files import scratch_folder
from evaluator_agent._util.formatting import listed
from evaluator_agent._util.language import use_language
from evaluator_agent._util.masking import Masker
from evaluator_agent._util.translation import N_, plural, sentences, t
from evaluator_agent.analysis.gate import safety_breaches
from evaluator_agent.improving import edits, evidence
from evaluator_agent.improving.candidates import CandidateRunner, Revision
from evaluator_agent.improving.edits import FileTexts, OriginalFile, ProposalRejected
from evaluator_agent.improving.plan import ImprovementPlan, ImproveOptions, plan_improvement
from evaluator_agent.improving.proposer import Proposer, describe_attempt
from evaluator_agent.improving.result import (
    Attempt,
    HoldoutResult,
    Improvement,
    ImprovementEnding,
    improvement_folder,
    save_improvement,
)
from evaluator_agent.improving.skill_runner import SkillCandidateRunner
from evaluator_agent.improving.suite_runner import SuiteCandidateRunner
from evaluator_agent.models.build import chat_model, model_and_judge
from evaluator_agent.models.params import Model, Params
from evaluator_agent.store import Store
from evaluator_agent.suite.model import Suite
from evaluator_agent.suite.model_specs import ModelSpec
from evaluator_agent.suite.options import DEFAULT_STORE


def improve(
    target: str | Path,
    model: Model,
    *,
    judge: Model | None = None,
    params: Params | None = None,
    on_stage: Callable[[str], object] | None = None,
    language: str | None = None,
    **options: Unpack[ImproveOptions],
) -> Improvement:
    """Look for edits that help a suite's agent or a skill. Blocks, and only reads the user's files.

    Args:
        target: A suite file that lists `tunable` files, or a skill's folder.
        model: Proposes the edits. A skill is also tried on it.
        judge: Replaces the suite's judge, and must then be a name. For a skill, it defaults to `model`.
        params: Settings for `model`, and for a judge that is named at the same provider.
        on_stage: Called with a line of text at each step.
        language: As for `evaluate`. The runs that it stores are in English, as the proposer reads their findings.
        options: See `ImproveOptions`.
    """
    with use_language(language):
        plan = plan_improvement(target, **options)
        model, judge = model_and_judge(model, judge, params)
        proposer_model = chat_model(model, retries=0)
        identifier = secrets.token_hex(4)
        # Its runs have a store of their own, so that they are in no trend and are never `latest`.
        store = Store(improvement_folder(Store(options.get("store", DEFAULT_STORE)).folder, identifier))
        originals = {
            name: OriginalFile(str(path), edits.text_digest(plan.texts[name])) for name, path in plan.files.items()
        }
        result = Improvement(id=identifier, name=plan.name, folder=str(store.folder), files=originals)
        with scratch_folder() as scratch:
            if isinstance(plan.subject, Suite):
                if judge is not None and not isinstance(judge, str | ModelSpec):
                    raise EvaluatorError(t("A suite is retested in another process, so give the judge by its name."))
                runner: CandidateRunner = SuiteCandidateRunner(plan, plan.subject, judge, store, scratch, options)
                masker = Masker(plan.subject.secrets)
            else:
                result.notes += plan.subject.notes
                if judge is None and plan.subject.needs_judge:
                    judge = model
                    result.notes.append(t("The judge defaults to the model, so it judged the effect of its own edits."))
                runner, masker = SkillCandidateRunner(plan.subject, model, judge, store, scratch, options), Masker()
            on_stage = on_stage or (lambda text: None)
            _Search(plan, runner, Proposer(proposer_model, masker), masker, result, options, on_stage).run()
        return result


@dataclass
class _Search:
    plan: ImprovementPlan
    runner: CandidateRunner
    proposer: Proposer
    masker: Masker
    result: Improvement
    options: ImproveOptions
    on_stage: Callable[[str], object]
    run_tokens: int = 0
    tried: list[FileTexts] = field(default_factory=list)
    outcomes: list[str] = field(default_factory=list)  # what the proposer is told of each attempt

    def run(self) -> None:
        result = self.result
        self.on_stage(self.plan.describe())
        original = best = self._measure(self.plan.texts, self.options.get("max_tokens"))
        result.first_runs = original.run_ids
        if original.unmeasured_reasons:
            message = t("The first run, with no edit, was not measured.")
            raise EvaluatorError(sentences([message, *original.unmeasured_reasons]))
        if not evidence.failing_cases(original):
            return self._end("nothing_failed", t("No case fails, so there is nothing to improve. Add harder cases."))
        self._check_improvable(original)
        result.seen_cases, result.unseen_cases = evidence.split_cases(original, self.options.get("seed", 0))
        while len(result.attempts) < self.plan.attempts:
            try:
                self._check_can_continue(best)
                best = self._attempt(best)
            except EvaluatorError as error:
                if not result.attempts:
                    raise
                stopped = plural(
                    len(result.attempts), "It stopped after {count} proposal.", "It stopped after {count} proposals."
                )
                result.notes.append(sentences([stopped, str(error)]))
                break
            result.diff = self.masker.text(edits.diff_texts(original.texts, best.texts))
            self._save()
        return self._conclude(original, best)

    def _check_improvable(self, original: Revision) -> None:
        if original.unread:
            names = listed(original.unread)
            unread = t("The agent never opened its copy of {names}, so no edit there can have an effect.", names=names)
            if len(original.unread) == len(original.texts):
                advice = t(
                    "It must read or import a tunable file in its own process, by a path relative to its code or to "
                    "the working folder."
                )
                raise EvaluatorError(sentences([unread, advice]))
            self.result.notes.append(unread)
        if len(failing := evidence.failing_cases(original)) < 2:
            raise EvaluatorError(
                t(
                    "Only one case fails ({case}). The proposer needs one failure to read, and another that it never "
                    "sees to test its edit on. Add more cases like that one.",
                    case=listed([*failing]),
                )
            )

    def _check_can_continue(self, best: Revision) -> None:
        failing = evidence.failing_cases(best)
        if failing.isdisjoint(self.result.seen_cases):
            raise EvaluatorError(t("No failure is left that the proposer may see."))
        if failing.isdisjoint(self.result.unseen_cases):
            raise EvaluatorError(t("No failure is left among the unseen cases, so no further gain could be shown."))
        if (left := self._tokens_left(best)) is not None and left <= best.tokens:
            raise EvaluatorError(
                t(
                    "The budget leaves no room for a retest: {spent} tokens are spent, and one takes about {tokens}. "
                    "Raise --max-tokens.",
                    spent=f"{self._spent:,}",
                    tokens=f"{best.tokens:,}",
                )
            )

    def _attempt(self, best: Revision) -> Revision:
        """Retest a new proposal, and return the better of it and `best`. Raises EvaluatorError if none comes."""
        result, attempt, candidate, refusal = self.result, Attempt(), best, None
        self.on_stage(
            t("Proposal {number} of at most {most}", number=len(result.attempts) + 1, most=self.plan.attempts)
        )
        try:
            proposal = self.proposer.propose(best, set(result.seen_cases), self.outcomes)
            attempt.why, attempt.edits = proposal.why, proposal.edits
            candidate = self._retest(best, attempt)
        except ProposalRejected as error:
            refusal, attempt.reasons = error, [self.masker.text(str(error))]
        result.attempts.append(attempt)
        self.outcomes.append(describe_attempt(attempt, refusal))
        self.on_stage(sentences([t("Kept.") if attempt.kept else t("Discarded."), *attempt.reasons]))
        return candidate if attempt.kept else best

    def _retest(self, best: Revision, attempt: Attempt) -> Revision:
        seen, unseen = self.result.seen_cases, self.result.unseen_cases
        texts = edits.apply_edits(best.texts, attempt.edits)
        if all(texts[name].split() == text.split() for name, text in best.texts.items()):
            raise ProposalRejected(N_("It changes nothing."))
        if unread := [name for name in best.unread if texts[name] != best.texts[name]]:
            raise ProposalRejected(
                N_("The agent never opens {names}, so the edit can have no effect."), names=lambda: listed(unread)
            )
        if texts in self.tried:
            raise ProposalRejected(N_("It was tried already."))
        try:
            left = self._tokens_left(best)
            candidate = self._measure(texts, None if left is None else max(left, 1))
            attempt.runs, attempt.unseen = candidate.run_ids, evidence.gain_on(unseen, best, candidate)
            objections = evidence.objections(best, candidate, seen, unseen)
        except ProposalRejected:
            raise
        except EvaluatorError as error:
            raise ProposalRejected(N_("It could not be retested."), str(error)) from error
        attempt.kept = not objections
        attempt.reasons = objections or [t("The gate agrees on the unseen cases, and their gain is beyond noise.")]
        return candidate

    def _conclude(self, original: Revision, best: Revision) -> None:
        result = self.result
        gain = result.unseen = evidence.gain_on(result.unseen_cases, original, best) if best is not original else None
        if gain is None:
            return self._end(
                "nothing_kept",
                plural(
                    len(result.attempts),
                    "No edit was kept, of {count} proposal.",
                    "No edit was kept, of {count} proposals.",
                ),
            )
        if not gain.interval or gain.interval[0] <= 0:
            result.notes.append(
                t(
                    "The gain holds for these cases, but they are too few to show that it holds for others like them: "
                    "its interval includes 0."
                )
            )
        if broken := evidence.failing_cases(best) - evidence.failing_cases(original):
            result.notes.append(
                t(
                    "These cases passed every round before the edits, and no longer do: {cases}.",
                    cases=listed(sorted(broken)),
                )
            )
        if not self.plan.holdout_cases:
            result.notes.append(t("There are no holdout cases, so the result was tested only on cases that chose it."))
        elif not (holdout := self._run_holdout(original, best)).passed:
            return self._end("vetoed", t("The holdout vetoes the edits."), *holdout.reasons)
        return self._end(
            "improved", t("On the unseen cases, the pass rate rose {change}.", change=evidence.describe_gain(gain))
        )

    def _run_holdout(self, original: Revision, best: Revision) -> HoldoutResult:
        self.on_stage(t("Running the holdout"))
        holdout = self.result.holdout = HoldoutResult(passed=False, reasons=[], runs=[])
        try:
            final = self._measure(best.texts, holdout=True)
            holdout.runs = final.run_ids
            vetoes = [breach.message for breach in safety_breaches(final.trials)] or final.unmeasured_reasons
            verdict = t("Every holdout case passes.")
            # Only the original can tell whether the edits are to blame for a failure.
            if not vetoes and (failing := evidence.failing_cases(final)):
                unedited = self._measure(original.texts, holdout=True)
                holdout.runs += unedited.run_ids
                vetoes = evidence.gate_objections(unedited, final, {trial.case_id for trial in final.trials})
                verdict = t(
                    "The holdout is no worse than without the edits. It still fails: {cases}.",
                    cases=listed(sorted(failing)),
                )
        except EvaluatorError as error:
            holdout.reasons = [sentences([t("The holdout was not measured."), str(error)])]
        else:
            holdout.passed, holdout.reasons = not vetoes, vetoes or [verdict]
        return holdout

    def _measure(self, texts: FileTexts, max_tokens: int | None = None, *, holdout: bool = False) -> Revision:
        self.tried.append(texts)
        version = self.runner.measure(texts, max_tokens=max_tokens, holdout=holdout)
        self.run_tokens += version.tokens
        if max_tokens and version.tokens >= max_tokens and version.unmeasured_reasons:
            raise EvaluatorError(
                t("The budget ran out during a run, at {spent} tokens. Raise --max-tokens.", spent=f"{self._spent:,}")
            )
        return version

    @property
    def _spent(self) -> int:
        return self.run_tokens + self.proposer.tokens

    def _tokens_left(self, best: Revision) -> int | None:
        """The budget that is left after reserving tokens for the holdout, or None if there is no budget."""
        if not (budget := self.options.get("max_tokens")):
            return None
        return budget - self._spent - 2 * best.tokens * self.plan.holdout_cases // self.plan.cases

    def _end(self, ending: ImprovementEnding, *reasons: str) -> None:
        result = self.result
        result.ending, result.reasons = ending, list(reasons)
        result.outcome = "passed" if ending in ("improved", "nothing_failed") else "failed"
        self._save()

    def _save(self) -> None:
        self.result.tokens = self._spent
        save_improvement(self.result)
