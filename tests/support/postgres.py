"""A PostgreSQL server of the tests' own, on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest


@dataclass(frozen=True)
class Postgres:
    port: int
    programs: Path  # the folder of psql, createdb and the rest

    def url(self, database="postgres", user="postgres"):
        return f"postgresql://{user}@127.0.0.1:{self.port}/{database}"

    def sql(self, statements, database="postgres"):
        """Run statements as the superuser, and return what psql prints."""
        command = [self.programs / "psql", "-qAtX", "-v", "ON_ERROR_STOP=1", self.url(database)]
        return subprocess.run(command, input=statements, stdout=subprocess.PIPE, text=True, check=True).stdout


@contextmanager
def postgres_server():
    """Skips the test where the server is not installed. It takes a second or two, so share one."""
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if not initdb:
        pytest.skip("PostgreSQL's server is not installed")
    programs = Path(initdb).resolve().parent
    user = "nobody" if os.geteuid() == 0 else None  # the server refuses to run as root
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory(prefix="postgres-", dir="/tmp") as data:
        if user:
            shutil.chown(data, user)

        def run(program, *arguments):
            command = [programs / program, "-D", data, *arguments]
            subprocess.run(command, user=user, cwd=data, stdout=subprocess.DEVNULL, check=True)

        run("initdb", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync")
        options = f"-h 127.0.0.1 -p {port} -k '' -F -c shared_buffers=16MB"
        run("pg_ctl", "start", "--wait", "-l", f"{data}/log", "-o", options)
        try:
            yield Postgres(port, programs)
        finally:
            run("pg_ctl", "stop", "--wait", "--mode=immediate")
