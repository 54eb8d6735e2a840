"""Run jobs on Dask workers that call back to the host, which alone holds keys, caches and budgets.

All messages are JSON in the scheduler's queues, so a worker needs no route to the host and no shared disk.
"""

import json
import logging
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from typing import Any

from jumar.errors import Abstention, JumarError, UsageError, require_extra

Ask = Callable[[Any], Any]
"""Sends a JSON value to the host, and returns the host's answer."""

Job = Callable[[Any, Ask], Any]
"""A module's function of a JSON argument, which returns JSON. A worker imports it by name."""

SECONDS_TO_CONNECT = 10
SECONDS_WITHOUT_WORKERS = 60
POLL_SECONDS = 1
MAX_ATTEMPTS = 4


class _WorkerLost(Exception):
    pass


class Cluster:
    """A connection to a Dask scheduler. Threads may share it: each call blocks until its job is done."""

    def __init__(self, address: str) -> None:
        require_extra("cluster", "distributed", "A cluster")
        from distributed import Client
        from distributed.comm.addressing import get_address_host

        logging.getLogger("distributed").setLevel(logging.CRITICAL)  # its errors are reported here, once
        self._address = address
        with self._abstaining():
            try:
                get_address_host(address)  # a client that fails on the scheme hangs when it is collected
                self._client: Any = Client(address, timeout=SECONDS_TO_CONNECT, set_as_default=False)  # type: ignore[no-untyped-call]
            except ValueError as error:
                raise UsageError("bad-scheduler", f"{address} is not a scheduler address: {error}.") from None

    @property
    def threads(self) -> int:
        """How many jobs the workers can run at once."""
        with self._abstaining():
            return sum(self._client.nthreads().values())

    def close(self) -> None:
        self._client.close()

    def call(self, job: Job, argument: object, host: Callable[[], AbstractContextManager[Ask]]) -> Any:
        """Run `job` on a worker. If that worker dies the job starts again, with a new `host` to answer it."""
        for _ in range(MAX_ATTEMPTS):
            with suppress(_WorkerLost), host() as answer:
                return self._attempt(job, argument, answer)
        raise Abstention("cluster-failed", f"One job lost {MAX_ATTEMPTS} workers. See the workers' logs.")

    def _attempt(self, job: Job, argument: object, answer: Ask) -> Any:
        name = f"jumar-{uuid.uuid4().hex}"
        with self._abstaining():
            up, down = _queues(name, self._client)
            future = self._client.submit(_work, job, json.dumps(argument), name, key=name)
        try:
            self._receive(up, future)
            reply = None  # the first reply starts the job
            while True:
                with self._abstaining():
                    down.put(json.dumps(reply))
                match self._receive(up, future):
                    case ["ask", question]:
                        reply = answer(question)
                    case ["done", value]:
                        return value
                    case ["halt", code, message]:
                        raise Abstention("cluster-failed", f"On a worker: {message} [{code}]")
                    case _:  # Dask restarted the job, so the host's side must restart too
                        raise _WorkerLost
        finally:
            with suppress(Abstention), self._abstaining():
                future.release()
                up.close()
                down.close()

    def _receive(self, up: Any, future: Any) -> Any:
        had_workers = time.monotonic()
        while True:
            status = future.status  # read first, since a job sends its result before it ends
            with self._abstaining(), suppress(TimeoutError):
                return json.loads(up.get(timeout=POLL_SECONDS))
            if status == "error" and type(failure := future.exception()).__name__ != "KilledWorker":
                problem = f"A worker failed with {failure!r}. Does it have this version of Jumar?"
                raise Abstention("cluster-failed", problem)
            if status != "pending":
                raise _WorkerLost
            had_workers = time.monotonic() if self.threads else had_workers
            if time.monotonic() - had_workers > SECONDS_WITHOUT_WORKERS:
                raise Abstention("cluster-failed", f"{self._address} has no workers. Start one, and resume.")

    @contextmanager
    def _abstaining(self) -> Iterator[None]:
        try:
            yield
        except JumarError:
            raise
        except Exception as error:  # Dask has no one class for a lost connection
            problem = f"Cannot reach the Dask scheduler at {self._address} ({error})."
            raise Abstention("cluster-unreachable", problem) from None


def open_cluster(address: str) -> AbstractContextManager[Cluster]:
    return closing(Cluster(address))


def _queues(name: str, client: Any) -> tuple[Any, Any]:
    from distributed import Queue

    return Queue(f"{name}-up", client), Queue(f"{name}-down", client)  # type: ignore[no-untyped-call]


def _work(job: Job, argument: str, name: str) -> None:
    from distributed import get_client, get_worker

    up, down = _queues(name, get_client())

    def request(*message: object) -> Any:
        up.put(json.dumps(message))
        while get_worker().state.tasks[name].state == "executing":  # until the host releases the job
            with suppress(TimeoutError):
                return json.loads(down.get(timeout=POLL_SECONDS))
        raise ConnectionAbortedError

    try:
        request("begin")
        up.put(json.dumps(["done", job(json.loads(argument), lambda question: request("ask", question))]))
    except JumarError as error:
        up.put(json.dumps(["halt", error.reason.code, error.reason.message]))
    except ConnectionAbortedError:
        pass
    finally:
        up.close()
        down.close()
