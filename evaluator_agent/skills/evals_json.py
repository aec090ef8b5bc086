"""Imports `evals.json` and trigger sets, in the many forms that authors write them, as a suite's cases."""

import json
import os
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any, TypeVar

from pydantic import ValidationError

from evaluator_agent._util.translation import sentences, t
from evaluator_agent.analysis.skill_report import LintProblem
from evaluator_agent.skills.case_set import CaseSet, SkippedCheck, expects_anything, request_text
from evaluator_agent.skills.expectations import ASSERTION_KEYS, first_text, read_expectation
from evaluator_agent.skills.front_matter import LoadError
from evaluator_agent.skills.loading import EVALS_FOLDER, Skill, read_text
from evaluator_agent.skills.trust import allowed_keys, check_input_file, refuse_untrusted_keys
from evaluator_agent.suite.assertions import Assertion, Expected
from evaluator_agent.suite.documents import DataFile
from evaluator_agent.suite.fields import as_list
from evaluator_agent.suite.importers import is_adk_or_langsmith
from evaluator_agent.suite.inputs import InputFile, escapes_folder
from evaluator_agent.suite.model import Case, Suite
from evaluator_agent.suite.problems import explain_validation_error
from evaluator_agent.trajectory.parser_errors import json_problem

_LIST_KEYS = ("evals", "cases", "test_cases", "tests", "queries", "triggers")
_PROMPT_KEYS = ("prompt", "question", "query", "task", "input")
_OUTPUT_KEYS = ("expected_output", "ground_truth", "expected")
_EXPECTATION_KEYS = ("assertions", "expectations", "expected_behavior", "expected_behaviors")
_TITLE_KEYS = ("name", "title", "description")
_TAG_KEYS = ("ability_tags", "tags", "category", "kind")
_READ_KEYS = {*_PROMPT_KEYS, *_OUTPUT_KEYS, *_EXPECTATION_KEYS, *_TITLE_KEYS, *_TAG_KEYS}
_READ_KEYS |= {"id", "files", "should_trigger", "expected_skill"}
_FILE_LABELS = ("skill_name", "skill", "version", "description", "$schema")
_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}

Written = TypeVar("Written", Case, Suite)


def is_evals_json(file: Path) -> bool:
    """Whether a JSON file is in one of these forms, and not a suite or a data set that the suite loader reads."""
    try:
        text = _text_of(file)
        with suppress(ValueError, RecursionError):  # `_parse` names the mistake
            if is_adk_or_langsmith(json.loads(text)):
                return False
        entries = [entry for entry in _parse(text)[1] if isinstance(entry, dict)]
    except LoadError:
        return "eval" in file.name.lower() or "trigger" in file.name.lower()
    keys = {key for entry in entries for key in entry}
    is_data_set = not keys.isdisjoint(("answer", "reference", "vars")) and keys.isdisjoint(_EXPECTATION_KEYS)
    return not (is_data_set or "task_description" in keys)


def import_evals(skill: Skill, file: Path, answers: list[Path], found: CaseSet) -> None:
    """Add the file's cases to `found`. None may take one of the `answers` as an input file. Raises LoadError."""
    _Importer(skill, file, [skill.file, *answers], found).read()


