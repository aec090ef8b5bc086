import json
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent.skills.lint import lint

FORMS = Path(__file__).parent / "forms"


def rules(result):
    return {problem.rule: problem.line for problem in result.problems}


@pytest.mark.parametrize("form", sorted(FORMS.glob("*/")), ids=lambda form: form.name)
def test_each_form_reads_as_expected(form):
    expected = yaml.safe_load((form / "expected.yaml").read_text(encoding="utf-8"))
    result = lint(form)
    assert (result.loads, result.name, result.description) == (
        expected["loads"],
        expected["name"],
        expected["description"],
    )
    assert expected["skill_md_conforms"] in (None, result.conforms)
    assert set(rules(result)) == set(expected["diagnostics"])
    if "error_line" in expected:
        assert result.problems[0].line == expected["error_line"]
    assert [{"query": t.prompt, "should_trigger": t.should_trigger} for t in result.triggers] == expected.get(
        "triggers", []
    )
    for case, wanted in zip(result.cases, expected.get("cases", []), strict=True):
        assert (case.id, case.prompt, case.expected_output) == (
            wanted["id"],
            wanted["prompt"],
            wanted["expected_output"],
        )
        assert sorted(check.kind for check in case.checks) == sorted(check["kind"] for check in wanted["checks"])
        assert [c.text for c in case.checks if c.kind == "judge"] == [
            c["text"] for c in wanted["checks"] if "text" in c
        ]
        assert list(case.files.values()) == wanted.get("files", [])
        assert case.inline_files == wanted.get("inline_files", {})
        assert (case.should_trigger, not case.cannot_run) == (
            wanted.get("should_trigger", True),
            wanted.get("runnable", True),
        )


def test_each_problem_has_its_line(write_skill):
    text = (
        "---\nname: Units\ndescription: Converts cups. Use when:\n  a recipe mixes units.\nversion: 2\n---\n"
        "```\n[an example](nowhere.md)\n```\nSee [densities](gone.md) and [the web](https://example.com/a).\n"
    )
    cases = [
        {"id": 1, "prompt": "Fine", "assertions": ["a"]},
        {"id": 2, "prompt": "用 units 技能", "assertions": ["b"]},
    ]
    result = lint(write_skill(cases=cases, files={"SKILL.md": text}))
    assert result.description == "Converts cups. Use when: a recipe mixes units."
    assert rules(result) == {
        "name-characters": 2,
        "name-not-directory": 2,
        "yaml-repaired": 3,
        "extra-keys": 5,
        "missing-resource": 10,
        "prompt-names-skill": 12,
    }


@pytest.mark.parametrize(
    ("content", "rule"),
    [
        ("---\nname: 换算\ndescription: 换算用量\n---\n".encode("gbk"), "not-utf-8"),
        ("", "frontmatter-missing"),
        ("---\n- a list\n---\n", "yaml-invalid"),
        ("---\n# a\x00b\n---\n", "yaml-invalid"),
        ("---\ndescription: [a, b]\n---\n", "description-missing"),
        ("---\nx:\n " + "[" * 15_000 + "\n---\n", "yaml-invalid"),
        ("---\ndescription: " + "a" * 30_000 + "\n---\n", "too-large"),
    ],
    ids=lambda value: value if len(value) < 20 and isinstance(value, str) else "",
)
def test_a_broken_file_gets_a_reason(write_skill, content, rule):
    result = lint(write_skill(files={"SKILL.md": content}))
    assert (result.loads, list(rules(result))) == (False, [rule])


def test_broken_cases_are_named_and_the_skill_still_loads(write_skill):
    result = lint(write_skill(files={"evals/evals.json": '{"evals": [\n{"prompt": "a"},\nb]}'}))
    assert (result.loads, rules(result)) == (True, {"evals-invalid": 3})


def test_cases_as_people_save_them(write_skill):
    entries = [{"ID": 7, "Prompt": "两杯面粉", "Assertions": "240 克"}] * 2 + [
        {"query": "a", "should_trigger": "FALSE"},
        5,
    ]
    text = "\ufeff" + json.dumps({"Evals": entries}, ensure_ascii=False, indent=1).replace("\n", "\r\n")
    result = lint(write_skill(files={"evals/evals.json": text}))
    assert [(case.id, case.prompt) for case in result.cases] == [("7", "两杯面粉"), ("7-2", "两杯面粉")]
    assert [trigger.should_trigger for trigger in result.triggers] == [False]
    assert set(rules(result)) == {"id-repeated", "case-unreadable"}


