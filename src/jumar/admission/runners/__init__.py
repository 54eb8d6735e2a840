"""Runs a check's command, and learns from its test runners what each test did. See docs/runners.md."""

from jumar.admission.runners.commands import missing_program
from jumar.admission.runners.run import run_tests

__all__ = ["missing_program", "run_tests"]
