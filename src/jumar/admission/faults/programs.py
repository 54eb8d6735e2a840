"""Find a program that some tests start, and that the machine lacks."""

import re
import shutil
from collections.abc import Iterator
from pathlib import PurePosixPath

from jumar.admission.faults.failure import Failure
from jumar.admission.faults.omissions import is_test_code
from jumar.errors import Abstention
from jumar.runners import any_of
from jumar.verdict import Reason
from jumar.workspace.environment.manifests import normalized
from jumar.workspace.trees import Trees

_NAME = r"([\w.+-]+)"
_ABSENT = any_of(
    rf"(?s:subprocess\.py.*)No such file or directory: '{_NAME}'",  # Python says the same of any file
    rf'exec: "{_NAME}": executable file not found',
    rf"\bspawn(?:Sync)? {_NAME} ENOENT",
    rf'Cannot run program "{_NAME}"',
    rf"sh: (?:(?:line )?\d+: )?{_NAME}: (?:command )?not found",
)
_START = r"\b(subprocess\.\w+|Popen|check_(call|output)|exec\.Command|(spawn|exec\w*)Sync|ProcessBuilder)"
_LISTS_PROGRAMS = re.compile(
    r"(^|/)(readme|contributing|install|dockerfile|brewfile|apt\.txt|\.tool-versions|\.gitlab-ci)[^/]*$"
    r"|^\.(github|circleci|devcontainer)/",
    re.IGNORECASE,
)


def absent_program(failure: Failure, trees: Trees, tree: str) -> Abstention | None:
    """Return the abstention for a program that a failing test cannot start, if the project relies on it."""
    for program in dict.fromkeys(_not_started(failure)):
        if not shutil.which(program, path=failure.check.env.get("PATH")) and _is_needed(program, trees, tree):
            message = (
                f"Its tests start the program {program}, which is not on PATH. Install it, or leave those "
                "tests out of the check's `run` in jumar.toml."
            )
            return failure.abstention(Reason("missing-program", message))
    return None


def _not_started(failure: Failure) -> Iterator[str]:
    for text in failure.texts if failure.tests else ():
        if found := _ABSENT.search(text):
            yield found[found.lastindex or 0]


def _is_needed(program: str, trees: Trees, tree: str) -> bool:
    """Return whether a test starts the program itself, or the project's instructions name it.

    Otherwise the agent may have work: the name is misspelt, the program is the project's own, or a test
    passes the name in to see how the code copes without it.
    """
    parts = {part for file in trees.files(tree) for part in PurePosixPath(file).with_suffix("").parts}
    if normalized(program) in map(normalized, parts):
        return False
    files = trees.containing(tree, [program])
    texts = {file: (trees.read(tree, file) or b"").decode(errors="replace") for file in files}
    name = rf"{re.escape(program)}(?![\w.-])"
    if tests := [
        text for file, text in texts.items() if is_test_code(file) and re.search(f"['\"]{name}", text)
    ]:
        return any(re.search(rf"{_START}\([\s\[]*['\"]{name}", text) for text in tests)
    lists = (text for file, text in texts.items() if _LISTS_PROGRAMS.search(file))
    return any(re.search(rf"(?i)(?<![\w-]){re.escape(program)}(?![\w-])", text) for text in lists)
