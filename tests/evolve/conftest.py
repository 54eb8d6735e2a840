import pytest

from support.evolution import project_in, solver
from support.model_server import ModelServer


@pytest.fixture
def project(tmp_path):
    with project_in(tmp_path / "project") as project:
        yield project


@pytest.fixture
def solver_server():
    with ModelServer(solver) as server:
        yield server
