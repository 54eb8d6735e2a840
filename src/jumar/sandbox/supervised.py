"""Start a process under `supervisor.py`, so that no descendant outlives it."""

import marshal
import os
import socket
import subprocess
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from jumar.errors import Abstention
from jumar.sandbox.protocol import Launch

ADOPTS_ORPHANS = sys.platform == "linux"
SECONDS_TO_END = 10  # only a process that is stuck in the kernel takes longer

_SUPERVISOR = "import sys; sys.path.append(sys.argv[2]); import supervisor; supervisor.script()"
_running: set["SupervisedProcess"] = set()


class SupervisedProcess(subprocess.Popen[bytes]):
    def __init__(self, stderr: int, ruleset: int | None) -> None:
        self.interrupted = False
        self.control, theirs = socket.socketpair()
        with theirs:
            super().__init__(
                [sys.executable, "-ISc", _SUPERVISOR, str(theirs.fileno()), str(Path(__file__).parent)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stderr,
                cwd="/",
                env={name: os.environ[name] for name in ("LD_LIBRARY_PATH", "LANG") if name in os.environ},
                pass_fds=[fd for fd in (theirs.fileno(), ruleset) if fd is not None],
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
def supervise(
    launch: Launch, stderr: int, ruleset: int | None = None, seccomp: bytes = b""
) -> Iterator[SupervisedProcess]:
    """Start the process, and end it on exit. Raise `Abstention` if the supervisor fails."""
    mark = "" if ADOPTS_ORPHANS else uuid.uuid4().hex
    argv = [os.fspath(word) for word in launch.argv]
    spec = marshal.dumps((argv, str(launch.cwd), dict(launch.env), ruleset, seccomp, mark))
    try:
        process = SupervisedProcess(stderr, ruleset)
    except OSError as error:
        raise failure(str(error)) from error
    _running.add(process)
    try:
        with suppress(ConnectionError):
            process.control.sendall(b"%d\n%s" % (len(spec), spec))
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
