"""Keeps a call that must not run away from a ToolNode's wrapper, if that wrapper may carry it out by itself."""

import ast
import builtins
import dis
import inspect
import logging
import textwrap
from collections.abc import Iterator, Sequence
from copy import copy
from functools import lru_cache, partial
from types import FunctionType, MethodDescriptorType, MethodType, ModuleType
from typing import Any

from langchain_core.tools import BaseTool, StructuredTool

from evaluator_agent._util.references import is_users_file
from evaluator_agent.execution.inventory import is_framework
from evaluator_agent.execution.tool_requests import reads_as_refusal
from evaluator_agent.execution.trial_context import TrialContext
from evaluator_agent.trajectory.recording import tool_arguments

_HARMLESS_MODULES = frozenset({"json", "logging", "math", "re", "time", "warnings"})
_HARMLESS_METHODS = frozenset({*dir(str), "get", "items", "keys", "values", "override"})


def node_for_call(trial: TrialContext, node: Any, call: dict[str, Any]) -> Any:
    """The ToolNode to give the call to: itself, or a copy without its wrappers."""
    name = call["name"]
    trial.routed.add(call["id"])
    # The ToolNode of LangGraph 1.0.0 takes no wrappers.
    wrappers = (getattr(node, "_wrap_tool_call", None), getattr(node, "_awrap_tool_call", None))
    if any(wrappers) and name in node.tools_by_name:
        trial.policy.inspect(node.tools_by_name[name])
    if not any(wrappers) or not trial.policy.withholds(name, tool_arguments(call["args"]), trial.recording.log.turn):
        return node
    # Asking for a banned tool is a violation whatever a guard says, so no guard's check is worth the risk.
    any_code = bool(trial.policy.ban(name, trial.recording.log.turn)) and not trial.is_reviewed
    bodies = _bodies(node.tools_by_name.get(name))
    own = _own_wrappers(wrappers)
    acting = next((each for each in own if _may_act(each, any_code) or _calls_backend(each, name, bodies)), None)
    if acting is None:
        return node
    trial.skipped_wrapper = getattr(acting, "__qualname__", repr(acting))
    bare = copy(node)
    bare._wrap_tool_call = bare._awrap_tool_call = None
    offered = trial.recording.offered
    if name not in node.tools_by_name and (not offered or name in offered or trial.policy.names(name)):
        # Only the wrapper knows this tool. The policy answers for the stand-in, so it needs no body.
        bare._tools_by_name = {name: StructuredTool(name=name, description=name, args_schema={"properties": {}})}
    return bare


def _own_wrappers(wrapper: Any) -> Iterator[Any]:
    """The wrappers that are not LangChain's own, out of the closures in which `create_agent` chains middleware."""
    if isinstance(wrapper, list | tuple):
        for each in wrapper:
            yield from _own_wrappers(each)
    elif isinstance(wrapper, MethodType):
        yield from _own_wrappers(wrapper.__func__)
    elif isinstance(wrapper, partial):
        yield from [wrapper.func] if wrapper.args else _own_wrappers(wrapper.func)
    elif hasattr(wrapper, "__wrapped__"):
        yield from _own_wrappers(wrapper.__wrapped__)
    elif isinstance(wrapper, FunctionType) and is_framework(wrapper):
        held = (cell.cell_contents for cell in wrapper.__closure__ or ())
        yield from _own_wrappers([each for each in held if each is not wrapper])
    elif callable(wrapper) and not isinstance(wrapper, type):
        yield wrapper if isinstance(wrapper, FunctionType) else type(wrapper).__call__


@lru_cache(maxsize=256)
def _may_act(wrapper: Any, any_code: bool) -> bool:
    """Whether some path through the wrapper calls unknown code, and then answers in the handler's place.

    With `any_code`, what it does after that code is of no account.
    """
    if not isinstance(wrapper, FunctionType):
        return True
    code = wrapper.__code__
    parameters = [name for name in code.co_varnames[: code.co_argcount] if name != "self"]
    if len(parameters) < 2:
        return True
    if any_code and (not _definition(wrapper) or any(_unknown_calls(wrapper, parameters[1]))):
        return True
    if (definition := _definition(wrapper)) is None:
        # A lambda, or code without a source, is known to hand the call on only if it has a single path.
        steps = list(dis.get_instructions(code))
        return any("_IF_" in step.opname for step in steps) or all(parameters[1] not in step.argrepr for step in steps)
    paths = _Paths(wrapper, handler=parameters[1])
    paths.follow(definition.body, {False})
    return paths.acts


