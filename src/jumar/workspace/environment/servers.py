"""Notice when a server that was running before a check began may have done the slot's work."""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import psutil

from jumar.workspace.environment.relocation import Relocation

_SECONDS_BETWEEN_LOOKS = 20  # Linux lists a connection for a minute after it is closed
_DAEMON = re.compile(r"daemon|bazel|bloop|eslint_d|prettierd", re.IGNORECASE)
_LOCAL = re.compile(r"(::ffff:)?127\..*|::1")

_Connection = frozenset[int]  # the ports of its two ends


@dataclass(frozen=True)
class Server:
    port: int
    process: str  # such as "node, process 4242", or empty if it is another user's
    serves_checkout: bool  # it works in the checkout, or is a build daemon


@contextmanager
def servers_used(checkout: Path) -> Iterator[list[Server]]:
    """Yield a list that, after the block, holds the older servers that got a loopback connection during it.

    Where only root may list connections, as on macOS, it holds every server that works in the checkout.
    """
    used: list[Server] = []
    try:
        listening, before = _sockets()
    except (psutil.Error, OSError):
        yield list(_listening_in(checkout))
        return
    seen: set[_Connection] = set()
    ended = threading.Event()

    def look() -> None:
        while not ended.wait(_SECONDS_BETWEEN_LOOKS):
            seen.update(_sockets()[1])

    threading.Thread(target=look, daemon=True).start()
    try:
        yield used
    finally:
        ended.set()
    if listening:
        reached = {port for connection in (seen | _sockets()[1]) - before for port in connection}
        used += (_server(port, listening[port], checkout) for port in sorted(reached & listening.keys()))


def _sockets() -> tuple[dict[int, int | None], set[_Connection]]:
    """Return the process that listens on each TCP port, and the loopback connections, even closed ones."""
    listening, connections = {}, set()
    for each in psutil.net_connections("tcp"):
        if each.laddr and each.status == psutil.CONN_LISTEN:
            listening[each.laddr.port] = each.pid
        elif each.laddr and each.raddr and _LOCAL.fullmatch(each.raddr.ip):
            connections.add(frozenset([each.laddr.port, each.raddr.port]))
    return listening, connections


def _listening_in(checkout: Path) -> Iterator[Server]:
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if _works_in(process, checkout):
                sockets = process.net_connections("tcp")
                ports = {each.laddr.port for each in sockets if each.status == psutil.CONN_LISTEN}
                yield from (_server(port, process.pid, checkout) for port in sorted(ports))


def _server(port: int, pid: int | None, checkout: Path) -> Server:
    with suppress(psutil.Error):
        if pid:
            process = psutil.Process(pid)
            serves = _works_in(process, checkout) or bool(_DAEMON.search(" ".join(process.cmdline())))
            return Server(port, f"{process.name()}, process {pid}", serves)
    return Server(port, "", serves_checkout=False)


def _works_in(process: psutil.Process, checkout: Path) -> bool:
    if ("jumar", "console") in pairwise(Path(word).name for word in process.cmdline()):
        return False  # an open page asks it for news all the time, and it runs no check's code
    places = "\n".join([process.cwd(), *process.cmdline()])
    return Relocation({checkout: Path("\0")}).text(places) != places
