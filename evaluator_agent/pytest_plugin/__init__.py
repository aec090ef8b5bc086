"""The pytest plugin's options. Every pytest run imports this, so the rest loads only when a suite is named."""

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("evaluator-agent")
    group.addoption(
        "--evaluator-suite", action="append", default=[], metavar="SUITE", help="Make each case of this suite a test."
    )
    group.addoption("--evaluator-agent", metavar="REF", help="The agent, in place of the suite's.")
    group.addoption("--evaluator-judge", metavar="MODEL", help="The judge, in place of the suite's.")
    group.addoption("--evaluator-rounds", type=int, metavar="N", help="Rounds of each case.")
    group.addoption("--evaluator-release", action="store_true", help="Include the holdout cases.")
    group.addoption("--evaluator-store", metavar="DIR", help="Where runs are kept (default: .evaluator).")
    parser.addini("evaluator_suites", "Suites whose cases are tests.", type="paths")


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("evaluator_suite") or config.getini("evaluator_suites"):
        from evaluator_agent.pytest_plugin.cases import SuiteCollector

        config.pluginmanager.register(SuiteCollector(config))
