"""An author's cases as the cases of an ordinary suite."""

import re
from typing import Any

from evaluator_agent.skills.cases import SkillCase
from evaluator_agent.skills.expectations import Expectation
from evaluator_agent.skills.workspace import PASSED, check_key

_LEADING_FLAGS = re.compile(r"(?:\(\?[a-z]+\))*")


def task_case(case: SkillCase) -> dict[str, Any]:
    assertions = [assertion(number, check) for number, check in enumerate(case.checks, 1) if check.scored]
    return _asking(case) | {"expected_result": case.expected_output, "assertions": assertions}


def trigger_case(case: SkillCase) -> dict[str, Any]:
    return _asking(case) | {"expected": {"end_state": {"triggered": case.should_trigger}}}


def assertion(number: int, check: Expectation) -> dict[str, Any]:
    if check.kind == "judge":
        return {"type": "rubric", "value": check.text}
    if check.needs_work_folder:
        return {"type": "end_state", "value": {check_key(number, check): PASSED}}
    if check.kind == "contains":
        return {"type": "final_not_contains" if check.negated else "final_contains", "value": check.pattern}
    return {"type": "final_matches", "value": _absence_of(check.pattern) if check.negated else check.pattern}


def _asking(case: SkillCase) -> dict[str, Any]:
    return {"id": case.id, "task_description": case.prompt, "source": "generated" if case.generated else None}


def _absence_of(pattern: str) -> str:
    flags = "".join(_LEADING_FLAGS.findall(pattern)[:1])
    return rf"{flags}\A(?![\s\S]*?(?:{pattern.removeprefix(flags)}))"
