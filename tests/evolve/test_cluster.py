import socket
import subprocess
import sys
import threading
from contextlib import ExitStack

import psutil
import pytest

from jumar import cluster
from jumar.errors import Abstention
from jumar.evolve.plan import HarnessLimits
from support.evolution import Scripted, project_in, solver
from support.model_server import ModelServer

distributed = pytest.importorskip("distributed")

# It asks the same thing twice, goes over its budget and uses the domain's tool: all state of the host's.
BUSY = """
def solve(task, tools):
    drafts = [tools.llm(task.question + " Be careful, slowly.", temperature=1) for _ in range(2)]
    print(tools.sql(drafts[0]))
    try:
        tools.llm("One too many.")
    except tools.ToolError as error:
        print(error)
    return drafts[-1]
"""


@pytest.fixture
def dask(tmp_path):
    """A scheduler's address, and two workers: processes of their own, on loopback."""
    file = tmp_path / "scheduler.json"
    with ExitStack() as stack:

        def start(role, *arguments):
            command = [
                sys.executable,
                "-m",
                f"distributed.cli.dask_{role}",
                "--host",
                "127.0.0.1",
                "--no-dashboard",
            ]
            local = ["--dashboard-address", "127.0.0.1:0", "--scheduler-file", file]
            process = subprocess.Popen(
                [*command, *local, *arguments], cwd=tmp_path, stderr=subprocess.DEVNULL
            )
            stack.callback(process.wait)
            stack.callback(process.kill)
            return process

        start("scheduler", "--port", "0")
        workers = [start("worker", "--no-nanny", "--nthreads", "1") for _ in range(2)]
        with distributed.Client(scheduler_file=file, timeout=60, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
            yield client.scheduler.address, workers


def outcome(result, past):
    untimed = {"seconds": True, "waited": True, "steps": {"__all__": {"seconds"}}}
    traces = {
        (batch.number, name): [trace.model_dump(exclude=untimed) for trace in past.traces(batch.number, name)]
        for batch in past.batches
        for name in batch.pool
    }
    commits = [(batch.proposals, batch.committed, batch.measured) for batch in past.batches]
    return result.verdict, result.tree, result.details["scores"], result.usage, commits, traces


def test_two_workers_one_killed_midway_give_a_local_runs_results(tmp_path, dask):
    address, workers = dask
    killed, once = [], threading.Lock()

    def solver_that_kills(call):
        if "slowly" in call.prompt and once.acquire(blocking=False):
            killed.append(next(worker for worker in workers if psutil.Process(worker.pid).children()))
            killed[0].kill()  # it has a sandbox, so it is in the middle of a task
        return solver(call)

    outcomes = []
    for name, script, scheduler in (("local", solver, None), ("dask", solver_that_kills, address)):
        with project_in(tmp_path / name) as project, ModelServer(script) as server:
            agent = Scripted(lambda request, workspace: BUSY if request.revision == 1 else "import nothing")
            found = project.evolve(
                server, agent, scheduler=scheduler, workers=2, budget=HarnessLimits(calls=2)
            )
            outcomes.append(outcome(*found))

    assert killed[0].wait() == -9
    assert outcomes[0] == outcomes[1]
    assert outcomes[1][2]["committed"]["correct"] == 4
    assert "budget of 2 calls" in outcomes[1][5][1, "h1"][0]["output"]


def test_a_scheduler_that_is_not_there_abstains(monkeypatch):
    monkeypatch.setattr(cluster, "SECONDS_TO_CONNECT", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        with pytest.raises(Abstention, match="Cannot reach the Dask scheduler"):
            cluster.open_cluster(f"tcp://127.0.0.1:{silent.getsockname()[1]}")
