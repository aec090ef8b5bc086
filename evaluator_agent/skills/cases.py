"""Reads a skill's case files and trigger sets, in the many forms that authors write them."""

import json
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from msgspec import Struct

from evaluator_agent.analysis.skill_report import LintProblem
from evaluator_agent.skills.expectations import Expectation, first_text, read_expectation
from evaluator_agent.skills.front_matter import LoadError
from evaluator_agent.skills.loading import Skill, read_text

EVALS_FOLDER = "evals"

_CASE_FILE = re.compile(r"(evals?|eval[-_]set|.*trigger.*)\.json", re.IGNORECASE)
_LIST_KEYS = ("evals", "cases", "test_cases", "tests", "queries", "triggers")
_PROMPT_KEYS = ("prompt", "question", "query", "task", "input")
_OUTPUT_KEYS = ("expected_output", "ground_truth", "expected")
_EXPECTATION_KEYS = ("assertions", "expectations", "expected_behavior", "expected_behaviors")
_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


class SkillCase(Struct, omit_defaults=True):
    id: str
    prompt: str
    expected_output: str | None = None
    checks: list[Expectation] = []
    files: dict[str, str] = {}  # path in the work folder -> path in the skill
    inline_files: dict[str, str] = {}  # path in the work folder -> text
    should_trigger: bool = True
    names_skill: bool = False
    generated: bool = False  # drafted by a model, and not yet reviewed
    cannot_run: str | None = None  # the reason


class OwnedCase(NamedTuple):
    """A case, and the skill whose author wrote it."""

    skill: Skill
    case: SkillCase


class CaseFileContents(Struct):
    cases: list[SkillCase] = []
    triggers: list[SkillCase] = []  # requests that say only whether the skill should open
    problems: list[LintProblem] = []


def case_files(skill: Skill) -> list[Path]:
    """Find the skill's own case files, in `evals/` and beside SKILL.md."""
    folders = [folder for folder in (skill.folder / EVALS_FOLDER, skill.folder) if os.path.isdir(folder)]
    found = (file for folder in folders for file in sorted(folder.glob("*.[jJ][sS][oO][nN]")))
    # Beside SKILL.md, a file such as triggers.json may be the skill's own data.
    return [f for f in found if _CASE_FILE.fullmatch(f.name) and (f.parent != skill.folder or "eval" in f.name.lower())]


def read_cases(skill: Skill, extra_files: Sequence[Path] = ()) -> CaseFileContents:
    """Read the skill's own case files, then `extra_files`. What cannot be read is listed in `problems`."""
    contents = CaseFileContents()
    files = list({os.path.abspath(file): file for file in (*case_files(skill), *extra_files)}.values())
    for unread in sorted(set((skill.folder / EVALS_FOLDER).glob("*.*")) - set(files)) if not files else ():
        if unread.suffix.lower() in (".json", ".jsonl", ".yaml", ".yml"):
            message = "This file was not read. Cases go in evals/evals.json, or in a JSON file named with --cases."
            contents.problems.append(LintProblem("cases-not-read", message, os.path.relpath(unread, skill.folder)))
    ids: set[str] = set()
    for file in files:
        _CaseFileReader(skill, file, files, contents, ids).read()
    return contents


def names_skill(prompt: str, name: str) -> bool:
    """Whether the prompt asks for the skill by name.

    A name that is an ordinary word, such as `pdf`, counts only where it is called a skill or typed as a command.
    """
    if name.lower() not in prompt.lower():
        return False
    word = rf"(?<![a-z0-9_./-]){re.escape(name)}(?![a-z0-9_-]|\.\w)"
    command = rf"(?:^|\s)[/$@]{re.escape(name)}(?![\w/.-])"
    mention = word if re.search("[-_]", name) else rf"{word}\W{{0,2}}(?:skill|技能)|(?:skill|技能)\W{{0,3}}{word}"
    return bool(re.search(f"{command}|{mention}", prompt, re.IGNORECASE))


