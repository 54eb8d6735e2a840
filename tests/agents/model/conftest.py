from dataclasses import dataclass

import pytest

from jumar.agents.model.agent import Conversation
from jumar.agents.model.files import Files
from jumar.agents.protocol import Action, Request
from jumar.models import open_model
from support.model_server import ModelServer


@dataclass
class Outcome:
    action: Action
    files: dict
    calls: list


@pytest.fixture(scope="module")
def server():
    with ModelServer() as server:
        yield server


@pytest.fixture
def converse(server, tmp_path):
    """One call on a folder of files, with a scripted model."""

    def converse(files, script, prompt="Fix it.", context=32_000, role="repair", **request):
        root = tmp_path / "files"
        for path, text in files.items():
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_bytes(text.encode(errors="surrogateescape"))
        server.script, server.calls = script, []
        model = open_model(server.settings(context_tokens=context), None)
        request = Request("run", role, 1, prompt, **request)
        reply = Conversation(model, request, Files(root, files, request.editable)).run()
        after = {
            str(file.relative_to(root)): file.read_bytes().decode(errors="surrogateescape")
            for file in root.rglob("*")
            if file.is_file()
        }
        return Outcome(reply.action, after, server.calls)

    return converse
