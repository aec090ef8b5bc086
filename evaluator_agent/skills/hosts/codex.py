"""Codex as a skill's host."""

import json
import re

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.translation import t
from evaluator_agent.models.build import model_access, split_provider
from evaluator_agent.models.params import Model
from evaluator_agent.skills.hosts.command_line import CommandLineHost, HostSettings
from evaluator_agent.skills.hosts.forwarder import ModelAccess
from evaluator_agent.skills.hosts.logged_steps import LogFormat
from evaluator_agent.skills.sandbox import SKILLS_MOUNT
from evaluator_agent.suite.model_specs import ModelSpec
from evaluator_agent.trajectory.readers.codex import CodexRollout

# A login shell would reset PATH, which leads to the skill's packages.
_CONFIG = """\
model = {model}
developer_instructions = {instructions}
model_provider = "forwarder"
web_search = "disabled"
allow_login_shell = false
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features = {{ plugins = false, apps = false, image_generation = false }}
shell_environment_policy.ignore_default_excludes = true
model_providers.forwarder = {{ name = "forwarder", base_url = {url}, wire_api = "responses" }}
"""


class Codex(CommandLineHost):
    name = "codex"
    program = "codex"
    package = "@openai/codex"
    skills_folder = ".agents/skills"
    # What it prints leaves out patches, images and sub-agents, so its session logs are read.
    log = LogFormat(".codex/sessions/*/*/*/rollout-*.jsonl", CodexRollout, ("exec", "wait", "tool_search"))
    mention = "${}"
    own_tools = ("write_stdin", "update_plan", "spawn_agent")
    opens_skills_with = "execute"
    missing_tools = ("activate_skill", "read_file", "glob", "grep")

    def _model_and_access(self, spec: ModelSpec) -> tuple[Model, ModelAccess]:
        provider, name = split_provider(spec.model)
        if provider != "openai":
            raise EvaluatorError(
                t(
                    "Codex speaks OpenAI's Responses API, so it cannot call '{model}'. Give the model's name alone, "
                    "and set OPENAI_BASE_URL if another server has it.",
                    model=spec.model,
                )
            )
        access = model_access(spec)
        headers = {"authorization": f"Bearer {access['api_key']}"}
        return spec, ModelAccess(name, access["base_url"].rstrip("/"), headers, "OPENAI_", "/responses")

    def _home_files(self, settings: HostSettings) -> dict[str, str]:
        config = _CONFIG.format(
            model=_quoted(settings.model_name), url=_quoted(settings.url), instructions=_quoted(settings.instructions)
        )
        for name, address in settings.servers.items():
            config += f"mcp_servers.{_quoted(name)} = {{ url = {_quoted(address)}, required = true }}\n"
        return {".codex/config.toml": config, ".codex/hooks.json": json.dumps({"hooks": settings.hooks})}

    def arguments(self, resumes: bool) -> list[str]:
        # It is in our sandbox, inside which its own cannot start, and the one hook is ours.
        switches = ["--dangerously-bypass-approvals-and-sandbox", "--dangerously-bypass-hook-trust"]
        return ["exec", "--skip-git-repo-check", *switches, *["resume", "--last"] * resumes, "-"]

    def _listing_arguments(self) -> list[str]:
        return ["debug", "prompt-input"]

    def _is_listed(self, listing: str, name: str, folder: str) -> bool:
        """It gives each root folder a short name. Its own skills, which may share a name with ours, have another."""
        roots = [SKILLS_MOUNT, *re.findall(rf"`(\w+)` = `{SKILLS_MOUNT}`", listing)]
        return any(f"{root}/{folder}/SKILL.md" in listing for root in roots)


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)  # as TOML writes it too
