"""Label-free evolution of the harness around a frozen model. See docs/evolve.md."""
