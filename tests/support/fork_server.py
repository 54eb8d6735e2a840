"""Run the installed `jumar` in a fork of a Python that has imported its libraries, which take half its time.

Jumar's own modules are imported anew each time. `forks.py` starts these two programs:

    fork_server.py serve SOCKET                    serves until its standard input is closed
    fork_server.py run SOCKET SCRIPT ARGUMENT...    stands in for SCRIPT, with its streams and exit status
"""

import marshal
import os
import socket
import sys

LIBRARIES = """
    ast click concurrent.futures.thread cryptography.hazmat.primitives.asymmetric.ed25519
    cryptography.hazmat.primitives.serialization ctypes difflib importlib.metadata jinja2 jmespath lazy_loader
    pathspec platformdirs psutil pydantic.main pydantic.types pydantic.type_adapter rich.console rich.status
    rich.table sqlite3 tomlkit tomllib tree_sitter uuid xml.etree.ElementTree""".split()


def serve(address):
    import gc
    import importlib
    import select

    for name in LIBRARIES:
        importlib.import_module(name)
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
