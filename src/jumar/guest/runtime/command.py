"""Run any program for one case: a JSON line in, a JSON line out."""

from __future__ import annotations

import contextlib
import json
import os
import signal
import subprocess
import threading

from .wire import ToolError, tools, wire

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import IO, Any


def run(argv: list[str], case: object, max_bytes: int) -> object:  # noqa: RET503 (`abort` exits)
    """Return the program's answer. Its input ends after one line, so it may read a line or everything."""
    pipes = {
        name: os.path.join(os.environ["TMPDIR"], f".{name}")
        for name in ("JUMAR_TOOL_CALL", "JUMAR_TOOL_REPLY")
    }
    for path in pipes.values():
        os.mkfifo(path)
    threading.Thread(target=_relay, args=tuple(pipes.values()), daemon=True).start()
    program = subprocess.Popen(
        argv,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env={**os.environ, **pipes},
        start_new_session=True,
    )
    assert program.stdout
    try:
        threading.Thread(target=_feed, args=(program.stdin, case), daemon=True).start()
        return _read_answer(program.stdout, max_bytes)
    except ValueError:
        code = program.wait()
    finally:
        with contextlib.suppress(OSError):
            os.killpg(program.pid, signal.SIGKILL)
        program.wait()
    if code in (-signal.SIGXFSZ, 128 + signal.SIGXFSZ):
        wire.abort("disk", "")
    if code:
        wire.abort("exit", f"It exited with code {code} before it answered.")
    wire.abort("garbage", "It printed no line that is a JSON object.")


def _feed(pipe: IO[bytes], case: object) -> None:
    with contextlib.suppress(OSError), pipe:
        pipe.write(json.dumps(case, ensure_ascii=False).encode(errors="backslashreplace") + b"\n")


def _read_answer(pipe: IO[bytes], max_bytes: int) -> Any:
    """Return the first line that is a JSON object, or else all of the output as one value."""
    printed = []
    for line in iter(lambda: pipe.readline(max_bytes + 1), b""):
        if line.startswith(b"{"):
            with contextlib.suppress(ValueError):
                return json.loads(line)
        printed.append(line)
        os.write(2, line)  # where the host counts it
    return json.loads(b"".join(printed))


def _relay(calls: str, replies: str) -> None:
    while True:
        with open(calls, "rb") as pipe:
            request = pipe.read()
        try:
            call = json.loads(request)
            reply = {"value": getattr(tools, call["tool"])(*call.get("args", ()), **call.get("kwargs", {}))}
        except (ToolError, AttributeError) as error:
            reply = {"error": str(error)}
        except (ValueError, TypeError, KeyError):
            reply = {"error": 'a call is one JSON object, such as {"tool": "llm", "args": ["Hello"]}'}
        with contextlib.suppress(OSError), open(replies, "wb") as answer:
            answer.write(json.dumps(reply).encode() + b"\n")
