"""Opens the judge's batch files for a run that scores recordings, and words the outcome of writing one."""

from pathlib import Path

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent.graph.state import EvaluatorInput
from evaluator_agent.models.batch import Batch
from evaluator_agent.suite.options import as_names


def open_batch(request: EvaluatorInput) -> Batch | None:
    """Reads the files of `batch_in`. None if the request names no batch file."""
    if "batch_in" not in request and "batch_out" not in request:
        return None
    if "recordings" not in request:
        raise EvaluatorError("Only `score` takes batch files. Run the suite with no judge, then score that run.")
    replies = as_names(request.get("batch_in"))
    inputs = {Path(name).resolve() for name in (*replies, *as_names(request["recordings"]))}
    if "batch_out" in request and Path(request["batch_out"]).resolve() in inputs:
        raise EvaluatorError(f"--batch-out would overwrite {request['batch_out']}, which is an input. Name another.")
    return Batch(replies)


def only_writes_requests(options: EvaluatorInput) -> bool:
    return "batch_out" in options and "batch_in" not in options


def describe_requests(batch: Batch, path: str) -> str:
    """Says what was written, and what to do next."""
    if not batch.requests:
        return f"The judge has nothing left to be asked, so {path} is empty."
    count = f"{len(batch.requests):,} request{'s' * (len(batch.requests) > 1)}"
    return f"Wrote {count} to {path}. Run that batch, then score the same input with --batch-in and its output file."
