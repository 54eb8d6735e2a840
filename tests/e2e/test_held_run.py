"""A right fix that also changes what no test looks at, through the installed command and real pytest."""

import shlex

import pytest

from support.quick import script

START = """\
def total(price, number):
    return price + number


def every(step, items):
    yield from list(items)[::step]
"""
TESTS = """\
from price import every, total


def test_total():
    assert total(3, 4) == 12


def test_every():
    assert list(every(2, "abc")) == ["a", "c"]
"""
FIX = "sed -i 's/+/*/' price.py"
EAGER = "sed -i 's/yield from/return/' price.py"
STATES_IT = "def test_is_a_list(): assert every(2, 'abc') == ['a', 'c']"
ADD_TEST = f"echo {shlex.quote(STATES_IT)} >> tests/test_price.py"


@pytest.fixture
def run(repo):
    config = (
        '[[check]]\nname = "tests"\nrun = "python -m pytest -q"\n[run]\nlook_for = ["behaviour-changed"]\n'
    )
    repo.commit({"price.py": START, "tests/test_price.py": TESTS, "jumar.toml": config})

    def run(moves, *flags):
        agent = ["--agent-command", script(*moves), "--findings-seconds", "120"]
        return repo.jumar("run", "Tidy the prices", *agent, "--apply", *flags, env={"COLUMNS": "80"})

    return run


def test_the_agent_clears_a_difference_with_a_test_and_the_screen_says_what_changed(repo, run):
    ran = run([f"{FIX}; {EAGER}", f"grep -q 'was lazy' && {ADD_TEST}"])
    assert ran.code == 0, ran.out
    screen = " ".join(ran.out.split())
    assert "What the change does total(3, 4) 7 -> 12 as tests/test_price.py asks" in screen
    assert "was lazy" in screen
    assert "HOLDS" not in screen
    assert STATES_IT in repo.read("tests/test_price.py")


def test_under_same_behaviour_no_test_clears_it_and_nothing_is_applied(repo, run):
    repo.commit({"price.py": START.replace("+", "*")})
    told = "grep -q 'Behaviour must not change'"
    ran = run([f"{told} && {EAGER} && {ADD_TEST}"], "--same-behaviour", "--json")
    assert (ran.code, ran.outcome) == (3, ("escalated", "finding"))
    first = ran.json["findings"][0]
    assert (first["code"], first["path"], first["holds"]) == ("behaviour-changed", "price.py", True)
    assert first["example"].startswith("every(2, ")
    assert repo.git("status", "--porcelain") == ""
