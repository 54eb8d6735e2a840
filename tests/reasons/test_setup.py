"""Bad usage and a broken machine give no verdict, and the message says what to mend."""

import os
import shutil
import subprocess
import sys
import time

import pytest

from release.driver import MODEL_URL
from release.scenario import FIX, repair
from release.snapshot import events
from support.repos import JUMAR, Repo, jumar


def program(folder, name, script):
    """Write a shell script, and return a PATH on which it comes first."""
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o755)
    return f"{folder}{os.pathsep}{os.environ['PATH']}"


@pytest.mark.parametrize(
    ("code", "cause", "arguments"),
    [
        ("bad-usage", "--base", ["verify", "--base="]),
        ("bad-usage", "goal", ["run", " ", "--agent-command", FIX]),
        ("bad-usage", "--max-revisions", repair(FIX, "--min-revisions", 3, "--max-revisions", 2)),
        ("config-exists", "jumar.toml", ["init", "--check", "true"]),
        ("unknown-agent", "nobody", ["run", "Fix it", "--agent", "nobody"]),
    ],
)
def test_bad_usage_starts_no_run(shop, code, cause, arguments):
    before = events(shop.root)
    shop.gives(2, code, cause, *arguments)
    assert events(shop.root) == before


def test_no_checks_is_not_green(repo):
    repo.commit({"notes.txt": "x\n"})
    ran = repo.jumar("verify", "--json")
    assert (ran.code, ran.outcome) == (2, (None, "no-checks"))
    assert "--check" in ran.json["reason"]["message"]


def test_nothing_is_left_in_a_folder_that_is_no_repository(tmp_path):
    ran = jumar("verify", "--check", "true", "--json", cwd=tmp_path)
    assert (ran.code, ran.outcome) == (2, (None, "not-a-repository"))
    assert tmp_path.name in ran.json["reason"]["message"]
    assert list(tmp_path.iterdir()) == []


def test_no_agent_is_installed(shop, tmp_path):
    for name in ("git", "sh"):
        (tmp_path / name).symlink_to(shutil.which(name))
    shop.gives(2, "no-agent", "PATH", "run", "Fix it", PATH=str(tmp_path))


def test_an_unknown_sandbox_is_not_replaced_by_a_weaker_one(shop):
    shop.gives(2, "unknown-sandbox", "bublewrap", "verify", JUMAR_SANDBOX="bublewrap")


def test_a_sandbox_that_does_not_work_is_not_replaced_by_a_weaker_one(shop, tmp_path):
    path = program(tmp_path, "bwrap", "echo no namespaces >&2; exit 1")
    shop.gives(4, "sandbox-unavailable", "bubblewrap", "verify", JUMAR_SANDBOX="bubblewrap", PATH=path)


@pytest.mark.parametrize(
    ("code", "command"), [("sandbox-failed", "verify"), ("guest-failed", "sketch gate fees")]
)
def test_a_sandbox_that_passes_its_probe_and_then_fails_is_no_verdict(shop, tmp_path, code, command):
    if sys.platform != "linux":
        pytest.skip("bubblewrap needs Linux")
    path = program(
        tmp_path, "bwrap", 'case "$*" in *--chdir*) echo "bwrap: No namespaces left" >&2; exit 1; esac'
    )
    shop.gives(4, code, "No namespaces left", *command.split(), JUMAR_SANDBOX="bubblewrap", PATH=path)


def test_a_dependency_that_cannot_be_copied_is_no_verdict(shop, tmp_path):
    shop.commit({".gitignore": "node_modules/\n", "node_modules/left/index.js": ""})
    path = program(tmp_path, "cp", "echo Input/output error >&2; exit 1")
    shop.gives(4, "cannot-furnish", "Input/output error", "verify", JUMAR_SANDBOX="process", PATH=path)


def test_a_cache_inside_the_checkout_is_refused(shop):
    shop.gives(
        2, "cache-in-checkout", shop.root / ".cache", "verify", XDG_CACHE_HOME=str(shop.root / ".cache")
    )


