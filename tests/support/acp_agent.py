"""A scripted ACP agent: it asks leave to run its one argument as a shell line, and runs it.

If the line fails, the turn fails, with what the line printed.
"""

import json
import subprocess
import sys


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def update(**news):
    send(method="session/update", params={"sessionId": "s", "update": news})


def turn():
    kinds = ("allow_always", "reject_once", "allow_once")
    options = [{"optionId": kind, "name": kind, "kind": kind} for kind in kinds]
    asked = {"sessionId": "s", "toolCall": {"toolCallId": "t", "title": "shell"}, "options": options}
    send(id="leave", method="session/request_permission", params=asked)
    assert json.loads(input())["result"]["outcome"]["optionId"] == "allow_once"
    done = subprocess.run(
        sys.argv[1], shell=True, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True
    )
    if done.returncode:
        return {"error": {"code": -32603, "message": done.stdout}}
    update(sessionUpdate="agent_message_chunk", content={"type": "text", "text": done.stdout})
    update(sessionUpdate="usage_update", used=9, size=99, cost={"amount": 0.25, "currency": "USD"})
    return {
        "result": {"stopReason": "end_turn", "usage": {"totalTokens": 9, "inputTokens": 7, "outputTokens": 2}}
    }


if __name__ == "__main__":
    for request in map(json.loads, sys.stdin):
        match request["method"]:
            case "initialize":
                send(id=request["id"], result={"protocolVersion": 1})
            case "session/new":
                send(id=request["id"], result={"sessionId": "s"})
            case "session/prompt":
                send(id=request["id"], **turn())
