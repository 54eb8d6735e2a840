"""Approved counterexamples become a specification that can regenerate the code. See docs/sketches.md.

The parameter `workshop` is the `SketchContext` that `Project.workshop` gives.
"""

import lazy_loader

# The names are in __init__.pyi. Each is imported on first use, so that `jumar verify` loads only the gate.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
