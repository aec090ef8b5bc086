import json
import shutil
from pathlib import Path

from evaluator_agent import evaluate
from evaluator_agent.audit.auditing import audit_suite
from evaluator_agent.starter import write_starter


def test_the_starter_passes_as_it_is_and_no_useless_agent_does(cli):
    written = cli("init", "my evals/new", "--json")
    assert json.loads(written.stdout) == {"files": ["my evals/new/suite.yaml", "my evals/new/agent.py"]}
    report = evaluate(None, "my evals/new/suite.yaml")
    assert (report.outcome, report.summary.passed) == ("passed", 9)
    assert [finding for trial in report.trials for finding in trial.findings] == []
    assert audit_suite("my evals/new/suite.yaml").weak == []


def test_nothing_is_written_beside_or_over_a_file_of_the_user(cli):
    Path("agent.py").write_text("mine")
    refused = cli("init")
    assert refused.returncode == 2
    assert "agent.py exists already" in refused.stderr
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"agent.py": "mine"}


def test_a_file_in_place_of_the_folder_is_explained(cli):
    Path("notes").touch()
    refused = cli("init", "notes")
    assert refused.returncode == 2
    assert "notes cannot be written to" in refused.stderr


def test_the_evaluators_own_graphs_are_not_taken_for_the_agent():
    clone = Path(__file__).parents[2]
    shutil.copytree(clone / "graphs", "graphs")
    settings = Path(shutil.copy(clone / "langgraph.json", "."))
    assert [path.name for path in write_starter(Path("evals"))] == ["suite.yaml", "agent.py"]

    graphs = json.loads(settings.read_text())["graphs"] | {"shop": "evals/agent.py:graph"}
    settings.write_text(json.dumps({"graphs": graphs}))
    assert "agent: langgraph.json:shop" in write_starter(Path())[0].read_text()
