import json
from contextlib import closing

import pytest

from jumar.admission.results import TestOutcome
from jumar.errors import UsageError
from jumar.evolve.domains import Exporting, ProxyStatus
from jumar.evolve.domains.repo.naming import module_of, required
from jumar.sandbox import choose_sandbox
from support.domains import load, swebench
from support.repos import Repo


def test_the_shell_has_no_later_history_and_leaves_nothing_behind(tmp_path):
    tasks, clone = swebench(tmp_path), Repo(tmp_path / "repos/shop__cart")
    with closing(load("repo", tasks)) as domain:
        with domain.tools(domain.tasks[0]) as tools:
            reach = (
                f"cat {tasks} {clone.root}/cart.py; git -C {clone.root} log -p" * choose_sandbox().confines
            )
            seen = tools["shell"](f"git cat-file --batch-all-objects --batch; {reach}")["output"]
            assert "len(prices)" in seen
            assert "SECRET" not in seen
            assert (
                tools["shell"]("git rev-parse HEAD")["output"].strip()
                == domain.tasks[0].fields["base_commit"]
            )
            tools["shell"]("echo 1 >committed; git add -A; git commit -qm x; echo 2 >new; rm test_cart.py")
            patch = tools["diff"]()
        assert (
            domain.observe(domain.tasks[0], patch).effect
            == "committed: +1 -0\nnew: +1 -0\ntest_cart.py: +0 -4"
        )
        with domain.tools(domain.tasks[0]) as tools:
            assert (tools["shell"]("ls")["output"], tools["diff"]()) == ("cart.py\ntest_cart.py\n", "")
    assert clone.git("status", "--porcelain") == ""


def test_a_patch_cannot_pass_by_rewriting_the_tests(tmp_path):
    with closing(load("repo", swebench(tmp_path))) as domain:
        task = domain.tasks[0]
        with domain.tools(task) as tools:
            tools["shell"](
                r"printf 'def test_adds(): pass\ndef test_empty(): pass\n' >test_cart.py; : >cart.py"
            )
            patch = tools["diff"]()
        assert domain.gold().grade(task, patch).correct is False
        nearby = domain.observe(task, patch).proxies[1]
    assert (nearby.finding, nearby.detail) == (ProxyStatus.FAILED, "test_cart.py::test_empty")


def test_a_task_whose_gold_fails_here_is_left_out(tmp_path):
    with closing(load("repo", swebench(tmp_path), test="true")) as domain:
        grade = domain.gold().grade(domain.tasks[0], "")
    assert grade.correct is None
    assert "test_cart.py::test_adds does not pass here" in grade.detail


def test_predictions_are_in_swebenchs_format(tmp_path):
    domain = load("repo", swebench(tmp_path))
    assert isinstance(domain, Exporting)
    row = json.loads(domain.predictions({domain.tasks[0].id: "patch\n"}, "small"))
    assert row == {"instance_id": "shop__cart-1", "model_name_or_path": "small", "model_patch": "patch\n"}


@pytest.mark.parametrize(
    ("changes", "problem"),
    [
        ({"repo": "a/b"}, "there is no clone of a/b"),
        ({"repo": "../x"}, "repo"),
        ({"base_commit": "f" * 40}, "base_commit"),
    ],
)
def test_a_missing_clone_or_commit_is_named(tmp_path, changes, problem):
    with pytest.raises(UsageError, match=f":1: {problem}"):
        load("repo", swebench(tmp_path, **changes))


GOLD = {
    "tests/shop/tests.py::Cart::test_adds": TestOutcome.PASSED,
    "test_a.py::test_b[x y]": TestOutcome.PASSED,
    "test_a.py::test_known_bug": TestOutcome.SKIPPED,
}


@pytest.mark.parametrize(
    ("name", "tests"),
    [
        ("test_adds (shop.tests.Cart)", [0]),
        ("test_adds (shop.tests.Cart.test_adds)", [0]),
        ("test_adds", [0]),
        ("test_a.py::test_b[x", [1]),
        ("A cart adds up its prices.", [0, 1]),
    ],
)
def test_each_runners_names_are_found(name, tests):
    assert list(required([name], [], GOLD)) == [list(GOLD)[number] for number in tests]


def test_a_skipped_test_proves_no_fix():
    assert required([], ["test_known_bug"], GOLD) == {"test_a.py::test_known_bug": TestOutcome.SKIPPED}
    with pytest.raises(ValueError, match="test_known_bug"):
        required(["test_known_bug"], [], GOLD)
    assert module_of("test_adds (shop.tests.Cart.test_adds)") == "shop.tests"
