"""Patched methods stay ordinary methods, and coexist with other libraries' patches."""

import copy
import inspect
import pickle
from importlib import import_module

import pytest
import wrapt
from langchain_core.tools import BaseTool, Tool
from langgraph.pregel import Pregel

from evaluator_agent.execution import patches
from evaluator_agent.testing import ScriptedChatModel


class Shout(BaseTool):
    name: str = "shout"
    description: str = "Shout."

    def _run(self, text: str):
        return text.upper()


@pytest.fixture(autouse=True)
def patched():
    patches.install_patches()


def test_each_method_is_patched_once():
    def methods():
        table = ((getattr(import_module(module), owner), names) for module, owner, names, _ in patches.PATCHES)
        return [vars(owner)[name] for owner, names in table for name in names]

    before = methods()
    patches.install_patches()
    assert all(
        isinstance(old, wrapt.FunctionWrapper) and old is new for old, new in zip(before, methods(), strict=True)
    )


def test_a_patched_method_can_be_copied_and_pickled():
    wrapper = Tool("wrapper", Shout().run, "Wraps another tool.")
    assert copy.deepcopy(wrapper).run("a") == pickle.loads(pickle.dumps(Shout().run))("a") == "A"


def test_a_patched_method_keeps_its_kind_and_signature():
    assert inspect.iscoroutinefunction(Shout().arun) and inspect.isasyncgenfunction(Pregel.astream)
    assert next(iter(inspect.signature(ScriptedChatModel([]).generate).parameters)) == "messages"
    assert BaseTool.run(Shout(), tool_input="a") == "A"


@pytest.mark.parametrize("ours_first", [True, False])
def test_another_librarys_wrapper_still_gets_its_instance(ours_first, monkeypatch):
    class Traced(Shout):
        run = BaseTool.run.__wrapped__

    seen = []

    def trace(method, instance, args, kwargs):
        seen.append(instance)
        return method(*args, **kwargs)

    monkeypatch.setitem(globals(), "Traced", Traced)
    monkeypatch.setattr(patches, "PATCHES", [(__name__, "Traced", ["run"], patches.PATCHES[0][3])])
    steps = [patches.install_patches, lambda: wrapt.wrap_function_wrapper(Traced, "run", trace)]
    for step in steps if ours_first else reversed(steps):
        step()
    assert (Traced().run("a"), seen) == ("A", [Traced()])
