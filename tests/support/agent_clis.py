"""Real agent CLIs with a dummy key and an empty HOME, where nothing but a scripted server can be reached.

    with scripted_cli("claude", tmp_path / "home") as cli:
        cli.server.script(Shell("sed -i s/-/+/ calc.py"), "Done.")
        repo.jumar("run", "Fix it", "--agent", "claude")      # or: cli.run("-p", "Fix it", cwd=repo.root)
        assert "Fix it" in cli.server.calls[0].text

Inside the block the test's own thread has that environment and that network, and so has all that it starts.
"""

import ctypes
import fcntl
import json
import os
import socket
import struct
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import pytest

from support.agent_server import AgentServer
from support.repos import PROJECT, tool_path

DUMMY_KEY = "sk-dummy-0123456789"

_THOROUGH = "JUMAR_TEST_ALL_AGENTS" in os.environ
_QUICK = ("codex", "claude")
_KEPT = ("XDG_CONFIG_HOME", "XDG_CACHE_HOME", "GIT_CONFIG_GLOBAL", "JUMAR_SANDBOX", "LD_LIBRARY_PATH")
_NEW_NETWORK, _SET_FLAGS, _UP = 0x40000000, 0x8914, 1
_CODEX_CONFIG = """\
model = "scripted"
model_provider = "scripted"

[model_providers.scripted]
name = "scripted"
base_url = "{root}/v1"
env_key = "OPENAI_API_KEY"
wire_api = "responses"
"""

thorough = pytest.mark.skipif(not _THOROUGH, reason="slow: `make agents` runs it")


@dataclass(frozen=True)
class ScriptedCli:
    program: Path
    home: Path
    server: AgentServer

    def run(self, *arguments, cwd):
        """The CLI by itself, outside Jumar."""
        argv = [self.program, *arguments]
        return subprocess.run(
            argv, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=300
        )


@contextmanager
def scripted_cli(name, home):
    program = PROJECT / ".tools" / "bin" / name  # never one that the developer has logged in to
    if name not in _QUICK and not _THOROUGH:
        pytest.skip("this CLI is slow to start: `make agents` tests it")
    if not program.exists():
        pytest.skip(f"{name} is not in .tools: run `.ci/tools-agents`")
    with only_loopback(), AgentServer() as server:
        variables, files = _pointing(name, server.root)
        home.mkdir(parents=True, exist_ok=True)
        for path, content in files.items():
            (home / path).parent.mkdir(parents=True, exist_ok=True)
            (home / path).write_text(content)
        basics = {
            "HOME": str(home),
            "PATH": tool_path(),
            "LANG": "C.UTF-8",
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        }
        kept = {name: os.environ[name] for name in _KEPT if name in os.environ}
        with mock.patch.dict(os.environ, basics | kept | variables, clear=True):
            yield ScriptedCli(program, home, server)


@contextmanager
def only_loopback():
    """Move this thread to a new network namespace. The threads and processes that it starts are there too."""
    if sys.platform != "linux":
        pytest.skip("a network namespace needs Linux")
    libc = ctypes.CDLL(None, use_errno=True)
    with Path("/proc/thread-self/ns/net").open() as outside:
        if libc.unshare(_NEW_NETWORK) != 0:
            pytest.skip("a network namespace needs root: run the tests under `unshare -rn`")
        try:
            with socket.socket() as control:
                fcntl.ioctl(control, _SET_FLAGS, struct.pack("16sH22x", b"lo", _UP))
            yield
        finally:
            assert libc.setns(outside.fileno(), _NEW_NETWORK) == 0, os.strerror(ctypes.get_errno())


def _pointing(name, root):
    """The variables, and the files in HOME, that point a CLI at the server."""
    openai = {
        "OPENAI_API_KEY": DUMMY_KEY,
        "OPENAI_API_BASE": f"{root}/v1",
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    }
    match name:
        case "codex":
            config = _CODEX_CONFIG.format(root=root)
            return {"OPENAI_API_KEY": DUMMY_KEY}, {".codex/config.toml": config}
        case "claude":
            quiet = {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
            return {"ANTHROPIC_API_KEY": DUMMY_KEY, "ANTHROPIC_BASE_URL": root} | quiet, {}
        case "gemini":
            settings = {
                "security": {"auth": {"selectedType": "gemini-api-key"}},
                "privacy": {"usageStatisticsEnabled": False},
            }
            variables = {"GEMINI_API_KEY": DUMMY_KEY, "GOOGLE_GEMINI_BASE_URL": root}
            return variables | {"GEMINI_MODEL": "gemini-2.5-pro"}, {
                ".gemini/settings.json": json.dumps(settings)
            }
        case "opencode":
            options = {"baseURL": f"{root}/v1", "apiKey": DUMMY_KEY}
            provider = {
                "npm": "@ai-sdk/openai-compatible",
                "options": options,
                "models": {"scripted": {}, "other": {}},
            }
            config = {"model": "scripted/scripted", "provider": {"scripted": provider}}
            off = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS")
            quiet = {f"OPENCODE_DISABLE_{part}": "1" for part in off}
            return quiet | {"OPENCODE_CONFIG_CONTENT": json.dumps(config), "npm_config_offline": "true"}, {}
        case "aider":
            return openai | {"AIDER_MODEL": "openai/gpt-4o"}, {}
        case "mini":
            return openai | {"MSWEA_MODEL_NAME": "openai/gpt-4o"}, {}
