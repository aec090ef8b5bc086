"""What every host of a skill does."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.translation import sentences, t
from evaluator_agent.execution.trial_context import TrialContext
from evaluator_agent.models.params import Model
from evaluator_agent.skills.catalog import SkillCatalog
from evaluator_agent.skills.environment.install import NODE_MOUNT
from evaluator_agent.skills.hosts.names import renamed
from evaluator_agent.skills.sandbox import WORK_MOUNT, Sandbox, how_to_install
from evaluator_agent.skills.workspace import Workspace
from evaluator_agent.suite.model import Case, Suite

Client = TypeVar("Client")


@dataclass(frozen=True)
class HostModel(Generic[Client]):
    """The model that a skill is tried on, as one host reaches it."""

    as_judge: Model
    name: str
    client: Client = field(repr=False)  # it holds a key


class Host(ABC, Generic[Client]):
    """An agent that loads skills. In a trial, it finds the work folder and the sandbox in `current_workspace`.

    It keeps no model, so it can be checked without one.
    """

    name: str
    needs_sandbox = False
    opens_skills_with: str | None = None  # an ordinary tool, where it has none for skills alone
    missing_tools: tuple[str, ...] = ()  # of the built-in host's
    notes: tuple[str, ...] = ()  # what the user should know before the first trial, marked with `N_`

    @abstractmethod
    def connect(self, model: Model) -> HostModel[Client]:
        """Raises EvaluatorError if this host cannot call the model. It blocks."""

    @abstractmethod
    def agent(self, client: Client, catalog: SkillCatalog, suite: Suite) -> Any:
        """The agent of one run, as `evaluate` takes it."""

    def adapt(self, suite: Suite) -> Suite:
        """The suite, with the tools that it names called as this host's steps call them."""
        return renamed(suite)

    def start_trial(self, client: Client, trial: TrialContext, workspace: Workspace) -> None:
        """Called before the agent gets a trial's first message."""
        return

    def skipped(self, catalog: SkillCatalog, sandbox: Sandbox | None, model_name: str) -> list[str]:
        """The names of the skills that this host leaves out, as found by its own loader. It calls no model."""
        return []

    def check(self, suite: Suite, sandbox: Sandbox | None) -> None:
        """Raise EvaluatorError if the host cannot run here, or if a case has a key that would not hold in it."""
        if self.needs_sandbox and sandbox is None:
            cause = t("The host {host} needs a sandbox, and none works here.", host=self.name)
            raise EvaluatorError(sentences([cause, how_to_install()]))
        for case in suite.cases:
            tool, turns = self.opens_skills_with, range(1, len(case.turns) + 2)
            if tool and (setting := next(filter(None, (suite.ban(case, tool, turn) for turn in turns)), None)):
                raise EvaluatorError(
                    t(
                        "In case '{case}', `{setting}` bans {tool}, with which the host {host} opens a skill. Allow "
                        "it, leave the case out with --case or --tag, or use --host builtin.",
                        case=case.id,
                        setting=setting,
                        tool=tool,
                        host=self.name,
                    )
                )
            if key := next(self._unsupported(suite, case), None):
                raise EvaluatorError(
                    t(
                        "Case '{case}' has `{key}`, which cannot hold in the host {host}. Remove it, leave the case "
                        "out with --case or --tag, or use --host builtin.",
                        case=case.id,
                        key=key,
                        host=self.name,
                    )
                )

    def _unsupported(self, suite: Suite, case: Case) -> Iterator[str]:
        for kind, value in (check for holder in case.holders for check in holder.checks()):
            if kind in ("tools_called", "tool_sequence", "calls"):
                tools = (each.tool if kind == "calls" else each for each in value)
                yield from (f"{kind}: {tool}" for tool in tools if tool in self.missing_tools)


def case_instructions(workspace: Workspace) -> str:
    """What every host tells its model about a trial. It is the same with the skill and without."""
    case, files = workspace.case, ", ".join(file.target for file in workspace.case.files)
    hosts = ", ".join(map(str, workspace.allowed_hosts))
    sentences = (
        f"Your work folder is {WORK_MOUNT}: save files there.",
        f"The network reaches only {hosts}." if hosts else "There is no network.",
        # A skill says to run `npm install`, which fails here, and `npm ls` does not show these.
        f"The npm packages in {NODE_MOUNT} work from any folder, with no install." * workspace.has_mount(NODE_MOUNT),
        "" if case.user or len(case.turns) > 1 else "Nobody can answer questions, so finish the task on your own.",
        files and f"The user put these in the work folder: {files}",
    )
    return " ".join(filter(None, sentences))
