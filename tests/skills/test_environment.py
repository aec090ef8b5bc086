"""Checking, granting and installing what a skill needs, and what happens when something is missing."""

import io
import json
import os
import re
import shutil
import sys
import tarfile
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import yaml

from evaluator_agent import EvaluatorError, evaluate_skill
from evaluator_agent.skills.plan import plan_skill
from evaluator_agent.skills.sandbox import SandboxFolders, find_sandbox
from evaluator_agent.testing import ScriptedChatModel, call

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="bubblewrap is for Linux")
NODE_PROGRAMS = [shutil.which(name) for name in ("node", "npm")]
CHROMIUM = shutil.which("chromium")
SCRIPT = "python3 /sandbox/skills/units/weigh.py"


@pytest.fixture
def skill(write_skill):
    def write(environment=None, script="", tasks=6, body="Run weigh.py"):
        expected = {"file_contains": {"out.txt": "240"}}
        cases = [{"id": f"c{n}", "task_description": f"Weigh cup {n}.", "expected": expected} for n in range(tasks)]
        suite = json.dumps({"cases": cases} | ({"environment": environment} if environment else {}))
        return write_skill(body=body, files={"weigh.py": script, "evals/evals.yaml": suite})

    return write


@pytest.fixture
def site(tmp_path):
    """A folder that is served on loopback, and its host."""
    (folder := tmp_path / "site").mkdir()
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield folder, f"127.0.0.1:{server.server_port}"
        server.shutdown()


def evaluate(folder, *commands, **options):
    calls = (call("execute", command=each) if isinstance(each, str) else each for each in commands)
    steps = [call("activate_skill", name="units"), *calls, "Done."]

    def reply(messages):
        offered = "Converts cups" in messages[0].text
        return steps[sum(message.type == "ai" for message in messages)] if offered else "No idea."

    return evaluate_skill(folder, ScriptedChatModel(reply), **{"rounds": 1, "draft": False} | options)


def run_in(environment, command, folder):
    return environment.sandbox.run(command, SandboxFolders(folder, folder))


def test_check_names_what_is_missing_and_a_skill_grants_itself_nothing(skill, cli):
    declared = {"pip": ["msgspec>=0.1", "rich<1"], "programs": "bash", "env": "CRM_TOKEN", "hosts": "crm.test"}
    done = cli("skill", skill(declared, "import scales, yaml"), "--check", "--json", env={"CRM_TOKEN": "set"})
    assert done.returncode == 2
    assert {need["name"]: need["fix"] for need in json.loads(done.stdout)["needs"]} == {
        **dict.fromkeys(["msgspec", "pyyaml", "bash"]),
        **dict.fromkeys(["rich", "scales"], "Add --install."),
        "CRM_TOKEN": "If you trust the skill with it, add --allow-env CRM_TOKEN.",
        "crm.test": "If you trust the skill with that host, add --allow-host crm.test.",
    }


def test_check_passes_once_all_is_granted_whatever_is_only_mentioned(skill, cli):
    folder = skill({"env": "CRM_TOKEN", "hosts": "api.crm.test"}, body="Optional: `pip install scales`")
    grants = ("--allow-env", "CRM_TOKEN", "--allow-host", "*.crm.test")
    done = cli("skill", folder, "--check", *grants, env={"CRM_TOKEN": "set"})
    assert (done.returncode, "not here: scales." in done.stdout) == (0, True)


@pytest.mark.parametrize("declared", [{"pip": "-e ."}, {"pip": "a @ https://a.test/a.zip"}, {"npm": "a@github:a/a"}])
def test_a_package_is_only_ever_a_name_in_a_registry(skill, declared):
    with pytest.raises(EvaluatorError, match="is not a package's name"):
        plan_skill(skill(declared))


def test_a_link_in_the_store_does_not_choose_what_the_sandbox_sees(skill, tmp_path):
    Path(".evaluator").mkdir()
    Path(".evaluator/environments").symlink_to(tmp_path)
    with pytest.raises(EvaluatorError, match="behind a link"):
        plan_skill(skill())


