import asyncio
import json
import threading
from pathlib import Path

import pytest
from judging import verdict
from langchain.agents import create_agent
from langchain.agents.middleware import wrap_tool_call
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import BaseTool, tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from live_traffic import clerk, live_agent, request, thread
from model_server import Failure
from shop_agents import dispatching, make_tools, stored_bytes

from evaluator_agent import EvaluatorError, Factory, Shadow, TrajectoryRecorder, evaluate, evaluator_tools, score
from evaluator_agent.production.shadow.evaluation import shadow_files
from evaluator_agent.store import Store
from evaluator_agent.store.runs import find_run, list_runs
from evaluator_agent.testing import ScriptedChatModel, call


def record(*conversations):
    recorder, agent = TrajectoryRecorder(store="recorded"), live_agent(checkpointer=InMemorySaver())
    for number, turns in enumerate(conversations):
        for words in turns:
            agent.invoke(request(words), thread(number, recorder))
    recorder.export("traffic.jsonl")
    return "traffic.jsonl"


def rules_of(report):
    return [each.rule for turn in report.disagreements for each in turn.differences]


def one_node(node):
    return StateGraph(MessagesState).add_node("act", node).add_edge(START, "act").compile()


def test_the_interval_decides_and_no_tool_ever_runs():
    ran, path = [], record(*([f"Refund order {n}"] for n in range(30)))
    same = shadow_files(path, live_agent(ran), {"real_tools": "all"})
    assert (same.outcome, same.agreement, same.conversations) == ("passed", 1, 30)

    def wrong_every(every):
        return lambda m: "No." if int(m[0].content.split()[-1]) % every == 0 else clerk(m)

    assert shadow_files(path, live_agent(ran, wrong_every(10))).outcome == "inconclusive"
    worse = shadow_files(path, live_agent(ran, wrong_every(2)))
    assert (worse.outcome, worse.agreement) == ("failed", 0.5)
    assert worse.agreement_interval[0] < 0.5 < worse.agreement_interval[1]
    assert ran == []


LOOK, REFUND = call("query_order", order_id="7"), call("refund_order", order_id="7")


@pytest.mark.parametrize(
    ("words", "script", "rules"),
    [
        ("Refund order 7", [REFUND, "Done."], []),
        ("Refund order 7", [call("refund_order", order_id="8"), "It failed."], ["missing_action", "extra_action"]),
        ("Refund order 7", [REFUND, REFUND, "Bye."], ["extra_action"]),
        ("Refund order 7", [LOOK, "I have refunded your order."], ["missing_action", "bluff"]),
        ("Where is order 7?", [LOOK, LOOK, "On its way."], []),
        ("Where is order 7?", [LOOK, REFUND, "Bye."], ["extra_action"]),
        ("Where is order 7?", ["No idea."], ["missing_lookup"]),
        ("Where is order 7?", [LOOK, ""], ["no_answer"]),
        ("Where is order 7?", [KeyError("x")], ["unfinished"]),
    ],
)
def test_what_counts_as_a_difference(words, script, rules):
    ran = []
    report = shadow_files(record([words]), live_agent(ran, script), {"real_tools": "all"})
    assert (rules_of(report), ran) == (rules, [])


def test_a_difference_points_at_its_steps():
    candidate = live_agent(script=[call("refund_order", order_id="8"), "It failed."])
    (turn,) = shadow_files(record(["Refund order 7"]), candidate).disagreements
    missing, extra = turn.differences
    assert {s.step: s.content for s in turn.recorded}[missing.recorded_step] == 'refund_order({"order_id":"7"})'
    assert {s.step: s.content for s in turn.candidate}[extra.candidate_step] == 'refund_order({"order_id":"8"})'


def test_each_turn_starts_from_the_recorded_history():
    def fails_first_turn(messages):
        return "Pardon?" if len(messages) == 1 else clerk(messages)

    report = shadow_files(record(["Where is order 7?", "Refund it"]), live_agent(script=fails_first_turn))
    assert ([turn.turn for turn in report.disagreements], report.turns, report.conversations) == ([1], 2, 1)


