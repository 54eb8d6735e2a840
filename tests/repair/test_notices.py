"""A run says what it dropped from the agent's work, and what outside the slot may have answered a check."""

import subprocess
import sys
from contextlib import contextmanager

import psutil

from jumar import AgentSettings, Project
from jumar.workspace.environment.servers import servers_used
from support.repos import Repo

SERVER = """import socket
server = socket.create_server(("127.0.0.1", 0))
print(server.getsockname()[1], flush=True)
while True:
    server.accept()[0].close()
"""
CARELESS = """
mkdir -p app/lib __pycache__ dist; touch app/lib/mul.py __pycache__/a.pyc dist/1 dist/2 dist/3 dist/4
echo 2 > shared/old; touch shared/new; echo A=2 > .env
echo stashed > a; git stash -q; git worktree add -q copy; git init -q other; touch other/file
echo right > a
"""


@contextmanager
def listening(folder):
    with subprocess.Popen([sys.executable, "-Sc", SERVER], cwd=folder, stdout=subprocess.PIPE) as server:
        try:
            yield int(server.stdout.readline())
        finally:
            server.kill()


def test_what_a_capture_drops_is_said_to_the_user_and_to_the_agent(repo, tmp_path):
    shared = Repo.create(tmp_path / "shared", {"old": "1\n", "same": "1\n"})
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", shared.root, "shared")
    settings = '[environment]\ncopy = [".env"]'
    repo.commit({"a": "wrong\n", ".gitignore": "lib/\ndist\n.env", ".env": "A=1\n", "jumar.toml": settings})
    agent = AgentSettings(command=f"[ $JUMAR_REVISION = 2 ] && exit; touch shared/same; {CARELESS}")
    with Project.open(repo.root) as project:
        result = project.run("Fix", agent, checks=["grep -q right a"], min_revisions=2)
        prompt = (project.store.runs.folder / result.run / "calls/2/prompt.md").read_text()
    assert (result.verdict, result.details["changed"]) == ("admitted", ["a"])
    dropped = [risk for risk in result.details["risks"] if risk.startswith("Dropped")]
    expected = [
        "app/lib/mul.py, dist/, which git ignores",
        "copy/, other/, a git worktree",
        "shared/new, shared/old, inside a submodule",
        "refs/stash, in git",
        ".env, an ignored file",
    ]
    for said, part in zip(dropped, expected, strict=True):
        assert f": {part}" in said
        assert said in prompt


def test_work_that_was_left_on_another_branch_is_named(workspaces):
    with workspaces.slot(workspaces.trees.edit(workspaces.trees.empty, {"a": b"1"}), "repair") as slot:
        own = Repo(slot.files)
        own.git("switch", "-qc", "fix")
        own.commit({"a": "2"})
        own.git("switch", "-q", "main")
        slot.capture()
    assert slot.dropped.in_git == ["refs/heads/fix"]


def test_an_older_server_that_a_check_used_and_a_copied_build_are_named(repo, tmp_path):
    with listening(repo.root) as dev, listening(repo.root) as idle, listening(tmp_path) as other:
        connect = f"import socket; [socket.create_connection(('127.0.0.1', p)) for p in ({dev}, {other})]"
        ignored = dict.fromkeys(["dist/app", "site/bundle.js", "data/rows.csv", "local_settings.py"], "")
        config = """[environment]\ncopy = ["dist", "site", "data", "*.py"]
            [[check]]\nname = "plain"\nrun = "python -S connect"
            [[check]]\nname = "declared"\nrun = "python -S connect"\nready = "true"\n"""
        repo.commit({"connect": connect, "jumar.toml": config, ".gitignore": "\n".join(ignored), **ignored})
        with Project.open(repo.root) as project:
            risks = project.verify().details["risks"]
    pairs = [(check, port) for check in ("plain", "declared") for port in (dev, idle, other)]
    named = {(c, p) for c, p in pairs if any(f"Check {c} " in r and f"port {p} " in r for r in risks)}
    assert named == {("plain", dev), ("plain", other), ("declared", dev)}
    assert any("gives the checks dist, site from your checkout" in risk for risk in risks)


def test_where_connections_cannot_be_listed_each_server_in_the_checkout_counts(repo, tmp_path, monkeypatch):
    def as_on_macos(kind):
        raise psutil.AccessDenied

    monkeypatch.setattr(psutil, "net_connections", as_on_macos)
    with listening(repo.root) as dev, listening(tmp_path), servers_used(repo.root) as used:
        assert [server.port for server in used] == [dev]


def test_a_check_of_the_uncommitted_change_is_said_to_miss_a_committed_one(repo):
    checks = {"head": "git diff --check HEAD", "base": "git diff --check HEAD~1", "print": "git diff"}
    config = "".join(f"[[check]]\nname = '{name}'\nrun = '{run}'\n" for name, run in checks.items())
    repo.commit({"jumar.toml": config})
    repo.commit({"notes": "committed\n"})
    risks = Project.open(repo.root).verify(base="HEAD~1").details["risks"]
    assert [risk.split()[1] for risk in risks if "`git diff`" in risk] == ["head"]
