"""The statistics, against scipy and against simulated agents whose rates are known."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jumar.study.figures.estimates import compare, figure, holm, sign_flip
from jumar.study.repairs.revisions import ARMS, RevisionsRow, summarise
from jumar.study.repairs.trials import Arm, State
from jumar.study.repairs.verifiers import acceptance


@pytest.fixture
def scipy_stats():
    return pytest.importorskip("scipy.stats")


@pytest.mark.parametrize("gaps", [[1, 1, 1, -1, 0, 1, 1], [3, -1, 2, 2, 0.25, -2, 5, 1], [0, 0], [1, -1]])
def test_the_p_value_is_that_of_scipys_exact_permutation_test(gaps, scipy_stats):
    exact = scipy_stats.permutation_test([gaps], sum, permutation_type="samples", vectorized=False)
    assert sign_flip(gaps) == pytest.approx(exact.pvalue)


def test_the_interval_is_that_of_scipys_bootstrap_over_whole_tasks(scipy_stats):
    chance = random.Random(1)
    sizes = [chance.randint(1, 9) for _ in range(60)]
    hits = [chance.choice([0, size, size // 2]) for size in sizes]
    seen = [(str(task), n < hits[task]) for task, size in enumerate(sizes) for n in range(size)]
    theirs = scipy_stats.bootstrap(
        (hits, sizes),
        lambda hits, sizes, axis: hits.sum(axis) / sizes.sum(axis),
        paired=True,
        method="percentile",
        random_state=0,
    ).confidence_interval
    ours = figure("", "", seen)
    assert (ours.low, ours.high) == pytest.approx(theirs, abs=0.015)


def test_repeating_a_task_does_not_narrow_the_interval():
    once = [(str(task), task % 2) for task in range(20)]
    one, many = figure("", "", once), figure("", "", once * 10)
    assert (one.low, one.high) == (many.low, many.high)


def test_a_count_of_none_keeps_its_doubt(scipy_stats):
    wilson = scipy_stats.binomtest(0, 10).proportion_ci(method="wilson")
    assert figure("", "", [(str(task), False) for task in range(10)] * 3).high == pytest.approx(wilson.high)
    assert figure("", "", []).estimate is None


def test_holm_steps_down():
    assert holm([0.01, 0.04, 0.03, 0.005, 0.9]) == pytest.approx([0.04, 0.09, 0.09, 0.025, 0.9])


def test_comparisons_are_paired_and_corrected_together():
    tasks = list(map(str, range(8)))
    groups = {name: [(task, value) for task in tasks] for name, value in {"a": 0, "b": 1, "c": 0}.items()}
    better, same = compare({"correct": groups}, "a")
    assert (better.difference, better.p, better.p_holm) == (1, 2 / 256, 4 / 256)
    assert (same.difference, same.p_holm) == (0, 1)


@given(st.lists(st.sampled_from([0, 0.3, 0.5, 1]), min_size=1), st.data())
def test_every_verifier_accepts_exactly_as_many(scores, data):
    accepted = data.draw(st.integers(0, len(scores)))
    chances = acceptance(scores, accepted)
    assert sum(chances) == pytest.approx(accepted)
    in_order = [chance for _, chance in sorted(zip(scores, chances, strict=True))]
    assert in_order == sorted(in_order)


def test_the_rates_of_a_simulated_agent_are_found():
    repairs, destroys, chance = 0.6, 0.25, random.Random(0)

    def row(task, seed):
        rights = [False]
        for _ in range(2):
            rights.append(chance.random() >= destroys if rights[-1] else chance.random() < repairs)
        states = [State(tree="", right=right, passes=[]) for right in rights]
        arm = Arm(run="", states=states, attempts=states[1:], actions=["patch"] * 2)
        return RevisionsRow(task=str(task), seed=seed, arms=dict.fromkeys(ARMS, arm))

    found = summarise([row(task, seed) for task in range(40) for seed in range(25)], 2)
    second = {f.measure: f for f in found.figures if (f.group, f.revision) == ("unguarded", 2)}
    truth = {
        "repaired": repairs,
        "destroyed": destroys,
        "correct": repairs * (1 - destroys) + (1 - repairs) * repairs,
        "ever_correct": 1 - (1 - repairs) ** 2,
        "lost": repairs * destroys,
    }
    for measure, rate in truth.items():
        assert second[measure].low <= rate <= second[measure].high < second[measure].low + 0.12, measure
