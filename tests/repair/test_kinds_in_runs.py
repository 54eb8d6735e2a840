"""A run stops only where the change disagrees with its goal's kind, and wastes no call on the way."""

import json
import shutil

import pytest

from jumar import AgentSettings, Project, verify_receipt
from support import quick
from support.model_server import ModelServer
from support.quick import agent, outcome

DOCUMENT = "echo words > README.md"
CHANGE_CODE = "echo new > src/c"
PROVE = f"{CHANGE_CODE}; echo new > tests/c"
UNPROVEN = ("escalated", "unproven")


@pytest.fixture
def project(repo):
    repo.commit(quick.GREEN)
    with Project.open(repo.root) as project:
        yield project


def prompt(project, result, revision=1):
    return (project.store.runs.journal(result.run).folder / f"calls/{revision}/prompt.md").read_text()


@pytest.mark.parametrize(
    ("goal", "settings", "move", "ends", "said"),
    [
        ("docs(a)!: explain", {}, DOCUMENT, ("admitted", "docs"), "only prose"),
        ("build: ignore x", {}, "echo x > .gitignore", ("admitted", "chore"), "no product code"),
        ("docs: explain", {}, PROVE, ("admitted", "done"), "red to green"),
        ("docs: explain", {}, CHANGE_CODE, UNPROVEN, "comments changed in src/c"),
        ("Tidy", {"kind": "chore"}, PROVE, UNPROVEN, "the product changed in src/c"),
        ("Explain", {}, DOCUMENT, UNPROVEN, "--kind docs"),
        ("fix: rounding", {}, DOCUMENT, UNPROVEN, "no test went from red to green"),
        ("docs: explain", {}, quick.KEEP, UNPROVEN, "Nothing was changed"),
        ("Tidy", {"refactor": True}, quick.KEEP, UNPROVEN, "Nothing was changed"),
        ("Say new", {}, "echo new > src/b; echo new > tests/b", ("escalated", "suite-change"), "tests/b"),
    ],
)
def test_one_call_ends_in_the_verdict_that_the_kind_calls_for(project, goal, settings, move, ends, said):
    result = project.run(goal, agent(move), **settings)
    assert (outcome(result), result.usage.calls) == (ends, 1)
    assert said in result.reason.message


BUMP = "sed -i s/1.2.0/1.3.0/ VERSION tests/v"


@pytest.mark.parametrize(
    ("goal", "move", "ends"),
    [
        ("chore: release 1.3.0", BUMP, ("admitted", "chore")),
        ("fix: rounding", BUMP, ("escalated", "suite-change")),
        ("chore: release 1.3.0", f"{BUMP}; rm tests/b", ("escalated", "suite-change")),
        ("chore: release 1.3.0", f"{BUMP}; {CHANGE_CODE}", ("escalated", "suite-change")),
    ],
)
def test_a_release_may_change_the_version_that_a_test_expects(project, repo, goal, move, ends):
    (repo.root / "src/v").symlink_to("../VERSION")
    repo.commit({"VERSION": "1.2.0\n", "tests/v": "1.2.0\n"})
    assert outcome(project.run(goal, agent(move))) == ends


def test_the_brief_fits_the_kind_and_says_which_tests_may_change(project):
    docs = project.run("Explain", agent(DOCUMENT), kind="docs")
    assert verify_receipt(docs.receipt).predicate["kind"] == docs.details["kind"] == "docs"
    assert "Change only prose" in prompt(project, docs)
    assert "test that" not in prompt(project, docs)
    told = prompt(project, project.run("Add c", agent(PROVE), may_change=["tests/b"]))
    assert "You may change what these tests expect, where the goal calls for it: tests/b." in told


def test_verify_holds_the_checkout_to_a_given_kind(project, repo):
    repo.write({"src/c": "new\n"})
    assert outcome(project.verify(kind="docs")) == UNPROVEN


