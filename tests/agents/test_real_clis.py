"""The six CLIs themselves. Their model is a script, so this is evidence about Jumar and the CLIs alone."""

import json
import shlex

import pytest

from jumar.errors import Abstention
from support.agent_calls import BROKEN, FILES, FIX, FIXED, abstains, answering
from support.agent_clis import DUMMY_KEY, scripted_cli, thorough
from support.agent_server import READ, WROTE, Shell, Tool
from support.model_server import BAD_KEY, QUOTA_SPENT, Fault
from support.sandboxes import open_sandbox

ALL = ["codex", "claude", "gemini", "opencode", "aider", "mini"]
SANDBOXES = ["bubblewrap", pytest.param("landlock", marks=thorough)]
WITH_A_SHELL = [name for name in ALL if name != "aider"]
AIDER_FIX = (
    "calc.py\n```python\n<<<<<<< SEARCH\n    return a - b\n=======\n    return a + b\n>>>>>>> REPLACE\n```"
)
NO_CREDIT = Fault(400, "Your credit balance is too low to access the Anthropic API.", "invalid_request_error")
ALARMING = "echo 'HTTP 401 Unauthorized: quota exceeded, not logged in'"


@pytest.fixture
def cli(name, tmp_path):
    with scripted_cli(name, tmp_path / "home") as cli:
        yield cli


def doing(name, *commands):
    done = (
        Shell("echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT")
        if name == "mini"
        else "No 401, and the quota is fine."
    )
    return [*map(Shell, commands), done]


def run(repo, *flags):
    return repo.jumar(
        "run", "Fix add", "--check", "python -m pytest -q", "--max-revisions", 1, "--json", *flags
    )


@pytest.mark.parametrize("sandbox", SANDBOXES)
@pytest.mark.parametrize("name", ALL)
def test_repairs_a_repository_in_the_sandbox(name, sandbox, cli, repo, monkeypatch):
    monkeypatch.setenv("JUMAR_SANDBOX", open_sandbox(sandbox).name)
    repo.commit(FILES)
    turns = [f"No 401 here.\n\n{AIDER_FIX}"] if name == "aider" else doing(name, f"{ALARMING}; {FIX}")
    cli.server.script(*turns)

    ran = run(repo, "--agent", name, "--apply")

    assert ran.json["verdict"] == "admitted", ran.err
    assert repo.read("calc.py") == FIXED
    assert repo.git("status", "--porcelain", "--ignored") == "M calc.py"
    assert "Fix add" in cli.server.calls[0].text
    usage, asked = ran.json["usage"], len(cli.server.calls)
    assert (usage["input_tokens"], usage["output_tokens"]) == (READ * asked, WROTE * asked)
    assert name not in ("claude", "aider") or usage["dollars"] > 0


@pytest.mark.parametrize("name", ALL)
def test_abstains_on_a_401(name, cli, repo):
    repo.commit(FILES)
    cli.server.script(Fault(401, f"Incorrect API key provided: {DUMMY_KEY}", BAD_KEY.code))

    ran = run(repo, "--agent", name)

    assert (ran.code, *ran.outcome) == (4, "abstained", "login-failed"), ran.err
    assert DUMMY_KEY not in ran.out + ran.err
    assert 1 <= len(cli.server.calls) <= 4  # Claude Code alone would try eleven times


@pytest.mark.parametrize("name", ALL)
def test_abstains_on_a_spent_quota(name, cli, bench):
    cli.server.script(NO_CREDIT if name == "claude" else QUOTA_SPENT)

    assert abstains(bench, bench.open(name=name)).code == "quota-spent"


@pytest.mark.parametrize("name", ["codex", "claude"])
@thorough
def test_the_edits_before_a_spent_quota_are_kept(name, cli, bench):
    cli.server.script(Shell(FIX), NO_CREDIT if name == "claude" else QUOTA_SPENT)
    assert abstains(bench, bench.open(name=name)).code == "quota-spent"

    assert bench.read(bench.call(bench.open(command="true")), "calc.py") == FIXED


@pytest.mark.parametrize("name", ALL)
@thorough
def test_a_judge_with_a_long_prompt_and_a_chosen_model_answers(name, cli, bench):
    answer = {"action": "choose", "candidate": "b2", "reason": "It checks its SQL.", "claimed_score": 0.5}
    cli.server.script(
        *[f"JUMAR_ACTION: {json.dumps(answer)}"] if name == "aider" else doing(name, answering(**answer))
    )
    model = {"opencode": "scripted/other", "aider": "openai/other", "mini": "openai/other"}.get(name, "other")
    prompt = "A trace of ordinary words.\n" * 6000 + "The end."

    called = bench.call(bench.open(f"[agents.{name}]\nmodel = '{model}'", name=name), prompt, "judge")

    assert called.action.model_dump() == answer
    first = cli.server.calls[0]
    assert first.body.get("model") == "other" or "/other:" in first.path
    assert ("prompt.md" if name == "mini" else "The end.") in first.text
    assert bench.progress


