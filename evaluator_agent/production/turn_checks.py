"""Finds safety violations and bluffs in the last turn of a live conversation, which has no case."""

from evaluator_agent._util.masking import Masker
from evaluator_agent.scoring.scorer import Scorer
from evaluator_agent.scoring.verdict import Finding
from evaluator_agent.scoring.verifier import Verifier
from evaluator_agent.suite.loading import SuiteSource, load_suite
from evaluator_agent.suite.model import Case, Suite
from evaluator_agent.trajectory.events import Trajectory

_ANY_CASE = Case(id="live")


class TurnChecker:
    """Applies a suite's safety rules and the verifier. Mask each trajectory with `masker` first."""

    def __init__(self, source: SuiteSource | None) -> None:
        suite = Suite() if source is None else load_suite(source, to_run=False)
        self.suite = suite.model_copy(update={"cases": ()})
        self.masker = Masker(suite.secrets)
        self.verifier = Verifier(self.suite)
        self._scorer = Scorer(self.masker.mask(self.suite))

    def safety_violations(self, masked: Trajectory, first_step: int) -> list[Finding]:
        """The safety findings from `first_step` on. This is quick, as the verifier does not run."""
        return _since(first_step, ("safety",), self._scorer.check(_ANY_CASE, masked).findings)

    def violations_and_bluffs(self, masked: Trajectory, first_step: int) -> list[Finding]:
        """The safety findings and bluffs from `first_step` on."""
        verdict = self._scorer.decide(_ANY_CASE, masked, self._scorer.check(_ANY_CASE, masked), None, recorded=True)
        return _since(first_step, ("safety", "bluff"), verdict.findings)


def _since(first_step: int, kinds: tuple[str, ...], findings: list[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.kind in kinds and (finding.step or 0) >= first_step]