def test_a_huge_file_is_not_copied(repo):
    repo.commit({"notes.txt": "x\n"})
    with (repo.root / "dump.bin").open("wb") as file:
        file.truncate(1 << 30)
    ran = repo.jumar("verify", "--check", "true", "--json")
    assert (ran.code, ran.outcome) == (2, (None, "too-large"))
    assert "dump.bin" in ran.json["reason"]["message"]
    assert (repo.root / "dump.bin").stat().st_size == 1 << 30


def test_an_agents_settings_that_cannot_be_read_are_not_overwritten(shop):
    shop.write({".claude/settings.json": '{"model": ', ".claude/settings.local.json": '{"model": '})
    shop.gives(2, "bad-settings", ".claude/settings", "hook", "install", "claude")


def test_a_damaged_index_is_no_verdict(shop):
    shop.write({".git/index": "damaged"})
    shop.gives(4, "git-failed", "index", "verify")


def test_a_store_that_cannot_be_made_is_no_verdict(shop):
    shutil.rmtree(shop.root / ".git/jumar")
    shop.write({".git/jumar": "a file"})
    shop.gives(4, "system-error", ".git/jumar", "verify")


def test_a_submodule_without_the_commit_of_the_base_is_no_verdict(shop):
    Repo.create(shop.root / "library", {"code": "x\n"})
    shop.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},library")
    shop.write({".gitmodules": '[submodule "library"]\npath = library\nurl = ./library\n'})
    shop.git("add", ".gitmodules")
    shop.git("commit", "-qm", "Add a library")
    shop.write({"src/a": "right\n"})
    shop.gives(4, "missing-submodule", "library", "verify")


def test_a_check_that_might_import_the_checkout_is_no_verdict(shop, tmp_path):
    env = {"PYTHONUSERBASE": str(tmp_path), "JUMAR_SANDBOX": "process"}
    ask = ["python3", "-c", "import site; print(site.getusersitepackages(), end='')"]
    site = subprocess.check_output(ask, env=os.environ | env, text=True)
    shop.write({f"{site}/shop.pth": f"{shop.root}/src\n"})
    shop.gives(4, "unknown-origin", site, "verify", "--check", "PYTHONPATH=. python3 -c pass", **env)


def test_a_missing_extra_is_named(shop, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys\nsys.modules['matplotlib'] = None\n")
    report = "study", "report", shop.run("study-admitted"), "--plot", "plot.png"
    shop.gives(4, "missing-extra", "matplotlib", *report, PYTHONPATH=str(tmp_path))


def test_a_proxy_that_cannot_be_used_is_not_bypassed(shop, closed_port):
    run = "run", "Fix it", "--model", "small", "--base-url", MODEL_URL
    shop.gives(4, "bad-proxy", "proxy", *run, http_proxy=f"gopher://127.0.0.1:{closed_port}")
    assert shop.driver.server.calls == []


def test_a_manual_workspace_that_cannot_be_used_is_no_verdict(shop):
    run = shop.gives(3, "manual-turn", "resume", "run", "Fix it", "--agent", "manual")["run"]
    (folder,) = (shop.root / ".git/jumar/runs" / run).glob("manual-*")
    shutil.rmtree(folder.resolve())
    folder.write_text("a file")
    shop.gives(4, "manual-failed", folder.name, "resume", run)


def test_a_live_run_is_neither_resumed_twice_nor_collected(shop):
    run, options = shop.run("run-interrupted"), shop.driver.options
    options["env"]["HANG"] = "1"
    with subprocess.Popen([JUMAR, "resume", run], **options) as first:
        try:
            while shop.succeeds("status", run)["state"] != "running":
                assert first.poll() is None
                time.sleep(0.1)
            shop.gives(2, "run-busy", run, "resume", run)
            shop.gives(2, "run-busy", "run", "gc")
        finally:
            first.terminate()
    shop.gives(0, "done", "green", "resume", run)
