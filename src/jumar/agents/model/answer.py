"""Parse a model's reply: an action, a request to read, or edits as SEARCH/REPLACE, fenced code or a diff."""

import json
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

from jumar.agents.answers import parse_action
from jumar.agents.model.files import BadEdit
from jumar.agents.model.outline import DEFINITION, outline, parse_python
from jumar.agents.protocol import Action, Escalate, Keep, Unparsed
from jumar.models.replies import CodeBlock, code_blocks, json_objects, lines_of, without_thoughts

MAX_BLOCKS = 1000
_LONGEST_HEADING = 500

_SEARCH = re.compile(r"\s*<{5,9} ?SEARCH\s*")
_DIVIDER = re.compile(r"\s*={7}\s*")
_REPLACE = re.compile(r"\s*>{5,9} ?REPLACE\s*")
_DELETE = re.compile(r"DELETE (\S.*?)\s*")
_PATH = re.compile(r"[\w./@+\[\]-]*(/[\w.@+\[\]-]+|\.[A-Za-z]\w*|Makefile|Dockerfile)")
_MARKUP = re.compile(
    r"^(\d+\. |- )?[#/*`\s]*((new )?file(name)?:|path:)?[*`\s]*|(,? \(?lines \d.*)?[*`:\s]{0,9}$", re.I
)
_NEW_FILE = re.compile(r"\b(?:create|new file|new module)\b[^`]*`([^`]+)`[^`]*$", re.IGNORECASE)
_ACTION_KEY = re.compile(r'"(action|candidate)"')
_FENCE_LINE = re.compile(r"^ *(?:```|~~~).*", re.MULTILINE)
_END_OF_EDIT = re.compile(f"{_FENCE_LINE.pattern}|^{_REPLACE.pattern}$", re.MULTILINE)
_START_OF_EDIT = re.compile(r"^(<+ ?[A-Z]*|`+|DELETE\b.*|\S*/\S*)$|:$")
_PROSE_LINE = re.compile(r"^\w[^`{\n]* [^`{\n]* .*", re.MULTILINE)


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


@dataclass(frozen=True)
class Read:
    targets: list[str]


@dataclass(frozen=True)
class Edits:
    edits: list[Edit]
    reason: str = ""
    question: Escalate | None = None  # asked along with the edits


def read_answer(reply: str, paths: Collection[str]) -> Action | Read | Edits:
    """Parse a reply, given the `paths` that exist. Raise `BadEdit` if an edit is incomplete."""
    text = without_thoughts(reply).replace("\r\n", "\n")
    if re.fullmatch(r"\W*keep\W*", text, re.IGNORECASE):
        return Keep()
    edits, prose = _edits_and_prose(text, paths)
    stated = [value for value in json_objects(prose) if "action" in value or "candidate" in value]
    answer = stated[-1] if stated else {"action": "patch"}
    action = str(answer.get("action", "choose")).strip().lower()
    if action == "read":
        targets = answer.get("files") or answer.get("paths") or answer.get("path") or []
        return Read([str(target) for target in (targets if isinstance(targets, list) else [targets])])
    if action != "patch":
        given = _action(answer | {"action": action})
        meant = [edit for edit in edits if not isinstance(edit, Code) or edit.named]
        return Edits(meant, question=given) if meant and isinstance(given, Escalate) else given
    edits = [*_json_edits(answer)] or edits
    if not edits:
        return Unparsed(reason="The reply holds neither an edit nor an action.")
    sentence = _PROSE_LINE.search(prose)
    return Edits(edits, str(answer.get("reason") or (sentence[0] if sentence else "")))


def whole_part(reply: str, paths: Collection[str]) -> str | None:
    """Return the answer in a reply that ended at its token limit, or None if the limit may have cut it.

    What follows the answer may be prose, an example, or a repetition, but not the start of another edit.
    """
    text = without_thoughts(reply).replace("\r\n", "\n")
    if text.lstrip().startswith("{") and "\n```" not in text:
        return text if _is_json(text) else None
    try:
        replacements, rest = _split_replaces(text, paths)
    except BadEdit:
        return None
    blocks = code_blocks(rest)
    if blocks and not blocks[-1].closed:
        cut = blocks.pop()
        repeats = cut.code.strip() and any(block.code.startswith(cut.code) for block in blocks)
        if not (repeats or _is_example(cut, paths)) or not text.endswith(cut.code):
            return None
        text = text[: text.rindex(cut.fence, 0, len(text) - len(cut.code))]
    else:
        ending = _END_OF_EDIT.split(text)[-1]
        last = ending.strip().rpartition("\n")[2]
        if _heading(last, paths) or _START_OF_EDIT.search(last) or ending.count("{") > ending.count("}"):
            return None
    if blocks and _may_go_on(blocks[-1], _code_edit(blocks[-1], paths)):
        return None
    return text if blocks or replacements or json_objects(text) else None


