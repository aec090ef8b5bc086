import asyncio
import json
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from live_traffic import lines_of, live_agent, request, thread
from shop_agents import stored_bytes

from evaluator_agent import EvaluatorError, TrajectoryRecorder, score
from evaluator_agent.store import Store
from evaluator_agent.testing import ScriptedChatModel


def user_inputs(trajectory):
    return [event.content for event in trajectory.events if event.event_type == "user_input"]


def exported(recorder):
    recorder.export("traffic.jsonl")
    return lines_of("traffic.jsonl")


def user_words(line):
    return [message["content"] for message in line["messages"] if message["role"] == "user"]


def test_with_no_arguments_it_records_in_memory_only():
    recorder = TrajectoryRecorder()
    assert recorder.trajectory is None
    live_agent().invoke(request("Refund order 7"), {"callbacks": [recorder]})
    trajectory = recorder.trajectory
    assert user_inputs(trajectory) == ["Refund order 7"]
    assert [(c.tool, c.args, c.status) for c in trajectory.calls] == [
        ("query_order", {"order_id": "7"}, "ok"),
        ("refund_order", {"order_id": "7"}, "ok"),
    ]
    assert [reply.content for reply in trajectory.replies] == ["The system says: refunded, R-1"]
    assert not any(Path().iterdir())


def test_concurrent_requests_stay_apart_and_memory_is_bounded():
    recorder, agent = TrajectoryRecorder(keep=20), live_agent()
    config = {"callbacks": [recorder]}
    agent.batch([request(f"order {n}") for n in range(12)], config)
    asyncio.run(agent.abatch([request(f"order {n}") for n in range(12, 24)], config))
    assert len(recorder.trajectories) == 20
    for each in recorder.trajectories:
        assert user_inputs(each) == [f"order {call.args['order_id']}" for call in each.calls]


def test_a_streamed_chain_and_a_bare_model():
    recorder = TrajectoryRecorder(store="store")
    model = ScriptedChatModel(["你好"])
    chain = ChatPromptTemplate([("system", "Be brief."), ("user", "{topic}")]) | model | StrOutputParser()
    list(chain.stream({"topic": "退货"}, thread("a", recorder)))
    chain.invoke({"topic": "发票"}, thread("a", recorder))
    model.invoke("hello", {"callbacks": [recorder]})
    assert [(user_inputs(each), each.answer) for each in recorder.trajectories] == [
        ([words], "你好") for words in ("退货", "发票", "hello")
    ]
    assert list(map(user_words, exported(recorder))) == [["退货", "发票"], ["hello"]]


def test_a_crash_reaches_the_caller_and_is_recorded():
    recorder = TrajectoryRecorder(store="store")
    with pytest.raises(RuntimeError, match="boom"):
        live_agent(script=[RuntimeError("boom")]).invoke(request("hi"), {"callbacks": [recorder]})
    assert recorder.trajectory.ending == "crashed"
    assert exported(recorder)[0]["success"] is False


@pytest.mark.parametrize("remembers", [True, False])
def test_turns_served_by_two_processes_form_one_conversation(remembers):
    recorders = [TrajectoryRecorder(store="store") for _ in range(2)]
    agent = live_agent(checkpointer=InMemorySaver() if remembers else None)
    turns = ["Where is order 1?", "And order 2?", "Refund order 2"]
    for number, words in enumerate(turns):
        agent.invoke(request(words), thread("t", recorders[number % 2]))
        recorders[number % 2].flush()
    (line,) = exported(recorders[0])
    assert user_words(line) == turns
    assert sum(message["role"] == "tool" for message in line["messages"]) == 4


def test_a_call_that_waited_for_approval_is_recorded_once():
    recorder = TrajectoryRecorder(store="store")
    agent = live_agent(checkpointer=InMemorySaver(), middleware=[HumanInTheLoopMiddleware({"refund_order": True})])
    agent.invoke(request("Refund order 7"), thread("t", recorder))
    assert recorder.trajectory.ending == "interrupted"
    agent.invoke(Command(resume={"decisions": [{"type": "approve"}]}), thread("t", recorder))
    recorder.export("traffic.jsonl")
    (trial,) = score("traffic.jsonl").trials
    assert [(call.tool, call.status) for call in trial.tool_calls] == [("query_order", "ok"), ("refund_order", "ok")]


def test_the_store_gets_no_personal_detail_key_or_secret():
    recorder = TrajectoryRecorder(store=".evaluator", secrets=["tiger-lily-42"])
    agent, private = live_agent(), ["13912345678", "ann@corp.test", "sk-" + "a1" * 15, "tiger-lily-42"]
    agent.invoke(request(f"order 1, reach me at {' or '.join(private)}"), thread("ann@corp.test", recorder))
    agent.invoke(request("13700001111 or 13912345678, order 1"), thread("ann@corp.test", recorder))
    first, second = user_words(exported(recorder)[0])
    assert not any(detail.encode() in stored_bytes() for detail in private)
    assert second.split()[2].rstrip(",") in first and second.split()[0] not in first


def test_sampling_takes_whole_conversations():
    recorder, model = TrajectoryRecorder(store="store", sample=0.3), ScriptedChatModel(["ok"])
    for words in ("one", "two"):
        for number in range(100):
            model.invoke(words, {"callbacks": [recorder], "metadata": {"session_id": number}})
    lines = exported(recorder)
    assert 15 < len(lines) < 45
    assert all(user_words(line) == ["one", "two"] for line in lines)
    with pytest.raises(EvaluatorError, match="from 0 to 1"):
        TrajectoryRecorder(sample=30)


