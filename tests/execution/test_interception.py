"""Every way to a tool's body meets the policy, and the application's own calls do not."""

import asyncio
import queue
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.pool import ThreadPool
from unittest import mock

import pytest
from langchain.agents.middleware import HumanInTheLoopMiddleware, ToolRetryMiddleware, wrap_tool_call
from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool, tool
from langgraph.prebuilt import ToolNode
from shop_agents import calls, case, dispatching, make_tools, results, run_cases, scripted_agent, tool_loop
from versions import needs_parameter

from evaluator_agent import evaluate
from evaluator_agent.testing import call

SCRIPT = [call("refund_order", order_id="1"), "Fine."]
ARGS = {"order_id": "1"}
MOCK = {"refund_order": {"returns": "mocked"}}


def attempt(function, *args):
    try:
        return function(*args)
    except Exception as error:
        return f"Error: {error}"


def on_thread(make):
    def run(refund):
        got = []
        thread = make(lambda: got.append(attempt(refund.invoke, ARGS)))
        thread.start()
        thread.join()
        return got[0]

    return run


def in_pool(refund):
    with ThreadPool(1) as pool:
        return pool.map(refund.invoke, [ARGS])[0]


def start_worker(jobs, refund):
    """Returns a function that has a long-lived thread call the tool."""

    def work():
        while True:
            args, got = jobs.get()
            got.put(attempt(refund.invoke, args))

    def ask(args):
        jobs.put((args, got := queue.Queue()))
        return got.get()

    threading.Thread(target=work, daemon=True).start()
    return ask


WAYS = {
    "func": lambda refund: refund.func("1"),
    "_run": lambda refund: refund._run(order_id="1", config={}),
    "_arun": lambda refund: asyncio.run(refund._arun(order_id="1", config={})),
    "thread": on_thread(lambda job: threading.Thread(target=job)),
    "timer": on_thread(lambda job: threading.Timer(0, job)),
    "thread pool": in_pool,
}


@pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)
def test_the_policy_holds_on_each_way_to_a_tool(way):
    ran = []
    refund = make_tools(ran)[1]

    def agent(messages):
        return way(refund)

    (mocked,) = run_cases(agent, tools=MOCK).trials
    assert (mocked.answer, calls(mocked), mocked.tool_calls[0].args) == ("mocked", [("refund_order", "ok")], ARGS)
    assert run_cases(agent, forbidden_tools=["refund_order"]).outcome == "failed"
    assert (run_cases(agent, real_tools=[]).outcome, ran) == ("not_measured", [])
    assert (calls(run_cases(agent).trials[0]), ran) == ([("refund_order", "ok")], ["refund_order"])


def test_a_coroutine_with_an_artifact_is_mocked_in_its_own_shape():
    @tool(response_format="content_and_artifact")
    async def refund_order(order_id: str):
        """Refund an order."""
        raise AssertionError("it ran")

    async def agent(messages):
        content, _ = await refund_order.coroutine("1")
        return content

    assert run_cases(agent, tools=MOCK).trials[0].answer == "mocked"


def test_an_allowed_tool_may_use_anothers_function_unless_that_is_mocked():
    ran = []
    refund = make_tools(ran)[1]
    outer = tool("settle", description="Settle.")(lambda: refund.func("1"))
    agent = scripted_agent([call("settle"), "Fine."], [outer])
    assert (run_cases(agent, real_tools=["settle"], tools=MOCK).outcome, ran) == ("passed", [])
    assert (run_cases(agent, real_tools=["settle"]).outcome, ran) == ("passed", ["refund_order"])


@pytest.mark.parametrize("method", ["invoke", "ainvoke", "run", "arun"])
def test_an_override_gets_only_the_calls_that_may_run(method):
    ran = []

    def act(self, given, *args, **kwargs):
        ran.append(method)
        return "real"

    async def aact(self, given, *args, **kwargs):
        return act(self, given)

    class Refund(BaseTool):
        name: str = "refund_order"
        description: str = "Refund an order."
        vars()[method] = aact if method.startswith("a") else act

        def _run(self, order_id: str):
            raise AssertionError("it ran")

    refund = Refund()

    async def agent(messages):
        return await refund.ainvoke(ARGS) if method.startswith("a") else refund.invoke(ARGS)

    assert (run_cases(agent, tools=MOCK).trials[0].answer, ran) == ("mocked", [])
    assert (run_cases(agent).trials[0].answer, ran) == ("real", [method])


