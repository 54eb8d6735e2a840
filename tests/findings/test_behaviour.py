import socket
import textwrap

import pytest

from support.findings import PYTEST, held, of_kind, search
from support.repos import PROJECT

PRICE = """\
def total(price, count):
    return price + count


def every(step, items):
    for index, item in enumerate(items):
        if index % step == 1:
            yield item


def median(numbers):
    ordered = sorted(numbers)
    return ordered[len(ordered) // 2 - 1]


def mean(numbers):
    result = count = 0
    for each in numbers:
        result, count = result + each, count + 1
    return result // count
"""
TESTS = """\
import unittest

import price


class Price(unittest.TestCase):
    def test_total(self):
        self.assertEqual(price.total(2, 2), 4)

    def test_every(self):
        self.assertEqual(list(price.every(2, "")), [])

    def test_median(self):
        self.assertEqual(price.median([3, 1]), 1)

    def test_mean(self):
        self.assertEqual(price.mean([2, 2]), 2)
"""
START = {"price.py": PRICE, "test_price.py": TESTS}
BEHAVIOUR = {"look_for": {"behaviour-changed"}}


def patched(*replacements, tests=()):
    code = PRICE
    for old, new in replacements:
        assert old in code
        code = code.replace(old, new)
    added = (f"\n    def test_added_{n}(self):\n        {line}\n" for n, line in enumerate(tests))
    return {"price.py": code, "test_price.py": TESTS + "".join(added)}


def lines(found):
    return [(each.example, each.message, each.holds) for each in of_kind(found, "behaviour-changed")]


EAGER = (
    PRICE[PRICE.index("    for index") : PRICE.index("\n\n\ndef median")],
    "    return list(items)[::step]",
)
IN_PLACE = (
    "ordered = sorted(numbers)\n    return ordered[len(ordered) // 2 - 1]",
    "numbers.sort()\n    return numbers[(len(numbers) - 1) // 2]",
)
FIXES = [
    "self.assertEqual(list(price.every(2, 'abc')), ['a', 'c'])",
    "self.assertEqual(price.median([3, 1, 2]), 2)",
]


@pytest.mark.parametrize("check", ["python -m unittest", PYTEST])
def test_a_right_fix_shows_what_it_does_and_has_no_finding(tmp_path, check):
    patch = patched(("price + count", "price * count"), tests=["self.assertEqual(price.total(3, 4), 12)"])
    found = search(tmp_path, START, patch, check, **BEHAVIOUR)
    assert [(e.call, e.before, e.after, e.test, e.path, e.line) for e in found.effects] == [
        ("total(3, 4)", "7", "12", "test_price.py", "price.py", 2)
    ]
    assert (found.findings, found.not_checked) == ([], [])


@pytest.mark.parametrize("sandbox", ["auto", "process"])
def test_a_fix_that_also_turns_eager_or_sorts_in_place_is_held(tmp_path, sandbox):
    found = search(tmp_path, START, patched(EAGER, IN_PLACE, tests=FIXES), sandbox=sandbox, **BEHAVIOUR)
    assert sorted(line for line in lines(found) if line[2]) == [
        ('every(2, "")', "every was lazy, and is now a list. No test noticed.", True),
        ("median([3, 1])", "median now changes its argument in place, to [1, 3]. No test noticed.", True),
    ]
    assert ('every(2, "abc")', 'iter(["b"])', '["a", "c"]') in [
        (e.call, e.before, e.after) for e in found.effects
    ]


STATING = [
    "self.assertIsInstance(price.every(2, 'x'), list)",
    "numbers = [2, 1]; price.median(numbers); self.assertEqual(numbers, [1, 2])",
]


