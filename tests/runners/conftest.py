import functools

import pytest

from support.runners import run_check


@pytest.fixture
def run(tmp_path):
    return functools.partial(run_check, tmp_path)
