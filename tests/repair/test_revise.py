"""`jumar revise` goes on from a run's tree, and the chain is judged and delivered as one change."""

import pytest

from jumar import AgentSettings, Project, UsageError
from support import quick
from support.quick import agent, outcome

ADD_C = "echo new > src/c; echo new > tests/c"


@pytest.fixture
def project(repo):
    repo.commit(quick.GREEN)
    with Project.open(repo.root) as project:
        yield project


def test_a_chain_is_one_change_although_its_first_part_was_applied(project, repo):
    first = project.run("Add c", agent(ADD_C))
    project.apply()
    more = "grep -q 'now asks for this: Explain c' && cp src/c README.md"
    ran = repo.jumar("revise", "Explain c", "--agent-command", more, "--apply", "--json")
    assert (ran.outcome, ran.json["start"]) == (("admitted", "done"), first.details["start"])
    assert ran.json["changed"] == ["README.md", "src/c", "tests/c"]
    assert project.repository.snapshot() == ran.json["tree"]


def test_a_revision_must_change_something_and_keep_what_was_green(project):
    first = project.run("Add c", agent(ADD_C), max_revisions=1)
    idle = project.revise("Explain c", first.run, agent(quick.KEEP))
    assert (outcome(idle), "Nothing was changed" in idle.reason.message) == (("escalated", "unproven"), True)

    replaces = "rm tests/c; echo new > src/d; echo new > tests/d"
    dropped = project.revise("Add d", first.run, agent(replaces))
    assert (outcome(dropped), "tests/c" in dropped.reason.message) == (("escalated", "suite-change"), True)

    broken = project.revise("Add d", first.run, agent("echo wrong > src/c"))
    assert (outcome(broken), broken.tree) == (("rejected", "budget-spent"), first.tree)


def test_a_run_that_waits_is_sent_back_with_the_words(project):
    waiting = project.run("Add c", agent("echo soon > README.md"))
    with pytest.raises(UsageError, match="empty"):
        project.revise(" ")
    with pytest.raises(UsageError, match="no agent 'nobody'"):
        project.revise("Write the code", agent=AgentSettings(name="nobody"))
    result = project.revise(
        "Write the code", agent=AgentSettings(command=f"grep -q 'the code' && {{ {ADD_C}; }}")
    )
    assert (outcome(result), result.run, project.inbox()) == (("admitted", "done"), waiting.run, [])
    assert result.details["changed"] == ["README.md", "src/c", "tests/c"]


def test_a_request_for_a_fix_is_not_met_by_docs(project):
    project.run("Explain", agent("echo words >> README.md"), kind="docs")
    assert outcome(project.revise("Say more")) == ("admitted", "docs")
    assert outcome(project.revise("fix: the rounding")) == ("escalated", "unproven")


def test_what_a_person_approved_is_not_asked_about_again(project, repo):
    repo.commit(quick.LIBRARY | {"jumar.toml": f'{quick.CONFIG}[run]\nlook_for = ["api-removed"]\n'})
    moves = agent(f"echo new > src/b; echo new > tests/b; {quick.DROP_REFUND}")
    result = project.run("Say new", moves, max_revisions=1, findings_seconds=60)
    for kind in ("suite-change", "finding"):
        assert outcome(result) == ("escalated", kind)
        project.decide(result.details["decision"], "approve")
        result = project.resume()
    explained = project.revise("Explain", agent=agent("! grep -q 'tests back' && echo words > README.md"))
    assert outcome(explained) == ("admitted", "approved")
    assert outcome(project.revise("Add d", agent=agent("echo new > src/d"))) == ("escalated", "unproven")


def test_an_approval_that_was_only_recorded_counts_and_reaches_the_commit(project, repo):
    waiting = project.run("Change a", agent("echo new > src/a; echo new > tests/a"))
    project.decide(waiting.details["decision"], "approve")
    explained = project.revise("Explain", agent=agent("echo words > README.md"))
    assert (outcome(explained), project.find_run(waiting.run).state) == (("admitted", "approved"), "admitted")
    repo.commit({"later": ""})
    assert project.accept(commit=True).applied.verified_by


def test_a_request_costs_one_call_and_stays_in_the_goal(project, repo):
    repo.commit(quick.RED)
    project.run("Fix", agent(quick.FIX))
    changed = project.revise("Say new", agent=agent("echo new > src/a; echo new > tests/a"))
    assert (outcome(changed), changed.details["revisions"]) == (("escalated", "suite-change"), 1)
    project.revise("Say newer", agent=AgentSettings(command="echo newer > src/a; echo newer > tests/a"))
    project.accept()
    explained = project.revise("Explain", agent=agent("echo words > README.md"))
    assert project.find_run(explained.run).started.goal == "Fix\n\nSay new\n\nSay newer\n\nExplain"


def test_a_request_for_docs_is_not_told_to_test_code_that_was_approved(project):
    project.run("Add d", agent("echo new > src/d"), max_revisions=2)
    project.accept()
    explained = project.revise("Explain", agent=agent("echo words > README.md"))
    assert (outcome(explained), explained.details["revisions"]) == (("escalated", "unproven"), 1)
