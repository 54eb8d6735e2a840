"""Several attempts run side by side, are compared by running them, and a person settles what differs."""

import sys

import pytest

from jumar import Project, UsageError, verify_receipt
from jumar.admission.evidence import Evidence
from jumar.config import AgentSettings, Caps
from jumar.errors import Halt
from jumar.repair.attempts.figures import by_agent
from jumar.repair.attempts.plan import agents_for
from support import quick
from support.quick import BREAK, DROP_REFUND, FIX, KEEP, outcome, script

CRASH = "exit 7"
OTHER_FIX = f"{FIX}; echo other > notes"
# A test that only this attempt's code passes. Its name is the same in each, and its expectation is not.
OWN_TEST = f"{FIX}; echo $JUMAR_ATTEMPT > src/c; echo $JUMAR_ATTEMPT > tests/c"


def attempts(*moves):
    """One shell line for each attempt."""
    cases = " ".join(f"{number}) {move} ;;" for number, move in enumerate(moves, 1))
    return {"agent": AgentSettings(command=f"case $JUMAR_ATTEMPT in {cases} esac"), "attempts": len(moves)}


def standing(result):
    return [(each["attempt"], each["verdict"], each["chosen"]) for each in result.details["attempts"]]


def answers(decision):
    differences = decision.as_json()["differences"]
    return {each["call"]: [answer["answer"] for answer in each["answers"]] for each in differences}


@pytest.fixture
def project(repo):
    repo.commit(quick.FAST | quick.LIBRARY)
    with Project.open(repo.root) as project:
        yield project


def test_attempts_run_at_once_in_their_own_slots_from_one_measured_start(project, repo, tmp_path):
    (met := tmp_path / "met").mkdir()
    meet = f"pwd > {met}/$JUMAR_ATTEMPT; until [ $(ls {met} | wc -l) = 3 ]; do sleep 0.02; done"
    given = attempts(f"{meet}; {CRASH}", f"{meet}; {FIX}", f"{meet}; {OTHER_FIX}")
    given["agent"] = given["agent"].model_copy(update={"timeout": 60})
    result = project.run("Fix a", max_revisions=1, **given)

    assert outcome(result) == ("admitted", "done")
    assert standing(result) == [(1, "abstained", False), (2, "admitted", True), (3, "admitted", False)]
    assert len({file.read_text() for file in met.iterdir()}) == 3
    measured = [each.event.tree for each in project.store.ledger.entries(Evidence)]
    assert measured.count(result.details["start"]) == 1
    assert (result.usage.calls, project.inbox(), len(project.runs())) == (3, [], 1)
    assert verify_receipt(result.receipt).tree == result.tree
    (figures,) = by_agent(project.store.runs)
    assert [figures[name] for name in ("attempts", "finished", "chosen", "calls")] == [3, 2, 1, 3]

    assert ["notes" in project.diff(attempt=number) for number in (None, 2, 3)] == [False, False, True]
    project.apply(attempt=3)
    assert repo.read("notes") == "other\n"
    project.apply()
    assert repo.git("status", "--short") == "M src/a"
    with pytest.raises(Halt, match="abstained"):
        project.apply(attempt=1)
    with pytest.raises(UsageError, match="no attempt 4"):
        project.diff(attempt=4)

    revised = project.revise("Add c", agent=quick.agent("echo c > src/c; echo c > tests/c"))
    assert (outcome(revised), revised.details["changed"]) == (
        ("admitted", "done"),
        ["src/a", "src/c", "tests/c"],
    )


def test_checks_that_share_a_service_take_turns(repo, tmp_path):
    alone = f"mkdir {tmp_path}/busy || touch {tmp_path}/clash; sleep 0.1; rmdir {tmp_path}/busy; sh check.sh"
    repo.commit(
        quick.FAST | {"jumar.toml": quick.FAST_CONFIG.replace("sh check.sh", f'{alone}"\nlock = "db')}
    )
    with Project.open(repo.root) as project:
        assert outcome(project.run("Fix a", **attempts(FIX, FIX))) == ("admitted", "done")
    assert not (tmp_path / "clash").exists()


def test_a_resume_pays_only_for_the_attempt_that_could_not_go_on(project):
    result = project.run("Fix a", max_revisions=1, **attempts(BREAK, CRASH))
    assert standing(result) == [(1, "rejected", False), (2, "abstained", False)]
    assert outcome(result) == ("abstained", "agent-failed")

    result = project.resume(agent=AgentSettings(command=FIX))
    assert (standing(result), result.usage.calls) == ([(1, "rejected", False), (2, "admitted", True)], 3)


def test_the_attempts_have_one_budget(project):
    asks = quick.answering('{"action": "escalate", "reason": "Which?"}')
    result = project.run("Fix a", max_revisions=9, **attempts(script(asks, *[BREAK] * 8), script(asks)))
    project.decide(result.details["decision"], "answer", text="This")
    assert project.resume(caps=Caps(calls=4)).usage.calls == 4


