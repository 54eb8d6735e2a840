import os

import pytest

from jumar.agents.model.agent import ModelAgent
from jumar.agents.model.files import BadEdit, Files
from jumar.agents.protocol import Choose, Keep, Patch, Request, Unparsed
from jumar.errors import Abstention
from jumar.models import open_model
from support.model_server import QUOTA_SPENT, Fault, ModelServer, Raw, Truncated

KEEP = '{"action": "keep"}'


def filler(name, count):
    return "".join(f"def {name}_{n}(value):\n    return value * {n} + {n}\n\n\n" for n in range(count))


PROJECT = {
    **{f"shop/part{n}.py": filler(f"part{n}", 60) for n in range(30)},
    "shop/money.py": filler("early", 400)
    + "def round_cents(x):\n    return int(x)\n\n\n"
    + filler("late", 400),
    "shop/cart.py": filler("cart", 200) + "def total(items):\n    return round_cents(sum(items))\n",
    "shop/post.py": filler("post", 200) + "def rate(parcel):\n    return 'overseas surcharge'\n",
    "tests/test_cart.py": filler("test", 200) + "def test_sum():\n    assert total([1.5]) == 1.5\n",
}


@pytest.mark.parametrize(
    ("prompt", "shown"),
    [
        ("FAILED tests/test_cart.py::test_sum", "    return int(x)"),  # two calls away from the test
        ('  File "/somewhere/else/shop/money.py", line 1602, in <lambda>', "    return int(x)"),
        ("Overseas surcharges are wrong.", "def rate(parcel)"),
    ],
)
def test_a_small_context_is_spent_on_what_the_prompt_points_at(converse, prompt, shown):
    [call] = converse(PROJECT, KEEP, prompt, context=2048).calls
    assert shown in call.prompt
    assert len(call.system + call.prompt) / 3 + call.body["max_tokens"] <= 2048


def test_a_reply_may_use_all_of_a_small_context_that_the_prompt_leaves(converse):
    [call] = converse({"a.py": "x = 1\n"}, KEEP, "Change x.", context=4096).calls
    assert call.body["max_tokens"] == 1024 + (3072 * 3 - len((call.system + call.prompt).encode())) // 3


@pytest.mark.parametrize(
    "wish", ["shop/money.py:1601-1602", "money.py:round_cents", "round_cents", "shop.money.round_cents"]
)
def test_it_reads_more_on_request(converse, wish):
    read = f'{{"action": "read", "files": ["{wish}", "nothing.py"]}}'
    outcome = converse(PROJECT, [read, "```python\ndef round_cents(x):\n    return x\n```"], context=2048)
    assert ["int(x)" in call.prompt for call in outcome.calls] == [False, True]
    assert "do not fit: nothing.py" in outcome.calls[1].prompt
    assert outcome.files["shop/money.py"] == PROJECT["shop/money.py"].replace("int(x)", "x")


def test_a_file_seen_in_part_is_never_replaced_whole(converse):
    files = {"notes.txt": "first\n" + "line\n" * 5000}
    assert converse(files, "notes.txt\n```\nfirst\n```", "See notes.txt", context=2048).files == files


def test_the_number_of_reads_is_limited(converse):
    outcome = converse({"a.py": ""}, '{"action": "read", "files": ["a.py"]}')
    assert isinstance(outcome.action, Unparsed)
    assert "cannot read any more" in outcome.calls[-1].prompt


def test_an_edit_that_does_not_fit_gets_one_more_try(converse):
    edit = "a.py\n<<<<<<< SEARCH\nx = {}\n=======\nx = 2\n>>>>>>> REPLACE"
    outcome = converse({"a.py": "x = 1\n"}, [edit.format(0), edit.format(1)])
    assert "`x = 0` is not in a.py" in outcome.calls[1].prompt
    assert outcome.files == {"a.py": "x = 2\n"}


def test_an_overflow_shrinks_the_prompt(converse):
    def tight(call):
        return Fault(400, "maximum context length") if len(call.prompt) > 20_000 else KEEP

    outcome = converse(PROJECT, tight, "total( is wrong. " + "Log line.\n" * 9000, context=16_000)
    assert outcome.action == Keep()
    assert len(outcome.calls) > 1
    assert "def total" in outcome.calls[-1].prompt


