"""Logs as task files: nested fields, evidence that no harness gets, and masks."""

import json

import pytest

from jumar.errors import UsageError
from jumar.evolve.domains import Source, open_domain
from jumar.guest import ToolError
from jumar.sandbox import choose_sandbox
from support.domains import ask, database, load, write_lines

ROUTER = '''"""Name the queue."""
FIELDS = ["request.body", "request.customer", "request.messages"]
EVIDENCE = {"reply": "request.messages[-1].content", "feedback": "feedback"}
GOLD = {"queue": "request.customer.queue"}
MASK_FIELDS = ["email"]

def account(task, fail: bool = False):
    if fail:
        raise ValueError(f"{task.customer['email']} is locked")
    return {"email": "other@example.com", "note": f"Write to {task.customer['email'].upper()}"}

TOOLS = [account]
check = lambda task, answer: f"{task.customer['email']} has no such queue"
grade = lambda task, answer: (task.customer["email"].startswith("ann"), task.customer["email"])
'''
REQUEST = {
    "body": "I am ann@example.com, and was charged twice.",
    "customer": {"email": "ann@example.com", "phone": 5550100, "queue": "GOLDEN"},
    "messages": [{"content": "Hello"}, {"role": "assistant", "content": "LOGGED for ann@example.com"}],
}


def router(folder, name="log.jsonl", source=ROUTER, **options):
    (folder / "router.py").write_text(source)
    source = Source(folder / name, choose_sandbox(), options=options, is_main=True)
    return open_domain(str(folder / "router.py"), source)


@pytest.mark.parametrize("request_as", [dict, json.dumps])
def test_each_reader_gets_only_its_own_part_of_a_log(tmp_path, request_as):
    logged = {"request": request_as(REQUEST), "feedback": {"thumbs": "down", "call": "Ring 5550100"}}
    write_lines(tmp_path / "log.jsonl", [{"event": "start"}, logged])
    domain = router(tmp_path, **{"mask-fields": "Customer.Phone"})

    [task] = domain.tasks
    assert domain.notices == ["Left out of log.jsonl: 1 record with no text (line 1)."]
    assert task.fields == {
        "body": "I am [masked], and was charged twice.",
        "customer": {"email": "[masked]", "phone": "[masked]"},
        "messages": [{"content": "Hello"}, {"role": "assistant"}],
    }
    assert task.for_agents.endswith(
        'reply: "LOGGED for [masked]"\nfeedback: {"thumbs": "down", "call": "Ring [masked]"}'
    )
    assert "GOLDEN" not in task.for_agents
    assert ask(domain, "account") == {"email": "[masked]", "note": "Write to [masked]"}
    with pytest.raises(ToolError, match=r"\[masked\] is locked"):
        ask(domain, "account", True)
    assert domain.observe(task, "sales").proxies[0].detail == "[masked] has no such queue"
    gold = domain.gold()
    assert (gold.reference(task), *vars(gold.grade(task, "x")).values()) == ("GOLDEN", True, "[masked]")


def test_a_table_has_a_column_for_a_nested_field(tmp_path):
    rows = "Request.Body;request.email;Score\nHi, it is bo@example.com;bo@example.com;1\n"
    (tmp_path / "log.csv").write_text(rows)
    options = {"mask-fields": "email", "evidence-fields": "score"}
    [task] = router(tmp_path, "log.csv", "FIELDS = ['request.body']", **options).tasks
    assert (task.fields, task.evidence.split("\n")[1:]) == ({"body": "Hi, it is [masked]"}, ['score: "1"'])


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        (
            {"mask-fields": "e_mial"},
            "log.jsonl:1: .* no field 'e_mial' to mask.* fields are request, feedback",
        ),
        ({"evidence-fields": "rating"}, "no field 'rating' to give as evidence"),
        ({"evidence-fields": "request.customer.Queue"}, "is gold"),
        ({"field.body": "request.customer.queue"}, "is gold"),
        ({"field.body": "request.messages[1].content"}, "body is the task's evidence here"),
        ({"field.queue": "request.messages.1.content"}, "reply is the task's gold here"),
        ({"evidence-fields": "request.body"}, "cannot be evidence"),
        ({"field.bdy": "request.body"}, "It has: body, customer, messages, queue, id"),
        ({"mask": "email"}, "no option 'mask'. It has: .*mask-fields"),
    ],
)
def test_a_layout_that_would_show_too_much_is_refused(tmp_path, options, problem):
    write_lines(tmp_path / "log.jsonl", [{"request": REQUEST, "feedback": 1}])
    with pytest.raises(UsageError, match=problem):
        router(tmp_path, **options)


def test_a_built_in_domain_reads_a_log(tmp_path):
    logged = {"in": {"text": "What did Ann Lee order?", "user": "Ann Lee"}, "query": "SELECT 1", "ok": False}
    options = {"field.question": "in.text", "evidence-fields": "query, ok", "mask-fields": "user"}
    path = write_lines(tmp_path / "log.jsonl", [logged])
    domain = load("sql", path, database=str(database(tmp_path / "shop.sqlite")), **options)
    [task] = domain.tasks
    assert task.fields["question"] == task.statement == "What did [masked] order?"
    assert task.evidence.endswith('query: "SELECT 1"\nok: false')
    assert domain.gold() is None  # a logged query is evidence, and is not known to be right


def test_a_domain_that_reads_its_own_file_is_masked_too(tmp_path):
    source = """
from contextlib import nullcontext
from types import SimpleNamespace
from jumar.evolve.domains import Task

def open_domain(source):
    tools = lambda task: nullcontext({"initial": lambda: [task.fields["who"][0], task.fields["who"]]})
    return SimpleNamespace(name="own", tasks=[Task("1", "Greet Ann.", {"who": "Ann"})], tools=tools)
"""
    domain = router(tmp_path, source=source, **{"mask-fields": "who"})
    assert (domain.tasks[0].statement, domain.tasks[0].fields) == ("Greet [masked].", {"who": "[masked]"})
    assert ask(domain, "initial") == ["A", "[masked]"]