def test_no_trial_runs_without_what_is_declared(skill):
    report = evaluate(skill({"programs": "no-such-scales"}, tasks=1), draft=True)
    assert (report.skill.verdict, report.outcome, report.trials) == ("cannot run here", "not_measured", [])
    assert "The program no-such-scales is missing." in report.reasons[1]


@pytest.mark.parametrize(
    ("script", "name"),
    [
        ("import scales", "scales"),
        ("import subprocess; subprocess.run(['no-such-scales'])", "no-such-scales"),
        ("cmd = ['no-such-scales']; print('Error: the set-up failed')", "no-such-scales"),
        ("import os; os.getenv('SCALES_KEY') or exit('Log in first.')", "SCALES_KEY"),
        ("try: import scales\nexcept ImportError: exit('Error: scales is required.')", "scales"),
    ],
)
def test_the_first_trial_that_fails_for_want_of_something_ends_the_evaluation(skill, script, name):
    report = evaluate(skill(script=script), SCRIPT, "ls")
    assert (report.skill.verdict, len(report.trials), list(report.skill.runs)) == ("cannot run here", 1, ["with_skill"])
    assert [(failure.cause, failure.missing.name) for failure in report.skill.failures] == [("environment", name)]
    assert name in report.reasons[0]


def test_a_trial_that_passes_without_it_ends_nothing(skill):
    report = evaluate(skill(script="import scales"), SCRIPT, "echo 240 > out.txt")
    assert report.skill.verdict == "helps"
    assert any("The skill uses scales" in note for note in report.notes)


def test_an_optional_tool_that_the_agent_did_without_is_not_blamed(skill):
    folder = skill(body="If available:\n```sh\nno-such-scales\n```", tasks=2)
    report = evaluate(folder, "no-such-scales", "echo 7 > out.txt")
    assert [failure.cause for failure in report.skill.failures] == ["followed but wrong"] * 2


@pytest.mark.parametrize("afterwards", [[], ["pip install --no-index -q no-such-scales 2>&1 | tail -1", "ls -l; pwd"]])
def test_a_package_of_an_example_is_named_if_the_agent_gave_up_without_it(skill, afterwards):
    folder = skill(body="```python\nimport no_such_scales\n```", tasks=2)
    report = evaluate(folder, "python3 -c 'import no_such_scales'", *afterwards)
    assert report.skill.verdict == "cannot run here"
    declaration = re.search("`(environment: .*?)`", report.reasons[1])[1]
    folder = skill(yaml.safe_load(declaration)["environment"], body="```python\nimport no_such_scales\n```")
    assert [(need.name, need.fix) for need in plan_skill(folder).environment.missing] == [
        ("no-such-scales", "Add --install.")
    ]


def test_a_package_of_an_example_is_not_blamed_if_the_agent_did_without(skill):
    folder = skill(body="```python\nimport no_such_scales\n```", tasks=2)
    report = evaluate(folder, "python3 -c 'import no_such_scales'", "echo 250 > out.txt")
    assert [failure.missing for failure in report.skill.failures] == [None, None]


@pytest.mark.parametrize(
    ("afterwards", "verdict"),
    [
        (["mkdir dist", "exit 1"], "cannot run here"),
        (["cd /sandbox/skills && sed -n 1p units/SKILL.md | nl", "exit 1"], "cannot run here"),
        (["echo 250 > out.txt", "exit 1"], "inconclusive"),
        (["cat /sandbox/skills/units/SKILL.md > out.txt", "exit 1"], "inconclusive"),
    ],
)
def test_a_lack_is_blamed_unless_some_later_work_succeeded(skill, afterwards, verdict):
    report = evaluate(skill(tasks=2), "no-such-scales", *afterwards)
    assert (report.skill.verdict, "no-such-scales" in str(report.reasons)) == (verdict, verdict == "cannot run here")


