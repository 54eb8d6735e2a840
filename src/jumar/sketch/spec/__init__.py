"""A sketch's own files: its text, its settings and its archive of counterexamples."""
