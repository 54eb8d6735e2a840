"""Parse the notations of an edit: SEARCH/REPLACE blocks, fenced code and unified diffs."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from jumar.agents.model.files import BadEdit
from jumar.agents.model.outline import DEFINITION
from jumar.models.replies import CodeBlock, lines_of

_SEARCH = re.compile(r"\s*<{5,9} ?SEARCH\s*")
_DIVIDER = re.compile(r"\s*={7}\s*")
_REPLACE = re.compile(r"\s*>{5,9} ?REPLACE\s*")
_DELETE = re.compile(r"DELETE (\S.*?)\s*")
_PATH = re.compile(r"[\w./@+\[\]-]*(/[\w.@+\[\]-]+|\.[A-Za-z]\w*|Makefile|Dockerfile)")
_MARKUP = re.compile(
    r"^(\d+\. |- )?[#/*`\s]*((new )?file(name)?:|path:)?[*`\s]*|(,? \(?lines \d.*)?[*`:\s]{0,9}$", re.I
)
_NEW_FILE = re.compile(r"\b(?:create|new file|new module)\b[^`]*`([^`]+)`[^`]*$", re.IGNORECASE)
_LONGEST_HEADING = 500


@dataclass(frozen=True)
class Replace:
    path: str | None
    search: str
    replacement: str


@dataclass(frozen=True)
class Code:
    """A whole file, or some of its definitions."""

    path: str | None
    text: str
    language: str = ""
    named: bool = False  # `path` is its heading, not a guess from the prose


@dataclass(frozen=True)
class Delete:
    path: str


Edit = Replace | Code | Delete


def split_replaces(text: str, paths: Collection[str]) -> tuple[list[Edit], str]:
    """Return the SEARCH/REPLACE blocks and DELETE lines, and the rest of the text."""
    edits: list[Edit] = []
    rest: list[str] = []
    path, fenced = None, False
    lines = iter(lines_of(text))
    for line in lines:
        if _SEARCH.fullmatch(line):
            above = [earlier for earlier in rest[-4:] if earlier.strip() and "```" not in earlier]
            if above and (named := _heading(above[-1], paths)):
                path = named
                rest[-4:] = [earlier for earlier in rest[-4:] if earlier != above[-1]]
            edits.append(_replacement(path, lines))
        elif not fenced and (deletion := _DELETE.fullmatch(line)) and deletion[1].strip("`") in paths:
            edits.append(Delete(deletion[1].strip("`")))
        else:
            fenced ^= line.startswith("```")
            rest.append(line)
    return edits, "".join(rest)


def _replacement(path: str | None, lines: Iterator[str]) -> Replace:
    sides: list[list[str]] = [[]]
    for line in lines:
        if _REPLACE.fullmatch(line):
            if len(sides) != 2:
                raise BadEdit("A SEARCH/REPLACE block needs exactly one line of =======.")
            return Replace(path, "".join(sides[0]), "".join(sides[1]))
        if _DIVIDER.fullmatch(line):
            sides.append([])
        else:
            sides[-1].append(line)
    raise BadEdit("A SEARCH block has no >>>>>>> REPLACE line, so it may be incomplete.")


def code_edit(block: CodeBlock, paths: Collection[str]) -> Code:
    """Return the block as an edit, with the path from its heading, fence, first comment or prose."""
    above = block.before.rstrip().rpartition("\n")[2]
    language, *labels = re.split(r"[\s:=\"']+", block.info)
    for label in [above, *labels, language]:
        path = _heading(label, paths)
        if path and (path in paths or not _names_a_method(path, block.code)):
            return Code(path, block.code, language, named=True)
    first, _, below = block.code.partition("\n")
    path = _heading(first, paths) if first.startswith(("# ", "// ")) else None
    if path and (path in paths or "/" in path):
        return Code(path, below, language, named=True)
    if (new := _NEW_FILE.search(above[-_LONGEST_HEADING:])) and new[1] not in paths:
        path = _heading(new[1], paths)
        if path and not _names_a_method(path, block.code):
            return Code(path, block.code, language, named=True)
    mentioned = {word.rstrip(".") for word in re.findall(r"[\w./@+-]+", above)} & set(paths)
    return Code(mentioned.pop() if len(mentioned) == 1 else None, block.code, language.lower())


def _names_a_method(heading: str, code: str) -> bool:
    """Return whether a heading such as `Circle.area` names a method of the code, and not a file."""
    names = (header["name"] or header["method"] for header in DEFINITION.finditer(code))
    return "/" not in heading and heading.rpartition(".")[2] in names


def _heading(line: str, paths: Collection[str]) -> str | None:
    if len(line) > _LONGEST_HEADING:
        return None
    rooted = line.lstrip("#*` ").startswith("/") and not line.startswith("// ")
    name = "/" * rooted + _MARKUP.sub("", line.strip())
    return name if name in paths or _PATH.fullmatch(name) else None


def diff_edits(diff: str) -> Iterator[Edit]:
    """Yield each hunk as a replacement. Line numbers are ignored, since models get them wrong."""
    before, *files = re.split(r"^--- (.+)\n\+\+\+ (.+)\n", diff, flags=re.MULTILINE)
    if not files:
        yield from _hunks(None, before)
    for old, new, body in zip(files[::3], files[1::3], files[2::3], strict=True):
        old, new = (re.sub(r"^[ab]/|\t.*", "", name).strip() for name in (old, new))
        if new == "/dev/null":
            yield Delete(old)
        else:
            yield from _hunks(new, body.partition("\ndiff --git ")[0] + "\n" * ("\ndiff --git " in body))


def _hunks(path: str | None, body: str) -> Iterator[Replace]:
    for hunk in re.split(r"^@@.*\n", body, flags=re.MULTILINE):
        lines = [line if line[0] in " +-\\" else f" {line}" for line in lines_of(hunk)]
        old, new = ("".join(line[1:] for line in lines if line[0] in side) for side in (" -", " +"))
        if old != new:
            yield Replace(path, old, new)
