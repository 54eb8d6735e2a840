"""Start one sandboxed process, and kill all its descendants when it ends.

Jumar runs this file in a new Python, and holds the other end of the control socket. When that closes, because
the call is over or Jumar is dead, everything is killed too. The file starts once per call, so it imports
nothing slow: neither Jumar nor `pathlib`, `signal` or `typing`.
"""

# ruff: noqa: PTH118, PTH208

import ctypes
import marshal
import os
import select
import sys

import _signal  # type: ignore[import-not-found]  # isort: skip

MARK = "JUMAR_CALL"
PR_SET_PDEATHSIG, PR_SET_SECCOMP, PR_SET_CHILD_SUBREAPER, PR_SET_NO_NEW_PRIVS = 1, 22, 36, 38
LANDLOCK_RESTRICT_SELF = 446


def call(function: str, *arguments: object) -> int:
    """Call a function of the C library. Raise `OSError` if it fails."""
    words = (ctypes.c_long(word) if isinstance(word, int) else word for word in arguments)
    result: int = getattr(ctypes.CDLL(None, use_errno=True), function)(*words)
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def confine(ruleset: int, seccomp: bytes) -> None:
    call("prctl", PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)  # also keeps root from regaining capabilities at exec
    call("capset", (ctypes.c_uint32 * 2)(0x20080522, 0), bytes(24))
    call("syscall", LANDLOCK_RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)
    if seccomp:
        code = ctypes.create_string_buffer(seccomp)
        program = (ctypes.c_size_t * 2)(len(seccomp) // 8, ctypes.addressof(code))
        call("prctl", PR_SET_SECCOMP, 2, program, 0, 0)


def execute(argv: list[str], env: dict[str, str]) -> None:
    """Replace this process with `argv`, or exit with a shell's code for why that failed."""
    for ignored_by_python in (_signal.SIGPIPE, _signal.SIGXFSZ):
        _signal.signal(ignored_by_python, _signal.SIG_DFL)
    folders = [""] if "/" in argv[0] else env.get("PATH", os.defpath).split(":")
    code, problem = 127, "command not found"
    for folder in folders:
        try:
            os.execve(os.path.join(folder, argv[0]), argv, env)
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError as error:
            code, problem = 126, str(error.strerror)
    os.write(2, os.fsencode(f"{argv[0]}: {problem}\n"))
    os._exit(code)


def wait(child: int, control: int, wakeup: int) -> int:
    """Return the child's exit code, or 137 if the call ends first."""
    while control not in select.select([control, wakeup], [], [])[0]:
        if set(os.read(wakeup, 4096)) != {_signal.SIGCHLD}:
            break
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] == child:
                code = os.waitstatus_to_exitcode(ended[1])
                return code if code >= 0 else 128 - code
    return 137


def kill(pid: int) -> None:
    for target in (-pid, pid):
        try:  # noqa: SIM105 (contextlib is slow to import)
            os.kill(target, _signal.SIGKILL)
        except OSError:
            pass


def children() -> list[int]:
    found = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        try:
            os.waitid(os.P_PID, int(name), os.WEXITED | os.WNOHANG | os.WNOWAIT)
            found.append(int(name))
        except ChildProcessError:
            continue
    return found


def kill_adopted() -> None:
    """Kill children until none is left. On Linux every orphan becomes this process's child."""
    while found := children():
        for pid in found:
            kill(pid)
        for pid in found:
            os.waitpid(pid, 0)


def kill_marked(child: int, mark: str) -> None:
    """Kill the processes that inherited the marker variable, and their descendants."""
    import subprocess

    ended: set[str] = set()
    while True:
        ps = subprocess.run(["/bin/ps", "axeww", "-opid=", "-oppid=", "-ocommand="], capture_output=True)
        lines = ps.stdout.decode(errors="replace").splitlines()
        rows = [row for line in lines if len(row := line.split(None, 2)) == 3 and row[0].isdigit()]
        found = {str(child)} | {pid for pid, _, command in rows if f"{MARK}={mark}" in command}
        while more := {pid for pid, parent, _ in rows if parent in found} - found:
            found |= more
        if found <= ended:
            return
        for pid in found - ended:
            kill(int(pid))
        ended |= found


def main(control: int) -> int:
    os.set_inheritable(control, False)
    with open(control, "rb", closefd=False) as spec:
        argv, cwd, env, ruleset, seccomp, mark = marshal.loads(spec.read(int(spec.readline())))
    if not mark:
        call("prctl", PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    wakeup, alarm = os.pipe()
    os.set_blocking(alarm, False)
    _signal.set_wakeup_fd(alarm)
    for number in (_signal.SIGCHLD, _signal.SIGTERM, _signal.SIGINT, _signal.SIGHUP):
        _signal.signal(number, lambda *_: None)
    if (child := os.fork()) == 0:
        os.setsid()
        os.chdir(cwd)
        if not mark:
            call("prctl", PR_SET_PDEATHSIG, _signal.SIGKILL, 0, 0, 0)
        if ruleset is not None:
            confine(ruleset, seccomp)
        execute(argv, env | {MARK: mark} if mark else env)
    nothing = os.open(os.devnull, os.O_RDWR)
    for stream in range(3):
        os.dup2(nothing, stream)  # or the pipes would stay open after the child closes them
    try:
        return wait(child, os.dup(control), wakeup)  # `select` takes only low numbers
    finally:
        kill_marked(child, mark) if mark else kill_adopted()


def script() -> None:
    try:
        os._exit(main(int(sys.argv[1])))
    except Exception as error:
        os.write(int(sys.argv[1]), os.fsencode(str(error)))
        os._exit(125)
