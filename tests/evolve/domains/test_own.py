import pytest

from jumar.errors import Abstention, UsageError
from jumar.evolve.answers import answer_text
from jumar.guest import ToolError
from support.domains import ask, load

TOOL = "FIELDS = ['question']\ndef tool(task, n: int): return %s\nTOOLS = [tool]"


def own(folder, source, name="tasks.txt", tasks="Why?", **options):
    (folder / "mine.py").write_text(source)
    (folder / name).write_text(tasks)
    return load(folder / "mine.py", folder / name, **options)


def test_a_tool_may_take_the_task_and_a_wrong_call_is_the_harnesss_fault(tmp_path):
    domain = own(tmp_path, TOOL % "task.question[n]")
    assert ask(domain, "tool", 0) == "W"
    assert "`tools.tool(n: int)`" in domain.guide
    assert domain.gold() is None
    assert tmp_path / "mine.py" in domain.hidden
    for arguments in ([], ["one"], [9]):
        with pytest.raises(ToolError):
            ask(domain, "tool", *arguments)


def test_a_tool_that_breaks_abstains(tmp_path):
    with pytest.raises(Abstention, match=r"FileNotFoundError.*mine\.py, line 2"):
        ask(own(tmp_path, TOOL % "open(__file__ + '.gone')"), "tool", 0)


@pytest.mark.parametrize(
    ("source", "problem"),
    [
        ("\nFIELDS = [", r"SyntaxError.*line 2"),
        ("", "list in FIELDS"),
        ("FIELDS = 'question'", "list strings in FIELDS"),
        ("FIELDS = GOLD = ['question']", "both FIELDS and GOLD"),
        ("FIELDS = ['a.text', 'b.text']", "tell apart its two fields named text"),
        ("FIELDS = ['question']; GOLD = ['answer']", "both GOLD and grade"),
        ("FIELDS = ['question', 'unit']", r"tasks\.txt:1: the task has no field .unit"),
    ],
)
def test_a_wrong_module_is_explained(tmp_path, source, problem):
    with pytest.raises(UsageError, match=problem):
        own(tmp_path, source)


def test_an_entry_point(tmp_path, monkeypatch):
    (tmp_path / "riddles-1.dist-info").mkdir()
    (tmp_path / "riddles-1.dist-info/METADATA").write_text("Name: riddles\nVersion: 1\n")
    (tmp_path / "riddles-1.dist-info/entry_points.txt").write_text(
        "[jumar.domains]\nriddles = riddle_domain\n"
    )
    (tmp_path / "riddle_domain.py").write_text("FIELDS = ['riddle']")
    (tmp_path / "tasks.txt").write_text("Why?")
    monkeypatch.syspath_prepend(tmp_path)
    assert load("riddles", tmp_path / "tasks.txt").tasks[0].fields == {"riddle": "Why?"}
    with pytest.raises(UsageError, match="one of: sql, code, ds1000, repo, riddles"):
        load("ridles", tmp_path / "tasks.txt")


@pytest.mark.parametrize(
    ("package", "line"),
    [
        (False, "import rules"),
        (False, "from . import rules"),
        (True, "from . import rules"),
        (True, "from shop import rules"),
    ],
)
def test_a_domain_imports_its_own_siblings_and_not_another_domains(tmp_path, package, line):
    for word in ("one", "two"):
        (folder := tmp_path / word / "shop").mkdir(parents=True)
        if package:
            (folder / "__init__.py").touch()
        (folder / "rules.py").write_text(f"WORD = {word!r}")
        (folder / "late.py").write_text(f"WORD = {word!r}")
        domain = own(folder, f"{line}\n" + TOOL % "[rules.WORD, __import__('late').WORD]")
        assert not (folder / "__pycache__").exists()
        assert ask(domain, "tool", 0) == [word, word]
        assert (folder / "rules.py" in domain.hidden) is not package