def test_a_broken_or_locked_store_never_touches_the_request(capfd):
    Path("file").write_text("not a folder")
    broken, locked = TrajectoryRecorder(store="file"), TrajectoryRecorder(store="store")
    rival = sqlite3.connect(Store("store").path)
    rival.execute("BEGIN IMMEDIATE")
    output = live_agent().invoke(request("order 1"), thread("t", broken, locked))
    assert output["messages"][-1].content.endswith("shipped")
    assert broken.flush() and broken.lost == 1
    assert not locked.flush(0.05)
    rival.close()
    assert len(exported(locked)) == 1
    assert capfd.readouterr() == ("", "")


def test_traffic_is_flushed_at_exit_and_exported_by_the_command(cli):
    program = (
        "from evaluator_agent import TrajectoryRecorder\n"
        "from evaluator_agent.testing import ScriptedChatModel\n"
        "ScriptedChatModel(['好']).invoke('在吗', {'callbacks': [TrajectoryRecorder(store='.evaluator')]})"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
    assert json.loads(cli("traffic", "--json").stdout) == {"recorder/live": 1}
    assert cli("traffic", "-o", "out.jsonl").returncode == 0
    assert user_words(lines_of("out.jsonl")[0]) == ["在吗"]
    again = cli("traffic", "-o", "out.jsonl")
    assert again.returncode == 2 and "--force" in again.stderr


SERVERS = """
import multiprocessing
from evaluator_agent import TrajectoryRecorder
from evaluator_agent.testing import ScriptedChatModel

fork, recorder = multiprocessing.get_context("fork"), TrajectoryRecorder(store="store")
together = fork.Barrier(4)

def serve(process):
    for turn in range(30):
        together.wait()
        config = {"callbacks": [recorder], "metadata": {"thread_id": turn % 2}}
        ScriptedChatModel("ok").invoke(f"ask {process} {turn}", config)

for process in range(4):
    fork.Process(target=serve, args=[process]).start()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_processes_that_share_conversations_and_never_flush_store_each_turn_once():
    subprocess.run([sys.executable, "-c", SERVERS], check=True)
    stored = [words for line in exported(TrajectoryRecorder(store="store")) for words in user_words(line)]
    assert sorted(stored) == sorted(f"ask {process} {turn}" for process in range(4) for turn in range(30))


@pytest.mark.parametrize("processes", [1, 2])
def test_a_long_conversation_is_kept_whole_with_one_stand_in_for_a_detail(processes):
    recorders, model, history = (
        [TrajectoryRecorder(store="store") for _ in range(processes)],
        ScriptedChatModel("ok"),
        [],
    )
    for turn in range(110):
        history.append(("user", f"turn {turn} from ann@corp.test"))
        recorder = recorders[turn % processes]
        history.append(model.invoke(history, {"callbacks": [recorder], "metadata": {"thread_id": "t"}}))
        recorder.flush()
    (line,) = exported(recorders[0])
    assert user_words(line) == [f"turn {turn} from person1@example.com" for turn in range(110)]


def test_a_turn_that_is_stored_after_the_next_one_is_there_once_with_its_calls():
    slow, quick = TrajectoryRecorder(store="store"), TrajectoryRecorder(store="store")
    with Store("store").transaction():  # holds up both writers, so either may come first
        answer = live_agent().invoke(request("Where is order 1?"), thread("t", slow))["messages"][-1].text
        history = [("user", "Where is order 1?"), ("assistant", answer), ("user", "And order 2?")]
        live_agent().invoke({"messages": history}, thread("t", quick))
    live_agent().invoke({"messages": history}, thread("u", quick))
    quick.flush()
    live_agent().invoke(request("Where is order 1?"), thread("u", slow))
    for line in exported(slow):
        assert user_words(line) == ["Where is order 1?", "And order 2?"]
        assert sum(message["role"] == "tool" for message in line["messages"]) == 2


def test_what_was_not_stored_is_told_at_exit():
    Path("file").write_text("not a folder")
    program = (
        "from evaluator_agent import TrajectoryRecorder\n"
        "from evaluator_agent.testing import ScriptedChatModel\n"
        "recorder = TrajectoryRecorder(store='file')\n"
        "ScriptedChatModel('ok').invoke('Hi', {'callbacks': [recorder]})"
    )
    assert "1 record" in subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_a_forked_child_goes_on_recording_after_its_parent_has_left():
    program = """
import os, time
from evaluator_agent import TrajectoryRecorder
from evaluator_agent.testing import ScriptedChatModel

recorder, parent, (reader, writer) = TrajectoryRecorder(store="store"), os.getpid(), os.pipe()

def ask(words):
    ScriptedChatModel("ok").invoke(words, {"callbacks": [recorder]})
    recorder.flush()

ask("parent")
if os.fork():
    os.read(reader, 1)
else:
    ask("before")
    os.write(writer, b".")
    while os.getppid() == parent:
        time.sleep(0.01)
    ask("after")
    os._exit(0)
"""
    subprocess.run([sys.executable, "-c", program], check=True, stdout=subprocess.PIPE)  # the pipe ends with the child
    assert list(map(user_words, exported(TrajectoryRecorder(store="store")))) == [["parent"], ["before"], ["after"]]
