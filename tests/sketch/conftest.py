import pytest

from support.sketches import CAP, MEMBER, FeesProject, knowing


@pytest.fixture
def fees(tmp_path):
    fees = FeesProject.create(tmp_path / "shop")
    with fees.project:
        yield fees


@pytest.fixture
def taught(fees):
    """With two counterexamples approved, and not yet committed."""
    assert fees.advance([MEMBER, CAP], knowing("member"), knowing("member", "cap")).verdict == "admitted"
    return fees
