"""Runs a host that is a program, such as Claude Code, inside the trial's sandbox.

The program has a fresh home and one address to talk to. There, its model calls are passed on, its mocks are answered,
and its hook asks the tool policy before each call. Its steps are read from its own log while it runs.
"""

import asyncio
import shlex
import shutil
from abc import abstractmethod
from collections.abc import Collection, Iterator, Mapping
from contextvars import ContextVar
from pathlib import Path
from typing import Any, NamedTuple

from evaluator_agent._util.errors import EvaluatorError, describe
from evaluator_agent._util.files import scratch_folder
from evaluator_agent._util.language import use_language
from evaluator_agent._util.loop import in_thread
from evaluator_agent._util.translation import N_, t
from evaluator_agent.execution.trial_context import TrialContext, TrialEnded, current_trial
from evaluator_agent.execution.trial_output import Outage
from evaluator_agent.models.params import Model
from evaluator_agent.skills.catalog import SkillCatalog
from evaluator_agent.skills.hosts.base import Host, HostModel, case_instructions
from evaluator_agent.skills.hosts.forwarder import Forwarder, ModelAccess
from evaluator_agent.skills.hosts.logged_steps import LogFormat, LoggedSteps
from evaluator_agent.skills.hosts.loopback import HttpReply, HttpRequest, refusal, serve
from evaluator_agent.skills.hosts.mcp_server import MockServers
from evaluator_agent.skills.hosts.names import STANDARD_TOOLS
from evaluator_agent.skills.hosts.tools import current_workspace
from evaluator_agent.skills.mocks import MockedTools
from evaluator_agent.skills.sandbox import SKILLS_MOUNT, AllowedHost, Sandbox, SandboxAccess, SandboxFolders
from evaluator_agent.skills.sandbox.files import open_file
from evaluator_agent.skills.workspace import Workspace
from evaluator_agent.suite.model import Case, Suite
from evaluator_agent.suite.model_specs import ModelSpec
from evaluator_agent.trajectory.messages import Message
from evaluator_agent.trajectory.readers.sessions import Record
from evaluator_agent.trajectory.text import shorten

HOME = "/sandbox/home"
OUTPUT = "output.jsonl"  # in the home: what the program prints
_PROMPT = "prompt.txt"
_PROGRAM_MOUNT = "/sandbox/host"
_NOWHERE = "http://127.0.0.1:9"  # inside the sandbox, where nothing listens
_POLL_SECONDS = 0.2
_MAX_ERROR_CHARS = 600
_FAILED = N_("{host} failed with exit code {code}: {output}")
_HOOK = (
    "import sys, urllib.request as r; "
    "r.build_opener(r.ProxyHandler({})).open(sys.argv[1], sys.stdin.buffer.read()).read()"
)

_session: ContextVar["_HostSession"] = ContextVar("host_session")


class HostSettings(NamedTuple):
    url: str  # stands for the provider
    model_name: str
    instructions: str = ""  # to add to the system prompt
    hooks: Mapping[str, Any] = {}  # both programs write them alike
    servers: Mapping[str, str] = {}  # the URL of each MCP server


