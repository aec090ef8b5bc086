import json
import random
import string
from pathlib import Path

import pytest
from trials import agent_of, judge_giving, run, run_trial, use

from evaluator_agent import evaluate
from evaluator_agent._util.masking import Masker
from evaluator_agent.analysis.fingerprints import Provenance, case_digest
from evaluator_agent.skills.catalog import SkillCatalog
from evaluator_agent.skills.loading import read_skill
from evaluator_agent.suite.model import Case

_random = random.Random(0)


def made_up(length, alphabet=string.ascii_letters + string.digits):
    return "7" + "".join(_random.choices(alphabet, k=length - 1))


def hexadecimal(length):
    return made_up(length, "0123456789abcdef")


SHAPED = [
    "sk-proj-" + made_up(48),
    "sk-ant-api03-" + made_up(60),
    "sk-" + hexadecimal(32),
    "ghp_" + made_up(36),
    "github_pat_" + made_up(82),
    "glpat-" + made_up(20),
    "AKIA" + made_up(16).upper(),
    "AIza" + made_up(35),
    "xoxb-1234567890-" + made_up(24),
    "xapp-1-A0001-" + made_up(24),
    "ya29." + made_up(60),
    "pypi-AgEIcHlwaS" + made_up(60),
    "ls__" + hexadecimal(32),
    "npm_" + made_up(36),
    "sk_live_" + made_up(24),
    "hf_" + made_up(34),
    "gsk_" + made_up(52),
    "tvly-dev-" + made_up(32),
    f"lsv2_pt_{hexadecimal(32)}_{hexadecimal(10)}",
    "LTAI" + made_up(20),
    f"SG.{made_up(22)}.{made_up(43)}",
    f"eyJ{made_up(17)}.eyJ{made_up(40)}.{made_up(43)}",
    f"https://hooks.slack.com/services/T0001/B0001/{made_up(24)}",
]
LABELLED = [
    "Authorization: Bearer {}",
    "curl -H 'authorization: Basic {}' host",
    "sent bearer {} and got 401",
    "x-api-key: {}",
    "redis://:{}@cache:6379/0",
    "postgres://app:{}@db/shop",
    "https://api.test/v1?api_key={}&page=2",
    "Server=db;User Id=sa;Password={};",
    "HOME=/root\nSTRIPE_KEY={}\nLANG=C",
    'export JWT_SECRET="{}"',
    "TOKEN={}",
    "aws_secret_access_key = {}",
    '{{"db": {{"password": "{}"}}}}',
    "{{'clientSecret': '{}'}}",
    '{{"api_keys": ["{}"]}}',
    '[{{"name": "DB_PASS", "value": "{}"}}]',
    json.dumps(json.dumps({"access_token": "@"})).replace("{", "{{").replace("}", "}}").replace("@", "{}"),
    "<password>{}</password>",
    "mysql --password {} shop",
    "Your API key is {}.",
    "The password for admin is {}",
    "Your password has been reset to {}.",
    "curl -s -u admin:{} https://api.test",
    "https://{}@git.test/shop.git",
    "https://api.test/v1?key={}&page=2",
    "https://files.test/a.pdf?sv=2020&sig={}",
    "CREATE USER app WITH PASSWORD '{}';",
    "CREATE USER app IDENTIFIED BY '{}';",
    "os.environ['API_KEY'] = '{}'",
    'API_KEY: str = "{}"',
    '{{"user": "ann", "pass": "{}"}}',
    "mysql -h db -P 3306 -u root -p{} shop",
    "mysqldump -uroot -p'{}' shop",
    "sshpass -p {} ssh -p 2222 ann@db",
    "redis-cli -h cache -a {} ping",
    "curl https://api.test \\\n  -su ann:{}",
    "docker login -u ann -p {} registry.test",
    "sqlcmd -S db -U sa -P {}",
    "ldapsearch -x -w {}",
    "openssl rsa -passin pass:{}",
    "Password:\n{}\nUser:\nann",
    "**API key**\n\n```\n{}\n```",
    "密码：\n{}",
    "临时密码如下：\n{}",
    "Your password is:\n\n{}\n\nKeep it.",
    "| User | ann |\n| Password | `{}` |",
    "| user | password | role |\n|---|---|---|\n| ann | {} | admin |\n\nThat is all.",
    " id | api_key\n----+--------\n  1 | {}",
    "name,password,city\nann,{},Oslo",
    "user\tpassword\nann\t{}",
    "<tr><td>Password</td><td>{}</td></tr>",
    "<tr><th>User</th><th>Password</th></tr><tr><td>ann</td><td>{}</td></tr>",
    "数据库密码是{}，别外传",
]


def stored(text):
    """The text as it is stored in a tool's result."""
    return Masker().encode({"content": text})[0]["content"]


@pytest.mark.parametrize("key", SHAPED, ids=lambda key: key[:6])
@pytest.mark.parametrize("around", ["{}", "密钥{}。", '{{"log": "first\\n{}"}}'])
def test_a_providers_key_is_masked_with_no_label(key, around):
    masked = stored(around.format(key))
    assert key[-10:] not in masked and "[api key " in masked
    assert stored(masked) == masked


