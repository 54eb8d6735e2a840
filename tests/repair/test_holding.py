"""A finding that holds goes to the agent, and then to a person. Nothing else lets it through."""

from unittest import mock

import pytest

from jumar import Project, UsageError, verify_receipt
from jumar.config import FINDING_CODES, RunSettings
from jumar.errors import Abstention, Halt
from jumar.findings import search
from jumar.findings.finding import Code, Finding, Findings
from jumar.repair import loop
from jumar.repair.briefing import ADVICE
from jumar.repair.events import Step
from jumar.repair.plan import RepairPlan
from jumar.repair.planning import verify_settings
from support import quick
from support.quick import BREAK, DROP_REFUND, FIX, KEEP, RESTORE_REFUND, WITHOUT_REFUND, agent, answering

HELD = f"{FIX}; {DROP_REFUND}"
EDIT_TEST = "echo new > tests/b; echo new > src/b"
WAITS = ("escalated", "finding")


@pytest.fixture
def project(repo, monkeypatch):
    monkeypatch.delenv("JUMAR_FINDINGS_SECONDS")
    repo.commit(
        quick.RED | quick.LIBRARY | {"jumar.toml": f'{quick.CONFIG}[run]\nlook_for = ["api-removed"]\n'}
    )
    with Project.open(repo.root) as project:
        yield project


def outcome(result):
    return result.verdict.value, result.reason.code


def held(result):
    return [(each["code"], each["holds"]) for each in result.details["findings"]]


def events(project, result, kind):
    return project.store.runs.journal(result.run).read(kind)


def prompt(project, result, revision):
    return (project.store.runs.journal(result.run).folder / f"calls/{revision}/prompt.md").read_text()


def decided(project, result, choice, text=""):
    project.decide(result.details["decision"], choice, text=text, by="Reviewer")
    return project.resume(result.run)


def fail_at(monkeypatch, revision, fault):
    """Make the loop stop once, as it is about to call the agent for that revision."""
    faults, call = [fault], loop.RepairLoop._call

    def failing(self, number, *rest):
        if number == revision and faults:
            raise faults.pop()
        return call(self, number, *rest)

    monkeypatch.setattr(loop.RepairLoop, "_call", failing)


def test_the_agent_mends_a_finding_and_may_drop_its_own_test(project):
    adds, drops = "echo new > tests/c; echo new > src/c", "rm tests/c src/c"
    result = project.run("Fix", agent(f"{HELD}; {adds}", f"{RESTORE_REFUND}; {drops}"))
    assert (*outcome(result), result.details["revisions"], held(result)) == ("admitted", "done", 2, [])
    told = prompt(project, result, 2)
    assert "api-removed, at price.py:2" in told
    assert "Put it back" in told
    assert "change nothing, and a person will be asked" in told


def test_a_kept_finding_waits_for_a_person_who_decides_on_what_they_saw(project, repo):
    result = project.run("Fix", agent(HELD))
    assert (*outcome(result), result.details["revisions"]) == (*WAITS, 2)
    [decision] = project.inbox()
    assert (decision.raised.kind, decision.choices) == ("finding", ("approve", "reject", "revise"))
    assert decision.as_json()["findings"] == result.details["findings"]
    with pytest.raises(Halt, match=r"nothing was applied\. `jumar accept \w+` approves [^.]*\.$"):
        project.apply(partial=True)

    again = project.resume()
    assert (again.details["decision"], again.details["revisions"]) == (decision.id, 2)
    result = decided(project, result, "approve")
    assert (*outcome(result), held(result)) == ("admitted", "approved", [("api-removed", True)])
    assert len(events(project, result, Findings)) == 1
    assert verify_receipt(result.receipt).predicate["findings"] == decision.as_json()["findings"]


def test_same_behaviour_is_a_refactor_and_nothing_held_is_applied(project, repo):
    repo.commit({"src/a": "right\n"})
    moves = quick.script(f"grep -q 'Behaviour must not change' && {DROP_REFUND}")
    ran = repo.jumar("run", "Tidy", "--agent-command", moves, "--same-behaviour", "--apply", "--json")
    assert (ran.code, ran.outcome, repo.git("status", "--porcelain")) == (3, WAITS, "")


def test_nothing_is_looked_for_before_the_least_revisions(project):
    result = project.run("Fix", agent(HELD, RESTORE_REFUND), min_revisions=2)
    assert [found.tree for found in events(project, result, Findings)] == [result.tree]


