"""The limits, tried for real in bubblewrap."""

import shutil
import socket
import sys
import threading
from pathlib import Path

import pytest

from evaluator_agent.skills.sandbox import SandboxAccess, SandboxFolders, SandboxLimits, find_sandbox
from evaluator_agent.skills.sandbox.files import list_folder, open_file

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="bubblewrap is for Linux")
NODE = shutil.which("node")


@pytest.fixture
def folders(tmp_path):
    made = SandboxFolders(tmp_path / "work", tmp_path / "skills")
    for folder in (made.work, made.skills):
        folder.mkdir()
    return made


@pytest.fixture
def run(folders):
    def run(command, cancelled=None, **limits):
        sandbox = find_sandbox()
        assert sandbox, "These tests need a working bubblewrap."
        sandbox.limits = SandboxLimits(**limits)
        return sandbox.run(command, folders, cancelled)

    return run


def test_a_command_works_in_its_folder_with_this_pythons_packages(run, folders):
    assert run("""python3 -c 'import msgspec; print("你好")' | tee out.txt; exit 3""") == (3, "你好\n")
    assert (folders.work / "out.txt").read_text(encoding="utf-8") == "你好\n"


def test_there_is_no_network(run):
    with socket.create_server(("127.0.0.1", 0)) as server:
        socket.create_connection(server.getsockname()).close()
        done = run(f'python3 -c "import socket; socket.create_connection({server.getsockname()})"')
    assert "ConnectionRefusedError" in done.output


def test_no_environment_is_inherited_even_through_proc(run, monkeypatch):
    monkeypatch.setenv("SHOP_PASSWORD", "hunter2")
    output = run("env; cat /proc/[0-9]*/environ").output
    assert "LANG=" in output
    assert "hunter2" not in output


def test_only_the_work_folder_and_tmp_can_be_written(run, folders):
    (folders.skills / "SKILL.md").write_text("as it was")
    places = "/sandbox/skills/SKILL.md /sandbox/skills/new /new /dev/new /tmp/new new"
    done = run(f"for place in {places}; do (echo x > $place) 2>/dev/null && echo $place; done")
    assert done.output.split() == ["/tmp/new", "new"]
    assert (folders.skills / "SKILL.md").read_text() == "as it was"


def test_other_files_are_not_there(run, tmp_path):
    (tmp_path / "answers.txt").write_text("240")
    assert run(f"test -e {tmp_path}/answers.txt || test -e {__file__} || test -e /etc/shadow").exit_code == 1


def test_a_skill_among_the_systems_files_is_hidden(folders):
    installed = Path(pytest.__file__).parent
    assert find_sandbox().run(f"ls {installed}", folders).output
    assert find_sandbox(hidden=[installed]).run(f"ls {installed}", folders) == (0, "")


def test_the_time_limit_ends_a_command_and_its_children(run):
    done = run("echo started; setsid sleep 600 & sleep 600", seconds=1)
    assert (done.exit_code, done.output) == (None, "started\n\n[Stopped at the time limit of 1 s]")


def test_a_server_and_tmp_last_between_commands_and_end_with_the_session(folders):
    fetch = "python3 -c \"import urllib.request as u; print(u.urlopen('http://localhost:8000/note').read())\""
    with find_sandbox().start(folders) as session:
        session.run("echo kept > /tmp/note; flock lock python3 -m http.server -d /tmp 8000 &")
        assert session.run(f"until {fetch} 2>/dev/null; do sleep 0.1; done") == (0, "b'kept\\n'\n")
        assert session.run("sleep 600", seconds=0.1).exit_code is None
        assert session.run(fetch).exit_code == 0
        assert find_sandbox().run(f"{fetch} || test -e /tmp/note || flock -n lock true", folders).exit_code == 1
    assert find_sandbox().run("flock -n lock true", folders).exit_code == 0


def test_a_session_outlasts_a_command_that_kills_all_it_can(folders):
    with find_sandbox().start(folders) as session:
        assert session.run("kill -INT 1; kill -9 1; kill -9 $$").exit_code == 137
        assert session.run("echo alive") == (0, "alive\n")