def test_a_judge_sees_its_candidates_and_writes_nothing(converse):
    files = {"candidates/a.py": "def solve():\n    return 1\n", "candidates/b.py": "B = 2\n"}
    outcome = converse(files, '{"action": "choose", "candidate": "b"}', role="judge", focus=list(files))
    assert outcome.action == Choose(candidate="b")
    assert all(text in outcome.calls[0].prompt for text in files.values())
    assert converse(files, "```python\ndef solve():\n    return 3\n```", role="judge").files == files


def test_a_judge_may_write_a_probe_where_it_is_offered_one(converse):
    outcome = converse({}, "probe.py\n```python\nprint(1)\n```", role="judge", editable=["probe.py"])
    assert (outcome.action, outcome.files) == (Patch(), {"probe.py": "print(1)\n"})


def test_links_are_neither_read_nor_written(tmp_path):
    root, outside = tmp_path / "root", tmp_path / "outside"
    root.mkdir(), outside.mkdir()
    (outside / "a.py").write_text("private")
    (root / "a.py").symlink_to(outside / "a.py")
    (root / "folder").symlink_to(outside)
    files = Files(root, ["a.py", "folder", "folder/a.py"])
    assert files.text("a.py") is files.text("folder/a.py") is None
    for path in "a.py", "folder/new.py", str(outside / "new.py"):
        with pytest.raises(BadEdit, match="inside the repository"):
            files.write({"first.py": "x", path: "x"})
    assert [file.read_text() for file in outside.iterdir()] == ["private"]
    assert not (root / "first.py").exists()


@pytest.fixture
def environment(repo, checkout, workspaces):
    repo.commit(
        {"run.py": "def f():\n    return 1\n", "ünï code.py": "X = 1\n", "deploy.pem": "TRACKED SECRET"}
    )
    (repo.root / "run.py").chmod(0o755)
    with workspaces.slot(checkout.snapshot(), "repair") as slot, workspaces.environment(slot) as environment:
        yield environment


def test_in_a_real_workspace_it_sees_only_the_tree(environment):
    (environment.files / "shared.txt").write_text("SHARED SECRET")
    read = '{"action": "read", "files": ["shared.txt", "deploy.pem", ".git/config"]}'
    with ModelServer([read, "```python\ndef f():\n    return 2\n```"]) as server:
        reply = ModelAgent(open_model(server.settings(), None)).call(
            Request("r", "repair", 1, "Fix f."), environment
        )
    assert (reply.action, reply.usage.calls) == (Patch(), 2)
    assert (environment.files / "run.py").read_text() == "def f():\n    return 2\n"
    assert os.access(environment.files / "run.py", os.X_OK)
    assert "ünï code.py\n```python\nX = 1" in server.calls[1].prompt
    assert not any(word in server.calls[1].prompt for word in ("SECRET", "[core]"))


def test_a_resume_pays_nothing_and_a_new_run_or_revision_gets_a_new_reply(environment, tmp_path):
    with ModelServer([KEEP, KEEP, KEEP, QUOTA_SPENT]) as server:
        agent = ModelAgent(open_model(server.settings(), tmp_path / "cache"))
        for run, revision in ("a", 1), ("a", 1), ("a", 2), ("b", 1):
            agent.call(Request(run, "repair", revision, "Fix f."), environment)
        with pytest.raises(Abstention, match="quota"):
            agent.call(Request("c", "repair", 1, "Fix f."), environment)
    assert [call.temperature for call in server.calls] == [0.2, 0.7, 0.2, 0.2]


@pytest.mark.parametrize(
    ("reply", "code", "words"),
    [
        (Truncated("<think>Let me see"), "reply-limit", "reply_tokens"),
        (
            Raw({"choices": [{"message": {}, "finish_reason": "content_filter"}]}),
            "model-refused",
            "content_filter",
        ),
    ],
)
def test_a_reply_that_a_revision_would_repeat_stops_the_run_and_is_charged(converse, reply, code, words):
    charged = []
    with pytest.raises(Abstention, match=words) as raised:
        converse({"a.py": ""}, reply, charge=charged.append)
    assert (raised.value.reason.code, len(charged)) == (code, 1)
