"""Has some libraries' packages import each name that they export at its first use.

To give one class, `openai.types` imports hundreds of modules, and LangChain's middleware imports NumPy. A run uses
few of them, and the rest slow its start-up. This is for the command line's own process: the library leaves imports
alone.
"""

import ast
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import find_spec, resolve_name
from itertools import accumulate
from types import ModuleType
from typing import Any

# Importing their modules only defines things, so the order does not matter. What is put off may be imported in a
# trial, and count as its time. So a package is not here if one use needs most of it, as with `openai.types.responses`
# and `langchain_openai`.
PACKAGES = {
    *("openai.types", "openai.types.chat", "openai.types.shared", "openai.types.shared_params"),
    *("langsmith.types", "langgraph_sdk", "langchain.agents.middleware"),
    "openai.types.graders",  # or two threads that ask `openai.types` for names may deadlock in its `__init__.py`
    "langchain",  # so that `langchain.tools`, which the middleware would import, is there after `import langchain`
}
Exports = dict[str, tuple[str, str]]  # by name, the module that defines it and its name there


def import_lazily() -> None:
    """Apply to the packages that are not imported yet. Other import hooks still come first."""
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(sys.meta_path.index(PathFinder), _Finder)


def member(module: ModuleType, name: str) -> Any:
    """What the module holds under this name, or would but for `import_lazily`. No other module's code is run."""
    members = vars(module)
    return getattr(module, name, None) if members.get("__name__") in PACKAGES else members.get(name)


class _Finder:
    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target) if name in PACKAGES else None
        if spec and type(spec.loader) is SourceFileLoader:
            spec.loader = _Loader(name, spec.loader.path)
        return spec


class _Loader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        try:
            exports, constants = _read_exports(ast.parse(self.get_data(self.path)), self.name)
        except (ValueError, SystemError):  # in some releases of Python, `parse` fails if another thread parses too
            super().exec_module(module)
            return

        def load(name: str) -> Any:
            if name in exports:
                source, original = exports[name]
                return vars(module).setdefault(name, getattr(_import_in_order(source), original))
            if name == "__all__":  # for `import *`
                return [each for each in dir(module) if not each.startswith("_")]
            if name.isidentifier() and not name.startswith("__") and find_spec(f"{self.name}.{name}"):
                return import_module(f"{self.name}.{name}")  # as in `openai.types.chat` after `import openai`
            raise AttributeError(f"module '{self.name}' has no attribute '{name}'")

        vars(module).update(constants, __getattr__=load, __dir__=lambda: {*vars(module), *exports})


def _import_in_order(name: str) -> ModuleType:
    """Its packages first. Python would lock the module first, and deadlock with a thread that imports its package."""
    return [import_module(each) for each in accumulate(name.split("."), "{}.{}".format)][-1]


def _read_exports(tree: ast.Module, package: str) -> tuple[Exports, dict[str, Any]]:
    """What a package's `__init__.py` imports, and its constants. Raises ValueError if it does anything else."""
    exports: Exports = {}
    constants: dict[str, Any] = {}
    for statement in tree.body:
        match statement:
            case ast.Expr(ast.Constant(str(text))):
                constants.setdefault("__doc__", text)
            case ast.Assign([ast.Name(name)], value):
                constants[name] = ast.literal_eval(value)
            case ast.ImportFrom(str(module), names, level) if names[0].name != "*":
                source = resolve_name("." * level + module, package)
                exports |= {each.asname or each.name: (source, each.name) for each in names}
            case _:
                raise ValueError("it runs code")
    # Importing a submodule would put it in the place of an export with the same name.
    submodules = {source.removeprefix(f"{package}.").partition(".")[0] for source, _ in exports.values()}
    if exports.keys() & {*submodules, *constants} or any(source == package for source, _ in exports.values()):
        raise ValueError("its names depend on the order of imports")
    return exports, constants
