"""Approved counterexamples become a specification that can regenerate the code. See docs/sketches.md.

Every function takes a `Workshop`, which is `Project.workshop`.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from jumar.sketch.casefiles import CaseFile as CaseFile
    from jumar.sketch.cases import Case as Case
    from jumar.sketch.curation import audit as audit
    from jumar.sketch.curation import curate as curate
    from jumar.sketch.decisions import Answer as Answer
    from jumar.sketch.definition import Sketch as Sketch
    from jumar.sketch.events import Roles as Roles
    from jumar.sketch.gaps import holes as holes
    from jumar.sketch.proposals import propose as propose
    from jumar.sketch.proposals import try_case as try_case
    from jumar.sketch.provenance import generations as generations
    from jumar.sketch.provenance import links as links
    from jumar.sketch.provenance import why as why
    from jumar.sketch.regeneration import regenerate as regenerate
    from jumar.sketch.report import run_gate as run_gate
    from jumar.sketch.runs import advance as advance
    from jumar.sketch.workshop import Workshop as Workshop

# Module: its names. A module is imported on first use, so that `jumar verify` loads only the gate.
_EXPORTS = {
    "casefiles": ["CaseFile"],
    "cases": ["Case"],
    "curation": ["audit", "curate"],
    "decisions": ["Answer"],
    "definition": ["Sketch"],
    "events": ["Roles"],
    "gaps": ["holes"],
    "proposals": ["propose", "try_case"],
    "provenance": ["generations", "links", "why"],
    "regeneration": ["regenerate"],
    "report": ["run_gate"],
    "runs": ["advance"],
    "workshop": ["Workshop"],
}
__all__ = [name for names in _EXPORTS.values() for name in names]


def __getattr__(name: str) -> object:
    for module, names in _EXPORTS.items():
        if name in names:
            return getattr(importlib.import_module(f"jumar.sketch.{module}"), name)
    raise AttributeError(f"module 'jumar.sketch' has no attribute {name!r}")
