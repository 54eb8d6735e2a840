"""The admission commands, as a user runs them."""

import json
import socket
import subprocess

import pytest

from jumar import Project, UsageError, cli
from support import quick
from support.model_server import QUOTA_SPENT, ModelServer
from support.repos import Repo, jumar

CALC = {
    "calc.py": "def add(a, b):\n    return a - b\n",
    "test_calc.py": "from calc import add\n\n\ndef test_add():\n    assert add(1, 2) == 3\n",
}


def test_from_init_to_a_receipt_checked_on_another_machine(repo, tmp_path):
    repo.commit(CALC)
    assert repo.jumar("init").code == 0
    assert repo.jumar("verify", "--json").outcome == ("rejected", "tests-failing")
    repo.commit()
    with ModelServer(lambda call: "calc.py\n```python\ndef add(a, b):\n    return a + b\n```") as server:
        ran = repo.jumar("run", "Fix add", "--model", "scripted", "--base-url", server.url, "--json")
    assert (ran.code, ran.outcome) == (0, ("admitted", "done"))
    assert ran.json["usage"]["input_tokens"] > 0
    assert "revision 1" in ran.err
    assert repo.git("status", "--porcelain") == ""
    assert repo.jumar("resume", "--json").json == ran.json
    assert "jumar apply" in repo.jumar("status").out
    assert "assert -1 == 3" in repo.jumar("log", "--output").out
    subprocess.run(
        ["git", "apply", "--check"], input=repo.jumar("diff").out.encode(), cwd=repo.root, check=True
    )
    assert repo.jumar("apply", "--commit").code == repo.jumar("ledger", "verify").code == 0
    assert f"Jumar-Run: {ran.json['run']}" in repo.git("log", "-1")

    (tmp_path / "key.pub").write_text(repo.jumar("key").out)
    repo.git("clone", "-q", ".", tmp_path / "clone")
    elsewhere = {"cwd": tmp_path / "clone", "env": {"XDG_CONFIG_HOME": str(tmp_path / "another user")}}
    verify = ["receipt", "verify", ran.json["receipt"]]
    assert jumar(*verify, "--key", tmp_path / "key.pub", "--tree", "HEAD", **elsewhere).code == 0
    assert jumar(*verify, "--key", tmp_path / "key.pub", "--tree", "HEAD~", **elsewhere).code == 1
    assert jumar(*verify, **elsewhere).code == 1


def test_applying_twice_changes_nothing_even_after_an_edit(repo):
    repo.commit(quick.RED)
    assert repo.jumar("run", "Fix", "--agent-command", quick.FIX, "--apply", "--json").json["applied"]
    repo.write({"src/a": "mine\n"})
    assert repo.jumar("apply").code == 0
    assert repo.read("src/a") == "mine\n"


def test_verify_asks_once_about_a_weaker_suite_and_remembers_the_answer(repo):
    repo.commit(quick.RED)
    repo.write({"jumar.toml": '[[check]]\nname = "tests"\nrun = "true"\n'})
    assert repo.jumar("verify").code == 1
    repo.write({"tests/a": None})
    assert repo.jumar("verify").code == repo.jumar("verify").code == 3
    [decision] = repo.jumar("inbox", "--json").json
    assert decision["kind"] == "suite-change"
    shown = repo.jumar("inbox").out
    assert "-right" in shown
    assert f"jumar decide {decision['id']} approve\n" in shown  # a line that can be pasted
    assert repo.jumar("decide", decision["id"], "approve").code == 0
    assert repo.jumar("verify", "--json").outcome == ("admitted", "approved")


def test_a_later_verify_of_other_files_withdraws_only_its_own_kind_of_question(repo):
    repo.commit(quick.RED)
    with Project.open(repo.root) as project:
        of_a_run = project.run("Fix", quick.agent("rm tests/a"), max_revisions=1).details["decision"]
        repo.git("rm", "-q", "tests/a")
        staged = project.verify(staged=True).details["decision"]
        repo.write({"notes": "one"})
        first = project.verify().details["decision"]
        assert project.verify().details["decision"] == first
        repo.write({"notes": "two"})
        second = project.verify().details["decision"]
        assert [decision.id for decision in project.inbox()] == [of_a_run, staged, second]
        with pytest.raises(UsageError, match="lapsed"):
            project.decide(first, "approve")
        repo.write({"notes": "one"})
        assert project.verify().verdict == "escalated"


def test_the_demo_holds_a_side_effect_until_its_scripted_agent_mends_it(tmp_path):
    # test_install.py runs it under the strongest sandbox.
    env = {"JUMAR_FINDINGS_SECONDS": "0", "JUMAR_SANDBOX": "process"}
    ran = jumar("demo", "--folder", tmp_path / "demo", "--json", cwd=tmp_path, env=env)
    assert (ran.outcome, ran.json["changed"], ran.json["revisions"]) == (("admitted", "done"), ["bill.py"], 3)
    assert ran.json["findings"] == []
    assert [effect["call"] for effect in ran.json["effects"]] == ['split(11, ["Bo", "Al"])']
    assert "script, not a model" in ran.err
    unwrapped = " ".join(ran.err.split())
    assert 'split now changes its argument in place, to ["Al", "Bo"]. No test noticed.' in unwrapped
    assert ran.err.count("rolled back") == 1


