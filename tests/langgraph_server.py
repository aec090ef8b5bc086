"""Runs `langgraph dev` on loopback."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

QUIET = {"LANGGRAPH_CLI_NO_ANALYTICS": "1", "LANGGRAPH_NO_VERSION_CHECK": "true", "LANGSMITH_TRACING": "false"}


@contextmanager
def serving(graphs, folder, **variables):
    """Yields an HTTP client for a server with these graphs."""
    pytest.importorskip("langgraph_api")
    (folder / "langgraph.json").write_text(json.dumps({"dependencies": ["."], "graphs": graphs}))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [Path(sys.executable).with_name("langgraph"), "dev", "--host", "127.0.0.1", "--port", str(port)]
    command += ["--no-browser", "--no-reload"]
    with (
        subprocess.Popen(command, env=os.environ | QUIET | variables, cwd=folder, start_new_session=True) as process,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=180, trust_env=False) as client,
    ):
        try:
            while process.poll() is None:
                try:
                    client.get("/ok")
                    break
                except httpx.TransportError:
                    time.sleep(0.2)
            yield client
        finally:
            os.killpg(process.pid, signal.SIGKILL)
