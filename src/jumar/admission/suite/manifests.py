"""Which parts of a project's manifests steer its tests, and which changes to them take nothing away."""

import re
from collections.abc import Mapping

from jumar.admission.suite import makefile
from jumar.admission.suite.conventions import TOOL_FILES, suffix
from jumar.admission.suite.differences import Differences, addition, edit
from jumar.admission.suite.parts import INI, JSON, TOML, Key, Parts, Rules, Tables
from jumar.admission.suite.survey import Survey

NAMES = frozenset({"pyproject.toml", "setup.cfg", "tox.ini", "package.json", "Cargo.toml", *makefile.NAMES})
ALL = (".*",)
NOT_DEPENDENCIES = "(?!(deps|extras|dependency_groups|requires|description)$).*"
# Lists that only give the runner more to know or to run.
MAY_GROW = re.compile(r"markers|^test$")
MORE_TEST_FILES = re.compile(r"( (&& node )?(?!-)(?=\S*(test|spec))[\w./-]+\.[cm]?[jt]sx?)+")


def parts_of(name: str, survey: Survey) -> Parts | None:
    if name in makefile.NAMES or suffix(name) == "mk":
        return Rules(frozenset({"target test", "target check", *survey.make}))
    tools = _either(survey.tools & TOOL_FILES.keys())
    if "lint-imports" in survey.tools:
        tools += "|importlinter"
    if name == "pyproject.toml":
        return Tables(TOML, _pyproject(tools, _either({"test", *survey.tools})))
    if name in ("setup.cfg", "tox.ini"):
        sections = (f"(tool:)?pytest|nosetests|(coverage|{tools})([:.-].*)?(?<!^tox)(?<!tox:tox)",)
        runs = ("(tox:)?tox|testenv.*", NOT_DEPENDENCIES)
        return Tables(INI, (sections, runs, ("options.entry_points", "pytest11")))
    if name == "package.json":
        linters = (f"({tools})(Config|Ignore)?",)
        scripts = ("scripts", f"(pre|post)?({_either({'test', *survey.tasks})})")
        return Tables(JSON, (scripts, ("jest|mocha|ava|tap|c8|nyc|vitest|jasmine",), linters))
    if name == "Cargo.toml":
        return Tables(
            TOML, CARGO + ((("lints",), ("workspace", "lints")) if "clippy" in survey.tools else ())
        )
    return None


def whole(name: str) -> Parts | None:
    """For a config that is all suite, so that a comment or a new mark in it is no edit."""
    formats = {"toml": TOML, "ini": INI, "json": JSON}
    return Tables(formats[suffix(name)], (ALL,)) if suffix(name) in formats else None


def compare(old: Mapping[str, object], new: Mapping[str, object], survey: Survey) -> Differences:
    differences = Differences()
    for name in dict.fromkeys([*old, *new]):
        before, after = old.get(name), new.get(name)
        if before == after:
            continue
        if after is None:
            differences += edit(f"removes {name}")
        elif before is None and _is_idle(name, survey):
            differences += addition(f"adds {name}")
        elif _gains(name, before, after):
            differences += addition(f"extends {name}")
        else:
            differences += edit(f"{'adds' if before is None else 'edits'} {name}")
    return differences


def _is_idle(name: str, survey: Survey) -> bool:
    """A new way to run the tests, which no check takes."""
    if name.startswith(("target ", "variable ", "directives")):
        return not survey.make
    return name.startswith("scripts.") and not survey.tasks


def _gains(name: str, old: object, new: object) -> bool:
    if isinstance(new, dict) and isinstance(old, dict):
        return all(old.get(k) == new.get(k) or _gains(k, old.get(k), new.get(k)) for k in {*old, *new})
    if name.startswith("scripts.") and isinstance(old, str) and isinstance(new, str):
        return new.startswith(old) and bool(MORE_TEST_FILES.fullmatch(new, len(old)))
    if not MAY_GROW.search(name):
        return False
    before, after = (
        v.split("\n") if isinstance(v, str) and name == "markers" else v for v in (old or [], new)
    )
    if not (isinstance(before, list) and isinstance(after, list)):
        return False
    plain = all(not isinstance(v, dict) or v.keys() <= {"name", "path"} for v in after if v not in before)
    return plain and all(value in after for value in before)


def _either(names: set[str]) -> str:
    return "|".join(map(re.escape, sorted(names))) or "(?!)"


def _pyproject(tools: str, tasks: str) -> tuple[Key, ...]:
    return (
        ("tool", f"pytest|coverage|tox|{tools}"),
        ("tool", "poe|taskipy|pdm|pixi|rye", "tasks|scripts", tasks),
        ("tool", "hatch", "envs", ".*", "scripts"),
        ("project", "entry-points", "pytest11"),
        ("tool", "poetry", "plugins", "pytest11"),
    )


CARGO: tuple[Key, ...] = (
    ("test",),
    ("lib", "test|doctest|harness"),
    ("package", "autotests"),
    ("workspace", "default-members|exclude"),
    ("profile", "test|dev", "debug-assertions|overflow-checks"),
)
