"""Use a plain model as the agent, for `--model`. Jumar shows it files and writes its edits."""

from jumar.agents.model.agent import ModelAgent

__all__ = ["ModelAgent"]
