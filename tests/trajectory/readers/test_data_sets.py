import json
import sys
from pathlib import Path

import pytest
from openpyxl import Workbook

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent.trajectory.readers import read_transcripts

if sys.version_info >= (3, 14):
    import zipfile
else:
    from backports.zstd import zipfile

ARGS = {"parcel": "4471"}
TRACKED = ["> Where is it?", 'track({"parcel":"4471"})', "at the depot", "At the depot."]
USER, REPLY = {"role": "user", "content": "Where is it?"}, {"role": "assistant", "content": "At the depot."}
ASK = {"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": "track", "arguments": json.dumps(ARGS)}}]}
RESULT = {"role": "tool", "tool_call_id": "c", "content": "at the depot"}
MESSAGES = [USER, ASK, RESULT, REPLY]


def sample(epoch=1, result=RESULT, **fields):
    ask = {"role": "assistant", "content": "", "tool_calls": [{"id": "c", "function": "track", "arguments": ARGS}]}
    return {"id": 7, "epoch": epoch, "target": "depot", "messages": [USER, ask, result, REPLY], **fields}


def inspect_log(*samples):
    return {"status": "success", "eval": {"task": "parcels"}, "samples": samples}


def test_inspect_epochs_are_rounds_and_a_score_is_the_recorded_outcome(read_log, steps):
    assert steps(inspect_log(sample())) == TRACKED
    failed = sample(2, RESULT | {"error": {"message": "busy"}}, scores={"s": {"value": "I"}}, limit={"type": "time"})
    found = read_log(inspect_log(sample(scores={"s": {"value": "C"}}), failed))
    assert [(each.case_id, each.round, each.success, each.trajectory.ending) for each in found] == [
        ("parcels/7", 1, True, "completed"),
        ("parcels/7", 2, False, "timeout"),
    ]
    assert found[1].trajectory.calls[0].status == "error"


@pytest.mark.parametrize("compression", [zipfile.ZIP_DEFLATED, zipfile.ZIP_ZSTANDARD])
def test_an_inspect_archive_gives_its_sound_samples(compression):
    with zipfile.ZipFile("run.eval", "w", compression) as archive:
        archive.writestr("_journal/start.json", json.dumps({"eval": {"task": "parcels"}}))
        archive.writestr("samples/7_epoch_1.json", json.dumps(sample()))
        archive.writestr("samples/8_epoch_1.json", "{")
    problems = []
    [found] = read_transcripts("run.eval", problems.append)
    assert (found.id, len(found.trajectory.calls), "8_epoch_1" in problems[0]) == ("parcels/7#1", 1, True)
    Path("run.eval").write_bytes(Path("run.eval").read_bytes()[:100])
    with pytest.raises(EvaluatorError, match="cut off"):
        list(read_transcripts("run.eval", pytest.fail))


def sharegpt(*turns, **fields):
    return {"conversations": [{"from": role, "value": value} for role, value in turns], **fields}


@pytest.mark.parametrize(
    ("asking", "answer"),
    [
        (("function_call", "{}"), ("observation", "at the depot")),
        (("gpt", "<tool_call>\n{}\n</tool_call>"), ("tool", "<tool_response>\nat the depot\n</tool_response>")),
    ],
)
def test_sharegpt_calls_are_read_as_turns_and_as_tags(steps, asking, answer):
    asking = asking[0], asking[1].format(json.dumps({"name": "track", "arguments": ARGS}))
    assert steps([sharegpt(("human", "Where is it?"), asking, answer, ("gpt", "At the depot."))]) == TRACKED


def test_parallel_sharegpt_calls_get_their_own_results(read_log):
    calls = json.dumps([{"name": "查询", "arguments": {"n": n}} for n in (1, 2)])
    turns = ("human", "包裹到哪了？"), ("function_call", calls), ("observation", '["北京", "上海"]')
    [found] = read_log(sharegpt(*turns, system="客服", tools='[{"name": "查询", "description": "查询包裹"}]'))
    trajectory = found.trajectory
    assert [(call.args["n"], call.result.content) for call in trajectory.calls] == [(1, "北京"), (2, "上海")]
    assert (trajectory.system_prompt, trajectory.tools) == ("客服", {"查询": "查询包裹"})


