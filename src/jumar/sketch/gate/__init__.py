"""The gate, which runs a projection on cases and reports the results."""
