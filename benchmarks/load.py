"""What Jumar itself spends on a check that prints a lot, and on one that has many tests.

Times are CPU seconds, so other work on the machine changes them little. Jumar runs at a terminal.
"""

import argparse
import json
import os
import pty
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

TESTS_PER_FILE = 200
MEASURED = """
import atexit, json, os, resource, sys
from jumar.cli import main

def record():
    own, children = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    seconds = [usage.ru_utime + usage.ru_stime for usage in (own, children)]
    with open(os.environ["USAGE_FILE"], "w") as file:
        json.dump([*seconds, own.ru_maxrss / (1 << 20 if sys.platform == "darwin" else 1 << 10)], file)

atexit.register(record)
main()
"""


class Usage(NamedTuple):
    own: float
    children: float  # the check, git and the supervisor
    megabytes: float


def repository(root, files):
    root.mkdir()
    for name, text in files.items():
        (root / name).write_text(text)
    identity = ["-c", "user.name=Benchmark", "-c", "user.email=benchmark@localhost"]
    for command in (["init"], ["add", "."], ["commit", "-m", "Start"]):
        subprocess.run(["git", *identity, *command], cwd=root, check=True, capture_output=True)
    return root


def verify(root, check):
    """Return what `jumar verify` used. The plain process runs the check, so that its time is counted."""
    usage, (screen, terminal) = root.with_suffix(".json"), pty.openpty()
    folders = {f"XDG_{name}_HOME": str(root.parent / name) for name in ("CACHE", "CONFIG")}
    env = os.environ | folders | {"USAGE_FILE": str(usage), "JUMAR_SANDBOX": "process", "TERM": "xterm"}
    command = [sys.executable, "-c", MEASURED, "verify", "--check", check]
    with subprocess.Popen(command, cwd=root, env=env, stdout=terminal, stderr=terminal) as process:
        os.close(terminal)
        with suppress(OSError):  # Linux ends a terminal's output with an error
            while os.read(screen, 1 << 16):
                pass
    os.close(screen)
    if process.returncode:
        sys.exit(f"`jumar verify --check '{check}'` exited with {process.returncode}.")
    return Usage(*json.loads(usage.read_text()))


def measure_output(folder):
    root = repository(folder / "output", {"README": "A project.\n"})
    verify(root, "true")  # makes the key, the store and the slot
    idle = verify(root, "true")
    print(f"No output: {idle.own:.2f} s, {idle.megabytes:.0f} MB of memory")
    for megabytes in (20, 200, 2000):
        used = verify(root, f'yes "$PWD/src/module.py: a line of a log" | head -c {megabytes}000000')
        print(
            f"{megabytes} MB of output: {used.own:.2f} s, or {megabytes / used.own:,.0f} MB/s with start-up;"
            f" {used.own / used.children:.1f} times the writer's time; {used.megabytes:.0f} MB of memory"
        )


def measure_tests(folder, tests):
    module = "".join(f"def test_{n}():\n    assert {n} + 1 > {n}\n" for n in range(TESTS_PER_FILE))
    root = repository(folder / "tests", {f"test_{n}.py": module for n in range(tests // TESTS_PER_FILE)})
    check = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {sys.executable} -m pytest -q -p no:cacheprovider"
    bare = ["sh", "-c", f"PYTHONDONTWRITEBYTECODE=1 {check}"]
    # Both run at once, so that whatever slows the machine slows both alike.
    with subprocess.Popen(bare, cwd=root, stdout=subprocess.DEVNULL) as process:
        used = verify(root, check)
        usage = os.wait4(process.pid, 0)[2]
    alone = usage.ru_utime + usage.ru_stime
    print(f"{tests:,} tests: pytest alone {alone:.1f} s; with the probe and git {used.children:.1f} s")
    print(f"Jumar's process: {used.own:.2f} s, or {used.own / alone:.1%} of pytest alone")
    print(f"All that Jumar adds: {(used.own + used.children) / alone - 1:.1%}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tests", type=int, default=20_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        measure_output(Path(folder))
        measure_tests(Path(folder), options.tests)


if __name__ == "__main__":
    main()
