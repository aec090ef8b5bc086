"""Patched methods stay ordinary methods, and coexist with other libraries' patches."""

import copy
import inspect
import pickle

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
    before = dict(patches.installed)
    patches.install_patches()
    for owner, names, _ in patches.PATCHES:
        for name in names:
            assert vars(owner)[name] is before[owner, name]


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

    monkeypatch.setattr(patches, "PATCHES", [(Traced, ["run"], patches.PATCHES[0][2])])
    steps = [patches.install_patches, lambda: wrapt.wrap_function_wrapper(Traced, "run", trace)]
    for step in steps if ours_first else reversed(steps):
        step()
    assert (Traced().run("a"), seen) == ("A", [Traced()])