class _Importer:
    def __init__(self, skill: Skill, file: Path, answers: list[Path], found: CaseSet) -> None:
        self.skill, self.answers, self.found = skill, answers, found
        self.place, self.text = os.path.relpath(file, skill.folder), _text_of(file)
        self.offset, self.line = 0, 1  # of the case being read
        self.ignored: set[str] = set()

    def read(self) -> None:
        settings, entries = _parse(self.text)
        if not entries:
            self._warn("no-cases", t("The file holds no cases."))
        self.found.add_settings(self._with_keys(Suite, {}, settings, {*_LIST_KEYS, *_FILE_LABELS}))
        for number, entry in enumerate(entries, 1):
            self._add_entry(number, _lowercase_keys(entry))

    def _warn(self, rule: str, message: str) -> None:
        self.found.problems.append(LintProblem(rule, message, self.place, self.line))

    def _ignore(self, key: str, why: str = "") -> None:
        if key not in self.ignored:
            self.ignored.add(key)
            self._warn("key-ignored", sentences([t("The key '{key}' has no effect.", key=key), why]))

    def _with_keys(
        self, kind: type[Written], base: dict[str, Any], written: Mapping[str, Any], read: Collection[str]
    ) -> Written:
        """Add to `base` each written key that means something in a suite, and report the others that are not `read`."""
        for key, value in written.items():
            if key in read or value is None:
                continue
            if kind is Case and (key == "forbidden_tools" or key in Expected.model_fields):
                check = "no_forbidden_tool" if key == "forbidden_tools" else key
                tried = base | {"expected": base.get("expected", {}) | {check: value or None}}
            elif key in allowed_keys(kind):
                tried = base | {key: value}
            else:
                self._ignore(key)
                continue
            if "turns" in tried or "user" in tried:
                tried.pop("task_description", None)
            try:
                refuse_untrusted_keys(kind.model_validate(tried, context=self.skill.folder))
                base = tried
            except ValidationError as error:
                self._ignore(key, str(explain_validation_error(DataFile(None), (), error)))
            except (LoadError, RecursionError) as error:
                self._ignore(key, str(error))
        return kind.model_validate(base, context=self.skill.folder)

    def _add_entry(self, number: int, fields: dict[str, Any]) -> None:
        prompt = first_text(fields, *_PROMPT_KEYS)
        if prompt:
            self._advance_to(prompt)
        try:
            should_trigger = self._should_trigger(fields)
        except KeyError:
            self._warn(
                "case-unreadable",
                t("Entry {number} is left out: `should_trigger` must be true or false.", number=number),
            )
            return
        assertions, skipped = self._expectations(fields)
        case = self._read_case(fields, prompt, assertions, should_trigger)
        if not request_text(case):
            self._warn(
                "case-unreadable",
                t("Entry {number} has no {keys}, and is left out.", number=number, keys=t(" or ").join(_PROMPT_KEYS)),
            )
            return
        unsupported = any(check.kind == "unsupported" for check in skipped)
        is_trigger = should_trigger is not None and not (expects_anything(case) or unsupported)
        changes: dict[str, Any] = {"id": (case_id := self._unique_id(fields, number, is_trigger))}
        try:
            changes["files"] = self._input_files(fields.get("files") or [], request_text(case))
            for path in case.attached_files:
                check_input_file(Path(path), self.skill, self.answers)
        except LoadError as error:
            self.found.not_run[case_id] = str(error)
            self._warn(error.rule, t("Case {case} cannot run: {error}.", case=case_id, error=error))
        if case.expected_result and not any(holder.checks() for holder in case.holders):
            changes["assertions"] = (Assertion(type="rubric", value=case.expected_result),)
            self._warn(
                "graded-on-expected-output", t("Case {case} has no checks but its expected output.", case=case_id)
            )
        case = self.found.without_skill(case.model_copy(update=changes), self.skill, self.place, self.line)
        self.found.add(case)
        if not is_trigger:
            self.found.lint_task(case, self.skill, self.place, self.line)
            self._note_skipped(case_id, skipped)

    def _read_case(
        self, fields: dict[str, Any], prompt: str | None, assertions: list[Assertion], should_trigger: bool | None
    ) -> Case:
        expected = fields.get("expected")
        if isinstance(expected, dict) and expected and expected.keys() <= Expected.model_fields.keys():
            fields = fields | expected | {"expected": None}
        if turns := fields.get("turns"):
            fields = fields | {"turns": _turns(turns, prompt)}
        if prompt and isinstance(user := fields.get("user"), dict):
            fields = fields | {"user": user | {"goal": f"{prompt}\n{user.get('goal', '')}".strip()}}
        if len(named := as_list(fields.get("skills")) or []) == 1 and not self._is_sibling(str(named[0])):
            fields = fields | {"skills": None}  # this form names the skill under test, by any name
        tags = [tag for key in _TAG_KEYS for tag in as_list(fields.get(key)) or () if isinstance(tag, str)]
        base = {
            "id": "-",
            "name": first_text(fields, *_TITLE_KEYS),
            "task_description": prompt,
            "expected_result": _expected_output(fields),
            "assertions": assertions,
            "ability_tags": [tag for tag in tags if tag.strip()],
            "should_trigger": should_trigger,
        }
        return self._with_keys(Case, {key: v for key, v in base.items() if v not in (None, [])}, fields, _READ_KEYS)

    def _is_sibling(self, name: str) -> bool:
        own = self.skill.folder.resolve()
        is_other = name not in (self.skill.name, own.name) and "/" not in name
        return is_other and os.path.isfile(own.parent / name / self.skill.file.name)

    def _advance_to(self, prompt: str) -> None:
        """Move `line` to this case. The JSON parser keeps no line numbers, so the text is searched for the prompt."""
        for spelling in (json.dumps(prompt, ensure_ascii=False), json.dumps(prompt)):
            if (found := self.text.find(spelling, self.offset + 1)) >= 0:
                self.line += self.text.count("\n", self.offset, found)
                self.offset = found
                return

    def _should_trigger(self, fields: dict[str, Any]) -> bool | None:
        if "should_trigger" in fields:
            return _BOOLEANS[str(fields["should_trigger"]).strip().lower()]
        names = (self.skill.name, self.skill.folder.name)
        return fields["expected_skill"] in names if "expected_skill" in fields else None

    def _unique_id(self, fields: dict[str, Any], number: int, is_trigger: bool) -> str:
        written = first_text(fields, "id", "name")
        if written is None and not is_trigger:
            self._warn("id-generated", t("Entry {number} has no id, so its place in the file is used.", number=number))
        wanted = f"trigger-{written or number}" if is_trigger else written or str(number)
        unique = wanted
        while self.found.has(unique):
            unique += f"-{number}"
        if unique != wanted and not is_trigger:
            self._warn(
                "id-repeated",
                t("The id {wanted} is taken, so this case is called {unique}.", wanted=wanted, unique=unique),
            )
        return unique

    def _expectations(self, fields: dict[str, Any]) -> tuple[list[Assertion], list[SkippedCheck]]:
        items = [item for key in _EXPECTATION_KEYS for item in as_list(fields.get(key) or [])]
        items = [_lowercase_keys(item) if isinstance(item, dict) else item for item in items]
        for key in (key for item in items if isinstance(item, dict) for key in item if key not in ASSERTION_KEYS):
            self._ignore(f"assertions.{key}")
        unique = list({repr(each): each for each in map(read_expectation, items)}.values())
        if len(unique) < len(items):
            self._warn("duplicate-checks-merged", t("A check stands twice in this case, and counts once."))
        return [e for e in unique if isinstance(e, Assertion)], [e for e in unique if isinstance(e, SkippedCheck)]

    def _note_skipped(self, case_id: str, skipped: list[SkippedCheck]) -> None:
        self.found.skipped[case_id] = skipped
        for kind, text in skipped:
            if kind == "activation":
                self._warn(
                    "check-requires-skill", t("'{text}' needs the skill, so it is kept out of the lift.", text=text)
                )
            else:
                self._warn(
                    "unsupported-check",
                    t("The check '{text}' cannot be applied, and never counts as passed.", text=text),
                )

    def _input_files(self, listed: Any, prompt: str) -> tuple[InputFile, ...]:
        if isinstance(listed, dict):
            listed = [listed] if "path" in listed else [{"path": p, "content": text} for p, text in listed.items()]
        sources: dict[str, Path] = {}
        made: list[InputFile] = []
        for item in as_list(listed):
            fields = item if isinstance(item, dict) else {"path": item}
            written = (first_text(fields, "path", "name") or "").replace("\\", "/")
            if "\0" in written or not written:
                raise LoadError("file-missing", t("an entry of `files` has no path"))
            if command := first_text(fields, "command"):
                made.append(_input_file(written, command=command))
            elif isinstance(fields.get("content"), str):
                made.append(_input_file(written, content=fields["content"]))
            else:
                sources[written] = self._find_input_file(written)
        names = [source.name for source in sources.values()]
        copies = []
        for written, source in sources.items():
            # A file keeps its folders if the prompt names them or its name is not unique. Otherwise it goes at the top.
            keeps_path = (written in prompt or names.count(source.name) > 1) and not escapes_folder(written)
            copies.append(_input_file(written if keeps_path else PurePosixPath(written).name, source=str(source)))
        return tuple({file.target: file for file in (*copies, *made)}.values())

    def _find_input_file(self, written: str) -> Path:
        root = self.skill.folder.resolve()
        candidates = [Path(os.path.realpath(base / written)) for base in (root, root / EVALS_FOLDER)]
        source = next((each for each in candidates if each.is_relative_to(root) and os.path.exists(each)), None)
        if source != self.skill.file.resolve():  # which `without_skill` takes out
            check_input_file(source or root / written, self.skill, self.answers)
        if source != candidates[0]:
            message = t(
                "'{path}' was found under {folder}/; paths start at the skill's folder.",
                path=written,
                folder=EVALS_FOLDER,
            )
            self._warn("file-relative-to-evals", message)
        return source or candidates[0]


