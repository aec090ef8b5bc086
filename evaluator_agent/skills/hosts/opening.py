"""Tells from a trial's steps which skills the model has opened, in whatever host."""

from collections.abc import Iterator

from evaluator_agent.execution.trial_context import TrialContext
from evaluator_agent.skills.catalog import SkillCatalog
from evaluator_agent.skills.hosts.names import our_call
from evaluator_agent.skills.shell_commands import only_reads
from evaluator_agent.skills.workspace import Workspace
from evaluator_agent.trajectory.events import Call, Trajectory


class OpeningWatch:
    """Looks before each call, and ends the trial there if the skill `stops_at` has been opened."""

    _trial: TrialContext

    def __init__(self, workspace: Workspace, stops_at: str | None) -> None:
        self._workspace, self._stops_at = workspace, stops_at
        self._seen: set[tuple[str, str]] = set()  # each call that was looked at, with its result

    def follow(self, trial: TrialContext) -> None:
        self._trial, trial.before_call = trial, self._before_call

    def _before_call(self) -> None:
        self.note_opened()
        if self._stops_at in self._workspace.opened:
            self._trial.end("completed")

    def is_decided(self) -> bool:
        """Whether the model has opened the skill, or has answered without it."""
        return self._stops_at in self._workspace.opened or self._trial.ending == "completed"

    def note_opened(self) -> None:
        catalog, recording = self._workspace.catalog, self._trial.recording
        with recording.lock:
            events = list(recording.log.events)
        # A host may put a skill into the prompt by itself. A body that repeats the description is always there.
        prompts = "\n".join([recording.log.system_prompt, *(event.context for event in events)])
        skills = catalog.skills.values()
        given = [each.name for each in skills if each.body in prompts and each.body not in (each.description or "")]
        for call in Trajectory(events).calls:
            if call.result and (key := (call.request.content, call.result.content)) not in self._seen:
                self._workspace.mark_opened(list(_opened_by(call, key[1], catalog)))
                self._seen.add(key)
        self._workspace.mark_opened(given)

    def set_openings_apart(self) -> None:
        """Mark the calls that only open a skill.

        The other arm has no need of them, so a check such as `max_tool_calls` must not count them.
        """
        catalog, recording = self._workspace.catalog, self._trial.recording
        with recording.lock:
            for call in Trajectory(recording.log.events).calls:
                tool, args = our_call(call.tool, call.args)
                does_more = tool == "execute" and not only_reads(str(args.get("command")))
                if call.result and not does_more and any(_opened_by(call, call.result.content, catalog)):
                    call.request.kind = call.result.kind = "skill"


def _opened_by(call: Call, result: str, catalog: SkillCatalog) -> Iterator[str]:
    tool, args = our_call(call.tool, call.args)
    for name, skill in catalog.skills.items() if call.status == "ok" else ():
        folder = catalog.folder_name(name)
        is_activated = tool == "activate_skill" and str(args.get("name")).strip(" /") in (name, folder)
        if is_activated or (tool == "read_file" and str(args.get("path")).endswith(f"/{folder}/{skill.file.name}")):
            yield name
    if tool != "activate_skill":
        yield from catalog.shown_in(" ".join(map(str, args.values())), result)
