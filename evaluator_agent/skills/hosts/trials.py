"""Gives each trial of a skill its work folder, in whatever host, and reads how it ended."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.files import scratch_folder
from evaluator_agent._util.language import use_language
from evaluator_agent._util.translation import t
from evaluator_agent.execution.trial_context import TrialContext, on_trial_start
from evaluator_agent.skills.cases import OwnedCase
from evaluator_agent.skills.catalog import SkillCatalog
from evaluator_agent.skills.hosts.base import Client, Host, HostModel
from evaluator_agent.skills.hosts.opening import OpeningWatch
from evaluator_agent.skills.hosts.tools import current_workspace
from evaluator_agent.skills.sandbox import Sandbox
from evaluator_agent.skills.work_files import WorkFiles
from evaluator_agent.skills.workspace import Workspace
from evaluator_agent.suite.model import Case


class HostedTrials:
    """Has the suite `setup` of one run.

    With `trigger_test`, a trial ends as soon as the model opens the skill that the case belongs to.
    """

    def __init__(
        self,
        host: Host[Client],
        model: HostModel[Client],
        catalog: SkillCatalog,
        sandbox: Sandbox | None,
        cases: list[OwnedCase],
        trigger_test: bool,
    ) -> None:
        self._start_trial = partial(host.start_trial, model.client)
        self._catalog, self._sandbox, self._trigger_test = catalog, sandbox, trigger_test
        self._owners = {owned.case.id: owned.skill for owned in cases}

    @contextmanager
    def setup(self, case: Case) -> Iterator[Callable[[], dict[str, Any]]]:
        owner = self._owners[case.id]
        with scratch_folder() as folder:
            workspace = Workspace(folder, self._catalog, self._sandbox, case)
            # A skill that only the user may open is given to the model, as if the user had opened it.
            workspace.mark_opened([name for name, skill in self._catalog.skills.items() if skill.manual_only])
            watch = OpeningWatch(workspace, stops_at=owner.name if self._trigger_test else None)

            def start(trial: TrialContext) -> None:
                watch.follow(trial)
                self._start_trial(trial, workspace)

            def end_state() -> dict[str, Any]:
                watch.note_opened()
                if not self._trigger_test:
                    watch.set_openings_apart()
                    with use_language("en"):  # the judge reads it
                        return files.end_state()
                if not watch.is_decided():
                    # Raising leaves the trial unscored, so that a time-out does not count as a missed trigger.
                    raise EvaluatorError(
                        t("The trial ended before the model had opened the skill or answered without it.")
                    )
                return {"opened": list(workspace.opened)}

            current_workspace.set(workspace)
            on_trial_start.set(start)
            try:
                files = WorkFiles(workspace, owner.folder)
                yield end_state
            finally:
                workspace.close()
