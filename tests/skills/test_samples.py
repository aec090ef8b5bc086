"""The sample library, on a model that acts only on what the host shows it."""

import json
from pathlib import Path

from evaluator_agent import evaluate_skill
from evaluator_agent._util.references import resolve
from evaluator_agent.skills.lint import lint
from evaluator_agent.skills.plan import plan_skill
from evaluator_agent.store import Store
from evaluator_agent.store.runs import find_run

SAMPLES = Path(__file__).parents[2] / "samples" / "skills"


def rule_model():
    return resolve(f"{SAMPLES}/rule_model.py:rule_model")()


def test_the_samples_lint_clean():
    assert [skill.problems for skill in lint(SAMPLES).skills] == [[]] * 4


def test_the_useful_skill_shows_lift():
    folder = SAMPLES / "spreadsheet-stats"
    before, plan = sorted(folder.rglob("*")), plan_skill(folder, rounds=1)
    report = evaluate_skill(folder, rule_model(), rounds=1)
    lift = report.skill.lift
    assert (report.outcome, report.skill.verdict, lift.difference, lift.cases) == ("passed", "helps", 1, 6)
    assert lift.interval[0] > 0
    assert (lift.extra_tokens, lift.extra_seconds > 0) == (None, True)
    assert (report.skill.triggering.recall, report.skill.triggering.precision) == (1, 0.9)
    assert sorted(folder.rglob("*")) == before

    store = Store()
    assert find_run(store).report().skill == report.skill
    assert plan.trials == sum(len(find_run(store, run_id).trials()) for run_id in report.skill.runs.values())
    assert json.loads(Path(report.files.json).read_bytes())["skill"]["verdict"] == "helps"
    assert "<svg" in find_run(store).trajectory("chart#1").end_state["files"]["chart.svg"]


def test_the_useless_skill_does_not():
    report = evaluate_skill(SAMPLES / "careful-sums", rule_model(), rounds=1)
    assert (report.outcome, report.skill.verdict, report.skill.lift.difference) == ("inconclusive", "inconclusive", 0)
    assert (report.skill.triggering.recall, report.skill.triggering.precision) == (1, None)


def test_the_collision_is_named():
    report = evaluate_skill(SAMPLES / "meeting-notes", rule_model(), library=SAMPLES, rounds=1, draft=False)
    skill = report.skill
    assert skill.library.recall < skill.triggering.recall
    assert skill.library.matrix["meeting-notes"] == {"meeting-recap": 5, "meeting-notes": 2}
    assert [lost.taken_by for lost in skill.library.misrouted] == [{"meeting-recap": 1}] * 5
    assert [(each.skill, each.drags) for each in skill.leave_one_out] == [("meeting-recap", True)]
    assert report.outcome == "failed"
    assert "meeting-recap took 5 requests of meeting-notes" in " ".join(report.reasons)


def test_the_skill_that_takes_the_requests_is_told_so_too():
    skill = evaluate_skill(SAMPLES / "meeting-recap", rule_model(), library=SAMPLES, rounds=1, draft=False).skill
    assert (skill.library.recall, skill.library.precision < 0.5) == (1, True)
    assert [each.skill for each in skill.leave_one_out] == ["meeting-recap"]


def test_without_a_sandbox_the_script_cannot_run_and_the_rest_still_works(no_sandbox):
    report = evaluate_skill(SAMPLES / "spreadsheet-stats", rule_model(), rounds=1)
    assert (report.outcome, report.skill.verdict, report.skill.sandbox) == ("not_measured", "cannot run here", None)
    assert list(report.skill.not_run) == ["total-and-chart"]
    assert report.skill.triggering.recall == 1
    assert "install bubblewrap" in " ".join(report.notes)
