"""Collects each case of a suite as a pytest test, which passes when every round does."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.formatting import label, printable
from evaluator_agent._util.language import resolve_language, use_language
from evaluator_agent._util.translation import sentences, t
from evaluator_agent.suite.options import DEFAULT_STORE, Options

if TYPE_CHECKING:
    from evaluator_agent.analysis.report import Report
    from evaluator_agent.analysis.results import TrialResult


class SuiteCollector:
    """Collects the suites that were named, and no other file."""

    def __init__(self, config: pytest.Config) -> None:
        try:
            self.language = resolve_language(config.getoption("evaluator_lang"))
        except EvaluatorError as error:
            raise pytest.UsageError(printable(str(error))) from None
        named = [config.invocation_params.dir / path for path in config.getoption("evaluator_suite")]
        configured = config.getini("evaluator_suites")
        self.paths = {path.resolve() for path in (*named, *configured)}
        if missing := [path for path in self.paths if not path.is_file()]:
            with use_language(self.language):
                raise pytest.UsageError(t("The suite {path} does not exist.", path=missing[0]))
        if config.args_source is pytest.Config.ArgsSource.ARGS:
            config.args += map(str, named)
        elif named:
            config.args = [*map(str, named)]
        else:
            config.args += map(str, configured)

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> "SuiteFile | None":
        if file_path.resolve() not in self.paths:
            return None
        file = SuiteFile.from_parent(parent, path=file_path)
        file.language = self.language
        return file


class SuiteFile(pytest.File):
    language: str

    def collect(self) -> Iterator["CaseTest"]:
        from evaluator_agent.suite.loading import load_suite
        from evaluator_agent.suite.selection import select

        self.reports: dict[str, Report | EvaluatorError] = {}
        try:
            with use_language(self.language):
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
        with use_language(self.parent.language):
            lines = self._problems(self.parent)
        if lines:
            pytest.fail(printable("\n".join(lines)), pytrace=False)

    def _problems(self, suite: SuiteFile) -> list[str]:
        report = suite.report_for(self.name)
        if isinstance(report, EvaluatorError):
            return [sentences([t("Not measured."), str(report)])]
        trials = [trial for trial in report.trials if trial.case_id == self.name]
        lines = [line for trial in trials if trial.status != "passed" for line in _describe_trial(trial)]
        if not trials or (report.outcome == "not_measured" and not suite.ran_selfchecks_apart(report)):
            lines.insert(0, sentences([t("Not measured."), *report.reasons]))
        return [*lines, t("Report: {path}", path=report.files.html)] if lines else []

    def reportinfo(self) -> tuple[Path, int, str]:
        assert isinstance(self.parent, SuiteFile)
        with use_language(self.parent.language):
            return self.path, 0, t("case {case}", case=self.name)


def _describe_trial(trial: "TrialResult") -> Iterator[str]:
    yield f"{trial.id} {label(trial.status)}"
    for finding in trial.findings:
        if finding.step is None:
            yield "  " + t("{kind}: {message}", kind=finding.kind, message=finding.message)
        else:
            yield "  " + t(
                "{kind} at step {step}: {message}", kind=finding.kind, step=finding.step, message=finding.message
            )
