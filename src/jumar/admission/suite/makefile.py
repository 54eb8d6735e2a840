"""A Makefile as named chunks, and which of them run the tests."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from jumar.admission.suite.conventions import CHECKING, RUNS_TESTS
from jumar.runners import RUNNERS, any_of

NAMES = ("GNUmakefile", "makefile", "Makefile")  # in the order in which make looks for them
DEFAULT_GOAL = ""
ASSIGNMENT = re.compile(
    r"\s*(?:(?:export|override)\s+)*(?:define\s+([^\s=]+)|([^\s:#=]+?)\s*(?::{0,3}|[?+!])=)"
)
RULE = re.compile(r"([^\t#:][^#:]*)::?([^#;\n]*)")
REFERENCE = re.compile(r"\$[({](?:call )?([\w.-]+)")
OPENS, CLOSES = re.compile(r" *(ifn?eq|ifn?def|define)\b"), re.compile(r" *(endif|endef)\b")
DIRECTIVES = re.compile(
    r"^ *(\.(IGNORE|ONESHELL|SHELLFLAGS|DEFAULT|RECIPEPREFIX|EXPORT_ALL)"
    r"|(export |override )*(SHELL|MAKE\w*|PATH)\b"
    rf"|export +({any_of(*(runner.config_variables for runner in RUNNERS)).pattern})"
    r"|[-s]?include (?!.*(DEP|\.d\b))|\$[({](eval|shell))",
    re.MULTILINE,
)
LISTS_SOURCES = re.compile(r"(?!.*TEST).*(SRC|SOURCE|OBJ|LIB|DEP|HEADER|HDR)", re.IGNORECASE)


@dataclass(frozen=True)
class Chunk:
    """A rule with its recipe, an assignment, or a conditional with all that is in it."""

    text: str

    @property
    def lines(self) -> list[str]:
        joined = re.sub(r"\\\n\s*", " ", self.text).split("\n")
        return [line for line in joined if line.strip() and not line.lstrip().startswith("#")]

    @property
    def variables(self) -> list[str]:
        found = (ASSIGNMENT.match(line) for line in self.lines if not line.startswith("\t"))
        return [match[1] or match[2] for match in found if match]

    @property
    def rules(self) -> list[tuple[list[str], list[str]]]:
        found = (RULE.match(line) for line in self.lines if not ASSIGNMENT.match(line))
        return [(match[1].split(), match[2].split()) for match in found if match]

    @property
    def recipe(self) -> list[str]:
        inline = (line.partition(";")[2] for line in self.lines if RULE.match(line))
        return [
            *filter(None, inline),
            *(line.strip().lstrip("@-+") for line in self.lines if line[0] == "\t"),
        ]

    @property
    def names(self) -> list[str]:
        names = [f"target {target}" for targets, _ in self.rules for target in targets]
        names += [f"variable {variable}" for variable in self.variables]
        return [*names, "directives"] if DIRECTIVES.search(self.text) else names


def chunks(text: str) -> list[Chunk]:
    groups: list[list[str]] = []
    depth, continued = 0, False
    for line in text.split("\n"):
        attached = depth or continued or line.startswith(("\t", "#")) or not line.strip()
        if not (groups and attached):
            groups.append([])
        groups[-1].append(line)
        depth = max(0, depth + bool(OPENS.match(line)) - bool(CLOSES.match(line)))
        continued = line.endswith("\\")
    return [Chunk("\n".join(group)) for group in groups]


def reached(makefile: list[Chunk], wanted: Iterable[str]) -> set[str]:
    """Return the names of the chunks that `wanted` depends on, but for those that only build the code."""
    index = by_name(makefile)
    pending, found = [*wanted, "directives"], set()
    if DEFAULT_GOAL in pending:
        pending += [name for name in index if re.match(r"target [^.%]", name)][:1]
    while pending:
        if (name := pending.pop()) not in found:
            found.add(name)
            for chunk in index.get(name, ()):
                variables = REFERENCE.findall(chunk.text)
                pending += [f"variable {v}" for v in variables if not LISTS_SOURCES.match(v)]
                needs = (f"target {need}" for _, needs in chunk.rules for need in needs)
                pending += [need for need in needs if _checks(need, index.get(need, []))]
    return found


def by_name(makefile: list[Chunk]) -> dict[str, list[Chunk]]:
    index: dict[str, list[Chunk]] = {}
    for chunk in makefile:
        for name in chunk.names:
            index.setdefault(name, []).append(chunk)
    return index


def recipes(makefile: list[Chunk], names: set[str]) -> list[str]:
    """Return the commands of the rules in `names`, with plain variables filled in."""
    values = {"MAKE": "make"}
    for line in (line for chunk in makefile for line in chunk.lines):
        if (match := ASSIGNMENT.match(line)) and match[2]:
            values.setdefault(match[2], line[match.end() :].strip()[:200])
    lines = [line for chunk in makefile if names.intersection(chunk.names) for line in chunk.recipe]
    for _ in range(3):
        lines = [
            re.sub(r"\$[({]([\w.-]+)[)}]", lambda m: values.get(m[1], "$X"), line[:2000]) for line in lines
        ]
    return [line.replace("$$", "$") for line in lines]


def _checks(name: str, rules: list[Chunk]) -> bool:
    recipe = " ".join(line for rule in rules for line in rule.recipe)
    builds = "$@" in recipe or " -o " in recipe
    return not builds and bool(CHECKING.search(name) or RUNS_TESTS.search(recipe) or (rules and not recipe))
