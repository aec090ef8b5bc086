"""Renders `report.html`: first the frame (markup, style, script and outline), then the compressed data."""

import zlib
from base64 import b64encode
from collections.abc import Collection, Iterable, Iterator
from hashlib import sha256
from html import escape
from pathlib import Path
from string import Template

import msgspec
from msgspec import Raw, Struct, json

from evaluator_agent._util.formatting import label, one_line
from evaluator_agent.analysis.report import Report
from evaluator_agent.analysis.results import TrialResult
from evaluator_agent.reporting.content.history import BASELINE
from evaluator_agent.reporting.outline import Outline
from evaluator_agent.store import Store
from evaluator_agent.store.runs import Run, find_run, has_run
from evaluator_agent.trajectory.outputs import image_url

# The scripts are joined into one module, in this order, and share its scope.
SCRIPTS = (
    "dom",
    "data",
    "charts",
    "overview",
    "trial-list",
    "conversation",
    "side-by-side",
    "outputs",
    "trial",
    "candidates",
    "main",
)
STYLES = ("base", "parts", "overview", "charts", "trials", "conversation", "candidates")
CHUNK_BYTES = 500_000
MAX_IMAGE_BYTES = 20_000_000  # of all the previews in a page
NULL = Raw(b"null")


def render_frame(content: Outline, markdown: str) -> bytes:
    """The page up to its data. `markdown` is shown by a viewer that allows no script."""
    script = "\n".join(_read(f"script/{name}.js") for name in SCRIPTS)
    style = "\n".join(_read(f"style/{name}.css") for name in STYLES)
    page = Template(_read("frame.html")).substitute(
        title=escape(one_line(content.title, 200)),
        outcome=content.outcome,
        verdict=content.verdict,
        markdown=escape(markdown, quote=False),
        # With no "<" in it, no text can end the script element.
        outline=msgspec.json.encode(content).decode().replace("<", "\\u003c"),
        script=script,
        script_hash=_policy_hash(script),
        style=style,
        style_hash=_policy_hash(style),
    )
    return page.encode()


def _read(name: str) -> str:
    return (Path(__file__).parent / name).read_text(encoding="utf-8")


def _policy_hash(source: str) -> str:
    return f"sha256-{b64encode(sha256(source.encode()).digest()).decode()}"


class _Case(Struct, omit_defaults=True, gc=False):
    """What the page shows of a case. Its mocks stay out."""

    id: str
    name: str | None = None
    expected_result: str | None = None
    reference_path: Raw = NULL
    expected: Raw = NULL
    assertions: Raw = NULL


class _Suite(Struct):
    cases: list[_Case] = []


def embed_runs(report: Report, document: Iterable[bytes], run: Run | None, store: Store | None) -> Iterator[bytes]:
    """The rest of the page: the results, cases and trajectories of the run and of any that it is compared with.

    `document` is the report as JSON. Cases that did not run, such as holdout cases, stay out of the page.
    """
    case_ids = {trial.case_id for trial in report.trials}
    yield from _embed("", {"report": document, "cases": [_cases_json(run, case_ids)]}, run, report.trials)
    case_ids |= {row.case_id for row in report.comparison.grid} if report.comparison else set()
    for name, run_id in _compared_runs(report):
        if store is None or not has_run(store, run_id):
            continue
        other = find_run(store, run_id)
        trials = [trial for trial in other.results().values() if trial.case_id in case_ids]
        yield from _embed(name, {"report": [json.encode({"trials": trials})]}, other, trials)
    yield b"</body>\n</html>\n"


def _cases_json(run: Run | None, ids: Collection[str]) -> bytes:
    cases = json.decode(run.suite_json(), type=_Suite).cases if run else []
    return json.encode([case for case in cases if case.id in ids])


def _compared_runs(report: Report) -> Iterator[tuple[str, str]]:
    if report.comparison:
        yield from ((each.name, each.run_id) for each in report.candidates[1:])
    if report.skill and report.skill.lift:
        yield label(report.skill.lift.base.name), report.skill.lift.base.run_id
    elif report.gate and report.gate.baseline_run_id:
        yield BASELINE, report.gate.baseline_run_id


def _embed(name: str, parts: dict[str, Iterable[bytes]], run: Run | None, trials: list[TrialResult]) -> Iterator[bytes]:
    yield f'<div hidden data-run="{escape(name)}" data-id="{run.id if run else ""}">\n'.encode()
    for part, document in parts.items():
        yield _part(part, document)
    index = []
    for chunk in _chunks(run, {trial.id for trial in trials}) if run else ():
        index.append(list(chunk))
        yield _part("trajectories", [b"[%b]" % b",".join(chunk.values())])
    yield _part("index", [json.encode(index)])
    room = MAX_IMAGE_BYTES
    for preview in sorted(run.images_folder.glob("*.jpg")) if run and not name else ():
        if (room := room - preview.stat().st_size) >= 0:
            yield _part(preview.name, [image_url(preview).encode()])
    yield b"</div>\n"


def _chunks(run: Run, trial_ids: Collection[str]) -> Iterator[dict[str, bytes]]:
    """Groups the trajectories by size, still as stored JSON: decoding them would cost more than all the rest."""
    chunk: dict[str, bytes] = {}
    size = 0
    for trial_id, trajectory in run.trajectory_json():
        if trial_id in trial_ids:
            chunk[trial_id] = trajectory
            size += len(trajectory)
        if size > CHUNK_BYTES:
            yield chunk
            chunk, size = {}, 0
    yield chunk


def _part(name: str, document: Iterable[bytes]) -> bytes:
    compressor = zlib.compressobj(level=1)
    packed = b64encode(b"".join([*map(compressor.compress, document), compressor.flush()]))
    return b'<script type="text/plain" data-part="%b">%b</script>\n' % (name.encode(), packed)
