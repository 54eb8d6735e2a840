"""Parse a model's reply as an action, a request to read files, or edits."""

import json
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

from jumar.agents.answers import parse_action
from jumar.agents.model.files import BadEdit
from jumar.agents.model.notations import Code, Delete, Edit, Replace, code_edit, diff_edits, split_replaces
from jumar.agents.model.outline import outline, parse_python
from jumar.agents.protocol import Action, Keep, Unparsed
from jumar.models.replies import CodeBlock, code_blocks, json_objects, without_thoughts

MAX_BLOCKS = 1000

_ACTION_KEY = re.compile(r'"(action|candidate)"')
_FENCE_LINE = re.compile(r"^ *(?:```|~~~).*", re.MULTILINE)
_PROSE_LINE = re.compile(r"^\w[^`{\n]* [^`{\n]* .*", re.MULTILINE)


@dataclass(frozen=True)
class Read:
    targets: list[str]


@dataclass(frozen=True)
class Edits:
    edits: list[Edit]
    reason: str = ""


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
        return _action(answer | {"action": action})
    edits = [*_json_edits(answer)] or edits
    if not edits:
        return Unparsed(reason="The reply holds neither an edit nor an action.")
    sentence = _PROSE_LINE.search(prose)
    return Edits(edits, str(answer.get("reason") or (sentence[0] if sentence else "")))


def _edits_and_prose(text: str, paths: Collection[str]) -> tuple[list[Edit], str]:
    """Split the reply into edits and prose. Only JSON in the prose can be an action."""
    if text.lstrip().startswith("{") and "\n```" not in text:
        return [], text
    replacements, rest = split_replaces(text, paths)
    blocks = code_blocks(rest)
    if len(blocks) + len(replacements) > MAX_BLOCKS:
        raise BadEdit(f"The reply has more than {MAX_BLOCKS:,} blocks.")
    edits: list[Edit] = []
    prose = []
    for block, following in zip_longest(blocks, blocks[1:]):
        prose.append(block.before)
        if not block.code.strip():
            continue
        code = code_edit(block, paths)
        unnamed = following if following and not code_edit(following, paths).named else None
        _refuse_unfinished(block, code, unnamed)
        if block.info in ("diff", "patch") or block.code.startswith(("--- a/", "diff --git")):
            edits += diff_edits(block.code)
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
    if following and not following.info and len(block.fence) == 3:
        kind = (code.path or "").rpartition(".")[2] or code.language
        if kind in ("md", "markdown") or (kind in ("py", "python") and parse_python(code.text) is None):
            raise BadEdit("It is not clear where a file's code block ends. Fence it with four backticks.")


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