def _input_file(path: str, **origin: str) -> InputFile:
    try:
        return InputFile(path=path, **origin)
    except ValidationError:
        raise LoadError(
            "file-outside-skill", t("'{path}' would be written outside the work folder", path=path)
        ) from None


def _turns(written: Any, prompt: str | None) -> list[Any]:
    """The case's turns as a suite writes them. A prompt beside them is the first."""

    def turn(item: Any) -> Any:
        if not isinstance(item, dict) or item.get("role", "user") != "user":
            return {"user": item} if isinstance(item, str) else item
        said = ("user", "content", *_PROMPT_KEYS)
        checks = [read_expectation(each) for key in _EXPECTATION_KEYS for each in as_list(item.get(key) or [])]
        rest = {key: value for key, value in item.items() if key not in (*said, "role", *_EXPECTATION_KEYS)}
        assertions = [check if isinstance(check, Assertion) else {"type": check.text} for check in checks]
        return {"user": first_text(item, *said), "assertions": assertions, **rest}

    turns = [turn(item) for item in as_list(written)]
    repeats_prompt = isinstance(turns[0], dict) and turns[0].get("user") == prompt
    return [{"user": prompt}, *turns] if prompt and not repeats_prompt else turns


def _text_of(file: Path) -> str:
    return read_text(file).removeprefix("\ufeff")


