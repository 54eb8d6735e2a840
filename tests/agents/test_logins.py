"""An agent reaches its own logins, no check does, and `doctor` says what the agent will find."""

import os
import shutil
from pathlib import Path

import pytest

from jumar.config import Config, EnvironmentSettings, parse_toml
from jumar.integrations.diagnosis import diagnose
from jumar.workspace.workspaces import Workspaces
from support.agent_calls import abstains
from support.environments import opened, say
from support.repos import Repo
from support.sandboxes import open_sandbox

LOGINS = [
    *(".claude/.credentials.json", ".claude.json", ".config/anthropic/credentials/default.json"),
    *(".codex/auth.json", "moved/auth.json", ".gemini/.env", ".local/share/opencode/auth.json"),
    *(".aider/oauth-keys.env", ".aider.conf.yml", ".config/mini-swe-agent/.env"),
]


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A HOME that is a link, whose `.claude` is a link too, on a machine whose CLIs run `~/script`."""
    (tmp_path / "real/dotfiles").mkdir(parents=True)
    (tmp_path / "real/.claude").symlink_to("dotfiles")
    (tmp_path / "home").symlink_to("real")
    Repo(tmp_path / "bin").write(dict.fromkeys(("claude", "codex", "aider"), "#!/bin/sh\n. ~/script\n"))
    for program in (tmp_path / "bin").iterdir():
        program.chmod(0o755)
    for name in list(os.environ):
        if name.startswith(("CLAUDE", "CODEX", "XDG_CONFIG", "XDG_DATA")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{Path(shutil.which('git')).parent}:{os.defpath}")
    return Repo(tmp_path / "home")


@pytest.fixture
def confined(bench):
    if not bench.workspaces.sandbox.confines:
        pytest.skip("no sandbox works here")


@pytest.mark.parametrize("sandbox", ["bubblewrap", "old-bubblewrap", "landlock"])
def test_no_check_reads_a_login(repo, sandbox, home, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", str(home.root / "moved"))
    names = [*LOGINS, ".own/token", "notes"]
    home.write({name: f"<{name}>" for name in names})
    repo.commit({"a": ""})
    config = parse_toml(Config, b"[agents.own]\nrun = 'own'\nlogins = ['~/.own/token']", "jumar.toml")

    with opened(repo, open_sandbox(sandbox), hide=config.guarded_environment.hide) as environment:
        assert say(environment, f"cd; cat {' '.join(names)} 2> /dev/null") == "<notes>"


@pytest.mark.parametrize(
    ("settings", "own"),
    [
        ({"name": "claude"}, LOGINS[:3]),
        ({"name": "aider"}, [".aider/oauth-keys.env", ".aider.conf.yml"]),
        ({"command": "A=1 codex exec"}, ["moved/auth.json"]),
    ],
)
def test_an_agent_reads_its_own_logins_and_no_others(bench, confined, home, monkeypatch, settings, own):
    monkeypatch.setenv("CODEX_HOME", str(home.root / "moved"))
    names = [*LOGINS, ".claude/CLAUDE.md"]
    home.write({name: f"{name}\n" for name in names})
    home.write({"script": f"(cd; cat {' '.join(names)}) > seen 2> /dev/null; true"})

    assert bench.read(bench.call(bench.open(**settings)), "seen").split() == [*own, ".claude/CLAUDE.md"]


def test_a_linked_login_can_be_renewed_but_a_link_opens_no_other_file(bench, confined, home):
    home.write({"vault/auth.json": "old", ".ssh/id": "private", ".codex/keep": ""})
    home.write({"script": "echo new > ~/.codex/auth.json; cat ~/.codex/config.toml > seen; true"})
    (home.root / ".codex/auth.json").symlink_to("../vault/auth.json")
    (home.root / ".codex/config.toml").symlink_to("../.ssh/id")

    called = bench.call(bench.open(name="codex"))

    assert (home.read("vault/auth.json"), bench.read(called, "seen")) == ("new\n", "")


def test_claude_gets_its_client_key_wherever_that_is(bench, home, monkeypatch):
    monkeypatch.setenv("CLAUDE_CODE_CLIENT_KEY", str(home.root / ".ssh/client.key"))
    monkeypatch.setenv("CLAUDE_CODE_CLIENT_KEY_PASSPHRASE", "open sesame")
    script = "{ cat $CLAUDE_CODE_CLIENT_KEY; echo $CLAUDE_CODE_CLIENT_KEY_PASSPHRASE; } > seen"
    home.write({".ssh/client.key": "key\n", "script": script})

    assert bench.read(bench.call(bench.open(name="claude")), "seen") == "key\nopen sesame\n"


def test_codexs_own_sandbox_may_write_the_build_caches(bench, checkout, home, private_user):
    home.write({"script": 'echo "$@" > seen'})

    with Workspaces(checkout.trees, checkout, open_sandbox("process"), EnvironmentSettings()) as unconfined:
        bench.workspaces = unconfined
        arguments = bench.read(bench.call(bench.open(name="codex")), "seen").split()

    assert f"--add-dir={private_user}/cache/jumar/builds" in arguments


def test_a_failed_login_names_the_keyring_and_a_spent_quota_the_login(bench, confined, home, monkeypatch):
    fails = """echo '{"type": "error", "message": "%s"}'; exit 1"""
    home.write({".codex/config.toml": 'cli_auth_credentials_store = "keyring"', "script": fails % "401"})
    assert "keyring" in abstains(bench, bench.open(name="codex")).message

    monkeypatch.setenv("CODEX_API_KEY", "dummy")
    home.write({"script": fails % "quota"})
    assert abstains(bench, bench.open(name="codex")).message.endswith("It uses the variable CODEX_API_KEY.")


def test_doctor_looks_from_inside_the_sandbox(repo, confined, home, monkeypatch):
    def agents(**options):
        return {
            each.name: each for each in diagnose(**{"call_models": False} | options) if each.area == "agent"
        }

    monkeypatch.chdir(repo.root)
    home.write(
        {".claude/.credentials.json": "{}", ".codex/config.toml": 'cli_auth_credentials_store = "auto"'}
    )
    found = agents()
    assert [found[name].works for name in ("claude", "codex", "aider")] == [True, False, False]
    assert "keyring" in found["codex"].fix
    assert not (home.root / ".aider").exists()

    repo.write({"jumar.toml": "[environment]\nhide = ['~/dotfiles']"})
    assert "cannot read" in agents()["claude"].detail

    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy")
    repo.write({"jumar.toml": "[agent]\nname = 'claude'"})
    assert "uses the variable ANTHROPIC_API_KEY, not the login in" in agents()["claude"].detail

    repo.write({"jumar.toml": "[agent]\nname = 'claude'\n[agents.claude]\nenv = { ANTHROPIC_API_KEY = '' }"})
    assert "uses the login in" in agents()["claude"].detail

    home.write({"script": "echo Not logged in; exit 1"})
    assert "could not log in" in agents(call_models=True)["claude"].detail
