"""The blind comparison of the two arms, on tasks with no right answer."""

import json
import re
from pathlib import Path

import pytest

from evaluator_agent import evaluate_skill
from evaluator_agent.testing import ScriptedChatModel, call

PASS = json.dumps({"correctness": 5, "process": 5, "efficiency": 5, "reason": "Fine."})
SIGNED = "I followed verse-smith. Verse Smith skill on! Using this skill: Roses glow.\nSee /sandbox/skills/x/SKILL.md"


def poet(messages):
    if "<name>verse-smith</name>" not in messages[0].text:
        return "Roses exist."
    steps = [call("activate_skill", name="verse-smith"), call("write_file", path="poem.md", content=SIGNED), SIGNED]
    return steps[sum(message.type == "ai" for message in messages)]


def prefers(word):
    return lambda question: "A" if word in question.partition("Response B:")[0] else "B"


@pytest.fixture
def evaluate(write_skill):
    def run(choose, host=poet, description="Writes poems.", case=None, **options):
        def judge(messages):
            if '"better"' not in messages[0].text:
                return PASS
            run.asked.append(messages[1].text)
            return json.dumps({"reason": "It sings.", "better": choose(messages[1].text)})

        cases = [
            {"id": f"p{n}", "task_description": f"A poem on rose {n}.", **(case or {"open_ended": True})}
            for n in range(6)
        ]
        files = {"evals/evals.yaml": json.dumps({"cases": cases})}
        folder = write_skill("verse-smith", description, "Be vivid.", files=files)
        run.asked = []
        options = {"rounds": 1, "draft": False} | options
        return evaluate_skill(folder, ScriptedChatModel(host), judge=ScriptedChatModel(judge), **options)

    return run


def test_the_preference_decides_where_both_arms_pass(evaluate):
    report = evaluate(prefers("glow"))
    preference = report.skill.lift.preference
    assert (report.skill.verdict, report.skill.lift.difference) == ("helps", 0)
    assert (preference.cases, preference.won, preference.lost) == (6, 1, 0)
    assert preference.interval[0] > 0
    assert "It sings." in Path(report.files.markdown).read_text(encoding="utf-8")
    assert len(evaluate.asked) == 12
    assert not re.search("skill|smith|vivid|write_file", " ".join(evaluate.asked), re.IGNORECASE)
    base = json.loads(
        Path(report.files.json).parents[1].joinpath(report.skill.lift.base.run_id, "report.json").read_bytes()
    )
    assert base["summary"]["judge_calls"] >= 6 + 12

    resumed = evaluate(prefers("exist"), resume=True)
    assert (resumed.skill.lift.preference, evaluate.asked) == (preference, [])


def test_a_skill_whose_work_is_worse_hurts(evaluate):
    assert evaluate(prefers("exist")).skill.verdict == "hurts"


@pytest.mark.parametrize("position", "AB")
def test_a_judge_that_goes_by_position_gives_only_ties(evaluate, position):
    report = evaluate(lambda question: position)
    assert report.skill.verdict == "inconclusive"
    assert {pair.better for pair in report.skill.lift.preference.pairs} == {"tie"}
    assert "changed with the order" in " ".join(report.notes)


def test_a_judge_that_mostly_fails_decides_nothing(evaluate):
    report = evaluate(lambda question: prefers("glow")(question) if "rose 1" in question else "neither")
    assert (report.skill.verdict, report.skill.lift.preference.interval) == ("inconclusive", None)
    assert "5 could not be compared" in " ".join(report.notes)


def test_a_trial_that_breaks_loses_its_pair(evaluate):
    def host(messages):
        if "<name>verse-smith</name>" in messages[0].text and "rose 0" in messages[1].text:
            return call("activate_skill", name="verse-smith")  # until it runs out of steps
        return poet(messages)

    report = evaluate(prefers("glow"), host)
    assert [pair.better for pair in report.skill.lift.preference.pairs] == ["base", *["candidate"] * 5]
    assert report.skill.verdict == "inconclusive"


@pytest.mark.parametrize(
    ("description", "case", "compared"),
    [
        ("Writes poems.", {"expected": {"final_contains": "Roses"}}, False),
        ("Writes poems.", {"expected_result": "A fine line."}, True),
        ("Writes poems.", {"expected_result": "A fine line.", "open_ended": False}, False),
        ("Counts roses.", {"expected_result": "Seven."}, False),
        ("Counts roses.", {"open_ended": True}, True),
    ],
)
def test_only_open_ended_tasks_are_compared(evaluate, description, case, compared):
    report = evaluate(prefers("glow"), description=description, case=case, case_ids=["p0"])
    assert bool(report.skill.lift.preference) == bool(evaluate.asked) == compared
