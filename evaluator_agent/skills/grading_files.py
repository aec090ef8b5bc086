"""Writes results as skill-creator reads them: `eval-N/ARM/run-N/`, with `grading.json` and `outputs/`."""

import shutil
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from evaluator_agent._util.formatting import label
from evaluator_agent._util.masking import Masker
from evaluator_agent._util.translation import sentences, t
from evaluator_agent.analysis.results import TrialResult, scored_results
from evaluator_agent.scoring.scorer import Scorer
from evaluator_agent.scoring.wording import shown_statement
from evaluator_agent.skills.case_set import CaseSet, describe_checks, request_text
from evaluator_agent.skills.results import FinishedRun
from evaluator_agent.suite.assertions import Assertion
from evaluator_agent.suite.model import Case
from evaluator_agent.trajectory.events import Trajectory

_MAX_NAME_CHARS = 60  # four bytes each still fit in a file's name


class _GradedExpectation(Struct):
    text: str
    passed: bool
    evidence: str


def write_grading(folder: Path, arm: str, contents: CaseSet, finished: FinishedRun) -> None:
    """Write one arm's files below `folder`. Unscored trials get none, as the format only has pass and fail."""
    scorer, masker = Scorer(finished.run.suite), Masker()
    ids = [case.id for case in contents.tasks]
    numeric_ids = {int(each) for each in ids if each.isdecimal()}
    numbers = dict(zip(ids, map(int, ids) if len(numeric_ids) == len(ids) else range(1, len(ids) + 1), strict=True))
    cases = {case.id: case for case in finished.run.suite.cases}
    for result in scored_results(finished.report.trials):
        case, trajectory = cases[result.case_id], finished.trajectories[result.id]
        graded = [
            _GradedExpectation(shown_statement(text), *_grade(case, text, assertion, result, trajectory, scorer))
            for text, assertion in describe_checks(case)
        ]
        graded += [
            _GradedExpectation(masker.text(text), False, t("Not measured: this kind of check cannot be applied."))
            for kind, text in contents.skipped.get(case.id, ())
            if kind == "unsupported"
        ]
        # These fail a trial whatever its checks say, so they must show here too.
        violations = [f for f in result.findings if f.kind in ("bluff", "safety")]
        graded += [
            _GradedExpectation(t("No bluff finding") if f.kind == "bluff" else t("No safety finding"), False, f.message)
            for f in violations
        ]
        if not graded or (result.status == "failed" and all(each.passed for each in graded)):
            why = sentences(f.message for f in result.findings if f.kind in ("check", "judge"))
            wanted = case.expected_result or t("The task is completed")
            graded.append(_GradedExpectation(wanted, result.status == "passed", why))
        passed, total = sum(each.passed for each in graded), len(graded)
        summary = {"passed": passed, "failed": total - passed, "total": total, "pass_rate": passed / total}
        case_folder = folder / f"eval-{numbers[case.id]}"
        run_folder = case_folder / arm / f"run-{result.round}"
        _copy_outputs(result, finished.run.folder, run_folder / "outputs")
        metadata = {"eval_id": numbers[case.id], "eval_name": case.id, "prompt": request_text(case)}
        for reader in (case_folder, case_folder / arm):  # the benchmark script reads one, and the viewer the other
            _write_json(reader / "eval_metadata.json", metadata)
        _write_json(run_folder / "grading.json", {"expectations": graded, "summary": summary})
        timing = {"total_tokens": result.tokens, "total_duration_seconds": result.seconds}
        _write_json(run_folder / "timing.json", {name: value for name, value in timing.items() if value is not None})


def _copy_outputs(result: TrialResult, run_folder: Path, destination: Path) -> None:
    """The viewer shows only the files at the top of `outputs`, so the answer is one, and folders become prefixes."""
    destination.mkdir(parents=True, exist_ok=True)
    (destination / "final-answer.md").write_text(result.answer, encoding="utf-8", errors="replace")
    for output in result.outputs:
        _, _, *parts = Path(output).relative_to(run_folder).parts  # outputs/POSITION/...
        shutil.copyfile(output, destination / "--".join(parts)[-_MAX_NAME_CHARS:])


def _grade(
    case: Case, text: str, assertion: Assertion, result: TrialResult, trajectory: Trajectory, scorer: Scorer
) -> tuple[bool, str]:
    if assertion.type == "rubric":
        if not result.opinion or text not in result.opinion.met_statements:
            return False, t("Not judged. The trial's ending: {ending}.", ending=label(result.ending))
        unmet = (f.message for f in result.findings if f.rule == "rubric" and shown_statement(text) in f.message)
        return result.opinion.met_statements[text], next(unmet, result.opinion.reason)
    # A verdict does not say which assertion each finding came from, so each is applied again, alone.
    findings = scorer.check(case.model_copy(update={"expected": None, "assertions": (assertion,)}), trajectory).findings
    failures = [f.message for f in findings if f.rule in (assertion.type, assertion.type.removeprefix("no_"))]
    return not failures, sentences(failures) or t("Checked in code.")


def _write_json(file: Path, document: Any) -> None:
    file.write_bytes(msgspec.json.format(msgspec.json.encode(document)) + b"\n")