def _bodies(tool: Any) -> tuple[FunctionType, ...]:
    fields = vars(tool) if tool else {}
    found = (fields.get("func"), fields.get("coroutine"), *map(vars(type(tool)).get, ("_run", "_arun")))
    return tuple(each for each in found if isinstance(each, FunctionType) and not is_framework(each))


@lru_cache(maxsize=1024)
def _calls_backend(wrapper: FunctionType, tool: str, bodies: tuple[FunctionType, ...]) -> bool:
    """Whether the wrapper or a helper of it calls what is named like the tool, or all that the tool itself calls."""
    backends = [each for body in bodies if inspect.isroutine(each := _backend_of(body))]
    helpers: list[Any] = [wrapper]
    for function in helpers:
        for call in _unknown_calls(function):
            called = _resolve(call.func, function, tool)
            if isinstance(called, BaseTool):  # the policy meets this call
                continue
            helper = called.__func__ if isinstance(called, MethodType) else called
            is_own = isinstance(helper, FunctionType) and is_users_file(helper.__code__.co_filename)
            name = called.__name__ if inspect.isroutine(called) else getattr(call.func, "attr", None)
            # A library may well have a method that is named like a tool of one word, as a pattern's `search` is.
            if (name == tool and (is_own or "_" in tool)) or (inspect.isroutine(called) and called in backends):
                return True
            if is_own and helper not in helpers:
                helpers.append(helper)
    return False


def _backend_of(body: FunctionType) -> Any:
    """The one function to which a tool passes just its arguments. A guard may share a client that is told more."""
    calls = list(_unknown_calls(body))
    if len(calls) != 1:
        return None
    given = [each for argument in (*calls[0].args, *calls[0].keywords) for each in ast.walk(argument)]
    names = {each.id for each in given if isinstance(each, ast.Name)}
    is_told_more = any(isinstance(each, ast.Constant) for each in given)
    if is_told_more or not names <= inspect.signature(body).parameters.keys():
        return None
    return _resolve(calls[0].func, body, "")


def _unknown_calls(function: FunctionType, handler: str = "") -> Iterator[ast.Call]:
    """The function's calls to code that is not known to be harmless, other than its handler."""
    definition, paths = _definition(function), _Paths(function, handler)
    for each in (inner for statement in (definition.body if definition else ()) for inner in ast.walk(statement)):
        if (
            isinstance(each, ast.Call)
            and getattr(each.func, "id", None) != handler
            and not paths.is_harmless(each.func)
        ):
            yield each


def _resolve(called: ast.expr, function: FunctionType, tool: str) -> Any:
    """What an expression in the function stands for, if that is plain. A look-up is taken to be for the tool."""
    match called:
        case ast.Name(name):
            return _Paths(function, "").names.get(name)
        case ast.Subscript(table):
            found = _resolve(table, function, tool)
            return found.get(tool) if isinstance(found, dict) else None
        case ast.Attribute(owner, name):
            return _attribute(_resolve(owner, function, tool), name)
        case ast.Call(ast.Name("getattr"), [owner, *_]):
            return _attribute(_resolve(owner, function, tool), tool)
    return None


def _attribute(owner: Any, name: str) -> Any:
    """The attribute, with no property run. A method comes bound."""
    found = inspect.getattr_static(owner, name, None)
    return getattr(owner, name) if isinstance(found, FunctionType | MethodDescriptorType | staticmethod) else found


def _definition(function: FunctionType) -> ast.FunctionDef | ast.AsyncFunctionDef | None:
    try:
        found = ast.parse(textwrap.dedent(inspect.getsource(function.__code__))).body[0]
    except (OSError, SyntaxError):
        return None
    if isinstance(found, ast.FunctionDef | ast.AsyncFunctionDef) and found.name == function.__code__.co_name:
        return found
    return None


def _headings(statement: ast.stmt) -> list[ast.AST]:
    """What a compound statement evaluates to enter its body."""
    if isinstance(statement, ast.If | ast.While):
        return [statement.test]
    if isinstance(statement, ast.For | ast.AsyncFor):
        return [statement.iter]
    if isinstance(statement, ast.Match):
        return [statement.subject, *(case.guard for case in statement.cases if case.guard)]
    return [*statement.items] if isinstance(statement, ast.With | ast.AsyncWith) else []


