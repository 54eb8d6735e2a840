import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jumar.integrations.checkpoints import Checkpoints
from jumar.integrations.hooks import answer
from jumar.integrations.sessions import MOST_BLOCKS, AgentSession
from jumar.project import Project
from jumar.verdict import Verdict
from support.agent_clis import scripted_cli
from support.agent_server import Shell
from support.quick import CONFIG, FAST_CONFIG, GREEN
from support.repos import Repo

BROKEN = {"src/a": "broken\n"}
LOOSE = {"jumar.toml": '[[check]]\nname = "tests"\nrun = "true"\n'}


def call(repo, moment, **fields):
    return answer(moment, json.dumps({"cwd": str(repo.root), "session_id": "one"} | fields).encode())


def begin(repo, source="startup"):
    assert call(repo, "start", hook_event_name="SessionStart", source=source) == {}


def prompt(repo):
    assert call(repo, "start", hook_event_name="UserPromptSubmit") == {}


def stop(repo, active=False):
    return call(repo, "stop", stop_hook_active=active)


def state(repo):
    with Project.open(repo.root) as project:
        return len(project.runs()), [entry.event.kind for entry in Checkpoints(project).newest()]


def test_the_command_blocks_on_current_evidence_and_checkpoints_green_work(repo):
    asked = json.dumps({"cwd": str(repo.root / "src"), "stop_hook_active": True})
    repo.write(BROKEN)
    red = repo.jumar("hook", "stop", stdin=asked)
    assert (red.code, red.json["decision"]) == (0, "block")
    assert "src/a is broken" in red.json["reason"]

    repo.write({"src/a": "right\n", "src/b": "newly wrong\n"})
    reason = call(repo, "stop", session_id=None, stop_hook_active=True)["reason"]
    assert "src/b is newly wrong" in reason
    assert "src/a" not in reason

    repo.write({"src/b": "right\n"})
    assert list(stop(repo)) == ["systemMessage"]
    assert state(repo) == (3, ["green"])


@pytest.mark.parametrize("config", [LOOSE, {"jumar.toml": "spoilt = ["}], ids=["loosened", "spoilt"])
def test_neither_a_commit_nor_a_compaction_loosens_the_gate(repo, config):
    begin(repo)
    repo.commit(BROKEN | config)
    begin(repo, "compact")
    assert "src/a is broken" in stop(repo)["reason"]


def test_without_a_record_a_row_of_blocks_keeps_the_head_that_it_began_with(repo):
    repo.write(BROKEN)
    stop(repo)
    repo.commit(LOOSE)
    assert "src/a is broken" in stop(repo, active=True)["reason"]


def test_an_agent_that_has_gone_into_a_nested_repository_is_still_held_back(repo, monkeypatch):
    inner = Repo.create(repo.root / "vendor/library", GREEN)
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(repo.root))
    repo.git("worktree", "add", "-q", repo.root / "linked")
    repo.write(BROKEN)
    assert "src/a is broken" in call(inner, "stop", session_id="\ud800")["reason"]
    assert "Checkpoint" in stop(Repo(repo.root / "linked"))["systemMessage"]


def test_a_row_of_blocks_ends_and_the_person_is_told(repo, monkeypatch):
    monkeypatch.setattr("jumar.integrations.sessions.MOST_BLOCKS", 2)
    begin(repo)
    repo.write(BROKEN)
    replies = [stop(repo, active) for active in (False, True, True)]
    assert [reply.get("decision") for reply in replies] == ["block", "block", None]
    assert "still red after 2 reminders" in replies[-1]["systemMessage"]
    prompt(repo)
    assert stop(repo) == {}  # a question about the failure is no new attempt
    repo.write({"src/a": "broken again\n"})
    assert stop(repo)["decision"] == "block"


@given(st.lists(st.booleans(), min_size=2 * MOST_BLOCKS + 1, max_size=30), st.booleans(), st.booleans())
def test_whatever_a_cli_sends_a_red_tree_is_blocked_at_first_and_let_go_at_last(flags, recorded, named):
    session, blocks = AgentSession(key="k", recorded=recorded), 0
    for continued in flags:
        session = session.at_stop(continued=continued, named=named)
        if not session.blocks_stop(Verdict.REJECTED, [], continued=continued):
            break
        session, blocks = session.updated(working=True, blocks=session.blocks + 1), blocks + 1
    assert MOST_BLOCKS <= blocks <= 2 * MOST_BLOCKS


def test_a_weakened_suite_is_told_once_and_then_is_the_persons(repo):
    begin(repo)
    repo.write(BROKEN | {"tests/a": None})
    assert "weakened" in stop(repo)["reason"]
    repo.commit()
    assert "weakened" in stop(repo)["reason"]  # only a reply to the block is let go
    assert "jumar inbox" in stop(repo, active=True)["systemMessage"]
    for note in ("more", None):  # the question follows the tree, even back to where it was
        repo.write({"note": note})
        assert "decision" not in stop(repo)
    assert "green" not in state(repo)[1]
    with Project.open(repo.root) as project:
        (decision,) = project.inbox()
        project.decide(decision.id, "approve")
    repo.write({"note": "after the approval"})
    assert "Checkpoint" in stop(repo)["systemMessage"]


