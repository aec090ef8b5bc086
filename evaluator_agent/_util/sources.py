"""Finds the user's source files and functions that an agent is made of, without importing or calling anything."""

import gc
import importlib.util
import re
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from evaluator_agent._util.references import file_of, file_of_module, is_users_file

# Parsing every file of a large project would delay each run by seconds.
_IMPORT = re.compile(r"(?:^|[:;])[ \t]*(?:from[ \t]+([\w.]+)[ \t]+)?import\b[ \t]*(\([^)]*\)|(?:.*\\\n)*.*)", re.M)
_IMPORT_BY_NAME = re.compile(r"\b(?:import_module|__import__|spec_from_file_location|run_path)\(")
_CONTAINERS = (dict, list, tuple, set, frozenset, partial, CellType, MethodType, staticmethod, classmethod)
_MAX_OBJECTS = 20_000
_MAX_ITEMS = 500  # a larger container holds data


def reference_files(reference: str) -> list[Path]:
    """The source of the module that a reference names, and of the packages around it."""
    if file := file_of(reference):
        return [Path(file).resolve()]
    return list(_module_files(reference.rpartition(":")[0], [Path.cwd()]))


def imported_files(files: Iterable[Path]) -> set[Path]:
    """The user's files that these import, directly or not, at the top or inside a function."""
    queue = list(files)
    folders = dict.fromkeys(folder for file in queue for folder in (file.parent, import_root(file)))
    search_path, script = [*folders, Path.cwd()], file_of_module(sys.modules["__main__"])
    found: set[Path] = set()
    located: dict[str, list[Path]] = {}
    for file in queue:
        try:
            source = file.read_text(encoding="utf-8", errors="replace")
        except OSError:
            continue
        new: set[Path] = set()
        for name in _imported_names(source):
            if dots := len(name) - len(name.lstrip(".")):
                new.update(_files_below(file.parents[:dots][-1], name[dots:].split(".")))
                continue
            if name not in located:
                located[name] = list(_module_files(name, search_path))
            new.update(located[name])
        if _IMPORT_BY_NAME.search(source):  # any of its neighbours may be meant
            new.update(file.parent.glob("*.py"), file.parent.glob("*/*.py"))
        new = {each for each in new - found if is_users_file(str(each)) and each != script}
        found |= new
        queue += new
    return found


def users_code_in(agent: Any) -> tuple[list[FunctionType], list[ModuleType]]:
    """The user's functions that a live object leads to, and the user's modules that they use or that hold it."""
    functions, modules = [], [each for each in list(sys.modules.values()) if _holds(each, agent)]
    queue, seen = deque([agent]), {id(agent): agent}
    while queue and len(seen) < _MAX_OBJECTS:
        value = queue.popleft()
        if type(value) is FunctionType and is_users_file(value.__code__.co_filename):
            functions.append(value)
        elif type(value) is ModuleType and file_of_module(value):
            modules.append(value)
        for part in _parts_of(value):
            if id(part) not in seen and type(part) not in (str, int, float, bytes):
                seen[id(part)] = part
                queue.append(part)
    return functions, modules


def _holds(module: Any, value: Any) -> bool:
    return bool(file_of_module(module)) and any(each is value for each in list(vars(module).values()))


def _parts_of(value: Any) -> Iterable[Any]:
    kind = type(value)  # isinstance() would run a proxy's code
    if kind is FunctionType:
        parts = [*(value.__closure__ or ()), value.__defaults__, value.__dict__]
        if is_users_file(value.__code__.co_filename):
            parts += map(value.__globals__.get, names_in(value.__code__))
        return parts
    if issubclass(kind, type):
        methods = (each for base in value.__mro__ for each in list(vars(base).values()) if type(each) is FunctionType)
        return [each for each in methods if is_users_file(each.__code__.co_filename)]
    # Loops, threads, queues and loggers lead to whatever else the process is doing.
    if str(kind.__module__).partition(".")[0] in sys.stdlib_module_names and not issubclass(kind, _CONTAINERS):
        return ()
    parts = gc.get_referents(value)
    return parts if len(parts) <= _MAX_ITEMS else ()


def nested_code(code: CodeType) -> Iterator[CodeType]:
    """The code, and that of the functions and comprehensions inside it."""
    yield code
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from nested_code(inner)


def names_in(code: CodeType) -> Iterator[str]:
    """The globals and attributes that the code names."""
    return (name for each in nested_code(code) for name in each.co_names)


def _imported_names(source: str) -> Iterator[str]:
    """Dotted names, whose last part may be no module."""
    for package, names in _IMPORT.findall(source):
        prefix = package if package.endswith(".") or not package else f"{package}."
        for name in re.findall(r"(?:^|[(,])[\s\\]*([\w.*]+)", re.sub(r"#.*", "", names)):
            yield prefix + name


def _module_files(name: str, search_path: list[Path]) -> Iterator[Path]:
    top, *rest = name.split(".")
    if top in sys.stdlib_module_names:
        return
    for folder in search_path:
        yield from _files_below(folder, [top, *rest])
    with suppress(ImportError, ValueError):
        if spec := importlib.util.find_spec(top):  # for a name with no dot, this imports nothing
            yield from [Path(spec.origin).resolve()] if spec.origin and spec.has_location else ()
            for package in spec.submodule_search_locations or ():
                yield from _files_below(Path(package).resolve(), rest)


def _files_below(folder: Path, parts: list[str]) -> Iterator[Path]:
    for part in parts:
        yield from filter(Path.is_file, (folder / f"{part}.py", folder / part / "__init__.py"))
        folder /= part


def import_root(file: Path) -> Path:
    """The folder from which the file is imported: the nearest that is not a package."""
    return next((folder for folder in file.parents if not (folder / "__init__.py").is_file()), file.parent)
