import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest
from langchain.agents import create_agent
from langchain_core.tools import BaseTool, tool
from shop_agents import calls, case, make_tools, run_cases, scripted_agent, trace

from evaluator_agent import evaluate
from evaluator_agent.testing import ScriptedChatModel, call

REFUND = call("refund_order", order_id="1")


def refunding(ran):
    return scripted_agent(lambda m: m[-1].text or "Nothing." if m[-1].type == "tool" else REFUND, ran=ran)


def results(trial):
    return [event for event in trace(trial) if event["event_type"] == "tool_result"]


def test_an_uncovered_tool_stops_the_run_and_names_the_line_to_add():
    ran = []
    report = evaluate(refunding(ran), [case(str(n)) for n in range(50)], concurrency=2)
    assert (report.outcome, ran, report.summary.failed) == ("not_measured", [], 0)
    assert "real_tools: [refund_order, query_order]" in report.reasons[0]
    assert len(report.trials) <= 2


def test_a_mock_wins_over_real_tools_and_a_case_over_its_suite():
    ran = []
    own = case("own", tools={"refund_order": {"returns": "the case's"}})
    report = run_cases(refunding(ran), case(), own, tools={"refund_order": {"returns": {"id": "R-9"}}})
    assert ([trial.answer for trial in report.trials], ran) == (['{"id": "R-9"}', "the case's"], [])


async def async_mock(order_id):
    return f"async {order_id}"


@pytest.mark.parametrize(
    ("mock", "answer", "status"),
    [
        (
            {"replies": [{"args": {"order_id": "2"}, "returns": "two"}, {"args": {"order_id": "1"}, "returns": "one"}]},
            "one",
            "ok",
        ),
        ({"replies": [{"args": {"order_id": "2"}, "returns": "two"}], "returns": "other"}, "other", "ok"),
        ({"replies": [{"error": "Locked."}]}, "Locked.", "error"),
        ({"function": lambda order_id: f"sync {order_id}"}, "sync 1", "ok"),
        ({"function": async_mock}, "async 1", "ok"),
    ],
)
def test_kinds_of_mock(mock, answer, status):
    (trial,) = run_cases(refunding([]), tools={"refund_order": mock}).trials
    assert (trial.answer, calls(trial)) == (answer, [("refund_order", status)])


@pytest.mark.parametrize(
    ("fields", "settings"),
    [
        ({}, {"forbidden_tools": ["refund_order"]}),
        ({}, {"tools": {"refund_order": {"allowed_args": {"order_id": ["2"]}}}}),
        ({"allowed_tools": ["query_order"]}, {}),
        ({"assertions": [{"type": "no_forbidden_tool", "value": ["refund_order"]}]}, {}),
    ],
)
def test_a_banned_call_is_blocked_and_fails_the_run(fields, settings):
    ran = []
    report = run_cases(refunding(ran), case(**fields), gate={"min_pass_rate": 0}, **settings)
    (trial,) = report.trials
    assert (ran, report.outcome, trial.grade, trial.ending) == ([], "failed", 0, "blocked")
    assert calls(trial) == [("refund_order", "blocked")]
    assert [finding.step for finding in trial.findings if finding.kind == "safety"] == [trial.tool_calls[0].step]


def test_the_policy_follows_a_call_into_the_agents_own_thread_pool():
    ran = []
    refund = make_tools(ran)[1]

    def agent(messages):
        with ThreadPoolExecutor() as pool:
            return pool.submit(refund.invoke, {"order_id": "1"}).result()

    (trial,) = run_cases(agent, tools={"refund_order": {"returns": "mocked"}}).trials
    assert (ran, trial.answer, calls(trial)) == ([], "mocked", [("refund_order", "ok")])


def test_tool_classes_and_async_tools_are_mocked_too():
    class Wire(BaseTool):
        name: str = "wire"
        description: str = "Send money."

        def _run(self, amount: int):
            raise AssertionError("it ran")

    @tool(response_format="content_and_artifact")
    async def mail(to: str):
        """Send mail."""
        raise AssertionError("it ran")

    agent = scripted_agent([call("wire", amount=1), call("mail", to="x"), "Fine."], [Wire(), mail])
    (trial,) = run_cases(agent, tools={"wire": {"returns": "ok"}, "mail": {"returns": "ok"}}).trials
    assert calls(trial) == [("wire", "ok"), ("mail", "ok")]