def test_llama_factory_writes_parts_with_values_in_its_version_1(steps):
    def turn(role, *parts):
        return {"role": role, "content": [{"type": kind, "value": value} for kind, value in parts]}

    calls = [("tool_call", json.dumps({"name": "track", "arguments": {"n": n}})) for n in (1, 2)]
    messages = [
        turn("user", ("image_url", "a.png"), ("text", "Where?")),
        turn("assistant", ("reasoning", "I could refund it."), *calls),
        turn("tool", ("text", '["Leeds", "York"]')),
        turn("assistant", ("text", "North.")),
    ]
    expected = ["> [image]\nWhere?", 'track({"n":1})', 'track({"n":2})', "Leeds", "York", "North."]
    assert steps({"messages": messages}) == steps({"chosen_messages": messages, "rejected_messages": []}) == expected


def test_an_alpaca_entry_is_its_history_and_its_last_exchange(steps):
    entry = {"instruction": "Translate", "input": "cat", "output": "猫", "history": [["Hi", "Hello"]]}
    assert steps([entry]) == ["> Hi", "Hello", "> Translate\ncat", "猫"]


def test_words_under_an_unknown_key_are_named_as_left_out(read_log, notes):
    read_log({"messages": [USER, {"role": "assistant", "content": [{"type": "text", "body": "I refunded it."}]}]})
    assert "text (1)" in notes[0]


def test_bare_messages_are_a_conversation_for_each_list_or_id(steps, read_log):
    assert steps(MESSAGES) == steps(*MESSAGES) == TRACKED
    assert len(read_log(MESSAGES, MESSAGES)) == len(read_log([MESSAGES, MESSAGES])) == 2
    rows = [message | {"conversation_id": name} for message in MESSAGES for name in "ab"]
    assert [(each.id, len(each.trajectory.events)) for each in read_log(*rows)] == [("a", 4), ("b", 4)]


def test_a_response_gives_its_hosted_calls_and_names_what_is_unknown(read_log, notes):
    said = [{"type": "output_text", "text": "At the depot."}, {"type": "hologram", "text": "I refunded it."}]
    output = [
        {"type": "reasoning", "summary": []},
        {"type": "web_search_call", "status": "completed", "action": {"query": "4471"}},
        {"type": "shell_call", "call_id": "c", "action": {"commands": ["ls"]}},
        {"type": "teleport"},
        {"type": "message", "role": "assistant", "content": said},
    ]
    response = {"id": "resp_1", "object": "response", "instructions": "Be kind.", "output": output}
    [found] = read_log({"request": {"input": "Where is it?"}, "response": response})
    trajectory = found.trajectory
    assert [(call.tool, call.request.kind) for call in trajectory.calls] == [("web_search", "hosted"), ("shell", None)]
    assert (found.id, trajectory.system_prompt, trajectory.answer) == ("resp_1", "Be kind.", "At the depot.")
    assert "hologram (1)" in notes[0] and "teleport (1)" in notes[0]
    assert read_log(response)[0].trajectory.answer == "At the depot."


def test_anthropic_has_its_system_prompt_apart_and_may_pause_at_a_hosted_call(read_log):
    paused = [{"type": "server_tool_use", "id": "s", "name": "web_fetch", "input": {"url": "u"}}]
    resumed = [
        {"type": "web_fetch_tool_result", "tool_use_id": "s", "content": "page"},
        {"type": "text", "text": "Read."},
    ]
    messages = [USER, *({"role": "assistant", "content": content} for content in (paused, resumed))]
    [found] = read_log({"system": [{"type": "text", "text": "Be kind."}], "messages": messages})
    assert [call.result.content for call in found.trajectory.calls] == ["page"]
    assert (found.trajectory.system_prompt, found.trajectory.answer) == ("Be kind.", "Read.")


def read_sheet(text, encoding="utf-8"):
    Path("chats.csv").write_text(text, encoding=encoding)
    found = read_transcripts("chats.csv", pytest.fail)
    return {each.id: [event.content for event in each.trajectory.events] for each in found}


