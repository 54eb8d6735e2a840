"""Say where something outside the slot may have answered for a candidate: a server, or an old build."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice

from jumar.config import CheckSettings, shell_line
from jumar.store import Journal
from jumar.text import redact, some
from jumar.workspace.environment.dependencies import FOLDER, SMALL, Dependency
from jumar.workspace.environment.servers import Server, servers_used
from jumar.workspace.notices import Notice
from jumar.workspace.workspaces import Workspaces

BUILD_FOLDER = re.compile(r"(^|/)[._]?(dist|build|out|output|target|bin|obj|gen|generated|next|nuxt)(/|$)")
_CODE = re.compile(r"\.([cm]?js|py|class|jar|so|dylib|dll|wasm|node|o|a|html|css|go|ts|rb)$")
_SETTINGS = re.compile(r"local|setting|config|secret|env", re.IGNORECASE)
_MOST_ENTRIES = 1_000  # of a copied folder, in which to look for code


@contextmanager
def noticing_outside_work(
    check: CheckSettings, tree: str, workspaces: Workspaces, journal: Journal
) -> Iterator[None]:
    """Record a notice for each copied build, and each older server that is used while the block runs."""
    if not (source := workspaces.environments.source):
        yield
        return
    with servers_used(source.checkout) as servers:
        yield
    messages = [
        _about_server(check, server)
        for server in servers
        if server.serves_checkout or _is_undeclared(server, check, tree, workspaces)
    ]
    if built := [each.place for each in source.dependencies if _is_copied_build(each)]:
        messages.append(
            f"`copy` gives the checks {some(built)} from your checkout, which looks like build output. "
            "A test that uses it passes on the old build, even if the candidate's source is broken. "
            "Build it in the check, and take it out of `copy` under [environment]."
        )
    for message in messages:
        journal.record_once(Notice(message=redact(message, workspaces.environments.secrets)))


def _is_undeclared(server: Server, check: CheckSettings, tree: str, workspaces: Workspaces) -> bool:
    """Return whether the check or the tree names the server's port, though the check declares no service."""
    if check.ready or check.reset:
        return False
    in_check = str(server.port) in re.findall(r"\d+", " ".join([shell_line(check.run), *check.env.values()]))
    return in_check or workspaces.trees.git.attempt("grep", "-qwIF", str(server.port), tree).returncode == 0


def _about_server(check: CheckSettings, server: Server) -> str:
    process = f" ({server.process})" if server.process else ""
    advice = (
        "" if server.serves_checkout else " If it is a service such as a database, give the check `ready`."
    )
    return (
        f"Check {check.name} may have used the server that was already listening on port {server.port}"
        f"{process}. If that serves your checkout, the check tested it and not the candidate: stop the "
        f"server, and run again.{advice}"
    )


def _is_copied_build(dependency: Dependency) -> bool:
    if dependency.kind not in (SMALL, FOLDER) or dependency.is_installed:
        return False
    files = [dependency.path, *islice(dependency.path.rglob("*"), _MOST_ENTRIES)]
    has_code = any(_CODE.search(file.name) and not _SETTINGS.search(file.name) for file in files)
    return has_code or bool(BUILD_FOLDER.search(dependency.place))
