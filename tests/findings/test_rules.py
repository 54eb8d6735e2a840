"""The parts of the search that run nothing."""

import json
import runpy
from itertools import islice
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jumar.findings.behaviour.comparison import Aspect, Pair, differences
from jumar.findings.behaviour.describing import before_and_after
from jumar.findings.behaviour.substitutes import substitutes
from jumar.findings.finding import Finding, Findings, Policy
from jumar.findings.patch import Nature, Patch
from jumar.findings.recording import Call
from jumar.findings.source import Source
from jumar.findings.values import equal, value_text
from jumar.findings.variation import random_variations, variations
from jumar.runners.protocol import PROBES

probe = SimpleNamespace(**runpy.run_path(str(PROBES / "python/jumar_probe/values.py")))

SCALARS = st.none() | st.booleans() | st.integers(-999, 999) | st.floats(-9, 9) | st.text(max_size=4)
KEYS = st.integers(0, 3) | st.text("ab", max_size=2)
VALUES = st.recursive(
    SCALARS | st.binary(max_size=3) | st.sets(KEYS, max_size=3),
    lambda v: st.lists(v, max_size=3) | st.tuples(v) | st.tuples(v, v) | st.dictionaries(KEYS, v, max_size=2),
    max_leaves=5,
)


@given(VALUES)
def test_a_recorded_value_is_shown_as_code_that_makes_it(value):
    text = value_text(json.loads(json.dumps(probe.encode(value))), "python")
    assert text.endswith("...") or eval(text) == value


@given(VALUES, VALUES)
def test_recorded_values_that_are_the_same_are_equal_and_equality_is_mutual(one, other):
    mine, theirs = probe.encode(one), probe.encode(other)
    assert equal(mine, mine)
    assert equal(mine, theirs) == equal(theirs, mine)


@given(
    st.lists(
        st.integers(-9, 9) | st.text("ab", max_size=3) | st.lists(st.floats(0, 9), max_size=3), max_size=3
    )
)
def test_a_variant_keeps_the_types_of_the_arguments_and_comes_again(arguments):
    known = {"args": arguments}

    def made():
        single = [each for _, each in islice(variations([known], [7, "x"]), 40)]
        return single + list(random_variations(known, [], [7, "x"], 20))

    assert made() == made()
    assert {tuple(map(type, each["args"])) for each in made()} == {tuple(map(type, arguments))}


@given(
    st.dictionaries(
        KEYS, st.tuples(st.integers(0, 9), st.lists(st.text("ab", max_size=2), max_size=2)), max_size=2
    )
)
def test_the_recorder_builds_the_variant_that_it_is_given(value):
    was = probe.encode(value)
    for _, wanted in islice(variations([{"value": was}], []), 25):
        built = probe.encode(probe.rebuild(dict(value), was, wanted["value"]))
        if len(built["entries"]) == len(wanted["value"]["entries"]):  # a repeated key leaves fewer
            assert built == wanted["value"]


LAZY = {"$type": "map", "$lazy": True}


def box(**fields):
    return {"returned": {"$type": "Box", "fields": fields}}


@pytest.mark.parametrize(
    ("before", "after", "aspects"),
    [
        ({"returned": 0.1 + 0.2}, {"returned": 0.3}, []),
        ({"returned": 1}, {"returned": True}, [Aspect.TYPE]),
        ({"returned": None}, {"returned": "a"}, [Aspect.TYPE, Aspect.VALUE]),
        ({"returned": LAZY}, {"returned": [1]}, [Aspect.LAZY]),
        ({"returned": LAZY}, {"returned": LAZY | {"$type": "generator"}}, []),
        ({"raised": "KeyError", "message": "a"}, {"raised": "KeyError", "message": "b"}, []),
        ({"raised": "KeyError"}, {"returned": None}, [Aspect.EXCEPTION]),
        ({"timeout": True}, {"returned": 1}, []),
        ({"returned": 1}, {"timeout": True}, [Aspect.HANG]),
        ({"returned": 1}, {"returned": 1, "after": {"args": [[1, 2]]}}, [Aspect.ARGUMENT]),
        ({"returned": 1, "after": {"args": [[1, 2]]}}, {"returned": 1}, [Aspect.STATE]),
        (box(size=1), box(size=1, colour="red"), []),
        (box(_items=[1]), box(_items="1"), []),
        (box(_items=[1]), box(_items=[2]), [Aspect.VALUE]),
    ],
)
def test_how_two_outcomes_differ(before, after, aspects):
    assert differences({"args": [[2, 1]]}, before, after, "python") == aspects


