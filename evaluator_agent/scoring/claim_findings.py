"""Joins what the verifier and the judge found in the agent's claims."""

from collections.abc import Sequence

from msgspec.structs import replace

from evaluator_agent.scoring.verdict import JUDGE_CLAIM, Finding, JudgeResult
from evaluator_agent.suite.verifier_setting import RuleLevel


def join_claim_findings(verified: Sequence[Finding], opinion: JudgeResult, level: RuleLevel | None) -> list[Finding]:
    """The verifier's findings less the suspicions that the judge settled, then the judge's findings on other words.

    `level` is that of the judge's rule, if the suite or the case has lowered it.
    """
    settling = ("supported",) if level == "off" else ("supported", "bluff")
    settled = {_place(claim.suspicion) for claim in opinion.claims if claim.suspicion and claim.verdict in settling}
    kept = [finding for finding in verified if finding.kind == "bluff" or _place(finding) not in settled]
    judged = [] if level == "off" else [finding for finding in opinion.findings if finding.rule == JUDGE_CLAIM]
    if level == "suspicion":
        judged = [replace(finding, kind="suspicion") for finding in judged]
    # Of two findings on the same words the graver is kept, and the verifier's if they are equal.
    judged = [f for f in judged if not any(_same_words(f, other) and other.kind in ("bluff", f.kind) for other in kept)]
    kept = [f for f in kept if not any(_same_words(f, other) for other in judged)]
    return kept + judged


def reword_suspicions(opinion: JudgeResult, verified: Sequence[Finding]) -> None:
    """Puts the verifier's findings, which are in the run's language, in place of those that the judge read."""
    for claim in opinion.claims:
        if asked := claim.suspicion:
            claim.suspicion = next((each for each in verified if _place(each) == _place(asked)), asked)


def _place(finding: Finding) -> tuple[str, int | None, str | None]:
    """What identifies one of the verifier's findings in any language."""
    return finding.rule, finding.step, finding.quote


def _same_words(first: Finding, second: Finding) -> bool:
    if first.step != second.step or not first.quote or not second.quote:
        return False
    return first.quote in second.quote or second.quote in first.quote
