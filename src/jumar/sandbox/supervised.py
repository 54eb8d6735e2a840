"""Start a process under `supervisor.py`, so that no descendant outlives it."""

import marshal
import os
import socket
import subprocess
import sys
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from jumar.errors import Abstention

ADOPTS_ORPHANS = sys.platform == "linux"
SECONDS_TO_END = 10  # only a process that is stuck in the kernel takes longer

_SUPERVISOR = "import sys; sys.path.append(sys.argv[2]); import supervisor; supervisor.script()"
_running: set["SupervisedProcess"] = set()


@dataclass(frozen=True)
class ProcessSpec:
    argv: Sequence[str]
    cwd: Path
    env: Mapping[str, str]
    ruleset: int | None = None  # Landlock's
    seccomp: bytes = b""

    def encode(self) -> bytes:
        mark = "" if ADOPTS_ORPHANS else uuid.uuid4().hex
        argv = [os.fspath(word) for word in self.argv]
        body = marshal.dumps((argv, str(self.cwd), dict(self.env), self.ruleset, self.seccomp, mark))
        return b"%d\n%s" % (len(body), body)


class SupervisedProcess(subprocess.Popen[bytes]):
    def __init__(self, spec: ProcessSpec, stderr: int) -> None:
        self.interrupted = False
        self.control, theirs = socket.socketpair()
        rulesets = [] if spec.ruleset is None else [spec.ruleset]
        with theirs:
            super().__init__(
                [sys.executable, "-ISc", _SUPERVISOR, str(theirs.fileno()), str(Path(__file__).parent)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stderr,
                cwd="/",
                env={name: os.environ[name] for name in ("LD_LIBRARY_PATH", "LANG") if name in os.environ},
                pass_fds=[theirs.fileno(), *rulesets],
                start_new_session=True,  # it must outlive a signal to Jumar's group, to clean up
            )

    def send_signal(self, sig: int) -> None:
        """End every descendant, but not the supervisor. `kill` and `terminate` call this too."""
        with suppress(OSError):
            self.control.shutdown(socket.SHUT_WR)

    def end(self) -> None:
        """Kill the process and its descendants, and wait for the supervisor to exit."""
        self.kill()
        self.control.settimeout(SECONDS_TO_END)
        try:
            with suppress(ConnectionError):
                self.control.recv(1, socket.MSG_PEEK)  # wakes at once, where `wait` with a limit would poll
            self.wait()
        except TimeoutError:
            raise failure("a process did not end when it was killed") from None

    def problem(self) -> str:
        """Return why the supervisor, which has exited, failed. The text is empty if it did not."""
        if self.returncode < 0:
            return f"its supervisor was killed by signal {-self.returncode}"
        try:
            return os.fsdecode(self.control.recv(4096))
        except ConnectionError:
            return "its supervisor did not start"


def failure(cause: str) -> Abstention:
    return Abstention("sandbox-failed", f"The sandbox could not run a command: {cause}. See `jumar doctor`.")


@contextmanager
def supervise(spec: ProcessSpec, stderr: int) -> Iterator[SupervisedProcess]:
    """Start the process, and end it on exit. Raise `Abstention` if the supervisor fails."""
    message = spec.encode()
    try:
        process = SupervisedProcess(spec, stderr)
    except OSError as error:
        raise failure(str(error)) from error
    _running.add(process)
    try:
        with suppress(ConnectionError):
            process.control.sendall(message)
        yield process
    finally:
        _running.discard(process)
        process.end()
        problem = process.problem()
        for stream in (process.stdin, process.stdout, process.stderr, process.control):
            with suppress(OSError):
                if stream:
                    stream.close()
    if process.interrupted:
        raise KeyboardInterrupt
    if problem:
        raise failure(problem)


def interrupt() -> None:
    """Pass Ctrl-C on to the other threads: end their processes, and raise `KeyboardInterrupt` there."""
    for process in _running.copy():
        process.interrupted = True
        process.kill()
