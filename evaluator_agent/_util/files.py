"""Writes files so that a reader sees the old one or the new one, never half of one."""

import os
import secrets
import shutil
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from evaluator_agent._util.errors import EvaluatorError, os_reason
from evaluator_agent._util.translation import t


def write_atomically(contents: Mapping[Path, Iterable[bytes]]) -> None:
    """Writes each path's chunks of bytes. No file is replaced until every one has been written in full."""
    for path in contents:
        if os.path.exists(path) and not os.path.isfile(path):
            raise EvaluatorError(t("{path} cannot be written, as it is not an ordinary file. Name another.", path=path))
    # A symbolic link is kept, and its target is replaced.
    targets = {path: Path(os.path.realpath(path)) for path in contents}
    temps = {path: target.with_name(f".{target.name}.{secrets.token_hex(4)}") for path, target in targets.items()}
    try:
        for path, temp in temps.items():
            temp.parent.mkdir(parents=True, exist_ok=True)
            with temp.open("wb") as file:
                file.writelines(contents[path])
            if path.exists():
                shutil.copymode(path, temp)
        for path, temp in temps.items():
            temp.replace(targets[path])
    except OSError as error:
        raise EvaluatorError(
            t(
                "{path} cannot be written: {reason}. Free some space or check its permissions.",
                path=path,
                reason=os_reason(error),
            )
        ) from None
    finally:
        for temp in filter(Path.exists, temps.values()):
            temp.unlink()


@contextmanager
def scratch_folder() -> Iterator[Path]:
    # TemporaryDirectory's clean-up changes permissions through links before Python 3.11.8.
    folder = Path(tempfile.mkdtemp(prefix="evaluator-")).resolve()
    remove = weakref.finalize(scratch_folder, shutil.rmtree, folder, ignore_errors=True)  # also at exit
    try:
        yield folder
    finally:
        remove()
