"""Pass a prompt to an agent's program, and read its answer, through files."""

import json
import os
import stat
from contextlib import suppress
from pathlib import Path
from typing import Literal

from pydantic import TypeAdapter, ValidationError

from jumar.agents.protocol import Action, Request, Unparsed
from jumar.errors import explain
from jumar.folders import remove
from jumar.templates import render

MAX_ANSWER_BYTES = 1 << 20
MAX_REPORT_BYTES = 64 << 20


class CallFiles:
    """The prompt and answer files of one call."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.workspace = folder, folder / "workspace"  # only a person works there
        self.prompt_file = folder / "prompt.md"
        self.action_file = folder / "action.json"
        self.report_file = folder / "report.json"  # for a CLI that writes its result to a file

    def full_prompt(self, request: Request, manner: Literal["file", "reply", "person"]) -> str:
        """Return the prompt with instructions on how to answer, for an agent that does not know Jumar."""
        places = {"action_file": self.action_file, "workspace": self.workspace}
        return render("agents/answering.md", manner=manner, **vars(request), **places)

    def write_prompt(self, request: Request, prompt: str) -> dict[str, str]:
        """Write the prompt, and return the agent's variables."""
        for file in (self.prompt_file, self.action_file, self.report_file):
            remove(file)  # left by a try that met a spent quota
        self.prompt_file.write_text(prompt, encoding="utf-8", errors="replace")
        return {
            "JUMAR_ROLE": request.role,
            "JUMAR_REVISION": str(request.revision),
            **({"JUMAR_ATTEMPT": str(request.attempt)} if request.attempt else {}),
            "JUMAR_PROMPT_FILE": str(self.prompt_file),
            "JUMAR_ACTION_FILE": str(self.action_file),
        }

    def answer(self) -> Action | None:
        """Return the action in the action file, or None if there is none."""
        if not os.path.lexists(self.action_file):
            return None
        text = _read_plain(self.action_file, MAX_ANSWER_BYTES)
        if text is None:
            return Unparsed(reason="The action file is not a plain file of at most 1 MiB.")
        return parse_action(text)

    def report(self) -> str:
        return _read_plain(self.report_file, MAX_REPORT_BYTES) or ""


def _read_plain(file: Path, limit: int) -> str | None:
    with suppress(OSError):
        found = file.lstat()  # a link could lead to a file that the agent may not read
        if stat.S_ISREG(found.st_mode) and found.st_size <= limit:
            return file.read_text(encoding="utf-8-sig", errors="replace")
    return None


def parse_action(text: str) -> Action | None:
    """Return the action in a JSON text, `Unparsed` if it is invalid, or None if it is empty."""
    if not text.strip():
        return None
    try:
        answer = json.loads(text)
        if isinstance(answer, dict) and isinstance(answer.get("action"), str):
            answer = {name: value for name, value in answer.items() if value is not None}
            answer["action"] = answer["action"].strip().lower()
        return TypeAdapter(Action).validate_python(answer)
    except ValidationError as error:
        return Unparsed(reason=f"The answer is not an action: {explain(error)}")
    except (ValueError, RecursionError) as error:
        return Unparsed(reason=f"The answer is not JSON: {error}")