def test_an_agents_text_cannot_steer_the_terminal(repo):
    repo.commit(quick.RED)
    answer = json.dumps({"action": "escalate", "reason": "\x1b[2J[bold red]hello[/]"})
    ran = repo.jumar("run", "Fix", "--agent-command", f"printf %s '{answer}' > $JUMAR_ACTION_FILE")
    shown = ran.out + ran.err + repo.jumar("inbox").out
    assert (ran.code, "\x1b" in shown, "[bold red]hello[/]" in shown) == (3, False, True)


def test_a_command_is_called_when_the_run_ends(repo, tmp_path):
    repo.commit(
        quick.RED
        | {"jumar.toml": f"{quick.CONFIG}[run]\non_end = 'echo $JUMAR_VERDICT | tee {tmp_path}/told'"}
    )
    assert repo.jumar("run", "Fix", "--agent-command", quick.FIX, "--json").json["verdict"] == "admitted"
    assert (tmp_path / "told").read_text() == "admitted\n"


def test_linked_worktrees_share_a_ledger_and_apply_their_own_runs(repo, tmp_path):
    repo.commit(quick.RED)
    repo.git("worktree", "add", "-q", tmp_path / "linked")
    linked = Repo(tmp_path / "linked")
    linked.jumar("run", "Fix", "--agent-command", quick.FIX)
    repo.jumar("run", "Fix", "--agent-command", f"{quick.FIX}; touch extra")
    assert linked.jumar("apply", "--json").json["paths"] == ["src/a"]
    assert len(linked.jumar("status", "--json").json["runs"]) == 2


@pytest.mark.parametrize(
    ("config", "arguments", "code", "cause"),
    [
        ("[[check]]\nname = 'a'\nrun = 'true'\ntimout = 3", ["verify"], 2, "check[1].timout: unknown field"),
        ("[[check]\n", ["verify"], 2, "line 1"),
        ("version = 2", ["verify"], 2, "newer Jumar"),
        ("", ["verify"], 2, "--check"),
        ("", ["verify", "--check", "true", "--base", "nowhere"], 2, "nowhere"),
        ("", ["verify", "--check", "no-such-runner"], 4, "no-such-runner"),
        ("", ["run", "Fix", "--check", "false", "--agent-command", "no-such-agent"], 4, "no-such-agent"),
        (
            "",
            ["run", "Fix", "--agent-command", ":", "--min-revisions", "3", "--max-revisions", "2"],
            2,
            "more than",
        ),
        ("", ["verify", "--check", "true", "--base", ""], 2, "--base is empty"),
        ("", ["verify", "--check", "true", "--must-pass", ""], 2, "must_pass"),
        ("", ["gc", "--keep-days", "nan"], 2, "not a number"),
        (f"{quick.CONFIG}directory = 'nowhere'", ["verify"], 2, "nowhere"),
        (f"{quick.CONFIG}[environment]\ncopy = ['a**']", ["verify"], 2, "environment.copy[1]"),
        (f"{quick.CONFIG}[environment]\nwritable = ['']", ["verify"], 2, "environment.writable[1]"),
        ("", ["apply"], 2, "no run"),
        ("", ["decide", "abc", "approve"], 2, "abc"),
    ],
)
def test_a_fault_is_named_with_the_right_exit_code(repo, config, arguments, code, cause):
    repo.commit({"jumar.toml": config})
    ran = repo.jumar(*arguments, "--json")
    assert ran.code == code
    assert cause in ran.json["reason"]["message"]
    assert cause in ran.err


@pytest.mark.parametrize("command", ["verify", "status", "init"])
def test_a_folder_that_is_no_repository_is_left_empty(tmp_path, command):
    ran = jumar(command, cwd=tmp_path)
    assert (ran.code, "not in a git repository" in ran.err, list(tmp_path.iterdir())) == (2, True, [])


def test_a_spent_quota_and_an_unreachable_model_abstain(repo):
    repo.commit(quick.RED | {"jumar.toml": f"{quick.CONFIG}[agent]\nretries = 0"})
    with ModelServer(lambda call: QUOTA_SPENT) as server:
        ran = repo.jumar("run", "Fix", "--model", "scripted", "--base-url", server.url, "--json")
    assert (ran.code, ran.outcome) == (4, ("abstained", "quota-spent"))
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        ran = repo.jumar("resume", "--base-url", f"http://127.0.0.1:{unheard.getsockname()[1]}/v1", "--json")
    assert (ran.code, ran.outcome) == (4, ("abstained", "model-unreachable"))


def test_a_bug_in_jumar_is_no_verdict(monkeypatch, capsys):
    monkeypatch.setattr(cli, "jumar", lambda **options: 1 / 0)
    monkeypatch.setattr(cli.signal, "signal", lambda *handler: None)
    with pytest.raises(SystemExit, match="4"):
        cli.main()
    assert "ZeroDivisionError" in capsys.readouterr().err


def test_a_terminal_that_lacks_a_letter_still_gets_the_verdict(repo):
    repo.commit(quick.GREEN)
    repo.write({"größe": "1"})
    ran = repo.jumar("verify", env={"PYTHONIOENCODING": "ascii"})
    assert (ran.code, "Admitted" in ran.out) == (0, True)
