"""Experiments that drive Jumar's own loops with the user's agent, and the figures of a ledger."""
