"""Use a plain model as the agent, for `--model`. Jumar shows it files and writes its edits."""
