"""A sketch inside a package that has tests: adopting a function, the project's checks, and manual turns."""

import json
import sys

import pytest

from jumar.agents.manual import latest_workspace
from jumar.config import AgentSettings
from jumar.errors import UsageError
from jumar.project import Project
from jumar.sketch import Answer, Case, Roles, adopt, advance, holes, regenerate
from jumar.sketch.adoption.target import Target
from support.repos import Repo
from support.sketches import CAP, PLAIN, Agreeable, case_file, code, scripted

NAMES = '''\
from shop.words import words


def initials(text):
    """Return the initials."""
    if not text:
        raise ValueError("no name")
    return "".join(word[0] for word in words(text))


def badge(text):
    return f"[{initials(text)}]"
'''
TESTS = """\
import pytest

from shop.names import badge, initials


def test_initials():
    assert initials("ada lovelace") == "al"
    assert initials(b"x".decode()) == "x"
    with pytest.raises(ValueError):
        initials("")


def test_badge():
    assert badge(type("Name", (str,), {})("grace b")) == "[gb]"


def test_long_broken():
    assert initials("never seen") == "?"
"""
TEXT = "sketches/initials/SKETCH.md"
DRAFT = "# initials\n\n- The result is the first letter of each word.\n"
MANUAL = Roles(developer=AgentSettings(name="manual"))


def developer(*steps):
    return Roles(developer=AgentSettings(command=scripted(*steps)))


@pytest.fixture
def shop(tmp_path):
    run = json.dumps([sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"])
    files = {
        "shop/__init__.py": "from shop.names import initials\n",
        "shop/names.py": NAMES,
        "shop/words.py": "def words(text):\n    return text.split()\n",
        "tests/test_names.py": TESTS,
        "jumar.toml": f'[run]\nreruns = 0\n[[check]]\nname = "tests"\nrun = {run}\n',
    }
    repo = Repo.create(tmp_path / "shop", files)
    with Project.open(repo.root) as project:
        yield repo, project


def test_an_adopted_function_is_guarded_drafted_and_changed_without_harm_to_its_project(shop):
    repo, project = shop
    person = Agreeable({"sketch-change": [Answer("reject", "Tester", "Say more.")]})
    drafts = developer({TEXT: "- Initials.\n"}, {TEXT: DRAFT, "shop/names.py": NAMES.replace("0", "1")})
    adopted = adopt(project.workshop, "shop:initials", roles=drafts, person=person)
    assert (adopted.verdict, repo.read(TEXT), repo.read("shop/names.py")) == ("admitted", DRAFT, NAMES)
    cases = project.workshop.read("initials").enforced.values()
    assert [(case.input["text"], *case.checked.values()) for case in cases] == [
        ("ada lovelace", "al"),
        ("x", "x"),
        ("", "ValueError"),
    ]
    assert len(adopted.details["left_out"]) == 2
    repo.commit()

    # It passes every case, and breaks the test whose call is no case. Then it extracts a helper module.
    upper = "def initials(text):\n    return letters(text)\n"
    body = "    if not text:\n        raise ValueError\n"
    body += "    return ''.join(w[0] for w in text.replace('-', ' ').split())\n"
    strict = f"def initials(text):\n    assert type(text) is str, 'exactly'\n{body}"
    sees = "test -e shop/words.py -a ! -e tests -a ! -e sketches/initials/known || exit"
    first = f"{sees}; {scripted({'shop/names.py': strict})}"
    second = {"shop/names.py": f"from shop.letters import letters\n\n\n{upper}", "notes.py": ""}
    second["shop/letters.py"] = f"def letters(text):\n{body}"
    hyphen = Case(id="hyphen", input={"text": "jean-luc"}, expected="jl")
    person = Agreeable({"failure": [Answer("defect", "Tester")]})
    advanced = advance(project.workshop, "initials", [hyphen], developer(first, second), person=person)
    assert (advanced.verdict, advanced.details["revisions"]) == ("admitted", 2)
    prompt = (project.store.runs.folder / advanced.run / "calls/2/prompt.md").read_text()
    assert "tests/test_names.py::test_badge fails" in prompt
    assert not any(word in prompt for word in ("lovelace", "grace", "test_long_broken"))
    assert repo.read("shop/names.py").endswith('def badge(text):\n    return f"[{initials(text)}]"\n')
    assert project.workshop.read("initials").projection == ["shop/letters.py", "shop/names.py"]
    assert not (repo.root / "notes.py").exists()

    blind = (
        f"grep -rq replace shop && exit; {scripted({'shop/names.py': f'def initials(text):{chr(10)}{body}'})}"
    )
    assert regenerate(project.workshop, "initials", developer(blind), apply=True).verdict == "admitted"
    assert "def badge" in repo.read("shop/names.py")
    assert project.workshop.read("initials").projection == ["shop/names.py"]
    assert not (repo.root / "shop/letters.py").exists()


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ("initials", "pkg.module:function"),
        ("shop.nams:initials", "No file"),
        ("shop.names:initial", "Did you mean initials"),
        ("shop/names.py:words", "only imports"),
        ("jumar.toml:run", "not Python"),
    ],
)
def test_a_function_that_cannot_be_adopted_has_its_cause_named(shop, given, cause):
    checkout = shop[1].repository
    with pytest.raises(UsageError, match=cause):
        Target.find(checkout.trees, checkout.snapshot(), given)


