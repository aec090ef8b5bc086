"""Keeps masking from changing a result: a pattern or a ban may match a credential and miss its placeholder."""

from msgspec.structs import replace

from evaluator_agent._util.translation import N_, sentences, t
from evaluator_agent.scoring.case_checks import CheckResults
from evaluator_agent.scoring.context import CheckFailure
from evaluator_agent.scoring.verdict import Finding

_WITHHELD = N_("It turns on a credential, which is masked here.")


def with_true_outcome(masked: CheckResults, real: CheckResults) -> CheckResults:
    """The outcome of `real` in the words of `masked`, since a message may quote part of a credential.

    Args:
        masked: The results on the case and the trajectory as they are stored.
        real: The results of the same checks, with credentials put back.
    """
    findings: list[Finding] = []
    for found in real.findings:
        place = found.kind, found.rule, found.step
        same = next((each for each in masked.findings if (each.kind, each.rule, each.step) == place), None)
        if same:
            masked.findings.remove(same)
        findings.append(
            same
            or replace(
                found, message=sentences([t("{rule} does not hold.", rule=found.rule), t(_WITHHELD)]), quote=None
            )
        )
    masked.findings, masked.measured = findings, real.measured
    masked.failures = [_reworded(failure, masked.failures) for failure in real.failures]
    for shown, true in zip(masked.milestones, real.milestones, strict=True):
        shown.failure = true.failure and _reworded(true.failure, [shown.failure] if shown.failure else [])
        shown.not_measured = true.not_measured and (shown.not_measured or t(_WITHHELD))
    return masked


def _reworded(failure: CheckFailure, shown: list[CheckFailure]) -> CheckFailure:
    same = (each for each in shown if (each.step, each.cause) == (failure.step, failure.cause))
    return next(same, replace(failure, message=t(_WITHHELD)))
