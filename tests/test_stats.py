import pytest
from hypothesis import given
from hypothesis import strategies as st

from jumar.stats import Interval, paired_difference, share


@given(st.integers(0, 500), st.integers(0, 500))
def test_a_share_lies_in_its_interval(right, wrong):
    found = share(right, right + wrong or 1)
    assert 0 <= found.low <= found.estimate <= found.high <= 1
    assert found.low < found.high


def test_intervals_agree_with_scipy():
    stats = pytest.importorskip("scipy.stats")
    expected = stats.binomtest(7, 20).proportion_ci(method="wilson")
    assert (share(7, 20).low, share(7, 20).high) == pytest.approx(tuple(expected))
    found = paired_difference([1] * 60 + [0] * 40, [1] * 30 + [0] * 70)
    assert (found.low, found.high) == pytest.approx(
        [n / 100 for n in stats.binom.interval(0.95, 100, 0.3)], abs=0.011
    )


def test_pairing_removes_what_both_share():
    assert paired_difference([1, 5, 9], [0, 4, 8]) == Interval(1, 1, 1)