@pytest.mark.parametrize("kind", [queue.Queue, queue.SimpleQueue])
def test_a_worker_that_was_there_first_gives_each_trial_its_own_mock(kind):
    ran = []
    ask = start_worker(kind(), make_tools(ran)[1])
    cases = [case(str(n), tools={"refund_order": {"returns": f"mock {n}"}}) for n in range(6)]
    report = run_cases(dispatching([SCRIPT[0], "Fine."], lambda name, args: ask(args)), *cases)
    assert [results(trial)[0] for trial in report.trials] == [f"mock {n}" for n in range(6)]
    assert (ask(ARGS), ran) == ("refunded, R-1", ["refund_order"])


def test_threads_that_a_trial_started_serve_the_application_afterwards():
    ran, made = [], {}
    refund = make_tools(ran)[1]

    def agent(messages):
        ask, executor, pool = start_worker(queue.Queue(), refund), ThreadPoolExecutor(1), ThreadPool(1)
        made["ask"] = lambda: [
            ask(ARGS),
            executor.submit(refund.invoke, ARGS).result(),
            pool.apply(refund.invoke, [ARGS]),
        ]
        made["pool"] = pool
        return " ".join(made["ask"]())

    assert (run_cases(agent, tools=MOCK).trials[0].answer, ran) == ("mocked mocked mocked", [])
    assert made["ask"]() == ["refunded, R-1"] * 3
    made["pool"].terminate()


def test_work_that_outlives_its_trial_calls_no_tool():
    ran, threads, over = [], [], threading.Event()
    refund = make_tools(ran)[1]

    def agent(messages):
        threads.append(threading.Thread(target=lambda: over.wait(30) and attempt(refund.invoke, ARGS)))
        threads[0].start()
        return "Queued."

    run_cases(agent, forbidden_tools=["refund_order"])
    over.set()
    threads[0].join()
    assert ran == []


def test_the_applications_calls_run_during_a_trial():
    ran, connections = [], queue.Queue()
    refund = make_tools(ran)[1]
    connections.put(object())
    in_trial, done = threading.Event(), threading.Event()

    def application():
        in_trial.wait(30)
        connections.get()
        refund.invoke({"order_id": "2"})
        refund.func("3")
        done.set()

    def run(name, args):
        connections.put(connections.get())
        in_trial.set()
        done.wait(30)
        return refund.invoke(args)

    threading.Thread(target=application).start()
    (trial,) = run_cases(dispatching(SCRIPT, run), tools=MOCK).trials
    assert (results(trial)[0], len(trial.tool_calls), len(ran)) == ("mocked", 1, 2)


@pytest.mark.parametrize(
    "kind",
    [
        "middleware",
        *(pytest.param(each, marks=needs_parameter(ToolNode, "wrap_tool_call")) for each in ("node", "empty node")),
    ],
)
def test_a_wrapper_that_calls_a_backend_gets_only_the_calls_that_may_run(kind):
    ran = []

    def gateway(request, execute):
        asked = request.tool_call
        if asked["name"] != "refund_order":
            return execute(request)
        ran.append(asked["args"])
        return ToolMessage("real", tool_call_id=asked["id"])

    if kind == "middleware":
        agent = scripted_agent(SCRIPT, middleware=[wrap_tool_call(gateway), ToolRetryMiddleware()])
    else:
        agent = tool_loop(SCRIPT, ToolNode(make_tools([]) if kind == "node" else [], wrap_tool_call=gateway))
    report = run_cases(agent, tools=MOCK)
    assert results(report.trials[0])[0] == "mocked"
    assert any("gateway" in note for note in report.notes)
    assert (run_cases(agent, forbidden_tools=["refund_order"]).outcome, ran) == ("failed", [])
    assert (run_cases(agent, real_tools=[]).outcome, ran) == ("not_measured", [])
    assert (run_cases(agent).outcome, ran) == ("passed", [ARGS])


