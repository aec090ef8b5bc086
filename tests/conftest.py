import os
import subprocess
import sys

import pytest
from model_server import ModelServer


@pytest.fixture(autouse=True)
def clean_room(tmp_path, monkeypatch):
    """Each test works in its own folder, in English, with no outside key or tracing, and forgets its imports."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "LANGSMITH_", "LANGCHAIN_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("EVALUATOR_LANG", "en")
    before = set(sys.modules)
    yield
    for name in set(sys.modules) - before:
        if str(tmp_path) in (vars(sys.modules[name]).get("__file__") or ""):
            del sys.modules[name]


@pytest.fixture
def cli():
    """Runs the real command in a child process: cli("run", "suite.yaml", "--json")."""

    def run(*arguments, env=None, input=None, timeout=180):
        command = [sys.executable, "-P", "-m", "evaluator_agent", *map(str, arguments)]
        environment = os.environ | (env or {})
        return subprocess.run(
            command, env=environment, input=input or "", capture_output=True, encoding="utf-8", timeout=timeout
        )

    return run


@pytest.fixture
def model_server(monkeypatch):
    """An OpenAI-compatible endpoint on loopback, named by OPENAI_BASE_URL. Set its `reply` to script it."""
    with ModelServer() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", server.key)
        yield server
