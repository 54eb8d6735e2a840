"""Keep build tools from the user's daemons, which would build the checkout in place of the slot.

A tool is told to use no daemon, or to look for one in the process's own temporary folder. A daemon that it
starts there ends with the process, so it never serves the user or another tree either.
"""

import shlex
import shutil
import socket
from collections.abc import Mapping
from pathlib import Path

_TURNED_OFF = {
    "NX_DAEMON": "false",
    "TURBO_DAEMON": "false",
    "DISABLE_SPRING": "1",  # Rails
    "MSBUILDDISABLENODEREUSE": "1",
    "DOTNET_CLI_USE_MSBUILD_SERVER": "0",
    "UseSharedCompilation": "false",  # the C# compiler's server
}
_GRADLE_FILES = ("gradlew", "settings.gradle", "settings.gradle.kts", "build.gradle", "build.gradle.kts")
_MOVED = {
    "MVND_DAEMON_STORAGE": "mvnd",
    "SBT_GLOBAL_SERVER_DIR": "sbt",
    "SCCACHE_SERVER_UDS": "sccache.sock",
    "SCCACHE_DIR": "sccache",  # two servers cannot share one
}


def without_daemons(given: Mapping[str, str], scratch: Path, folder: Path) -> dict[str, str]:
    """Return the variables to set over those `given`, for a process that starts in `folder` of the slot."""
    gradle = [
        "-Dorg.gradle.daemon=false",
        f"-Dorg.gradle.daemon.registry.base={scratch}/gradle",  # for a command that says --daemon
        "-Dorg.gradle.project.kotlin.compiler.execution.strategy=in-process",
    ]
    variables = _TURNED_OFF | {name: str(scratch / place) for name, place in _MOVED.items()}
    # Gradle reads both, and a script may replace one. JAVA_OPTS is left alone where it is for other programs.
    has_gradle = any((folder / name).exists() for name in _GRADLE_FILES)
    for name in ("GRADLE_OPTS", "JAVA_OPTS") if has_gradle else ("GRADLE_OPTS",):
        variables[name] = f"{given.get(name, '')} {shlex.join(gradle)}".strip()
    if shutil.which("sccache", path=given.get("PATH")):
        variables["SCCACHE_SERVER_PORT"] = str(_free_port())  # before 0.9 it knows no socket file
    if "sccache" in given.get("RUSTC_WRAPPER", ""):
        variables["RUSTC_WRAPPER"] = ""  # its cache would be empty, and a sandbox may allow it no socket
    return variables


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])
