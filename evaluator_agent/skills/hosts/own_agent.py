"""The user's own agent as a skill's host. Each trial's `configurable` tells it where the skills and the work are."""

from typing import Any

from langchain_core.language_models import BaseChatModel

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.langgraph_project import project_of
from evaluator_agent._util.translation import N_, t
from evaluator_agent.execution.agent_checks import is_remote_graph
from evaluator_agent.execution.loading import load_agent
from evaluator_agent.execution.trial_context import TrialContext
from evaluator_agent.skills.catalog import SkillCatalog
from evaluator_agent.skills.hosts.in_process import InProcessHost
from evaluator_agent.skills.hosts.names import STANDARD_TOOLS, renamed
from evaluator_agent.skills.hosts.tools import tools_for
from evaluator_agent.skills.mocks import MockedTools
from evaluator_agent.skills.workspace import Workspace
from evaluator_agent.suite.model import Suite


class OwnAgent(InProcessHost):
    notes = (
        N_(
            "The host is your own agent, which runs in this process with your rights. Only the tools that it takes "
            "from `sandbox_tools` are sandboxed: with any other, the skill's instructions and scripts can reach your "
            "files, your keys, the network and the expected answers."
        ),
    )

    def __init__(self, agent: Any) -> None:
        self.name = agent if isinstance(agent, str) else getattr(agent, "__name__", type(agent).__name__)
        self._agent = agent
        if is_remote_graph(load_agent(agent, project_of(agent))):
            raise EvaluatorError(
                t("An agent on a server cannot see a trial's folders. Name the graph itself as the host.")
            )

    def agent(self, client: BaseChatModel, catalog: SkillCatalog, suite: Suite) -> Any:
        self._mocks = MockedTools(suite, STANDARD_TOOLS)
        return self._agent

    def adapt(self, suite: Suite) -> Suite:
        return renamed(suite, lambda tool, args: (tool, dict(args)))  # its tools have the names that the user gave them

    def start_trial(self, client: BaseChatModel, trial: TrialContext, workspace: Workspace) -> None:
        trial.config["configurable"] |= {
            "skills_dir": str(workspace.catalog.folder),
            "work_dir": str(workspace.folder),
            "sandbox_tools": [*tools_for(workspace.catalog), *self._mocks.tools_for(workspace.case)],
            "chat_model": client,
        }
