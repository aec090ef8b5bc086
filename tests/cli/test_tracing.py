import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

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
