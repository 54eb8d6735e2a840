"""A challenger holds a change only with a steadily failing test, which goes with the mended change."""

import re
import shlex
from pathlib import Path

import pytest

from jumar import Project, UsageError
from jumar.agents.calls import AgentCalled
from jumar.cli.action import _findings_flags
from jumar.config import AgentSettings
from jumar.errors import Halt
from jumar.repair.challenge.events import Challenged
from jumar.repair.challenge.files import source_of
from support import quick
from support.quick import FIX, agent, answering, outcome

# The change is meant to mend `a` and `d`, and to leave `c` alone. No test reads those two.
START = quick.FAST | {"src/c": "right\n", "src/d": "wrong\n"}
FAULTY = f"{FIX}; echo broken > src/c"
MEND = "echo right > src/c; echo right > src/d"
TEST_C, TEST_D = "echo right > tests/c", "echo right > tests/d"
HELD = ("escalated", "finding")


@pytest.fixture
def project(repo):
    repo.commit(START)
    with Project.open(repo.root) as project:
        yield project


def codes(result):
    return [(each["code"], each["holds"]) for each in result.details["findings"]]


def files(project, result):
    return set(project.trees.files(result.tree)) - set(START)


def prompt(project, result, call):
    return (project.store.runs.journal(result.run).folder / f"calls/{call}/prompt.md").read_text()


def writing(files):
    return "; ".join(f"printf %s {shlex.quote(text)} >> {path}" for path, text in files.items())


def test_exposing_tests_go_to_the_agent_and_are_delivered_with_the_mended_change(project):
    other_edits = "echo x > src/b; echo x > tests/b; echo x > notes.txt"
    challenger = agent(f"{TEST_C}; {TEST_D}; {other_edits}")
    mends = f"test -f tests/c && test -f tests/d && {{ {MEND}; rm tests/c; echo > tests/d; }}"
    result = project.run("Mend a and d", agent(FAULTY, mends), challenger=challenger)

    assert (*outcome(result), codes(result), result.details["revisions"]) == ("admitted", "done", [], 2)
    assert files(project, result) == {"tests/c", "tests/d"}
    assert {project.trees.read(result.tree, path) for path in ("tests/b", "tests/d", "src/b")} == {b"right\n"}
    assert re.findall(r"## (\w+), at", prompt(project, result, 2)) == ["regression", "incomplete"]
    brief = prompt(project, result, "challenger-1")
    assert all(text in brief for text in ("Mend a and d", "+broken", "sh check.sh"))
    shown = result.details["challenger"]
    assert (shown["rounds"], shown["exposing"], shown["usage"]["calls"], result.usage.calls) == (2, 2, 2, 4)


def test_a_disputed_test_goes_to_a_person_and_a_resume_calls_nobody_again(project):
    disputes = answering('{"action": "keep", "reason": "The goal asks for it."}')
    both = f"if [ $JUMAR_ROLE = challenger ]; then {TEST_C}; else {quick.script(FAULTY, disputes)}; fi"
    result = project.run("Change c", AgentSettings(command=both), challenge=True)
    assert (*outcome(result), codes(result)) == (*HELD, [("regression", True)])
    [decision] = project.inbox()
    assert decision.raised.details["agent_says"] == "The goal asks for it."

    project.decide(decision.id, "approve", by="Reviewer")
    result = project.resume()
    assert (*outcome(result), files(project, result), result.usage.calls) == (
        "admitted",
        "approved",
        set(),
        3,
    )


def test_a_removed_test_still_holds_when_the_rounds_are_spent(project):
    mends_one = "echo right > src/d; rm tests/c"
    challenger = agent(f"{TEST_C}; {TEST_D}")
    result = project.run("Mend", agent(FAULTY, mends_one), challenger=challenger, challenge_rounds=1)
    assert (*outcome(result), codes(result), files(project, result)) == (
        *HELD,
        [("regression", True)],
        {"tests/d"},
    )
    assert "it has had its 1 round" in result.details["not_checked"][-1]


def test_the_agent_need_not_pass_a_test_whose_kind_does_not_hold(project):
    agents = agent(FAULTY, "echo right > src/c"), agent(f"{TEST_C}; {TEST_D}")
    result = project.run("Mend", agents[0], challenger=agents[1], hold=["regression"], challenge_rounds=1)
    assert (result.verdict, codes(result)) == ("admitted", [("incomplete", False)])
    assert files(project, result) == {"tests/c"}


def test_a_test_inside_a_source_file_is_kept_as_written_and_without_an_edit_to_the_code(project, repo):
    source = "pub fn f() -> i32 {\n    %d\n}\n\n#[cfg(test)]\nmod tests {\n%s}\n"
    test = "    #[test]\n    fn one() {}\n"
    repo.commit({"lib.rs": source % (1, "")})
    repo.write({"src/a": "right\n"})
    kept = []
    for value in (1, 2):
        challenger = agent(f"rm lib.rs; {writing({'lib.rs': source % (value, test)})}")
        journal = project.store.runs.journal(project.verify(challenger=challenger).run)
        kept.append(project.trees.read(journal.last(Challenged).with_tests, "lib.rs").decode())
    assert kept[0] == source % (1, test)
    assert kept[1].split() == kept[0].split()


