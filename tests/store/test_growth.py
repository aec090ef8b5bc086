import json
import threading
from pathlib import Path

from langchain_core.messages import HumanMessage, RemoveMessage
from shop_agents import case

from evaluator_agent import TrajectoryRecorder, build_chat, build_graph, evaluate
from evaluator_agent.analysis.calibration import Rating
from evaluator_agent.graph import schedule
from evaluator_agent.reporting.comparison import compare_stored
from evaluator_agent.reporting.files import page_of
from evaluator_agent.store import Store
from evaluator_agent.store.baselines import lock_run
from evaluator_agent.store.pruning import prune_store
from evaluator_agent.store.runs import find_run, list_runs, save_ratings
from evaluator_agent.testing import ScriptedChatModel

THREAD = {"configurable": {"thread_id": "long"}}


def agent(messages):
    return "Fine. " * 5000


def run(name="suite", **options):
    return evaluate(agent, {"name": name, "cases": [case()]}, **options).run_id


def stored_ids():
    return [run.id for run in reversed(list_runs(Store()))]


def count(table):
    return Store().query(f"SELECT count(*) FROM {table}")[0][0]


def test_a_chat_thread_takes_space_in_proportion_to_its_length():
    chat, sizes = build_chat(ScriptedChatModel(lambda messages: "Hello. " * 200)), []
    for turn in range(60):
        chat.invoke({"messages": [("user", f"Hi {turn}")]}, THREAD)
        sizes.append(Store().query("PRAGMA page_count")[0][0])
    assert sizes[59] - sizes[39] < 1.5 * (sizes[20] - sizes[0])
    messages = build_chat().get_state(THREAD).values["messages"]
    assert [message.text for message in messages[::2]] == [f"Hi {turn}" for turn in range(60)]


def test_a_chat_thread_can_be_edited_and_branched():
    chat = build_chat(ScriptedChatModel(lambda messages: messages[-1].text.upper()))
    for words in ("a", "b"):
        messages = chat.invoke({"messages": [("user", words)]}, THREAD)["messages"]
    chat.update_state(THREAD, {"messages": [HumanMessage("x", id=messages[0].id), RemoveMessage(messages[1].id)]})
    assert [each.text[0] for each in chat.get_state(THREAD).values["messages"]] == ["x", "b", "B"]
    early = next(each for each in chat.get_state_history(THREAD) if len(each.values["messages"]) == 2 and not each.next)
    branched = chat.invoke({"messages": [("user", "c")]}, early.config)["messages"]
    assert [each.text[0] for each in branched] == ["a", "A", "c", "C"]


def test_a_run_of_many_batches_keeps_few_checkpoints(monkeypatch):
    monkeypatch.setattr(schedule, "WAVE_SIZE", 1)
    run(rounds=30)
    assert count("checkpoints") == 1
    graph = build_graph(agent=agent)
    graph.invoke({"suite": [case()], "rounds": 30}, THREAD)
    assert count("checkpoints") == 21 and graph.get_state(THREAD).values["outcome"] == "passed"


def test_prune_lists_then_deletes_and_gives_the_space_back(cli):
    locked, reviewed, *old, newest = (run() for _ in range(6))
    other = run("other")
    lock_run(Store(), "v1", locked)
    save_ratings(find_run(Store(), reviewed), [Rating(trial="a#1", rater="ann", score=4)])
    compare_stored(Store(), old[0], newest)

    listing = cli("prune", "--keep", "1").stdout
    assert all(run_id in listing for run_id in old) and "would delete 3 runs" in listing and count("runs") == 7
    done = json.loads(cli("prune", "--keep", "1", "--yes", "--json").stdout)
    assert {each["run_id"] for each in done["runs"]} == set(old) and done["spared"].keys() == {locked, reviewed}
    assert stored_ids() == [locked, reviewed, newest, other]
    assert {path.name for path in Path(".evaluator/runs").iterdir()} == set(stored_ids())
    assert not any(Path(".evaluator/comparisons").iterdir())
    assert (count("trajectories"), count("results"), count("checkpoints")) == (12, 12, 4)
    assert done["freed_bytes"] > 9 * 30_000 and Store().query("PRAGMA freelist_count") == [(0,)]
    assert len(evaluate(agent, {"cases": [case()]}, baseline="v1").trend.points) == 4


def test_prune_keeps_what_a_kept_run_is_compared_with_but_no_longer_chain():
    _, second, third = run(), run(baseline="latest"), run(baseline="latest")
    prune_store(Store(), 1, None, delete=True)
    assert stored_ids() == [second, third]
    page_of(find_run(Store(), second)).unlink()
    assert page_of(find_run(Store(), second)).exists()


def test_prune_leaves_a_running_run_and_its_baseline():
    started, go, reports = threading.Event(), threading.Event(), []

    def slow(messages):
        started.set()
        return go.wait(60) and "Fine."

    base = run()
    running = threading.Thread(target=lambda: reports.append(evaluate(slow, [case()], baseline=base[:6])))
    running.start()
    assert started.wait(60)
    pruning = prune_store(Store(), 0, None, delete=True)
    go.set()
    running.join()
    assert not pruning.runs and stored_ids() == [base, reports[0].run_id]


def test_only_age_takes_chat_threads_and_recorded_conversations():
    run()
    model, recorder = ScriptedChatModel("Hello."), TrajectoryRecorder(store=".evaluator")
    build_chat(model).invoke({"messages": [("user", "Hi")]}, THREAD)
    model.invoke("Hi", {"callbacks": [recorder]})
    recorder.flush()
    assert prune_store(Store(), None, 1, delete=True).describe() == "There is nothing to delete."
    prune_store(Store(), 0, None, delete=True)
    assert (count("runs"), count("messages"), count("traffic")) == (0, 2, 1)
    pruning = prune_store(Store(), None, 0, delete=True)
    assert (pruning.threads, pruning.conversations) == (["long"], 1)
    assert [*map(count, ("messages", "checkpoints", "writes", "traffic"))] == [0] * 4
