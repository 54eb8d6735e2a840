"""A local web console, read from the ledger, and `jumar report`. See docs/console.md."""