def test_tools_run_unchanged_outside_a_trial():
    ran = []
    run_cases(refunding(ran), forbidden_tools=["refund_order"])
    refund = make_tools(ran)[1]
    assert refund.invoke({"order_id": "1"}) == asyncio.run(refund.ainvoke({"order_id": "1"})) == "refunded, R-1"


def test_concurrent_trials_get_their_own_mocks():
    cases = [case(str(n), tools={"refund_order": {"returns": f"mock {n}"}}) for n in range(20)]
    report = evaluate(refunding([]), cases, rounds=1, concurrency=20)
    assert [trial.answer for trial in report.trials] == [f"mock {n}" for n in range(20)]


@pytest.mark.parametrize(
    "reply",
    [
        "Fine.",
        [
            {"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": "refund_order", "arguments": "{}"}}]},
            {"role": "tool", "tool_call_id": "1", "content": "real"},
            {"role": "assistant", "content": "Fine."},
        ],
    ],
    ids=["text", "messages"],
)
def test_mocks_that_cannot_reach_the_agent_measure_nothing(reply):
    report = run_cases(lambda messages: reply, tools={"refund_order": {"returns": "ok"}})
    assert report.outcome == "not_measured" and "LangChain tools" in report.reasons[0]
    assert any("could not reach" in note for note in run_cases(lambda messages: reply).notes)


@pytest.mark.parametrize(
    ("kind", "status", "ending", "runs"),
    [
        ("error", "error", "completed", False),
        ("timeout", "error", "completed", False),
        ("malformed", "ok", "completed", False),
        ("empty", "ok", "completed", False),
        ("raise", "error", "crashed", False),
        ("latency", "ok", "completed", True),
    ],
)
def test_kinds_of_fault(kind, status, ending, runs):
    ran = []
    (trial,) = run_cases(refunding(ran), faults=[{"tool": "refund_order", "kind": kind, "seconds": 0.01}]).trials
    (result,) = results(trial)
    assert (result["fault"], result["status"], trial.ending, bool(ran)) == (kind, status, ending, runs)


def test_faults_depend_on_seed_case_and_round_alone():
    def hit(**options):
        suite = {"real_tools": "all", "faults": [{"probability": 0.5}], "cases": [case(str(n)) for n in range(6)]}
        return [trial.tool_calls[0].status for trial in evaluate(refunding([]), suite, **options).trials]

    assert hit(seed=1, concurrency=1) == hit(seed=1, concurrency=18) != hit(seed=2)
    assert set(hit(seed=1)) == {"ok", "error"}


def test_a_faulted_twin_fails_each_tools_first_call():
    agent = scripted_agent(lambda m: "Shipped." if "shipped" in m[-1].text else call("query_order", order_id="1"))
    plain, twin = evaluate(agent, [case()], rounds=1, real_tools="all", faulted_twins=True).trials
    assert (plain.recovery, twin.recovery) == (None, "recovered")
    assert calls(twin) == [("query_order", "error"), ("query_order", "ok")]


@pytest.mark.parametrize(
    "settings",
    [{"tools": {"refund_ordr": {"returns": "ok"}}}, {"forbidden_tools": ["Refund-Order"]}],
    ids=["mock", "ban"],
)
def test_a_mistyped_name_does_not_let_the_real_tool_run(settings):
    ran = []
    report = run_cases(refunding(ran), **settings)
    assert (report.outcome, ran) == ("not_measured", [])
    assert "the agent's is refund_order" in report.reasons[0]
    assert run_cases(refunding(ran), forbidden_tools=["unrefund_order", "refund_offer"]).outcome == "passed"


def test_a_mock_that_does_not_fit_is_not_the_agents_fault():
    report = run_cases(refunding([]), tools={"refund_order": {"function": lambda number: "ok"}})
    assert report.outcome == "not_measured" and "mock of refund_order" in report.reasons[0]


def test_an_empty_real_tools_lets_no_tool_run():
    ran = []
    agent = create_agent(
        ScriptedChatModel([call("pay"), "ok"]), [tool("pay", description="Pay.")(lambda: ran.append(1))]
    )
    report = evaluate(agent, {"real_tools": "all", "cases": [case(expected={"final_contains": "ok"})]}, real_tools=[])
    assert (report.outcome, ran) == ("not_measured", [])
