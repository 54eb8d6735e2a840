import json
import os
import shutil
import subprocess
import sys

import click
import pytest

from jumar import cli
from jumar.integrations.diagnosis import diagnose
from support.model_server import ModelServer
from support.repos import jumar

CHECKS = """
check = [
  { name = "there", run = "A=1 sh check.sh" },
  { name = "absent", run = ["no-such-runner"] },
  { name = "script", run = "cd src && make" },
  { name = "module", run = "python -m pytest" },
]
"""
HEAVY = {"httpx2", "starlette", "uvicorn", "distributed", "dask", "mcp", "acp", "numpy", "scipy", "psycopg"}
# Each prints what the shell would offer after `jumar hook in`. Zsh completes only inside its line editor.
COMPLETING = {
    "bash": 'eval "$(jumar completion bash)"; COMP_WORDS=(jumar hook in) COMP_CWORD=2; '
    '_jumar_completion jumar; echo "${COMPREPLY[@]}"',
    "fish": "jumar completion fish | source; complete -C 'jumar hook in'",
    "zsh": 'compdef() { :; }; _describe() { print -l "${(@P)3}"; }; eval "$(jumar completion zsh)"; '
    "words=(jumar hook in) CURRENT=3; _jumar_completion",
}


def found(call_models=False):
    return {(each.area, each.name): each for each in diagnose(call_models=call_models)}


def test_outside_a_repository_it_reports_and_leaves_nothing(tmp_path):
    ran = jumar("doctor", "--json", cwd=tmp_path, env={"ANTHROPIC_API_KEY": "sk-dummy-0123456789"})
    works = {(each["area"], each["name"]): each["works"] for each in ran.json}
    assert (ran.code, works["project", "repository"], works["sandbox", "process"]) == (0, False, True)
    assert (works["key", "anthropic"], works["key", "openai"]) == (True, False)
    assert ("agent", "codex") in works
    assert "sk-dummy" not in ran.out
    assert list(tmp_path.iterdir()) == []


def test_it_finds_the_checks_programs(repo, monkeypatch):
    repo.write({"jumar.toml": CHECKS})
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", repo.root / ".venv"], check=True)
    monkeypatch.chdir(repo.root)
    checks = {name: each for (area, name), each in found().items() if area == "check"}
    assert [each.works for each in checks.values()] == [True, False, None, False]
    assert checks["module"].fix.startswith("Install pytest")


def test_it_runs_no_python_that_came_with_a_commit(repo, monkeypatch):
    repo.write({"jumar.toml": CHECKS, "elsewhere/bin/python": f"#!/bin/sh\ntouch {repo.root}/ran\n"})
    (repo.root / "elsewhere/bin/python").chmod(0o755)
    (repo.root / "venv").symlink_to("elsewhere")
    repo.commit()
    monkeypatch.chdir(repo.root)
    assert "venv/bin/python" in found()["check", "module"].detail
    assert not (repo.root / "ran").exists()


def test_a_broken_config_is_a_finding_among_the_rest(repo, monkeypatch):
    repo.write({"jumar.toml": "sandbx = 1"})
    monkeypatch.chdir(repo.root)
    findings = found()
    assert "sandbx" in findings["project", "jumar.toml"].detail
    assert findings["sandbox", "process"].works


def test_a_model_is_called_only_when_asked(repo, monkeypatch):
    monkeypatch.chdir(repo.root)
    with ModelServer(lambda call: "OK") as server:
        endpoint = f'model = "m"\nbase_url = "{server.url}"\n'
        repo.write({"jumar.toml": f'[solver]\n{endpoint}[oracle]\n{endpoint}key_env = "ABSENT_KEY"\n'})
        findings = found()
        assert (findings["model", "solver"].works, server.calls) == (None, [])
        assert findings["model", "oracle"].fix == "Set ABSENT_KEY."
        assert found(call_models=True)["model", "solver"].works
        assert len(server.calls) == 1


@pytest.mark.parametrize("shell", COMPLETING)
def test_a_real_shell_completes_commands(shell, tmp_path):
    program = shutil.which(shell) or pytest.skip(f"{shell} is not installed")
    env = os.environ | {"HOME": str(tmp_path)}
    done = subprocess.run([program, "-c", COMPLETING[shell]], env=env, capture_output=True, text=True)
    if "4.4" in done.stderr:
        pytest.skip("this bash is older than 4.4")
    assert done.stdout.startswith("install"), done.stderr


def test_help_gives_each_command_its_own_first_line():
    context = click.Context(cli.jumar, terminal_width=200, **cli.jumar.context_settings)
    listed = dict(line.split(None, 1) for line in context.get_help().split("Commands:\n")[1].splitlines())
    assert listed == {name: cli.jumar.get_command(context, name).help.split("\n")[0] for name in cli.COMMANDS}


def test_help_and_status_import_no_model_web_or_cluster_library(repo):
    assert repo.jumar("verify").code == 0
    script = (
        "import json, sys; from jumar.cli import jumar\n"
        "jumar(['--help'], standalone_mode=False); assert 'pydantic' not in sys.modules\n"
        "jumar(['status'], standalone_mode=False)\n"
        "print(json.dumps(list(sys.modules)), file=sys.stderr)"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=repo.root, capture_output=True, text=True)
    assert "Admitted" in done.stdout, done.stderr
    assert {name.partition(".")[0] for name in json.loads(done.stderr)} & HEAVY == set()
