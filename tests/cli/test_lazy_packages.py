"""Each test has a process of its own, since this one has imported the packages already."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from model_server import ModelServer

from evaluator_agent._util.lazy_packages import PACKAGES

LAZILY = "from evaluator_agent._util.lazy_packages import import_lazily\nimport_lazily()\n"


def output_of(script: str) -> str:
    return subprocess.run([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True, check=True).stdout


def test_the_packages_export_what_they_always_do():
    script = f"""
import importlib.util, types
for package in {sorted(PACKAGES)}:
    if importlib.util.find_spec(package):
        exec(f"from {{package}} import *", names := {{}})
        module = importlib.import_module(package)
        print(package, module.__doc__, getattr(module, "__version__", None), hasattr(module, "absent"))
        for name, value in sorted(names.items()):
            if name not in ("annotations", "__builtins__") and not isinstance(value, types.ModuleType):
                print(name, name in dir(module), getattr(value, "__module__", None), getattr(value, "__name__", None))
"""
    lazily = output_of(LAZILY + script)
    assert "ChatCompletion True openai.types.chat.chat_completion ChatCompletion" in lazily
    assert lazily == output_of(script)


def test_a_run_imports_only_what_the_agent_uses(cli):
    Path("agent.py").write_text("""
import sys
from unittest import mock

import openai
from langchain.agents import create_agent, middleware

def agent(messages):
    with mock.patch("langchain.agents.middleware.PIIMiddleware", None):
        assert middleware.PIIMiddleware is None
    used = [middleware.PIIMiddleware.__name__, openai.types.chat.ChatCompletion.__name__]
    unused = {"langchain.agents.middleware.shell_tool", "openai.types.image", "numpy"}
    return f"Used {used}, and loaded {unused & sys.modules.keys() or 'no more'}."
""")
    expected = {"final_contains": ["Used ['PIIMiddleware', 'ChatCompletion'], and loaded no more."]}
    cases = [{"id": "imports", "task_description": "Go.", "expected": expected}]
    Path("suite.json").write_text(json.dumps({"agent": "agent.py:agent", "rounds": 1, "cases": cases}))
    assert json.loads(cli("run", "suite.json", "--json").stdout)["summary"]["passed"] == 1


@pytest.mark.parametrize(
    ("loading", "call"),
    [
        ("import langchain_openai", "init_chat_model('openai:m', **settings).invoke('Hi.')"),
        ("model = init_chat_model('openai:m', use_responses_api=True, **settings)", "model.invoke('Hi.')"),
    ],
)
def test_a_first_trial_is_not_left_much_more_to_import(loading, call):
    with ModelServer() as server:
        script = f"""
import sys
from langchain.chat_models import init_chat_model
settings = dict(base_url={server.url!r}, api_key={server.key!r})
{loading}
before = len(sys.modules)
{call}
print(len(sys.modules) - before)
"""
        assert int(output_of(LAZILY + script)) <= int(output_of(script)) + 20


def test_what_an_agent_names_in_a_package_is_found_before_it_runs():
    source = "from langchain.agents import middleware\ndef agent(messages):\n    middleware.TodoListMiddleware()"
    Path("agent.py").write_text(source)
    script = """
from agent import agent
from evaluator_agent.execution.inventory import Inventory
print([part.__name__ for part in Inventory(agent).parts if isinstance(part, type)])
"""
    assert "TodoListMiddleware" in output_of(LAZILY + script)


def test_a_subpackage_that_the_middleware_would_import_is_still_there():
    assert output_of(LAZILY + "import langchain.agents\nprint(langchain.tools.tool.__name__)").split() == ["tool"]


def test_a_package_loads_while_other_code_is_parsed():
    """A collection in the midst of `ast.parse` is what lets another thread in."""
    Path("langgraph_sdk").mkdir()
    Path("langgraph_sdk/__init__.py").write_text("from .tools import search\n" * 50)
    Path("langgraph_sdk/tools.py").write_text("search = 'tools'")
    script = """
import ast, gc
gc.callbacks.append(lambda *_: ast.parse("other"))
gc.set_threshold(10)
from langgraph_sdk import search
print(search)
"""
    assert output_of(LAZILY + script).split() == ["tools"]


def test_two_threads_may_ask_for_the_names_of_a_subpackage_and_of_its_module():
    Path("langgraph_sdk/auth").mkdir(parents=True)
    Path("langgraph_sdk/__init__.py").write_text("from .auth import Auth\nfrom .auth.types import User")
    Path("langgraph_sdk/auth/types.py").write_text("from langgraph_sdk.auth import Auth\nUser = 'user'")
    Path("langgraph_sdk/auth/__init__.py").write_text("""
import __main__, concurrent.futures
__main__.user = __main__.pool.submit(getattr, __main__.langgraph_sdk, "User")
concurrent.futures.wait([__main__.user], 0.2)  # the other thread gets as far as it can
Auth = 'auth'
from langgraph_sdk.auth.types import User
""")
    script = """
import concurrent.futures, langgraph_sdk
pool = concurrent.futures.ThreadPoolExecutor()
print(langgraph_sdk.Auth, user.result())
"""
    assert output_of(LAZILY + script).split() == ["auth", "user"]


@pytest.mark.parametrize(
    ("source", "printed"),
    [
        ("from .tools import search", "first loaded tools"),
        ("from .tools import search\nprint('registered')", "loaded registered first tools"),
        ("from .tools import *", "loaded first tools"),
        ("from .tools import search\nsearch = 'other'", "loaded first other"),
        ("from .tools import search, search as tools", "loaded first tools"),
        ("from .tools import search\nsearch = search.upper()", "loaded first TOOLS"),
    ],
)
def test_a_version_that_does_more_than_export_is_imported_as_usual(source, printed):
    Path("langgraph_sdk").mkdir()
    Path("langgraph_sdk/__init__.py").write_text(source)
    Path("langgraph_sdk/tools.py").write_text("print('loaded')\nsearch = 'tools'")
    script = "import langgraph_sdk\nprint('first')\nprint(langgraph_sdk.search)"
    assert output_of(LAZILY + script).split() == printed.split()
