"""Runs the examples of each page, in order, in a folder that holds the samples and what `init` writes.

A `python` or `sh` block runs; a line that should fail ends with `# exits N`. A block with `title="NAME"` is saved
under that name. A `yaml` block must be a suite or a part of one. A `text` block is only shown, but the
options of its commands must exist.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import click
import pytest
import yaml

import evaluator_agent
from evaluator_agent import Case, Suite, starter
from evaluator_agent.cli import cli
from evaluator_agent.suite.options import Options

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = [*sorted(ROOT.glob("README*.md")), *sorted(DOCS.rglob("*.md"))]
BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)
OPTION = re.compile(r"--[a-z-]+")
RUN_BLOCK = """
import os, subprocess
from pathlib import Path
def _save(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text, encoding="utf-8")
def _shell(script):
    subprocess.run(["bash", "-euo", "pipefail", "-c", script], check=True)
"""

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())


def read(page):
    return page.read_text(encoding="utf-8")


def links(page):
    """Each local link, as the file that it leads to and its anchor."""
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", BLOCK.sub("", read(page)))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in found]


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.+)$", BLOCK.sub("", read(page)))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def options(name):
    command = cli.get_command(click.Context(cli), name)
    return {spelling for each in command.params for spelling in each.opts + each.secondary_opts if spelling[:2] == "--"}


def as_python(language, title, text):
    if title:
        return f"_save({title!r}, {text!r})\n"
    if language == "sh":
        expecting = re.sub(
            r"(?m)^(.*?)\s*# exits (\d).*$", r"code=0; \1 || code=$?; test $code = \2", text.replace("\\\n", " ")
        )
        return f"_shell({expecting!r})\n"
    return text if language == "python" else ""


def check_suite_fragment(text):
    fragment = yaml.safe_load(text)
    if isinstance(fragment, dict) and fragment.keys() <= Suite.model_fields.keys():
        Suite.model_validate(fragment)
    else:
        for case in fragment if isinstance(fragment, list) else [fragment]:
            Case.model_validate({"id": "example"} | case)


@each_page
def test_examples_run(page):
    blocks = BLOCK.findall(read(page))
    for folder in ("samples", "tools"):
        shutil.copytree(ROOT / folder, folder, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("suite.yaml", "agent.py"):
        shutil.copy(Path(starter.__path__[0], name), name)
    for language, title, text in blocks:
        if language == "yaml" and not title:
            check_suite_fragment(text)
        elif language == "yaml":
            yaml.safe_load(text)

    Path("page.py").write_text(RUN_BLOCK + "\n".join(as_python(*block) for block in blocks), encoding="utf-8")
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "BROWSER": "true",
        "EVALUATOR_LANG": "zh" if ".zh" in page.suffixes else "en",
    }
    done = subprocess.run([sys.executable, "page.py"], env=environment, input="", capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-4000:]


@each_page
def test_commands_in_examples_use_real_options(page):
    examples = "\n".join(text for _, _, text in BLOCK.findall(read(page)))
    for name, arguments in re.findall(r"(?m)(?:^|\$ |run: )evaluator-agent (\w+)(.*)", examples):
        assert set(OPTION.findall(arguments)) <= options(name), name


def test_every_command_and_option_is_documented():
    introduction, *parts = re.split(r"(?m)^## (.+)$", read(DOCS / "reference/commands.md"))
    sections, common = dict(zip(parts[::2], parts[1::2], strict=True)), set(OPTION.findall(introduction))
    for name in cli.list_commands(click.Context(cli)):
        assert options(name) - common - set(OPTION.findall(sections[name])) == set(), name


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("suite.md", [*Suite.model_fields, *Case.model_fields]),
        ("python.md", [*evaluator_agent.__all__, *Options.__annotations__.keys() - {"review"}]),
    ],
)
def test_the_reference_names_every_key_and_export(page, names):
    reference = read(DOCS / "reference" / page)
    assert [name for name in names if f"`{name}`" not in reference] == []


def test_the_index_lists_every_page():
    index = DOCS / "README.md"
    assert set(DOCS.rglob("*.md")) - {index} - {target for target, _ in links(index)} == set()


@each_page
def test_links_lead_somewhere(page):
    assert [target for target, _ in links(page) if not target.exists()] == []
    assert [(target.name, anchor) for target, anchor in links(page) if anchor and anchor not in anchors(target)] == []
