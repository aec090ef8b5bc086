"""Writes files so that a reader sees the old one or the new one, never half of one."""

import os
import secrets
import shutil
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from evaluator_agent._util.errors import EvaluatorError


def write_atomically(contents: Mapping[Path, Iterable[bytes]]) -> None:
    """No file is replaced until every one has been written in full."""
    for path in contents:
        if os.path.exists(path) and not os.path.isfile(path):
            raise EvaluatorError(f"{path} cannot be written, as it is not an ordinary file. Name another.")
    # A link stays, and the file that it leads to is replaced.
    targets = {path: Path(os.path.realpath(path)) for path in contents}
    drafts = {path: target.with_name(f".{target.name}.{secrets.token_hex(4)}") for path, target in targets.items()}
    try:
        for path, draft in drafts.items():
            draft.parent.mkdir(parents=True, exist_ok=True)
            with draft.open("wb") as file:
                file.writelines(contents[path])
            if path.exists():
                shutil.copymode(path, draft)
        for path, draft in drafts.items():
            draft.replace(targets[path])
    except OSError as error:
        raise EvaluatorError(
            f"{path} cannot be written: {error.strerror}. Free some space or check its permissions."
        ) from None
    finally:
        for draft in filter(Path.exists, drafts.values()):
            draft.unlink()


@contextmanager
def scratch_folder() -> Iterator[Path]:
    # TemporaryDirectory's clean-up changes permissions through links before Python 3.11.8.
    folder = Path(tempfile.mkdtemp(prefix="evaluator-")).resolve()
    remove = weakref.finalize(scratch_folder, shutil.rmtree, folder, ignore_errors=True)  # also at exit
    try:
        yield folder
    finally:
        remove()