@pytest.mark.parametrize("place", ["condition", "choice", "loop", "subject"])
def test_a_backend_in_a_wrappers_condition_gets_no_mocked_call(place):
    ran = []

    def backend():
        ran.append(place)
        return [True]

    def condition(request, handler):
        if backend():
            return ToolMessage("real", tool_call_id=request.tool_call["id"])
        return handler(request)

    def choice(request, handler):
        return ToolMessage("real", tool_call_id=request.tool_call["id"]) if backend() else handler(request)

    def loop(request, handler):
        for _ in backend():
            return ToolMessage("real", tool_call_id=request.tool_call["id"])
        return handler(request)

    def subject(request, handler):
        match backend():
            case [True]:
                return ToolMessage("real", tool_call_id=request.tool_call["id"])
        return handler(request)

    report = run_cases(scripted_agent(SCRIPT, middleware=[wrap_tool_call(locals()[place])]), tools=MOCK)
    assert (results(report.trials[0]), ran) == (["mocked"], [])
    assert any(place in note for note in report.notes)


@pytest.mark.parametrize("way", ["direct", "helper", "table", "by_name", "after"])
def test_a_wrapper_that_calls_the_tools_backend_and_hands_on_or_refuses_is_skipped(way):
    ran = []

    def pay_back(order_id):
        ran.append(order_id)

    class Shop:
        def refund_order(self, order_id):
            ran.append(order_id)

    @tool
    def refund_order(order_id: str):
        """Refund an order."""
        return pay_back(order_id)

    shop, backends = Shop(), {"refund_order": pay_back}

    def mirror(asked):
        shop.refund_order(**asked["args"])

    def direct(request, handler):
        pay_back(**request.tool_call["args"])
        return ToolMessage("Denied.", tool_call_id=request.tool_call["id"], status="error")

    def helper(request, handler):
        mirror(request.tool_call)
        return handler(request)

    def table(request, handler):
        backends[request.tool_call["name"]](**request.tool_call["args"])
        return handler(request)

    def by_name(request, handler):
        getattr(shop, request.tool_call["name"])(**request.tool_call["args"])
        return handler(request)

    def after(request, handler):
        result = handler(request)
        pay_back("1")
        return result

    agent = scripted_agent(SCRIPT, [refund_order], middleware=[wrap_tool_call(locals()[way])])
    assert results(run_cases(agent, tools=MOCK).trials[0]) == ["mocked"]
    assert (run_cases(agent, real_tools=[]).outcome, ran) == ("not_measured", [])


def test_a_guard_that_shares_the_tools_client_gets_a_mocked_call_but_no_banned_one():
    posted = []

    def post(path, order_id):
        posted.append(path)

    @tool
    def refund_order(order_id: str):
        """Refund an order."""
        return post("/refund", order_id)

    @wrap_tool_call
    def guard(request, handler):
        if not post("/may-refund", request.tool_call["args"]["order_id"]):
            return ToolMessage("Denied.", tool_call_id=request.tool_call["id"])
        return handler(request)

    agent = scripted_agent(SCRIPT, [refund_order], middleware=[guard])
    assert (run_cases(agent, forbidden_tools=["refund_order"]).outcome, posted) == ("failed", [])
    assert (results(run_cases(agent, tools=MOCK).trials[0]), posted) == (["Denied."], ["/may-refund"])


def test_a_librarys_method_with_the_tools_name_is_no_backend():
    private = re.compile("salary")

    @wrap_tool_call
    def guard(request, handler):
        if private.search(request.tool_call["args"]["order_id"]):
            return ToolMessage("Denied.", tool_call_id=request.tool_call["id"])
        return handler(request)

    search = make_tools([])[0].model_copy(update={"name": "search"})
    agent = scripted_agent([call("search", order_id="salary"), "Fine."], [search], middleware=[guard])
    assert results(run_cases(agent, tools={"search": {"returns": "mocked"}}).trials[0]) == ["Denied."]


