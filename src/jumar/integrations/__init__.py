"""Jumar inside other tools: an agent's hooks, MCP and CI. See docs/hooks.md and docs/ci.md."""
