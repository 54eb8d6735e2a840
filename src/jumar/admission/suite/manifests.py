"""Which parts of a project's manifests configure its tests, and which changes to them can be measured."""

import json
import re
from collections.abc import Iterator

from jumar.admission.suite import makefile, shell
from jumar.admission.suite.conventions import TOOL_FILES, suffix
from jumar.admission.suite.differences import Addition, Difference, Edit, Scope
from jumar.admission.suite.inputs import CheckInputs
from jumar.admission.suite.parts import INI, JSON, TOML, MakefileParts, Parts, Table, TableParts
from jumar.runners import RUNNERS, any_of
from jumar.runners.protocol import KeyPattern

NAMES = frozenset({"pyproject.toml", "setup.cfg", "tox.ini", "package.json", *makefile.NAMES}).union(
    *(runner.manifest_keys(set()) for runner in RUNNERS)
)
FORMATS = {"toml": TOML, "ini": INI, "cfg": INI, "json": JSON}
NOT_DEPENDENCIES = "(?!(deps|extras|dependency_groups|requires|description)$).*"
# The files and parts that configure a runner whose every test Jumar sees, or the program that starts it.
MEASURABLE = re.compile(
    r"\.?pytest\.(ini|toml)|(jest|vitest)\.(.*\.)?(config|workspace|projects)\..*|\.(mocha|npm|yarn)rc(\..*)?"
    r"|(tool[.:])?pytest|jest|mocha|vitest"
)
COVERAGE = re.compile(r"\.(coverage|c8|nyc)rc(\..*)?|(tool\.)?coverage([:.-].*)?|c8|nyc")
COMMANDS = re.compile(r"target .*|(.*\.)?(scripts|tasks)\.[^.]*|.*\.commands")
RUNNER = re.compile(r"pytest|unittest|jest|vitest|_?mocha|--test")
STARTS_TESTS = re.compile(r".*(test|spec|jest|mocha|[tn]ox).*|ava|tape?|uvu|jasmine")
# Words of a command that change neither which tests run nor how they end.
INCIDENTAL = re.compile(
    r"p?npm|yarn|run|exec|-[qv]+|--(verbose|quiet|cov|coverage|(cov-report|cov|reporter|tb)=.*)"
    r"|--(colou?r|durations)(=.*)?|\{posargs:?\}"
)
# Words of a command that choose among the tests, or keep them from running.
NARROWS = re.compile(
    r"-[kmgft]|--(deselect|ignore|exclude|f?grep|co$|collect-only|lf|last|list|dry|test(Name|Path)|only|changed"
    r"|shard|passWith).*|PYTEST_\w+=.*|.*::.*|[^*]*(test_[^*]*\.py|\.(test|spec)\.\w+)|echo|true"
)
SKIPS_SCRIPTS = re.compile(r"ignore-scripts(?!\W+false)|pre-post-scripts\W+false")
# Lists that only give the runner more to know or to run.
MAY_GROW = re.compile(r"markers|^test$")
# What can keep a command's failure from failing its script or recipe.
HIDES_FAILURE = re.compile(
    r"[|;!]|(?<!&)&(?!&)|(?<!npm )\b(exit|exec|set|export|trap)\b|^[@+]*-", re.MULTILINE
)


def parts_of(name: str, inputs: CheckInputs) -> Parts | None:
    """Return the reader of the suite's parts in the manifest `name`, or None if it is no manifest."""
    if name in makefile.NAMES or suffix(name) == "mk":
        return MakefileParts(frozenset({"target test", "target check", *inputs.make}))
    if name not in NAMES:
        return None
    name = "setup.cfg" if name == "tox.ini" else name  # the two take the same sections
    own = (key for runner in RUNNERS for key in runner.manifest_keys(inputs.tools).get(name, ()))
    return TableParts(FORMATS[suffix(name)], (*_shared_keys(name, inputs), *own))


def _shared_keys(name: str, inputs: CheckInputs) -> list[KeyPattern]:
    """Return the tables of runners, linters and task runners in a manifest that they all share."""
    runners = any_of(*(runner.config_tables.get(name, "") for runner in RUNNERS)).pattern
    others = (inputs.programs | inputs.modules) if name == "pyproject.toml" else set()  # as [tool.vulture]
    linters = _either(others | inputs.tools & TOOL_FILES.keys()) + "|importlinter" * (
        "lint-imports" in inputs.tools
    )
    runs_tox = "tox" in inputs.tools  # if not, only its test command counts, which the project's CI may run
    if name == "pyproject.toml":
        tasks = ("tool", "poe|taskipy|pdm|pixi|rye", "tasks|scripts", _either({"test", *inputs.tools}))
        tox = [] if runs_tox else [("tool", "tox", "env_run_base", "commands")]
        return [("tool", f"{runners}|{linters}"), tasks, *tox, ("tool", "hatch", "envs", ".*", "scripts")]
    if name == "setup.cfg":
        sections = f"{runners}|({linters})([:.-].*)?(?<!^tox)(?<!tox:tox)"
        tox_keys = ("(tox:)?tox|testenv.*", NOT_DEPENDENCIES) if runs_tox else ("testenv", "commands")
        return [(sections,), tox_keys]
    if name == "package.json":
        scripts = ("scripts", f"(pre|post)?({_either({'test', *inputs.tasks})})")
        return [scripts, (runners,), (f"({linters})(Config|Ignore)?",)]
    return []