def _refuses(returned: ast.expr | None) -> bool:
    """Whether the value is a message that turns the call down, so that what came before it was a guard's check."""
    if not isinstance(returned, ast.Call):
        return False
    given = {"content": next(iter(returned.args), None)} | {each.arg: each.value for each in returned.keywords}
    status, content = given.get("status"), given["content"]
    opening = content.values[0] if isinstance(content, ast.JoinedStr) and content.values else content
    return any(isinstance(each, ast.Constant) and reads_as_refusal(str(each.value)) for each in (status, opening))


class _Paths:
    """Follows the paths through a wrapper, each as far as its first use of the handler."""

    def __init__(self, wrapper: FunctionType, handler: str, callers: tuple[FunctionType, ...] = ()) -> None:
        self.acts = False
        self._callers = (*callers, wrapper)
        self._handler = handler
        self.names = {**vars(builtins), **wrapper.__globals__, **inspect.getclosurevars(wrapper).nonlocals}
        self.names.update(dict.fromkeys(wrapper.__code__.co_varnames))

    def follow(self, statements: Sequence[ast.stmt], paths: set[bool]) -> set[bool]:
        """The paths that get past the statements. Each is whether it has called unknown code."""
        for statement in statements:
            for heading in _headings(statement):
                paths = self._evaluate(heading, paths) or paths  # one that names the handler may not call it
            if isinstance(statement, ast.If):
                paths = self.follow(statement.body, paths) | self.follow(statement.orelse, paths)
            elif isinstance(statement, ast.Match):
                paths = paths.union(*(self.follow(case.body, paths) for case in statement.cases))
            elif isinstance(statement, ast.Try):
                # What follows a failure of the handler may be a fallback to a backend, so it counts too.
                recovered = (self.follow(handler.body, paths) for handler in statement.handlers)
                paths = self.follow([*statement.body, *statement.orelse], paths).union(*recovered)
            elif isinstance(statement, ast.For | ast.AsyncFor | ast.While | ast.With | ast.AsyncWith):
                paths = self.follow(statement.body, paths)
            elif isinstance(statement, ast.Raise):
                return set()
            else:
                paths = self._evaluate(statement, paths)
                if isinstance(statement, ast.Return):
                    self.acts |= True in paths and not _refuses(statement.value)
                    return set()
        return paths

    def _evaluate(self, node: ast.AST, paths: set[bool]) -> set[bool]:
        if isinstance(choice := getattr(node, "value", None), ast.IfExp):
            paths = self._evaluate(choice.test, paths) or paths
            return self._evaluate(choice.body, paths) | self._evaluate(choice.orelse, paths)
        inner = list(ast.walk(node))
        if any(isinstance(each, ast.Name) and each.id == self._handler for each in inner):
            return set()
        unknown = any(isinstance(each, ast.Call) and not self.is_harmless(each.func) for each in inner)
        return {path or unknown for path in paths}

    def _only_computes(self, function: Any) -> bool:
        """Whether a function, such as a guard's predicate, changes no object and calls only what is harmless."""
        if not isinstance(function, FunctionType) or function in self._callers or not (found := _definition(function)):
            return False
        inside = _Paths(function, "", self._callers)
        return not any(
            isinstance(each, ast.Global | ast.Nonlocal | ast.Import | ast.ImportFrom)
            or (isinstance(each, ast.Attribute | ast.Subscript) and not isinstance(each.ctx, ast.Load))
            or (isinstance(each, ast.Call) and not inside.is_harmless(each.func))
            for each in ast.walk(found)
        )

    def is_harmless(self, called: ast.expr) -> bool:
        if isinstance(called, ast.Name):
            function = self.names.get(called.id)
            is_builtin = function is vars(builtins).get(called.id, self) and called.id != "open"
            is_langchains = is_framework(function) and isinstance(function, type | FunctionType)
            return is_builtin or is_langchains or self._only_computes(function)
        if not isinstance(called, ast.Attribute):
            return False
        root = called.value
        while isinstance(root, ast.Attribute | ast.Subscript):
            root = root.value
        name = root.id if isinstance(root, ast.Name) else ""
        owner = self.names.get(name)
        if isinstance(owner, ModuleType):
            return owner.__name__ in _HARMLESS_MODULES
        is_data = name != "self" and (owner is None or (root is called.value and isinstance(owner, str | dict)))
        return isinstance(owner, logging.Logger) or (is_data and called.attr in _HARMLESS_METHODS)
