"""A right fix that also changes what no test looks at, through the installed command and real pytest."""

import re
import shlex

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


def test_the_agent_clears_a_difference_with_a_test_and_the_screen_says_what_changed(repo):
    settings = '[run]\nlook_for = ["behaviour-changed"]\nfindings_seconds = 120\n'
    repo.commit({"price.py": START, "tests/test_price.py": TESTS, "jumar.toml": settings})
    agent = script(f"{FIX}; {EAGER}", f"grep -q 'was lazy' && {ADD_TEST}")
    ran = repo.jumar("run", "Fix", "--agent-command", agent, "--check", "python -m pytest -q", "--apply")
    assert ran.code == 0, ran.out
    rows = [re.split(" {3,}", line.strip()) for line in ran.out.splitlines()]
    assert rows[3] == ["What the change does"]
    assert rows[4] == ["total(3, 4)", "7 -> 12", "as tests/test_price.py asks"]
    assert "was lazy" in ran.out
    assert "HOLDS" not in ran.out
    assert STATES_IT in repo.read("tests/test_price.py")
