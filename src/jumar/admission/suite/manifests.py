"""Which parts of a project's manifests configure its tests, and which changes to them take nothing away."""

import re
from collections.abc import Iterator

from jumar.admission.suite import makefile, shell
from jumar.admission.suite.conventions import TOOL_FILES, suffix
from jumar.admission.suite.differences import Addition, Difference, Edit
from jumar.admission.suite.inputs import CheckInputs
from jumar.admission.suite.parts import INI, JSON, TOML, MakefileParts, Parts, Table, TableParts
from jumar.runners import RUNNERS, any_of
from jumar.runners.protocol import KeyPattern

NAMES = frozenset({"pyproject.toml", "setup.cfg", "tox.ini", "package.json", *makefile.NAMES}).union(
    *(runner.manifest_keys(set()) for runner in RUNNERS)
)
FORMATS = {"toml": TOML, "ini": INI, "cfg": INI, "json": JSON}
NOT_DEPENDENCIES = "(?!(deps|extras|dependency_groups|requires|description)$).*"
# Lists that only give the runner more to know or to run.
MAY_GROW = re.compile(r"markers|^test$")
MORE_TEST_FILES = re.compile(r"( (&& node )?(?!-)(?=\S*(test|spec))[\w./-]+\.[cm]?[jt]sx?)+")
# What can keep a command's failure from failing its script or recipe.
HIDES_FAILURE = re.compile(r"[|;!]|(?<!&)&(?!&)|\b(exit|exec|set|export|trap)\b|^[@+]*-", re.MULTILINE)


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
    linters = _either(inputs.tools & TOOL_FILES.keys()) + "|importlinter" * ("lint-imports" in inputs.tools)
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


def compare(old: Table, new: Table, inputs: CheckInputs) -> Iterator[Difference]:
    """Yield the differences between two versions of a manifest's parts."""
    for name in old | new:
        before, after = old.get(name), new.get(name)
        if before == after:
            continue
        if after is None:
            yield Edit(f"removes {name}")
        elif before is None and _is_unused(name, inputs):
            yield Addition(f"adds {name}")
        elif _gains(name, before, after) or _only_extends_unused(name, before, after, inputs):
            yield Addition(f"extends {name}")
        else:
            yield Edit(f"{'adds' if before is None else 'edits'} {name}")


def _is_unused(name: str, inputs: CheckInputs) -> bool:
    """Return whether it is a way to run the tests, which no check uses."""
    if name.startswith(("target ", "variable ", "directives")):
        return not inputs.make
    return name.startswith("scripts.") and not inputs.tasks


def _only_extends_unused(name: str, old: object, new: object, inputs: CheckInputs) -> bool:
    """Return whether a script or rule that no check uses still runs each command, wrapped or not."""
    if not (name.startswith(("target ", "scripts.")) and _is_unused(name, inputs)):
        return False
    before, after = ("\n".join(each) if isinstance(each, list) else str(each) for each in (old, new))
    if len(HIDES_FAILURE.findall(after)) > len(HIDES_FAILURE.findall(before)):
        return False
    ran, runs = ([*shell.commands(re.sub(r"(?m)^@", "", text))] for text in (before, after))
    return bool(ran) and all(command in runs for command in ran)


def _gains(name: str, old: object, new: object) -> bool:
    if isinstance(new, dict) and isinstance(old, dict):
        return all(old.get(k) == new.get(k) or _gains(k, old.get(k), new.get(k)) for k in {*old, *new})
    if name.startswith("scripts.") and isinstance(old, str) and isinstance(new, str):
        return new.startswith(old) and bool(MORE_TEST_FILES.fullmatch(new, len(old)))
    before, after = old or [], new
    if name == "markers":  # an INI file has one on each line
        before, after = (value.split("\n") if isinstance(value, str) else value for value in (before, after))
    if not (MAY_GROW.search(name) and isinstance(before, list) and isinstance(after, list)):
        return False
    plain = all(not isinstance(v, dict) or v.keys() <= {"name", "path"} for v in after if v not in before)
    return plain and all(value in after for value in before)


def _either(names: set[str]) -> str:
    return "|".join(map(re.escape, sorted(names))) or "(?!)"
