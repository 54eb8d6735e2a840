"""The fork servers through which tests start `jumar`; see fork_server.py."""

import os
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from functools import cache
from itertools import cycle
from pathlib import Path
from subprocess import PIPE, Popen

PROGRAM = str(Path(__file__).with_name("fork_server.py"))
SERVERS = 2  # used in turn, so that one command and the next differ in their hash seed, as real ones do


def fixed_at_startup(variables):
    """Return what a fork cannot change: its network namespace, and the variables that Python reads once."""
    read_once = ("PYTHON", "LANG", "LC_", "LD_", "TZ")
    namespace = Path("/proc/thread-self/ns/net").resolve().name
    return namespace, {name: value for name, value in variables.items() if name.startswith(read_once)}


class Forks:
    def __init__(self):
        self._fixed = self._address = None
        self._turns = cycle(range(SERVERS))

    @contextmanager
    def serving(self):
        """Within the block, start each server when it is first needed."""
        variables = dict(os.environ)
        with tempfile.TemporaryDirectory() as folder, ExitStack() as servers:

            @cache
            def address(number):
                path = tempfile.mkdtemp(dir=folder) + "/socket"
                pipes = {"stdin": PIPE, "stdout": PIPE, "stderr": PIPE}
                server = Popen([sys.executable, PROGRAM, "serve", path], env=variables, cwd="/", **pipes)
                assert servers.enter_context(server).stdout.readline(), server.stderr.read()
                return path

            self._fixed, self._address = fixed_at_startup(variables), address
            yield
            self._fixed = None

    def command(self, script, variables):
        """Return the arguments that run a script of this Python's, through a fork where that is the same."""
        if fixed_at_startup(variables) != self._fixed:
            return [script]
        return [sys.executable, "-IS", PROGRAM, "run", self._address(next(self._turns)), script]


FORKS = Forks()