def test_a_model_is_asked_for_the_kind_once_and_sees_only_the_goal(project):
    edit = 'README.md\n```\nsecret words\n```\n{"action": "patch", "reason": "This is docs."}'
    answers = [json.dumps({"action": "choose", "candidate": kind}) for kind in ("docs", "fix")]
    with ModelServer([edit, answers[0], edit, answers[1]]) as server:
        model = AgentSettings(model="scripted", base_url=server.url, cache=False)
        result = project.run("Explain the rounding", model)
        assert (outcome(result), result.details["kind"]) == (("admitted", "docs"), "docs")
        assert (result.usage.calls, result.details["revisions"]) == (2, 1)
        question = server.calls[1].prompt
        assert "Explain the rounding" in question
        assert not any(word in question for word in ("README", "secret words", "This is docs", "check.sh"))

        assert outcome(project.run("Mend the rounding", model)) == outcome(project.resume()) == UNPROVEN
        assert len(server.calls) == 4


def test_a_question_keeps_the_work_even_where_attempts_are_taken_back(project):
    asks = quick.answering('{"action": "escalate", "reason": "Which way?"}')
    result = project.run("Add c", agent(f"echo new > tests/c; {asks}", CHANGE_CODE), strict=True)
    assert outcome(result) == ("escalated", "agent-escalated")
    result = project.revise("Leftwards")
    assert (outcome(result), result.details["changed"]) == (("admitted", "done"), ["src/c", "tests/c"])
    assert "They answered: Leftwards" in prompt(project, result, 2)


SHOP = {
    "jumar.toml": '[[check]]\nname = "tests"\nrun = "python -m unittest -q"\n'
    '[run]\nlook_for = ["behaviour-changed"]\n',
    "shop.py": "LIMITS = [3]\nHOOKS = [lambda a: a]\n\n"
    "def total(a):\n    return a + a\n\ndef refund(a):\n    return 0 - a\n",
    "test_shop.py": "import unittest, shop\n\nclass Test(unittest.TestCase):\n"
    "    def test_total(self):\n        self.assertTrue(shop.total(2))\n",
}


@pytest.mark.parametrize(
    ("edit", "ends", "said"),
    [
        ("s/a + a/2 * a/; $ a def declared(): ...", ("admitted", "refactor"), "compared"),
        ("s/a + a/3 * a/", ("escalated", "finding"), "holds"),
        ("s/0 - a/-a/", UNPROVEN, "no test runs the changed lines of refund in shop.py"),
        ("s/3]/3, 4]/", UNPROVEN, "a value changes at shop.py:1"),
        ("s/a: a]/a: -a]/", UNPROVEN, "no test runs the changed function at shop.py:2"),
        ("s/^def refund/@staticmethod\\n&/", UNPROVEN, "no test runs the changed function at shop.py:8"),
    ],
)
def test_a_refactor_must_be_seen_to_keep_behaviour(project, repo, edit, ends, said):
    repo.commit(SHOP)
    moves = agent(f"sed -i '{edit}' shop.py")
    result = project.run("refactor: tidy", moves, max_revisions=1, findings_seconds=60)
    assert outcome(result) == ends
    assert said in result.reason.message


@pytest.mark.skipif(not shutil.which("go"), reason="go is not installed")
def test_without_a_recorder_the_tests_must_be_seen_to_enter_each_changed_block(project, repo):
    if not project.sandbox.confines:
        pytest.skip("no sandbox here confines altered code")
    code = "package a\nfunc F(n int) int {\n\tif n < 0 {\n\t\treturn 0 - n\n\t}\n\treturn n + n\n}\n"
    test = 'package a\nimport "testing"\nfunc TestF(t *testing.T) { F(1) }\n'
    config = quick.CONFIG.replace("sh check.sh", "go test ./...")
    repo.commit({"jumar.toml": config, "go.mod": "module a\n", "a.go": code, "a_test.go": test})
    moves = agent("sed -i 's/0 - n/-n/' a.go", "sed -i 's/-n/0 - n/; s/n + n/2 * n/' a.go")
    result = project.run("Tidy", moves, kind="refactor")
    assert outcome(result) == ("admitted", "refactor")
    assert "no test runs the changed lines of F in a.go" in prompt(project, result, 2)
