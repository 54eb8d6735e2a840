"""Drive an installed Jumar from outside, and describe what it answers."""

import json
import os
import re
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx2

from release.snapshot import events
from support.forks import FORKS
from support.model_server import ModelServer

# A plan and the reply cache hold the model's URL, so it cannot hold a port. The server is its proxy.
MODEL_URL = "http://model.invalid/v1"


def answer(prompt):
    """Add two numbers, but only when told to be careful."""
    numbers = re.search(r"What is (\d+) plus (\d+)", prompt)
    return str(int(numbers[1]) + int(numbers[2])) if numbers and "careful" in prompt else "0"


def key_paths(value, prefix=""):
    """Return the path of every key in a JSON value, such as `runs[].reason.code`."""
    if isinstance(value, list):
        return {path for item in value for path in key_paths(item, f"{prefix}[]")}
    if not isinstance(value, dict):
        return set()
    paths = {f"{prefix}.{key}".lstrip("."): inner for key, inner in value.items()}
    return set(paths).union(*(key_paths(inner, path) for path, inner in paths.items()))


def get(client, path):
    """Fetch a console page, keeping both its own query and the client's token."""
    return client.get(path, params=httpx2.URL(path).params)


@dataclass
class Driver:
    program: Path
    root: Path
    server: ModelServer

    @property
    def options(self):
        env = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
        return {"cwd": self.root, "env": env | {"http_proxy": self.server.root}, "text": True}

    def run(self, *arguments, stdin="", **env):
        options = self.options
        options["env"] |= env
        command = [*FORKS.command(self.program, options["env"]), *map(str, arguments)]
        return subprocess.run(command, input=stdin, capture_output=True, timeout=600, **options)

    def json(self, *arguments, **env):
        done = self.run(*arguments, "--json", **env)
        assert done.stdout, done.stderr
        return json.loads(done.stdout)

    def play(self, commands):
        """Run each command, and yield what it did and its output. DECISION is the last one raised."""
        decision = ""
        for command in commands:
            before, calls = len(events(self.root)), len(self.server.calls)
            done = self.run(*(decision if word == "DECISION" else word for word in command), "--json")
            assert done.stdout, done.stderr
            value = json.loads(done.stdout)
            fields = value if isinstance(value, dict) else {}
            decision = fields.get("decision") or decision
            reason = fields.get("reason")
            written = {}
            for _, kind, body in events(self.root)[before:]:
                written[kind] = sorted({*written.get(kind, ()), *body})
            outcome = {
                "exit": done.returncode,
                "verdict": fields.get("verdict"),
                "code": reason["code"] if isinstance(reason, dict) else None,
                "tree": None if "sketch" in fields else fields.get("tree"),  # an archive holds the time
                "model_calls": len(self.server.calls) - calls,
            }
            step = {"command": command, "outcome": outcome, "keys": sorted(key_paths(value))}
            yield step | {"events": written}, done.stdout + done.stderr

    @contextmanager
    def console(self):
        """Start the console, and yield an HTTP client that holds its token."""
        command = [self.program, "console", "--no-open"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, **self.options) as process:
            try:
                url, token = re.search(r"(http://\S+)/\?token=(\S+)", process.stdout.readline()).groups()
                options = {"params": {"token": token}, "trust_env": False, "timeout": 120}
                with httpx2.Client(base_url=url, **options) as client:
                    yield client
            finally:
                process.terminate()

    def mcp(self, calls):
        """Return the input schema of each MCP tool, and the key paths of the result of each call."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen([self.program, "mcp"], **pipes, **self.options) as process:

            def send(method, **fields):
                print(
                    json.dumps({"jsonrpc": "2.0", "method": method, **fields}), file=process.stdin, flush=True
                )

            def ask(method, **params):
                send(method, id=1, params=params)
                return json.loads(process.stdout.readline())["result"]

            client = {"name": "test", "version": "1"}
            ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
            send("notifications/initialized")
            schemas = {tool["name"]: tool["inputSchema"] for tool in ask("tools/list")["tools"]}
            return {
                name: {
                    "arguments": arguments,
                    "parameters": sorted(schemas[name].get("properties", {})),
                    "keys": sorted(
                        key_paths(ask("tools/call", name=name, arguments=arguments)["structuredContent"])
                    ),
                }
                for name, arguments in calls.items()
            }
