"""Finds what the checks run and read, by following their commands through make and scripts."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from fnmatch import translate
from functools import cached_property
from itertools import pairwise

from jumar.admission.suite import conventions as names
from jumar.admission.suite import makefile, shell
from jumar.admission.suite.conventions import CODE, JAVASCRIPT, join, normal, split, suffix
from jumar.admission.suite.differences import MAX_BYTES, UNREADABLE, Unreadable, text_of
from jumar.admission.suite.parts import INI, JSON
from jumar.admission.suite.start import StartingTree
from jumar.config import CheckSettings, shell_line
from jumar.runners import RUNNERS, any_of

CONFIG = re.compile(
    r"conftest\.py|vite\.config\..*|pyproject\.toml|setup\.cfg|tox\.ini|package\.json"
    f"|(?!.*pth$)({names.CONFIG_NAME.pattern})"
)
INTERPRETER = re.compile(
    r"(python|pypy)[\d.]*|coverage|node|tsx|ts-node|deno|(ba|z|da)?sh|ruby|perl|php|source|\.|\$.*"
)
PACKAGE_MANAGERS = ("npm", "pnpm", "yarn", "bun", "run-s", "run-p", "npm-run-all", "turbo", "lerna")
CONFIGURES = ("-c", "--config", "--config-file", "--rcfile")
LOADS = ("-r", "--require", "--import", "--loader", "-p")
LOADERS = frozenset({"node", "tsx", "mocha", "pytest", "rspec"})
READERS = ("grep", "wc", "gcc", "cc", "clang")  # for which -c means something else
JAVASCRIPT_RUNNERS = frozenset({"mocha", "_mocha", "jest", "vitest", "ava", "tap", "tape", "jasmine", "uvu"})
DECLARES_TEST = re.compile(rb"^[ \t]*(describe|it|test|suite|t\.test)(\.\w+)?\(", re.MULTILINE)
APPLICATION = re.compile(r"(^|/)(_*main_*|app|cli|server|index|setup|solution)(\.\w+)?$")
MEASURES_COVERAGE = re.compile(r"--cov|\b(c8|nyc)\b|coverage['\"]?: *\{")
COVERS_BY_DEFAULT = re.compile(r"collectCoverage|addopts.*(\n[ \t].*)*--cov")  # not only in some script
THRESHOLD = re.compile(r'fail.under|[tT]hreshold|check-?[cC]overage|--100\b|"100" *: *true')
MODULE_ENDINGS = ("", ".py", *(f".{ending}" for ending in JAVASCRIPT))


class CheckInputs:
    def __init__(self, start: StartingTree, checks: Sequence[CheckSettings]) -> None:
        self.start = start
        self.tools: set[str] = set()  # every word of every command, without its folder
        self.programs: set[str] = set()  # what the commands start, but for package managers
        self.modules: set[str] = set()  # run by `python -m`
        self.graders: set[str] = set()  # scripts, and what they load, that decide a verdict
        self.subjects: set[str] = set()  # code under repair that a check starts directly
        self.named: set[str] = set()  # files that are a command's arguments
        self.make: set[str] = set()  # names of Makefile chunks
        self.tasks: set[str] = set()  # scripts of package.json
        self.runs_pre_or_post = False  # whether npm runs a script before or after one of those
        self.folders = {""}  # where commands start
        self.judged_by_exit = False  # whether a verdict is a script's exit code, which its imports can set
        self._followed: set[tuple[str, str]] = set()
        self._configs = start.fetch(start.named(CONFIG))
        self.doctests = bool(start.doctested) or any(b"--doctest" in each for each in self._configs.values())
        for check in checks:
            for command in filter(None, (check.run, check.quick, check.ready, check.reset)):
                self._follow(shell_line(command), normal("", check.directory))
        for path in self._configs:
            (folder, name), text = split(path), self._text(path)
            settings = " ".join(value for runner in RUNNERS for value in runner.setup_files(name, text))
            for word in re.findall(r"[\w./-]+", settings):
                self.graders.update(self._module_file(word, folder))

    @cached_property
    def enforces_coverage(self) -> bool:
        """Whether a check may fail because too little of the code ran."""
        commands = "\n".join(text for text, _ in self._followed)
        configs = {path: self._text(path) for path in self._configs}
        options = (text for path, text in configs.items() if not path.endswith(("package.json", "tox.ini")))
        measures = "coverage" in self.tools or any(map(MEASURES_COVERAGE.search, [commands, *options]))
        measures = measures or any(map(COVERS_BY_DEFAULT.search, configs.values()))
        return measures and any(map(THRESHOLD.search, [commands, *configs.values()]))

    def collects(self, path: str) -> bool:
        """Return whether a Python runner is told to look for tests in it."""
        return path in self.named and not {"pytest", "unittest"}.isdisjoint(self.tools)

    def _follow(self, text: str, folder: str) -> None:
        if (text, folder) in self._followed or len(self._followed) > 2000:
            return
        self._followed.add((text, folder))
        for command in shell.commands(text):
            if command.words[0] == "cd":
                moved = command.words[-1]
                folder = folder if "$" in moved else normal(folder, moved)
            else:
                self.folders.add(folder)
                self._command(command, folder)

    def _command(self, command: shell.ShellCommand, folder: str) -> None:
        program, *arguments = command.words
        name = split(program)[1]
        self.tools.update(split(word)[1] for word in command.words)
        self.programs |= {name} - {*PACKAGE_MANAGERS}
        self.doctests |= any("doctest" in word for word in (*command.words, *command.settings))
        self._arguments(name, [part for word in arguments for part in word.split("=", 1)], folder)
        if not JAVASCRIPT_RUNNERS.isdisjoint(split(word)[1] for word in command.words):
            self._given_to_runner(arguments, folder)
        if name in ("make", "gmake"):
            self._make(arguments, folder)
        elif name in PACKAGE_MANAGERS:
            self._tasks(arguments)
        elif name == "tox":
            self._tox(folder)
        elif INTERPRETER.fullmatch(name) and not self._paths(program, folder):
            self._interpreted(command, folder)
        elif "/" in program and not re.search(r"^/|venv/|node_modules/", program):
            self._script(self._paths(program, folder) or [normal(folder, program)], command, folder)

    def _arguments(self, program: str, arguments: list[str], folder: str) -> None:
        for option, word in pairwise(["", *arguments]):
            paths = self._paths(word, folder)
            self.named.update(paths)
            if option in LOADS and not LOADERS.isdisjoint([program, *arguments]):
                self.graders.update(self._module_file(word, folder))
            elif option in CONFIGURES and program not in READERS and re.search("conf|rc|ini|toml", word):
                self.graders.update(paths)
            elif suffix(word) not in CODE:
                compared = program in ("diff", "cmp") and not {"-", "$X"}.isdisjoint(arguments)
                self.graders.update(p for p in paths if compared or names.EXPECTATION.search(p))

    def _given_to_runner(self, arguments: list[str], folder: str) -> None:
        """Record the test files among the files, folders and globs that a runner is given."""
        globs = (normal(folder, word).replace("**/", "") for word in arguments if not word.startswith("-"))
        given = any_of(*(translate(glob + below) for glob in globs for below in ("", "/*")))
        paths = (path for path in self.start.files if given.match(path) and suffix(path) in JAVASCRIPT)
        for path, content in self.start.fetch(p for p in paths if not self.start.is_test(p)).items():
            if DECLARES_TEST.search(content) and b"import.meta.vitest" not in content:
                self.graders.add(path)

    def _interpreted(self, command: shell.ShellCommand, folder: str) -> None:
        program, *words = command.words
        for index, (option, word) in enumerate(pairwise(["", *words])):
            rest = shell.ShellCommand(words[index:], [], command.output_is_read)
            if option == "-m":
                self.modules.add(word.partition(".")[0])
                paths = self._module_file(word, folder) + self._module_file(f"{word}.__main__", folder)
                self._script(paths, rest, folder)
            elif re.fullmatch(r"-[a-z]*c", option) and program.endswith("sh"):
                self._follow(word, folder)
            elif option in ("-c", "-e"):
                self.judged_by_exit = True
            elif option in (*LOADS, "-W", "-X", "-o") or word == "run" or word.startswith("-"):
                if word not in ("--test", "--check"):
                    continue
            else:
                missing = [normal(folder, word)] if suffix(word) in CODE else []
                sourced = replace(rest, output_is_read=rest.output_is_read or program in (".", "source"))
                self._script(self._paths(word, folder) or missing, sourced, folder)
            return

    def _script(self, paths: list[str], command: shell.ShellCommand, folder: str) -> None:
        for path in paths:
            text = self._text(path)
            is_shell = suffix(path) in ("sh", "bash") or bool(re.match(r"#!.*sh\b", text))
            if not self._grades(path, command, is_shell):
                self.subjects.add(path)
            elif path not in self.graders:
                self.graders.add(path)
                if is_shell:
                    self._follow(text, folder)
                else:
                    self.judged_by_exit = True
                    self._mentions(text, split(path)[0])

    def _grades(self, path: str, command: shell.ShellCommand, is_shell: bool) -> bool:
        """Return whether a script judges other code, as opposed to being the code under repair."""
        is_empty = path in self.start.files and not self._text(path).strip()
        if is_empty or any(re.fullmatch("-*self[-_]?test", word) for word in command.words[1:]):
            return False
        if names.CHECKING.search(path):
            return True
        if command.output_is_read or len(command.words) > 1 or APPLICATION.search(path):
            is_tool = re.search(r"(^|/)(scripts?|tools|run)\b", path)
            return is_shell and not command.output_is_read and bool(is_tool)
        loaded = re.findall(r"""(?:import|from|require)[ ("']+([\w./-]+)""", self._text(path))
        return is_shell or any(self._module_file(name, split(path)[0]) for name in loaded)

    def _mentions(self, text: str, folder: str) -> None:
        """Record the helpers, expected results and tools that a script which is not shell names."""
        self.doctests |= "doctest" in text
        for word in set(re.findall(r"[\w./-]+", text)):
            self.tools.add(word)
            if names.EXPECTATION.search(word) or re.search("test|harness|assert", word):
                self.graders.update(self._module_file(word, folder))

    def _make(self, arguments: list[str], folder: str) -> None:
        options = dict(pairwise(arguments))
        folder = normal(folder, options.get("-C", "."))
        values = {options.get("-C"), options.get("-f")}
        goals = [f"target {w}" for w in arguments if re.fullmatch(r"[^-\d][^=]*", w) and w not in values]
        files = [options["-f"]] if "-f" in options else makefile.NAMES
        text = self._text(next((join(folder, n) for n in files if join(folder, n) in self.start.files), ""))
        for included in re.findall(r"^[-s]?include +(\S+)", text, re.MULTILINE):
            text += "\n" + self._text(normal(folder, included))
        parsed = makefile.Makefile(text)
        reached = parsed.reached(goals or [makefile.DEFAULT_GOAL])
        self.make |= reached
        for line in parsed.recipes(reached):
            self._follow(line, folder)

    def _tasks(self, arguments: list[str]) -> None:
        """Follow package scripts in every package, since a workspace flag can send one to any."""
        wanted = {"test" if word in ("t", "tst") else word for word in arguments if not word.startswith("-")}
        self.tasks |= wanted - {"run", "run-script", "exec"}
        for path in (config for config in self._configs if config.endswith("package.json")):
            with suppress(*UNREADABLE):
                scripts = JSON.table(self.start.read(path)).get("scripts")
                for name, line in scripts.items() if isinstance(scripts, dict) else ():
                    if name in wanted or re.sub("^(pre|post)", "", name) in wanted:
                        self._follow(str(line), split(path)[0])
                        self.runs_pre_or_post |= name not in wanted

    def _tox(self, folder: str) -> None:
        with suppress(Unreadable):
            for section in INI.table(self._text(join(folder, "tox.ini")).encode(errors="replace")).values():
                self._follow(section.get("commands", ""), folder)

    def _text(self, path: str) -> str:
        return text_of(self.start.read(path)[:MAX_BYTES]) if path in self.start.files else ""

    def _paths(self, word: str, folder: str) -> list[str]:
        """Return the file that a word names, if any. A leading variable stands for a likely folder."""
        bare = re.sub(r"^.*\$[^/]*/", "", word)
        others = [] if bare == word else ["", *sorted({split(path)[0] for path in self.graders})]
        return [path for place in (folder, *others) if (path := normal(place, bare)) in self.start.files][:1]

    def _module_file(self, word: str, folder: str) -> list[str]:
        """Return the file that an import of `word` would load, if any."""
        spellings = [word + ending for ending in MODULE_ENDINGS]
        for module in (word.replace(".", "/"), word.rpartition(".")[0].replace(".", "/")):
            spellings += [f"{module}.py", f"src/{module}.py", f"{module}/__init__.py"]
        return next(filter(None, (self._paths(s, place) for s in spellings for place in (folder, ""))), [])
