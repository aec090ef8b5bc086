"""The suite and agent that `init` writes."""

import os
from importlib.resources import files
from pathlib import Path

from evaluator_agent._util.errors import EvaluatorError

FILES = ("suite.yaml", "agent.py")


def write_starter(folder: Path) -> list[Path]:
    """Both files or neither: the suite would be wrong for an agent.py of the user's own."""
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
