import pytest

from jumar import AgentSettings, Project, UsageError, Verdict, verify_receipt
from jumar.repair.events import Refuted, Step
from support import quick
from support.quick import BREAK, FIX, KEEP, agent, answering, outcome

ADD_FEATURE = "echo new > tests/c; echo new > src/c"


@pytest.fixture
def project(repo):
    repo.commit(quick.RED)
    with Project.open(repo.root) as project:
        yield project


def journal(project, result):
    return project.store.runs.journal(result.run)


def prompt(project, result, revision):
    return (journal(project, result).folder / "calls" / str(revision) / "prompt.md").read_text()


def test_the_agent_goes_on_from_a_worse_attempt_until_done(project):
    result = project.run("Fix", agent(BREAK, f"grep -q broken-1 src/b && {{ {FIX}; }}"))
    assert outcome(result) == ("admitted", "done")
    assert "src/b is broken-1" in prompt(project, result, 2)


def test_strict_takes_back_a_worse_attempt_and_shows_none_of_its_evidence(project):
    result = project.run("Fix", agent(BREAK, "echo right > src/a"), strict=True)
    assert outcome(result) == ("admitted", "done")
    assert "broken-1" not in prompt(project, result, 2)
    assert "src/a is wrong" in prompt(project, result, 2)


def test_a_run_that_ends_short_offers_its_checkpoint_as_partial(project, repo):
    repo.write({"src/b": "wrong\n"})
    result = project.run("Fix", agent("echo right > src/a", "echo lost > src/a"), max_revisions=2)
    assert outcome(result) == ("rejected", "budget-spent")
    assert result.details["partial"]
    project.apply(partial=True)
    assert repo.read("src/a") == "right\n"


def test_an_answer_of_keep_drops_the_workspace(project):
    result = project.run("Fix", agent(FIX + "; " + answering('{"action": "keep"}')), max_revisions=1)
    assert (result.verdict, result.details["changed"]) == (Verdict.REJECTED, [])


def test_a_question_waits_for_its_answer_even_on_the_last_revision(project):
    asks = answering('{"action": "escalate", "reason": "Which way?"}')
    result = project.run("Fix", agent(asks, f"grep -q leftwards && {{ {FIX}; }}"), max_revisions=1)
    assert outcome(result) == outcome(project.resume()) == ("escalated", "agent-escalated")
    [decision] = project.inbox()
    project.decide(decision.id, "answer", text="leftwards")
    assert outcome(project.resume()) == ("admitted", "done")


def test_two_rejected_trees_that_alternate_go_to_a_person(project):
    one, two = "echo one > src/a", "echo two > src/a"
    result = project.run("Fix", agent(one, two, one, FIX))
    assert (*outcome(result), result.details["revisions"]) == ("escalated", "going-in-circles", 3)
    project.decide(result.details["decision"], "answer", text="Try again")
    assert project.resume().verdict is Verdict.ADMITTED


def test_a_feature_on_a_green_start_needs_a_test_that_fails_without_it(project, repo):
    repo.commit(quick.GREEN)
    result = project.run("Add c", agent("echo new > src/c", "echo new > tests/c"))
    assert (*outcome(result), result.details["revisions"]) == ("admitted", "done", 2)
    assert "add a test that fails without it" in prompt(project, result, 2)
    assert result.details["suite_changes"]["additions"]


def test_tests_may_come_first(project, repo):
    repo.commit(quick.GREEN)
    assert outcome(project.run("Add c", agent("echo new > tests/c", "echo new > src/c"))) == (
        "admitted",
        "done",
    )


@pytest.mark.parametrize(
    ("choice", "ends"), [("approve", ("admitted", "approved")), ("reject", ("rejected", "refused"))]
)
def test_a_person_decides_an_unproven_goal(project, repo, choice, ends):
    repo.commit(quick.GREEN | {"src/c": "new\n"})
    result = project.run("Add c", agent("echo new > tests/c; echo more > notes"))
    assert outcome(result) == ("escalated", "unproven")
    project.decide(result.details["decision"], choice, by="Reviewer")
    result = project.resume()
    assert outcome(result) == ends
    assert verify_receipt(result.receipt).predicate["decisions"][0]["by"] == "Reviewer"
    assert project.resume() == result


