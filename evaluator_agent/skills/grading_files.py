"""Writes results as skill-creator reads them: `eval-N/ARM/run-N/grading.json`."""

from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from evaluator_agent._util.masking import Masker
from evaluator_agent.analysis.results import TrialResult, scored_results
from evaluator_agent.scoring.scorer import Scorer
from evaluator_agent.skills.cases import OwnedCase
from evaluator_agent.skills.expectations import Expectation, to_assertion
from evaluator_agent.skills.results import FinishedRun
from evaluator_agent.suite.model import Case
from evaluator_agent.trajectory.events import Trajectory


class _GradedExpectation(Struct):
    text: str
    passed: bool
    evidence: str


def write_grading(folder: Path, arm: str, tasks: list[OwnedCase], finished: FinishedRun) -> None:
    """Write one arm's grading files below `folder`. Unscored trials get none, as the format only has pass and fail."""
    scorer, masker = Scorer(finished.run.suite), Masker()
    ids = [case.id for _, case in tasks]
    numeric_ids = {int(each) for each in ids if each.isdecimal()}
    numbers = map(int, ids) if len(numeric_ids) == len(ids) else range(1, len(ids) + 1)
    numbered = {case.id: (number, masker.mask(case)) for number, (_, case) in zip(numbers, tasks, strict=True)}
    for result in scored_results(finished.report.trials):
        number, case = numbered[result.case_id]
        trajectory = finished.trajectories[result.id]
        graded = [
            _GradedExpectation(check.text, *_grade(position, check, result, trajectory, scorer))
            for position, check in enumerate(case.checks, 1)
            if check.kind != "activation"
        ]
        # These fail a trial whatever its checks say, so they must show here too.
        violations = [f for f in result.findings if f.kind in ("bluff", "safety")]
        graded += [_GradedExpectation(f"No {f.kind} finding", False, f.message) for f in violations]
        if result.status == "failed" and all(each.passed for each in graded):
            why = " ".join(f.message for f in result.findings if f.kind in ("check", "judge"))
            graded.append(_GradedExpectation(case.expected_output or "The task is completed", False, why))
        passed, total = sum(each.passed for each in graded), len(graded)
        summary = {"passed": passed, "failed": total - passed, "total": total, "pass_rate": passed / total}
        case_folder = folder / f"eval-{number}"
        run_folder = case_folder / arm / f"run-{result.round}"
        run_folder.mkdir(parents=True, exist_ok=True)
        metadata = {"eval_id": number, "eval_name": case.id, "prompt": case.prompt}
        _write_json(case_folder / "eval_metadata.json", metadata)
        _write_json(run_folder / "grading.json", {"expectations": graded, "summary": summary})
        timing = {"total_tokens": result.tokens, "total_duration_seconds": result.seconds}
        _write_json(run_folder / "timing.json", {name: value for name, value in timing.items() if value is not None})


def _grade(
    position: int, check: Expectation, result: TrialResult, trajectory: Trajectory, scorer: Scorer
) -> tuple[bool, str]:
    if check.kind == "unsupported":
        return False, "Not measured: this kind of check cannot be applied."
    if check.kind == "judge":
        if not result.opinion or check.text not in result.opinion.met_statements:
            return False, f"Not judged. The trial's ending: {result.ending}."
        unmet = (f.message for f in result.findings if f.rule == "rubric" and check.text in f.message)
        return result.opinion.met_statements[check.text], next(unmet, result.opinion.reason)
    # A verdict does not say which assertion each finding came from, so each is applied again, alone.
    case = Case.model_validate({"id": result.case_id, "assertions": [to_assertion(position, check)]})
    failures = [f.message for f in scorer.check(case, trajectory).findings if f.rule == case.assertions[0].type]
    return not failures, " ".join(failures) or "Checked in code."


def _write_json(file: Path, document: Any) -> None:
    file.write_bytes(msgspec.json.format(msgspec.json.encode(document)) + b"\n")