def test_a_caller_adds_variables_folders_and_programs(folders, tmp_path):
    for name in ("tools", "home"):
        (tmp_path / name).mkdir()
    (tmp_path / "tools/greet").write_text('#!/bin/sh\necho "$WORD" > ~/said; touch /opt/tools/new')
    (tmp_path / "tools/greet").chmod(0o755)
    access = SandboxAccess(
        variables={"HOME": "/home/me", "WORD": "it's $5"},
        read_only={"/opt/tools": tmp_path / "tools"},
        writable={"/home/me": tmp_path / "home"},
        path=["/opt/tools"],
    )
    assert "Read-only" in find_sandbox().with_access(access).run("greet", folders).output
    assert (tmp_path / "home/said").read_text() == "it's $5\n"


@pytest.mark.skipif(not NODE, reason="node is not installed")
def test_node_runs_webassembly(run, programs):
    (programs / "node").symlink_to(NODE)
    assert run("node -p 'new WebAssembly.Memory({initial: 1}).buffer.byteLength'") == (0, "65536\n")


def test_a_path_that_became_a_link_after_it_was_checked_is_not_followed(folders):
    (folders.skills / "secret").write_text("as it was")
    (folders.work / "folder").symlink_to(folders.skills)
    (folders.work / "file").symlink_to(folders.skills / "secret")
    for path in ("folder/secret", "file", "folder/new/file"):
        for mode in ("rb", "wb"):
            with pytest.raises(OSError, match=r"Not a directory|symbolic links"):
                open_file(folders.work / path, mode)
    with pytest.raises(NotADirectoryError):
        list_folder(folders.work / "folder")
    assert [file.read_text() for file in folders.skills.iterdir()] == ["as it was"]


def test_a_command_that_is_cancelled_as_it_starts_ends(run):
    cancelled = threading.Event()
    cancelled.set()
    assert {run("sleep 600", cancelled).exit_code for _ in range(10)} == {None}


@pytest.mark.parametrize("memory", ["bytearray(size)", "mmap.mmap(-1, size)"])
def test_the_memory_limit_holds_for_private_and_shared_memory(run, memory):
    fill = f"import mmap, time; size = 2**26; held = {memory}; held[::4096] = b'x' * (size // 4096); time.sleep(600)"
    assert run(f'python3 -c "{fill}"', memory_bytes=2**25).exit_code == 137


def test_the_output_limit_ends_a_command(run):
    done = run("yes", output_bytes=1000)
    assert done.exit_code is None
    assert len(done.output) < 1100


def test_a_file_cannot_grow_past_the_limit(run, folders):
    assert run("head -c 100000 /dev/zero > big", file_bytes=8192).exit_code != 0
    assert (folders.work / "big").stat().st_size == 8192


def test_a_sandbox_that_is_installed_but_broken_is_not_used(programs, no_sandbox):
    (programs / "bwrap").write_text("#!/bin/sh\necho 'setting up uid map: Permission denied'; exit 1")
    (programs / "bwrap").chmod(0o755)
    assert find_sandbox() is None


def test_a_container_is_asked_for_the_same_limits(programs, no_sandbox, folders):
    """A stand-in that notes its arguments: this shows what the engine is asked, not that it obeys."""
    engine = f'#!/bin/sh\nprintf "%s\\n" "$@" >> {programs}/asked\ncase $1 in run) echo; read _;; exec) echo ran;; esac'
    (programs / "docker").write_text(engine)
    (programs / "docker").chmod(0o755)
    assert find_sandbox().with_access(SandboxAccess({"KEY": "hunter2"})).run("ls", folders) == (0, "ran\n")
    asked = set((programs / "asked").read_text().splitlines())
    assert {"--network=none", "--read-only", "--pull=never", f"--volume={folders.skills}:/sandbox/skills:ro"} <= asked
    assert "hunter2" not in str(asked)
