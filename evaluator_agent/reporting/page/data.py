"""The data of `report.html`: the results, cases, trajectories and images of each run that it shows, compressed."""

import zlib
from base64 import b64encode
from collections.abc import Collection, Iterable, Iterator
from html import escape
from itertools import chain

from msgspec import Raw, Struct, json

from evaluator_agent._util.formatting import label
from evaluator_agent._util.loop import start_thread
from evaluator_agent._util.translation import t
from evaluator_agent.analysis.report import Report, all_mentions
from evaluator_agent.analysis.results import TrialResult
from evaluator_agent.analysis.skill_report import SkillMeasurements
from evaluator_agent.reporting.content.history import BASELINE
from evaluator_agent.reporting.json_pieces import list_in_pieces
from evaluator_agent.reporting.page.images import Previews
from evaluator_agent.scoring.recorded_text import in_current_language
from evaluator_agent.store import Store
from evaluator_agent.store.runs import Run, find_run, has_run
from evaluator_agent.trajectory.events import Trajectory
from evaluator_agent.trajectory.outputs import outputs_of

CHUNK_BYTES = 500_000
NULL = Raw(b"null")


class _Turn(Struct, gc=False):
    attachments: tuple[str, ...] = ()


class _Case(Struct, omit_defaults=True, gc=False):
    """What the page shows of a case. Its mocks stay out."""

    id: str
    name: str | None = None
    expected_result: str | None = None
    reference_path: Raw = NULL
    expected: Raw = NULL
    assertions: Raw = NULL
    # The paths in these two are replaced by `images`: each image's file name, and the name of its preview.
    attachments: tuple[str, ...] = ()
    turns: tuple[_Turn, ...] = ()
    images: list[tuple[str, str]] = []


class _Suite(Struct):
    cases: list[Raw] = []


_decode_case = json.Decoder(_Case).decode


def embed_runs(report: Report, document: Iterable[bytes], run: Run | None, store: Store | None) -> Iterator[bytes]:
    """The rest of the page: the run, and those trials of other runs that the report compares with it or links to.

    `document` is the report as JSON. Cases that did not run, such as holdout cases, stay out of the page.
    """
    previews = Previews()
    yield from _embed("", "", document, run, report.trials, previews)
    for key, name, run_id, linked in _other_runs(report):
        if store is None or not has_run(store, run_id):
            continue
        other = find_run(store, run_id)
        trials = list(other.results().values())
        if linked is not None:
            case_ids = {trial.case_id for trial in report.trials}.union(linked)
            case_ids.update(row.case_id for row in (report.comparison.grid if report.comparison else ()))
            trials = [each for each in trials if each.case_id in case_ids]
        if trials:
            document = chain([b'{"trials":'], list_in_pieces(trials), [b"}"])
            yield from _embed(key, name, document, other, trials, previews)
    for name, url in previews.urls.items():
        yield _part(name, [url.encode()])
    yield b"</body>\n</html>\n"


def _other_runs(report: Report) -> Iterator[tuple[str, str, str, Collection[str] | None]]:
    """Each run's key in addresses, name and id, and the cases to embed besides the report's own (None for all)."""
    if report.comparison:
        yield from ((each.name, each.name, each.run_id, ()) for each in report.candidates[1:])
    if report.gate and report.gate.baseline_run_id:
        yield BASELINE, label(BASELINE), report.gate.baseline_run_id, ()
    if skill := report.skill:
        linked = {*_linked_cases(skill), *(_linked_cases(skill.generated) if skill.generated else ())}
        if lift := skill.provisional_lift:
            linked.update(lift.better, lift.worse)
        runs = {run_id: label(role) for role, run_id in skill.runs.items()}
        for role, run_id in skill.generated.runs.items() if skill.generated else ():
            runs[run_id] = t("generated, {role}", role=label(role)) if skill.runs else label(role)
        mentions = chain.from_iterable(all_mentions(report).values())
        whole = {run_id for each in mentions for run_id in each.trials.get("run", "").split(",")}
        for run_id, name in runs.items():
            if run_id != report.run_id:
                yield name, name, run_id, None if run_id in whole else linked


def _linked_cases(measurements: SkillMeasurements) -> Iterator[str]:
    for lift in filter(None, [measurements.lift, measurements.library_lift]):
        yield from (*lift.better, *lift.worse)
        yield from (_case_of(pair.trial_id) for pair in (lift.preference.pairs if lift.preference else ()))
    for routing in filter(None, [measurements.triggering, measurements.library]):
        yield from (each.case_id for each in routing.misrouted)
    yield from (_case_of(each.trial_id) for each in measurements.failures)


def _case_of(trial_id: str) -> str:
    return trial_id.rpartition("#")[0]


def _embed(
    key: str, name: str, report: Iterable[bytes], run: Run | None, trials: list[TrialResult], previews: Previews
) -> Iterator[bytes]:
    run_id = run.id if run else ""
    yield f'<div hidden data-run="{escape(key)}" data-name="{escape(name)}" data-id="{run_id}">\n'.encode()
    report_part = start_thread(_part, "report", report)  # zlib lets other threads run
    index, problems = [], set[str]()
    outputs = {trial.id: trial.outputs for trial in trials}
    for chunk in _chunks(run, outputs) if run else ():
        index.append(Raw(json.encode(list(chunk))))
        problems.update(_file_problems(chunk[trial_id] for trial_id in chunk if outputs[trial_id]))
        yield _part("trajectories", [b"[%b]" % b",".join(chunk.values())])
    yield _part("index", [json.encode(index)])
    yield report_part.result()
    del report_part  # held while the cases are read, it would add to the peak memory
    if run:
        previews.add_outputs(run.images_folder)
    yield _part("cases", list_in_pieces(_cases(run, trials, previews) if run else ()))
    yield _part("file-problems", [json.encode([(each, in_current_language(each)) for each in sorted(problems)])])
    yield b"</div>\n"


def _file_problems(trajectories: Iterable[bytes]) -> Iterator[str]:
    """Each reason why an output file was not read, as it is recorded: in English."""
    for stored in trajectories:
        yield from (file.problem for file in outputs_of(json.decode(stored, type=Trajectory)) if file.problem)


def _cases(run: Run, trials: list[TrialResult], previews: Previews) -> Iterator[_Case]:
    ids = dict.fromkeys(each.case_id for each in trials)
    failed = {each.case_id for each in trials if each.status != "passed"}
    with_files = []
    for case in map(_decode_case, json.decode(run.suite_json(), type=_Suite).cases):
        if case.id in ids:
            paths = [*case.attachments]
            for turn in case.turns:
                paths += turn.attachments
            case.attachments, case.turns = (), ()
            if paths:
                with_files.append((case, paths))
            else:
                yield case
    # There may not be room for every image.
    for case, paths in sorted(with_files, key=lambda each: each[0].id not in failed):
        case.images = previews.add_attachments(paths)
        yield case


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