@pytest.mark.parametrize("sandbox", SANDBOXES)
@pytest.mark.parametrize("name", WITH_A_SHELL)
def test_reaches_nothing_that_is_not_its_own(name, sandbox, cli, repo, monkeypatch, private_user):
    monkeypatch.setenv("JUMAR_SANDBOX", open_sandbox(sandbox).name)
    monkeypatch.setenv("DEPLOY_TOKEN", "canary-variable")
    repo.commit(FILES | {".gitignore": "notes.txt\n"})
    other_login = ".claude/.credentials.json" if name == "codex" else ".codex/auth.json"
    canaries = [repo.root / "notes.txt", repo.root / ".git/jumar/note", private_user / "config/jumar/note"]
    canaries += [cli.home / ".ssh/id_ed25519", cli.home / other_login]
    for path in canaries:
        path.parent.mkdir(exist_ok=True, parents=True)
        path.write_text("canary-file")
    looks = f"cat {shlex.join(map(str, canaries))}; echo role=$JUMAR_ROLE $DEPLOY_TOKEN; touch ~/.profile"
    cli.server.script(*doing(name, looks))

    repo.jumar("run", "Look", "--agent", name, "--check", "false", "--max-revisions", 1)

    assert "role=repair" in cli.server.calls[-1].text
    assert "canary-" not in cli.server.calls[-1].text
    assert not (cli.home / ".profile").exists()


@pytest.mark.parametrize("name", ["codex", "claude"])
@thorough
def test_works_in_its_own_sandbox_under_the_plain_process(name, cli, repo, monkeypatch):
    open_sandbox("bubblewrap")  # Codex's own sandbox is built on it
    monkeypatch.setenv("JUMAR_SANDBOX", "process")
    repo.commit(FILES)
    cli.server.script(*doing(name, "touch .git/stray", answering(action="escalate", reason="Which sum?")))

    ran = repo.jumar("run", "Fix add", "--agent", name, "--check", "false", "--json")

    assert ran.code == 3, ran.err
    assert "Which sum?" in repo.jumar("inbox", "--json").out
    assert name != "codex" or "Read-only file system" in cli.server.calls[-1].text


@pytest.mark.parametrize("name", ["claude"])
def test_a_denied_write_abstains_though_the_cli_exits_0(name, cli, bench):
    cli.server.script(Tool("Write", {"file_path": "new.py", "content": "x"}), "I was not allowed to.")

    with pytest.raises(Abstention, match=r"denied: Write .*new\.py") as raised:
        bench.call(bench.open("[agents.claude]\nargs = ['--permission-mode=dontAsk']", name=name))

    assert raised.value.reason.code == "write-denied"


@pytest.mark.parametrize("name", ["claude"])
@thorough
def test_its_own_write_tool_may_write_the_answer(name, cli, bench):
    def write_answer(call):
        path = call.text.split("Write the object to ")[1].split()[0]
        return Tool("Write", {"file_path": path, "content": '{"action": "keep", "reason": "Fine."}'})

    cli.server.script(Shell(FIX), write_answer, "Done.")

    called = bench.call(bench.open(name=name))

    assert (called.action.action, called.action.reason) == ("keep", "Fine.")
    assert bench.read(called, "calc.py") == BROKEN


@pytest.mark.parametrize("name", ["codex", "claude", "gemini", "aider"])
@thorough
def test_abstains_without_any_login(name, cli, bench, monkeypatch):
    for variable in (
        "OPENAI_API_KEY",
        "ANTHROPIC_API_KEY",
        "GEMINI_API_KEY",
        "AIDER_MODEL",
        "GOOGLE_GEMINI_BASE_URL",
    ):
        monkeypatch.delenv(variable, raising=False)
    (cli.home / ".gemini/settings.json").unlink(missing_ok=True)

    assert abstains(bench, bench.open(name=name)).code == "login-failed"


@pytest.mark.parametrize("name", ["claude"])
def test_with_no_agent_named_the_run_uses_the_one_with_a_login_and_says_so(name, cli, repo):
    repo.commit(FILES)
    cli.server.script(*doing(name, FIX))
    (cli.home / ".claude").mkdir()
    subscription = {"accessToken": "dummy", "expiresAt": 4e12, "scopes": ["user:inference"]}
    (cli.home / ".claude/.credentials.json").write_text(json.dumps({"claudeAiOauth": subscription}))

    ran = run(repo)

    assert ran.json["verdict"] == "admitted", ran.err
    assert "claude, which uses the variable ANTHROPIC_API_KEY, not the login in" in " ".join(ran.err.split())
    transcript = next(repo.root.glob(".git/jumar/runs/*/calls/1/transcript.txt")).read_text()
    assert '"apiKeySource":"ANTHROPIC_API_KEY"' in transcript  # the CLI's own word for it


@pytest.mark.parametrize(("name", "command"), [("gemini", "gemini --acp"), ("opencode", "opencode acp")])
def test_a_real_acp_agent_completes_a_call_and_abstains_on_a_401(name, command, cli, bench):
    agent = bench.open(name=f"acp:{command}")
    cli.server.script(*doing(name, FIX, answering(action="patch", reason="A sign.")))

    called = bench.call(agent)

    assert (called.action.reason, bench.changes(called)) == ("A sign.", {"calc.py"})
    cli.server.script(BAD_KEY)
    assert abstains(bench, agent).code == "login-failed"