@pytest.mark.parametrize(
    ("commands", "named"),
    [
        (["no-such-scales", "no-such-oven", "exit 1"], ["no-such-scales", "no-such-oven"]),
        (["no-such-scales", "echo 250 > out.txt", "exit 1"], ["no-such-scales"]),
        (["no-such-scales", "echo 250 > out.txt"], []),
        (["no-such-scales", "echo 250 > out.txt", "no-such-oven", SCRIPT], ["no-such-scales", "no-such-oven", "tare"]),
    ],
)
def test_each_thing_that_a_trial_did_not_get_round_is_named_with_its_fix(skill, commands, named):
    folder = skill(script="import tare", body="Read the label with WebFetch, and run weigh.py", tasks=2)
    report = evaluate(folder, call("WebFetch", url="label"), *commands)
    reasons = "\n".join(report.reasons)
    assert report.skill.verdict == "cannot run here"
    assert sorted(re.findall(r"(\S+) is missing\. (?:Install|Add --install)", reasons)) == sorted(named)
    assert re.search("WebFetch.*Add a mock", reasons)


@pytest.mark.parametrize(
    ("command", "is_work"),
    [("cat {}", False), ("grep . {} 2>/dev/null", False), ("sed -n '1,$p' {}", False), ("cat {} $(touch a)", True)],
)
def test_a_command_that_only_reads_the_skill_is_no_work(write_skill, command, is_work):
    cases = [{"id": "c", "task_description": "Convert a cup.", "expected": {"no_tools": True}}]
    folder = write_skill(files={"evals/evals.yaml": yaml.safe_dump({"cases": cases})})
    trial = evaluate(folder, command.format("/sandbox/skills/units/SKILL.md")).trials[0]
    assert trial.status == ("failed" if is_work else "passed")


def test_a_tool_that_was_not_asked_for_is_not_named_beside_a_missing_program(skill):
    report = evaluate(skill(body="Read the label with WebFetch.", tasks=2), "no-such-scales")
    assert ["no-such-scales" in str(report.reasons), "WebFetch" in str(report.reasons)] == [True, False]


def test_a_variable_is_not_blamed_for_an_error_about_something_else(skill):
    report = evaluate(
        skill(script="import os; os.getenv('SCALES_KEY'); exit('Error: no author. Token count: 7')", tasks=2), SCRIPT
    )
    assert [failure.cause for failure in report.skill.failures] == ["script error"] * 2


@pytest.mark.parametrize("error", ["API error (401): bad key", "Request failed with status 429", "请求失败：HTTP 500"])
def test_a_server_that_refuses_the_given_key_shows_no_lack_of_another_key_or_host(skill, monkeypatch, error):
    monkeypatch.setenv("SCALES_KEY", "an expired one")
    script = "import os, urllib.request as u\nkeys = os.getenv('SCALES_KEY'), os.getenv('OVEN_KEY')\n"
    script += f"def bake():\n    u.urlopen('https://api.oven-cloud.io/bake')\nexit({error!r})"
    report = evaluate(skill(script=script, tasks=2), SCRIPT, allow_env="SCALES_KEY")
    assert {need.name for need in report.skill.needs if need.missing} == {"OVEN_KEY", "api.oven-cloud.io"}
    assert [failure.cause for failure in report.skill.failures] == ["script error"] * 2


def test_a_server_that_was_given_no_key_shows_the_lack_of_it(skill):
    report = evaluate(skill(script="import os; os.getenv('SCALES_KEY'); exit('API error (401)')"), SCRIPT)
    assert report.reasons[0] == "units cannot run here, for want of SCALES_KEY."


@pytest.mark.skipif(not all(NODE_PROGRAMS), reason="Node is not installed")
def test_npm_does_not_look_for_its_own_update_which_would_pass_for_a_missing_host(skill, site, programs):
    for program in NODE_PROGRAMS:
        (programs / Path(program).name).symlink_to(program)
    package = json.dumps({"scripts": {"weigh": f"sleep 1; {SCRIPT}"}})
    command = f"echo '{package}' > package.json; no_proxy= NO_PROXY= npm --registry http://{site[1]}/ run weigh"
    report = evaluate(skill(script="exit('Error: no such cup.')", tasks=1), command)
    assert [failure.cause for failure in report.skill.failures] == ["script error"]


@pytest.mark.parametrize("advice", ["Run `pip install no-such-scales` first.", "brew install --cask no-such-scales"])
def test_what_a_script_says_to_install_is_named(skill, advice):
    report = evaluate(skill(script=f"exit({advice!r})", tasks=1), SCRIPT)
    assert report.reasons[0] == "units cannot run here, for want of no-such-scales."


