import json
import re
import threading
import time
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import chain

import pytest
from shop_agents import case, write_project

AGENT = """
from langchain_core.runnables import RunnableLambda
agent = RunnableLambda(lambda state: "Fine.", name="the-agent")
"""


@pytest.fixture
def langsmith():
    """A slow LangSmith on loopback, which keeps what it is sent while `answers` is set."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            time.sleep(0.3)
            server.answers.wait()
            server.received += body
            self.send_response(200)
            self.send_header("Content-Length", "2")
            self.end_headers()
            self.wfile.write(b"{}")

        do_GET = do_POST

        def log_message(self, *args):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.received, server.answers, server.handle_error = b"", threading.Event(), lambda *args: None
    server.env = {
        "LANGSMITH_TRACING": "true",
        "LANGSMITH_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
        "LANGSMITH_API_KEY": "made-up",
        "LANGSMITH_DISABLE_RUN_COMPRESSION": "true",
    }
    threading.Thread(target=server.serve_forever, daemon=True).start()
    write_project(AGENT, [case()], rounds=5)
    yield server
    server.answers.set()
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize("options", [[], ["--workers", "2"]])
def test_every_trace_is_sent_before_the_command_exits(cli, langsmith, options):
    langsmith.answers.set()
    assert cli("run", "suite.json", *options, env=langsmith.env).returncode == 0
    names = re.findall(rb'"name":"([\w-]+)"', langsmith.received)
    assert names.count(b"the-agent") >= 5 and b"report" in names


def test_an_endpoint_that_never_answers_does_not_hold_the_command(cli, langsmith):
    done = cli("run", "suite.json", env=langsmith.env)
    assert done.returncode == 0 and "Some traces were not sent" in done.stderr


def sent_runs(received):
    """The runs in what the server got, by id, with each patch applied."""
    runs = defaultdict(dict)
    for run_id, field, body in re.findall(
        rb'name="(?:post|patch)\.([\w-]+)\.?(\w*)"\r\n.*?\r\n\r\n(.*?)\r\n--', received, re.S
    ):
        value = json.loads(body)
        runs[run_id.decode()] |= {field.decode(): value} if field else value
    text = received.decode(errors="replace")
    for start in re.finditer(r'\{"(?:post|patch)":\[', text):  # an older client sends batches of plain JSON
        for run in chain(*json.JSONDecoder().raw_decode(text, start.start())[0].values()):
            runs[run["id"]] |= {field: value for field, value in run.items() if value is not None}
    return runs


@pytest.mark.parametrize("options", [[], ["--workers", "1"]])
def test_a_trials_trace_carries_its_case_round_run_and_scores(cli, langsmith, options):
    langsmith.answers.set()
    write_project(AGENT + "half = lambda case, trajectory: 0.5", [case()], rounds=2, metrics={"half": "agent.py:half"})
    done = cli("run", "suite.json", "--json", *options, env=langsmith.env | {"LANGSMITH_PROJECT": "mine"})
    runs = sent_runs(langsmith.received)
    agents = [each for each in runs.values() if each["name"] == "the-agent"]
    roots = sorted((runs[each["trace_id"]] for each in agents), key=lambda root: root["name"])
    assert [root["name"] for root in roots] == ["a#1", "a#2"]
    assert {each["session_name"] for each in (*agents, *roots)} == {"mine"}
    for number, root in enumerate(roots, 1):
        assert root["end_time"] and root["outputs"]["answer"] == "Fine."
        assert (
            root["extra"]["metadata"].items()
            >= {
                "evaluator_run": json.loads(done.stdout)["run_id"],
                "evaluator_case": "a",
                "evaluator_round": number,
                "evaluator_status": "passed",
                "evaluator_metrics": {"half": 0.5},
            }.items()
        )