@pytest.mark.parametrize(
    ("move", "note"),
    [
        (answering('{"action": "escalate", "reason": "It is all wrong."}'), "No finding was looked for"),
        ("echo broken > tests/c", "No finding was looked for"),
        ("echo x > tests/b; echo 'exit 1' > check.sh", "edits to check.sh, tests/b were dropped"),
        ("exit 3", "The challenger failed"),
    ],
)
def test_nothing_but_a_failing_new_test_holds(project, move, note):
    result = project.run("Mend", agent(FAULTY), challenger=agent(move))
    assert (*outcome(result), codes(result), files(project, result)) == ("admitted", "done", [], set())
    assert note in result.details["not_checked"][-1]


def test_verify_takes_the_challenger_from_the_base_and_holds_only_when_told(project, repo):
    config = f'{quick.FAST_CONFIG}[challenger]\nname = "own"\n[agents.own]\nrun = "%s"\n'
    repo.commit({"jumar.toml": config % f"{TEST_C}; {TEST_D}"})
    repo.write({"src/a": "right\n", "src/c": "broken\n"})
    assert "challenger" not in project.verify().details
    shown = project.verify(challenge=True)
    assert (*outcome(shown), codes(shown)) == ("admitted", "green", [("regression", False)])

    repo.write({"jumar.toml": config % "true"})
    held = project.verify(challenge=True, goal="Mend a and d", hold=["default"])
    assert codes(held) == [("regression", True), ("incomplete", True)]


def test_a_manual_challenger_can_run_both_versions_and_verify_resumes(project, repo):
    repo.write({"src/a": "right\n", "src/c": "broken\n"})
    flags = ["--challenger", "manual", "--goal", "Mend a", "--hold", "default", "--json"]
    paused = repo.jumar("verify", *flags)
    assert (paused.code, paused.outcome) == (3, ("escalated", "manual-turn"))
    workspace = Path(re.search(r"work in (.*)", paused.json["reason"]["message"])[1])
    (workspace / "tests/c").write_text("right\n")
    on_start = repo.jumar("shell", "--", "sh", "-c", "git apply -R .jumar-change.patch && cat src/c")
    assert on_start.out == "right\n"

    resumed = repo.jumar("resume", "--json")
    assert (resumed.code, resumed.outcome, resumed.json["run"]) == (3, HELD, paused.json["run"])
    assert [each["code"] for each in resumed.json["findings"]] == ["regression"]
    assert [call.role for call in project.store.runs.journal(paused.json["run"]).read(AgentCalled)] == [
        "challenger"
    ]


def test_flaky_and_unloadable_tests_are_no_findings_and_hide_no_other(repo, tmp_path):
    code = "def without_base(path, base):\n    return %s\n"
    repo.commit(
        {
            "jumar.toml": quick.FAST_CONFIG.replace("sh check.sh", "python -m pytest -q"),
            "urls.py": code % "path[len(base):] if path.startswith(base + '/') else path",
            "test_urls.py": "from urls import without_base\ndef test_a(): without_base('/a/b', '/a')\n",
        }
    )
    repo.write({"urls.py": code % "path.removeprefix(base)"})
    real = "def test_prefix():\n    assert without_base('/administrator', '/admin') == '/administrator'\n"
    flaky = f"import os\ndef test_once():\n    seen = os.path.exists({str(tmp_path / 'x')!r})\n"
    flaky += f"    open({str(tmp_path / 'x')!r}, 'w').close()\n    assert seen\n"
    tests = {"test_urls.py": real, "test_flaky.py": flaky, "test_broken.py": "import nowhere\n"}
    with Project.open(repo.root) as project:
        result = project.verify(challenger=agent(writing(tests)), goal="Simplify", hold=["default"])
    [finding] = result.details["findings"]
    assert (finding["code"], finding["path"], finding["line"]) == ("regression", "urls.py", 2)
    assert finding["example"].startswith(real)
    assert "'istrator'" in finding["example"]
    assert all(name in " ".join(result.details["not_checked"]) for name in ("test_broken.py", "test_once"))


@pytest.mark.parametrize(
    ("test", "found"),
    [("grep -q right src/c", ["regression"]), ("grep -q right src/d", ["incomplete"]), ("if then", [])],
)
def test_a_check_that_gives_only_its_exit_code_is_challenged_too(project, repo, test, found):
    repo.commit({"tests/a": None, "tests/b": None, "tests/test_b.sh": "grep -q right src/b\n"})
    repo.write({"src/c": "broken\n"})
    check = "for test in tests/*.sh; do sh $test || exit; done"
    result = project.verify(checks=[check], challenger=agent(writing({"tests/test_c.sh": test})), goal="Mend")
    assert [code for code, _ in codes(result)] == found