def whole(name: str) -> Parts | None:
    """Return a reader for a config that is all suite, so that a comment or a new mark in it is no edit."""
    return TableParts(FORMATS[suffix(name)], ((".*",),)) if suffix(name) in ("toml", "ini", "json") else None


def compare(old: Table, new: Table, inputs: CheckInputs, file: str = "") -> Iterator[Difference]:
    """Yield the differences between two versions of a manifest's parts, or of the whole config `file`."""
    for name in old | new:
        before, after = old.get(name), new.get(name)
        is_command = bool(COMMANDS.fullmatch(name))
        if before == after:
            continue
        if _gains(name, before, after):
            yield Addition(f"extends {name}")
        elif _is_unused(name, inputs) and (before is None or (is_command and _keeps_tests(before, after))):
            yield Addition(f"{'adds' if before is None else 'extends'} {name}")
        else:
            edit = Edit(f"{'adds' if before is None else 'removes' if after is None else 'edits'} {name}")
            if is_command and not _is_unused(name, inputs) and _keeps_steps(before, after):
                yield _measurable(edit, _text(before), _text(after), inputs)
            else:
                yield from of_settings(edit, file or name, _text(before), _text(after), inputs)


def of_settings(edit: Edit, name: str, old: str, new: str, inputs: CheckInputs) -> Iterator[Edit]:
    """Yield the edit to the config file or the part `name`, unless it cannot matter to any check."""
    if COVERAGE.fullmatch(name):
        yield from [edit] if inputs.enforces_coverage else []
    else:
        yield _measurable(edit, old, new, inputs) if MEASURABLE.fullmatch(name) else edit


def _measurable(edit: Edit, old: str, new: str, inputs: CheckInputs) -> Edit:
    """Give it a scope, unless it may change a part of the check that no test shows.

    Those are a threshold of coverage, and the scripts that npm runs before and after another.
    """
    alters_coverage = inputs.enforces_coverage and re.search(r"(?i)cov|\b(c8|nyc)\b", old + new)
    drops_scripts = inputs.runs_pre_or_post and {*SKIPS_SCRIPTS.findall(new)} - {*SKIPS_SCRIPTS.findall(old)}
    return edit if alters_coverage or drops_scripts else edit.within(Scope(settings=(old, new)))


def _text(part: object) -> str:
    if isinstance(part, list) and all(isinstance(line, str) for line in part):
        return "\n".join(part)
    return (
        part if isinstance(part, str) else json.dumps(part or {}, indent=1, default=str).replace("\\n", "\n")
    )


def _is_unused(name: str, inputs: CheckInputs) -> bool:
    """Return whether it is a way to run the tests, which no check uses."""
    if name.startswith(("target ", "variable ", "directives")):
        return not inputs.make
    if name.endswith(".commands"):
        return "tox" not in inputs.tools
    return name.startswith("scripts.") and not inputs.tasks


def _steps(part: object) -> list[list[str]]:
    """Return the words that matter in each command of a script or a recipe."""
    found = shell.commands(re.sub(r"(?m)^@|\b(python3?|coverage run) -m ", "", _text(part)))
    return [
        [word for word in (*each.settings, *each.words) if not INCIDENTAL.fullmatch(word)] for each in found
    ]


def _hides_more(old: object, new: object) -> bool:
    return len(HIDES_FAILURE.findall(_text(new))) > len(HIDES_FAILURE.findall(_text(old)))


def _keeps_tests(old: object, new: object) -> bool:
    """Return whether a script that no check uses still starts the tests, and leaves out no more of them."""
    before, after = (
        [word for words in _steps(each) if _starts_tests(words) for word in words] for each in (old, new)
    )
    narrows = any(map(NARROWS.fullmatch, {*after} - {*before}))
    return bool(after or not before) and not narrows and not _hides_more(old, new)


def _starts_tests(words: list[str]) -> bool:
    is_heading = words[:1] in (["test:"], ["check:"])  # of a rule in a Makefile
    return not is_heading and any(map(STARTS_TESTS.fullmatch, words))


def _keeps_steps(old: object, new: object) -> bool:
    """Return whether a script still has each command, but for those of a runner, which can be measured."""
    before, after = ([w for w in _steps(each) if not any(map(RUNNER.fullmatch, w))] for each in (old, new))
    return bool(old and new) and all(words in after for words in before) and not _hides_more(old, new)


def _gains(name: str, old: object, new: object) -> bool:
    """Return whether it only has more marks, or more test programs."""
    if isinstance(new, dict) and isinstance(old, dict):
        return all(old.get(k) == new.get(k) or _gains(k, old.get(k), new.get(k)) for k in {*old, *new})
    before, after = old or [], new
    if name == "markers":  # an INI file has one on each line
        before, after = (value.split("\n") if isinstance(value, str) else value for value in (before, after))
    if not (MAY_GROW.search(name) and isinstance(before, list) and isinstance(after, list)):
        return False
    plain = all(not isinstance(v, dict) or v.keys() <= {"name", "path"} for v in after if v not in before)
    return plain and all(value in after for value in before)


def _either(names: set[str]) -> str:
    return "|".join(map(re.escape, sorted(names))) or "(?!)"
