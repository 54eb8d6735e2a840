"""The variables and the action file that an agent running as a program is given."""

import json
import os
import stat
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from jumar.agents.protocol import Action, Request, Unparsed
from jumar.errors import explain

MAX_ANSWER_BYTES = 1 << 20


@dataclass(frozen=True)
class Exchange:
    """The files through which one call's prompt goes out and its answer comes back."""

    folder: Path

    @property
    def prompt_file(self) -> Path:
        return self.folder / "prompt.md"

    @property
    def action_file(self) -> Path:
        return self.folder / "action.json"

    def offer(self, request: Request) -> dict[str, str]:
        """Write the prompt, and return the agent's variables."""
        self.prompt_file.write_text(request.prompt, encoding="utf-8", errors="replace")
        return {
            "JUMAR_ROLE": request.role,
            "JUMAR_REVISION": str(request.revision),
            "JUMAR_PROMPT_FILE": str(self.prompt_file),
            "JUMAR_ACTION_FILE": str(self.action_file),
        }

    def answer(self) -> Action | None:
        if not os.path.lexists(self.action_file):
            return None
        found = self.action_file.lstat()  # a link could lead to a file that the agent may not read
        if not stat.S_ISREG(found.st_mode) or found.st_size > MAX_ANSWER_BYTES:
            return Unparsed(reason="The action file is not a plain file of at most 1 MiB.")
        return parse_action(self.action_file.read_text(encoding="utf-8-sig", errors="replace"))


def parse_action(text: str) -> Action | None:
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
