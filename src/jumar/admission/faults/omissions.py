"""List what a check has in the user's checkout and shell, and lacks in a slot."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from jumar.admission.outside import BUILD_FOLDER
from jumar.admission.suite.conventions import TEST_FILE
from jumar.config import CheckSettings, shell_line
from jumar.folders import cache_folder, config_folder
from jumar.verdict import Reason
from jumar.workspace.environment import inherited
from jumar.workspace.environment.credentials import credentials
from jumar.workspace.environment.dependencies import ignored_paths
from jumar.workspace.workspaces import Workspaces

_NOT_CODE = re.compile(
    r"\.(md|rst|txt|lock|example|sample)$|(^|/)(\.git\w+|\.\w+ignore|\.circleci|docs?|jumar\.toml)(/|$)"
)
_TOOL_LEFTOVER = re.compile(
    r"(^|/)(__pycache__|\.\w*_?cache|\.hypothesis|\.[tn]ox|\.coverage[^/]*|\.DS_Store|\.idea|\.vscode)(/|$)"
    r"|\.(py[co]|log|swp|o|class|md)$"
)
_DOTENV = re.compile(r"(.*/)?(\.env(rc|\..*)?|[^/]*\.env)")
_CLIMBING = r"(\.\.|[pP]arent|[dD]irname).{0,200}"  # how code names a folder above its own
_READING = r"""(([gG]etenv|LookupEnv|environ\.get|env::var(_os)?)\(["']|process\.env\.)"""
_TEST_FOLDER = re.compile(r"(^|/)(tests?/|__tests__/|conftest\.py$)")
_MAY_BE_REFUSAL = re.compile(r"permission|read-?only|(unable to|cannot|could not) (open|create|write)")
_HOME_BASES = ("", ".cache", ".config", ".local/share", ".local/state")
_WORD = re.compile(r"[\w-]+")


@dataclass(frozen=True)
class Variable:
    """A variable of the user's shell that Jumar withholds."""

    name: str

    @property
    def reason(self) -> Reason:
        remedy = f"To pass it on, {environment_line('pass_env', self.name)}"
        return Reason("withheld-variable", f"Jumar withholds the variable {self.name}. {remedy}.")


@dataclass(frozen=True)
class IgnoredPath:
    """A file or folder of the checkout that git ignores."""

    name: str  # its path from the repository's root

    @property
    def reason(self) -> Reason:
        remedy = f"To give it to the checks, {environment_line('copy', self.name)}"
        if BUILD_FOLDER.search(self.name):
            remedy += ". If it is built from the source, build it in the check instead, as a copy is stale"
        return Reason("ignored-file", f"Git ignores {self.name}, so Jumar leaves it out. {remedy}.")


@dataclass(frozen=True)
class SiblingPath:
    """A file or folder beside the checkout, which a slot at another path does not have beside it."""

    name: str  # its path from the repository's root, such as ../common
    path: Path

    @property
    def reason(self) -> Reason:
        return Reason(
            "outside-repository",
            f"It needs {self.name}, and Jumar runs it in a copy of the repository that lies elsewhere. "
            'Put `sandbox = "bubblewrap"` at the top of jumar.toml, which keeps the path. Or name the whole '
            f"path in the check, as in `env = {{ PYTHONPATH = {json.dumps(str(self.path))} }}`.",
        )


@dataclass(frozen=True)
class HomeFolder:
    """A folder in the user's home, to which the sandbox lets no check write."""

    name: str  # its whole path

    @property
    def reason(self) -> Reason:
        return denial(f"does not let it write to {self.name}", Path(self.name))


Omission = Variable | IgnoredPath | SiblingPath | HomeFolder


def environment_line(field: str, value: str) -> str:
    return f"add `{field} = [{json.dumps(value, ensure_ascii=False)}]` under [environment] in jumar.toml"


def denial(what: str, allowed: Path | None) -> Reason:
    """Return the reason that says what the sandbox does, and to list `allowed` as writable."""
    first = f"create {allowed} and " if allowed and not allowed.exists() else ""
    name = str(allowed or "FOLDER")
    if allowed and Path.home() in allowed.parents:
        name = f"~/{allowed.relative_to(Path.home())}"
    line = environment_line("writable", name)
    return Reason("path-denied", f"The sandbox {what}. To allow that, {first}{line}.")


def is_test_code(path: str) -> bool:
    return bool(TEST_FILE.fullmatch(Path(path).name) or _TEST_FOLDER.search(path))


def is_dotenv(path: str) -> bool:
    return bool(_DOTENV.fullmatch(path))


@dataclass(frozen=True)
class Omissions:
    """What the checks of one tree go without. Whatever `hide` lists is left out on purpose, so not here."""

    workspaces: Workspaces
    checkout: Path
    tree: str

    def suspects(self, check: CheckSettings, errors: Sequence[str], *, relocated: bool) -> list[Omission]:
        """Return the omissions that could make the check fail, those that `errors` name first.

        A variable or a folder must be named by the code, the check or `errors`. A file need not be, since
        compilers and other tools find files by themselves.
        """
        said = "\n".join([shell_line(check.run), *check.env.values(), *errors]).lower()
        variables = self._variables(check)
        folders = [each for each in self._ignored if (self.checkout / each.name).is_dir()]
        to_be_named: list[Omission] = [*variables, *folders]
        if self.workspaces.sandbox.confines and _MAY_BE_REFUSAL.search(said):
            to_be_named += self._home_folders()
        keywords = {each: _keyword(each) for each in to_be_named}
        in_code = {word.lower() for _, word in self._search("-iwF", keywords.values())}
        found: list[Omission] = [each for each in self._ignored if each not in keywords]
        found += [each for each, word in keywords.items() if word in in_code or word in said]
        found += self._siblings(said) if relocated else []
        return sorted(found, key=lambda each: _keyword(each) not in said)

    def variables_read(self, check: CheckSettings, *, anywhere: bool) -> dict[str, tuple[str, Omission]]:
        """Return each variable that the check lacks and a test reads, with that file and the omission.

        With `anywhere` it is enough that any code names it, also in lower case, as a class of settings does.
        """
        lacking: dict[str, Omission] = {}
        for each in self._ignored:
            if is_dotenv(each.name) and (path := self.checkout / each.name).is_file():
                names = inherited.read_dotenv(path)
                lacking |= dict.fromkeys(names.keys() - os.environ.keys() - check.env.keys(), each)
        lacking |= {each.name: each for each in self._variables(check)}
        if anywhere:
            spelt = {name.lower(): name for name in lacking if "_" in name} | {name: name for name in lacking}
            found = [(file, spelt[word]) for file, word in self._search("-wF", spelt)]
        else:
            reads = self._search("-wE", (_READING + name for name in lacking if name.isidentifier()))
            found = [(file, _WORD.findall(text)[-1]) for file, text in reads if is_test_code(file)]
        tests_last = sorted(found, key=lambda each: is_test_code(each[0]))
        return {name: (file, lacking[name]) for file, name in tests_last}

    def _variables(self, check: CheckSettings) -> list[Variable]:
        passed = [*self.workspaces.environments.settings.pass_env, *check.pass_env]
        return [Variable(name) for name in inherited.withheld(passed) if name not in check.env]

    @cached_property
    def _ignored(self) -> list[IgnoredPath]:
        source = self.workspaces.environments.source
        given = [self.checkout / each.place for each in (source.dependencies if source else ())]
        places = {place for place in ignored_paths(self.checkout) if not _TOOL_LEFTOVER.search(place)}
        outermost = sorted(place for place in places if places.isdisjoint(map(str, Path(place).parents)))
        return [IgnoredPath(place) for place in outermost if self._is_plain(self.checkout / place, given)]

    def _home_folders(self) -> list[HomeFolder]:
        factory = self.workspaces.environments
        bases = [Path.home() / name for name in _HOME_BASES]
        open_already = [*factory.build_caches[0], *factory.paths(factory.settings.writable)]
        others = [*open_already, *credentials({}, []), self.checkout, config_folder(), cache_folder()]
        paths = (path for base in bases for path in sorted(base.glob("*")) if path.is_dir())
        apart = (path for path in paths if not any(base.is_relative_to(path) for base in bases))
        return [HomeFolder(str(path)) for path in apart if self._is_plain(path, others)]

    def _siblings(self, said: str) -> Iterator[SiblingPath]:
        climbing = " ".join([said, *(text for _, text in self._search("-E", [_CLIMBING]))])
        words = set(_WORD.findall(climbing.lower()))
        for path in sorted(self.checkout.parent.glob("*")):
            sibling = SiblingPath(f"../{path.name}", path)
            if _keyword(sibling) in words and path != self.checkout and self._is_plain(path, []):
                yield sibling

    def _is_plain(self, path: Path, given: Sequence[Path]) -> bool:
        """Return whether the path is no cache, and overlaps nothing that is `given` or hidden on purpose."""
        factory = self.workspaces.environments
        others = [*given, *factory.hidden, *factory.paths(factory.settings.hide)]
        overlaps = any(path.is_relative_to(other) or other.is_relative_to(path) for other in others)
        return not overlaps and not os.access(path / "CACHEDIR.TAG", os.F_OK)

    def _search(self, options: str, patterns: Iterable[str]) -> list[tuple[str, str]]:
        """Return each match in the tree's code, with its file."""
        if not (listed := "\n".join(filter(None, patterns))):
            return []
        git = self.workspaces.trees.git
        output = git.attempt("grep", "-zoI", options, "-f-", self.tree, stdin=os.fsencode(listed)).stdout
        matches = re.findall(rf"(?m)^{self.tree}:([^\0]*)\0(.*)", os.fsdecode(output))
        return [(file, text) for file, text in dict.fromkeys(matches) if not _NOT_CODE.search(file)]


def _keyword(omission: Omission) -> str:
    """Return the word by which code would name it: its last part, without a suffix, in lower case."""
    return Path(omission.name).stem.lower()
