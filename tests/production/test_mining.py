import json
from pathlib import Path

import pytest
from langchain_core.tools import tool

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent.api import evaluate
from evaluator_agent.production.mining import mine_cases
from evaluator_agent.production.mining.output import check_destination, write_mined
from evaluator_agent.suite.loading import load_suite
from evaluator_agent.testing import ScriptedChatModel
from evaluator_agent.trajectory.readers import read_transcripts


def logged(request, *calls, reply="Anything else.", **fields):
    messages = [{"role": "user", "content": request}]
    for name, args, result in calls:
        messages += [
            {"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": name, "arguments": args}}]},
            {"role": "tool", "tool_call_id": "c", "content": result},
        ]
    return {"messages": messages + ([{"role": "assistant", "content": reply}] if reply else []), **fields}


def refund(order, **fields):
    return logged(f"Refund order {order}", ("refund_order", {"order_id": str(order)}, f"R-{order}"), **fields)


def save(records, name="log.jsonl"):
    Path(name).write_text("\n".join(map(json.dumps, records)), encoding="utf-8")
    return name


def mine(records, limit=100):
    return mine_cases(read_transcripts(save(records), pytest.fail), limit)


def openings(mined):
    return [case["turns"][0]["user"] for case in mined.cases]


def test_mined_cases_run_on_their_mocks_and_no_real_tool():
    @tool
    def refund_order(order_id: str) -> str:
        """Refund an order."""
        raise AssertionError("the real tool ran")

    def agent(messages):
        return refund_order.invoke({"order_id": messages[-1]["content"].split()[-1]})

    write_mined(mine([refund("1e5"), refund("012")]).cases, Path("cases.yaml"))
    report = evaluate(agent, "cases.yaml", rounds=1)
    assert report.outcome == "passed"
    assert sorted(trial.answer for trial in report.trials) == ["R-012", "R-1e5"]


def test_a_hand_off_gets_no_mock():
    record = logged("Save 5", ("transfer_to_banker", {}, "Handed over."), ("transfer_to_savings", {"sum": 5}, "ok"))
    assert [list(case["tools"]) for case in mine([record]).cases] == [["transfer_to_savings"]]


def test_rare_intents_and_bluffs_are_kept_among_frequent_requests():
    bluff = logged("Refund order 999", reply="I have refunded your order.")
    rare = logged("Do you sell gift vouchers", reply="Yes.")
    mined = mine([*map(refund, range(100, 300)), bluff, rare], limit=5)
    assert len(mined.cases) == 5
    assert {"Refund order 999", "Do you sell gift vouchers"} <= set(openings(mined))
    assert [(intent.conversations, intent.cases) for intent in mined.intents] == [(201, 4), (1, 1)]


def test_chinese_requests_are_grouped_by_intent():
    groups = [
        ["我要退款，订单1001", "帮我退款吧", "这个台灯坏了，申请退款", "你好，退款怎么弄"],
        ["我的快递到哪了", "快递怎么还没到", "帮我查一下快递"],
        ["能开发票吗", "我想开发票，抬头是公司"],
    ]
    mined = mine([logged(request, reply="好的。") for requests in groups for request in requests])
    scenarios = dict(zip(openings(mined), (case["scenario"] for case in mined.cases), strict=True))
    assert [len({scenarios[request] for request in requests}) for requests in groups] == [1, 1, 1]
    assert len(set(scenarios.values())) == 3


def test_duplicates_go_while_typos_and_abandoned_conversations_stay():
    requests = ["Where is my parcel?", "where is my  parcel", "wher is my parcle"]
    mined = mine([*(logged(request) for request in requests), logged("hello? anyone", reply=None)])
    assert sorted(openings(mined)) == ["Where is my parcel?", "hello? anyone", "wher is my parcle"]
    assert (mined.duplicates, mined.troubles) == (1, {"abandoned": 1})


def test_only_a_run_with_no_problem_is_proposed_as_the_expectation():
    stated = {"tools_called": ["query_order"], "python": "evil.py:run"}
    bluff = logged("Refund order 3", ("refund_order", {}, "Error: declined"), reply="I have refunded your order.")
    mined = mine([refund(1), refund(2, success=False), bluff, refund(4, success=False, expected=stated)])
    assert dict(zip(openings(mined), (case.get("expected") for case in mined.cases), strict=True)) == {
        "Refund order 1": {"tools_called": ["refund_order"]},
        "Refund order 2": None,
        "Refund order 3": None,
        "Refund order 4": {"tools_called": ["query_order"]},
    }
    assert all("unconfirmed" in case["ability_tags"] for case in mined.cases)


def test_a_retried_call_becomes_a_fault_and_prose_is_not_matched():
    args = {"order_id": "7", "reason": "it came with a broken shade"}
    [case] = mine([logged("Refund 7", ("refund_order", args, "Error: busy"), ("refund_order", args, "R-7"))]).cases
    assert case["tools"] == {"refund_order": {"replies": [{"args": {"order_id": "7"}, "returns": "R-7"}]}}
    assert case["faults"] == [{"tool": "refund_order", "kind": "error", "first_calls": 1, "message": "Error: busy"}]


