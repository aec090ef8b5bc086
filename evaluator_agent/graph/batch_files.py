"""Opens the judge's batch files for a run that scores recordings, and words the outcome of writing one."""

from pathlib import Path

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.translation import plural, t
from evaluator_agent.graph.state import EvaluatorInput
from evaluator_agent.models.batch import Batch
from evaluator_agent.suite.options import as_names


def open_batch(request: EvaluatorInput) -> Batch | None:
    """Reads the files of `batch_in`. None if the request names no batch file."""
    if "batch_in" not in request and "batch_out" not in request:
        return None
    if "recordings" not in request:
        raise EvaluatorError(t("Only `score` takes batch files. Run the suite with no judge, then score that run."))
    replies = as_names(request.get("batch_in"))
    inputs = {Path(name).resolve() for name in (*replies, *as_names(request["recordings"]))}
    if "batch_out" in request and Path(request["batch_out"]).resolve() in inputs:
        raise EvaluatorError(
            t("--batch-out would overwrite {path}, which is an input. Name another.", path=request["batch_out"])
        )
    return Batch(replies)


def only_writes_requests(options: EvaluatorInput) -> bool:
    return "batch_out" in options and "batch_in" not in options


def describe_requests(batch: Batch, path: str) -> str:
    """Says what was written, and what to do next."""
    if not batch.requests:
        return t("The judge has nothing left to be asked, so {path} is empty.", path=path)
    return plural(
        len(batch.requests),
        "Wrote {count} request to {path}. Run that batch, then score the same input with --batch-in and its output "
        "file.",
        "Wrote {count} requests to {path}. Run that batch, then score the same input with --batch-in and its output "
        "file.",
        path=path,
    )
