"""Finds the object that `file.py:name` or `module:name` names."""

import importlib
import importlib.util
import os
import sys
import sysconfig
import threading
from collections.abc import Iterable, Iterator
from functools import cache, reduce
from hashlib import sha256
from pathlib import Path
from types import ModuleType
from typing import Any

from evaluator_agent._util.errors import EvaluatorError, describe, did_you_mean
from evaluator_agent._util.translation import t

_LIBRARY_FOLDERS = (sysconfig.get_path("stdlib"), os.path.join(Path(__file__).parents[1], ""))
_import_lock = threading.RLock()
_users_modules: dict[str, tuple[Path, int | None]] = {}  # imported through references: file and mtime
_agents_files: dict[Path, int | None] = {}  # prompts, and modules that an agent imports only as it runs: their mtime


class BadReference(EvaluatorError):
    """A reference names nothing that can be imported."""

    reference: str


def resolve(reference: Any) -> Any:
    """The object that a reference names. Anything but text is the object already. A trailing `()` is ignored."""
    try:
        return _resolve(reference) if isinstance(reference, str) else reference
    except BadReference as error:
        error.reference = reference
        raise


def _resolve(reference: str) -> Any:
    source, _, name = reference.removesuffix("()").rpartition(":")
    if not source or not all(part.isidentifier() for part in name.split(".")):
        raise BadReference(
            t("'{reference}' is not a reference. Write file.py:name or module:name.", reference=reference)
        )
    try:
        with _import_lock:
            before = len(sys.modules)
            module = _import_file(Path(source).absolute()) if source.endswith(".py") else _import_module(source)
            if len(sys.modules) > before:
                _track_users_modules(list(sys.modules)[before:])
    except EvaluatorError:
        raise
    except (Exception, SystemExit) as error:
        place = source + _failing_line(source, error)
        raise BadReference(t("{place} could not be imported: {error}", place=place, error=describe(error))) from error
    try:
        return reduce(getattr, name.split("."), module)
    except AttributeError:
        public = (key for key in vars(module) if not key.startswith("_"))
        message = t("{source} has no '{name}'.", source=source, name=name)
        raise BadReference(message + did_you_mean(name, public)) from None


def forget_edited_modules(*, always: bool = False) -> None:
    """Unload the user's modules if any was edited (or `always`), so that a notebook's next run gets the new code."""
    with _import_lock:
        watched = (*_users_modules.values(), *_agents_files.items())
        if always or any(_modified_at(path) != modified for path, modified in watched):
            _users_modules.update((name, (file, None)) for name, file in _loaded_files() if file in _agents_files)
            _agents_files.clear()
            while _users_modules:
                sys.modules.pop(_users_modules.popitem()[0], None)
            _import_file.cache_clear()
            importlib.invalidate_caches()


def reload_when_edited(files: Iterable[Path]) -> None:
    """Make `forget_edited_modules` watch an agent's files too. Modules that the user imported are left to them."""
    with _import_lock:
        loaded = {file for _, file in _loaded_files()}
        _agents_files.update((file, _modified_at(file)) for file in files if file not in loaded)


def is_users_file(file: str) -> bool:
    """Whether a source file is outside the standard library, installed packages and this package."""
    return file.endswith(".py") and not file.startswith(_LIBRARY_FOLDERS) and "site-packages" not in file


def file_of(reference: Any) -> str | None:
    """The file that `file.py:name` names."""
    source = reference.rpartition(":")[0] if isinstance(reference, str) else ""
    return source if source.endswith(".py") else None


def file_of_module(module: Any) -> Path | None:
    """The module's source, if it is the user's."""
    file = vars(module).get("__file__") if type(module) is ModuleType else None
    return Path(file).resolve() if file and is_users_file(file) else None


def source_of(reference: Any) -> bytes:
    """The text of the file that a reference names, if it names one."""
    file = file_of(reference)
    return Path(file).read_bytes() if file and os.path.isfile(file) else b""


def _track_users_modules(names: list[str]) -> None:
    _users_modules.update((name, (file, _modified_at(file))) for name, file in _loaded_files(names))


def _loaded_files(names: list[str] | None = None) -> Iterator[tuple[str, Path]]:
    """The name and source of each of these modules, or of all that are loaded, if it is the user's."""
    for name in list(sys.modules) if names is None else names:
        if file := file_of_module(sys.modules.get(name)):
            yield name, file


def _modified_at(path: Path) -> int | None:
    return path.stat().st_mtime_ns if path.exists() else None


def make_importable(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
        importlib.invalidate_caches()


def _import_module(name: str) -> ModuleType:
    make_importable(Path.cwd())
    return importlib.import_module(name)


@cache
def _import_file(path: Path) -> ModuleType:
    path = path.resolve()
    if not path.is_file():
        siblings = (file.name for file in path.parent.glob("*.py"))
        raise BadReference(t("{path} does not exist.", path=path) + did_you_mean(path.name, siblings))
    make_importable(Path.cwd())
    if not (path.parent / "__init__.py").is_file():
        make_importable(path.parent)
    elif str(path.parent) not in sys.path:  # last, or shop/shop.py would hide its own package
        sys.path.append(str(path.parent))
    name = _module_name(path)
    if name and _origin(name) == path:
        return importlib.import_module(name)
    # Another module holds the file's name, such as a second suite's agent.py.
    name = f"{path.stem}_{sha256(bytes(path)).hexdigest()[:8]}"
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec and spec.loader
        sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[name])
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def _module_name(path: Path) -> str | None:
    """The name under which the file's neighbours import it: dotted inside a package."""
    parts, folder = [path.stem], path.parent
    while (folder / "__init__.py").is_file() and folder.name.isidentifier():
        parts.insert(0, folder.name)
        folder = folder.parent
    make_importable(folder)
    return None if "." in path.stem else ".".join(parts)


def _origin(name: str) -> Path | None:
    try:
        spec = importlib.util.find_spec(name)
    except (ModuleNotFoundError, ValueError):
        return None
    return Path(spec.origin).resolve() if spec and spec.origin else None


def _failing_line(source: str, error: BaseException) -> str:
    """The line of the user's file at which the import failed, as a suffix such as `:12`."""
    line, trace = "", error.__traceback__
    while trace:
        if Path(trace.tb_frame.f_code.co_filename).name == Path(source).name:
            line = f":{trace.tb_lineno}"
        trace = trace.tb_next
    return line
