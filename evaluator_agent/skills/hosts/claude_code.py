"""Claude Code as a skill's host."""

import json
import os

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.masking import remember_keys
from evaluator_agent._util.translation import t
from evaluator_agent.models.build import model_access, split_provider
from evaluator_agent.models.params import Model
from evaluator_agent.skills.hosts.command_line import HOME, OUTPUT, CommandLineHost, HostSettings
from evaluator_agent.skills.hosts.forwarder import ModelAccess
from evaluator_agent.skills.hosts.logged_steps import LogFormat
from evaluator_agent.suite.model_specs import ModelSpec
from evaluator_agent.trajectory.readers.claude_code import ClaudeCodeLog

_ANTHROPIC_URL = "https://api.anthropic.com"
_SERVERS_FILE = ".claude/servers.json"
_INSTRUCTIONS_FILE = ".claude/instructions.txt"
_PRINT = ("--print", "--output-format", "stream-json", "--verbose")
# Each names the model of some kind of call. All calls go to the one that is tested.
_MODEL_VARIABLES = (
    *("ANTHROPIC_MODEL", "CLAUDE_CODE_SUBAGENT_MODEL"),
    *(f"ANTHROPIC_DEFAULT_{family}_MODEL" for family in ("HAIKU", "SONNET", "OPUS")),
)


class ClaudeCode(CommandLineHost):
    name = "claude-code"
    program = "claude"
    package = "@anthropic-ai/claude-code"
    skills_folder = ".claude/skills"
    log = LogFormat(OUTPUT, ClaudeCodeLog, ("ToolSearch",))
    mention = "/{}"
    own_tools = ("Agent", "Task", "NotebookEdit", "TodoWrite")
    missing_tools = ("view_image",)

    def _model_and_access(self, spec: ModelSpec) -> tuple[Model, ModelAccess]:
        provider, name = split_provider(spec.model)
        if provider != "anthropic" and name != spec.model.strip():
            raise EvaluatorError(
                t(
                    "Claude Code speaks Anthropic's API, so it cannot call '{model}'. Give the model's name alone, "
                    "and set ANTHROPIC_BASE_URL if another server has it.",
                    model=spec.model,
                )
            )
        spec = spec.model_copy(update={"model": f"anthropic:{name}"})
        access = model_access(spec)
        url = (access.get("base_url") or os.environ.get("ANTHROPIC_BASE_URL") or _ANTHROPIC_URL).strip().rstrip("/")
        key = access.get("api_key") or os.environ.get("ANTHROPIC_API_KEY", "").strip()
        token = "" if "api_key" in access else os.environ.get("ANTHROPIC_AUTH_TOKEN", "").strip()
        if not (key or token) and url == _ANTHROPIC_URL:
            raise EvaluatorError(
                t(
                    "Claude Code runs with a fresh home, so your login does not apply. Set ANTHROPIC_API_KEY, or "
                    "ANTHROPIC_BASE_URL for another server."
                )
            )
        remember_keys([key, token])
        headers = {"authorization": f"Bearer {token}"} if token else {"x-api-key": key or "none"}
        return spec, ModelAccess(name, url, headers, "ANTHROPIC_", "/v1/messages", ("/v1/messages/count_tokens",))

    def _home_files(self, settings: HostSettings) -> dict[str, str]:
        variables = {"ANTHROPIC_BASE_URL": settings.url, **dict.fromkeys(_MODEL_VARIABLES, settings.model_name)}
        # Both web tools would reach past the sandbox, through the provider.
        own = {"env": variables, "hooks": settings.hooks, "permissions": {"deny": ["WebSearch", "WebFetch"]}}
        mcp = {name: {"type": "http", "url": address, "alwaysLoad": True} for name, address in settings.servers.items()}
        return {
            ".claude/settings.json": json.dumps(own),
            _SERVERS_FILE: json.dumps({"mcpServers": mcp}),
            _INSTRUCTIONS_FILE: settings.instructions,
        }

    def command(self, arguments: list[str]) -> str:
        # IS_SANDBOX lets it skip its permission prompts when the user is root, as in CI.
        switches = "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1 DISABLE_TELEMETRY=1 IS_SANDBOX=1"
        return f"{switches} ANTHROPIC_API_KEY=none {super().command(arguments)}"

    def arguments(self, resumes: bool) -> list[str]:
        return [
            *("--strict-mcp-config", "--mcp-config", f"{HOME}/{_SERVERS_FILE}"),
            *("--append-system-prompt-file", f"{HOME}/{_INSTRUCTIONS_FILE}"),
            *(*_PRINT, "--forward-subagent-text", "--dangerously-skip-permissions"),
            *["--continue"] * resumes,
        ]

    def _listing_arguments(self) -> list[str]:
        return [*_PRINT, "/context"]

    def _is_listed(self, listing: str, name: str, folder: str) -> bool:
        """The first event has the skills that a user may open, and the table those that the model may."""
        events = (json.loads(line) for line in listing.splitlines() if line.startswith("{"))
        return any(
            folder in event.get("skills", ()) or f"| {name} | User |" in event.get("result", "") for event in events
        )
