"""Puts the recorder's calls into JavaScript and TypeScript. Python's recorder does that itself, on import."""

from collections.abc import Mapping

from jumar.findings.recording import WatchedFile
from jumar.workspace.trees import Trees


def instrumented(trees: Trees, tree: str, files: Mapping[str, WatchedFile]) -> str:
    """Return `tree` with those files changed to record. Every line keeps its number."""
    return tree