def test_a_refactor_that_only_breaks_things_is_not_admitted_as_the_start(project, repo):
    repo.commit(quick.GREEN)
    assert project.run("Tidy", agent(BREAK), refactor=True, max_revisions=1).verdict is Verdict.REJECTED
    assert outcome(project.run("Tidy", agent("echo tidy > notes"), refactor=True)) == ("admitted", "green")


def test_the_agent_is_told_of_a_dropped_test_and_may_put_it_back(project):
    result = project.run("Fix", agent("rm tests/a", f"echo right > tests/a; {FIX}"))
    assert outcome(result) == ("admitted", "done")
    assert "Put the existing tests back" in prompt(project, result, 2)


def test_a_run_that_ends_on_a_dropped_test_goes_to_a_person_with_the_diff(project):
    assert outcome(project.run("Fix", agent("rm tests/a", KEEP))) == ("escalated", "suite-change")
    assert "--- a/tests/a" in project.inbox()[0].as_json()["diff"]


def test_an_earlier_checkpoint_is_delivered_when_the_newest_fails_certification(project, repo):
    slow = "sh check.sh && ! test -e src/extra"
    repo.commit({"jumar.toml": f'[[check]]\nname = "tests"\nrun = "{slow}"\nquick = "sh check.sh"\n'})
    result = project.run("Fix", agent(FIX, "touch src/extra"), min_revisions=2)
    assert (*outcome(result), result.details["changed"]) == ("admitted", "done", ["src/a"])


def test_a_checkpoint_that_stops_passing_is_refuted(project, repo, tmp_path):
    switch = tmp_path / "switch"
    repo.write({"check.sh": f"test -e {switch} && test -e src/extra && exit 1\n{quick.CHECK}"})

    def watch(news):
        if isinstance(news, Step) and news.revision == 2:
            switch.touch()

    result = project.run("Fix", agent(FIX, "touch src/extra"), min_revisions=2, watch=watch)
    assert (*outcome(result), result.details["changed"]) == ("admitted", "done", ["src/a"])
    assert len(journal(project, result).read(Refuted)) == 1


def test_done_work_is_delivered_when_the_agent_then_cannot_run(project):
    result = project.run("Fix", agent(FIX, "no-such-program"), min_revisions=2)
    assert result.verdict is Verdict.ADMITTED
    assert verify_receipt(result.receipt).predicate["abstentions"][0]["code"] == "missing-program"


def test_an_agent_that_only_crashes_is_no_verdict_and_another_can_take_over(project):
    result = project.run("Fix", AgentSettings(command="echo no login >&2; exit 1"), max_revisions=2)
    assert outcome(result) == ("abstained", "agent-failed")
    assert "no login" in result.reason.message
    assert project.resume(agent=AgentSettings(command=FIX)).verdict is Verdict.ADMITTED


def test_named_tests_may_leave_the_others_red_but_not_worse(project, repo):
    repo.write({"tests/c": "never\n", "src/c": "yet\n"})
    assert project.run("Fix", agent("echo right > src/a"), must_pass=["a"]).verdict is Verdict.ADMITTED
    worse = agent(f"echo right > src/a; {BREAK}")
    assert project.run("Fix", worse, must_pass=["a"], max_revisions=1).verdict is Verdict.REJECTED
    assert project.run("Fix", agent(FIX), must_pass=["typo"], max_revisions=1).verdict is Verdict.REJECTED


def test_the_time_budget_stops_a_run(project):
    result = project.run("Fix", agent(BREAK, BREAK, FIX), max_seconds=0.000001)
    assert outcome(result) == ("rejected", "budget-spent")
    assert result.details["revisions"] <= 1