def _is_json(text: str) -> bool:
    try:
        return bool(json.JSONDecoder(strict=False).raw_decode(text.lstrip()))
    except (ValueError, RecursionError):
        return False


def _is_example(block: CodeBlock, paths: Collection[str]) -> bool:
    """Return whether an unfinished block has begun with code that is for no file."""
    is_edit = block.info in ("diff", "patch", "json") or _code_edit(block, paths).path
    return bool(block.code.strip()) and not is_edit and not DEFINITION.search(block.code)


def _edits_and_prose(text: str, paths: Collection[str]) -> tuple[list[Edit], str]:
    """Split the reply into edits and prose. Only JSON in the prose can be an action."""
    if text.lstrip().startswith("{") and "\n```" not in text:
        return [], text
    replacements, rest = _split_replaces(text, paths)
    blocks = code_blocks(rest)
    if len(blocks) + len(replacements) > MAX_BLOCKS:
        raise BadEdit(f"The reply has more than {MAX_BLOCKS:,} blocks.")
    edits: list[Edit] = []
    prose = []
    for block, following in zip_longest(blocks, blocks[1:]):
        prose.append(block.before)
        if not block.code.strip():
            continue
        code = _code_edit(block, paths)
        unnamed = following if following and not _code_edit(following, paths).named else None
        _refuse_unfinished(block, code, unnamed)
        if block.info in ("diff", "patch") or block.code.startswith(("--- a/", "diff --git")):
            edits += _diff_edits(block.code)
        elif not code.named and block.code.lstrip().startswith("{") and _ACTION_KEY.search(block.code):
            prose.append(block.code)
        else:
            edits.append(code)
    if not blocks and parse_python(rest) and any(part.is_definition for part in outline("reply.py", rest)):
        edits.append(Code(None, rest.rstrip() + "\n", "python"))
    else:
        prose.append(_FENCE_LINE.split(rest)[-1])
    return _without_illustrations(edits + replacements), "".join(prose)


def _without_illustrations(edits: list[Edit]) -> list[Edit]:
    """If some edits name their files, drop the unnamed blocks that only illustrate them."""
    named = {edit.path for edit in edits if not isinstance(edit, Code) or edit.named}
    about = {None, *named} if named else set()
    return [edit for edit in edits if not isinstance(edit, Code) or edit.named or edit.path not in about]


def _refuse_unfinished(block: CodeBlock, code: Code, following: CodeBlock | None) -> None:
    if not block.closed:
        raise BadEdit("A code block is never closed, so it may be incomplete.")
    # A bare fence inside a file ends its block early, and the file's own closing fence then opens another.
    if following and not following.info and _may_go_on(block, code):
        raise BadEdit("It is not clear where a file's code block ends. Fence it with four backticks.")


def _may_go_on(block: CodeBlock, code: Code) -> bool:
    """Return whether the fence that seems to close the block could be a line of its file."""
    kind = (code.path or "").rpartition(".")[2] or code.language
    unfinished = kind in ("md", "markdown") or (kind in ("py", "python") and parse_python(code.text) is None)
    return unfinished and len(block.fence) == 3


def _action(answer: dict[str, Any]) -> Action:
    if isinstance(candidate := answer.get("candidate"), str | int):
        answer["candidate"] = str(candidate).strip().removeprefix("candidates/").removesuffix(".py")
    if not isinstance(answer.get("claimed_score"), int | float):
        answer["claimed_score"] = None
    answer["reason"] = answer.get("reason") or answer.get("question")
    return parse_action(json.dumps(answer)) or Unparsed()


def _json_edits(answer: dict[str, Any]) -> Iterator[Edit]:
    files = answer.get("files") or answer.get("edits") or []
    if isinstance(files, dict):
        files = [{"path": path, "content": content} for path, content in files.items()]
    for entry in files if isinstance(files, list) else [files]:
        match entry:
            case {"path": str(path), "search": str(search), "replace": str(replace)}:
                yield Replace(path, search, replace)
            case {"path": str(path), "content": str(content)}:
                yield Code(path, content, named=True)
            case {"path": str(path), "content": None}:
                yield Delete(path)
            case str():
                pass  # a mere list of the files that the reply's blocks change
            case _:
                raise BadEdit('Each of "files" needs a "path" and a "content".')


def _split_replaces(text: str, paths: Collection[str]) -> tuple[list[Edit], str]:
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


def _code_edit(block: CodeBlock, paths: Collection[str]) -> Code:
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


def _diff_edits(diff: str) -> Iterator[Edit]:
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