class CommandLineHost(Host[ModelAccess]):
    needs_sandbox = True
    program: str  # its name on PATH
    package: str  # on npm
    skills_folder: str  # in the home
    log: LogFormat
    mention: str  # what a user types to open a skill, with `{}` for its name
    own_tools: Collection[str]  # besides STANDARD_TOOLS

    def __init__(self) -> None:
        if not (found := shutil.which(self.program)):
            raise EvaluatorError(
                t(
                    "The host {host} needs `{program}` on PATH. Install it with: npm install -g {package}",
                    host=self.name,
                    program=self.program,
                    package=self.package,
                )
            )
        program = Path(found).resolve()
        self._root = _installation(program)
        self._inside = Path(_PROGRAM_MOUNT, program.relative_to(self._root.parent)).as_posix()

    def connect(self, model: Model) -> HostModel[ModelAccess]:
        spec = ModelSpec(model=model) if isinstance(model, str) else model
        if not isinstance(spec, ModelSpec):
            raise EvaluatorError(
                t("The host {host} calls its model itself. Give the model's name, not an object.", host=self.name)
            )
        if spec.params:
            raise EvaluatorError(
                t("The host {host} writes its own requests, so --model-param cannot hold. Drop it.", host=self.name)
            )
        as_judge, access = self._model_and_access(spec)
        return HostModel(as_judge, access.name, access)

    @abstractmethod
    def _model_and_access(self, spec: ModelSpec) -> tuple[Model, ModelAccess]:
        """The model as a judge would name it, and the way to its provider."""

    @abstractmethod
    def _home_files(self, settings: HostSettings) -> dict[str, str]:
        """The text of each file of a fresh home."""

    @abstractmethod
    def arguments(self, resumes: bool) -> list[str]:
        """The arguments for one turn, which has its prompt on standard input."""

    @abstractmethod
    def _listing_arguments(self) -> list[str]:
        """The arguments that make it print the skills that it has loaded, without calling a model."""

    @abstractmethod
    def _is_listed(self, listing: str, name: str, folder: str) -> bool: ...

    def agent(self, client: ModelAccess, catalog: SkillCatalog, suite: Suite) -> Any:
        mocks = MockedTools(suite, STANDARD_TOOLS)

        async def answer(messages: list[Message]) -> list[Message]:
            if (session := _session.get(None)) is None:
                workspace, trial = current_workspace.get(), current_trial.get()
                assert trial
                servers = MockServers(mocks.tools_for(workspace.case))
                _session.set(session := await in_thread(_HostSession, self, client, trial, workspace, servers))
            return await session.take_turn(messages[-1]["content"], resumes=len(messages) > 1)

        answer.__qualname__ = self.name
        return answer

    def skipped(self, catalog: SkillCatalog, sandbox: Sandbox | None, model_name: str) -> list[str]:
        assert sandbox
        with scratch_folder() as home, scratch_folder() as work:
            access = self.furnish(home, HostSettings(_NOWHERE, model_name))
            command = self.command(self._listing_arguments())
            exit_code, listing = sandbox.with_access(access).run(command, SandboxFolders(work, catalog.folder))
        if exit_code != 0:
            raise EvaluatorError(
                t(
                    "`{program}` does not start in the sandbox. Install the latest with `npm install -g {package}`, "
                    "and put it first on PATH. It said: {output}",
                    program=self.program,
                    package=self.package,
                    output=shorten(listing.strip(), _MAX_ERROR_CHARS),
                )
            )
        return [name for name in catalog.skills if not self._is_listed(listing, name, catalog.folder_name(name))]

    def furnish(self, home: Path, settings: HostSettings) -> SandboxAccess:
        """Fill an empty home, and return what the sandbox needs for the program, apart from the way to the URL."""
        for path, text in self._home_files(settings).items():
            (home / path).parent.mkdir(parents=True, exist_ok=True)
            (home / path).write_text(text, encoding="utf-8")
        (home / self.skills_folder).parent.mkdir(exist_ok=True)
        (home / self.skills_folder).symlink_to(SKILLS_MOUNT)
        return SandboxAccess(read_only={f"{_PROGRAM_MOUNT}/{self._root.name}": self._root}, writable={HOME: home})

    def command(self, arguments: list[str]) -> str:
        return f"HOME={HOME} {shlex.join([self._inside, *arguments])}"

    def _unsupported(self, suite: Suite, case: Case) -> Iterator[str]:
        given = {
            "history": case.history,
            "attachments": case.attached_files,
            "faults": case.faults or suite.faults,
            "resume": any(turn.resumes for turn in case.turns),
            "model_params": suite.model_params,
            "state": case.state is not None,
            "store": case.store,
            "config": suite.config_for(case),
            "context": suite.context_for(case),
        }
        yield from super()._unsupported(suite, case)
        yield from (key for key, value in given.items() if value)
        mocked = (name for name, spec in suite.tools_for(case).items() if spec.mocked)
        yield from (f"tools.{name}" for name in mocked if name in (*STANDARD_TOOLS, *self.own_tools))


def _installation(program: Path) -> Path:
    """What the program needs of this machine's files: all of its npm tree or package, or else only itself."""
    trees = [folder for folder in program.parents if folder.name == "node_modules"]
    packages = [folder for folder in program.parents[:2] if (folder / "codex-package.json").is_file()]
    return (trees or packages or [program])[-1]