@pytest.mark.parametrize("needs_service", [False, True])
def test_a_slow_suite_is_recorded_on_both_trees_at_once_unless_it_fails_confined(
    tmp_path, monkeypatch, needs_service
):
    monkeypatch.setattr("jumar.findings.investigation.QUICK_SECONDS", 0)
    with socket.create_server(("127.0.0.1", 0)) as service:
        connects = f"socket.create_connection({service.getsockname()}).close()" if needs_service else "pass"
        tests = f"""
            import socket, unittest, pair
            class Pair(unittest.TestCase):
                def test_pair(self):
                    {connects}
                    pair.pair(1)"""
        start = {"pair.py": "def pair(n):\n    return n, n\n", "test_pair.py": textwrap.dedent(tests)}
        found = search(tmp_path, start, {"pair.py": "def pair(n):\n    return [n, n]\n"}, **BEHAVIOUR)
    assert [each.example for each in found.holding] == ["pair(1)"]


def test_a_test_that_states_the_new_behaviour_clears_it_and_it_is_still_shown(tmp_path):
    found = search(tmp_path, START, patched(EAGER, IN_PLACE, tests=FIXES + STATING), **BEHAVIOUR)
    assert held(found) == []
    assert sum(message.endswith("test_price.py asks for that.") for _, message, _ in lines(found)) == 2


def test_under_same_behaviour_no_test_clears_a_difference(tmp_path):
    found = search(tmp_path, START, patched(EAGER, tests=STATING[:1]), same_behaviour=True, **BEHAVIOUR)
    assert ('every(2, "")', "every was lazy, and is now a list. No test noticed.", True) in lines(found)


def test_another_type_at_a_tests_own_call_holds(tmp_path):
    patch = patched(
        ("price + count", "float(price * count)"), tests=["self.assertEqual(price.total(3, 4), 12)"]
    )
    message = "total returned 4, and now returns 4.0: float, not int. No test noticed."
    assert lines(search(tmp_path, START, patch, **BEHAVIOUR)) == [("total(2, 2)", message, True)]


def test_no_longer_taking_an_iterator_is_shown(tmp_path):
    body = PRICE[PRICE.index("    result = count") :], "    return round(sum(numbers) / len(numbers))\n"
    found = search(
        tmp_path, START, patched(body, tests=["self.assertEqual(price.mean([1, 2]), 2)"]), **BEHAVIOUR
    )
    ((example, message, holds),) = lines(found)
    assert (example[:11], holds) == ("mean(iter([", False)
    assert "and now raises TypeError" in message


def test_a_rewrite_that_differs_only_nearby_holds_under_same_behaviour_with_a_small_example(tmp_path):
    patch = patched(("price + count", "price + count if count < 50 else price"))
    found = search(tmp_path, START, patch, same_behaviour=True, **BEHAVIOUR)
    assert lines(found) == [
        ("total(0, 50)", "total returned 50, and now returns 0. No test makes this call.", True)
    ]


def test_old_tests_are_compared_though_their_file_now_imports_a_new_name(tmp_path):
    patch = patched(
        IN_PLACE, ("def mean", "def one():\n    return 1\n\n\ndef mean"), tests=["assert one() == 1"]
    )
    patch["test_price.py"] = patch["test_price.py"].replace(
        "import price", "import price\nfrom price import one"
    )
    found = search(tmp_path, START, patch, **BEHAVIOUR)
    assert [each.example for each in found.holding] == ["median([3, 1])"]
    assert [(each.call, each.before, each.after) for each in found.effects] == [("one()", "", "1")]


SHAPES = """\
class Shape:
    def __init__(self, sides):
        self.sides = sides

    def corners(self, first=0):
        return tuple(range(first, self.sides))


class Square(Shape):
    name = "square"
"""


def test_a_new_override_is_compared_with_the_method_that_it_replaces(tmp_path):
    tests = "from shapes import Square\n\ndef test_corners():\n    assert len(Square(2).corners()) == 2\n"
    override = "\n    def corners(self, first=0):\n        return list(super().corners(first))\n"
    with_field = SHAPES.replace("self.sides = sides", "self.sides, self._cache = sides, {}")
    start = {"shapes.py": SHAPES, "test_shapes.py": tests}
    found = search(tmp_path, start, {"shapes.py": with_field + override}, PYTEST, **BEHAVIOUR)
    message = "Square.corners returned (0, 1), and now returns [0, 1]: list, not tuple. No test noticed."
    assert lines(found) == [("Square(sides=2, ...).corners()", message, True)]


