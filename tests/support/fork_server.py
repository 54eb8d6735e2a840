"""Run the installed `jumar` in a fork of a Python that has imported it, which takes most of its time.

Tests that change PYTHONPATH or the locale, and those of an install, start it anew.
`forks.py` starts these two programs:

    fork_server.py serve SOCKET                    serves until its standard input is closed
    fork_server.py run SOCKET SCRIPT ARGUMENT...    stands in for SCRIPT, with its streams and exit status
"""

import marshal
import os
import socket
import sys

MODULES = """
    cryptography.hazmat.primitives.asymmetric.ed25519 cryptography.hazmat.primitives.serialization ctypes
    difflib importlib.metadata jinja2 jmespath psutil rich.status rich.table tomlkit xml.etree.ElementTree
    jumar.cli.run jumar.cli.sketch jumar.cli.evolve jumar.project jumar.repair.method jumar.repair.loop
    jumar.repair.delivery jumar.agents.command jumar.findings.search jumar.suite_edits.review
    jumar.sketch.method jumar.sketch.loop jumar.evolve.method jumar.evolve.loop""".split()


def serve(address):
    import gc
    import importlib
    import select

    for name in MODULES:
        importlib.import_module(name)
    models = [sys.modules["pydantic"].BaseModel]
    for model in models:  # their validators are otherwise built at their first use
        models += model.__subclasses__()
        if model.__module__.startswith("jumar."):
            model.model_rebuild(raise_errors=False)
    gc.freeze()
    with socket.create_server(address, family=socket.AF_UNIX) as listener:
        print("ready", flush=True)
        while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
            connection, _ = listener.accept()
            if os.fork() == 0:
                listener.close()
                answer(connection)
            connection.close()


def answer(connection):
    """Run the client's script in a child, which ends as any Python program does, and send back its status."""
    import runpy

    _, streams, _, _ = socket.recv_fds(connection, 1, 3)
    with connection.makefile("rb") as request:
        folder, variables, sys.argv = marshal.load(request)
    if child := os.fork():
        connection.sendall(b"%d" % os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
        os._exit(0)
    connection.close()
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(variables)
    sys.path[0] = os.path.dirname(sys.argv[0])  # noqa: PTH120
    runpy.run_path(sys.argv[0], run_name="__main__")
    sys.exit()


def run(address, *command):
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(address)
        socket.send_fds(connection, [b"."], [0, 1, 2])
        connection.sendall(marshal.dumps((os.getcwd(), dict(os.environ), list(command))))  # noqa: PTH109
        status = int(connection.recv(16))
    if status < 0:
        os.kill(os.getpid(), -status)
    os._exit(status)


if __name__ == "__main__":
    {"serve": serve, "run": run}[sys.argv[1]](*sys.argv[2:])