@pytest.mark.parametrize(
    "sheet",
    [
        "Conversation ID,Role,Content\na,user,Hi\nb,Customer,Yo\na,assistant,Hello\nb,bot,Hey\n",
        "id;speaker;text\na;user;Hi\n;agent;Hello\nb;user;Yo\n;agent;Hey\n",
        "session_id,time,role,message\na,1700000001,ai,Hello\na,1700000000,human,Hi\nb,,user,Yo\nb,,ai,Hey\n",
        "id,question,answer\na,Hi,Hello\nb,Yo,Hey\n",
        'id,messages\na,"[{""role"": ""user"", ""content"": ""Hi""}, {""role"": ""ai"", ""content"": ""Hello""}]"\n'
        'b,"[{""from"": ""human"", ""value"": ""Yo""}, {""from"": ""gpt"", ""value"": ""Hey""}]"\n',
    ],
)
def test_a_sheet_may_have_a_row_for_a_message_an_exchange_or_a_conversation(sheet):
    assert read_sheet(sheet) == {"a": ["Hi", "Hello"], "b": ["Yo", "Hey"]}


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        ("2024/3/9 9:59", "2024/3/10 10:00"),
        ("31/01/2024 23:59", "01/02/2024 00:00"),
        ("1/31/2024 11:59 PM", "2/1/2024 12:00 AM"),
        ("03.04.2024 09:00", "03.04.2024 10:00"),
        ("15 Mar 2024 09:00", "15 Mar 2024 10:00"),
        ("2024年3月9日 上午11:00", "2024年3月9日 下午1:00"),
        ("45366.41", "45366.42"),
        ("1700000000.5", "1700000001.5"),
    ],
)
def test_rows_are_put_in_order_by_times_as_spreadsheets_write_them(earlier, later):
    question, answer = f"a,{earlier},user,Hi\n", f"a,{later},bot,Hello\n"
    for rows in (question + answer, answer + question):
        assert read_sheet(f"session_id,time,role,text\n{rows}") == {"a": ["Hi", "Hello"]}


@pytest.mark.parametrize(("first", "second"), [("23:59", "00:01"), ("900", "40"), ("02/01/2024", "01/02/2024")])
def test_times_that_give_no_sure_order_leave_the_rows_as_they_are(first, second):
    rows = f"a,{first},user,Hi\na,{second},bot,Hello\n"
    assert read_sheet(f"session_id,time,role,text\n{rows}") == {"a": ["Hi", "Hello"]}


def test_a_conversation_within_one_minute_runs_the_way_that_the_others_do():
    rows = "b,2024/3/9 9:05,bot,Hey\nb,2024/3/9 9:05,user,Yo\na,2024/3/9 9:01,bot,Hello\na,2024/3/9 9:00,user,Hi\n"
    assert read_sheet(f"session_id,time,role,text\n{rows}") == {"a": ["Hi", "Hello"], "b": ["Yo", "Hey"]}


def test_a_worksheet_of_notes_is_passed_over_by_name(notes):
    book = Workbook()
    book.active.append(["Exported on Monday"])
    chats = book.create_sheet("Chats")
    for row in (["question", "answer"], ["Hi", "Hello"]):
        chats.append(row)
    book.save("chats.xlsx")
    [found] = read_transcripts("chats.xlsx", pytest.fail, notes.append)
    assert (found.trajectory.answer, "chats.xlsx [Sheet] was left out" in notes[0]) == ("Hello", True)


def test_a_chinese_sheet_gives_its_calls():
    rows = "会话ID,角色,内容,工具,参数\n1,用户,我的包裹到哪里了,,\n"
    rows += '1,工具,在分拣中心,track,"{""n"": 7}"\n1,客服,您的包裹在分拣中心。,,\n'
    assert read_sheet(rows, "gbk") == {
        "1": ["我的包裹到哪里了", 'track({"n":7})', "在分拣中心", "您的包裹在分拣中心。"]
    }


@pytest.mark.parametrize(
    ("sheet", "cause"), [("who,what\nme,Hi\n", "columns who, what"), ("role,text\nnarrator,Hi\n", "row 2.*narrator")]
)
def test_a_sheet_that_is_not_understood_is_refused_by_name(sheet, cause):
    with pytest.raises(EvaluatorError, match=cause):
        read_sheet(sheet)