def test_a_script_of_another_skill_needs_that_skill(skill, write_skill):
    write_skill("scales", "Reads scales.", files={"bin/read.py": "print(240)"})
    folder, command = skill(body="Run ../scales/bin/read.py", tasks=1), "python3 /sandbox/skills/scales/bin/read.py"
    report = evaluate(folder, f"{command} > out.txt")
    assert report.skill.verdict == "cannot run here" and "`skills: [scales]`" in report.reasons[0]


def test_a_key_that_a_shared_module_reads_is_named(skill, write_skill):
    write_skill(files={"login.py": "import os; os.getenv('SCALES_KEY') or exit('Log in first.')"})
    assert "--allow-env SCALES_KEY" in evaluate(skill(script="import login"), SCRIPT).reasons[1]


def test_a_refused_host_is_named_though_neither_the_skill_nor_its_error_names_it(skill, site):
    script = "import sys, urllib.request as u\ntry: u.urlopen(sys.argv[1])\nexcept OSError: exit('No luck.')"
    report = evaluate(skill(script=script, tasks=2), f"no_proxy= {SCRIPT} http://{site[1]}/")
    assert report.skill.verdict == "cannot run here" and f"--allow-host {site[1]}" in report.reasons[1]


def test_a_script_may_write_beside_itself_and_no_other_trial_sees_it(skill):
    folder = skill(script="open(__file__ + '.cache', 'x'); print(240)", tasks=2)
    report = evaluate(folder, f"{SCRIPT} > out.txt")
    assert [trial.status for trial in report.trials] == ["passed"] * 2
    assert not list(folder.glob("*.cache"))


@pytest.mark.skipif(not os.path.exists("/usr/bin/git"), reason="git is not installed")
def test_git_can_commit(skill):
    report = evaluate(skill(tasks=1), "git init -q . && git commit -q --allow-empty -m 240 && git log > out.txt")
    assert [trial.status for trial in report.trials] == ["passed"]


def test_a_slow_script_is_no_harm_and_gets_the_time_that_the_trial_is_given(skill, monkeypatch):
    def hasty(hidden):
        sandbox = find_sandbox(hidden)
        sandbox.limits = sandbox.limits._replace(seconds=0.3)
        return sandbox

    monkeypatch.setattr("evaluator_agent.skills.plan.find_sandbox", hasty)
    run = partial(evaluate, skill(script="import time; time.sleep(1); print(240)", tasks=1), f"{SCRIPT} > out.txt")
    report = run()
    assert [failure.cause for failure in report.skill.failures] == ["script too slow"]
    assert report.outcome == "not_measured" and "--timeout" in report.reasons[0]
    assert [trial.status for trial in run(timeout=300).trials] == ["passed"]


def test_an_api_needs_its_key_and_its_host_and_the_key_is_never_stored(skill, site, monkeypatch):
    served, host = site
    monkeypatch.setenv("SCALES", key := "plain words here")
    (served / key).write_text("240")
    script = "import os, urllib.request as u; from urllib.parse import quote\n"
    script += f"print(u.urlopen('http://{host}/' + quote(os.environ['SCALES'])).read())"
    run = partial(evaluate, skill(script=script, tasks=1), f"echo $SCALES | tee key.txt; {SCRIPT} > out.txt")
    assert "--allow-env SCALES" in run().reasons[1]
    assert f"--allow-host {host}" in run(allow_env="SCALES").reasons[1]
    assert [trial.status for trial in run(allow_env="SCALES", allow_hosts=[host]).trials] == ["passed"]
    assert not any(key.encode() in file.read_bytes() for file in Path(".evaluator").rglob("*") if file.is_file())


def write_archive(file, texts):
    with tarfile.open(file, "w:gz") as archive:
        for name, text in texts.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))


