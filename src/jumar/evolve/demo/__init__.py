"""A small library's database, with scripts in the place of the solver and the agent. No key is needed."""

import json
import sqlite3
import sys
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from jumar.config import AgentSettings, ModelSettings
from jumar.evolve.plan import EvolvePlan

_HERE = Path(__file__).parent


def reply_to(prompt: str) -> str:
    """Return the scripted solver's query. On some questions it is wrong, unless the prompt has a hint."""
    for entry in json.loads((_HERE / "questions.json").read_text()):
        if entry["question"] in prompt:
            mistaken = "mistake" in entry and entry["cure"] not in prompt
            return f"```sql\n{entry['mistake' if mistaken else 'query']}\n```"
    return "I cannot tell."


@contextmanager
def demo_plan(folder: Path) -> Iterator[EvolvePlan]:
    """Write the database and the questions into `folder`, and serve the solver on loopback."""
    with closing(sqlite3.connect(folder / "library.sqlite")) as database:
        database.executescript((_HERE / "library.sql").read_text())
    entries = json.loads((_HERE / "questions.json").read_text())
    stream = (entry for entry in entries if "unseen" not in entry)
    lines = (json.dumps({"question": entry["question"], "query": entry["query"]}) for entry in stream)
    (folder / "questions.jsonl").write_text("\n".join(lines) + "\n")
    (folder / "unseen.txt").write_text("".join(f"{e['question']}\n" for e in entries if "unseen" in e))
    with ThreadingHTTPServer(("127.0.0.1", 0), _Solver) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield EvolvePlan(
                domain="sql",
                tasks=folder / "questions.jsonl",
                unseen=folder / "unseen.txt",
                options={"database": str(folder / "library.sqlite")},
                solver=ModelSettings(model="scripted", base_url=f"http://127.0.0.1:{server.server_port}/v1"),
                agent=AgentSettings(command=[sys.executable, "-I", str(_HERE / "agent.py")]),
                batch_size=4,
                rounds=1,
                round_trip=False,
            )
        finally:
            server.shutdown()


class _Solver(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        message = {"role": "assistant", "content": reply_to(request["messages"][-1]["content"])}
        body = json.dumps({"choices": [{"message": message, "finish_reason": "stop"}]}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        """Log nothing, so that only the run's output shows."""