def test_what_the_person_changes_between_turns_is_not_the_agents(repo):
    repo.commit(BROKEN)
    begin(repo)
    assert stop(repo) == {}
    repo.commit({"tests/a": None})
    prompt(repo)
    assert stop(repo) == {}
    assert state(repo) == (0, ["start"])
    prompt(repo)
    repo.write({"note": "the agent's"})
    assert "Checkpoint" in stop(repo)["systemMessage"]


def test_an_interrupted_turns_changes_stay_the_agents(repo):
    begin(repo)
    prompt(repo)
    repo.write(BROKEN | LOOSE)
    prompt(repo)
    assert "src/a is broken" in stop(repo)["reason"]


def test_nothing_of_a_withheld_check_is_told(repo):
    check = '[[check]]\nname = "held"\nrun = "cat held/x; test ! -e new"\nwithheld = ["held/"]\n'
    repo.commit({"jumar.toml": CONFIG + check, "held/x": "the-answer"})
    repo.write({"new": ""})
    reason = stop(repo)["reason"]
    assert "The withheld check held fails" in reason
    assert "the-answer" not in reason


@pytest.mark.parametrize(
    ("config", "cause"),
    [("[[check", "jumar.toml"), (CONFIG.replace("sh check.sh", "no-such-runner"), "no-such-runner")],
)
def test_what_cannot_be_measured_traps_nobody(repo, config, cause):
    repo.commit({"jumar.toml": config})
    repo.write(BROKEN)
    reply = stop(repo)
    assert list(reply) == ["systemMessage"]
    assert cause in reply["systemMessage"]


@pytest.mark.parametrize(
    "sent", [b"not json", b"[]", b"\xff", b'{"cwd": 3}', b"[" * 99_999, b'{"cwd": "\\u0000"}'], ids=range(6)
)
def test_bad_input_is_named_and_traps_nobody(sent):
    assert "nothing was checked" in answer("stop", sent)["systemMessage"]


def test_it_does_nothing_under_jumar_or_outside_a_repository(repo, tmp_path, monkeypatch):
    assert call(repo, "stop", cwd=str(tmp_path)) == {}
    repo.write(BROKEN)
    monkeypatch.setenv("JUMAR_ROLE", "repair")
    assert stop(repo) == call(repo, "start") == {}
    assert not (repo.root / ".git/jumar").exists()


UNATTENDED = {
    "claude": ["--allowedTools", "Bash", "-p"],
    "codex": ["exec", "--dangerously-bypass-hook-trust", "-s", "danger-full-access"],
    "gemini": ["--approval-mode", "yolo", "-p"],
}


@pytest.mark.parametrize("name", UNATTENDED)
def test_a_real_cli_is_blocked_by_the_installed_hook_and_then_finishes(repo, tmp_path, name):
    with scripted_cli(name, tmp_path / "home") as cli:
        if name == "codex":
            with (cli.home / ".codex/config.toml").open("a") as config:
                config.write(f'\n[projects."{repo.root}"]\ntrust_level = "trusted"\n')
        if name == "gemini":
            (cli.home / ".gemini/trustedFolders.json").write_text(
                json.dumps({str(repo.root): "TRUST_FOLDER"})
            )
        assert repo.jumar("hook", "install", name).code == 0
        cli.server.script(
            Shell("echo broken > src/a"), "Done.", Shell("echo right > src/a; touch new"), "Done."
        )
        done = cli.run(*UNATTENDED[name], "Change it", cwd=repo.root)
        assert done.returncode == 0, done.stderr
        assert ["src/a is broken" in each.text for each in cli.server.calls] == [False, False, True, True]
    assert state(repo) == (2, ["green", "start"])


def test_an_older_failure_blocks_only_work_on_more_than_prose_and_is_called_older(repo):
    repo.commit(BROKEN | {"tool.py": "", "jumar.toml": FAST_CONFIG})
    begin(repo)
    repo.write({"README.md": "New.\n", "AGENTS.md": "Be brief.\n"})
    reply = stop(repo)
    assert list(reply) == ["systemMessage"]
    assert "failed before it too: a." in reply["systemMessage"]
    assert "green" not in state(repo)[1]

    repo.write({"tool.py": "# new\n"})
    assert "were there before you began: a." in stop(repo)["reason"]
    repo.write({"src/b": "wrong\n"})
    assert "were there before you began: a." in stop(repo)["reason"]


def test_prose_that_breaks_a_check_is_still_blocked(repo):
    spelling = '[[check]]\nname = "spelling"\nrun = "! grep teh README.md"\n'
    repo.commit(BROKEN | {"README.md": "", "jumar.toml": FAST_CONFIG + spelling})
    begin(repo)
    repo.write({"README.md": "teh\n"})
    assert stop(repo)["decision"] == "block"