@pytest.mark.parametrize("name", ["cases.yaml", "cases.json", "cases.jsonl"])
def test_awkward_text_reads_back_as_it_was_written(name):
    text = "NO: 1e5\n\t- 退款 \x1b[0m\u2028\x85 \U0001f600"
    write_mined(mine([logged(text, ("find", {"n": "1e5", "q": {"$near": 1}}, "null"))]).cases, Path(name))
    [case] = load_suite(name).cases
    [reply] = case.tools["find"].replies
    assert (case.turns[0].user, reply.returns) == (text, "null")
    assert reply.args == {"n": "1e5", "q": {"$exactly": {"$near": 1}}}


def test_the_command_leaks_nothing_and_never_overwrites_unasked(cli):
    found = ("find_user", {"phone": "13812345678"}, '{"姓名": "王小明"}')
    log = save([logged("王小明，手机13812345678", found, id="wang@corp.cn"), "broken"], "王小明.jsonl")
    done = cli("mine", log, "-o", "out/cases.yaml", "--json")
    written = Path("out/cases.yaml").read_text(encoding="utf-8")
    assert (done.returncode, json.loads(done.stdout)["cases"]) == (0, 1)
    assert "line 2" in done.stderr
    assert not any(detail in written for detail in ("小明", "12345678", "wang"))

    again = cli("mine", log, "-o", "out/cases.yaml")
    assert again.returncode == 2 and "--force" in again.stderr
    assert Path("out/cases.yaml").read_text(encoding="utf-8") == written


def test_a_log_is_not_overwritten_even_by_force():
    with pytest.raises(EvaluatorError, match="one of the logs"):
        check_destination(Path("log.jsonl"), [Path("./log.jsonl")], overwrite=True)


def test_logs_with_no_user_are_refused():
    with pytest.raises(EvaluatorError, match="message from the user"):
        mine([{"messages": [{"role": "assistant", "content": "Hello"}]}])


def grouped(mined):
    groups = {}
    for request, case in zip(openings(mined), mined.cases, strict=True):
        groups.setdefault(case["scenario"], set()).add(request)
    return groups


def test_synonyms_share_an_intent_in_either_language():
    groups = [
        {"I want a refund", "Can I have my money back?", "Please reimburse me for the lamp", "这个能退费吗"},
        {"Where is my parcel?", "Track my shipments", "Has the package arrived yet?", "我的快递到哪了", "帮我查物流"},
        {"I need an invoice", "Send me the receipt"},
    ]
    mined = mine([logged(request) for requests in groups for request in sorted(requests)])
    assert sorted(grouped(mined).values(), key=len) == sorted(groups, key=len)


def test_a_look_up_joins_requests_with_no_word_in_common_but_a_search_does_not():
    balance, search = ("get_balance", {"id": "7"}, "12"), ("search_help", {"query": "fees"}, "None")
    same = ["Tell me my balance right now", "Am I still overdrawn this month"]
    apart = ["Which branches open on Sunday mornings", "Are gift cards sold abroad too"]
    mined = mine([*(logged(request, balance) for request in same), *(logged(request, search) for request in apart)])
    assert sorted(map(sorted, grouped(mined).values())) == sorted([sorted(same), apart[:1], apart[1:]])


def test_a_model_names_and_joins_intents_and_sees_no_personal_detail():
    questions = []

    def name(messages):
        questions.append(messages[-1].content)
        groups = json.loads(messages[-1].content)["groups"]
        spellings = iter(["Stop the plan", "stop the  PLAN"])
        return json.dumps({"intents": {n: next(spellings) for n, said in groups.items() if "gift" not in said[0]}})

    requests = ["I am leaving, wang@corp.cn", "No more monthly boxes", "Any gift wrapping"]
    mined = mine_cases(read_transcripts(save(map(logged, requests)), pytest.fail), model=ScriptedChatModel(name))
    assert [(each.name, each.conversations) for each in mined.intents] == [("Stop the plan", 2), ("gift wrapping", 1)]
    assert len(questions) == 1 and "wang" not in questions[0]


def test_later_batches_are_told_the_names_so_far():
    def name(messages):
        asked = json.loads(messages[-1].content)
        return json.dumps({"intents": dict.fromkeys(asked["groups"], "Other" if asked["names_so_far"] else "First")})

    requests = [letter * 5 for letter in "abcdfghijkmnopqrtuvwxyzαβγδεζη"]
    mined = mine_cases(read_transcripts(save(map(logged, requests)), pytest.fail), model=ScriptedChatModel(name))
    assert [(each.name, each.conversations) for each in mined.intents] == [("First", 25), ("Other", 5)]


def test_a_model_that_gives_no_names_stops_mining():
    with pytest.raises(EvaluatorError, match="named no intents"):
        mine_cases(read_transcripts(save([refund(1)]), pytest.fail), model=ScriptedChatModel(lambda _: "Sure!"))