def test_options_take_the_types_of_configures_parameters(tmp_path, monkeypatch):
    configure = (
        "def configure(prices: Path, top_k=3, strict=True): GIVEN.extend([prices.name, top_k, strict])"
    )
    source = f"from pathlib import Path\nGIVEN = []\n{configure}\n{TOOL % 'GIVEN'}"
    (prices := tmp_path / "prices.db").touch()
    monkeypatch.setenv("STRICT", "no")
    domain = own(tmp_path, source, prices=str(prices), strict="env:STRICT", **{"top-k": "5"})
    assert (ask(domain, "tool", 0), prices in domain.hidden) == (["prices.db", 5, False], True)
    for options, problem in [
        ({}, "needs --option prices=VALUE"),
        ({"prices": "p", "top_k": "many"}, "The option top_k: .*integer"),
        ({"price": "p"}, "no option 'price'. It has: prices, top_k, strict"),
        ({"prices": "env:UNSET_PRICES"}, "UNSET_PRICES, which the option prices names, is not set"),
    ]:
        with pytest.raises(UsageError, match=problem):
            own(tmp_path, source, **options)


def test_what_check_and_grade_may_return(tmp_path):
    functions = "check = grade = lambda task, answer: tuple(answer) if type(answer) is list else answer"
    source = f"FIELDS = ['question']; GOLD = ['right']\n{functions}"
    domain = own(tmp_path, source, "tasks.jsonl", '{"question": "Why?", "right": {"b": [true]}}')
    [task], gold = domain.tasks, domain.gold()

    def checked(result):
        return [tuple(vars(proxy).values()) for proxy in domain.observe(task, answer_text(result)).proxies]

    assert checked("No such queue") == [("check", "failed", "No such queue")]
    assert checked([True, "Fine"]) == [("check", "passed", "Fine")]
    assert checked(["Too long", "Rude"]) == [("check", "failed", "Too long; Rude")]
    assert checked({"a": "Too long", "b": "", "c": None, "d": 0.1, "e": True}) == [
        ("a", "failed", "Too long"),
        ("b", "passed", ""),
        ("c", "unchecked", ""),
        ("d", "failed", "0.1 of 1."),
        ("e", "passed", ""),
    ]
    grades = [gold.grade(task, answer_text(each)) for each in (0.1, 1, 0.0, None, [False, "Wrong"])]
    assert repr([grade.correct for grade in grades]) == "[0.1, True, False, False, False]"
    assert (grades[-1].detail, gold.reference(task)) == ("Wrong", '{"b": [true]}')
    for unclear in (7, -0.5, "wrong", {"score": 0}):
        with pytest.raises(Abstention, match="number from 0 to 1"):
            gold.grade(task, answer_text(unclear))


TICKETS = "FIELDS = ['body', 'subject']; GOLD = ['queue']; grade = lambda task, answer: answer == task.queue"


@pytest.mark.parametrize(
    ("name", "tasks"),
    [
        ("t.csv", "Subject;Body;Queue\n;Refund, please;billing\nHi;No login;\nHi;Slow;#N/A\n;;sales"),
        ("t.txt", "Our tickets\nsubject\tBODY\tqueue\n\tRefund, please\tbilling\nHi\tNo login\nHi\tSlow\t"),
        ("t.txt", 'body,queue,subject\n"Refund, please",billing,\nNo login,,Hi\nSlow,,Hi'),
        (
            "t.md",
            "|Body|Subject|Queue|\n|---|:---|---|\n|Refund, please||billing|\n|No login|Hi||\n|Slow|Hi||",
        ),
        (
            "t.yaml",
            "- {Body: 'Refund, please', Subject: '', Queue: billing}\n"
            "- {body: No login, subject: Hi, queue: }\n- {body: Slow, subject: Hi, queue: ' '}",
        ),
        (
            "t.log",
            '{\n"body": "Refund, please", "subject": "", "queue": "billing"}\n'
            '{"body": "No login", "subject": "Hi"}\n{"body": "Slow", "subject": "Hi", "queue": null}',
        ),
    ],
)
def test_empty_cells_and_gold_in_every_format(tmp_path, name, tasks):
    domain = own(tmp_path, TICKETS, name, tasks)
    fields = [tuple(task.fields.values()) for task in domain.tasks]
    assert fields == [("Refund, please", ""), ("No login", "Hi"), ("Slow", "Hi")]
    assert [domain.gold().grade(task, "billing").correct for task in domain.tasks] == [True, None, None]
    assert domain.tasks[1].for_agents == 'No login\n\nsubject: "Hi"'


