"""What runs inside the sandbox, where this package is called `jumar_guest`.

It runs in the project's own interpreter, so it needs only the standard library of Python 3.8. Every
module that it imports makes each fork dearer: import late what few cases need.
"""

from .wire import ToolError, tools

__all__ = ["ToolError", "tools"]
