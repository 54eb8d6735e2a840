"""A scripted server that real agent CLIs take for their model. See `agent_clis.py` for its use.

It speaks OpenAI Responses and Chat Completions, Anthropic and Gemini, streamed and with tool calls.
A script is a list of turns whose last one repeats. A turn is text to say, a `Shell` command for the CLI's own
shell tool, any other `Tool` call, a `Fault`, or a function of the `Call` that gives one of these.
"""

import json
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support.model_server import Fault

READ, WROTE = 100, 10  # the tokens that every turn reports
_SHELL_TOOLS = {"exec_command": "cmd", "Bash": "command", "bash": "command", "run_shell_command": "command"}


@dataclass(frozen=True)
class Shell:
    command: str


@dataclass(frozen=True)
class Tool:
    name: str
    arguments: dict


@dataclass(frozen=True)
class Call:
    path: str
    body: dict

    @property
    def text(self):
        """All that the model is shown."""
        return "\n".join(_strings(self.body))

    @property
    def tools(self):
        groups = (tool.get("functionDeclarations", [tool]) for tool in self.body.get("tools") or [])
        return [tool.get("function", tool).get("name") or tool["type"] for group in groups for tool in group]


class AgentServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.root = f"http://127.0.0.1:{self.server_port}"
        self.script("Done.")

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def script(self, *turns):
        self.calls, self._turns = [], list(turns)
        self._uses_tools = any(isinstance(turn, Shell | Tool) for turn in turns)

    def turn(self, call):
        if self._uses_tools and not call.tools:
            return "{}"  # a side call: for a title, or to choose a model
        self.calls.append(call)
        turn = self._turns.pop(0) if len(self._turns) > 1 else self._turns[0]
        turn = turn(call) if callable(turn) else turn
        if isinstance(turn, Shell):
            name = next(name for name in call.tools if name in _SHELL_TOOLS)
            return Tool(name, {_SHELL_TOOLS[name]: turn.command})
        return turn

    def handle_error(self, request, client_address):
        """A CLI that is stopped hangs up, which is no news."""


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        call = Call(self.path, json.loads(self.rfile.read(int(self.headers["content-length"]))))
        route = self.path.partition("?")[0]
        speak = next((speak for end, speak in _ROUTES.items() if route.endswith(end)), None)
        turn = self.server.turn(call) if speak else Fault(404, "no such route")
        if isinstance(turn, Fault):
            error = {"message": turn.message, "type": turn.code, "code": turn.code}
            if route.startswith("/v1beta"):
                error = {"message": turn.message, "status": turn.code, "code": turn.status}
            self._send(turn.status, json.dumps({"type": "error", "error": error}), turn.headers)
            return
        answer = speak(turn, call, f"call_{len(self.server.calls)}")
        if isinstance(answer, dict):
            self._send(200, json.dumps(answer), {})
        else:
            self._send(200, "".join(map(_server_event, answer)), {"content-type": "text/event-stream"})

    def _send(self, status, text, headers):
        self.send_response(status)
        for name, value in (
            {"content-type": "application/json", "content-length": len(text)} | headers
        ).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


def _strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _strings(inner)


def _server_event(event):
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"


def _responses(turn, call, identity):
    if isinstance(turn, Tool):
        arguments = json.dumps(turn.arguments)
        item = {"type": "function_call", "call_id": identity, "name": turn.name, "arguments": arguments}
    else:
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": turn}]}
    usage = {"input_tokens": READ, "output_tokens": WROTE, "total_tokens": READ + WROTE}
    return [
        {"type": "response.created", "response": {"id": identity}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": identity, "usage": usage}},
    ]


def _anthropic(turn, call, identity):
    if isinstance(turn, Tool):
        block, stop = {"type": "tool_use", "id": identity, "name": turn.name, "input": {}}, "tool_use"
        delta = {"type": "input_json_delta", "partial_json": json.dumps(turn.arguments)}
    else:
        block, stop, delta = {"type": "text", "text": ""}, "end_turn", {"type": "text_delta", "text": turn}
    message = {"id": f"msg_{identity}", "type": "message", "role": "assistant", "model": call.body["model"]}
    return [
        {"type": "message_start", "message": message | {"content": [], "usage": {"input_tokens": READ}}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": WROTE}},
        {"type": "message_stop"},
    ]


def _gemini(turn, call, identity):
    is_tool = isinstance(turn, Tool)
    part = {"functionCall": {"name": turn.name, "args": turn.arguments}} if is_tool else {"text": turn}
    usage = {"promptTokenCount": READ, "candidatesTokenCount": WROTE, "totalTokenCount": READ + WROTE}
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    answer = {"candidates": [candidate], "usageMetadata": usage}
    return [answer] if "stream" in call.path else answer


def _chat(turn, call, identity):
    message, finish = {"role": "assistant", "content": turn}, "stop"
    if isinstance(turn, Tool):
        function = {"name": turn.name, "arguments": json.dumps(turn.arguments)}
        calls = [{"index": 0, "id": identity, "type": "function", "function": function}]
        message, finish = {"role": "assistant", "content": None, "tool_calls": calls}, "tool_calls"
    streamed = call.body.get("stream")
    answer = {
        "id": identity,
        "object": "chat.completion.chunk" if streamed else "chat.completion",
        "created": 1,
        "model": call.body["model"],
        "choices": [{"index": 0, "delta" if streamed else "message": message, "finish_reason": finish}],
        "usage": {"prompt_tokens": READ, "completion_tokens": WROTE, "total_tokens": READ + WROTE},
    }
    return [answer] if streamed else answer


_ROUTES = {
    "/responses": _responses,
    "/messages": _anthropic,
    "enerateContent": _gemini,
    "/completions": _chat,
}