def test_findings_choose_before_order_and_a_held_attempt_can_still_be_accepted(project, repo):
    held = attempts(f"{FIX}; {DROP_REFUND}", FIX)
    result = project.run("Fix a", findings_seconds=30, look_for=["api-removed"], **held)
    assert (standing(result), project.inbox()) == ([(1, "escalated", False), (2, "admitted", True)], [])

    assert project.accept(attempt=1).applied.paths == ["price.py", "src/a"]


def test_a_shown_finding_loses_to_none(project):
    given = attempts(f"{FIX}; {DROP_REFUND}", FIX)
    result = project.run("Fix a", findings_seconds=30, look_for=["api-removed"], hold=["none"], **given)
    assert standing(result) == [(1, "admitted", False), (2, "admitted", True)]


def test_where_all_wait_to_accept_approves_the_first(project, repo):
    edit = f"{FIX}; echo new$JUMAR_ATTEMPT | tee tests/b > src/b"
    assert outcome(project.run("Fix a", **attempts(edit, edit))) == ("escalated", "suite-change")
    repo.commit({"later": "x\n"})

    assert standing(project.accept(commit=True).result) == [(1, "admitted", True), (2, "escalated", False)]
    assert (repo.git("show", "HEAD:tests/b"), project.inbox()) == ("new1", [])


@pytest.mark.parametrize("revised", [False, True])
def test_a_persons_answer_to_one_attempt_is_not_overtaken_by_another(project, revised):
    edits = script(*(f"{FIX}; echo {text} | tee tests/b > src/b" for text in ("new", "newer")))
    project.run("Fix a", max_revisions=1, **attempts(script(CRASH, FIX), edits))
    if revised:
        assert outcome(project.revise("Make it newer")) == ("escalated", "suite-change")
    result = project.accept().result
    assert standing(result) == [(1, "abstained", False), (2, "admitted", True)]


def test_an_attempts_test_that_another_fails_is_a_disagreement(project, repo):
    result = project.run("Fix a", **attempts(OWN_TEST, OWN_TEST))
    (decision,) = project.inbox()
    assert (outcome(result), decision.choices) == (("escalated", "disagreement"), ("1", "2", "revise"))
    found = [[a["answer"] for a in each["answers"]] for each in decision.as_json()["differences"]]
    assert found == [["passes", "fails"], ["fails", "passes"]]
    assert project.accept().applied is None
    with pytest.raises(Halt, match="--attempt N"):
        project.apply()
    with pytest.raises(UsageError, match="--text"):
        project.decide(decision.id, "revise")

    accepted = project.accept(attempt=2, by="Ada")
    assert standing(accepted.result) == [(1, "admitted", False), (2, "admitted", True)]
    assert "Ada chose attempt 2, but no test could be added" in accepted.result.reason.message
    assert (repo.read("src/c"), project.inbox()) == ("2\n", [])


def test_a_follow_up_that_changes_the_code_is_not_delivered(project):
    meddles = script(OWN_TEST, "echo d > tests/d; echo d > src/d")
    result = project.run("Fix a", **attempts(meddles, OWN_TEST))
    project.decide(result.details["decision"], "1")
    assert project.apply().paths == ["src/a", "src/c", "tests/c"]
    assert "changed more than tests, in src/d" in project.resume().reason.message


def test_added_tests_that_every_attempt_passes_are_not_called_the_answer(project):
    common = "echo same > src/d; " + FIX
    first = script(f"{common}; echo 1 > src/c", "echo same > tests/d")
    project.run("Fix a", **attempts(first, f"{common}; {OWN_TEST}"))
    assert "may not state that answer" in project.accept(attempt=1).result.reason.message


def test_revise_gives_the_persons_words_to_the_preferred_attempt(project):
    obeys = script(OWN_TEST, "grep -q 'It is 3' $JUMAR_PROMPT_FILE && echo 3 | tee tests/d > src/d")
    project.run("Fix a", **attempts(obeys, OWN_TEST))
    result = project.revise("It is 3")
    assert (standing(result)[0], result.details["changed"][-1]) == ((1, "admitted", True), "tests/d")


TESTS = """\
import unittest
from fees import fee
class Fees(unittest.TestCase):
    def test_fee(self):
        self.assertEqual(fee(40), {"fee": 4})
"""
FEES = {
    "jumar.toml": f'[[check]]\nname = "tests"\nrun = "{sys.executable} -m unittest"\n'
    "[run]\nreruns = 0\nunconfined_findings = true\n",
    ".gitignore": "__pycache__\n",
    "fees.py": "def fee(amount):\n    return {'fee': 0}\n",
    "test_fees.py": TESTS,
    "sketches/fees/SKETCH.md": "- The fee is a tenth.\n",
    "sketches/fees/sketch.toml": 'projection = ["fees.py"]\nentry = "fees:fee"\n',
}


