"""A scripted ACP agent: it asks permission to run its first argument as a shell line, and runs it.

If the line fails, the turn fails, with what the line printed. The second argument is JSON: the fields that
the agent adds to its usage `update` and to the `result` of its turn.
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
    extra = json.loads(sys.argv[2])
    cost = {"amount": 0.25, "currency": "USD"}
    update(sessionUpdate="usage_update", used=9, size=99, cost=cost, **extra.get("update", {}))
    return {"result": {"stopReason": "end_turn", **extra.get("result", {})}}


if __name__ == "__main__":
    for request in map(json.loads, sys.stdin):
        match request["method"]:
            case "initialize":
                send(id=request["id"], result={"protocolVersion": 1})
            case "session/new":
                send(id=request["id"], result={"sessionId": "s"})
            case "session/prompt":
                send(id=request["id"], **turn())