class _CaseFileReader:
    """Adds one file's cases to `contents`. No case may take a `withheld` file as input, or reuse one of `ids`."""

    def __init__(
        self, skill: Skill, file: Path, withheld: list[Path], contents: CaseFileContents, ids: set[str]
    ) -> None:
        self.skill, self.file, self.withheld, self.contents, self.ids = skill, file, withheld, contents, ids
        self.relative_path = os.path.relpath(file, skill.folder)
        self.text = ""
        self.offset, self.line = 0, 1  # of the case being read

    def read(self) -> None:
        try:
            self.text = read_text(self.file).removeprefix("\ufeff")
            entries = _parse_entries(self.text)
        except LoadError as error:
            self.contents.problems.append(LintProblem(error.rule, str(error), self.relative_path, error.line, "error"))
            return
        if not entries:
            self._warn("no-cases", "The file holds no cases")
        for number, entry in enumerate(entries, 1):
            self._add_entry(number, _lowercase_keys(entry))

    def _warn(self, rule: str, message: str) -> None:
        self.contents.problems.append(LintProblem(rule, f"{message}.", self.relative_path, self.line))

    def _add_entry(self, number: int, fields: dict[str, Any]) -> None:
        prompt = first_text(fields, *_PROMPT_KEYS)
        if prompt is None:
            self._warn("case-unreadable", f"Entry {number} has no {' or '.join(_PROMPT_KEYS)}, and is left out")
            return
        self._advance_to(prompt)
        should_trigger = self._should_trigger(fields)
        if should_trigger is None:
            self._warn("case-unreadable", f"Entry {number} is left out: `should_trigger` must be true or false")
            return
        output, checks = _expected_output(fields), self._expectations(fields)
        expects_more = output or any(check.kind != "activation" for check in checks)
        is_trigger = not expects_more and ("should_trigger" in fields or "expected_skill" in fields)
        case_id = self._unique_id(fields, number, is_trigger)
        case = SkillCase(case_id, prompt, output, checks, should_trigger=should_trigger)
        case.names_skill = names_skill(prompt, self.skill.name)
        case.generated = fields.get("source") == "generated"
        try:
            listed = fields.get("files") or []
            case.files, case.inline_files = _read_input_files(listed, prompt, self.skill, self.withheld, self._warn)
        except LoadError as error:
            case.cannot_run = str(error)
            self._warn(error.rule, f"Case {case.id} cannot run: {error}")
        if is_trigger:
            self.contents.triggers.append(case)
        else:
            self._lint_case(case)
            self.contents.cases.append(case)

    def _advance_to(self, prompt: str) -> None:
        """Move `line` to this case. The JSON parser keeps no line numbers, so the text is searched for the prompt."""
        for spelling in (json.dumps(prompt, ensure_ascii=False), json.dumps(prompt)):
            if (found := self.text.find(spelling, self.offset + 1)) >= 0:
                self.line += self.text.count("\n", self.offset, found)
                self.offset = found
                return

    def _should_trigger(self, fields: dict[str, Any]) -> bool | None:
        if "should_trigger" in fields:
            return _BOOLEANS.get(str(fields["should_trigger"]).strip().lower())
        return fields.get("expected_skill", self.skill.name) in (self.skill.name, self.skill.folder.name)

    def _unique_id(self, fields: dict[str, Any], number: int, is_trigger: bool) -> str:
        written = first_text(fields, "id", "name")
        if written is None and not is_trigger:
            self._warn("id-generated", f"Entry {number} has no id, so its place in the file is used")
        wanted = f"trigger-{written or number}" if is_trigger else written or str(number)
        unique = wanted
        while unique in self.ids:
            unique += f"-{number}"
        if unique != wanted and not is_trigger:
            self._warn("id-repeated", f"The id {wanted} is taken, so this case is called {unique}")
        self.ids.add(unique)
        return unique

    def _expectations(self, fields: dict[str, Any]) -> list[Expectation]:
        lists = [
            value if isinstance(value, list) else [value] for key in _EXPECTATION_KEYS if (value := fields.get(key))
        ]
        written = [
            read_expectation(_lowercase_keys(item) if isinstance(item, dict) else item)
            for items in lists
            for item in items
        ]
        unique = list({repr(each): each for each in written}.values())
        if len(unique) < len(written):
            self._warn("duplicate-checks-merged", "A check stands twice in this case, and counts once")
        return unique

    def _lint_case(self, case: SkillCase) -> None:
        if case.names_skill:
            self._warn("prompt-names-skill", f"Case {case.id} names the skill, so it is kept out of the lift")
        for check in case.checks:
            if check.kind == "activation":
                self._warn("check-requires-skill", f"'{check.text}' needs the skill, so it is kept out of the lift")
            elif check.kind == "unsupported":
                self._warn(
                    "unsupported-check", f"The check '{check.text}' cannot be applied, and never counts as passed"
                )
        if any(check.scored for check in case.checks):
            return
        if case.expected_output:
            case.checks.append(Expectation("judge", case.expected_output))
            self._warn("graded-on-expected-output", f"Case {case.id} has no checks but its expected output")
        else:
            case.cannot_run = case.cannot_run or "it has no expected output and no check that can be applied"
            self._warn("nothing-expected", f"Case {case.id} cannot be scored. Add `expected_output` or `assertions`")


