"""deepagents as a skill's host, with its files and commands in the trial's sandbox."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any
from uuid import UUID

from deepagents import create_deep_agent
from deepagents.backends import CompositeBackend, FilesystemBackend
from deepagents.backends.protocol import ExecuteResponse, FileDownloadResponse, FileOperationError, FileUploadResponse
from deepagents.backends.sandbox import BaseSandbox
from deepagents.middleware.skills import SkillsMiddleware
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models import BaseChatModel

from evaluator_agent.execution.trial_context import TrialContext
from evaluator_agent.skills.catalog import SkillCatalog
from evaluator_agent.skills.hosts.in_process import InProcessHost, SpareTheSkill, trial_prompt
from evaluator_agent.skills.hosts.names import our_call, renamed
from evaluator_agent.skills.hosts.tools import current_workspace
from evaluator_agent.skills.mocks import MockedTools
from evaluator_agent.skills.sandbox import SKILLS_MOUNT, TEMPORARY_MOUNT, Sandbox
from evaluator_agent.skills.sandbox.files import open_file
from evaluator_agent.skills.workspace import Workspace, WorkspaceError
from evaluator_agent.suite.model import Suite
from evaluator_agent.trajectory.recording import Recording

_FILE_TOOLS = ("read_file", "write_file", "edit_file", "delete")
_OWN_TOOLS = (*_FILE_TOOLS, "ls", "glob", "grep", "execute", "task")
_STOPPED = 124  # the exit code of `timeout`


class DeepAgents(InProcessHost):
    name = "deepagents"
    needs_sandbox = True
    opens_skills_with = "read_file"
    missing_tools = ("activate_skill", "view_image")

    def agent(self, client: BaseChatModel, catalog: SkillCatalog, suite: Suite) -> Any:
        mocks = MockedTools(suite, _OWN_TOOLS)
        return create_deep_agent(
            client,
            mocks.tools,  # so that its sub-agent has them too
            middleware=[trial_prompt(catalog), mocks, SpareTheSkill()],
            skills=[SKILLS_MOUNT] if catalog.skills else None,
            # It saves long results in files, by default at the root, which is read-only.
            backend=CompositeBackend(_TrialSandbox(), {}, artifacts_root=TEMPORARY_MOUNT),
        )

    def adapt(self, suite: Suite) -> Suite:
        return renamed(suite, _its_call)

    def start_trial(self, client: BaseChatModel, trial: TrialContext, workspace: Workspace) -> None:
        trial.config["callbacks"] = [_FailedCommands(trial.recording)]

    def skipped(self, catalog: SkillCatalog, sandbox: Sandbox | None, model_name: str) -> list[str]:
        loader: Any = SkillsMiddleware(backend=FilesystemBackend(catalog.folder, virtual_mode=True), sources=["/"])
        loaded = {Path(each["path"]).parent.name for each in loader.before_agent({}, None, {})["skills_metadata"]}
        return [name for name in catalog.skills if catalog.folder_name(name) not in loaded]


def _its_call(tool: str, args: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    tool, ours = our_call(tool, args)
    return tool, {"file_path" if name == "path" and tool in _FILE_TOOLS else name: ours[name] for name in ours}


class _FailedCommands(BaseCallbackHandler):
    """Records a command with an exit code other than 0 as a failed call, which deepagents does not."""

    run_inline = True

    def __init__(self, recording: Recording) -> None:
        self._recording = recording

    def on_tool_end(self, output: Any, *, run_id: UUID, **options: Any) -> None:
        if isinstance(artifact := getattr(output, "artifact", None), dict) and artifact.get("exit_code"):
            self._recording.injected[run_id] = (None, True)


class _TrialSandbox(BaseSandbox):
    """The current trial's sandbox, as a backend. deepagents builds its file tools on these three operations."""

    @property
    def id(self) -> str:
        return "evaluator-agent"

    def execute(self, command: str, *, timeout: int | None = None) -> ExecuteResponse:
        exit_code, output = current_workspace.get().execute(command, seconds=timeout)
        return ExecuteResponse(output, _STOPPED if exit_code is None else exit_code)

    def upload_files(self, files: list[tuple[str, bytes]]) -> list[FileUploadResponse]:
        return [_upload(path, content) for path, content in files]

    def download_files(self, paths: list[str]) -> list[FileDownloadResponse]:
        return [_download(path) for path in paths]


def _upload(path: str, content: bytes) -> FileUploadResponse:
    try:
        current_workspace.get().write(path, content)
    except (WorkspaceError, OSError, ValueError) as error:
        return FileUploadResponse(path, _error_code(error))
    return FileUploadResponse(path)


def _download(path: str) -> FileDownloadResponse:
    try:
        with open_file(current_workspace.get().real_path(path, skills=True), "rb") as file:
            return FileDownloadResponse(path, file.read())
    except (WorkspaceError, OSError, ValueError) as error:
        return FileDownloadResponse(path, error=_error_code(error))


def _error_code(error: Exception) -> FileOperationError:
    return "file_not_found" if isinstance(error, FileNotFoundError) else "permission_denied"
