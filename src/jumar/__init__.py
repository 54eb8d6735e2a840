"""Jumar keeps what coding agents find. What this module exports is its Python API; see docs/python.md."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from jumar.admission.receipts import Receipt as Receipt
    from jumar.admission.receipts import verify_receipt as verify_receipt
    from jumar.config import AgentSettings as AgentSettings
    from jumar.config import Caps as Caps
    from jumar.errors import JumarError as JumarError
    from jumar.errors import UsageError as UsageError
    from jumar.evolve.harness.embedded import HarnessFailed as HarnessFailed
    from jumar.evolve.harness.embedded import open_harness as open_harness
    from jumar.guest import ToolError as ToolError
    from jumar.project import Project as Project
    from jumar.store.runs import Result as Result
    from jumar.verdict import Verdict as Verdict

# Name: its module, which is imported on first use so that the command line starts quickly.
_EXPORTS = {
    "AgentSettings": "config",
    "Caps": "config",
    "HarnessFailed": "evolve.harness.embedded",
    "JumarError": "errors",
    "Project": "project",
    "Receipt": "admission.receipts",
    "Result": "store.runs",
    "ToolError": "guest",
    "UsageError": "errors",
    "Verdict": "verdict",
    "open_harness": "evolve.harness.embedded",
    "verify_receipt": "admission.receipts",
}
__all__ = list(_EXPORTS)


def __getattr__(name: str) -> object:
    if name not in _EXPORTS:
        raise AttributeError(f"module 'jumar' has no attribute {name!r}")
    return getattr(importlib.import_module(f"jumar.{_EXPORTS[name]}"), name)
