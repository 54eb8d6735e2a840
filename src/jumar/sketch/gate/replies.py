"""Answers a projection's prompts from recorded replies where it can, so that CI needs no model."""

import json
from dataclasses import dataclass, field

from pydantic import BaseModel, ValidationError

from jumar.errors import Abstention, UsageError, explain
from jumar.models.protocol import Completion, Model, Query
from jumar.sketch.cases.case import digest
from jumar.sketch.spec.definition import Sketch
from jumar.text import clip
from jumar.usage import Usage


class Recording(BaseModel):
    version: int = 1
    model: str
    system: str = ""
    prompt: str
    reply: str


@dataclass
class Replies:
    sketch: Sketch
    model: Model | None
    used: dict[str, str] = field(default_factory=dict)  # the file that records each reply given, by path

    def complete(self, query: Query) -> Completion:
        """Return the recorded reply, or else the model's. Raise `Abstention` if there is neither."""
        name = digest(query.prompt, query.system, query.temperature, query.sample)
        path = f"{self.sketch.folder}/replies/{name}.json"
        recording = self._recorded(path) if path in self.sketch.files else self._ask(query)
        self.used[path] = json.dumps(recording.model_dump(), indent=2) + "\n"
        return Completion(recording.reply, Usage())

    def _recorded(self, path: str) -> Recording:
        try:
            return Recording.model_validate_json(self.sketch.contents([path])[path])
        except ValidationError as error:
            raise UsageError("bad-archive", f"{path}: {explain(error)}. Restore the file from git.") from None

    def _ask(self, query: Query) -> Recording:
        if self.model is None:
            raise Abstention(
                "no-recorded-reply",
                f"The projection of {self.sketch.name} sends a prompt that has no recorded reply: "
                f"{clip(query.prompt, 200)!r}. Name a model with --runtime, or as [runtime] in jumar.toml; "
                f"`jumar sketch gate {self.sketch.name} --record` keeps its replies.",
            )
        reply = self.model.complete(query).text
        return Recording(model=self.model.name, system=query.system, prompt=query.prompt, reply=reply)
