"""Collects each case of a suite as a pytest test, which passes when every round does."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.formatting import printable
from evaluator_agent.suite.options import DEFAULT_STORE, Options

if TYPE_CHECKING:
    from evaluator_agent.analysis.report import Report
    from evaluator_agent.analysis.results import TrialResult


class SuiteCollector:
    """Collects the suites that were named, and no other file."""

    def __init__(self, config: pytest.Config) -> None:
        named = [config.invocation_params.dir / path for path in config.getoption("evaluator_suite")]
        configured = config.getini("evaluator_suites")
        self.paths = {path.resolve() for path in (*named, *configured)}
        if missing := [path for path in self.paths if not path.is_file()]:
            raise pytest.UsageError(f"The suite {missing[0]} does not exist.")
        if config.args_source is pytest.Config.ArgsSource.ARGS:
            config.args += map(str, named)
        elif named:
            config.args = [*map(str, named)]
        else:
            config.args += map(str, configured)

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> "SuiteFile | None":
        return SuiteFile.from_parent(parent, path=file_path) if file_path.resolve() in self.paths else None


class SuiteFile(pytest.File):
    def collect(self) -> Iterator["CaseTest"]:
        from evaluator_agent.suite.loading import load_suite
        from evaluator_agent.suite.selection import select

        self.reports: dict[str, Report | EvaluatorError] = {}
        try:
            suite = load_suite(self.path)
            selected = select(suite, {"release": self.config.getoption("evaluator_release")})
        except EvaluatorError as error:
            raise self.CollectError(printable(str(error))) from None
        self.reference = next(iter(suite.candidates), None)
        for case in (suite.cases[index] for index in selected):
            test = CaseTest.from_parent(self, name=case.id)
            test.extra_keyword_matches.update(filter(None, (*case.ability_tags, case.scenario, case.set)))
            yield test

    def report_for(self, case_id: str) -> "Report | EvaluatorError":
        """Run all selected cases together, so that they overlap. An xdist worker runs just this one."""
        if case_id not in self.reports:
            selected = [test.name for test in self.session.items if test.parent is self]
            case_ids = [case_id] if hasattr(self.config, "workerinput") else selected
            self.reports |= dict.fromkeys(case_ids, self._evaluate(case_ids))
        return self.reports[case_id]

    def ran_selfchecks_apart(self, report: "Report") -> bool:
        """Whether this is an xdist worker's run of the self-checks alone, while other runs measure the agent."""
        selected = {test.name for test in self.session.items if test.parent is self}
        selfchecks = {trial.case_id for trial in report.trials if trial.set == "selfcheck"}
        return (
            bool(selected - selfchecks)
            and all(trial.set == "selfcheck" and trial.status == "passed" for trial in report.trials)
            and hasattr(self.config, "workerinput")
        )

    def _evaluate(self, case_ids: list[str]) -> "Report | EvaluatorError":
        from evaluator_agent.api import evaluate

        option = self.config.getoption
        options: Options = {"case_ids": case_ids, "release": option("evaluator_release")}
        if option("evaluator_rounds") is not None:
            options["rounds"] = option("evaluator_rounds")
        if self.reference:
            options["candidates"] = self.reference
        store = option("evaluator_store") or DEFAULT_STORE
        try:
            return evaluate(
                option("evaluator_agent"), self.path, judge=option("evaluator_judge"), store=store, **options
            )
        except EvaluatorError as error:
            return error


class CaseTest(pytest.Item):
    def runtest(self) -> None:
        assert isinstance(self.parent, SuiteFile)
        report = self.parent.report_for(self.name)
        if isinstance(report, EvaluatorError):
            pytest.fail(printable(f"Not measured. {report}"), pytrace=False)
        trials = [trial for trial in report.trials if trial.case_id == self.name]
        lines = [line for trial in trials if trial.status != "passed" for line in _describe_trial(trial)]
        if not trials or (report.outcome == "not_measured" and not self.parent.ran_selfchecks_apart(report)):
            lines.insert(0, f"Not measured. {' '.join(report.reasons)}")
        if lines:
            pytest.fail(printable("\n".join([*lines, f"Report: {report.files.html}"])), pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"case {self.name}"


def _describe_trial(trial: "TrialResult") -> Iterator[str]:
    yield f"{trial.id} {trial.status}"
    for finding in trial.findings:
        at_step = "" if finding.step is None else f" at step {finding.step}"
        yield f"  {finding.kind}{at_step}: {finding.message}"