@pytest.mark.parametrize(
    ("tasks", "problem"),
    [
        ("Refund\tbilling\nNo login\taccess", "no header row with a column named 'body'"),
        ("- body: Refund\n  queue: billing", "holds the field 'body'"),
        ("Refund\nQueue: billing", "holds the field 'Queue'"),
        ('12:00 INFO {"body": "Refund", "label": "billing"}', "holds the field 'body'"),
        ("{'body': 'Refund', 'queue': 'billing'}", "holds the field 'body'"),
    ],
)
def test_a_plain_file_that_holds_fields_is_not_read_as_questions(tmp_path, tasks, problem):
    with pytest.raises(UsageError, match=problem):
        own(tmp_path, TICKETS.replace(", 'subject'", ""), tasks=tasks)


def test_a_field_with_a_type_is_read_as_one(tmp_path):
    fields = "FIELDS = {'code': str, 'kg': ('parcel.weight', float), 'tags': list[str], 'urgent': bool}"
    source = f"{fields}\nGOLD = {{'due': int | None}}\ngrade = lambda task, answer: answer == task.due"
    wanted = [{"code": "1.10", "kg": 1.5, "tags": ["a"], "urgent": False}]
    table = 'Code;Parcel.Weight;Tags;Urgent;Due\n1.10;1,5;"[""a""]";FALSCH;'
    yaml = "code: 1.10\nparcel: {weight: 1.5}\ntags: [a]\nurgent: no\ndue:"
    for domain in (own(tmp_path, source, "t.csv", table), own(tmp_path, source, "t.yaml", yaml)):
        assert [task.fields for task in domain.tasks] == wanted
        assert domain.gold().grade(domain.tasks[0], answer_text(None)).correct is True
    with pytest.raises(UsageError, match=r"t\.csv:2: kg is 1,500, which can be read in more than one way"):
        own(tmp_path, source, "t.csv", table.replace("1,5", "1,500"))


@pytest.mark.parametrize(
    ("reading", "right", "wrong"),
    [
        ("answer.strip()", "a", [None, 1, {"queue": "a"}]),
        ("answer['queue']", {"queue": "a"}, ["a", {}, [], None]),
        ("answer.get('queue').lower()", {"queue": "A"}, ["a", {}]),
        ("__import__('json').loads(answer)", '"a"', ["Sure! a", "{"]),
        ("chr(int(answer))", "97", ["About 97", "9.7"]),
    ],
)
def test_an_answer_of_the_wrong_shape_is_wrong_and_stops_no_run(tmp_path, reading, right, wrong):
    source = f"FIELDS = ['q']; GOLD = ['gold']\ncheck = lambda task, answer: {reading} == 'a'\n"
    tasks = {"name": "tasks.jsonl", "tasks": '{"q": "Why?", "gold": "a"}'}
    domain = own(tmp_path, f"{source}grade = lambda task, answer: {reading} == task.gold", **tasks)
    [task] = domain.tasks
    assert domain.gold().grade(task, answer_text(right)).correct
    for answer in map(answer_text, wrong):
        [proxy] = domain.observe(task, answer).proxies
        assert (proxy.finding, "wrong shape" in proxy.detail) == ("failed", True)
        assert domain.gold().grade(task, answer).correct is False
    mistyped = own(tmp_path, f"{source}grade = lambda task, answer: task.glod", **tasks)
    with pytest.raises(Abstention, match="glod"):
        mistyped.gold().grade(task, answer_text(right))
