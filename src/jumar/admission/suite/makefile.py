"""A Makefile as named chunks, and which of them run the tests."""

import re
from collections.abc import Iterable

from jumar.admission.suite.conventions import CHECKING, RUNS_TESTS
from jumar.runners import RUNNERS, any_of

NAMES = ("GNUmakefile", "makefile", "Makefile")  # in the order in which make looks for them
DEFAULT_GOAL = ""
ASSIGNMENT = re.compile(
    r"\s*(?:(?:export|override)\s+)*(?:define\s+([^\s=]+)|([^\s:#=]+?)\s*(?::{0,3}|[?+!])=)"
)
RULE = re.compile(r"([^\t#:][^#:]*)::?([^#;\n]*)")
REFERENCE = re.compile(r"\$[({](?:call )?([\w.-]+)")
VARIABLE = re.compile(r"\$[({]([\w.-]+)[)}]")
OPENS, CLOSES = re.compile(r" *(ifn?eq|ifn?def|define)\b"), re.compile(r" *(endif|endef)\b")
DIRECTIVES = re.compile(
    r"^ *(\.(IGNORE|ONESHELL|SHELLFLAGS|DEFAULT|RECIPEPREFIX|EXPORT_ALL)"
    r"|(export |override )*(SHELL|MAKE\w*|PATH)\b"
    rf"|export +({any_of(*(runner.config_variables for runner in RUNNERS)).pattern})"
    r"|[-s]?include (?!.*(DEP|\.d\b))|\$[({](eval|shell))",
    re.MULTILINE,
)
LISTS_SOURCES = re.compile(r"(?!.*TEST).*(SRC|SOURCE|OBJ|LIB|DEP|HEADER|HDR)", re.IGNORECASE)


class Chunk:
    """A rule with its recipe, an assignment, or a conditional with all that is in it."""

    def __init__(self, text: str) -> None:
        self.text = text
        joined = re.sub(r"\\\n\s*", " ", text).split("\n")
        self.lines = [line for line in joined if line.strip() and not line.lstrip().startswith("#")]
        rules = [*filter(None, (RULE.match(line) for line in self.lines if not ASSIGNMENT.match(line)))]
        variables = filter(None, (ASSIGNMENT.match(line) for line in self.lines if line[0] != "\t"))
        self.needs = [f"target {need}" for rule in rules for need in rule[2].split()]
        self.names = [f"target {target}" for rule in rules for target in rule[1].split()]
        self.names += [f"variable {match[1] or match[2]}" for match in variables]
        self.names += ["directives"] if DIRECTIVES.search(text) else []
        self.recipe = [*filter(None, (line.partition(";")[2] for line in self.lines if RULE.match(line)))]
        self.recipe += [line.strip().lstrip("@-+") for line in self.lines if line[0] == "\t"]


class Makefile:
    def __init__(self, text: str) -> None:
        groups: list[list[str]] = []
        depth, continued = 0, False
        for line in text.split("\n"):
            attached = depth or continued or line.startswith(("\t", "#")) or not line.strip()
            if not (groups and attached):
                groups.append([])
            groups[-1].append(line)
            depth = max(0, depth + bool(OPENS.match(line)) - bool(CLOSES.match(line)))
            continued = line.endswith("\\")
        self.chunks = [Chunk("\n".join(group)) for group in groups]
        self.by_name: dict[str, list[Chunk]] = {}
        for chunk in self.chunks:
            for name in chunk.names:
                self.by_name.setdefault(name, []).append(chunk)

    def reached(self, wanted: Iterable[str]) -> set[str]:
        """Return the names of the chunks that `wanted` depends on, but for those that only build the code."""
        pending, found = [*wanted, "directives"], set()
        if DEFAULT_GOAL in pending:
            pending += [name for name in self.by_name if re.match(r"target [^.%]", name)][:1]
        while pending:
            if (name := pending.pop()) not in found:
                found.add(name)
                for chunk in self.by_name.get(name, ()):
                    variables = REFERENCE.findall(chunk.text)
                    pending += [f"variable {v}" for v in variables if not LISTS_SOURCES.match(v)]
                    pending += filter(self._checks, chunk.needs)
        return found

    def recipes(self, names: set[str]) -> list[str]:
        """Return the commands of the rules in `names`, with plain variables filled in."""
        values = {"MAKE": "make"}
        for line in (line for chunk in self.chunks for line in chunk.lines):
            if (match := ASSIGNMENT.match(line)) and match[2]:
                values.setdefault(match[2], line[match.end() :].strip()[:200])
        lines = [line for chunk in self.chunks if names.intersection(chunk.names) for line in chunk.recipe]
        for _ in range(3):
            lines = [VARIABLE.sub(lambda name: values.get(name[1], "$X"), line[:2000]) for line in lines]
        return [line.replace("$$", "$") for line in lines]

    def _checks(self, name: str) -> bool:
        rules = self.by_name.get(name, [])
        recipe = " ".join(line for rule in rules for line in rule.recipe)
        checks = CHECKING.search(name) or RUNS_TESTS.search(recipe) or (rules and not recipe)
        return bool(checks) and "$@" not in recipe and " -o " not in recipe  # these two mark a build
