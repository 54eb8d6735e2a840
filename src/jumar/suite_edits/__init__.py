"""Decides whether edits to existing tests need a person: not if they are no weaker, or were permitted."""
