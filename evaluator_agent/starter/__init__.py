"""Writes the starter suite and agent, for `init`."""

import os
from importlib.resources import files
from pathlib import Path

from evaluator_agent._util.errors import EvaluatorError

FILES = ("suite.yaml", "agent.py")


def write_starter(folder: Path) -> list[Path]:
    """Write both files, or neither if one exists: the suite would be wrong for the user's own agent.py."""
    paths = [folder / name for name in FILES]
    for path in paths:
        if os.path.lexists(path):
            raise EvaluatorError(f"{path} exists already, so nothing was written. Name another folder: init evals")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for path in paths:
            with path.open("xb") as file:
                file.write(files(__name__).joinpath(path.name).read_bytes())
    except OSError as error:
        raise EvaluatorError(f"{folder} cannot be written to: {error.strerror}. Name another folder.") from None
    return paths