def test_a_key_in_the_agent_command_stays_out_of_the_store_and_still_resumes(project, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "sk-dummy-0123456789")
    asks = answering('{"action": "escalate", "reason": "?"}')
    result = project.run(
        "Fix", agent(asks, f"k=sk-dummy-0123456789; echo $k; test ${{#k}} = 19 && {{ {FIX}; }}")
    )
    project.decide(result.details["decision"], "answer", text="Go on")
    assert project.resume().verdict is Verdict.ADMITTED
    stored = [path.read_bytes() for path in project.store.folder.rglob("*") if path.is_file()]
    assert not any(b"sk-dummy" in content for content in stored)


def test_gc_keeps_an_unapplied_change_and_lets_an_applied_one_go(project, repo):
    project.run("Fix", agent(f"{FIX}; echo unique > notes"))
    assert project.gc(keep_days=0) > 0
    project.apply()
    repo.write({"notes": "edited\n"})
    project.verify()
    project.gc(keep_days=0)
    with pytest.raises(UsageError, match="gc"):
        project.diff()
    assert project.verify().verdict is Verdict.ADMITTED


def test_a_checkpoint_survives_a_rewritten_history_and_git_gc(project, repo):
    result = project.run("Fix", agent(FIX))
    repo.write({"src/b": "rewritten\n", "tests/a": "x\n", "tests/b": "y\n"})
    repo.git("commit", "-qa", "--amend", "-m", "Rewritten")
    repo.git("reflog", "expire", "--expire=now", "--all")
    repo.git("gc", "-q", "--prune=now")
    assert project.trees.read(result.tree, "tests/b") == b"right\n"
    assert project.apply().paths == ["src/a"]


def test_a_fix_counts_although_the_agents_last_step_misses_a_program(project):
    assert outcome(project.run("Fix", agent(f"{FIX}; no-such-formatter"))) == ("admitted", "done")


def test_removing_the_folder_of_a_check_is_the_candidates_fault(project, repo):
    repo.commit({"jumar.toml": '[[check]]\nname = "a"\nrun = "grep right a"\ndirectory = "src"\n'})
    assert outcome(project.run("Fix", agent("rm -r src", f"mkdir src; {FIX}"))) == ("admitted", "done")
    repo.git("rm", "-r", "src")
    assert outcome(project.verify()) == ("rejected", "check-failing")


@pytest.mark.parametrize("loosening", ["[suite]\nallow = ['tests/']", "[run]\nmust_pass = ['b']"])
def test_an_uncommitted_config_cannot_loosen_the_checks_that_verify_is_given(project, repo, loosening):
    repo.commit({"jumar.toml": None})
    repo.write({"jumar.toml": loosening} | ({"tests/a": "wrong\n"} if "allow" in loosening else {}))
    assert project.verify(checks=["sh check.sh"]).verdict in (Verdict.REJECTED, Verdict.ESCALATED)


def test_a_start_that_was_only_slow_at_first_proves_nothing(project, repo, tmp_path):
    (cache := tmp_path / "cache").mkdir()
    check = f"test -e {cache}/warm || {{ touch {cache}/warm; sleep 60; }}"
    config = f"[[check]]\nname = 'a'\nrun = '{check}'\ntimeout = 2\n[environment]\nwritable = ['{cache}']"
    repo.commit({"jumar.toml": config})
    assert outcome(project.run("Add a feature", agent("touch idle"))) == ("escalated", "unproven")


def test_verify_says_that_it_ignored_a_changed_config(project, repo):
    assert not any("jumar.toml" in risk for risk in project.verify().details["risks"])
    repo.write({"jumar.toml": quick.CONFIG.replace("sh check.sh", "true")})
    result = project.verify()
    assert (result.verdict, "jumar.toml in HEAD" in result.details["risks"][-1]) == (Verdict.REJECTED, True)
