"""Run a process under `supervisor.py`, so that no descendant outlives it. Every sandbox builds on this."""

import marshal
import os
import selectors
import socket
import sys
import time
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from subprocess import PIPE, STDOUT, Popen
from typing import IO

from jumar.errors import Abstention
from jumar.sandbox.launch import Launch
from jumar.sandbox.output import CHUNK_BYTES, SAMPLE_SECONDS, OutputBuffer, OutputSampler, Watch

ADOPTS_ORPHANS = sys.platform == "linux"
SECONDS_TO_END = 10  # only a process that is stuck in the kernel takes longer

_LONGEST_STEP_SECONDS = 0.5  # a step takes longer only while Jumar itself is held up
_TRICKLE_SECONDS = 0.02
_SUPERVISOR = "import sys; sys.path.append(sys.argv[2]); import supervisor; supervisor.script()"
_running: set["SupervisedProcess"] = set()


@dataclass(frozen=True)
class Completed:
    exit_code: int  # as a shell gives it: 127 for a missing program, 128 + N for a signal
    output: str  # standard output and error, interleaved; only the head and tail if very long
    seconds: float
    timed_out: bool = False


class SupervisedProcess(Popen[bytes]):
    stdin: IO[bytes]
    stdout: IO[bytes]

    def __init__(self, stderr: int, ruleset: int | None) -> None:
        self.interrupted = False
        self.control, theirs = socket.socketpair()
        with theirs:
            super().__init__(
                [sys.executable, "-ISc", _SUPERVISOR, str(theirs.fileno()), str(Path(__file__).parent)],
                stdin=PIPE,
                stdout=PIPE,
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


class Sandbox:
    """Runs processes without confinement. Each subclass confines them in its own way."""

    name = "process"
    confines = False  # whether it enforces `Access`
    can_mount = False

    @property
    def can_overlay(self) -> bool:
        return False

    def can_record_writes(self, folder: Path) -> bool:
        """Return whether an overlay can leave its writes below `folder`."""
        return False

    def problem(self) -> str | None:
        """Return why this sandbox does not work on this machine, or None."""
        return None

    def start(self, launch: Launch, stderr: int = PIPE) -> AbstractContextManager[SupervisedProcess]:
        """Start the process with pipes. Leaving the context, or Jumar's death, ends every descendant."""
        assert not launch.access.moved, "needs a sandbox that can mount"
        return supervise(launch, stderr)

    def run(
        self,
        launch: Launch,
        *,
        timeout: float,
        stdin: bytes = b"",
        watch: Watch | None = None,
        progress: Watch | None = None,
    ) -> Completed:
        """Run the process until it exits, or kill it after `timeout` seconds.

        `watch` gets every line, and `progress` only the latest, a few times a second. The process is not
        charged for the time that `progress` takes, nor for a time in which Jumar is suspended.
        """
        with self.start(launch, STDOUT) as process, selectors.DefaultSelector() as selector:
            output, unsent, in_time = OutputBuffer(watch), memoryview(stdin), False
            seconds, sampler = 0.0, OutputSampler(output, progress)
            reader, writer = process.stdout.fileno(), process.stdin.fileno()
            os.set_blocking(reader, False)
            os.set_blocking(writer, False)
            selector.register(process.control, selectors.EVENT_READ)
            selector.register(reader, selectors.EVENT_READ)
            selector.register(writer, selectors.EVENT_WRITE)
            while not in_time and seconds < timeout:
                began = time.monotonic()
                ready = {key.fd for key, _ in selector.select(min(timeout - seconds, SAMPLE_SECONDS))}
                in_time = process.control.fileno() in ready
                if reader in ready and not output.read(reader):
                    selector.unregister(reader)
                if writer in ready and not (unsent := _write(writer, unsent)):
                    selector.unregister(writer)
                    process.stdin.close()
                if ready == {reader} and sampler.trickles:
                    time.sleep(_TRICKLE_SECONDS)  # or each of a runner's dots would wake Jumar
                seconds += min(time.monotonic() - began, _LONGEST_STEP_SECONDS)
                sampler.sample(seconds)
            process.end()
            return Completed(process.returncode, output.finish(reader), seconds, not in_time)


def _write(writer: int, unsent: memoryview) -> memoryview:
    try:
        return unsent[os.write(writer, unsent[:CHUNK_BYTES]) :]
    except BlockingIOError:
        return unsent
    except BrokenPipeError:
        return unsent[:0]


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
