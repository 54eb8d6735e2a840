"""Jumar keeps what coding agents find. What this module exports is its Python API; see docs/python.md."""

import lazy_loader

# The names are in __init__.pyi. Each is imported on first use, so that the command line starts quickly.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
