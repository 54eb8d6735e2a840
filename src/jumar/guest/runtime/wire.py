"""Exchange messages with the host, as one JSON array per line."""

from __future__ import annotations

import _thread
import enum
import json
import os
from collections.abc import Mapping

TYPE_CHECKING = False  # importing `typing` would slow every start
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, NoReturn

ANSWERED = 86  # how a case's process exits once it has told the host how it ended


class ToolError(RuntimeError):
    """The host refused a call, and says why."""


def _plain(value: object) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, enum.Enum):
        return value.value
    if hasattr(type(value), "__dataclass_fields__"):
        from dataclasses import fields

        return {field.name: getattr(value, field.name) for field in fields(value)}  # type: ignore[arg-type]
    raise TypeError(f"it holds a {type(value).__name__}, which JSON does not have")


_encoder = json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=_plain)


def encode(*message: object) -> bytes:
    return _encoder.encode(message).encode() + b"\n"


class Wire:
    def __init__(self) -> None:
        self.lock = _thread.allocate_lock()  # the code's threads call one at a time
        self.owner = 0  # the only process that may send messages for the case
        self._input = self._output = -1

    def open(self) -> None:
        """Move the pipe off the standard streams, where prints and reads would corrupt it."""
        self._input, self._output = os.dup(0), os.dup(1)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)

    def hand_over(self, argv: list[str]) -> NoReturn:
        """Become another program, which finds the pipe's two descriptors as its last arguments."""
        for descriptor in (self._input, self._output):
            os.set_inheritable(descriptor, True)
        os.execvp(argv[0], [*argv, str(self._input), str(self._output)])

    def write(self, line: bytes) -> None:
        rest = memoryview(line)
        while rest:
            rest = rest[os.write(self._output, rest) :]

    def read(self) -> Any:
        chunks = [b""]
        while not chunks[-1].endswith(b"\n"):  # the host never sends a second line unasked
            chunks.append(os.read(self._input, 1 << 16))
            if not chunks[-1]:
                os._exit(ANSWERED)
        return json.loads(b"".join(chunks))

    def abort(self, fault: str, error: str) -> NoReturn:
        """Fail the case in a way that the code cannot catch."""
        self.write(encode("fault", fault, error, False))
        os._exit(ANSWERED)


wire = Wire()


class Tools:
    """Each attribute is a function that the host runs."""

    ToolError = ToolError

    def __init__(self) -> None:
        self._names: list[str] | None = None  # None until a case begins
        self.calls_left = 0  # to `llm`, in this case

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.startswith("_") or (self._names is not None and name not in self._names):
            raise AttributeError(f"there is no tool {name!r}; there are: {', '.join(dir(self)) or 'none'}")
        return lambda *args, **kwargs: _call(name, args, kwargs)

    def __dir__(self) -> list[str]:
        return self._names or []


def _call(name: str, args: object, kwargs: object) -> Any:
    if os.getpid() != wire.owner:
        raise ToolError("tools can be called only during a case, and only from its own process")
    line = encode("call", name, args, kwargs)
    with wire.lock:
        wire.write(line)
        value, error = wire.read()
        if name == "llm" and tools.calls_left:
            tools.calls_left -= 1
    if error is not None:
        raise ToolError(error)
    return value


tools = Tools()