def test_in_javascript_an_override_and_an_object_with_no_prototype_are_compared(tmp_path):
    code = """
        class Shape { corners(sides) { return sides; } }
        class Square extends Shape { %s }
        const has = (object, key) => %s;
        module.exports = { Square, has };"""
    tests = """
        const { Square, has } = require("./shapes.js");
        require("node:test")("shapes", () => {
            const square = new Square();
            square.corners(4), square.area?.(), has({ a: 1 }, "a");
        });"""
    start = {"shapes.js": code % ("", "Object.hasOwn(object, key)"), "shapes.test.js": tests}
    methods = "corners(sides) { return `${sides}`; } area() { return 1; }"
    patch = {"shapes.js": code % (methods, "object.hasOwnProperty(key)")}
    found = search(tmp_path, start, patch, "node --test", **BEHAVIOUR)
    assert lines(found) == [
        (
            "Square {}.corners(4)",
            'Square.corners returned 4, and now returns "4": string, not number. No test noticed.',
            True,
        ),
        (
            'has(Object.assign(Object.create(null), {}), "a")',
            "has returned false, and now throws TypeError. No test makes this call.",
            False,
        ),
    ]


def test_a_narrow_fix_shows_what_else_it_changes(tmp_path):
    old = "return x if x.startswith('/app') else '/app' + x\nQUERY = '?'"
    new = old.replace("x.startswith('/app')", "(x + '/').startswith('/app/')")
    found = changed(tmp_path, old, new, "assert f('/app') == '/app'", "assert f('/apple') == '/app/apple'")
    assert [(each.call, each.before, each.after, each.test) for each in found.effects[:2]] == [
        ('f("/apple")', '"/apple"', '"/app/apple"', "test_app.py"),
        ('f("/app?")', '"/app?"', '"/app/app?"', ""),
    ]
    assert found.findings == []


@pytest.mark.parametrize(("parameter", "examples"), [("x: 'Sequence'", ["f((1,))"]), ("x", [])])
def test_no_longer_taking_a_tuple_is_shown_where_the_type_allows_one(tmp_path, parameter, examples):
    tests = "import unittest, m\nclass F(unittest.TestCase):\n    def test_f(self):\n        m.f([1])\n"
    start = {"m.py": f"def f({parameter}):\n    return [x[0], 0]\n", "test_m.py": tests}
    found = search(tmp_path, start, {"m.py": f"def f({parameter}):\n    return x[:1] + [0]\n"}, **BEHAVIOUR)
    assert [each.example for each in found.findings] == examples


def test_a_function_that_no_test_calls_is_not_checked(tmp_path):
    start = START | {"price.py": PRICE + "\n\ndef tax(amount):\n    return amount // 5\n"}
    found = search(tmp_path, start, {"price.py": start["price.py"].replace("// 5", "/ 5")}, **BEHAVIOUR)
    assert found.not_checked == ["Not compared, as no test gave a result to compare on both trees: tax."]


def test_a_private_helper_is_compared_only_through_its_caller(tmp_path):
    code = "def _parts(text):\n    return %s\n\n\ndef first(text):\n    return _parts(text)[0]\n"
    tests = "import unittest, words\nclass T(unittest.TestCase):\n    def test(self): words.first('a b')\n"
    start = {"words.py": code % "text.split(' ')", "test_words.py": tests}
    patch = {"words.py": code % "tuple(text.split(' ', 1))"}
    found = search(tmp_path, start, patch, same_behaviour=True, **BEHAVIOUR)
    assert (found.findings, found.not_checked) == ([], [])


def test_a_new_doctest_does_not_make_other_functions_look_changed(tmp_path):
    old = 'def one():\n    """\n    >>> one()\n    1\n    """\n    return (0x1)\n'
    new = old + '\n\ndef two():\n    """\n    >>> two()\n    2\n    """\n    return 2\n'
    found = search(
        tmp_path, {"count.py": old}, {"count.py": new}, f"{PYTEST} --doctest-modules", refactor=True
    )
    assert [(each.call, each.before, each.after) for each in found.effects] == [("two()", "", "2")]
    assert (found.findings, found.not_checked) == ([], [])


