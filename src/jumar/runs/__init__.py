"""What the runs of every method share: the lifecycle, the context, the budget and the report."""