@pytest.mark.parametrize("worse", [BREAK, "rm tests/b", "echo wrong > src/a"])
def test_a_worse_revision_rolls_back_to_the_held_tree(project, worse):
    result = project.run("Fix", agent(HELD, f"{RESTORE_REFUND}; {worse}"), max_revisions=2)
    assert (*outcome(result), result.tree) == (*WAITS, events(project, result, Step)[1].tree)


@pytest.mark.parametrize(
    "limits", [{"max_revisions": 1}, {"max_seconds": 0.001, "min_revisions": 5}], ids=["revisions", "cap"]
)
def test_a_spent_budget_admits_no_finding(project, monkeypatch, limits):
    spent = loop.RepairLoop._spent  # the cap counts only once the agent has been called
    monkeypatch.setattr(loop.RepairLoop, "_spent", lambda self, now: now.last.revision and spent(self, now))
    result = project.run("Fix", agent(HELD), **limits)
    assert (*outcome(result), result.details["revisions"]) == (*WAITS, 1)


@pytest.mark.parametrize("least", [0, 5])
def test_an_agent_that_can_no_longer_be_called_leaves_the_finding_to_a_person(project, monkeypatch, least):
    fail_at(monkeypatch, 2, Abstention("quota", "The quota is spent."))
    result = project.run("Fix", agent(HELD, RESTORE_REFUND), min_revisions=least)
    assert outcome(result) == WAITS
    assert project.resume().details["decision"] == result.details["decision"]


def test_a_run_that_is_stopped_after_its_search_still_tells_the_agent(project, monkeypatch):
    fail_at(monkeypatch, 2, KeyboardInterrupt())
    with pytest.raises(KeyboardInterrupt):
        project.run("Fix", agent(HELD, answering('{"action": "escalate", "reason": "Nobody calls it."}')))
    result = project.resume()
    assert (*outcome(result), len(events(project, result, Findings))) == (*WAITS, 1)
    assert "api-removed" in prompt(project, result, 2)
    assert project.inbox()[0].as_json()["agent_says"] == "Nobody calls it."


def test_revise_gets_a_revision_past_the_limit_and_then_a_new_decision(project, monkeypatch):
    first = project.run("Fix", agent(HELD, KEEP, f"grep -q customers && {RESTORE_REFUND}"), max_revisions=1)
    second = decided(project, first, "revise", "Think again.")
    assert (*outcome(second), second.details["revisions"]) == (*WAITS, 2)
    assert second.details["decision"] != first.details["decision"]

    fail_at(monkeypatch, 3, Abstention("quota", "The quota is spent."))
    halted = decided(project, second, "revise", "Our customers call it.")
    assert (*outcome(halted), held(halted)) == ("abstained", "quota", [])
    with pytest.raises(Halt, match="nothing was applied"):
        project.apply(partial=True)
    assert outcome(project.resume()) == ("admitted", "done")


@pytest.mark.parametrize(
    ("start", "move", "kind", "mend"),
    [
        (quick.RED, f"{FIX}; {EDIT_TEST}", "suite-change", f"echo right > tests/b; {FIX}"),
        (quick.GREEN, "echo new > src/c", "unproven", "echo new > tests/c"),
    ],
)
def test_the_other_decisions_can_be_sent_back_too(project, repo, start, move, kind, mend):
    repo.commit({"src/a": start["src/a"]})
    result = project.run("Fix", agent(move, f"grep -q otherwise && {{ {mend}; }}"), max_revisions=1)
    assert outcome(result) == ("escalated", kind)
    assert outcome(decided(project, result, "revise", "Do it otherwise.")) == ("admitted", "done")


@pytest.mark.parametrize("strict", [False, True])
def test_approving_a_suite_change_does_not_approve_a_finding(project, strict):
    moves = [f"{HELD}; {EDIT_TEST}"] if strict else [f"{HELD}; {EDIT_TEST}", KEEP, BREAK]
    asked = project.run("Fix", agent(*moves), strict=strict, max_revisions=len(moves))
    assert (*outcome(asked), events(project, asked, Findings)) == ("escalated", "suite-change", [])
    result = decided(project, asked, "approve")
    assert (*outcome(result), result.tree, result.details["revisions"]) == (*WAITS, asked.tree, len(moves))
    result = decided(project, result, "reject")
    assert (*outcome(result), held(result)) == ("rejected", "refused", [])
    assert verify_receipt(result.receipt).predicate["findings"][0]["code"] == "api-removed"


