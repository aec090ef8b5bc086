"""Writes a run's report files: JSON, Markdown, JUnit and the page."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import msgspec
from msgspec.structs import replace

from evaluator_agent._util.files import write_atomically
from evaluator_agent.analysis.report import Files, Report
from evaluator_agent.reporting.content import build_outline
from evaluator_agent.reporting.json_pieces import list_in_pieces
from evaluator_agent.reporting.junit import render_junit
from evaluator_agent.reporting.markdown import render_markdown
from evaluator_agent.reporting.page.data import embed_runs
from evaluator_agent.reporting.page.render import render_frame
from evaluator_agent.store import Store
from evaluator_agent.store.runs import Run

PAGE = "report.html"


def save_report(run: Run, report: Report) -> None:
    """Write a run's report files and store its report. Nothing else writes or rewrites a run's report."""
    with run.store.translate_errors():
        write_files(report, run)
    run.finish(report)


def write_files(report: Report, run: Run | None, folder: Path | None = None, store: Store | None = None) -> None:
    """Write into the run's folder, unless another is given, and note the paths in `report.files`.

    Without a run, the page has no conversations of its own, and takes those of other candidates from `store`.
    """
    if folder is None:
        assert run is not None
        folder = run.folder
    json, markdown, junit, html = (folder / name for name in ("report.json", "report.md", "junit.xml", PAGE))
    report.files = Files(json=str(json), markdown=str(markdown), junit=str(junit), html=str(html))
    content = build_outline(report)
    summary = render_markdown(content)
    page = chain(
        [render_frame(report, content, summary)],
        embed_runs(report, _json_chunks(report), run, run.store if run else store),
    )
    write_atomically(
        {
            json: _json_chunks(report),
            markdown: [summary.encode()],
            junit: map(str.encode, render_junit(report)),
            html: page,
        }
    )


def _json_chunks(report: Report) -> Iterator[bytes]:
    """The report as JSON, in pieces."""
    # JSON holds no raw NUL, so one can mark the place of the trials.
    head, tail = msgspec.json.encode(replace(report, trials=msgspec.Raw(b"\0"))).split(b"\0")
    return chain([head], list_in_pieces(report.trials), [tail])


def page_of(run: Run) -> Path:
    """The run's page, written again if it has been deleted."""
    if not (run.finished and (run.folder / PAGE).exists()):
        write_files(run.report(), run)
    return run.folder / PAGE
