"""The pytest plugin's options. Every pytest run imports this, so the rest loads only when a suite is named."""

import sys

import pytest

from evaluator_agent._util.translation import N_, t


def pytest_addoption(parser: pytest.Parser) -> None:
    # Help is made in every run, and is not worth loading a catalogue for unless it is shown.
    shown = t if {"-h", "--help"} & set(sys.argv) else str
    group = parser.getgroup("evaluator-agent")
    group.addoption(
        "--evaluator-suite",
        action="append",
        default=[],
        metavar="SUITE",
        help=shown(N_("Make each case of this suite a test.")),
    )
    group.addoption("--evaluator-agent", metavar="REF", help=shown(N_("The agent, in place of the suite's.")))
    group.addoption("--evaluator-judge", metavar="MODEL", help=shown(N_("The judge, in place of the suite's.")))
    group.addoption("--evaluator-rounds", type=int, metavar="N", help=shown(N_("Rounds of each case.")))
    group.addoption("--evaluator-release", action="store_true", help=shown(N_("Include the holdout cases.")))
    group.addoption("--evaluator-store", metavar="DIR", help=shown(N_("Where runs are kept (default: .evaluator).")))
    group.addoption("--evaluator-lang", metavar="zh|en", help=shown(N_("The language of messages and reports.")))
    parser.addini("evaluator_suites", shown(N_("Suites whose cases are tests.")), type="paths")


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("evaluator_suite") or config.getini("evaluator_suites"):
        from evaluator_agent.pytest_plugin.cases import SuiteCollector

        config.pluginmanager.register(SuiteCollector(config))