@pytest.mark.parametrize(
    ("entry", "rule"),
    [
        ("../secret.txt", "file-outside-skill"),
        ("link.txt", "file-outside-skill"),
        ({"path": "../up.txt", "content": "x"}, "file-outside-skill"),
        ("evals/evals.json", "file-leaks"),
        ("evals", "file-leaks"),
        (".", "file-leaks"),
        ("gone.txt", "file-missing"),
    ],
)
def test_a_case_cannot_reach_past_its_own_files(write_skill, entry, rule):
    folder = write_skill(cases=[{"id": 1, "prompt": "Read it", "assertions": ["a"], "files": [entry]}])
    Path("skills/secret.txt").write_text("secret")
    (folder / "link.txt").symlink_to("../secret.txt")
    result = lint(folder)
    assert list(rules(result)) == [rule]
    assert result.cases[0].cannot_run


@pytest.mark.parametrize(
    ("name", "prompt", "named"),
    [
        ("pdf", "Fill in this PDF form, form.pdf", False),
        ("pdf", "Use the pdf skill on it", True),
        ("pdf", "/pdf merge them", True),
        ("pdf", "用pdf技能合并", True),
        ("sales-report", "Summarise sales-report.csv", False),
        ("sales-report", "Run sales-report for May", True),
    ],
)
def test_a_prompt_that_names_the_skill_is_told_from_one_that_shares_a_word(write_skill, name, prompt, named):
    assert lint(write_skill(name, cases=[{"prompt": prompt, "assertions": ["a"]}])).cases[0].names_skill is named


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("The agent reads the units SKILL.md first", "activation"),
        ("Uses the units skill", "activation"),
        ("The skill was triggered", "activation"),
        ("调用了换算技能", "activation"),
        ("Lists the candidate's skills", "judge"),
        ("Uses the skill's table of densities", "judge"),
        ("Writes a SKILL.md with a name", "judge"),
        ("Uses a two-column skill matrix", "judge"),
        ("简历使用项目符号列出技能", "judge"),
        ("Description explains when to trigger the skill", "judge"),
        ("The agent calls activate_skill", "activation"),
        ("The pdf skill should be invoked for this", "activation"),
        ("使用了该技能", "activation"),
    ],
)
def test_checks_that_the_skill_was_opened_are_told_apart(write_skill, text, kind):
    assert lint(write_skill(cases=[{"prompt": "a", "assertions": [text]}])).cases[0].checks[0].kind == kind


def test_a_folder_of_skills(write_skill):
    write_skill("a")
    write_skill("b", files={"SKILL.md": "---\nname: a\ndescription: The same name.\n---\nText"})
    write_skill("group/c", files={"SKILL.md": "no front matter"})
    Path("skills/loop").symlink_to(".")
    result = lint("skills")
    assert (result.loads, [skill.loads for skill in result.skills]) == (False, [True, True, False])
    assert "name-repeated" in rules(result.skills[1])


def test_a_wrong_path_names_the_nearest(write_skill):
    write_skill("units")
    with pytest.raises(EvaluatorError, match="Did you mean 'units'"):
        lint("skills/unit")


def test_the_command_prints_json_and_loads_no_langchain():
    command = [sys.executable, "-X", "importtime", "-m", "evaluator_agent", "skill", "--lint", "--json"]
    done = subprocess.run([*command, FORMS / "evals-biased"], capture_output=True, encoding="utf-8")
    document = json.loads(done.stdout)
    assert (done.returncode, document["loads"], document["cases"][0]["id"]) == (0, True, "1")
    assert document["problems"][0]["rule"] == "prompt-names-skill"
    assert "langchain" not in done.stderr


def test_the_command_fails_for_a_skill_that_does_not_load(cli, write_skill):
    write_skill(files={"SKILL.md": '---\nname: "a\\eb"\n---\n'})
    done = cli("skill", "skills/units", "--lint")
    assert done.returncode == 1
    assert "skills/units/SKILL.md:2: error:" in done.stdout
    assert "\x1b" not in done.stdout


def test_a_pasted_no_break_space_is_named():
    Path("sums").mkdir()
    Path("sums/SKILL.md").write_text("---\nname: sums\ndescription:\xa0Adds up.\nlicense: MIT\n---\nAdd.\n", "utf-8")
    assert "no-break space" in lint("sums").problems[0].message
