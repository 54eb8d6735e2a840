import pytest

from support.sketches import CAP, MEMBER, Shop, knowing


@pytest.fixture
def shop(tmp_path):
    shop = Shop.create(tmp_path / "shop")
    with shop.project:
        yield shop


@pytest.fixture
def taught(shop):
    """With two counterexamples approved, and not yet committed."""
    assert shop.advance([MEMBER, CAP], knowing("member"), knowing("member", "cap")).verdict == "admitted"
    return shop
