"""`--review`, on a real terminal."""

import os
import pty
import subprocess
from contextlib import suppress

import pytest

from jumar import Project
from jumar.errors import Rejection
from support import quick
from support.quick import FIX, answering, script
from support.repos import JUMAR

ASK = answering('{"action": "escalate", "reason": "Which way?"}')


def at_terminal(repo, typed, *arguments):
    """Run jumar with a terminal at which `typed` is typed. Return its exit code and all that it showed."""
    ours, theirs = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    env = os.environ | {"NO_COLOR": "1", "COLUMNS": "200"}
    with subprocess.Popen([JUMAR, *arguments], cwd=repo.root, env=env, **streams) as process:
        os.close(theirs)
        os.write(ours, typed.encode() + b"\x04")  # Ctrl-D, so that a further question ends the review
        shown = b""
        with suppress(OSError):  # Linux ends a terminal's output with EIO
            while chunk := os.read(ours, 4096):
                shown += chunk
    os.close(ours)
    return process.returncode, shown.decode()


def test_a_person_answers_reads_the_diff_asks_for_more_and_accepts(repo):
    repo.commit(quick.FAST | {"jumar.toml": f"{quick.FAST_CONFIG}review = true\n"})
    more = 'grep -q "Add notes" "$JUMAR_PROMPT_FILE" && echo more > notes'
    agent = f"{more} || {script(ASK, FIX)}"
    typed = "answer\nThis way\ndiff\nre\nrevise\nAdd notes\na\n"
    code, shown = at_terminal(repo, typed, "run", "Fix", "--agent-command", agent)
    assert (code, repo.read("src/a"), repo.read("notes")) == (0, "right\n", "more\n"), shown
    assert "+right" in shown
    assert "Type one of accept, diff, revise, reject, later" in shown
    assert shown.count("Your choice") == 5


def test_a_rejected_change_is_applied_only_if_its_run_is_named_and_nothing_asks_without_a_terminal(repo):
    repo.commit(quick.FAST)
    ran = repo.jumar("run", "Fix", "--agent-command", FIX, "--review", stdin="accept\n")
    assert (ran.code, "Your choice" in ran.out + ran.err, repo.read("src/a")) == (0, False, "wrong\n")
    assert at_terminal(repo, "reject\n", "resume")[0] == 1
    with Project.open(repo.root) as project:
        with pytest.raises(Rejection, match="name the run"):
            project.accept()
        assert repo.read("src/a") == "wrong\n"
        assert project.accept(project.find_run().id).applied.paths == ["src/a"]


def test_ctrl_d_leaves_a_decision_open_and_reject_ends_the_run(repo):
    repo.commit(quick.FAST)
    flags = ["--agent-command", "rm tests/a", "--max-revisions=1", "--review"]
    assert at_terminal(repo, "", "run", "Fix", *flags)[0] == 3
    assert at_terminal(repo, "rej\n", "resume")[0] == 1
    with Project.open(repo.root) as project:
        assert (project.find_run().result.reason.code, project.inbox()) == ("refused", [])