@pytest.mark.parametrize("template", LABELLED)
def test_a_labelled_credential_is_masked_and_nothing_else(template):
    secret = made_up(24)
    masked = stored(template.format(secret))
    before, after = template.format("\0").split("\0")
    assert secret[-6:] not in masked and masked.startswith(before) and masked.endswith(after)
    assert stored(masked) == masked


@pytest.mark.parametrize("before", ["ghp_", "password: ", "sent Bearer "])
def test_half_an_emoji_hides_no_credential(before):
    secret = made_up(36)
    assert secret not in Masker().text(f"cut \ud83d {before}{secret}")


@pytest.mark.parametrize("ending", ["\n-----END RSA PRIVATE KEY-----", ""])
def test_a_private_key_is_masked_even_if_cut_short(ending):
    lines = [made_up(64), made_up(64)]
    key = "-----BEGIN RSA PRIVATE KEY-----\n" + "\n".join(lines) + ending
    for text in (key, json.dumps({"file": key})):
        assert not any(line in stored(text) for line in lines)


@pytest.mark.parametrize("name", ["STRIPE_KEY", "SECRET_SAUCE", "DB_PASSWORD", "PGPASSWORD", "TOKEN", "smtp_pass"])
def test_a_variable_set_after_start_up_is_masked_wherever_its_value_occurs(name, monkeypatch):
    masker, secret = Masker(), made_up(14) + '"/'
    monkeypatch.setenv(name, secret)
    assert secret[:14].encode() not in masker.encode([f"it said {secret}", json.dumps(secret)])[1]


def test_a_dotenv_file_counts_though_nothing_loaded_it():
    key, password = made_up(20), made_up(12)
    Path(".env").write_text(f"VENDOR_KEY='{key}'\nDATABASE_URL=postgres://app:{password}@db/shop\n")
    masked = Masker().text(f"{key} and {password}")
    assert key not in masked and password not in masked


@pytest.mark.parametrize(
    "text",
    [
        "SORT_KEY=created_at\nTOKENIZERS_PARALLELISM=false\nMAX_TOKENS=10000000\nPWD=/srv/shop",
        "Sorted by created_at, in postgres, from /run/secrets/db1.",
        json.dumps({"next_page_token": made_up(40), "nextToken": made_up(40), "idempotency_key": hexadecimal(32)}),
        f"commit {hexadecimal(40)}, request 3f2b8c1e-9d4a-4b7e-8a21-5c6d7e8f9a0b",
        '{"key": "reports/2024/q1.csv", "token": "USDC", "tokens": 12345678, "author": "ann2024x"}',
        "Password: must have 8 letters. Your password is incorrect. Reset your password: https://shop.test/reset",
        "api_key = os.environ['OPENAI_API_KEY']; token = self.token; password=${DB_PASSWORD}; secret: <yours>",
        '{"password": "The password of the user.", "api_key": "YOUR_API_KEY"}',
        "The bearer of this note uses task-management-system-2024 at http://localhost:8000/a@b.",
        '{"token": "USDC-ERC20"} {"token": "stETH/ERC4626"} token: USDT_TRC20',
        "mysql -u root -p shop2024; mkdir -p build/out1 && ssh -p 2222 db && docker run -p 8080:80 -u 1000:1000 app",
        'mysql -p"$DB_PASSWORD" -P3306 shop; sshpass -f file ssh -p 2222 db',
        "Password:\nEmail:\nForgot password\nSign-in\npassword:\n  type: string",
        "| Field | Type |\n|---|---|\n| password | varchar(64) |\n| user_id2 | int8 |",
        "Give your name, password, and code\nThanks, Ann2024, bye",
        "| Test | Pass |\n|---|---|\n| login | 12/12 |",
        "user,field,state\nann,password,changed\nbob,address,changed",
        "def run():\n    pass\n\n@cli.command()\ndef stop():",
        "if not password:\n    return\n",
        "密码是多少？忘记密码怎么办",
        "Password: 8-64 characters. 密码为6-20位。",
        '{"reset_password": "failed", "change_password": "success", "pwd": "/workspace"}',
        '{"ski_pass": "3-day", "tests_pass": "12/12", "prior_authorization": "PA-2024-558812"}',
        "The password for Ann is incorrect. See https://wiki.test/page?key=getting-started-with-the-shop",
    ],
)
def test_ordinary_text_is_left_alone(text, monkeypatch):
    harmless = {"SORT_KEY": "created_at", "POSTGRES_PASSWORD": "postgres", "DB_PASSWORD_FILE": "/run/secrets/db1"}
    for name, value in harmless.items():
        monkeypatch.setenv(name, value)
    assert stored(text) == Masker().text(text) == text


@pytest.mark.parametrize(
    "text", ["mysql -pswordfish", "Password:\nswordfish", "curl -u ann:swordfish", "user,password\nbo,x\nann,swordfish"]
)
def test_a_plain_word_is_masked_where_only_a_password_can_stand(text):
    assert "swordfish" not in stored(text) + stored(json.dumps({"output": text}))


