import json
from pathlib import Path

import pytest
from langgraph_server import serving
from model_server import GOOD_VERDICT

ROOT = Path(__file__).parents[2]


@pytest.fixture
def server(model_server):
    graphs = json.loads((ROOT / "langgraph.json").read_text())["graphs"]
    with serving({name: str(ROOT / path) for name, path in graphs.items()}, Path(), EVALUATOR_MODEL="chat") as client:
        yield client


def test_the_graphs_run_under_langgraph_dev(server, model_server):
    model_server.reply = lambda request: GOOD_VERDICT
    request = {"suite": str(ROOT / "samples/suite.yaml"), "rounds": 1, "judge": "judge"}
    result = server.post("/runs/wait", json={"assistant_id": "evaluator", "input": request}).json()
    assert result.get("outcome") == "passed", result

    in_chinese = {"suite": request["suite"], "rounds": 1, "language": "zh"}
    result = server.post("/runs/wait", json={"assistant_id": "evaluator", "input": in_chinese}).json()
    assert "未指定裁判" in Path(result["files"]["json"]).read_text(encoding="utf-8")

    (assistant,) = server.post("/assistants/search", json={"graph_id": "evaluator"}).json()
    assert (
        "suite" in server.get(f"/assistants/{assistant['assistant_id']}/schemas").json()["input_schema"]["properties"]
    )

    function = {"name": "run_suite", "arguments": json.dumps({"suite": request["suite"], "rounds": 1})}
    call = {"content": None, "tool_calls": [{"id": "1", "type": "function", "function": function}]}
    replies = {"user": call, "tool": "Done."}
    model_server.reply = lambda asked: replies[asked["messages"][-1]["role"]] if "tools" in asked else GOOD_VERDICT
    wait = f"/threads/{server.post('/threads', json={}).json()['thread_id']}/runs/wait"
    paused = server.post(wait, json={"assistant_id": "chat", "input": {"messages": [["user", "Run it."]]}}).json()
    assert "Plan: run" in paused["__interrupt__"][0]["value"]["text"], paused
    done = server.post(wait, json={"assistant_id": "chat", "command": {"resume": "yes"}}).json()
    assert "PASSED shop" in done["messages"][-1]["content"], done