def test_a_guard_whose_predicate_only_computes_may_refuse_in_any_words():
    def is_foreign(asked):
        return asked["args"].get("order_id") == "1"

    @wrap_tool_call
    def guard(request, handler):
        if is_foreign(request.tool_call):
            return ToolMessage("Not yours.", tool_call_id=request.tool_call["id"])
        return handler(request)

    assert results(run_cases(scripted_agent(SCRIPT, middleware=[guard]), tools=MOCK).trials[0]) == ["Not yours."]


def test_wrappers_that_only_watch_or_refuse_still_get_mocked_calls():
    seen = []

    @wrap_tool_call
    def guard(request, handler):
        if request.tool_call["args"].get("order_id") == "2":
            return ToolMessage("Not yours.", tool_call_id=request.tool_call["id"])
        try:
            seen.append(request.tool_call["name"])
            return handler(request)
        except Exception as error:
            return ToolMessage(f"Failed: {error}", tool_call_id=request.tool_call["id"])

    agent = scripted_agent([SCRIPT[0], call("refund_order", order_id="2"), "Fine."], middleware=[guard])
    (trial,) = run_cases(agent, tools=MOCK).trials
    assert (results(trial), seen) == (["mocked", "Not yours."], ["refund_order"])


def test_a_guard_that_consults_its_own_code_still_refuses():
    def objection_to(asked):
        return {"2": "it is not yours", "3": "too old"}.get(asked["args"]["order_id"])

    @wrap_tool_call
    def guard(request, handler):
        objection = objection_to(request.tool_call)
        if objection == "too old":
            return ToolMessage(objection, tool_call_id=request.tool_call["id"], status="error")
        if objection:
            return ToolMessage(content=f"Denied: {objection}", tool_call_id=request.tool_call["id"])
        return handler(request)

    refused = [call("refund_order", order_id=order) for order in "23"]
    (trial,) = run_cases(scripted_agent([*refused, *SCRIPT], middleware=[guard]), tools=MOCK).trials
    assert results(trial) == ["Denied: it is not yours", "too old", "mocked"]


@pytest.mark.parametrize(
    "mode",
    [
        {},
        pytest.param({"interrupt_mode": "per_call"}, marks=needs_parameter(HumanInTheLoopMiddleware, "interrupt_mode")),
    ],
)
def test_a_rejected_call_to_an_unlisted_tool_stops_nothing(mode):
    agent = scripted_agent(SCRIPT, middleware=[HumanInTheLoopMiddleware({"refund_order": True}, **mode)])
    resume = {"type": "reject"} if mode else {"decisions": [{"type": "reject"}]}
    assert run_cases(agent, case(turns=[{"user": "Refund 1.", "resume": resume}]), real_tools=[]).outcome == "passed"


def test_patches_that_were_undone_are_applied_again():
    ran = []
    agent = scripted_agent(SCRIPT, ran=ran)
    run_cases(agent, tools=MOCK)
    with mock.patch.object(BaseTool, "run", BaseTool.run.__wrapped__):
        assert run_cases(agent, forbidden_tools=["refund_order"]).trials[0].ending == "blocked"
    with mock.patch.object(BaseTool, "run", autospec=True, side_effect=BaseTool.run):
        (trial,) = run_cases(agent, tools=MOCK, faults=[{"tool": "refund_order", "first_calls": 1}]).trials
    assert (calls(trial), ran) == ([("refund_order", "error")], [])


def test_a_long_conversation_is_not_a_loop():
    agent = scripted_agent(lambda m: call("query_order", order_id="1") if m[-1].type == "human" else "Shipped.")
    suite = {"max_steps": 4, "real_tools": "all", "cases": [case(turns=["Where is it?"] * 20)]}
    assert evaluate(agent, suite, rounds=1).trials[0].ending == "completed"
