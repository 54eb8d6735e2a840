"""The pure rules: comparison, clauses, the contract's detectors, the cover, and shrinking."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jumar.findings.variation import simpler
from jumar.sketch import Case
from jumar.sketch.analysis.curation import small_cover
from jumar.sketch.cases.case import FieldComparison
from jumar.sketch.roles.contract import named_in, pastes
from jumar.sketch.spec.clauses import added_clauses, clauses_of

SCALARS = st.none() | st.booleans() | st.integers(-999, 999) | st.floats(-9, 9) | st.text("ab", max_size=2)
VALUES = st.recursive(
    SCALARS, lambda v: st.lists(v, max_size=3) | st.dictionaries(st.sampled_from("xy"), v), max_leaves=6
)
CASE = Case(id="ce-7", input={"amount": 100, "kind": "gift-card", "order_id": "A-19"}, expected={"fee": 0})


@pytest.mark.parametrize(
    ("comparison", "expected", "observed", "same"),
    [
        (FieldComparison(), 2, 2.0, True),
        (FieldComparison(), 0.3, 0.1 + 0.2, True),
        (FieldComparison(), 1e9, 1e9 + 0.01, False),
        (FieldComparison(), 10**30, 10**30 + 1, False),
        (FieldComparison(), 1.0, 10**400, False),
        (FieldComparison(), 1, True, False),
        (FieldComparison(), 1, "1", False),
        (FieldComparison(), [1, 2], [2, 1], False),
        (FieldComparison(["other"]), [1, 2], [2, 1], False),
        (FieldComparison(["f"]), [1, 1, 2], [2, 1, 2], False),
        (FieldComparison(tolerance=0.01), 1.1, 1.11, True),
        (FieldComparison(tolerance=0.01), 1.1, 1.12, False),
        (
            FieldComparison(True, 0.1),
            [{"a": 1, "n": "x"}, {"a": 1.05, "n": "y"}],
            [{"a": 1, "n": "y"}, {"a": 1.05, "n": "x"}],
            True,
        ),
    ],
)
def test_comparison(comparison, expected, observed, same):
    assert (comparison.differences({"f": expected}, {"f": observed, "extra": 1}) == {}) is same


def test_a_missing_field_is_not_null():
    assert list(FieldComparison().differences({"f": None}, {}).values()) == [
        "f: expected null, it is missing"
    ]


@settings(max_examples=50)
@given(st.lists(VALUES, max_size=4), st.randoms())
def test_an_unordered_list_equals_its_shuffles_and_nothing_longer(values, random):
    shuffled = random.sample(values, len(values))
    assert not FieldComparison(True).differences({"f": values}, {"f": shuffled})
    assert FieldComparison(True).differences({"f": values}, {"f": [*shuffled, None]})


def test_clauses_survive_reflowing_and_renumbering():
    old = "# T\n\nIntro\ntext.\n\n1. One\n   rule.\n2. Two.\n<!-- hint -->\n```\n# code\n```\n"
    assert [(c.text, c.line) for c in clauses_of(old)] == [
        ("Intro text.", 3),
        ("One rule.", 6),
        ("Two.", 8),
        ("# code", 11),
    ]
    assert added_clauses(old, "Intro text.\n\n- Two.\n- New.\n- One rule.") == ["New."]


@pytest.mark.parametrize(
    ("words", "pasted"),
    [
        ('{"order_id": "A-19", "amount": 100, "kind": "gift-card"}', True),
        ("amount=100, kind='gift-card', order_id='A-19' gives fee=0", True),
        ("In ce-7, a gift-card of 100 in order A-19 is free.", True),
        ("A gift-card of 100 or more has fee 0.", False),
        ("Gift cards are free (learned from ce-7).", False),
    ],
)
def test_a_pasted_case_is_told_from_a_rule(words, pasted):
    assert pastes(words, CASE) is pasted


def test_a_cases_name_is_told_from_a_word_of_the_domain():
    assert named_in("if order_id == 'A-19' or case == \"ce-7\":", CASE, "") == ["A-19", "ce-7"]
    assert named_in("if kind == 'gift-card':", CASE.model_copy(update={"id": "gift-card"}), "") == []
    assert named_in("if order_id == 'A-19':", CASE, "Order A-19 is the test order.") == []


@settings(max_examples=50)
@given(st.lists(st.sets(st.sampled_from("abcde")), max_size=8), st.sets(st.sampled_from("abcde"), max_size=1))
def test_the_cover_rejects_all_and_has_none_to_spare(rejections, pinned):
    chosen, wanted = set(small_cover("abcde", rejections, pinned)), [each for each in rejections if each]
    assert pinned <= chosen
    assert all(each & chosen for each in wanted)
    assert all(any(each & chosen == {key} for each in wanted) for key in chosen - pinned)


@settings(max_examples=50)
@given(st.dictionaries(st.sampled_from("xy"), VALUES))
def test_shrinking_comes_to_an_end_and_keeps_the_fields(known):
    fields = known.keys()
    for _ in range(100):
        known = next(simpler(known), known)
    assert (known.keys(), next(simpler(known), None)) == (fields, None)
