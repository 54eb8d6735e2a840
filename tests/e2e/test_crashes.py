"""Kills at random moments, Ctrl-C, a full disk and runs at once. `make kills` does 200 kills."""

import os
import random
import shutil
import signal
import subprocess
import sys
import time

import psutil
import pytest

from jumar import Project, Verdict
from jumar.agents.calls import AgentCalled
from support import quick
from support.repos import JUMAR, Repo

KILLS = int(os.environ.get("JUMAR_TEST_KILLS", "4"))
MINE = {"notes": "untracked, and mine\n", "src/mine": "edited, and mine\n"}
AGENT = quick.script(f"{quick.FIX}; for n in 1 2 3; do echo $n > new$n; done", quick.BREAK)
RUN = ["run", "Fix", "--agent-command", AGENT, "--min-revisions", "2", "--apply"]

# Forks once Jumar is imported, so that each kill lands in the work and not in Python's start-up.
KILLER = """
import os, signal, sys, time
import jumar.agents, jumar.cli, jumar.cli.run, jumar.project, jumar.repair.loop, jumar.repair.planning
for line in sys.stdin:
    folder, delay = line.split()
    began = time.monotonic()
    if (child := os.fork()) == 0:
        os.setsid()
        os.chdir(folder)
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        os.dup2(1, 2)
        jumar.cli.main()
    if delay != "never":
        time.sleep(abs(float(delay)))
        try:
            os.kill(child if float(delay) > 0 else -child, signal.SIGKILL)
        except ProcessLookupError:
            os.kill(child, signal.SIGKILL)
    os.waitpid(child, 0)
    print(time.monotonic() - began, flush=True)
"""


def untidy(root):
    repo = Repo.create(root, quick.RED | {"src/mine": "committed\n"})
    repo.write(MINE)
    return repo


def processes_in(*folders):
    return [
        process
        for process in psutil.process_iter(["cwd", "status"])
        if (process.info["cwd"] or "").startswith(tuple(map(str, folders)))
    ]


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def assert_nothing_lost(repo):
    with Project.open(repo.root) as project:
        assert len({(repo.root / f"new{n}").exists() for n in (1, 2, 3)}) == 1, "half an apply"
        if not project.runs():
            assert repo.jumar(*RUN).code == 0
        result = project.resume()
        assert result.verdict is Verdict.ADMITTED
        assert [call.revision for call in project.store.runs.journal(result.run).read(AgentCalled)] == [1, 2]
        project.apply()
        assert project.verify_ledger() > 0
        assert project.repository.snapshot() == result.tree
    assert {name: repo.read(name) for name in MINE} == MINE
    assert (repo.read("src/a"), repo.read("src/b")) == ("right\n", "right\n")
    assert not (repo.root / ".jumar-draft").exists()
    assert repo.git("diff", "--cached") == ""


def test_kills_at_random_moments_lose_nothing(tmp_path, private_user):
    chance, pipes = random.Random(1), {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", KILLER, *RUN], **pipes) as killer:

        def run_for(name, delay):
            repo = untidy(tmp_path / name)
            print(repo.root, delay, file=killer.stdin, flush=True)
            return repo, float(killer.stdout.readline())

        _, whole = run_for("whole", "never")
        for number in range(KILLS):
            # A negative delay kills the whole process group, git included.
            repo, _ = run_for(str(number), chance.choice([1, -1]) * chance.uniform(0.01, whole))
            wait_until(lambda repo=repo: not processes_in(repo.root, private_user))
            assert_nothing_lost(repo)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_ends_the_agent_and_the_run_resumes(tmp_path, private_user, ending):
    repo = untidy(tmp_path / "repo")
    hang = tmp_path / "hang"
    hang.touch()
    sleep_line = ["sleep", f"600.{os.getpid()}"]
    command = [JUMAR, *RUN[:3], f"test -e {hang} && {' '.join(sleep_line)}; {AGENT}", *RUN[4:]]
    restore = {
        "preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    }  # a background job ignores it
    with subprocess.Popen(command, cwd=repo.root, stderr=subprocess.PIPE, text=True, **restore) as process:
        wait_until(lambda: any(sleep_line == p.info["cmdline"] for p in psutil.process_iter(["cmdline"])))
        process.send_signal(ending)
        assert "jumar resume" in process.stderr.read()
    assert (process.returncode, processes_in(repo.root, private_user)) == (130, [])
    hang.unlink()
    assert_nothing_lost(repo)


def test_two_runs_at_once_both_finish(tmp_path):
    repo = untidy(tmp_path / "repo")
    runs = [subprocess.Popen([JUMAR, *RUN], cwd=repo.root) for _ in range(2)]
    assert [run.wait() for run in runs] == [0, 0]
    assert_nothing_lost(repo)


@pytest.mark.parametrize("free_kib", [0, 60, 150, 300, 450])
def test_a_full_disk_abstains_and_loses_nothing(tmp_path, monkeypatch, free_kib):
    disk = tmp_path / "disk"
    disk.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", disk]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode != 0:
        pytest.skip("a small disk needs the right to mount one")
    try:
        repo = untidy(disk / "repo")
        monkeypatch.setenv("XDG_CACHE_HOME", str(disk / "cache"))
        (disk / "filler").write_bytes(bytes(shutil.disk_usage(disk).free - free_kib * 1024))
        ran = repo.jumar(*RUN)
        assert ran.code == 4, ran.out + ran.err
        assert "disk" in (ran.out + ran.err).replace(str(disk), "") or "No space" in ran.out + ran.err
        (disk / "filler").unlink()
        assert_nothing_lost(repo)
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)
