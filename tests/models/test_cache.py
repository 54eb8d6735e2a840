import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from jumar.errors import Abstention
from jumar.models import Query, open_model
from support.model_server import Fault, ModelServer, Truncated


@pytest.fixture
def file(tmp_path):
    return tmp_path / "store" / "replies.sqlite"


def test_a_reply_outlives_its_server(file):
    with ModelServer(Truncated("one two")) as server:
        first = open_model(server.settings(), file).complete(Query("q"))
    assert not first.cached
    assert open_model(server.settings(), file).complete(Query("q", temperature=0)) == replace(
        first, cached=True
    )


def test_whatever_affects_a_reply_is_in_the_key(file):
    changes = [{}, {"system": "s"}, {"temperature": 1}, {"max_tokens": 9}, {"schema": {}}, {"sample": "2"}]
    with ModelServer("a") as server:
        for change in changes:
            assert not open_model(server.settings(), file).complete(Query("q", **change)).cached
        for setting in {"model": "m"}, {"base_url": server.root}, {"reply_tokens": 5}, {"cache": False}:
            assert not open_model(server.settings(**setting), file).complete(Query("q")).cached


def test_failures_and_empty_replies_are_not_kept(file):
    with ModelServer([Fault(503), " \n", "right", "wrong"]) as server:
        model = open_model(server.settings(), file)
        with pytest.raises(Abstention):
            model.complete(Query("q"))
        assert [model.complete(Query("q")).text for _ in range(3)] == [" \n", "right", "right"]


def test_threads_with_one_query_pay_once(file):
    with ModelServer(lambda call: call.prompt) as server, ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(open_model(server.settings(), file).complete, map(Query, "aabb" * 8)))
    assert "".join(reply.text for reply in replies) == "aabb" * 8
    assert len(server.calls) == 2


WRITER = """
import pathlib, sys
from jumar.config import ModelSettings
from jumar.models import Query, open_model
model = open_model(ModelSettings(model="scripted", base_url=sys.argv[1]), pathlib.Path(sys.argv[2]))
for number in range(30):
    model.complete(Query(sys.argv[3] + str(number)))
"""


def test_processes_share_one_file(file):
    with ModelServer(lambda call: call.prompt) as server:
        writers = [subprocess.Popen([sys.executable, "-c", WRITER, server.url, file, name]) for name in "abc"]
        assert [writer.wait() for writer in writers] == [0, 0, 0]
    model = open_model(server.settings(), file)
    prompts = [f"{name}{number}" for name in "abc" for number in range(30)]
    assert [model.complete(Query(prompt)).text for prompt in prompts] == prompts


def test_a_damaged_file_is_named_before_anything_is_paid(tmp_path):
    file = tmp_path / "replies.sqlite"
    file.write_text("not a database" * 100)
    with ModelServer("a") as server, pytest.raises(Abstention, match=r"replies\.sqlite cannot be used"):
        open_model(server.settings(), file).complete(Query("q"))
    assert server.calls == []
