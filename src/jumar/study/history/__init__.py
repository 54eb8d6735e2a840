"""Replays a repository's commits through the loop of `jumar run`."""
