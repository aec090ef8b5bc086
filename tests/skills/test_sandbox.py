"""The limits, tried for real in bubblewrap."""

import socket
import sys
import threading
from pathlib import Path

import pytest

from evaluator_agent.skills.sandbox import SandboxFolders, SandboxLimits, find_sandbox

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="bubblewrap is for Linux")


@pytest.fixture
def folders(tmp_path):
    made = SandboxFolders(tmp_path / "work", tmp_path / "skills")
    for folder in made:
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
    assert run(f"test -e {tmp_path}/answers.txt || test -e {__file__} || test -e /etc/passwd").exit_code == 1


def test_a_skill_among_the_systems_files_is_hidden(folders):
    installed = Path(pytest.__file__).parent
    assert find_sandbox().run(f"ls {installed}", folders).output
    assert find_sandbox(hidden=[installed]).run(f"ls {installed}", folders) == (0, "")


def test_the_time_limit_ends_a_command_and_its_children(run):
    done = run("echo started; setsid sleep 600 & sleep 600", seconds=1)
    assert (done.exit_code, done.output) == (None, "started\n\n[Stopped at the time limit of 1 s]")


def test_a_background_process_ends_with_its_command(run):
    assert run("sleep 600 & echo done") == (0, "done\n")


def test_a_command_that_is_cancelled_as_it_starts_ends(run):
    cancelled = threading.Event()
    cancelled.set()
    assert {run("sleep 600", cancelled).exit_code for _ in range(10)} == {None}


def test_the_memory_limit_holds_and_cannot_be_raised(run):
    done = run("ulimit -d unlimited; python3 -c 'bytearray(200 * 2**20)'", memory_bytes=100 * 2**20)
    assert "MemoryError" in done.output


def test_shared_memory_is_limited_too(run):
    assert "Cannot allocate" in run("python3 -c 'import mmap; mmap.mmap(-1, 2**30)'", memory_bytes=100 * 2**20).output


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
    """A stand-in that prints its arguments: this shows what the engine is asked, not that it obeys."""
    (programs / "docker").write_text('#!/bin/sh\nprintf "%s\\n" "$@"')
    (programs / "docker").chmod(0o755)
    asked = find_sandbox().run("ls", folders).output.splitlines()
    assert {"--network=none", "--read-only", "--pull=never", f"--volume={folders.skills}:/sandbox/skills:ro"} <= set(
        asked
    )
