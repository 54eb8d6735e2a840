import pytest

from support.evolution import lab_in, solver
from support.model_server import ModelServer


@pytest.fixture
def lab(tmp_path):
    with lab_in(tmp_path / "lab") as lab:
        yield lab


@pytest.fixture
def solver_server():
    with ModelServer(solver) as server:
        yield server