class _HostSession:
    """One trial's conversation with the program."""

    def __init__(
        self, host: CommandLineHost, client: ModelAccess, trial: TrialContext, workspace: Workspace, mocks: MockServers
    ) -> None:
        self._host, self._trial, self._workspace, self._mocks = host, trial, workspace, mocks
        self._forwarder = Forwarder(client, trial, workspace.case.time_limit)
        trial.policy.control_tools.update(host.log.steering_tools)
        self._home = workspace.keep(scratch_folder())
        self._steps = LoggedSteps(host.log, self._home, trial, mocks)
        url = workspace.keep(serve(self._answer))
        # Only exit code 2 stops a call, so a hook that fails for any reason ends with it.
        hook = {"type": "command", "command": f"{shlex.join(['python3', '-I', '-c', _HOOK, f'{url}/hook'])} || exit 2"}
        hooks = {"PreToolUse": [{"hooks": [hook]}]} if trial.policy.restricts() else {}
        servers = {name: f"{url}/mcp/{name}" for name in mocks.servers}
        access = host.furnish(self._home, HostSettings(url, client.name, case_instructions(workspace), hooks, servers))
        workspace.grant(access._replace(hosts=[AllowedHost.parse(url)]))

    async def take_turn(self, prompt: str, resumes: bool) -> list[Message]:
        self._steps.begin_turn()
        self._forwarder.calls = 0
        running = in_thread(self._run, prompt, resumes)
        while not (await asyncio.wait([running], timeout=_POLL_SECONDS))[0]:
            await in_thread(self._steps.read)
        exit_code, complaints = running.result()
        steps = await in_thread(self._steps.read)
        if exit_code != 0 or steps.ending != "completed":
            if failure := self._trial.recording.model_error:
                raise failure
            said = steps.events[-1].content if steps.ending != "completed" else shorten(complaints, _MAX_ERROR_CHARS)
            values = {"host": self._host.name, "code": exit_code, "output": said.strip()}
            if steps.calls:
                raise RuntimeError(_FAILED.format(**values))  # a step of the trajectory, so in English
            raise Outage(t(_FAILED, **values))  # before any call, the skill cannot be the cause
        if not steps.events:
            raise Outage(
                t("{name} ended without a step in its log. This version may write it elsewhere.", name=self._host.name)
            )
        self._trial.recording.model_error = None  # if there is one, only a call on the side failed
        return [{"role": "assistant", "content": steps.answer}]

    def _run(self, prompt: str, resumes: bool) -> tuple[int | None, str]:
        if not resumes:
            skills = self._workspace.catalog.skills.values()
            prompt = " ".join([*(self._host.mention.format(each.name) for each in skills if each.manual_only), prompt])
        with open_file(self._home / _PROMPT, "wb") as file:
            file.write(prompt.encode(errors="replace"))
        command = f"{self._host.command(self._host.arguments(resumes))} <{HOME}/{_PROMPT} >>{HOME}/{OUTPUT}"
        # The trial's own limit comes first, and ends the sandbox.
        return self._workspace.execute(command, seconds=2 * self._workspace.case.time_limit)

    @use_language("en")  # the host reads the reply
    def _answer(self, request: HttpRequest) -> HttpReply:
        try:
            self._trial.raise_if_ended()
            self._steps.read()
            if request.path == "/hook":
                return self._ask_policy(request.body)
            if request.path.startswith("/mcp/"):
                return self._mocks.answer(request.path.removeprefix("/mcp/"), request.body)
            self._trial.admit_call()
            return self._forwarder.forward(request)
        except TrialEnded:
            return refusal("The trial is over.")
        except Exception as error:  # a mock's own function, or a request that no host would send
            return refusal(describe(error))

    def _ask_policy(self, asked: Record) -> HttpReply:
        trial, args = self._trial, asked["tool_input"]
        tool, args = self._steps.our_call(asked["tool_name"], args if isinstance(args, dict) else {"input": args})
        trial.intercepted.add(tool)
        if blocked := trial.policy.block(tool, args, trial.recording.log.turn):
            trial.block(tool, args, blocked)
        return HttpReply(200)
