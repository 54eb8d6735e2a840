"""A scripted model server on loopback. It speaks OpenAI Chat Completions and Responses, Anthropic and Gemini.

    with ModelServer(lambda call: "4" if "2 + 2" in call.prompt else Fault(500, "no idea")) as server:
        model = open_model(server.settings(), cache=None)     # or: --model scripted --base-url {server.url}
        ...
        assert server.calls[0].system == "Be brief."

A script is a function of the `Call`, one answer for every call, or a list of answers whose last one repeats.
"""

import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from jumar.config import ModelSettings


@dataclass(frozen=True)
class Call:
    provider: str
    path: str
    headers: dict  # names in lower case
    body: dict
    system: str
    prompt: str

    @property
    def model(self):
        return self.body.get("model") or self.path.rpartition("/")[2].partition(":")[0]

    @property
    def temperature(self):
        return self.body.get("generationConfig", self.body).get("temperature")


@dataclass(frozen=True)
class Truncated:
    """A reply that ran into its limit of tokens."""

    text: str


@dataclass(frozen=True)
class Fault:
    """An error, in the envelope of the provider that was called."""

    status: int
    message: str = "scripted fault"
    code: str | None = None
    headers: dict = field(default_factory=dict)


@dataclass(frozen=True)
class Raw:
    """Any body: bytes, or a value to send as JSON. With `pause`, it comes a byte at a time."""

    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)
    pause: float = 0


QUOTA_SPENT = Fault(429, "You exceeded your current quota.", "insufficient_quota")
BAD_KEY = Fault(401, "Incorrect API key provided.", "invalid_api_key")


class ModelServer:
    def __init__(self, script="", *, pages=None):
        self.script = script
        self.pages = pages or {}  # what a GET of each path answers, such as "/v1/models"
        self.actions = {}  # for each path, a function from the body of a POST to its answer
        self.calls = []
        self.closing = threading.Event()  # a script that hangs waits for this
        self._lock = threading.Lock()
        self._http = _Listener(("127.0.0.1", 0), _Handler)
        self._http.owner = self
        self.root = f"http://127.0.0.1:{self._http.server_port}"  # for ANTHROPIC_BASE_URL and the like
        self.url = f"{self.root}/v1"  # for --base-url

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._http.shutdown()
        self._http.server_close()

    def settings(self, provider="openai", **changes):
        url = self.url if provider == "openai" else self.root
        defaults = {"model": "scripted", "provider": provider, "base_url": url, "retries": 0}
        return ModelSettings(**defaults | changes)

    def answer(self, call):
        with self._lock:
            self.calls.append(call)
            turn = len(self.calls) - 1
        answer = self.script
        if isinstance(answer, list):
            answer = answer[min(turn, len(answer) - 1)]
        if callable(answer):
            answer = answer(call)
        if isinstance(answer, Fault):
            return Raw(_error(call.provider, answer), answer.status, answer.headers)
        return answer if isinstance(answer, Raw) else Raw(_completion(call, answer))


class _Listener(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, request, client_address):
        if not self.owner.closing.is_set():
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        page = self.server.owner.pages.get(self.path)
        self._send(Raw({"error": "not found"}, 404) if page is None else Raw(page))

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        call = _call(self.path, {name.lower(): value for name, value in self.headers.items()}, body)
        if action := self.server.owner.actions.get(self.path):
            self._send(Raw(action(body)))
        else:
            self._send(self.server.owner.answer(call) if call else Raw({"error": "not found"}, 404))

    def _send(self, raw):
        closing = self.server.owner.closing
        if closing.is_set():  # a kept-alive connection must not outlive the server
            self.close_connection = True
            return
        content = raw.body if isinstance(raw.body, bytes) else json.dumps(raw.body).encode()
        self.send_response(raw.status)
        headers = {"content-type": "application/json", "content-length": len(content)} | raw.headers
        for name, value in headers.items():
            self.send_header(name, str(value))
        try:
            self.end_headers()
            for piece in [bytes([byte]) for byte in content] if raw.pause else [content]:
                self.wfile.write(piece)
                closing.wait(raw.pause)
        except ConnectionError:
            self.close_connection = True

    def log_message(self, *_):
        pass


def _text(content):
    if isinstance(content, dict):
        return _text(content.get("parts") or content.get("content") or content.get("text") or "")
    return content if isinstance(content, str) else "".join(map(_text, content))


def _call(path, headers, body):
    route = path.partition("?")[0]
    if route.endswith("/chat/completions"):
        system = [message for message in body["messages"] if message["role"] == "system"]
        return Call("openai", path, headers, body, _text(system), _text(body["messages"][-1]))
    if route.endswith("/responses"):
        return Call("responses", path, headers, body, body.get("instructions", ""), _text(body["input"]))
    if route == "/v1/messages":
        system = body.get("system", "")
        return Call("anthropic", path, headers, body, _text(system), _text(body["messages"][-1]))
    if route.startswith(("/v1/models/", "/v1beta/models/")) and route.endswith(":generateContent"):
        system = body.get("systemInstruction", "")
        return Call("gemini", path, headers, body, _text(system), _text(body["contents"][-1]))
    return None


def _completion(call, answer):
    """Tokens are counted as words."""
    cut = isinstance(answer, Truncated)
    text = answer.text if cut else answer
    read, wrote = len(f"{call.system} {call.prompt}".split()), len(text.split())
    if call.provider == "anthropic":
        return {
            "id": "msg_1",
            "type": "message",
            "role": "assistant",
            "model": call.model,
            "content": [{"type": "text", "text": text}],
            "stop_reason": "max_tokens" if cut else "end_turn",
            "usage": {"input_tokens": read, "output_tokens": wrote},
        }
    if call.provider == "responses":
        message = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}
        return {
            "status": "incomplete" if cut else "completed",
            "error": None,
            "incomplete_details": {"reason": "max_output_tokens"} if cut else None,
            "output": [{"type": "reasoning", "summary": []}, message],
            "usage": {"input_tokens": read, "output_tokens": wrote},
        }
    if call.provider == "gemini":
        content = {"role": "model", "parts": [{"text": text}]}
        return {
            "candidates": [{"content": content, "finishReason": "MAX_TOKENS" if cut else "STOP"}],
            "usageMetadata": {"promptTokenCount": read, "candidatesTokenCount": wrote},
        }
    message = {"role": "assistant", "content": text}
    return {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 1,
        "model": call.model,
        "choices": [{"index": 0, "message": message, "finish_reason": "length" if cut else "stop"}],
        "usage": {"prompt_tokens": read, "completion_tokens": wrote, "total_tokens": read + wrote},
    }


def _error(provider, fault):
    if provider == "anthropic":
        return {"type": "error", "error": {"type": fault.code or "api_error", "message": fault.message}}
    if provider == "gemini":
        return {"error": {"code": fault.status, "message": fault.message, "status": fault.code or "UNKNOWN"}}
    return {"error": {"message": fault.message, "type": fault.code, "param": None, "code": fault.code}}
