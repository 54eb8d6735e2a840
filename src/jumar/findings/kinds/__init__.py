"""The kinds of finding, one to a file. Each has a `find` that takes an `Investigation`."""
