"""Approved counterexamples become a specification that can regenerate the code. See docs/sketches.md.

The parameter `workshop` is the `SketchContext` that `Project.workshop` gives.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from jumar.sketch.advancing import advance as advance
    from jumar.sketch.analysis.curation import audit as audit
    from jumar.sketch.analysis.curation import curate as curate
    from jumar.sketch.analysis.holes import holes as holes
    from jumar.sketch.analysis.regeneration import regenerate as regenerate
    from jumar.sketch.cases.case import Case as Case
    from jumar.sketch.cases.files import CaseFile as CaseFile
    from jumar.sketch.context import SketchContext as SketchContext
    from jumar.sketch.decisions.approvals import Answer as Answer
    from jumar.sketch.decisions.proposals import propose as propose
    from jumar.sketch.decisions.proposals import try_case as try_case
    from jumar.sketch.events import Roles as Roles
    from jumar.sketch.gate.results import run_gate as run_gate
    from jumar.sketch.provenance.links import generations as generations
    from jumar.sketch.provenance.links import links as links
    from jumar.sketch.provenance.links import why as why
    from jumar.sketch.spec.definition import Sketch as Sketch

# Module: its names. A module is imported on first use, so that `jumar verify` loads only the gate.
_EXPORTS = {
    "cases.files": ["CaseFile"],
    "cases.case": ["Case"],
    "analysis.curation": ["audit", "curate"],
    "decisions.approvals": ["Answer"],
    "spec.definition": ["Sketch"],
    "events": ["Roles"],
    "analysis.holes": ["holes"],
    "decisions.proposals": ["propose", "try_case"],
    "provenance.links": ["generations", "links", "why"],
    "analysis.regeneration": ["regenerate"],
    "gate.results": ["run_gate"],
    "advancing": ["advance"],
    "context": ["SketchContext"],
}
__all__ = [name for names in _EXPORTS.values() for name in names] + ["Workshop"]


def __getattr__(name: str) -> object:
    name = "SketchContext" if name == "Workshop" else name  # its name in the first release
    for module, names in _EXPORTS.items():
        if name in names:
            return getattr(importlib.import_module(f"jumar.sketch.{module}"), name)
    raise AttributeError(f"module 'jumar.sketch' has no attribute {name!r}")
