"""A harness that is a folder: what is taken from it, what may change, and how the change gets back."""

import json
import re
import venv
from types import SimpleNamespace

import pytest

from jumar.agents.protocol import Choose, Reply
from jumar.errors import Escalation, Rejection, UsageError
from jumar.evolve import method
from jumar.evolve.domains import Task
from jumar.evolve.harness.source import read_harness
from jumar.evolve.search.preflight import require_evolvable
from jumar.guest import Harness
from jumar.runs import commands
from jumar.workspace.git import Git
from support.evolution import CAREFUL, harness, question, stream

PROMPT = b"\xef\xbb\xbfWrite SQL.\r\n\r\n\r\n\r\nBe quick.\r\n"
PROGRAM = {
    "harness.py": b"from app.ask import ask\ndef solve(task, tools):\n    return ask(tools, task.question)\n",
    "app/ask.py": b"import own\n\n\ndef ask(tools, text):\n"
    b"    return tools.llm(own.join(text, open('prompts/sql.txt').read()))\n",
    "prompts/sql.txt": PROMPT,
    "prompts/old.txt": b"Unused.\n",
    "weights.bin": b"\0\xff",
    "probe.py": b"MINE = 1\n",
}


def write(folder, files):
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)
    return folder


def read(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def test_a_folder_evolves_with_its_libraries_and_the_change_is_applied(project, solver_server):
    venv.create(project.root / ".venv", symlinks=True)
    site = next(project.root.glob(".venv/lib/*/site-packages"))
    write(site, {"own.py": b"def join(*parts): return ' '.join(parts)", "own-1.dist-info/RECORD": b""})
    folder = write(project.root / "router", PROGRAM | {".env": b"KEY=1", ".gitignore": b"local.txt"})
    write(folder, {"prompts/local.txt": b"Mine.\n"})
    tasks, seen = stream(folder, 2), {}
    (folder / "shop.sqlite").rename(project.root / "shop.sqlite")
    before = read(folder)

    def call(request, environment):
        seen[request.role] = request, read(environment.files)
        if request.role == "judge":
            return Reply(Choose(candidate="h1"))
        edits = {"prompts/sql.txt": PROMPT.replace(b"quick", b"careful"), "prompts/new.txt": b"New.\n"}
        edits |= {"prompts/local.txt": b"Theirs.\n"}
        write(environment.files, edits | {"app/ask.py": b"raise SystemExit", "scratch.py": b""})
        (environment.files / "prompts/old.txt").unlink()
        return Reply(None)

    agent = SimpleNamespace(name="scripted", call=call)
    result, past = project.evolve(solver_server, agent, tasks=tasks, harness=str(folder), edit=["prompts/"])

    (request, given), (_, judged) = seen["proposer"], seen["judge"]
    assert "(own)" in request.prompt
    assert {"app/ask.py", "prompts/sql.txt"} <= given.keys()
    assert not {".env", "tasks.jsonl", "probe.py"} & given.keys()
    assert "GOLDEN" not in repr([given, judged, past.began])
    assert b"+Be careful." in judged["candidates/h1.diff"]
    assert judged["candidates/h1.py"] == PROGRAM["harness.py"]
    assert re.search(r"app/ask.py.* prompts/local.txt were dropped", past.batches[0].proposals[0].reason)
    assert result.details["scores"]["committed"]["correct"] == 2
    evolved = PROGRAM | {
        "prompts/sql.txt": PROMPT.replace(b"quick", b"careful"),
        "prompts/new.txt": b"New.\n",
    }
    del evolved["prompts/old.txt"]
    assert read(past.harness_file) == evolved
    assert read(folder) == before
    assert "+++ b/router/prompts/new.txt" in commands.diff(
        project, commands.find_with_patch(project, None), None
    )

    write(folder, {"prompts/sql.txt": PROMPT.replace(b"quick", b"mine")})
    with pytest.raises(Rejection, match=r"your edits to router/prompts/sql\.txt"):
        project.apply()
    assert (folder / "prompts/old.txt").exists()
    mine = write(folder, {"prompts/sql.txt": PROMPT.replace(b"SQL", b"SQLite")})
    applied = project.apply()
    assert (applied.deleted, applied.certified) == (["router/prompts/old.txt"], False)
    assert (mine / "prompts/sql.txt").read_bytes() == evolved["prompts/sql.txt"].replace(b"SQL", b"SQLite")
    assert project.apply().paths == []
    method.roll_back(project, by="Ann")
    with pytest.raises(Escalation, match="another change than the one you saw"):
        project.apply(tree=applied.delivered)
    project.apply()
    assert read(folder) == before | {"prompts/sql.txt": PROMPT.replace(b"SQL", b"SQLite")}


def test_one_file_is_written_back_as_it_was_saved(project, solver_server):
    def saved(source):
        return b"\xef\xbb\xbf" + source.replace("\n", "\r\n").encode()

    file = write(project.root.parent, {"mine.py": saved(harness("Hurry."))}) / "mine.py"
    project.evolve(solver_server, harness=str(file), limit=1)
    assert project.apply().paths == [str(file)]
    assert file.read_bytes() == saved(CAREFUL)
    file.write_bytes(saved(harness("Hurry.")))  # the user takes it back, and then wants it after all
    project.apply()
    assert file.read_bytes() == saved(CAREFUL)


@pytest.mark.parametrize("in_git", [False, True])
def test_keys_caches_links_and_ignored_files_are_left_out(tmp_path, in_git):
    left = [
        ".env",
        "tls.pem",
        "jumar.toml",
        "__pycache__/a.pyc",
        "env/pyvenv.cfg",
        "logs/a.log",
        "gold/a.csv",
    ]
    write(tmp_path, PROGRAM | dict.fromkeys(left, b"x") | {".gitignore": b"\xef\xbb\xbflogs/\r\n"})
    (tmp_path / "linked.csv").symlink_to("gold/a.csv")
    if in_git:
        Git(tmp_path).run("init", "-q")
    # Neither a script that the harness does not import, nor a name that only looks like it, takes a module.
    unused = {"evaluate.py": b"import truth", "app/__init__.py": b"from .ask import truth"}
    of_domain = [write(tmp_path, unused | {"truth.py": b""}) / "truth.py", tmp_path / "app/ask.py"]
    found = read_harness(tmp_path, [tmp_path / "gold", tmp_path.parent, *of_domain], shared=of_domain)
    assert found.files.keys() == {*PROGRAM, *unused}
    assert (found.others["weights.bin"], found.others["prompts/sql.txt"]) == (b"\0\xff", PROMPT.decode())


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"main.py": b""}, "it has no harness.py"),
        ({"harness.py": b"def ("}, "line 1"),
        ({"harness.py": b"", "big.bin": b"x" * 5_000_001}, "big.bin has 5,000,001"),
        ({"harness.py": b""} | {f"{n}.txt": b"" for n in range(600)}, "more than 500 files"),
        (
            {"harness.py": b"", "config.py": b"KEY = 'dummy-value-1'"},
            r"config.py holds the value of \$MY_KEY",
        ),
    ],
    ids=["empty", "broken", "large", "many", "key"],
)
def test_a_folder_that_cannot_be_a_harness_is_refused_with_the_cause(tmp_path, monkeypatch, files, cause):
    monkeypatch.setenv("MY_KEY", "dummy-value-1")
    with pytest.raises(UsageError, match=cause):
        read_harness(write(tmp_path, files))


def test_a_copy_of_the_tasks_or_a_pattern_that_fits_nothing_is_refused():
    tasks = [Task(str(n), f"Café bill\n{question(n)}", {}) for n in range(3)]

    def check(copied, patterns=()):
        files = {f"data/{task.id}.json": json.dumps(task.statement) for task in tasks[:copied]}
        require_evolvable("app", Harness("", files, is_folder=True), patterns, tasks)

    check(2, ["*.json"])  # a prompt may hold an example or two
    with pytest.raises(UsageError, match=r"app holds 3 of the run's tasks.* in data/0\.json"):
        check(3)
    for patterns in (["*.json", "promts/"], ["!*.py"]):
        with pytest.raises(UsageError, match="leaves no text file"):
            check(0, patterns)