def patch_of(trees, path, old, new):
    return Patch(trees, *(trees.edit(trees.empty, {path: text.encode()}) for text in (old, new)))


@pytest.mark.parametrize(
    ("path", "old", "new", "nature"),
    [
        ("a.py", "def f(x):\n    return 'a'\n", 'def f(x):\n    return "a"  # why\n', Nature.COMMENT),
        ("a.py", "def f(x):\n    return x\n", "def f(x: int) -> int:\n    return x\n", Nature.DECLARATION),
        ("a.py", "LIMIT = 1\n", "LIMIT = 2\n", Nature.DATA),
        (
            "a.py",
            "def f(x):\n    if x:\n        x()\n    x()\n",
            "def f(x):\n    if x:\n        x()\n        x()\n",
            Nature.FUNCTION,
        ),
        ("a.ts", "export const f = (x) => x\n", "export const f = (x: number) => x\n", Nature.DECLARATION),
        ("a.ts", "export const f = (x) => x\n", "export const f = (x) => -x\n", Nature.FUNCTION),
        ("a.rb", "puts 1 # a\n", "puts 1 # b\n", Nature.COMMENT),
        ("a.c", "#define A 1\n", "#define A 2\n", Nature.DATA),
    ],
)
def test_what_a_hunk_changes(checkout, path, old, new, nature):
    assert [hunk.nature for hunk in patch_of(checkout.trees, path, old, new).hunks] == [nature]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("a\nb\nc\nd", "x\na\nc\ny\nd\n"),
        ("a\r\nb\r\n", "a\r\n"),
        ("\ufeffa\rb\n", "\ufeffa\rc\n\fd"),
        ("", "a\n"),
    ],
)
def test_undoing_every_hunk_gives_the_start(checkout, old, new):
    (file,) = patch_of(checkout.trees, "a.py", old, new).files
    assert file.undone(file.hunks) == old.encode()


def test_a_finding_that_there_was_no_time_to_try_again_still_holds():
    held = Finding(code="behaviour-changed", path="a.py", line=1, message="It changed.", holds=True)
    earlier = Findings(tree="a", findings=[held])
    assert Findings(tree="b").after(earlier).holding == []
    (kept,) = Findings(tree="b", unfinished=["behaviour-changed"]).after(earlier).holding
    assert kept.message.startswith("It changed. That was in an earlier revision")


@pytest.mark.parametrize(
    ("parameter", "value", "expected"),
    [
        ("x", [1], ["iter([1])"]),
        ("x: Sequence[int]", [1], ["(1,)"]),
        ("x: list[int]", [1], []),
        ("x: int | None", 3, ["None"]),
        ("x: Optional[bool] = None", None, ["True", "False"]),
        ("x=None", None, []),
    ],
)
def test_an_argument_takes_the_other_types_that_its_parameter_allows(parameter, value, expected):
    (function,) = Source.of("f.py", f"def f({parameter}): pass".encode()).functions
    others = substitutes({"args": [value]}, function, "python")
    assert [value_text(each["args"][0], "python") for each in others] == expected


def test_state_that_reads_alike_is_shown_where_it_differs():
    def call(ticks):
        clock = {"$type": "Clock", "fields": {"_ticks": ticks}}
        given = {"args": [], "self": {"$type": "Cache", "fields": {"clock": clock}}}
        outcome = {"returned": None, "after": given}
        return Call(test="t", function="a.py::Cache.clear", order=0, input=given, outcome=outcome)

    assert before_and_after(Pair(None, call(1), call(2))) == (
        "its clock._ticks as 1",
        "its clock._ticks as 2",
    )


def test_the_default_budget_is_three_runs_of_the_checks_or_thirty_seconds():
    assert [Policy().budget(2), Policy().budget(20), Policy(seconds=5).budget(20)] == [30, 60, 5]
