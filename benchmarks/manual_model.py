"""A model server whose replies are written by someone else, as `--agent manual` is for agents.

python benchmarks/manual_model.py FOLDER

It prints its URL. Each new prompt is written to FOLDER/ID.prompt, and its call waits for FOLDER/ID.reply.
"""

import sys
from hashlib import sha256
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from support.model_server import ModelServer


def answer(call):
    text = "\n\n".join(filter(None, [call.system, call.prompt]))
    prompt = FOLDER / f"{sha256(text.encode()).hexdigest()[:8]}.prompt"
    prompt.write_text(text)
    reply = prompt.with_suffix(".reply")
    while not (reply.exists() and reply.stat().st_size):
        server.closing.wait(0.5)
    return reply.read_text().strip()


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    (FOLDER := Path(sys.argv[1])).mkdir(parents=True, exist_ok=True)
    with ModelServer(answer) as server:
        print(server.url, flush=True)
        server.closing.wait()
