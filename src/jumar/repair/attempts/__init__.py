"""Several attempts at one goal: they run side by side, are compared by running them, and one is chosen."""
