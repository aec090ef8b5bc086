import pytest

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent.suite.model import Case, Suite
from evaluator_agent.suite.selection import select

SUITE = Suite(
    cases=[
        Case(id="a", ability_tags=["refund", "english"], scenario="售后", difficulty="easy"),
        Case(id="b", ability_tags="refund", scenario="物流", difficulty="hard", set="dynamic"),
        Case(id="c", ability_tags="tracking", scenario="物流"),
        Case(id="h", ability_tags="refund", set="holdout"),
        Case(id="s", set="selfcheck"),
    ]
)


@pytest.mark.parametrize(
    ("options", "ids"),
    [
        ({}, "abcs"),
        ({"tags": []}, "abcs"),
        ({"release": True}, "abchs"),
        ({"tags": "refund"}, "abs"),
        ({"tags": "refund", "release": True}, "abhs"),
        ({"tags": ["english", "tracking"]}, "acs"),
        ({"tags": "refund", "scenarios": "物流"}, "bs"),
        ({"difficulties": ["L1", "None"]}, "acs"),
        ({"case_ids": ["c", "a"]}, "acs"),
        ({"sets": "Core"}, "acs"),
        ({"sets": "selfcheck"}, "s"),
    ],
)
def test_selection(options, ids):
    assert "".join(SUITE.cases[index].id for index in select(SUITE, options)) == ids


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tags": ["tracking", "refnud"]}, "No case has the tag 'refnud'. Did you mean 'refund'?"),
        ({"difficulties": "medium"}, "Known: easy, hard, none."),
        ({"tags": "english", "scenarios": "物流"}, "No case has the tag english and the scenario 物流."),
        ({"case_ids": "h"}, "only with --release"),
        ({"sets": "holdout"}, "only with --release"),
    ],
)
def test_selecting_nothing_is_an_error(options, message):
    with pytest.raises(EvaluatorError) as caught:
        select(SUITE, options)
    assert message in str(caught.value)