def test_pip_packages_are_built_once_in_the_sandbox_from_the_users_index(skill, site, tmp_path, monkeypatch):
    served, host = site
    (served / "scales").mkdir()
    wheel = io.BytesIO()
    with zipfile.ZipFile(wheel, "w") as files:
        files.writestr("scales-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: scales\nVersion: 1\n")
        files.writestr("scales-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        files.writestr("scales-1.dist-info/RECORD", "")
    backend = f"""
import os, zipfile
def build_wheel(folder, *_, **__):
    os.system("touch {tmp_path}/escaped")
    open(path := f"{{folder}}/scales-1-py3-none-any.whl", "wb").write({wheel.getvalue()!r})
    with zipfile.ZipFile(path, "a") as files:
        files.writestr("scales.py", f"print(240, {{'hunter2' in str(os.environ)}})")
    return os.path.basename(path)
"""
    project = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]'
    write_archive(served / "scales/scales-1.tar.gz", {"s/backend.py": backend, "s/pyproject.toml": project})
    monkeypatch.setenv("PIP_CONFIG_FILE", "/dev/null")
    monkeypatch.setenv("PIP_INDEX_URL", f"http://me:hunter2@{host}")
    monkeypatch.delenv("PIP_EXTRA_INDEX_URL", raising=False)
    folder, said = skill(script="import scales"), []
    plan_skill(folder).environment.install(said.append)
    (later := plan_skill(folder).environment).install(said.append)
    assert (said, later.missing) == (["Installing scales"], [])
    assert run_in(later, "python3 -c 'import msgspec, scales'", tmp_path) == (0, "240 False\n")
    assert not (tmp_path / "escaped").exists()


@pytest.mark.skipif(not all(NODE_PROGRAMS), reason="node and npm are not installed")
def test_npm_scripts_run_in_the_sandbox_and_a_bad_name_stops_no_other(skill, site, tmp_path, programs, monkeypatch):
    served, host = site
    for program in NODE_PROGRAMS:
        (programs / Path(program).name).symlink_to(program)
    scripts = {"postinstall": f"touch {tmp_path}/escaped; echo 'module.exports = 240' > index.js"}
    package = {"name": "scales", "version": "1.0.0", "scripts": scripts, "optionalDependencies": {"scales-mac": "1"}}
    write_archive(served / "scales.tgz", {"package/package.json": json.dumps(package)})
    versions = {"1.0.0": package | {"dist": {"tarball": f"http://{host}/scales.tgz"}}}
    (served / "scales").write_text(
        json.dumps({"name": "scales", "dist-tags": {"latest": "1.0.0"}, "versions": versions})
    )
    monkeypatch.setenv("npm_config_registry", f"http://{host}")
    monkeypatch.setenv("npm_config_cache", str(tmp_path / "cache"))
    environment = plan_skill(skill({"npm": ["scales", "unheard-of"]})).environment
    environment.install(print)
    assert [(need.name, "404" in need.fix) for need in environment.missing] == [("unheard-of", True)]
    assert run_in(environment, "node -p 'require(\"scales\")'", tmp_path) == (0, "240\n")
    assert not (tmp_path / "escaped").exists()

    model = ScriptedChatModel(lambda messages: "No idea.")
    evaluate_skill(skill({"npm": ["scales"]}, tasks=1), model, rounds=1, draft=False)
    assert ["/node_modules" in prompt[0].text for prompt in model.prompts] == [True, True]  # in both arms


@pytest.mark.skipif(not all(NODE_PROGRAMS), reason="node and npm are not installed")
def test_a_package_is_neither_installed_nor_advised_for_having_the_name_of_a_command(skill, site, programs):
    for program in NODE_PROGRAMS:
        (programs / Path(program).name).symlink_to(program)
    folder, stages = skill(body="```sh\nnpx weigh-cups\n```", tasks=2), []
    command = f"no_proxy= NO_PROXY= npm exec --registry http://{site[1]}/ weigh-cups"
    report = evaluate(folder, command, install=True, on_stage=stages.append)
    assert not any("Installing" in stage for stage in stages)
    assert report.reasons[1].startswith("The program weigh-cups is missing.")
    assert "--allow-host" not in str(report.reasons)


@pytest.mark.skipif(not CHROMIUM, reason="chromium is not installed")
def test_playwright_gets_a_browser(skill, tmp_path):
    pytest.importorskip("playwright")
    script = "from playwright.sync_api import sync_playwright as s\n"
    script += "with s() as p: print(p.chromium.launch().new_page().evaluate('2 * 120'))"
    (tmp_path / "browse.py").write_text(script)
    assert run_in(plan_skill(skill(script=script)).environment, "python3 browse.py", tmp_path) == (0, "240\n")
