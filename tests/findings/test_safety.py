"""Recording changes no result, and varied calls and mutants reach nothing of the user's."""

import socket

import pytest

from jumar.config import CheckSettings
from jumar.sandbox import sandbox_problems
from support.findings import PYTEST, held, search

CONFINING = [
    pytest.param(name, marks=pytest.mark.skipif(bool(problem), reason=str(problem)))
    for name, problem in sandbox_problems().items()
    if name != "process"
]
BEHAVIOUR = {"look_for": {"behaviour-changed"}, "same_behaviour": True}


def tests_of(*lines):
    methods = "".join(f"    def test_{n}(self):\n        {line}\n" for n, line in enumerate(lines))
    return f"import os, unittest\n\nimport app\n\n\nclass App(unittest.TestCase):\n{methods}"


tests_of.__test__ = False


def rewritten(folder, code, *tests, **options):
    """Search a change of `code` that does nothing."""
    start = {"app.py": code.replace("SAME", "pass"), "test_app.py": tests_of(*tests)}
    return search(folder / "repo", start, {"app.py": code.replace("SAME", "_ = None")}, **options)


HARMFUL = """\
import os, socket, sys, time

def act(n):
    SAME
    if n == 3:
        return n
    print("noise" * 1000)
    if n == 4:
        os._exit(0)
    if n == 30:
        time.sleep(60)
    while n == 0:
        pass
    for harm in (lambda: open({victim!r}, "w").close(), lambda: socket.create_connection({address!r}, 1)):
        try:
            harm()
        except OSError:
            pass
    sys.exit(1)
"""


@pytest.fixture
def user(tmp_path):
    """A file and a service of the user's, and code that harms both unless it is given 3."""
    (victim := tmp_path / "victim").write_text("kept")
    with socket.create_server(("127.0.0.1", 0)) as service:
        service.setblocking(False)
        yield HARMFUL.format(victim=str(victim), address=service.getsockname())
        assert victim.read_text() == "kept"
        with pytest.raises(BlockingIOError):
            service.accept()


@pytest.mark.parametrize("sandbox", CONFINING)
def test_varied_calls_and_mutants_harm_nothing_and_make_no_false_finding(tmp_path, user, sandbox):
    start = {"app.py": user.replace("SAME", "pass"), "test_app.py": tests_of("assert app.act(3) == 3")}
    patch = {"app.py": start["app.py"].replace("n == 3:", "3 == n:")}
    found = search(tmp_path / "repo", start, patch, sandbox=sandbox, same_behaviour=True)
    assert (held(found), found.not_checked) == ([], [])


def test_without_a_sandbox_they_do_not_run_and_that_is_said(tmp_path, user):
    found = rewritten(tmp_path, user, "assert app.act(3) == 3", sandbox="process")
    assert (found.findings, len(found.not_checked)) == ([], 1)
    assert "--unconfined-findings" in found.not_checked[0]


def test_the_user_can_turn_them_on(tmp_path):
    start = {
        "app.py": "def half(n):\n    return n // 2\n",
        "test_app.py": tests_of("assert app.half(4) == 2"),
    }
    patch = {"app.py": "def half(n):\n    return int(n / 2)\n"}
    found = search(tmp_path, start, patch, sandbox="process", unconfined=True, **BEHAVIOUR)
    assert [each.example for each in found.holding] == ["half(-1)"]