def _parse_entries(text: str) -> list[Any]:
    try:
        document = json.loads(text) if text.strip() else []
    except json.JSONDecodeError as error:
        raise LoadError(
            "evals-invalid", f"This is not JSON: {error.msg}. JSON allows no comment or trailing comma.", error.lineno
        ) from None
    except (RecursionError, ValueError):
        raise LoadError("evals-invalid", "The JSON is nested too deeply, or holds an endless number.") from None
    if isinstance(document, list):
        return document
    fields = _lowercase_keys(document)
    if lists := [fields[key] for key in _LIST_KEYS if isinstance(fields.get(key), list)]:
        return [entry for entries in lists for entry in entries]
    if first_text(fields, *_PROMPT_KEYS):
        return [document]
    raise LoadError("evals-invalid", 'No cases were found. Write {"evals": [{"id", "prompt", "assertions"}]}.')


def _lowercase_keys(entry: Any) -> dict[str, Any]:
    return {key.strip().lower(): value for key, value in entry.items()} if isinstance(entry, dict) else {}


def _expected_output(fields: dict[str, Any]) -> str | None:
    structured = (fields[key] for key in _OUTPUT_KEYS if isinstance(fields.get(key), dict | list) and fields[key])
    return first_text(fields, *_OUTPUT_KEYS) or next((json.dumps(v, ensure_ascii=False) for v in structured), None)


def _read_input_files(
    listed: Any, prompt: str, skill: Skill, withheld: list[Path], warn: Callable[[str, str], None]
) -> tuple[dict[str, str], dict[str, str]]:
    """Read a case's `files` entry into files to copy and texts to write, both by their path in the work folder."""
    if isinstance(listed, dict):
        listed = [listed] if "path" in listed else [{"path": path, "content": text} for path, text in listed.items()]
    sources: dict[str, Path] = {}
    texts: dict[str, str] = {}
    for item in listed if isinstance(listed, list) else [listed]:
        fields = item if isinstance(item, dict) else {"path": item}
        written = (first_text(fields, "path", "name") or "").replace("\\", "/")
        if not written or "\0" in written:
            raise LoadError("file-missing", "an entry of `files` has no path")
        if isinstance(fields.get("content"), str):
            texts[_inside_work_folder(written)] = fields["content"]
        else:
            sources[written] = _find_input_file(written, skill, withheld, warn)
    names = [source.name for source in sources.values()]
    root = skill.folder.resolve()
    copies = {}
    for written, source in sources.items():
        # A file keeps its folders if the prompt names them or its name is not unique. Otherwise it goes at the top.
        keeps_path = (written in prompt or names.count(source.name) > 1) and not _escapes_folder(written)
        target = _inside_work_folder(written) if keeps_path else PurePosixPath(written).name
        copies[target] = source.relative_to(root).as_posix()
    return copies, texts


def _escapes_folder(written: str) -> bool:
    return PurePosixPath(written).is_absolute() or ".." in PurePosixPath(written).parts or ":" in written


def _inside_work_folder(written: str) -> str:
    if _escapes_folder(written):
        raise LoadError("file-outside-skill", f"'{written}' would be written outside the work folder")
    return PurePosixPath(written).as_posix()


def _find_input_file(written: str, skill: Skill, withheld: list[Path], warn: Callable[[str, str], None]) -> Path:
    root = skill.folder.resolve()
    candidates = [Path(os.path.realpath(base / written)) for base in (root, root / EVALS_FOLDER)]
    source = next((target for target in candidates if target.is_relative_to(root) and os.path.exists(target)), None)
    if source is None and not candidates[0].is_relative_to(root):
        raise LoadError("file-outside-skill", f"'{written}' lies outside the skill; copy it into {EVALS_FOLDER}/files")
    if source is None:
        raise LoadError("file-missing", f"'{written}' does not exist in the skill")
    if any(file.resolve().is_relative_to(source) for file in (skill.file, *withheld)):
        raise LoadError("file-leaks", f"'{written}' would hand the skill or the answers to the agent")
    if source != candidates[0]:
        warn(
            "file-relative-to-evals", f"'{written}' was found under {EVALS_FOLDER}/; paths start at the skill's folder"
        )
    return source
