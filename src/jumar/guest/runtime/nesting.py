"""Give one harness after another its own namespaces, inside a sandbox that starts only once.

The processes here run none of a harness's code, and learn nothing of it. It cannot name or signal them from
its namespace of processes, and cannot read or trace them from its namespace of users.
"""

from __future__ import annotations

import os
import sys

import _signal  # type: ignore[import-not-found]  # isort: skip

_STREAMS = {"stdin": os.O_RDONLY, "stdout": os.O_WRONLY, "stderr": os.O_WRONLY}
_NEW_USERS, _NEW_PROCESSES, _NEW_IPC = 0x10000000, 0x20000000, 0x08000000
_CAPABILITIES_VERSION = 0x20080522


def fork_for_each_harness(pipes: str) -> None:
    """Return once for each harness, in a new process whose streams are the named pipes in `pipes`."""
    before = set(sys.modules)
    import ctypes

    libc, header = ctypes.CDLL(None), (ctypes.c_uint32 * 2)(_CAPABILITIES_VERSION, 0)
    unshare, set_capabilities = libc.unshare, libc.capset
    for name in sys.modules.keys() - before:  # a harness may have modules of these names
        del sys.modules[name]
    while keeper := os.fork():
        if os.waitpid(keeper, 0)[1]:
            os._exit(1)
    if unshare(_NEW_USERS | _NEW_PROCESSES | _NEW_IPC):
        os._exit(1)
    _exchange(b'["free"]\n')
    streams = [os.open(f"{pipes}/{name}", mode) for name, mode in _STREAMS.items()]
    first = os.fork()
    for number, stream in enumerate(streams):
        if not first:
            os.dup2(stream, number)
        os.close(stream)
    if first:
        _exchange(b'["forked"]\n')
        os.kill(first, _signal.SIGKILL)
        os.write(1, b'["killed"]\n')
        os.waitpid(first, 0)  # the kernel ends every other process of the namespace before this returns
        os._exit(0)
    os.setsid()  # a signal to a group crosses namespaces
    if set_capabilities(header, bytes(24)):
        os._exit(1)


def _exchange(message: bytes) -> None:
    """Tell the host, and wait until it says to go on."""
    os.write(1, message)
    if not os.read(0, 64):
        os._exit(1)