def writing(expression, more=""):
    return f"printf \"def fee(amount):\\n    return {{'fee': {expression}}}\\n{more}\" > fees.py"


def adding_test(name, imported, assertion):
    lines = f"import unittest, fees\\nclass T(unittest.TestCase):\\n    def test(self): {assertion}\\n"
    return f'printf "{imported}{lines}" > test_{name}.py'


def test_different_values_go_to_a_person_whose_answer_becomes_a_test_and_a_case(repo):
    repo.commit(FEES)
    stated = adding_test("answer", "", "assert fees.fee(-1) == {'fee': 0}")
    outvoted = script(writing("max(amount, 0) // 10"), f"grep -q 'fee(-1)' $JUMAR_PROMPT_FILE && {stated}")
    agent = attempts(writing("amount // 10"), writing("amount // 5 // 2"), outvoted)["agent"].command
    ran = repo.jumar("run", "Fix the fee", "--attempts", 3, "--agent-command", agent)
    assert ran.code == 3, ran.err
    assert "attempt 3" in ran.err
    assert "Where the attempts disagree" in ran.out

    with Project.open(repo.root) as project:
        (decision,) = project.inbox()
        assert answers(decision) == {"fee(-1)": ['{"fee": -1}', '{"fee": -1}', '{"fee": 0}']}
        project.decide(decision.id, "3")
        result = project.resume()
        assert standing(result) == [(1, "admitted", False), (2, "admitted", False), (3, "admitted", True)]
        assert "the agent added that answer as a test" in result.reason.message
        assert (result.details["changed"], result.usage.calls) == (["fees.py", "test_answer.py"], 4)
        assert [each["choice"] for each in verify_receipt(result.receipt).predicate["decisions"]] == ["3"]
        (case,) = [each.as_json()["case"] for each in project.inbox()]
        assert (case["input"], case["expected"]) == ({"amount": -1}, {"fee": 0})


def test_a_crash_of_the_preferred_attempt_on_an_ordinary_input_is_a_disagreement(repo):
    repo.commit(FEES)
    given = attempts(writing("amount // 10 * ([1] * 99)[abs(amount)]"), writing("amount // 10"))
    with Project.open(repo.root) as project:
        project.run("Fix the fee", **given)
        (decision,) = project.inbox()
        assert answers(decision) == {"fee(99)": ["raises IndexError", '{"fee": 9}']}


def test_tests_of_an_attempts_own_helper_say_nothing_about_the_others(repo):
    repo.commit(FEES)
    first = writing("tenth(amount)", "def tenth(n): return n // 10\\n")
    second = writing("_part(amount, 10)", "def _part(n, k): return n // k\\n")
    given = attempts(
        f"{first}; {adding_test('one', '', 'assert fees.tenth(20) == 2')}",
        f"{second}; {adding_test('two', 'from fees import _part; ', 'assert _part(4, 2) == 2')}",
    )
    with Project.open(repo.root) as project:
        result = project.run("Fix the fee", **given)
    assert standing(result) == [(1, "admitted", True), (2, "admitted", False)]
    assert sum("need a name that it lacks" in each for each in result.details["not_checked"]) == 2


def test_one_attempt_is_stored_as_any_run_is(project):
    result = project.run("Fix a", **attempts(FIX))
    stored = project.find_run()
    assert (standing(result), stored.started.method) == ([(1, "admitted", True)], "run")
    assert "attempts" not in stored.result.details
    assert project.diff(attempt=1) == project.diff()


def test_each_named_agent_makes_an_attempt(repo):
    definitions = f'[agents.idle]\nrun = "{KEEP}"\n[agents.able]\nrun = "{FIX}"\n'
    repo.commit(quick.FAST | {"jumar.toml": quick.FAST_CONFIG + definitions})
    result = repo.jumar("run", "Fix a", "--agents", "idle,able", "--max-revisions", 1, "--json").json
    assert [(each["agent"], each["chosen"]) for each in result["attempts"]] == [
        ("idle", False),
        ("able", True),
    ]
    rows = [line.split()[:4] for line in repo.jumar("stats").out.splitlines()[-2:]]
    assert rows == [["able", "1", "1", "1"], ["idle", "1", "0", "0"]]


def test_named_agents_take_turns():
    assert agents_for(3, ["a", "b"], None) == ["a", "b", "a"]


@pytest.mark.parametrize(
    ("number", "names", "agent", "problem"),
    [
        (1, ["a", "b"], None, "more than --attempts"),
        (None, ["a", ""], None, "empty name"),
        (None, ["a"], AgentSettings(name="b"), "only one of"),
        (17, [], None, "from 1 to 16"),
    ],
)
def test_flags_that_do_not_fit_are_refused(number, names, agent, problem):
    with pytest.raises(UsageError, match=problem):
        agents_for(number, names, agent)