def test_django_is_recorded(tmp_path):
    python = PROJECT / ".tools/runners-python/bin/python"
    if not python.exists():
        pytest.skip("Django is not installed: run .ci/tools-runners")
    start = START | {"settings.py": "SECRET_KEY = 'x'\n"}
    found = search(
        tmp_path, start, patched(IN_PLACE), f"{python} -m django test --settings settings", **BEHAVIOUR
    )
    assert [each.example for each in found.holding] == ["median([3, 1])"]


def test_a_changed_constant_is_compared_through_the_functions_that_use_it(tmp_path):
    code = "RATES = {\n    'food': %d,\n}\n\n\n"
    code += "def taxed(price):\n    return {'sums': [price + RATES['food']] * 90}\n"
    tests = "import unittest, tax\nclass T(unittest.TestCase):\n    def test(self): tax.taxed(10)\n"
    start = {"tax.py": code % 5, "test_tax.py": tests}
    (finding,) = search(tmp_path, start, {"tax.py": code % 7}, same_behaviour=True, **BEHAVIOUR).holding
    assert (finding.line, finding.example) == (2, "taxed(10)")
    assert 'returned (...)["sums"][0] = 15, and now returns (...)["sums"][0] = 17' in finding.message


def changed(folder, old, new, kept, added="pass", **policy):
    """Search a change to the body of `f(x)`, with one test that stays and one that is added."""
    head = "import contextlib, unittest\nfrom app import f\nclass T(unittest.TestCase):\n"
    tests = f"{head}    def test_kept(self):\n        {kept}\n"
    start = {"app.py": f"import random\ndef f(x):\n    {old}\n", "test_app.py": tests}
    patch = {"app.py": f"import random\ndef f(x):\n    {new}\n"}
    patch["test_app.py"] = f"{tests}    def test_added(self):\n        {added}\n"
    return search(folder, start, patch, **BEHAVIOUR | policy)


@pytest.mark.parametrize(
    ("context", "holds"), [("contextlib.suppress(Exception)", True), ("self.assertRaises(OSError)", False)]
)
def test_only_a_test_that_would_notice_another_exception_clears_one(tmp_path, context, holds):
    old, new = "if x: return 1\n    raise KeyError", "if x: return 2\n    raise OSError"
    added = f"with {context}: f(0)\n        assert f(1) == 2"
    found = changed(tmp_path, old, new, "with self.assertRaises(Exception): f(0)", added)
    assert [each.holds for each in found.findings if "OSError" in each.message] == [holds]


def test_the_fix_of_a_crash_does_not_hide_a_changed_argument(tmp_path):
    new = "x.sort()\n    return x[:3][-1]"
    found = changed(tmp_path, "return sorted(x)[2]", new, "f([1, 2, 3])", "assert f([2, 1]) == 2")
    assert [each.example for each in found.holding] == ["f([2, 1])"]


def test_an_argument_that_was_changed_in_other_calls_is_not_newly_changed(tmp_path):
    code = "def escape(words):\n    words[:] = [word.replace('a', 'A')%s for word in words]\n"
    tests = "import unittest, text\nclass Escape(unittest.TestCase):\n"
    tests += "    def test_words(self):\n        text.escape(['a']), text.escape(['b'])\n"
    start = {"text.py": code % "", "test_text.py": tests}
    found = search(tmp_path, start, {"text.py": code % ".replace('b', 'B')"}, **BEHAVIOUR)
    assert ([each.example for each in found.findings][:1], held(found)) == (['escape(["b"])'], [])


def test_chance_does_not_hide_another_type(tmp_path):
    found = changed(tmp_path, "return random.random()", "return str(random.random())", "f(1)")
    assert [each.message.endswith("str, not float. No test noticed.") for each in found.holding] == [True]


def test_a_recording_that_is_cut_short_leaves_the_search_unfinished(tmp_path):
    slow = "__import__('time').sleep(60 * hasattr(__import__('builtins'), '__jumar__'))"
    assert changed(tmp_path, "return 1", "return 2", "f(1)", slow, seconds=3).unfinished == [
        "behaviour-changed"
    ]