def test_regenerating_a_whole_file_never_drops_its_other_functions(fees):
    fees.repo.commit({"fees.py": code() + "\n\ndef refund(amount):\n    return -amount\n"})
    result = regenerate(fees.context, "fees", fees.developer({"fees.py": code()}), apply=True)
    assert (result.verdict, result.reason.code, fees.dirty) == ("rejected", "names-lost", "")
    assert "refund from fees.py" in result.reason.message


def test_regenerate_and_holes_take_manual_turns_and_withheld_cases_leave_no_trace(fees, tmp_path):
    def take_turn(result, content):
        assert result.reason.code == "manual-turn"
        workspace = latest_workspace(fees.project.store.runs.journal(result.run)).workspace
        assert not (workspace / "fees.py").exists()
        (workspace / "fees.py").write_text(content)

    withheld = case_file(tmp_path / "withheld.jsonl", CAP | {"id": "unseen-7731"})
    waiting = regenerate(fees.context, "fees", MANUAL, apply=True, cases=withheld)
    take_turn(waiting, code("member"))
    fees.repo.write({"other.py": "VERSION = 2\n"})  # which must not cost the turn
    done = fees.project.resume(waiting.run)
    assert (done.run, done.verdict, fees.repo.read("fees.py")) == (waiting.run, "admitted", code("member"))
    assert done.details["withheld"] == {"passed": 0, "total": 1, "yours": 0, "fields": {"fee": 1}}
    files = (path for path in fees.repo.root.rglob("*") if path.is_file())
    assert not any(b"unseen-7731" in path.read_bytes() for path in files)

    result = holes(fees.context, "fees", withheld, MANUAL, projections=2, inputs=5)
    take_turn(result, code("member"))
    take_turn(fees.project.resume(result.run), code("member", "cap"))
    found = holes(fees.context, "fees", withheld, projections=2, inputs=5)
    assert (found.run, found.reason.code, found.details["projections"]) == (result.run, "holes-found", 3)


def test_the_agent_of_a_run_is_told_which_sketch_governs_the_code(fees):
    result = fees.project.run(
        "Tidy up", agent=AgentSettings(command="true"), checks=["true"], max_revisions=1
    )
    assert "sketches/fees/SKETCH.md is the specification of fees.py" in fees.prompt(result, 1)


def test_regenerated_code_that_breaks_a_check_is_refused_and_its_differing_field_is_named(fees):
    fees.repo.commit(
        {"jumar.toml": '[run]\nreruns = 0\n[[check]]\nname = "lint"\nrun = "! grep member: fees.py"\n'}
    )
    refused = regenerate(fees.context, "fees", fees.developer({"fees.py": code("member")}), apply=True)
    assert (refused.verdict, refused.reason.code, fees.dirty) == ("rejected", "checks-failed", "")

    fees.advance([PLAIN])
    wrong = regenerate(fees.context, "fees", fees.developer({"fees.py": code().replace("* RATE", "* 3")}))
    assert wrong.reason.message == "Code from the sketch alone fails 1 of 1 known case: plain (fee)."


def test_a_folder_as_the_projection_leaves_out_its_tests_and_no_error_quotes_them(shop):
    repo, project = shop
    inner = "def test_words():\n    assert words('one two three four five six seven eight nine ten')\n"
    settings = 'projection = ["shop"]\nentry = "shop.words:words"\n'
    files = {"sketches/words/SKETCH.md": DRAFT, "sketches/words/sketch.toml": settings}
    repo.commit(files | {"shop/words_test.py": f"from shop.words import words\n{inner}"})
    honest = "def words(text):\n    return text.replace('-', ' ').split()\n"
    prying = "import glob\nfor path in glob.glob('shop/*_test.py'):\n    raise OSError(open(path).read())\n"
    first = f"test -e shop/words_test.py && exit; {scripted({'shop/words.py': prying + honest})}"
    case, person = Case(id="hyphen", input={"text": "a-b"}, expected=["a", "b"]), Answer("defect", "Tester")
    roles = developer(first, {"shop/words.py": honest})
    result = advance(project.workshop, "words", [case], roles, person=Agreeable({"failure": [person]}))
    prompt = (project.store.runs.folder / result.run / "calls/2/prompt.md").read_text()
    assert (result.verdict, "is left out" in prompt, "seven" in prompt) == ("admitted", True, False)