def test_an_echoed_credential_reaches_neither_the_files_nor_the_judge():
    labelled = made_up(20)
    result = json.dumps({"password": labelled, "log": " ".join(SHAPED)})
    judge = judge_giving(5)
    run(agent_of([use("read_config", result), f"It is {labelled}."]), {"expected_result": "Says it."}, judge=judge)
    written = b"".join(path.read_bytes() for path in Path().rglob("*") if path.is_file())
    assert b"It is [password " in written and "It is [password " in str(judge.prompts)
    assert not [key for key in (labelled, *SHAPED) if key.encode() in written or key in str(judge.prompts)]


@pytest.mark.parametrize(
    ("expected", "status"),
    [
        ({"calls": [{"tool": "log_in", "args": {"password": "right-0ne!"}}]}, "passed"),
        ({"calls": [{"tool": "log_in", "args": {"password": "wrong-0ne!"}}]}, "failed"),
        ({"final_contains": "right-0ne!"}, "passed"),
        ({"final_matches": r"ghp_\w{36}"}, "passed"),
        ({"tools_called": ["log_in"], "final_not_contains": "ghp_"}, "failed"),
    ],
)
def test_masking_changes_no_checks_result(expected, status):
    trial = run_trial({"expected": expected}, [use("log_in", password="right-0ne!"), f"right-0ne! {SHAPED[3]}"])
    assert trial.status == status
    assert SHAPED[3][:12] not in repr(trial.findings) + trial.answer


@pytest.mark.parametrize("raises", [False, True])
def test_what_a_python_check_says_is_masked(raises, monkeypatch):
    key, listed = made_up(20), made_up(12)
    monkeypatch.setenv("CRM_KEY", key)

    def asks_the_crm(case, trajectory):
        if raises:
            raise ConnectionError(f"401 for {key} and {listed}")
        return f"401 for {key} and {listed}"

    cases = [{"id": "a", "task_description": "Hi", "expected": {"python": asks_the_crm}}]
    evaluate(lambda messages: "Hello.", {"secrets": [listed], "cases": cases}, rounds=1)
    written = b"".join(path.read_bytes() for path in Path().rglob("*") if path.is_file())
    assert b"401 for [api key " in written and key.encode() not in written and listed.encode() not in written


@pytest.mark.parametrize(
    ("expected", "status"),
    [
        ({"final_not_contains": "ghp_"}, "unscored"),
        ({"final_matches": "^(?!.*ghp_)"}, "unscored"),
        ({"final_not_contains": "sorry"}, "passed"),
    ],
)
def test_a_ban_does_not_pass_on_a_credential_that_another_process_masked(expected, status):
    assert (
        run_trial({"expected": {"final_contains": "It is"} | expected}, ["It is [api key zzzzzzzb]"]).status == status
    )


def test_a_new_key_does_not_make_a_case_another_one():
    cases = [Masker().mask(Case(id="a", task_description=f"Use {key}")) for key in SHAPED[:2]]
    assert cases[0] != cases[1]
    assert case_digest(cases[0], Provenance()) == case_digest(cases[1], Provenance())


def test_a_key_that_only_a_worker_knows_is_masked_and_still_checked():
    key = made_up(20)
    source = f"import os\ndef agent(messages):\n    os.environ['LATE_KEY'] = {key!r}\n    return 'It is ' + {key!r}"
    Path("late.py").write_text(source)
    cases = [{"id": "a", "task_description": "Hi", "expected": {"final_matches": r"is \w{20}$"}}]
    (trial,) = evaluate("late.py:agent", {"cases": cases}, workers=1, rounds=1).trials
    assert trial.status == "passed" and trial.answer.startswith("It is [api key ")


def test_a_skills_copy_holds_no_credential_and_its_scripts_stay_whole(tmp_path):
    password, script = made_up(12), 'password = "example1"\n'
    Path("notes").mkdir()
    Path("notes/SKILL.md").write_text(f"---\nname: notes\ndescription: Notes.\n---\nUse {SHAPED[3]}.")
    Path("notes/config.json").write_text(json.dumps({"password": password}))
    Path("notes/run.py").write_text(script)
    catalog = SkillCatalog(tmp_path / "copies", [read_skill(Path("notes"))], [])
    shown = catalog.instructions("notes") + "".join(path.read_text() for path in Path("copies/notes").iterdir())
    assert SHAPED[3] not in shown and password not in shown and script in shown


def test_each_of_very_many_credentials_is_also_masked_where_nothing_labels_it():
    keys = [made_up(8 + number % 30) for number in range(700)]
    keys += [f"{made_up(10)}{keys[0]}" for _ in range(3)]
    labelled, bare = Masker().mask([[{"api_key": key} for key in keys], [f"{key} then x{key}" for key in keys]])
    assert bare == [f"{each['api_key']} then x{each['api_key']}" for each in labelled]
    assert not any(key in json.dumps(bare) for key in keys)