def test_verify_shows_findings_and_holds_them_only_when_told_to(project, repo):
    settings = 'hold = ["default"]\nsame_behaviour = true\n'
    repo.commit({"src/a": "right\n", "jumar.toml": repo.read("jumar.toml") + settings})
    repo.write(WITHOUT_REFUND)
    shown = project.verify()
    assert (*outcome(shown), held(shown)) == ("admitted", "green", [("api-removed", False)])
    result = project.verify(hold=["api-removed"])
    with pytest.raises(UsageError, match="has no agent to revise"):
        project.decide(result.details["decision"], "revise", text="Again")
    project.decide(result.details["decision"], "approve")
    assert outcome(project.verify(same_behaviour=True)) == ("admitted", "approved")
    repo.write({"notes": "Another tree.\n"})
    assert outcome(project.verify(same_behaviour=True)) == WAITS


def test_an_approval_does_not_cover_other_findings_in_the_same_tree(project, repo):
    repo.commit({"src/a": "right\n"})
    repo.write(WITHOUT_REFUND)
    result = project.verify(hold=["default"])
    project.decide(result.details["decision"], "approve")

    def search_finding(message):
        finding = Finding(code=Code.API_REMOVED, path="price.py", line=1, message=message, holds=True)
        with mock.patch.object(search, "KINDS", [search.Kind(Code.API_REMOVED, "", lambda case: [finding])]):
            return project.verify(hold=["default"])

    first, second = search_finding("One is gone."), search_finding("Another is gone.")
    assert outcome(first) == outcome(second) == WAITS
    assert [decision.id for decision in project.inbox()] == [second.details["decision"]]


def test_no_time_for_findings_is_said_only_where_one_could_have_held(project, repo):
    result = project.run("Fix", agent(HELD), findings_seconds=0)
    assert (*outcome(result), held(result)) == ("admitted", "done", [])
    assert "No finding was looked for" in result.details["not_checked"][0]
    project.apply()
    assert project.verify(findings_seconds=0).details["not_checked"] == []


def test_verify_takes_no_leave_to_run_unconfined_from_an_uncommitted_file(project, repo):
    repo.commit({"jumar.toml": None})
    repo.write({"jumar.toml": f"{quick.CONFIG}[run]\nunconfined_findings = true\n"})
    assert project.find_run(project.verify().run).started.plan["run"]["unconfined_findings"] is False


@pytest.mark.parametrize(
    ("flags", "holding"),
    [
        ({}, ""),
        ({"hold": ["default"]}, "grave"),
        ({"hold": ["weak-test, regression"]}, "weak"),
        ({"hold": ["default", "weak-test"]}, "grave weak"),
        ({"same_behaviour": True}, "grave difference"),
        ({"same_behaviour": True, "hold": ["weak-test"]}, "weak difference"),
        ({"same_behaviour": True, "hold": ["none"]}, ""),
    ],
)
def test_what_holds_in_verify(flags, holding):
    plan = RepairPlan(goal="", checkout=".", start="", checks=[], run=verify_settings(RunSettings(), **flags))
    kinds = {"grave": Code.API_REMOVED, "weak": Code.WEAK_TEST, "difference": Code.BEHAVIOUR_CHANGED}
    assert [
        name for name, code in kinds.items() if plan.policy.holds(code, grave=name == "grave")
    ] == holding.split()


@pytest.mark.parametrize(
    ("flags", "variable", "problem"),
    [
        ({"hold": ["api-gone"]}, "", f"'api-gone' is not a finding's code. The codes are {', '.join(Code)}"),
        ({"hold": ["none,weak-test"]}, "", "give no other code with it"),
        ({"look_for": ["default"]}, "", "'default' is not a finding's code"),
        ({}, "nan", "JUMAR_FINDINGS_SECONDS should be a number of seconds"),
    ],
)
def test_a_bad_setting_names_its_cause(monkeypatch, flags, variable, problem):
    monkeypatch.setenv("JUMAR_FINDINGS_SECONDS", variable)
    with pytest.raises(UsageError, match=problem):
        verify_settings(RunSettings(), **flags)


def test_every_kind_can_be_named_and_has_advice_for_the_agent():
    assert set(Code) <= set(FINDING_CODES)
    assert set(Code) == ADVICE.keys()
