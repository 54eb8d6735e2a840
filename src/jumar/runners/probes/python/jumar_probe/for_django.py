"""Claims the results for Django, which unittest's probe then reports."""

from typing import Any

from .session import claiming


def adapt(runner: Any) -> None:
    runner.DiscoverRunner.run_tests = claiming("django", runner.DiscoverRunner.run_tests)