def _parse(text: str) -> tuple[dict[str, Any], list[Any]]:
    """The file's settings and its entries."""
    try:
        document = json.loads(text) if text.strip() else []
        json.dumps(document, ensure_ascii=False).encode()
    except UnicodeEncodeError:
        raise LoadError("not-utf-8", t("The JSON escapes half of a character, as \\ud83d does. Remove that.")) from None
    except json.JSONDecodeError as error:
        raise LoadError(
            "evals-invalid",
            t("This is not JSON: {problem}. JSON allows no comment or trailing comma.", problem=json_problem(error)),
            error.lineno,
        ) from None
    except (RecursionError, ValueError):
        raise LoadError("evals-invalid", t("The JSON is nested too deeply, or holds an endless number.")) from None
    if isinstance(document, list):
        return {}, document
    fields = _lowercase_keys(document)
    if lists := [fields[key] for key in _LIST_KEYS if isinstance(fields.get(key), list)]:
        return fields, [entry for entries in lists for entry in entries]
    if first_text(fields, *_PROMPT_KEYS, "task_description"):
        return {}, [document]
    raise LoadError("evals-invalid", t('No cases were found. Write {{"evals": [{{"id", "prompt", "assertions"}}]}}.'))


def _lowercase_keys(entry: Any) -> dict[str, Any]:
    return {key.strip().lower(): value for key, value in entry.items()} if isinstance(entry, dict) else {}


def _expected_output(fields: dict[str, Any]) -> str | None:
    structured = (fields[key] for key in _OUTPUT_KEYS if isinstance(fields.get(key), dict | list) and fields[key])
    return first_text(fields, *_OUTPUT_KEYS) or next((json.dumps(v, ensure_ascii=False) for v in structured), None)
