"""The code that runs inside the sandbox, where this package is called `jumar_guest`.

It runs in the project's own interpreter, so it may use only the standard library of Python 3.8. Each imported
module slows every fork, so import late what few cases need.
"""

from .wire import ToolError, tools

__all__ = ["ToolError", "tools"]