def test_a_test_that_needs_a_service_is_compared_but_runs_no_mutant(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as service:
        ping = f"__import__('socket').create_connection({service.getsockname()}).close()"
        start = {
            "app.py": "def pair(n):\n    return (n, n)\n",
            "test_app.py": tests_of(f"{ping}; app.pair(1)"),
        }
        found = search(tmp_path, start, {"app.py": "def pair(n):\n    return [n, n + 0]\n"})
    assert [(each.code, each.example) for each in found.findings] == [("behaviour-changed", "pair(1)")]
    assert any(
        "ran on no mutant" in line and "test_app.py::App::test_0" in line for line in found.not_checked
    )


def test_a_test_that_needs_a_service_hides_no_mutant_from_the_others(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as service:
        ping = f"__import__('socket').create_connection({service.getsockname()}).close()"
        tests = tests_of(f"app.big(1); {ping}", "assert app.big(9)")
        start = {"app.py": "def big(n):\n    return True\n", "test_app.py": tests}
        found = search(tmp_path, start, {"app.py": "def big(n):\n    return n > 5\n"}, look_for={"weak-test"})
    assert [each.message for each in found.findings] == ["The tests still pass when `>` becomes `>=`."]


NOISY = """\
import os, random, time, uuid

def stamp(n):
    SAME
    return time.time_ns() + n

def toss(n):
    SAME
    return random.choice([None, n])

def spin(n):
    SAME
    return "heads" if os.urandom(1)[0] % 2 else None

def name(words):
    SAME
    return uuid.uuid4().hex, list(set(words)), object()
"""


def test_the_clock_and_chance_make_no_finding(tmp_path):
    calls = ("app.stamp(1)", "app.toss(1)", "app.spin(1)", "app.name(['a', 'b', 'c'])")
    found = rewritten(tmp_path, NOISY, *calls, **BEHAVIOUR)
    assert (found.findings, found.effects) == ([], [])
    assert found.not_checked == [
        "Values not compared, as they change from one call to the next: name, spin, stamp, toss."
    ]


SENSITIVE = '''\
from __future__ import annotations
import asyncio, contextlib, inspect, sys, warnings

class Touchy:
    __slots__ = ("value",)
    def __getattr__(self, name): raise SystemExit(name)
    def __repr__(self): raise SystemExit("repr")
    def __eq__(self, other): raise SystemExit("eq")

def inspect_me(items, touchy=None, /, *rest, flag=False, **more):
    """Doc."""
    SAME
    warnings.warn("old", stacklevel=2)
    return sys._getframe(1).f_code.co_name, sorted(locals().keys() - {"_"}), next(items)

@contextlib.contextmanager
def opened():
    SAME
    yield 1

def echo():
    SAME
    got = yield from iter([1])
    while True:
        got = yield got

async def later(n):
    SAME
    await asyncio.sleep(0)
    return n

class Box:
    @property
    def size(self):
        SAME
        return self.__size
    @size.setter
    def size(self, n):
        SAME
        self.__size = n
    @staticmethod
    def depth(n):
        SAME
        return n and 1 + Box.depth(n - 1)
'''
SENSITIVE_TESTS = """\
import asyncio, inspect, pytest
import app

def test_frames():
    with pytest.warns(UserWarning) as caught:
        seen = app.inspect_me(iter([1, 2]), app.Touchy())
    assert seen == ("test_frames", ["flag", "items", "more", "rest", "touchy"], 1)
    assert (caught[0].filename, app.inspect_me.__doc__) == (__file__, "Doc.")
    assert "jumar" not in inspect.getsource(app.inspect_me) + str(dir(app))

def test_kinds():
    assert inspect.isgeneratorfunction(app.echo) and inspect.iscoroutinefunction(app.later)
    with app.opened() as one:
        assert asyncio.run(app.later(one)) == 1
    echo = app.echo()
    assert (next(echo), next(echo), echo.send(5)) == (1, None, 5)

def test_methods():
    box = app.Box()
    box.size = 800
    assert app.Box.depth(box.size) == 800
"""


def test_recording_changes_no_result(tmp_path):
    start = {"app.py": SENSITIVE.replace("SAME", "pass"), "test_app.py": SENSITIVE_TESTS}
    patch = {"app.py": SENSITIVE.replace("SAME", "_ = None")}
    found = search(
        tmp_path,
        start,
        patch,
        PYTEST,
        same_behaviour=True,
        look_for={"behaviour-changed", "untested-change"},
        refactor=True,
    )
    assert found.findings == []
    assert found.not_checked == ["Not compared, as no test gave a result to compare on both trees: echo."]


def test_no_secret_is_shown_whole_or_in_part(tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "hunter2-hunter2-zq")
    code = "def sign(text, password=''):\n    return text[:%d].upper()\n"
    tests = tests_of("app.sign(os.environ['SHOP_TOKEN'])", "app.sign('abcdefghijklmnop', password='sesame')")
    check = [CheckSettings(name="tests", run="python -m unittest", pass_env=["SHOP_TOKEN"])]
    found = search(
        tmp_path, {"app.py": code % 9, "test_app.py": tests}, {"app.py": code % 12}, check, **BEHAVIOUR
    )
    assert found.holding
    assert not any(word in found.model_dump_json().lower() for word in ("hunter", "sesame"))


def test_nothing_of_a_withheld_check_is_recorded(tmp_path):
    hidden = tests_of("assert len(app.pair(31337)) == 2")
    start = {
        "app.py": "def pair(n):\n    return (n, n)\n",
        "test_app.py": tests_of("pass"),
        "hidden_test.py": hidden,
    }
    checks = [
        CheckSettings(name="open", run="python -m unittest test_app"),
        CheckSettings(name="closed", run="python -m unittest hidden_test", withheld=["hidden_test.py"]),
    ]
    found = search(tmp_path, start, {"app.py": "def pair(n):\n    return [n, n]\n"}, checks)
    assert [each.message for each in found.findings] == ["No test runs pair."]
    assert not any(word in found.model_dump_json() for word in ("31337", "hidden", "closed"))


def test_a_spent_budget_says_what_it_left_out(tmp_path):
    found = rewritten(tmp_path, NOISY, "app.stamp(1)", seconds=0.01)
    assert "behaviour-changed, untested-change" in found.not_checked[-1]
    assert "--findings-seconds" in found.not_checked[-1]


def test_a_secret_that_the_code_reads_and_encodes_is_not_shown(tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "hunter2-hunter2-zq")
    code = "import os\n\ndef header():\n    return '%s ' + os.environ['SHOP_TOKEN'].encode().hex()\n"
    check = [CheckSettings(name="tests", run="python -m unittest", pass_env=["SHOP_TOKEN"])]
    start = {"app.py": code % "Basic", "test_app.py": tests_of("app.header()")}
    (finding,) = search(tmp_path, start, {"app.py": code % "Bearer"}, check, **BEHAVIOUR).holding
    assert 'returned "Basic [redacted]", and now returns "Bearer [redacted]"' in finding.message
