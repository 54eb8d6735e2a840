"""The git history that the agent and the checks of a run get."""

import pytest

from jumar import AgentSettings, Project
from jumar.admission.evidence import Evidence

WITHHELD = """
[[check]]
name = "visible"
run = "git diff --check HEAD && ! git cat-file --batch-all-objects --batch | grep -q 'the [a]nswer'"
[[check]]
name = "withheld"
run = "git describe"
withheld = ["secret"]
"""


@pytest.fixture
def project(repo):
    repo.commit({"a": "broken\n", "secret": "the answer\n"})
    repo.git("tag", "-am", "One", "v1.0")
    with Project.open(repo.root) as project:
        yield project


def test_a_run_sees_its_change_against_the_commit_that_it_began_on(repo, project):
    """The user commits while the agent's question waits."""
    began = repo.git("rev-parse", "HEAD")
    agent = """case $JUMAR_REVISION in
        1) echo '{"action": "escalate"}' > $JUMAR_ACTION_FILE;;
        2) printf 'v1.0\\n=======\\n' > a;;
        3) git describe > a;; esac"""
    checks = ["grep -qx $(git describe) a", "git diff --check HEAD"]
    asked = project.run("Fix", AgentSettings(command=agent), checks=checks)
    repo.commit({"later": ""})
    project.decide(asked.details["decision"], "answer", text="Go on")
    result = project.resume()
    assert (result.verdict, result.details["revisions"]) == ("admitted", 3)
    assert project.trees.read(result.tree, "a") == b"v1.0\n"
    assert project.find_run().started.plan["head"] == began
    assert not any("history" in risk for risk in result.details["risks"])


def test_only_a_withheld_check_has_the_history_that_holds_its_files(repo, project):
    repo.commit({"jumar.toml": WITHHELD})
    repo.write({"a": "fixed\n"})
    result = project.verify()
    assert result.verdict == "admitted"
    assert any("history is left out" in risk and "withheld files" in risk for risk in result.details["risks"])
    repo.write({"a": "=======\n"})
    evidence = project.store.runs.journal(project.verify().run).last(Evidence)
    assert "leftover conflict marker" in evidence.results[0].output


def test_history_that_holds_a_hidden_file_is_left_out(repo, project):
    repo.commit({"secret": None, "jumar.toml": '[environment]\nhide = ["secret"]'})
    result = project.verify(checks=["! git log --all -p | grep answer"])
    assert result.verdict == "admitted"
    assert any("history is left out" in risk and "`hide`" in risk for risk in result.details["risks"])


def test_an_agents_file_at_a_withheld_path_is_said_to_be_dropped(repo, project):
    repo.commit({"jumar.toml": WITHHELD})
    result = project.run("Fix", AgentSettings(command="echo mine > secret"), max_revisions=1)
    assert any("secret, at a path that is kept for a withheld check" in r for r in result.details["risks"])
