"""`--model`: a plain model as the agent. Jumar shows it files and writes its edits: it needs no tools."""

from jumar.agents.model.agent import ModelAgent

__all__ = ["ModelAgent"]
