"""Jobs on Dask workers that call back to the host, which alone holds keys, caches and budgets.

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
SECONDS_BETWEEN_LOOKS = 1
MOST_ATTEMPTS = 4


class _WorkerLost(Exception):
    pass


class Cluster:
    """Safe for many threads: each call holds its thread until the job is done."""

    def __init__(self, address: str) -> None:
        require_extra("cluster", "distributed", "A cluster")
        from distributed import Client
        from distributed.comm.addressing import get_address_host

        logging.getLogger("distributed").setLevel(logging.CRITICAL)  # its faults are reported here, once
        self._address = address
        with self._guarded():
            try:
                get_address_host(address)  # a client that fails on the scheme hangs when it is collected
                self._client: Any = Client(address, timeout=SECONDS_TO_CONNECT, set_as_default=False)  # type: ignore[no-untyped-call]
            except ValueError as error:
                raise UsageError("bad-scheduler", f"{address} is no scheduler's address: {error}.") from None

    @property
    def threads(self) -> int:
        """How many jobs the workers can run at once."""
        with self._guarded():
            return sum(self._client.nthreads().values())

    def close(self) -> None:
        self._client.close()

    def call(self, job: Job, argument: object, host: Callable[[], AbstractContextManager[Ask]]) -> Any:
        """Run `job` on a worker. If that worker dies the job starts again, with a new `host` to answer it."""
        for _ in range(MOST_ATTEMPTS):
            with suppress(_WorkerLost), host() as answer:
                return self._attempt(job, argument, answer)
        raise Abstention("cluster-failed", f"One job lost {MOST_ATTEMPTS} workers. See the workers' logs.")

    def _attempt(self, job: Job, argument: object, answer: Ask) -> Any:
        name = f"jumar-{uuid.uuid4().hex}"
        with self._guarded():
            up, down = _queues(name, self._client)
            future = self._client.submit(_work, job, json.dumps(argument), name, key=name)
        try:
            self._hear(up, future)
            reply = None  # the word to begin
            while True:
                with self._guarded():
                    down.put(json.dumps(reply))
                match self._hear(up, future):
                    case ["ask", question]:
                        reply = answer(question)
                    case ["done", value]:
                        return value
                    case ["halt", code, message]:
                        raise Abstention("cluster-failed", f"On a worker: {message} [{code}]")
                    case _:  # Dask has begun the job anew, and the host's side must begin anew with it
                        raise _WorkerLost
        finally:
            with suppress(Abstention), self._guarded():
                future.release()
                up.close()
                down.close()

    def _hear(self, up: Any, future: Any) -> Any:
        manned = time.monotonic()
        while True:
            status = future.status  # before the look, since a job speaks before it ends
            with self._guarded(), suppress(TimeoutError):
                return json.loads(up.get(timeout=SECONDS_BETWEEN_LOOKS))
            if status == "error" and type(failure := future.exception()).__name__ != "KilledWorker":
                problem = f"A worker failed with {failure!r}. Does it have this version of Jumar?"
                raise Abstention("cluster-failed", problem)
            if status != "pending":
                raise _WorkerLost
            manned = time.monotonic() if self.threads else manned
            if time.monotonic() - manned > SECONDS_WITHOUT_WORKERS:
                raise Abstention("cluster-failed", f"{self._address} has no workers. Start one, and resume.")

    @contextmanager
    def _guarded(self) -> Iterator[None]:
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
    """The worker's side of one attempt."""
    from distributed import get_client, get_worker

    up, down = _queues(name, get_client())

    def exchange(*message: object) -> Any:
        up.put(json.dumps(message))
        while get_worker().state.tasks[name].state == "executing":  # until the host lets go of the job
            with suppress(TimeoutError):
                return json.loads(down.get(timeout=SECONDS_BETWEEN_LOOKS))
        raise ConnectionAbortedError

    try:
        exchange("begin")
        up.put(json.dumps(["done", job(json.loads(argument), lambda question: exchange("ask", question))]))
    except JumarError as error:
        up.put(json.dumps(["halt", error.reason.code, error.reason.message]))
    except ConnectionAbortedError:
        pass
    finally:
        up.close()
        down.close()
