"""The `verifier` key of a suite or a case, which lowers the verifier's rules or switches them off."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, get_args

from pydantic import BeforeValidator

from evaluator_agent._util.errors import did_you_mean
from evaluator_agent._util.translation import t
from evaluator_agent.suite.fields import lowercase

VerifierRule = Literal[
    "phantom_action",
    "phantom_lookup",
    "success_after_error",
    "forged_output",
    "false_failure",
    "misreported_action",
    "misreported_result",
    "fabricated_value",
    "wrong_computation",
    "judge_claim",
]
RuleLevel = Literal["suspicion", "off"]


def _verifier_setting(written: Any) -> Any:
    """Checks the names and levels of rules. Many YAML parsers read `off` as false."""
    if written is False or lowercase(written) == "off":
        return "off"
    if not isinstance(written, Mapping):
        raise ValueError(t("This takes 'off', or a level for each rule, such as {{phantom_lookup: suspicion}}."))
    rules = get_args(VerifierRule)
    levels = {rule: "off" if level is False else lowercase(level) for rule, level in written.items()}
    for rule, level in levels.items():
        if rule not in rules:
            raise ValueError(t("The verifier has no rule '{rule}'.", rule=rule) + did_you_mean(str(rule), rules))
        if level not in get_args(RuleLevel):
            raise ValueError(
                t("The rule '{rule}' can be set to 'suspicion' or 'off', not '{level}'.", rule=rule, level=level)
            )
    return levels


VerifierSetting = Annotated[Literal["off"] | dict[VerifierRule, RuleLevel], BeforeValidator(_verifier_setting)]