def test_every_failing_case_must_pass_though_only_one_is_reported(repo):
    cases = "import pytest, m\n@pytest.mark.parametrize('n', [1, 2, 3])\ndef test_f(n): assert m.f(n)\n"
    repo.commit(
        {
            "jumar.toml": quick.FAST_CONFIG.replace("sh check.sh", "python -B -m pytest -q"),
            "m.py": "def f(n): return n\n",
            "test_m.py": "from m import f\ndef test_0(): assert f(0)\n",
        }
    )
    moves = [f"echo 'def f(n): return n {test}' > m.py; rm -f test_f.py" for test in ("== 0", "!= 2")]
    with Project.open(repo.root) as project:
        challenger = agent(writing({"test_f.py": cases}))
        result = project.run(
            "Mend", agent(*moves), challenger=challenger, challenge_rounds=1, max_revisions=2
        )
    assert (*outcome(result), codes(result)) == (*HELD, [("regression", True)])
    assert "test_f[2]" in result.details["findings"][0]["message"]


def test_a_revision_of_a_rejected_change_must_still_pass_the_test_that_held_it(project):
    once = AgentSettings(command=f"grep -q Again $JUMAR_PROMPT_FILE || {TEST_C}")
    result = project.run("Mend", agent(FAULTY), challenger=once, max_revisions=2)
    project.decide(result.details["decision"], "reject")
    result = project.revise("Again", agent=agent("echo e | tee src/e > tests/e", MEND))
    assert (*outcome(result), files(project, result)) == ("admitted", "done", {"src/e", "tests/c", "tests/e"})


@pytest.mark.parametrize(("path", "found"), [("test_m.py", [("regression", True)]), ("test_new.py", [])])
def test_a_check_that_names_its_file_runs_only_the_tests_added_there(repo, path, found):
    repo.commit(
        {
            "jumar.toml": quick.FAST_CONFIG.replace("sh check.sh", "python -B -m pytest -q test_m.py"),
            "m.py": "def f(n): return n\n",
            "test_m.py": "from m import f\ndef test_0(): assert f(0)\n",
        }
    )
    challenger = agent(writing({path: "def test_1():\n    from m import f\n    assert f(1)\n"}))
    with Project.open(repo.root) as project:
        faulty = agent("echo 'def f(n): return n == 0' > m.py")
        result = project.run("Mend", faulty, challenger=challenger, max_revisions=1)
        assert "a file that they do run" in prompt(project, result, "challenger-1")
    assert codes(result) == found
    assert any("No check runs" in note for note in result.details["not_checked"]) == (not found)


def test_an_attempt_that_shares_a_fault_found_in_another_is_not_chosen(repo):
    role = f"case $JUMAR_ROLE$JUMAR_ATTEMPT in challenger1) {TEST_C} ;; repair*) {FAULTY} ;; esac"
    repo.commit(START | {"jumar.toml": f"{quick.FAST_CONFIG}[agents.own]\nrun = '{role}'\n"})
    ran = repo.jumar("run", "Mend", "--agents", "own,own", "--challenge", "--max-revisions", 1, "--json")
    assert ran.outcome == HELD
    assert "Attempt 2 is not chosen, as it also fails" in ran.json["reason"]["message"]
    assert [(each["findings"], each["reason"]["code"]) for each in ran.json["attempts"]] == [
        (1, "finding")
    ] * 2
    with Project.open(repo.root) as project:
        for attempt in (None, 2):
            with pytest.raises(Halt, match="`jumar accept"):
                project.apply(attempt=attempt)
        assert [each["chosen"] for each in project.accept().result.details["attempts"]] == [True, False]


@pytest.mark.parametrize(("move", "added"), [("", "tests/e"), ("rm tests/c;", "tests/c")])
def test_an_answer_to_a_disagreement_keeps_the_challenge_and_its_test(project, move, added):
    differ = "echo $JUMAR_ATTEMPT | tee src/e > src/f"
    first = quick.script(f"{FAULTY}; {differ}", MEND, f"{move} echo 1 > tests/e")
    both = f"if [ $JUMAR_ATTEMPT = 1 ]; then {first}; else {FIX}; {differ}; echo 2 > tests/f; fi"
    project.run("Mend", AgentSettings(command=both), attempts=2, challenger=agent(TEST_C))
    result = project.accept(attempt=1).result
    assert {added, "tests/c"} <= files(project, result)
    assert result.details["challenger"]["exposing"] == 1


def test_an_unknown_challenger_is_refused_before_the_agent_is_paid(project):
    with pytest.raises(UsageError, match="nobody"):
        project.run("Mend", agent(FIX), challenger=AgentSettings(name="nobody"))
    assert project.store.runs.newest(1) == []


def test_the_action_passes_the_challenger_on():
    inputs = {"ACTION_CHALLENGE": "true", "ACTION_CHALLENGER_COMMAND": "sh review.sh"}
    assert _findings_flags(inputs) == ["--challenger-command=sh review.sh", "--challenge"]


@pytest.mark.parametrize(
    ("test", "block"),
    [
        ("example.com/m::TestB", "func TestB(t *testing.T) {\n\tt.Fail()\n}"),
        ("a.test.js::group > keeps b", "it('keeps b', () => {\n  fail();\n});"),
    ],
)
def test_an_example_is_the_test_that_failed(test, block):
    assert source_of(test, f"import a\n\n{block}\n\nfunc TestC() {{}}\n") == block
