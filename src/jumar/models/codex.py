"""Serve `codex:MODEL` as a plain model on the user's Codex login, through `codex app-server`.

Each query starts a server in an empty folder, with a thread that has no tools and is never saved.
"""

import json
import os
import shutil
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jumar.config import ModelSettings
from jumar.errors import Abstention
from jumar.models.cli_errors import Cause, abstention, cause_of
from jumar.models.dialects import Json
from jumar.models.protocol import Completion, Query
from jumar.sandbox import Access, Launch, Sandbox
from jumar.sandbox.process import SupervisedProcess
from jumar.usage import Usage

PREFIX = "codex"
CONTEXT_TOKENS = 200_000  # within the window of the models that Codex offers

_LOGIN = "Run `codex login`."
_FEATURES_OFF = (
    *("shell_tool", "unified_exec", "view_image", "multi_agent", "apps", "plugins", "hooks", "goals"),
    *("memories", "image_generation", "browser_use", "computer_use", "sleep_tool", "tool_suggest"),
    *("shell_snapshot", "unbounded_connection_retries"),
)
_SETTINGS = ("web_search=disabled", "project_doc_max_bytes=0", "notify=[]")
_OVERRIDES = (*_SETTINGS, *(f"features.{name}=false" for name in _FEATURES_OFF))


def is_codex(settings: ModelSettings) -> bool:
    named = (settings.model or "").strip().partition(":")[0] == PREFIX and not settings.base_url
    return settings.provider == PREFIX or (settings.provider is None and named)


class CodexModel:
    def __init__(self, settings: ModelSettings) -> None:
        model = (settings.model or "").strip()
        # None is the default model of the user's Codex configuration.
        self._model = None if model == PREFIX else model.removeprefix(f"{PREFIX}:") or None
        self._timeout = settings.request_timeout
        self.name = f"{PREFIX}:{self._model}" if self._model else PREFIX
        self.context_tokens = settings.context_tokens or CONTEXT_TOKENS

    def complete(self, query: Query) -> Completion:
        if not shutil.which("codex"):
            raise Abstention("missing-program", f"{self.name} needs Codex: `npm install -g @openai/codex`.")
        flags = [word for override in _OVERRIDES for word in ("-c", override)]
        argv = ["sh", "-c", 'exec codex app-server "$@" 2>&1', "codex", *flags]
        with (
            tempfile.TemporaryDirectory(prefix="jumar-codex-") as folder,
            Sandbox().start(Launch(argv, Path(folder), dict(os.environ), Access())) as process,
        ):
            limit = threading.Timer(self._timeout, process.kill)
            limit.start()
            try:
                return _AppServer(self.name, process).ask(self._model, query)
            except (EOFError, BrokenPipeError) as end:
                if limit.finished.wait(0.1):
                    problem = f"{self.name} gave no reply in {self._timeout:g} seconds."
                    raise Abstention("model-timeout", f"{problem} Raise `request_timeout`.") from None
                raise abstention(self.name, [str(end) or "it exited without a message"], _LOGIN) from None
            except (KeyError, TypeError) as error:
                problem = f"`codex app-server` sent a message that Jumar cannot read ({error!r})."
                raise Abstention("malformed-reply", f"{problem} Update Codex and Jumar.") from None
            finally:
                limit.cancel()


class _AppServer:
    def __init__(self, name: str, process: SupervisedProcess) -> None:
        self._name, self._input, self._output = name, process.stdin, process.stdout

    def ask(self, model: str | None, query: Query) -> Completion:
        self._call("initialize", {"clientInfo": {"name": "jumar", "version": "1"}})
        self._send({"method": "initialized"})
        servers = self._call("config/read", {})["config"].get("mcp_servers") or {}
        instructions = query.system or "Answer the user."
        if query.schema:  # Codex's own `outputSchema` takes only OpenAI's strict subset
            instructions += f"\n\nReply with JSON alone, in this schema: {json.dumps(query.schema)}"
        thread = {"model": model, "ephemeral": True, "sandbox": "read-only", "approvalPolicy": "never"}
        config = {"mcp_servers": {name: {"enabled": False} for name in servers}}
        started = self._call("thread/start", thread | {"baseInstructions": instructions, "config": config})
        turn = {"threadId": started["thread"]["id"], "input": [{"type": "text", "text": query.transcript}]}
        self._send({"id": "turn/start", "method": "turn/start", "params": turn})
        return self._read_turn()

    def _read_turn(self) -> Completion:
        text, usage, refusals = "", Usage(calls=1), 0
        for message in self._messages():
            match message.get("method"), message.get("params"):
                case "item/completed", {"item": {"type": "agentMessage", "text": str(content)}}:
                    text = content
                case "thread/tokenUsage/updated", {"tokenUsage": {"total": total}}:
                    usage = Usage(1, total["inputTokens"], total["outputTokens"])
                case "error", {"error": error, "willRetry": will_retry}:
                    refusals += cause_of(_error_text(error)) is Cause.LOGIN
                    if not will_retry or refusals > 1:  # the first refusal may only renew a token
                        raise abstention(self._name, [_error_text(error)], _LOGIN)
                case "turn/completed", {"turn": {"error": dict(error)}}:
                    raise abstention(self._name, [_error_text(error)], _LOGIN)
                case "turn/completed", _:
                    break
        if not text.strip() and not usage.tokens:
            problem = f"{self._name} replied with nothing and counted no tokens, as when its quota is spent."
            raise Abstention("quota-spent", f"{problem} Resume when it is renewed.")
        return Completion(text, usage)

    def _call(self, method: str, params: Json) -> Any:
        self._send({"id": method, "method": method, "params": params})
        return next(message["result"] for message in self._messages() if message.get("id") == method)

    def _send(self, message: Json) -> None:
        self._input.write(json.dumps(message, ensure_ascii=False).encode(errors="replace") + b"\n")
        self._input.flush()

    def _messages(self) -> Iterator[Json]:
        last_line = ""
        for line in self._output:
            try:
                message = dict(json.loads(line))
            except (ValueError, TypeError):
                last_line = line.decode(errors="replace").strip() or last_line
                continue
            if "error" in message:
                raise abstention(self._name, [_error_text(message["error"])], _LOGIN)
            if "id" in message and "method" in message:  # a request, which nobody is there to answer
                self._send({"id": message["id"], "error": {"code": -32601, "message": "Not available."}})
            else:
                yield message
        raise EOFError(last_line)


def _error_text(error: Json) -> str:
    parts = map(error.get, ("message", "additionalDetails", "codexErrorInfo"))
    return " ".join(str(part) for part in parts if part)
