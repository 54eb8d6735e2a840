import pytest

from support.quick import GREEN
from support.repos import Repo


@pytest.fixture
def repo(tmp_path):
    return Repo.create(tmp_path / "repo", GREEN)
