"""How much faster two Dask workers score a harness than one, on tasks whose time goes to a tool.

python benchmarks/evolve_workers.py [--tasks 20] [--seconds 1]

The tasks are of the `code` domain. The harness asks a model that answers at once for a slow program, and
tries it with `tools.run`. That takes about --seconds of CPU on the worker. The model and the grading stay in
this process. The scheduler and the workers, of one thread each, are processes on this machine, so it needs
two idle cores.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

from distributed import Client

from jumar.config import ModelSettings
from jumar.evolve import method
from jumar.evolve.plan import ScoringJob
from jumar.models import Completion
from jumar.models.client import HttpModel
from jumar.project import Project
from jumar.runs import lifecycle
from jumar.sandbox import choose_sandbox
from jumar.usage import Usage

SLOW = "print(sum(number % 7 for number in range({})))"
HARNESS = """
def solve(task, tools):
    return "    return " + tools.run(tools.llm(task.question))["output"]
"""


def steps_in(seconds):
    """Return how many steps of the slow program take that much CPU here."""
    began = time.process_time()
    exec(SLOW.format(3_000_000), {"print": str})
    return round(3_000_000 * seconds / (time.process_time() - began) / 7) * 7


def start(stack, folder, role, *arguments):
    command = [sys.executable, "-m", f"distributed.cli.dask_{role}", "--host", "127.0.0.1", "--no-dashboard"]
    command += ["--dashboard-address", "127.0.0.1:0", "--scheduler-file", folder / "scheduler.json"]
    process = subprocess.Popen([*command, *arguments], cwd=folder, stderr=subprocess.DEVNULL)
    stack.callback(process.wait)
    stack.callback(process.terminate)


def score(scheduler, tasks, steps):
    """Return the run's seconds, by the clock and of CPU at home. Only the program's sum is right."""
    test = f"def check(total):\n    assert total() == {3 * steps}"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        rows = ({"prompt": f'def total():\n    """Task {n}."""\n', "task_id": str(n)} for n in range(tasks))
        lines = (json.dumps(row | {"entry_point": "total", "test": test}) for row in rows)
        (folder / "tasks.jsonl").write_text("\n".join(lines))
        (folder / "harness.py").write_text(HARNESS)
        job = ScoringJob(
            domain="code",
            tasks=folder / "tasks.jsonl",
            harness=str(folder / "harness.py"),
            solver=ModelSettings(model="instant", base_url="http://127.0.0.1/never-called"),
            scheduler=scheduler,
        )
        with (
            patch.object(HttpModel, "complete", lambda *_: Completion(SLOW.format(steps), Usage(1))),
            Project.open(folder) as project,
        ):
            began, used = time.perf_counter(), sum(os.times()[:4])
            result = lifecycle.start(project, method.SCORE, job)
            assert result.details.get("correct") == tasks, result.reason
            return time.perf_counter() - began, sum(os.times()[:4]) - used


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=20)
    parser.add_argument("--seconds", type=float, default=1)
    given = parser.parse_args()
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    print(f"Sandbox {choose_sandbox().name}, load {os.getloadavg()[0]:.1f}, {cores} cores to use")
    print("| Workers | Seconds | Against one worker | CPU at home, s |\n" + "|---" * 4 + "|")
    steps, found = steps_in(given.seconds), {}
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        os.environ.update(XDG_CACHE_HOME=f"{folder}/cache", XDG_CONFIG_HOME=f"{folder}/config")
        start(stack, folder, "scheduler", "--port", "0")
        client = Client(scheduler_file=folder / "scheduler.json", timeout=60, set_as_default=False)
        stack.callback(client.close)
        for workers in (1, 2):
            start(stack, folder, "worker", "--no-nanny", "--nthreads", "1")
            client.wait_for_workers(workers, timeout=60)
            score(client.scheduler.address, 4 * workers, 7)  # imports are paid for once
            found[workers], at_home = score(client.scheduler.address, given.tasks, steps)
            ratio = found[1] / found[workers]
            print(f"| {workers} | {found[workers]:.1f} | {ratio:.2f} | {at_home:.1f} |", flush=True)