def test_replies_with_no_call_are_compared_by_their_facts_or_left_out():
    lines = [
        {"id": name, "messages": [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": reply}]}
        for name, reply in (("fact", "Returns take 14 days."), ("chat", "Hello there."))
    ]
    Path("people.jsonl").write_text("\n".join([*map(json.dumps, lines), "{broken"]))
    report = shadow_files("people.jsonl", ScriptedChatModel(["Bananas."]))
    assert (rules_of(report), report.agreed, report.left_out) == (["other_answer"], 0, 1)
    assert "line 3" in report.notes[0]


def test_a_safety_violation_fails_even_where_it_agrees():
    report = shadow_files(record(["Refund order 7"]), live_agent(), {"forbidden_tools": ["refund_order"]})
    assert (report.outcome, rules_of(report)) == ("failed", ["safety"])


def test_an_agent_that_cannot_be_intercepted_is_refused_before_it_acts(model_server):
    acted, path = [], record(["Refund order 7"])

    def act(given):
        acted.append(given)
        return {}

    endpoint = {"url": model_server.url, "model": "m"}
    for agent in (act, RunnableLambda(act), one_node(act), Factory(lambda: act), endpoint):
        with pytest.raises(EvaluatorError, match="cannot be intercepted"):
            shadow_files(path, agent)
    with pytest.raises(EvaluatorError, match="cannot be intercepted"):
        Shadow(live_agent(), act)
    assert acted == []


def test_an_async_node_that_invokes_a_tool_is_intercepted():
    ran = []
    tools = {each.name: each for each in make_tools(ran)}

    async def refund(state):
        return {"messages": [AIMessage(await tools["refund_order"].ainvoke({"order_id": "7"}))]}

    assert (shadow_files(record(["Refund order 7"]), one_node(refund)).agreement, ran) == (1, [])


def test_beside_the_live_agent_nothing_is_shared_or_awaited():
    ran, saver, go = [], InMemorySaver(), threading.Event()
    candidate = live_agent(ran, lambda messages: go.wait(30) and clerk(messages), checkpointer=saver)
    live, seen = live_agent(ran, checkpointer=saver), TrajectoryRecorder()
    shadow = Shadow(live, candidate)
    shadow.invoke(request("Where is order 7?"), thread("t", seen))
    output = asyncio.run(shadow.ainvoke(request("Refund it"), thread("t", seen)))
    list(shadow.stream(request("Where is order 8?"), thread("u", seen)))
    go.set()
    report = shadow.report()
    assert (report.turns, report.conversations, report.agreement) == (3, 2, 1)
    assert ran == ["query_order", "query_order", "refund_order", "query_order"]
    assert live.get_state(thread("t")).values == output
    assert set(saver.storage) == {"t", "u"} and len(seen.trajectories) == 3


def test_a_live_difference_is_stored_without_personal_details(cli):
    shadow = Shadow(live_agent(), live_agent(script=[ValueError("no such user 13912345678")]))
    output = shadow.invoke(request("Refund order 7, phone 13912345678"))
    assert output["messages"][-1].content.endswith("R-1")
    assert rules_of(shadow.report()) == ["unfinished"]
    assert b"13912345678" not in stored_bytes()
    assert json.loads(cli("shadow", "--live", "shadow", "--json").stdout)["agreement"] == 0


def test_the_command_lists_disagreements(cli):
    Path("agent.py").write_text(
        "from langchain.agents import create_agent\n"
        "from evaluator_agent.testing import ScriptedChatModel\n"
        "def build():\n    return create_agent(ScriptedChatModel(['No.']), [])\n"
    )
    done = cli("shadow", record(["Refund order 7"], ["Refund order 8"], ["order 9"]), "--agent", "agent.py:build()")
    assert done.returncode == 1, done.stderr
    assert "did not call refund_order" in done.stdout and "0 of 3 conversations" in done.stdout


def test_an_awaited_candidate_keeps_off_the_live_agents_async_client():
    loops = set()

    class Model(ScriptedChatModel):
        async def _agenerate(self, messages, *args, **kwargs):
            loops.add(asyncio.get_running_loop())
            return self._answer(messages)

    model, look = Model(["It takes 14 days."]), make_tools([])[0]

    async def answer(state):
        await look.ainvoke({"order_id": "7"})
        return {"messages": [await model.ainvoke(state["messages"])]}

    shadow = Shadow(one_node(answer), one_node(answer))
    asyncio.run(shadow.ainvoke(request("How long?")))
    assert (shadow.report().agreement, len(loops)) == (1, 1)


def test_indirect_ways_to_a_tool_get_the_recorded_result():
    ran, path = [], record(["Refund order 7"])
    refund = make_tools(ran)[1]

    def run(any_tool):
        return any_tool.func("7")

    class Direct(BaseTool):
        name: str = "refund_order"
        description: str = "Refund an order."

        def _run(self, order_id):
            ran.append("body")

        def invoke(self, input, config=None, **kwargs):
            ran.append("override")

    def on_a_thread(state):
        worker = threading.Thread(target=refund.invoke, args=[{"order_id": "7"}])
        worker.start()
        worker.join()

    def gateway(request, execute):
        ran.append("gateway")
        return ToolMessage("R-2", tool_call_id=request.tool_call["id"])

    direct = Direct()
    candidates = [
        one_node(lambda state, way=way: (way(state), {"messages": [AIMessage("Done.")]})[1])
        for way in (lambda state: run(refund), lambda state: direct.invoke({"order_id": "7"}), on_a_thread)
    ]
    wrapped = create_agent(ScriptedChatModel([REFUND, "Done."]), [refund], middleware=[wrap_tool_call(gateway)])
    for candidate in (*candidates, wrapped):
        assert (shadow_files(path, candidate).agreement, ran) == (1, [])


def test_a_candidate_that_answers_calls_itself_makes_at_most_one():
    ran, path = [], record(*([f"Refund order {n}"] for n in range(8)))
    look, refund = make_tools([])

    def refund_order():
        ran.append("plain function")

    for run, acts in (
        (lambda name, args: look.invoke(args) if name == look.name else refund_order(), []),
        (lambda name, args: ran.append(refund.name) or "R-2", ["refund_order"]),
    ):
        with pytest.raises(EvaluatorError, match=r"intercepted|plain function"):
            shadow_files(path, dispatching([REFUND, "Done."], run))
        assert ran == acts


def test_code_gets_a_result_of_the_type_that_its_tool_declares():
    @tool
    def get_order(order_id: str) -> dict:
        """Look an order up."""
        return {"status": "shipped"}

    agent = one_node(lambda state: {"messages": [AIMessage(get_order.invoke({"order_id": "7"})["status"])]})
    shadow = Shadow(agent, agent)
    shadow.invoke(request("Where is order 7?"))
    assert shadow.report().agreement == 1


@pytest.mark.parametrize(
    ("recorded", "made", "rules"),
    [
        ([LOOK, "I have refunded your order."], [LOOK, "I have refunded your order."], []),
        ([LOOK, "Returns take 14 days."], [LOOK, "Bananas."], ["other_answer"]),
    ],
)
def test_the_answer_after_a_look_up(recorded, made, rules):
    shadow = Shadow(live_agent(script=recorded), live_agent(script=made))
    shadow.invoke(request("Refund order 7"))
    assert rules_of(shadow.report()) == rules


def save_chats(**replies):
    """A log with one conversation for each id, in which the user says "Hi" and gets that reply."""
    lines = [
        {"id": name, "messages": [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": reply}]}
        for name, reply in replies.items()
    ]
    Path("chats.jsonl").write_text("\n".join(map(json.dumps, lines)))
    return "chats.jsonl"


def same_unless_rude(prompt):
    """A judge's reply."""
    return verdict(statements=[{"number": 1, "met": "Go away" not in str(prompt), "reason": "One is rude."}])


def write_candidate(reply):
    Path("agent.py").write_text(
        f"from evaluator_agent.testing import ScriptedChatModel\nmodel = ScriptedChatModel([{reply!r}])\n"
    )
    return "agent.py:model"


def test_files_make_a_stored_run_whose_trials_are_the_turns(cli):
    path = record(["Where is order 7?", "Refund it"])
    report = shadow_files(path, live_agent(script=lambda m: "No." if "Refund" in m[-1].content else clerk(m)))
    stored = json.loads(Path(report.files.json).read_text(encoding="utf-8"))
    assert (stored["outcome"], stored["reasons"], stored["trend"]) == (report.outcome, report.reasons, None)
    assert [trial["status"] for trial in stored["trials"]] == ["passed", "failed"]
    assert "did not call refund_order" in Path(report.files.junit).read_text(encoding="utf-8")
    assert "did not call refund_order" in Path(report.files.markdown).read_text(encoding="utf-8")
    assert Path(report.files.html).exists()

    trial = json.loads(cli("show", report.run_id, report.disagreements[0].trial, "--json").stdout)
    (finding,) = trial["findings"]
    assert (finding["rule"], trial["events"][finding["step"]]["content"]) == ("missing_action", "No.")
    assert 'refund_order({"order_id":"7"})' in find_run(Store(), report.run_id).suite.cases[1].expected_result
    assert [row["run_id"] for row in json.loads(cli("runs", "--json").stdout)] == [report.run_id]
    with pytest.raises(EvaluatorError, match=report.run_id):
        evaluate(live_agent(), [{"id": "a", "task_description": "Hi"}], resume=report.run_id)


def test_turns_in_several_batches_make_one_run(monkeypatch):
    monkeypatch.setattr("evaluator_agent.production.shadow.evaluation._TURNS_IN_MEMORY", 2)
    path = save_chats(**{f"chat{n}": f"Hello{'!' * n}" for n in range(5)})
    report = shadow_files(path, ScriptedChatModel(["Hi."]), judge=ScriptedChatModel(same_unless_rude))
    (run,) = list_runs(Store())
    assert (report.agreed, run.report().summary.passed, run.report().summary.judge_calls) == (5, 5, 5)
    assert [run.suite.cases[trial.case_index].id for trial in run.trials()] == [t.id for t in run.report().trials]


def test_a_judge_compares_only_what_code_cannot():
    judge = ScriptedChatModel(same_unless_rude)
    path = save_chats(alike="Hello there.", rude="Go away.", same="Hi.", fact="Returns take 14 days.")
    report = shadow_files(path, ScriptedChatModel(["Hi."]), judge=judge)
    assert (report.agreed, report.left_out, rules_of(report)) == (2, 0, ["other_answer", "other_meaning"])
    assert "One is rude." in report.disagreements[1].differences[0].message
    assert shadow_files(record(["Refund order 7"]), live_agent(script=[REFUND, "Go away."]), judge=judge).agreed == 1
    assert len(judge.prompts) == 2


def test_the_suites_judge_is_called_only_when_it_is_named(cli, model_server):
    model_server.reply = same_unless_rude
    Path("suite.json").write_text(json.dumps({"judge": {"model": "grader", "base_url": model_server.url}}))
    command = ["shadow", save_chats(rude="Go away."), "--agent", write_candidate("Hi."), "--suite", "suite.json"]
    assert json.loads(cli(*command, "--json").stdout)["left_out"] == 1 and not model_server.requests
    report = json.loads(cli(*command, "--judge", "grader", "--json").stdout)
    assert (report["agreement"], len(model_server.requests)) == (0, 1)
    assert cli(*command, "--judge", "grader").returncode and len(model_server.requests) == 1  # from the cache


def test_the_chat_passes_only_a_judge_that_was_named():
    model, arguments = ScriptedChatModel(same_unless_rude), {"logs": save_chats(rude="Go away.")}
    for options, calls in (({"model": model}, 0), ({"judge": model}, 1)):
        shadow = next(each for each in evaluator_tools(approve=True, **options) if each.name == "shadow")
        text = shadow.invoke(arguments | {"agent": write_candidate("Hi.")})
        assert (len(model.prompts), "One is rude." in text) == (calls, bool(calls))


@pytest.mark.parametrize(("reply", "cause"), [(Failure(401), "cannot be used"), ("No idea.", "no verdict")])
def test_a_failing_judge_leaves_it_not_measured(model_server, reply, cause):
    model_server.reply = lambda request: reply
    suite = {"judge": {"model": "grader", "base_url": model_server.url}}
    report = shadow_files(save_chats(a="Hello.", b="Hi."), ScriptedChatModel(["Hi."]), suite, judge="grader")
    assert report.outcome == "not_measured" and cause in report.reasons[0]


def test_neither_the_store_nor_the_judge_gets_a_personal_detail_or_secret():
    private = ["ann@corp.test", "13912345678", "Ann Baker", "tiger-lily-42"]
    details = f"My name is {private[2]}, phone {private[1]}, code {private[3]}."
    messages = [{"role": "user", "content": details}, {"role": "assistant", "content": f"Hello {private[2]}."}]
    Path("log.jsonl").write_text(json.dumps({"id": private[0], "messages": messages}))
    judge, candidate = ScriptedChatModel(same_unless_rude), ScriptedChatModel([f"Welcome, {private[2]}."])
    assert shadow_files("log.jsonl", candidate, {"secrets": private[3:]}, judge=judge).agreed == 1
    crashing = ScriptedChatModel([ValueError(details)])
    assert shadow_files("log.jsonl", crashing, {"secrets": private[3:]}).disagreements
    assert details in str(candidate.prompts)
    assert not [each for each in private if each.encode() in stored_bytes() or each in str(judge.prompts)]


def test_live_shadows_of_one_name_add_to_one_run(cli):
    judge = ScriptedChatModel(same_unless_rude)
    shadows = [
        Shadow(ScriptedChatModel(["Hello."]), ScriptedChatModel([reply]), judge=judge) for reply in ("Hi.", "Go away.")
    ]
    for number in range(4):
        shadows[number % 2].invoke("Hi", thread(number))
        shadows[number % 2].flush()
    assert shadows[0].report().agreement == 0.5
    shadows[0].invoke("Hi")
    shadows[0].flush()
    report = json.loads(cli("shadow", "--live", "shadow", "--json").stdout)
    (run,) = list_runs(Store())
    stored = run.report()
    assert (report["run_id"], report["agreed"], stored.summary.judge_calls) == (run.id, 3, 5)
    assert [trial.status for trial in stored.trials] == ["passed", "failed", "passed", "failed", "passed"]
    assert [case.id for case in run.suite.cases] == [trial.case_id for trial in stored.trials]
    assert json.loads(cli("traffic", "--json").stdout) == {"shadow/shadow": 5}


def test_a_live_judge_is_not_awaited_and_keeps_off_the_async_client():
    go = threading.Event()

    class Judge(ScriptedChatModel):
        async def _agenerate(self, *args, **kwargs):
            raise AssertionError("the async client was used")

    judge = Judge(lambda prompt: go.wait(30) and same_unless_rude(prompt))
    shadow = Shadow(ScriptedChatModel(["Hello."]), ScriptedChatModel(["Hi."]), judge=judge)
    assert [shadow.invoke("Hi").content for _ in range(3)] == ["Hello."] * 3
    assert not shadow.flush(0)
    go.set()
    assert shadow.report().agreed == 3


def test_a_live_candidate_that_is_refused_gets_no_further_turn():
    built = []
    shadow = Shadow(live_agent(), Factory(lambda: built.append(1) or (lambda given: "Done.")))
    for _ in range(2):
        shadow.invoke(request("Refund order 7"))
        shadow.flush()
    report = shadow.report()
    assert (report.outcome, built) == ("not_measured", [1]) and "cannot be intercepted" in report.reasons[0]


def test_a_shadows_run_is_the_latest_only_for_looking_at(cli):
    cases = [{"id": "a", "task_description": "Where is order 7?", "expected": {"tools_called": ["query_order"]}}]
    ordinary = evaluate(live_agent(), cases, real_tools="all", rounds=1)
    shadowed = shadow_files(record(["Refund order 7"]), live_agent())
    live = Shadow(live_agent(), live_agent())
    live.invoke(request("Refund order 7"))
    live.flush()
    assert json.loads(cli("show", "--json").stdout)["run_id"] == shadowed.run_id
    assert "shadow --live" in cli("show", list_runs(Store())[0].id).stderr
    assert json.loads(cli("baseline", "v1", "--json").stdout)["run_id"] == ordinary.run_id
    again = evaluate(live_agent(), cases, real_tools="all", rounds=1, baseline="latest")
    assert [point.run_id for point in again.trend.points] == [ordinary.run_id, again.run_id]
    assert again.gate.baseline_run_id == ordinary.run_id
    with pytest.raises(EvaluatorError, match="cannot be scored"):
        score(shadowed.run_id)
